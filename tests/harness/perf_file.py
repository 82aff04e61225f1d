"""Makes perf.data files, and takes them apart."""
import os
import struct
import subprocess
from dataclasses import dataclass

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK = (1 << bit for bit in range(12))
IDENTIFIER = 1 << 16
MMAP, LOST, COMM, EXIT, THROTTLE, FORK, SAMPLE, MMAP2 = 1, 2, 3, 4, 5, 7, 9, 10
ATTR, BUILD_ID, FINISHED_ROUND, COMPRESSED = 64, 67, 68, 81
KERNEL, USER = 1, 2
BRANCH_ANY, HW_INDEX = 1 << 3, 1 << 17
ROUND = struct.pack("<IHH", FINISHED_ROUND, 0, 8)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def text(value):
    encoded = os.fsencode(str(value))
    return encoded + bytes(8 - len(encoded) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


@dataclass
class Event:
    fields: int = IP | TID | TIME | BRANCH_STACK
    id: int = 1
    size: int = 112
    branch_type: int = BRANCH_ANY
    read_format: int = 0

    @property
    def attr(self):
        sample_id_all = 1 << 18
        start = struct.pack("<II", 0, self.size) + words(0, 1, self.fields, self.read_format, sample_id_all, 0, 0, 0)
        return (start + words(self.branch_type)).ljust(self.size, b"\0")

    def pack(self, *fields):
        return b"".join(value for bit, value in fields if self.fields & bit)

    def sample(self, branches, time=1, pid=7, tid=None, counters=b""):
        """`branches` are pairs of from and to, newest first."""
        ip, predicted = branches[0][1], 2
        stack = words(len(branches), *[5] * bool(self.branch_type & HW_INDEX))
        stack += b"".join(words(source, target, predicted if source else 0) for source, target in branches)
        return record(SAMPLE, self.pack(
            (IDENTIFIER, words(self.id)), (IP, words(ip)), (TID, struct.pack("<II", pid, tid or pid)),
            (TIME, words(time)), (ADDR, words(9)), (ID, words(self.id)), (STREAM_ID, words(self.id)), (CPU, words(3)),
            (PERIOD, words(1)), (READ, counters), (CALLCHAIN, words(2, ip, ip)),
            (RAW, struct.pack("<I", 12) + bytes(12)), (BRANCH_STACK, stack)), KERNEL if ip >> 63 else USER)

    def other(self, kind, body, time=0, misc=USER):
        return record(kind, body + self.pack(
            (TID, words(0)), (TIME, words(time)), (ID, words(self.id)), (STREAM_ID, words(self.id)), (CPU, words(0)),
            (IDENTIFIER, words(self.id))), misc)

    def mmap(self, path, start, size, offset, pid=7, build_id="", time=0, misc=USER):
        identity = struct.pack("<I20s", len(build_id) // 2, bytes.fromhex(build_id))
        body = struct.pack("<ii", pid, pid) + words(start, size, offset) + identity + struct.pack("<II", 5, 2)
        return self.other(MMAP2, body + text(path), time, misc | bool(build_id) << 14)

    def comm(self, name, pid=7, time=0, is_exec=False):
        return self.other(COMM, struct.pack("<II", pid, pid) + text(name), time, is_exec << 13)

    def fork(self, parent, pid, tid, time):
        return self.other(FORK, struct.pack("<IIIIQ", pid, parent, tid, parent, time), time)


def build_id_record(path, build_id):
    has_size = 1 << 15
    body = struct.pack("<i20sI", -1, bytes.fromhex(build_id), len(build_id) // 2)
    return record(BUILD_ID, body + text(path), USER | has_size)


def pipe_form(events, records):
    return b"PERFILE2" + words(16) + b"".join(record(ATTR, event.attr + words(event.id)) for event in events) + records


def file_form(events, records, build_ids=b""):
    ids = words(*(event.id for event in events))
    attrs = b"".join(event.attr + words(104 + 8 * index, 8) for index, event in enumerate(events))
    start = 104 + len(ids) + len(attrs)
    header = b"PERFILE2" + words(104, len(attrs) // len(events), 104 + len(ids), len(attrs), start, len(records), 0, 0,
                                 4 * bool(build_ids), 0, 0, 0)
    trailer = words(start + len(records) + 16, len(build_ids)) + build_ids if build_ids else b""
    return header + ids + attrs + records + trailer


def compress(records, piece):
    packed = subprocess.run(["zstd", "-c"], input=records, capture_output=True, check=True).stdout
    return b"".join(record(COMPRESSED, packed[at:at + piece]) for at in range(0, len(packed), piece))


def split_file(contents):
    """Of a perf.data in file form: what its pipe form starts with, and its records."""
    step, attrs, attrs_size, start, size = struct.unpack_from("<5Q", contents, 16)
    head = b"PERFILE2" + words(16)
    for at in range(attrs, attrs + attrs_size, step):
        ids, ids_size = struct.unpack_from("<QQ", contents, at + step - 16)
        attr = contents[at:at + 4] + struct.pack("<I", step - 16) + contents[at + 8:at + step - 16]
        head += record(ATTR, attr + contents[ids:ids + ids_size])
    return head, contents[start:start + size]
