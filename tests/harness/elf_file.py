"""Takes 64-bit ELF files apart, and damages them."""
import random
import struct
from collections import namedtuple

SECTION = struct.Struct("<IIQQQQIIQQ")
Section = namedtuple("Section", "name type flags address offset size link info alignment entry_size")
NOBITS, COMPRESSED = 8, 0x800
TABLE_AT, COUNT_AT = 40, 60


def patched(contents, at, form, *values):
    packed = struct.pack(f"<{form}", *values)
    return contents[:at] + packed + contents[at + len(packed):]


def sections(elf):
    """By name: where the header of each is, and what it says."""
    (table,), (count, names) = struct.unpack_from("<Q", elf, TABLE_AT), struct.unpack_from("<HH", elf, COUNT_AT)
    headers = [(at, Section(*SECTION.unpack_from(elf, at))) for at in range(table, table + count * 64, 64)]
    strings = elf[headers[names][1].offset:]
    return {strings[header.name:].split(b"\0")[0].decode(): (at, header) for at, header in headers[1:]}


def section(elf, name):
    return sections(elf)[name][1]


def contents_of(elf, name):
    header = section(elf, name)
    return elf[header.offset:header.offset + header.size]


def address_of(elf, symbol):
    names = contents_of(elf, ".strtab")
    return next(address for name, address in struct.iter_unpack("<I4xQ8x", contents_of(elf, ".symtab"))
                if names.startswith(symbol.encode() + b"\0", name))


def with_header(elf, name, **fields):
    at, header = sections(elf)[name]
    return patched(elf, at, SECTION.format[1:], *header._replace(**fields))


def with_contents(elf, name, contents, **fields):
    elf += bytes(-len(elf) % 8)
    return with_header(elf, name, offset=len(elf), size=len(contents), **fields) + contents


def corruptions(contents, start, size, count):
    """Copies that have a few wrong bytes in one stretch; the same ones each time."""
    chance = random.Random(size)
    for _ in range(count):
        spoilt = bytearray(contents)
        for _ in range(chance.randint(1, 4)):
            spoilt[start + chance.randrange(size)] = chance.choice([0, 1, 0x7f, 0x80, 0xff, chance.randrange(256)])
        yield bytes(spoilt)
