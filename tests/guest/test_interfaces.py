"""--xdp, --tc and --load, on a veth pair that carries nothing but the test's datagrams."""
import pytest

pytestmark = pytest.mark.every_kernel

NETWORK = """
    modprobe -a veth sch_ingress cls_bpf cls_u32
    echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
    defer 'echo 0 >/proc/sys/net/ipv6/conf/default/disable_ipv6'
    ip -batch - <<END
        link add near type veth peer name far
        link set near up
        link set far up
        address add 10.9.0.1/24 dev near
        neighbour add 10.9.0.2 lladdr 02:00:00:00:00:02 dev near
END
    defer 'tc qdisc delete dev near clsact; tc qdisc delete dev far clsact; ip link delete near'
    send() { for size in 72 272; do printf "%${size}s" >/dev/udp/10.9.0.2/9; done; }
    state() { ip link show; tc qdisc show; for way in ingress egress; do tc filter show dev near $way; done; }
"""
SIZES = [100, 300]  # of the IP packets
OBJECT = "build/triggers/watch_calls.bpf.o"
XDP_PASS, TC_ACT_UNSPEC, TC_ACT_OK, TC_ACT_SHOT = 2, -1, 0, 2
# BPF_OBJ_GET, then BPF_PROG_ATTACH at tcx egress: the guest's tc and bpftool are too old for it.
ATTACH_TCX = """python3 -S - <<END
import ctypes, socket, struct
def bpf(command, attributes):
    return ctypes.CDLL(None).syscall(321, command, attributes, len(attributes))
path = ctypes.create_string_buffer(b"/sys/fs/bpf/classify")
program = bpf(7, struct.pack("QQ", ctypes.addressof(path), 0))
assert bpf(8, struct.pack("4I", socket.if_nametoindex("near"), program, 47, 0)) == 0
END"""


def packets(result):
    return [(event["probe"], event["packet"]["interface"], event["packet"]["length"], event["retval"])
            for event in result.events]


def test_pass_throughs_show_every_packet_and_leave_nothing(guest):
    result = guest.run(NETWORK + """
        state >/run/before
        lbrtrace --xdp far --tc near --dry-run >&2
        export -f send
        lbrtrace --format json --xdp far --tc near,far -- bash -c 'send; ip link show far >&2'
        state | diff /run/before - >&2""")
    hooks = [("lbrtrace_tc_out", "near", TC_ACT_UNSPEC), ("lbrtrace_xdp", "far", XDP_PASS),
             ("lbrtrace_tc_in", "far", TC_ACT_UNSPEC)]
    assert packets(result) == [(name, where, size, verdict) for size in SIZES for name, where, verdict in hooks]
    assert "xdpgeneric" in result.stderr and result.notices("LBR") == result.notices("path") == []
    assert not any("branches" in event for event in result.events)


def test_programs_in_place_are_traced_only_at_the_named_hook(guest):
    attach = "tc filter add dev near egress bpf da pinned /sys/fs/bpf/classify"
    result = guest.run(NETWORK + f"""
        bpftool prog load build/triggers/classify.bpf.o /sys/fs/bpf/classify
        bpftool prog loadall {OBJECT} /sys/fs/bpf/watch
        defer 'rm -r /sys/fs/bpf/classify /sys/fs/bpf/watch /sys/fs/bpf/watched'
        ip link set far xdpdrv pinned /sys/fs/bpf/watch/untyped
        for name in near far; do tc qdisc add dev $name clsact; done
        tc filter add dev far ingress bpf da pinned /sys/fs/bpf/classify
        tc filter add dev far egress bpf da pinned /sys/fs/bpf/classify
        {attach if guest.series == "6.1" else ATTACH_TCX}
        state >/run/before
        start_lbrtrace --format json --suppress-lbr --tc near:egress,far:egress --xdp far
        send
        stop_lbrtrace
        state | diff /run/before - >&2""")
    assert sorted(packets(result)) == [("classify", "near", 100, TC_ACT_OK), ("classify", "near", 300, TC_ACT_SHOT),
                                       ("untyped", "far", 100, XDP_PASS)]


def test_only_what_a_killed_run_left_is_swept(guest):
    result = guest.run(NETWORK + """
        other_run() { lbrtrace -k do_mprotect_pkey --suppress-lbr -o /dev/null -- true; }
        tc qdisc add dev far clsact
        state >/run/before
        start_lbrtrace --xdp far --tc near,far:ingress
        state >/run/during
        other_run
        state | diff /run/during - >&2
        stop_lbrtrace KILL || true
        other_run
        state | diff /run/before - >&2""")
    assert len(result.notices("killed run")) == (3 if guest.series == "6.1" else 0)


def test_later_filters_run_and_keep_the_qdisc(guest):
    result = guest.run(NETWORK + """
        start_lbrtrace --format json --tc near:egress,far:ingress
        tc qdisc add dev near clsact 2>/dev/null || true
        tc filter add dev near egress prio 60000 bpf da bytecode '1,6 0 0 2'
        send || true
        stop_lbrtrace
        tc filter show dev near egress >&2""")
    assert packets(result) == [("lbrtrace_tc_out", "near", size, TC_ACT_UNSPEC) for size in SIZES]
    assert "bytecode" in result.stderr and "lbrtrace_tc_out" not in result.stderr


@pytest.mark.parametrize("target", ["", "-p name:on_rename"])
def test_a_loaded_object_is_attached_and_traced(guest, target):
    result = guest.trace(f"""--load {OBJECT} {target} --suppress-lbr --comm 'step*' -- bash -c '
        for step in 1 2 3 4; do printf step$step >/proc/self/comm; done; test ! -e /sys/fs/bpf/watched'""")
    assert [(event["probe"], event["comm"], event["retval"]) for event in result.events] == [
        ("on_rename", f"step{step}", 7) for step in (1, 2, 3)]
    assert result.notices("attached") == [
        "lbrtrace: untyped is loaded but not attached: its section 'xdp' names no interface"]


@pytest.mark.parametrize("arguments, status, message", [
    ("--xdp loo", 1, "did you mean lo?"),
    ("--tc lo:sideways", 2, "'sideways' is not a direction"),
    ("--load /absent.o", 1, "cannot read /absent.o: No such file"),
    ("--load /etc/passwd", 1, "is not a BPF object"),
    ("--load build/triggers/unverifiable.bpf.o", 1, "the verifier refused it"),
])
def test_bad_input(guest, arguments, status, message):
    result = guest.trace(arguments, status=status)
    assert message in result.stderr and len(result.stderr.splitlines()) <= 2
