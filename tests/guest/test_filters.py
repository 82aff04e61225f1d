"""--filter and --output-arg. tests/rig/specimen/operands.{c,h} have the calls and the data."""
import shlex

import pytest

from harness import oracle
from harness.guest import LBR_32

EXAMINE = "-k lbr_specimen:specimen_examine"
ADVANCE = "-k lbr_specimen:specimen_advance"
TURNS = 48

HOLDING = [
    "retval == -turn", "duration > 0 && duration < 100s", "uid == 1234", "pid > 0 && tid > pid", "$pid == pid",
    'comm == "examine"', 'comm ~ "ex*n?"', "arg0 == turn && arg1->i8 == -128", "s->level == LEVEL_HIGH",
    "EINVAL == 22 && IPPROTO_TCP == 6", "s->none == NULL", 's->name == "eth0"', 's->name != "eth"', '"eth0" == s->name',
    's->name ~ "eth[0-9]"', 's->unended == "full"', 's->unended ~ "*ll"', 's->text == "/var/log/syslog.1"',
    'str(s->text, 4) == "/var"', 'str(s->text + 5) ~ "log/*"', "ntohs(s->port) == 8080",
    "ntohl(s->address) == 0xc0000201", "s->i32 / 7 == -142857 && s->i32 % 7 == -4", "s->yes || s->none->key"]
NOT_HOLDING = [
    "retval > 0", "duration > 100s", "uid == 0", 'comm == "examin"', 'comm != "examine"', 's->name == "eth00"',
    's->name == ""', 's->name ~ "eth[!0]"', 's->unended == "fullxyz"', 's->text ~ "*.2"', 's->text ~ "log"',
    "s->i32 < 1u", "s->none && s->none->key"]
FAILING = ["s->none->key == 0", "!(1 / s->zero)", "retval % s->zero || 1", '(char *)s->none != "x"']

VALUES = {
    "uid": 1234, "comm": "examine", "arg2": -3, "retval - 1": -1, "s->name": "eth0", "s->unended": "full",
    "s->text": "/var/log/syslog.1", "str(s->text, 4)": "/var", "hex(s->n32)": "0xfedcba98", "hex(tiny)": "0xfd",
    "hex(s->word.bytes)": "02 7f f1 80", "ntohs(s->port)": 8080, "ntohl(s->address)": 0xc0000201,
    "ip4(s->address)": "192.0.2.1", "ip6(s->address6)": "2001:db8::1", "mac(s->station)": "02:00:5e:10:ab:ff",
    "s->none": "0x0", "s->numbers": [3, -1, 2**31 - 1, -40],
    "s->packed": {"lead": 7, "askew": -70000, "low": 5, "across": -0xabcdef01234},
    "range": {"ends": [-9, 77], "bias": -1000, "span": 0x1abcde}}
UNREADABLE = ["s->none->key", "*s->none", "1 / s->zero", "str((char *)s->none->next)"]
OTHER_VALUES = ["pid", "tid", "cpu", "duration", "*s", "s->word"]


def options(flag, texts):
    return shlex.join(f"{flag}={text}" for text in texts)


def examine(guest, arguments, filters=(), values=(), **more):
    return guest.trace(f"{arguments} {options('--filter', filters)} {options('--output-arg', values)} --suppress-lbr "
                       "-- examine", before="load-specimen", **more)


@pytest.fixture(scope="module")
def answers(guest):
    """Each call is put one question, and every call after the last question is dropped."""
    questions = HOLDING + NOT_HOLDING + FAILING
    assert len(questions) < TURNS
    filters = [f"turn != {turn} || ({text})" for turn, text in enumerate(questions)]
    trace = examine(guest, f"{EXAMINE} --filter-arg 'turn < {len(questions)}'", filters,
                    [*VALUES, *UNREADABLE, *OTHER_VALUES])
    return trace, [questions[event["args"]["turn"]] for event in trace.events]


def test_only_calls_that_pass_every_filter_are_kept(answers):
    assert answers[1] == HOLDING


def test_filters_that_fail_are_counted(answers):
    assert answers[0].summary["filter_errors"] == len(FAILING)
    assert answers[0].summary["unmatched"] == 0


@pytest.fixture(scope="module")
def event(answers):
    return answers[0].events[0]


def test_values_by_type_and_by_function(event):
    assert {text: event["values"].get(text) for text in VALUES} == VALUES


def test_names_of_the_task_and_the_call(event):
    assert [event["values"][name] for name in ("pid", "tid", "cpu", "duration")] == [
        event[key] for key in ("pid", "tid", "cpu", "duration_ns")]


def test_a_whole_struct_and_a_union(event):
    assert event["values"]["*s"].items() >= {"i5": -11, "n63": 0x7edcba9876543210, "name": "eth0", "yes": True}.items()
    assert event["values"]["s->word"]["whole"] == 0x80f17f02


def test_unreadable_values_are_named_and_left_out(event):
    assert event["unreadable"] == UNREADABLE
    assert not event["values"].keys() & UNREADABLE


def test_a_parameter_shadows_a_name_and_other_targets_are_skipped(guest):
    trace = examine(guest, f"{EXAMINE} -k lbr_specimen:specimen_shadow", ["pid + arg1 * 2 == -17 && $pid > 0"],
                    ["pid", "$pid", "cpu", "$cpu"])
    [event] = trace.events
    assert event["values"] == {"pid": -5, "$pid": event["pid"], "cpu": -6, "$cpu": event["cpu"]}
    assert trace.notices("specimen_examine")


def counters(trace):
    return [(event["phase"], event["values"]["*counter"]) for event in trace.events]


def test_a_filter_sees_the_start_of_the_call_and_a_value_its_end(guest):
    assert counters(examine(guest, ADVANCE, ["*counter == 1"], ["*counter"])) == [("exit", 2)]


def test_a_filter_with_the_result_sees_the_end_and_each_event_has_its_own_values(guest):
    trace = examine(guest, f"{ADVANCE} -m both", ["*counter == 2 && retval > 0"], ["*counter", "retval"])
    assert counters(trace) == [("entry", 1), ("exit", 2)]
    assert [event["values"].get("retval") for event in trace.events] == [None, 2]


def test_slower_than(guest):
    trace = examine(guest, f"{ADVANCE} --slower-than 250ms")
    assert 3 in [event["retval"] for event in trace.events]
    assert all(event["duration_ns"] > 250e6 for event in trace.events)


def test_a_long_filter_on_user_strings(guest):
    text = """(filename ~ "/no/*/f[a-z]le" || filename ~ "*.so.[0-9]*" || filename ~ "/proc/*/task/*/stat" ||
        filename ~ "/not/*") && !(filename ~ "/sys/*" || filename ~ "*/.cache/*" || filename == "/dev/null") &&
        (how->flags & 3) == 0 && comm ~ "odd*" && uid == 0 && retval == -ENOENT && duration < 100s"""
    trace = guest.trace(f"-k do_sys_openat2 --filter {shlex.quote(text)} --output-arg 'str(filename, 3)' "
                        "--suppress-lbr -- strings")
    assert [(event["args"]["dfd"], *event["values"].values()) for event in trace.events] == [(101, "/no"), (102, "/no")]
    assert trace.summary["filter_errors"] == 1


@pytest.mark.parametrize("targets, mechanism", [("specimen_thirteen", "kprobe"), ("*", "kprobe.multi")])
def test_kprobes(guest, targets, mechanism):
    if mechanism == "kprobe.multi" and not guest.has_kprobe_multi:
        pytest.skip("this kernel has no kprobe.multi")
    arguments = f"-k 'lbr_specimen:{targets}' --filter 'arg0 == 1 && retval == 91' --output-arg 'arg0 - 2'"
    trace = guest.trace(f"{arguments} --suppress-lbr -- specimen", before="load-specimen")
    assert [(event["probe"], event["values"]) for event in trace.events] == [("specimen_thirteen", {"arg0 - 2": -1})]
    plan = guest.trace(f"{arguments} --suppress-lbr --dry-run")
    assert {probe["mechanism"] for probe in plan.of_type("probe")} == {mechanism}


def of_the_large_ping(guest, program, before, condition, values):
    ping = "busybox ping -c 1 -W 1 127.0.0.1"
    [event] = guest.trace(f"-p n:{program} --filter '{condition}' {options('--output-arg', values)} --suppress-lbr",
                          before=before, during=f"{ping}; {ping} -s 400 || true").events
    return [event["values"][text] for text in values]


def test_the_context_of_an_xdp_program_is_an_xdp_buff(guest):
    assert of_the_large_ping(guest, "drop_large", "attach_xdp drop_large", "ctx->data_end - ctx->data > 200",
                             ["ctx->data_end - ctx->data", "ctx->rxq->dev->name"]) == [442, "lo"]


def test_the_context_of_a_tc_program_is_an_sk_buff(guest):
    attach = """tc qdisc add dev lo clsact; defer tc qdisc del dev lo clsact
        tc filter add dev lo ingress bpf direct-action object-file build/triggers/classify.bpf.o section tc"""
    assert of_the_large_ping(guest, "classify", attach, 'skb->len > 200 && skb->dev->name == "lo"',
                             ["skb->len", "sym(skb->dev->netdev_ops->ndo_start_xmit)"]) == [442, "loopback_xmit"]


def test_a_filter_costs_no_lbr_entries(guest):
    # A random layout of the process can change the kernel's walk to the mapping.
    command = "setarch --addr-no-randomize mprotect"
    plain, filtered = (guest.trace(f"-k do_mprotect_pkey --comm step-mprotect {more} -- {command}", lbr=LBR_32)
                       for more in ("", """--filter 'comm ~ "step*" && len / 2 == 2048 && retval <= 0'"""))
    assert len(plain.events) == 5 and all(map(oracle.reported_edges, plain.events))
    assert list(map(oracle.reported_edges, filtered.events)) == list(map(oracle.reported_edges, plain.events))


def refusal(guest, arguments, **expressions):
    result = examine(guest, arguments, status=2, **expressions)
    assert "lbrtrace: tracing" not in result.stderr and not result.stdout
    return result.stderr


def test_a_misspelt_member(guest):
    text = "turn > 0 && s->ring->wieght"
    message = refusal(guest, f"{EXAMINE} {ADVANCE}", filters=[text]).splitlines()
    shown = next(index for index, line in enumerate(message) if line.endswith(text))
    assert message[shown + 1].index("^") == message[shown].index("wieght")
    assert any("weight" in line for line in message)


def test_too_many_values(guest):
    assert "8192" in refusal(guest, EXAMINE, values=[f"s[{index}]" for index in range(64)])


def test_many_wildcards_fit_and_too_many_show_no_verifier_log(guest):
    assert len(examine(guest, EXAMINE, ['s->text ~ "*log*"'] * 20).events) == TURNS
    result = examine(guest, EXAMINE, ['s->text ~ "*log*"'] * 150, status=1)
    assert "too complex" in result.stderr and "lbrtrace: tracing" not in result.stderr
    assert len(result.stderr.splitlines()) < 10 and "R0" not in result.stderr, result
