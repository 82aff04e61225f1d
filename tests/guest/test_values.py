"""Arguments and results. tests/rig/specimen/calls.c has the values that the specimen's functions get."""
import pytest


@pytest.fixture(scope="module")
def specimen(guest):
    return guest.trace("-k 'lbr_specimen:specimen_*' --suppress-lbr -- specimen", before="load-specimen")


def only(trace, probe):
    [event] = trace.events_of(probe)
    return event


def assert_raw(event, *registers):
    """Where no prototype can be trusted, the registers are shown in order, and nothing under a parameter's name."""
    assert all(name.startswith("arg") for name in event["args"])
    assert [event["args"][f"arg{i}"] for i in range(len(registers))] == [hex(value) for value in registers]


def test_sockopt(guest):
    trace = guest.trace("-k do_tcp_setsockopt --suppress-lbr -- sockopt")
    assert [(event["args"]["optlen"], event["retval"], event.get("errno")) for event in trace.events] == [
        (4, -22, "EINVAL"), (4, 0, None)]
    assert isinstance(trace.events[0]["args"]["optval"], dict)


@pytest.mark.parametrize("name, count", [("six", 6), ("seven", 7), ("twelve", 12), ("thirteen", 13)])
def test_many_arguments(specimen, name, count):
    event = only(specimen, f"specimen_{name}")
    expected = dict(zip("abcdefghijklm", range(1, count + 1)))
    assert event["retval"] == sum(expected.values())
    assert event["args"] == expected


def test_a_struct_in_registers(specimen):
    event = only(specimen, "specimen_by_value")
    assert event["args"] == {"before": 1, "pair": {"first": 20, "second": 300}, "after": 4000}
    assert event["retval"] == 4321


def test_a_struct_on_the_stack(specimen):
    event = only(specimen, "specimen_by_stack")
    assert event["args"] == {"before": 1, "big": {"a": 20, "b": 30, "c": 40, "d": 50}, "after": 600}
    assert event["retval"] == 671


@pytest.mark.parametrize("probe, seed, result", [
    ("specimen_returns_pair", 70, {"first": 70, "second": 71}),
    ("specimen_returns_big", 80, {"a": 80, "b": 81, "c": 82, "d": 83}),
])
def test_a_struct_result_is_right_or_absent(specimen, probe, seed, result):
    event = only(specimen, probe)
    assert event["args"] == {"seed": seed}
    assert event.get("retval", result) == result


def test_a_variadic_function(specimen):
    event = only(specimen, "specimen_variadic")
    assert event["args"] == {"count": 2}
    assert event["retval"] == 70


def test_scalars_enums_strings_and_function_pointers(specimen):
    event = only(specimen, "specimen_kinds")
    assert event["args"].items() >= {"tiny": -3, "huge": 2**64 - 1, "flag": True, "colour": 5, "text": "hello"}.items()
    assert event["args"]["callback"].startswith("0xffff")
    assert event["names"] == {"colour": "SPECIMEN_GREEN", "callback": "specimen_void"}
    assert (event["retval"], event["errno"]) == (-2, "ENOENT")


def test_an_error_pointer(specimen):
    event = only(specimen, "specimen_error_pointer")
    assert (event["retval"], event["errno"]) == (hex(2**64 - 16), "EBUSY")


def test_void_has_no_result(specimen):
    assert ["retval" in event for event in specimen.events_of("specimen_void")] == [False, False]


def test_static_functions_of_one_name_are_told_apart(specimen):
    first, second = specimen.events_of("specimen_twin")
    assert first["address"] != second["address"]
    assert_raw(first, 8)
    assert_raw(second, 6, 7)


def test_a_clone_is_found_by_its_source_name_and_distrusted(guest):
    [event] = guest.trace("-k lbr_specimen:specimen_cloned --suppress-lbr -- specimen", before="load-specimen").events
    assert event["args"]["arg0"] == hex(21)
    assert "unused" not in event["args"]


def test_an_alias_without_btf(guest):
    trace = guest.trace("-k __x64_sys_getppid --suppress-lbr -- bash -c :")
    assert {event["comm"] for event in trace.events} == {"bash"}


@pytest.fixture(scope="module")
def opens(guest):
    trace = guest.trace("-k do_sys_openat2 --suppress-lbr -- strings")
    return {event["args"]["dfd"]: event for event in trace.events}


def test_a_user_string(opens):
    assert opens[101]["args"]["filename"] == "/no/such/file"


def test_a_string_that_was_not_resident_at_entry(opens):
    assert opens[102]["args"]["filename"] == "/not/resident"


def test_an_unreadable_string_is_not_shown_as_empty(opens):
    assert (opens[103]["args"]["filename"], opens[103]["unreadable"]) == ("0x8", ["filename"])


def test_awkward_bytes_survive_json(opens):
    assert opens[104]["args"]["filename"].startswith('/a"b\\')
    assert opens[104]["comm"].startswith("odd")


def test_awkward_bytes_are_escaped_alike_in_any_locale(guest):
    texts = [guest.run(f"LC_ALL={locale} lbrtrace -k do_sys_openat2 --suppress-lbr -- strings").stdout
             for locale in ("C", "C.UTF-8")]
    assert not any("\033" in text for text in texts)
    paths = [text[text.index('"/a'):].split(", ")[0] for text in texts]
    assert paths[0] == paths[1] and "\n" not in paths[0]
