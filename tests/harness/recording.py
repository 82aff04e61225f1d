"""The recording format as docs/recording-format.md describes it, read and written without lbrtrace."""
import struct
import subprocess
import zlib

HEADER_SIZE = 16


def chunk(records):
    frame = subprocess.check_output(["zstd", "-1c"], input=records)
    head = b"CHNK" + struct.pack("<II", len(frame), len(records))
    return head + struct.pack("<I", zlib.crc32(head + frame)) + frame


def chunks(data):
    """The offset, stored size and records of each chunk."""
    assert data[:8] == b"LBRTRACE"
    at = HEADER_SIZE
    while at < len(data):
        magic, stored, size, checksum = struct.unpack_from("<4sIII", data, at)
        frame = data[at + 16:at + 16 + stored]
        assert magic == b"CHNK" and checksum == zlib.crc32(data[at:at + 12] + frame)
        records = subprocess.check_output(["zstd", "-dcq"], input=frame)
        assert len(records) == size
        yield at, 16 + stored, records
        at += 16 + stored


def records(data):
    """The type and bytes of each record."""
    for _, _, contents in chunks(data):
        at = 0
        while at < len(contents):
            kind, size = struct.unpack_from("<II", contents, at)
            yield kind, contents[at + 8:at + 8 + size]
            at += 8 + -(-size // 8) * 8
