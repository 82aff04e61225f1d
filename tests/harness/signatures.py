"""Makes a program of functions with random signatures, and says what each is passed and returns."""
import random
from dataclasses import dataclass

INTEGERS = {"signed char": 7, "unsigned char": 8, "short": 15, "int": 31, "unsigned": 32, "long": 50}
STRUCTS = {
    "one": ["int"], "pair": ["int", "int"], "longs": ["long", "long"], "padded": ["signed char", "long"],
    "bytes": ["unsigned char"] * 3, "twelve": ["int"] * 3, "large": ["long"] * 4, "mixed": ["long", "double"],
    "floats": ["float", "float"], "blend": ["float", "int"],
}
# What each class of C++ has beside its members. The first two travel by reference.
CLASSES = {"copied": "copied(const copied &other) : m0(other.m0) { sink = 1; }",
           "destroyed": "~destroyed() { sink = 2; }",
           "plain": "int twice() const { return 2 * m0; } ~plain() = default;"}
IN_FLOAT_REGISTERS = {"double", "float", "mixed", "floats"}


@dataclass
class Parameter:
    name: str
    type: str
    value: object
    is_used: bool


@dataclass
class Function:
    name: str
    is_static: bool
    parameters: list
    result: Parameter


def value_of(dice, kind):
    if kind in INTEGERS:
        return dice.randrange(0 if kind.startswith("unsigned") else -2 ** INTEGERS[kind], 2 ** INTEGERS[kind])
    if kind in ("double", "float"):
        return dice.randrange(1, 4000) / 8
    return {f"m{index}": value_of(dice, member) for index, member in enumerate(STRUCTS.get(kind, ["int"]))}


def spelt(kind, value, opaque):
    """An opaque value comes out of a volatile, so that no compiler knows it."""
    if not isinstance(value, dict):
        return f"({kind})({value}{'L' if kind == 'long' else ''}{' + zero' if opaque else ''})"
    members = ", ".join(spelt(member, each, opaque) for member, each in zip(STRUCTS.get(kind, ["int"]), value.values()))
    return f"{kind}({members})" if kind in CLASSES else f"({kind}){{{members}}}"


def uses(name, value):
    return [f"sink = {name}.{member};" for member in value] if isinstance(value, dict) else [f"sink = {name};"]


def generate(seed, count, cpp):
    """The source and its functions. main() calls each once."""
    dice = random.Random(seed)
    kinds = [*INTEGERS, *INTEGERS, "double", "float", *STRUCTS, *(CLASSES if cpp else ())]
    lines = ["volatile long sink, zero;"]
    lines += [f"typedef struct {{ {' '.join(f'{kind} m{index};' for index, kind in enumerate(members))} }} {name};"
              for name, members in STRUCTS.items()]
    lines += [f"struct {name} {{ int m0; {name}(int m) : m0(m) {{}} {rest} }};"
              for name, rest in CLASSES.items() if cpp]
    functions, calls = [], []

    def parameter(name):
        kind = dice.choice(kinds)
        return Parameter(name, kind, value_of(dice, kind), dice.random() < 0.85)

    for number in range(count):
        function = Function(f"made_{number}", dice.random() < 0.5,
                            [parameter(f"p{index}") for index in range(dice.randint(1, 10))], parameter("result"))
        result = function.result
        body = [use for each in function.parameters if each.is_used for use in uses(each.name, each.value)]
        # A call makes the function save registers and build a frame.
        body.insert(0, "elsewhere();" if dice.random() < 0.5 else "")
        declared = ", ".join(f"{each.type} {each.name}" for each in function.parameters)
        passed = ", ".join(spelt(each.type, each.value, dice.random() < 0.8) for each in function.parameters)
        lines.append(f"{'static' * function.is_static} __attribute__((noinline)) {result.type} "
                     f"{function.name}({declared})\n"
                     f"{{ {' '.join(body)} return {spelt(result.type, result.value, True)}; }}")
        calls.append(f"{{ {result.type} result = {function.name}({passed}); "
                     f"{' '.join(uses('result', result.value))} }}")
        functions.append(function)
    lines.insert(1, "static void nothing(void) {}\nvoid (*volatile elsewhere)(void) = nothing;")
    return "\n".join([*lines, "int main(void) {", *calls, "}\n"]), functions
