"""stat block against /proc/diskstats, and stat runq against the scheduler's own accounts."""
import pytest

pytestmark = pytest.mark.every_kernel

LOOP = """modprobe loop; truncate -s 16M /run/backing; disk=$(losetup -f --show /run/backing)
    defer "losetup -d $disk; rm /run/backing"; disk=${disk#/dev/}"""
VIRTIO = "modprobe virtio_blk; disk=vda"
# Direct requests, then small buffered writes that the kernel merges, then more at once than the device takes.
LOAD = """dd if=/dev/zero of=/dev/$disk bs=8k count=50 oflag=direct
    dd if=/dev/$disk of=/dev/null bs=4k count=30 iflag=direct
    dd if=/dev/zero of=/dev/$disk bs=4k count=512 conv=notrunc
    for part in $(seq 8); do dd if=/dev/$disk of=/dev/null bs=2M count=4 iflag=direct & done; wait"""


@pytest.mark.parametrize("setup", [LOOP, VIRTIO], ids=["loop", "virtio"])
def test_block_counts_are_those_of_diskstats(guest, setup):
    result = guest.run(f"""{setup}
        export disk; cat /sys/block/$disk/stat >$SHARED/before; echo $disk >$SHARED/disk
        lbrtrace stat block --format json -- sh -c '{LOAD}'
        cat /sys/block/$disk/stat >$SHARED/after""")
    before, after = ([int(word) for word in (guest.shared / name).read_text().split()] for name in ("before", "after"))
    reads, _, read_sectors, _, writes, merged, written_sectors, *_ = (new - old for old, new in zip(before, after))
    key = {"device": (guest.shared / "disk").read_text().strip()}
    [row] = [row for row in result.of_type("stat") if row["key"] == key]
    assert merged > 0
    # A kernel that preempts may skip a hook, and then says so.
    [summary] = result.of_type("summary")
    assert 0 <= reads + writes - row["count"] <= summary["missed"], summary
    assert summary["missed"] or row["size_bytes"]["sum"] == 512 * (read_sectors + written_sectors)
    assert row["depth"]["min"] == 1 and row["min"] > 0
    assert sum(bucket["count"] for bucket in row["queued_ns"]["buckets"]) == row["count"]


def test_block_filters_and_keys(guest):
    result = guest.run(f"""{LOOP}
        lbrtrace stat block --format json --by op --comm dd --filter 'bytes == 8192' -- \\
            dd if=/dev/zero of=/dev/$disk bs=8k count=7 oflag=direct""")
    assert [(row["key"]["op"], row["count"]) for row in result.of_type("stat")] == [(1, 7)]


def test_runq_agrees_with_schedstat(guest):
    """Two tasks share one CPU, and are stopped at both ends so that the two accounts cover the same time."""
    result = guest.run("""
        for _ in 1 2; do taskset -c 1 sh -c 'kill -STOP $$; while :; do :; done' & tasks+=($!); done
        defer "kill -KILL ${tasks[*]}"
        stopped() { until grep -q 'T (stopped)' /proc/${tasks[0]}/status; do sleep 0.05; done; sleep 0.2; }
        stopped; cat /proc/${tasks[0]}/schedstat >$SHARED/before
        start_lbrtrace stat runq --format json --filter-pid ${tasks[0]} --comm 's?' --by pid,comm
        kill -CONT ${tasks[*]}; sleep 1; kill -STOP ${tasks[*]}
        stopped; cat /proc/${tasks[0]}/schedstat >$SHARED/after
        stop_lbrtrace""")
    before, after = ([int(word) for word in (guest.shared / name).read_text().split()] for name in ("before", "after"))
    _, delay, runs = (new - old for old, new in zip(before, after))
    [row] = result.of_type("stat")
    assert row["key"]["comm"] == "sh" and runs > 5
    # schedstat leaves out the waits of a task that is preempted while it is stopping itself.
    assert row["count"] == pytest.approx(runs, abs=3, rel=0.02)
    assert row["sum"] == pytest.approx(delay, rel=0.2)
