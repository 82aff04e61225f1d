"""-u and --usdt on the programs of tests/programs, as several compilers build them. Their source is the oracle."""
import os
import subprocess

import pytest

from harness import ROOT

PROGRAMS = ROOT / "tests/programs"
MINI_DEBUG = """gcc -O2 -g {0} -o {1}; objcopy --only-keep-debug {1} mini; strip -g mini; xz -f mini; strip {1}
    objcopy --add-section .gnu_debugdata=mini.xz {1}"""
DEBUG_FORMS = {
    "dwarf2": "gcc -O2 -gdwarf-2", "dwarf64": "gcc -O2 -g -gdwarf64", "zlib": "gcc -O2 -g -gz",
    "zdebug": "gcc -O2 -g -Wl,--compress-debug-sections=zlib-gnu", "types": "gcc -O2 -gdwarf-4 -fdebug-types-section",
    "types5": "gcc -O2 -g -fdebug-types-section", "lto": "gcc -O2 -g -flto", "split": "gcc -O2 -g -gsplit-dwarf",
    "split4": "gcc -O2 -gdwarf-4 -gsplit-dwarf", "clang-split": "clang -O2 -g -gsplit-dwarf",
}


def build(guest, script):
    environment = os.environ | {"GOCACHE": str(guest.shared / "go-cache"), "GOFLAGS": "-buildvcs=false"}
    subprocess.run(["sh", "-ec", script], cwd=guest.shared, check=True, env=environment)


def trace(guest, words, status=0):
    return guest.trace(words, before="cd $SHARED", status=status)


def why(guest, words, status):
    guest.run(f"cd $SHARED; lbrtrace why --format json -o why.json {words}", status=status)
    return guest.read("why.json").of_type("cause")


def decides(cause, file, word):
    return f"decides: {word} " in (PROGRAMS / file).read_text().splitlines()[cause["why"]["line"] - 1]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_parameters_that_the_compiler_took_away(guest, compiler):
    build(guest, f"{compiler} -O2 -g {PROGRAMS}/dropped.c -o dropped-{compiler}")
    targets = ",".join(f"./dropped-{compiler}:{name}" for name in ("pick", "same", "first"))
    pick, same, first = trace(guest, f"-u {targets} --suppress-lbr --filter 'n > 6' -- ./dropped-{compiler}").events
    assert (pick["args"], pick["unreadable"], pick["retval"]) == ({"unused": None, "n": 21, "m": 3}, ["unused"], 18)
    assert same["args"] == {"k": 3, "n": 7}
    assert (first["args"], first["unreadable"]) == ({"d": None, "n": 41}, ["d"])
    assert "'d' cannot be read" in trace(guest, f"-u ./dropped-{compiler}:first --filter d -- true", status=2).stderr


def test_each_form_of_debug_symbols(guest):
    build(guest, "\n".join(f"{command} -c {PROGRAMS}/dropped.c -o {name}.o; {command} {name}.o -o form-{name}"
                           for name, command in DEBUG_FORMS.items()))
    targets = ",".join(f"./form-{name}:look" for name in DEBUG_FORMS)
    commands = "; ".join(f"./form-{name}" for name in DEBUG_FORMS)
    events = trace(guest, f"-u {targets} --suppress-lbr --output-arg '*p' -- sh -c '{commands}'").events
    assert [(event["module"], event["args"]["n"], event["values"]) for event in events] == [
        (f"form-{name}", 5, {"*p": {"a": 1, "b": 2}}) for name in DEBUG_FORMS]


@pytest.mark.parametrize("name, script, complaint", [
    ("mini-debug", MINI_DEBUG, ".gnu_debugdata has names but no types"),
    ("lines-only", "gcc -O2 -g1 {0} -o {1}", "lines but no types"),
    ("lost-split", "gcc -O2 -g -gsplit-dwarf -c {0} -o lost.o; gcc lost.o -o {1}; rm lost.dwo",
     "lost.dwo, which is missing"),
], ids=["mini", "lines", "split"])
def test_debug_symbols_without_types_are_named(guest, name, script, complaint):
    build(guest, script.format(PROGRAMS / "dropped.c", name))
    result = trace(guest, f"-u ./{name}:look --suppress-lbr -- ./{name}")
    assert complaint in result.stderr and "no debug symbols" not in result.stderr
    assert [event["args"]["arg1"] for event in result.events] == ["0x5"]


@pytest.fixture(scope="module")
def parser(guest):
    build(guest, f"g++ -std=c++17 -O2 -g {PROGRAMS}/parser.cc -o parser")


def test_cpp_functions_by_their_source_names(guest, parser):
    events = trace(guest, "-u ./parser:app::count,./parser:twice --suppress-lbr "
                   "-- sh -c './parser ok >/dev/null'").events
    by_name = {event["demangled"].replace(" ", ""): event for event in events}
    view = by_name["app::count(std::basic_string_view<char,std::char_traits<char>>,int)"]
    assert (view["args"]["text"]["_M_len"], view["args"]["more"], view["probe"][:13]) == (3, 11, "_ZN3app5count")
    assert by_name["app::count(long)"]["args"] == {"number": 5} and by_name["app::twice<int>(int)"]["retval"] == 8


def test_calls_that_an_exception_leaves(guest, parser):
    result = trace(guest, "-u ./parser:load,./parser:parse -- sh -c './parser abcde >/dev/null'", status=1)
    assert [(call["type"], call["demangled"].split("(")[0], call.get("retval")) for call in result.records[:-1]] == [
        ("exception", "app::Parser::parse", None), ("exception", "app::Parser::load", None),
        ("event", "app::Parser::parse", 1), ("event", "app::Parser::load", 2)]
    assert result.summary["unmatched"] == 0


@pytest.mark.parametrize("words, status, decision", [("'#a'", 1, "comment"), ("abcde", 1, "size"),
                                                     ("abcde uncaught", 134, "size")])
def test_the_condition_before_a_throw(guest, parser, words, status, decision):
    [cause] = why(guest, f"-u ./parser:load -- ./parser {words}", status)
    assert cause["threw"] and cause["why"]["certain"] and decides(cause, "parser.cc", decision)


def test_the_condition_of_a_false(guest, parser):
    [cause] = why(guest, "-u ./parser:valid -- ./parser abcdefghi", 1)
    assert cause["retval"] is False and decides(cause, "parser.cc", "long")


@pytest.fixture(scope="module")
def client(guest):
    build(guest, f"""gcc -O2 -g -shared -fPIC {PROGRAMS}/limits.c -o liblimits.so
        gcc -O2 -g {PROGRAMS}/client.c -L. -llimits '-Wl,-rpath,$ORIGIN' -o client
        gcc -O2 -g -static {PROGRAMS}/client.c {PROGRAMS}/limits.c -o client-static; strip -g -o bare client-static""")


def test_a_failure_inside_a_library(guest, client):
    [cause] = why(guest, "-u ./client:submit -- ./client", 1)
    assert (cause["retval"], cause["errno"], cause["why"]["symbol"]) == (-1, "EFBIG", "check_limit")
    assert decides(cause, "limits.c", "limit")


@pytest.mark.parametrize("program", ["client", "client-static"])
def test_a_null_pointer_and_errno(guest, client, program):
    label, load = why(guest, f"-u ./{program}:label,./{program}:load -- ./{program}", 1)
    assert label["retval"] == "0x0" and decides(label, "client.c", "kind")
    assert (load["retval"], load["errno"]) == (-1, "ENOENT")


def test_a_result_without_a_prototype_is_a_number(guest, client):
    result = guest.run("cd $SHARED; lbrtrace -u ./bare:check_limit --suppress-lbr -- ./bare", status=1)
    assert ") = -3 " in result.stdout and "ESRCH" not in result.stdout and "EPERM" not in result.stdout


def test_a_usdt_probe_with_its_semaphore(guest, client):
    [event] = trace(guest, "--usdt ./client:shop:sale --output-arg 'str(arg3)' -- ./client one", status=1).events
    assert (event["probe"], event["phase"], event["values"]) == ("shop:sale", "hit", {"str(arg3)": "./client"})
    assert [event["args"][f"arg{index}"] for index in range(3)] == [2, -25, 7]
    assert "shop:sale" in trace(guest, "--usdt ./client:shop:sail -- true", status=1).stderr


def test_the_usdt_probes_of_python(guest):
    events = trace(guest, "--usdt /usr/bin/python3:python:import__find__load__start --output-arg 'str(arg0)' "
                   "--filter 'str(arg0) == \"colorsys\"' -- /usr/bin/python3 -Sc 'import colorsys'").events
    assert [event["values"] for event in events] == [{"str(arg0)": "colorsys"}]


def test_go_has_one_event_for_each_call(guest):
    build(guest, f"go build -o calls {PROGRAMS}/calls.go")
    result = trace(guest, "-u ./calls:main.sum,./calls:main.split,./calls:main.deep -- ./calls")
    [total], [split] = result.events_of("main.sum"), result.events_of("main.split")
    assert (total["args"], total["retval"]) == ({"a": 11, "b": 22, "c": 33}, 66)
    assert (split["args"]["text"]["len"], split["args"]["at"], list(split["retval"].values())) == (5, 9, [-4, True])
    assert sorted((event["args"]["n"], event["retval"]) for event in result.events_of("main.deep")) == [
        (n, n * (n + 1) // 2) for n in range(6) for _ in range(4)]
    assert result.summary["unmatched"] == 0 and "66 -4 60" in result.stderr


@pytest.mark.parametrize("level", [0, 2])
def test_rust(guest, level):
    build(guest, f"rustc -g -C opt-level={level} {PROGRAMS}/shop.rs -o shop-{level}")
    [event] = trace(guest, f"-u ./shop-{level}:shop::till::total --suppress-lbr "
                    f"-- sh -c './shop-{level} >/dev/null'").events
    assert (event["args"]["count"], event["args"]["price"], event["args"]["name"]["length"]) == (3, -7, 5)
    assert (event["demangled"], event["retval"], event.get("errno")) == ("shop::till::total", -21, None)


def test_the_arguments_of_a_copy_in_the_kernel(guest):
    """nf_sockopt_find() does not use its socket, so the compiler has moved the rest."""
    ask = "import socket; socket.socket().getsockopt(socket.IPPROTO_IP, 77)"
    [event] = trace(guest, f"-k nf_sockopt_find --suppress-lbr -- /usr/bin/python3 -Sc '{ask}'", status=1).events
    assert "." in event["probe"] and event["args"] == {"sk": None, "pf": 2, "val": 77, "get": 1}
