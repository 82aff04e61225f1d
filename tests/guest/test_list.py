"""lbrtrace list, against the kernel's own lists."""
import json

import pytest

pytestmark = pytest.mark.every_kernel

TRACING = "/sys/kernel/tracing"


def listed(guest, arguments, **options):
    return guest.run(f"lbrtrace list --format json {arguments}", **options)


def test_functions_are_those_that_ftrace_can_hook(guest):
    names = {record["probe"] for record in listed(guest, "-k 'tcp_v4_*'").of_type("target")}
    known = guest.run(f"grep '^tcp_v4_' {TRACING}/available_filter_functions | grep -v '[[]'").stdout.split()
    assert names == {name for name in known if ".cold" not in name} != set()


def test_prototypes_and_fields(guest):
    text = guest.run("lbrtrace list -k vfs_fsync -s openat -t sched:sched_wakeup").stdout
    assert "int vfs_fsync(struct file *file, int datasync)\n" in text
    assert "long openat(int dfd, const char *filename, int flags, umode_t mode)\n" in text
    assert "sched:sched_wakeup\n    char comm[16];\n" in text


def test_verbose_gives_the_reason_for_what_cannot_be_traced(guest):
    words = "-k vfs_fsync,_raw_spin_lock"
    assert [record["type"] for record in listed(guest, words).records] == ["target"]
    assert "spinlock" in listed(guest, f"-v {words}").of_type("skip")[0]["reason"]


@pytest.fixture(scope="module")
def overview(guest):
    return guest.run("attach_xdp drop_large; bpftool -j prog show pinned /sys/fs/bpf/drop_large >$SHARED/program.json\n"
                     "lbrtrace list --format json")


def test_the_overview_counts_each_kind(guest, overview):
    counts = {record["kind"]: record["count"] for record in overview.of_type("kind")}
    events = int(guest.run(f"wc -l <{TRACING}/available_events").stdout)
    assert 0.9 * events < counts["tracepoint"] <= events
    assert counts["kfunc"] > 20000 and counts["syscall"] > 300
    assert counts["raw-tracepoint"] > 300 and counts["lsm"] > 100


def test_the_overview_lists_loaded_programs(guest, overview):
    program = json.loads((guest.shared / "program.json").read_text())
    assert {"type": "program", "id": program["id"], "name": "drop_large", "program_type": "xdp",
            "tag": program["tag"]} in overview.records
