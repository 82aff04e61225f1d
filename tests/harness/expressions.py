"""Random C expressions over tests/rig/specimen/operands.h, and what the C compiler makes of them."""
import random
import subprocess
from dataclasses import dataclass

from . import ROOT

TYPEDEFS = {"u8": "unsigned char", "s8": "signed char", "u16": "unsigned short", "s16": "short", "u32": "unsigned",
            "s32": "int", "u64": "unsigned long long", "s64": "long long", "size_t": "unsigned long", "bool": "_Bool"}
PRELUDE = f'#include "{ROOT}/tests/rig/specimen/operands.h"\n' + "".join(
    f"typedef {meaning} {name}; {name} a_{name};\n" for name, meaning in TYPEDEFS.items())

# No plain char: its sign depends on the kernel's release.
INTEGER_TYPES = [*TYPEDEFS, *TYPEDEFS.values(), "long", "unsigned int", "long unsigned int", "short int", "signed",
                 "const int", "enum specimen_level", "enum specimen_slope"]
SIZED = ["struct specimen_operands", "struct specimen_packed", "union specimen_word", "void *", "char", "*s", "s->rows",
         "s->rows[1]", "s->nodes", "s->none->next", "range", "s->numbers + 1", "&s->word", *INTEGER_TYPES]
SCALARS = ["tiny", "small", "huge", "(*s).n16", "(&range)->ends[1]", *(f"s->{name}" for name in """
    i8 n8 i16 n16 i32 least32 zero n32 i64 least64 n64 yes no level slope both lower upper packed.lead packed.askew
    word.whole""".split())]
BIT_FIELDS = ["range.bias", "range.span", *(f"s->{name}" for name in """
    sign i5 bit n7 n31 full i40 n9 n63 flag level8 top packed.low packed.across""".split())]
CONSTANTS = ["LEVEL_LOW", "LEVEL_HIGH", "SLOPE_DOWN", "SLOPE_UP", "'a'", r"'\n'", r"'\0'", r"'\x41'", r"'\177'"]
EDGES = [0, 1, 2, 7, 127, 128, 255, 256, 32767, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 1]
ARRAYS = {"s->numbers": 4, "s->word.halves": 2, "s->word.bytes": 4, "s->rows->cells": 4, "s->rows[1].cells": 4,
          "range.ends": 2}
NODES = ["s->ring", "s->nodes", "&s->nodes[1]", "(const struct specimen_node *)s->opaque"]

LEVELS = ["?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
BINARY = {operator: level for level, operators in enumerate(LEVELS) for operator in operators.split() if level}
CHOICE, UNARY, POSTFIX = 0, len(LEVELS), len(LEVELS) + 1


@dataclass(frozen=True)
class Term:
    text: str
    level: int = POSTFIX

    def at(self, level):
        """With parentheses only where C needs them, so that precedence is put to the test."""
        return self.text if self.level >= level else f"({self.text})"


def binary(left, operator, right):
    level = BINARY[operator]
    return Term(f"{left.at(level)} {operator} {right.at(level + 1)}", level)


def prefixed(prefix, operand):
    text = operand.at(UNARY)
    return Term(prefix + " " * (text[0] in "+-&") + text, UNARY)


def choice(condition, yes, no):
    return Term(f"{condition.at(CHOICE + 1)} ? {yes.text} : {no.text}", CHOICE)


class Generator:
    """Given -fwrapv, what it makes is defined: divisors, shift counts and indexes are masked."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def integer(self, depth):
        if depth <= 0:
            return self.pick([self.literal, self.name, self.name])()
        forms = [self.operation] * 8 + [self.unary, self.cast, self.conditional, self.element, self.member] * 2
        form = self.pick([*forms, self.size, self.pointers, self.guarded])
        return form(depth - self.pick([1, 1, 1, 2]))

    def literal(self):
        value = self.pick([self.pick(EDGES), self.random.getrandbits(self.pick([3, 8, 16, 32, 64]))])
        digits = self.pick(["{:#x}", "0X{:X}", "0{:o}", *["{}"] * 3 * (value < 2**63)]).format(value)
        return Term(digits + self.pick(["", "", "", "", "u", "U", "l", "L", "ul", "LU", "ll", "ULL"]))

    def name(self):
        return Term(self.pick(SCALARS + BIT_FIELDS + CONSTANTS))

    def below(self, limit, depth):
        return binary(self.integer(depth), "&", Term(str(limit - 1)))

    def operation(self, depth):
        operator = self.pick([*BINARY, *["+", "-", "*", "/", "%", "^", ">>"] * 3])  # a truth hides wrong operands
        left, right = self.integer(depth), self.integer(depth)
        if operator in ("/", "%"):
            right = binary(binary(right, "&", Term("~1", UNARY)), "|", Term("2"))  # neither 0 nor -1
        elif operator in ("<<", ">>"):
            width = self.pick([32, 32, 64])
            left = left if width == 32 else prefixed(self.pick(["(long)", "(u64)"]), left)
            right = binary(right, "&", Term(str(width - 1)))
        return binary(left, operator, right)

    def unary(self, depth):
        return prefixed(self.pick("--~~+!"), self.integer(depth))

    def cast(self, depth):
        return prefixed(f"({self.pick(INTEGER_TYPES)})", self.integer(depth))

    def conditional(self, depth):
        return choice(self.integer(depth), self.integer(depth), self.integer(depth))

    def size(self, depth):
        operand = self.integer(depth)
        if operand.text in BIT_FIELDS or self.pick([True, False]):
            return Term(f"sizeof({self.pick(SIZED)})", UNARY)
        return Term(f"sizeof {operand.at(POSTFIX)}", UNARY)

    def inside(self, array, depth):
        index = self.below(ARRAYS[array], depth)
        return self.pick([binary(Term(array), "+", index), binary(index, "+", Term(array)),
                          Term(f"&{array}[{index.text}]", UNARY),
                          binary(Term(f"&{array}[{ARRAYS[array] - 1}]", UNARY), "-", index)])

    def element(self, depth):
        array = self.pick(list(ARRAYS))
        return self.pick([Term(f"{array}[{self.below(ARRAYS[array], depth).text}]"),
                          Term(f"s->rows[{self.below(2, depth).text}].cells[{self.below(4, 0).text}]"),
                          prefixed("*", self.inside(array, depth)),
                          prefixed(f"*({self.pick(['u8', 's8'])} *)", self.inside(array, depth))])

    def node(self, depth):
        if depth <= 0:
            return Term(self.pick(NODES), UNARY)
        return self.pick([Term(f"{self.node(depth - 1).at(POSTFIX)}->next"),
                          binary(Term("s->nodes"), "+", self.below(2, depth - 1)),
                          choice(self.integer(depth - 1), self.node(0), self.node(depth - 1))])

    def member(self, depth):
        node, name = self.node(depth), self.pick(["weight", "key"])
        return Term(self.pick([f"{node.at(POSTFIX)}->{name}", f"(*{node.at(UNARY)}).{name}"]))

    def pointers(self, depth):
        array = self.pick(list(ARRAYS))
        return binary(self.inside(array, depth), self.pick("- - == != < >=".split()), self.inside(array, depth))

    def guarded(self, depth):
        """Would fail if it did not short-circuit."""
        guard, trap = self.pick([(Term("s->none"), Term("s->none->key")),
                                 (Term("s->zero"), binary(self.integer(depth), "/", Term("s->zero")))])
        return self.pick([binary(guard, "&&", trap), binary(prefixed("!", guard), "||", trap),
                          choice(guard, trap, self.integer(depth))])


def generate(seed, count, depth):
    generator, texts = Generator(seed), {}
    while len(texts) < count:
        texts[generator.integer(generator.random.randint(1, depth)).text] = None
    return list(texts)


def compiled_values(texts, directory):
    """From clang: gcc departs from the declared type when it calculates with a bit-field that is wider than an int."""
    source = PRELUDE + """
        int printf(const char *, ...);
        static void show(__int128 value) { printf(value < 0 ? "%lld\\n" : "%llu\\n", (long long)value); }
        int main(void) {
    """ + "".join(f"__auto_type {name} = arguments.{name};\n" for name in ("s", "tiny", "small", "huge", "range"))
    source += "".join(f"show({text});\n" for text in texts) + "}"
    subprocess.run(["clang", "-w", "-Wno-parentheses", "-fwrapv", "-xc", "-", "-o", directory / "oracle"],
                   input=source, text=True, check=True)
    return dict(zip(texts, map(int, subprocess.check_output([directory / "oracle"]).split()), strict=True))
