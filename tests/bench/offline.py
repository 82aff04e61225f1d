"""lbrtrace report beside perf report, on a made-up perf.data of 200 MB with branches all over libc."""
import os
import random
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD

SIZE = 200_000_000
DEPTH, DISTINCT_BRANCHES, DISTINCT_SAMPLES = 32, 20000, 5000
LIBC, BASE, TEXT = "/usr/lib/x86_64-linux-gnu/libc.so.6", 0x7f0000000000, (0x28000, 0x170000)
MMAP, COMM, SAMPLE, FINISHED_ROUND, IN_USER_CODE = 1, 3, 9, 68, 2
IP_TID_TIME_PERIOD_BRANCHES, ANY_USER_BRANCH = 0x907, 0x9
ATTRIBUTE_SIZE, HEADER_SIZE = 112, 104


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, IN_USER_CODE, 8 + len(body)) + body


def write_perf_data(path):
    chance = random.Random(1)
    sources = [BASE + chance.randrange(*TEXT) for _ in range(DISTINCT_BRANCHES)]
    branches = [struct.pack("<3Q", source, source + chance.randrange(2, 200), 2 | chance.randrange(50) << 4)
                for source in sources]

    def sample():
        first = chance.randrange(DISTINCT_BRANCHES - DEPTH)
        return record(SAMPLE, struct.pack("<QIIQQQ", sources[first], 7, 7, 0, DEPTH, DEPTH)
                      + b"".join(branches[first:first + DEPTH]))

    batch = b"".join(sample() for _ in range(DISTINCT_SAMPLES)) + record(FINISHED_ROUND, b"")
    opening = (record(COMM, struct.pack("<II", 7, 7) + b"load\0")
               + record(MMAP, struct.pack("<IIQQQ", 7, 7, BASE, 0x200000, 0) + LIBC.encode() + b"\0"))
    attribute = struct.pack("<IIQQQ40xQ", 0, ATTRIBUTE_SIZE, 0, DEPTH, IP_TID_TIME_PERIOD_BRANCHES, ANY_USER_BRANCH)
    attribute = attribute.ljust(ATTRIBUTE_SIZE + 16, b"\0")
    batches = SIZE // len(batch) + 1
    with open(path, "wb") as file:
        file.write(struct.pack("<8s8Q32x", b"PERFILE2", HEADER_SIZE, len(attribute), HEADER_SIZE, len(attribute),
                               HEADER_SIZE + len(attribute), len(opening) + batches * len(batch), 0, 0))
        file.write(attribute + opening)
        for _ in range(batches):
            file.write(batch)


def cost(command):
    """Seconds and peak MiB."""
    begun = time.monotonic()
    process = subprocess.run(["/usr/bin/time", "-f", "%M", *command], check=True, text=True,
                             stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return time.monotonic() - begun, int(process.stderr.split()[-1]) / 1024


def compare():
    os.environ.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "perf.data"
        write_perf_data(path)
        return (cost([BUILD / "lbrtrace", "report", path, "--binary", LIBC]),
                cost(["perf", "report", "-b", "--stdio", "-i", path]))
