"""Downloads from a slow server on the guest's loopback never hold up a trace."""
import shutil

import pytest

from harness import gsym, oracle, split_program

SERVE = """
    served=$SHARED/slow/served; rm -rf $served/{go,url,requests} /run/cache
    /usr/bin/python3 -IS tests/harness/debuginfod.py $served &>/dev/null & defer kill $!
    until [ -s $served/url ]; do sleep 0.1; done
    export DEBUGINFOD_URLS=$(<$served/url) DEBUGINFOD_CACHE_PATH=/run/cache no_proxy='*'
    await() { until grep -qs "$1" "$2"; do kill -0 $run; sleep 0.1; done; }
    start() { env --default-signal=INT lbrtrace --format json "$@" >$SHARED/out 2>$SHARED/notices & run=$!; }
    rm -f $SHARED/{out,notices}"""


@pytest.fixture(scope="module")
def program(guest):
    return split_program.make(guest.shared / "slow")


def test_what_a_target_needs_comes_before_arming_and_ctrl_c_ends_that(guest, program):
    module = next(guest.debug_directory.glob("lib/modules/*/kernel/drivers/block/loop.ko"))
    (program.served / gsym.build_id(module)).mkdir()
    shutil.copy(module, program.served / gsym.build_id(module) / "debuginfo")
    hidden = "/usr/lib/debug" / module.parent.relative_to(guest.debug_directory)
    result = guest.run(f"""{SERVE}
        modprobe loop; mount -t tmpfs none {hidden}; defer umount {hidden}
        start -k loop:lo_ioctl -- touch /run/began
        await 'module loop: .* of .* KiB' $SHARED/notices
        bpftool link >$SHARED/links; cat /sys/kernel/debug/kprobes/list >>$SHARED/links
        kill -INT $run; wait $run || echo $? >$SHARED/status
        [ ! -e /run/began ]
        touch $served/go
        lbrtrace --format json -k loop:lo_ioctl -- loop_status""")
    assert (guest.read("links").stdout, guest.read("status").stdout) == ("", "130\n")
    assert result.stderr.index("downloaded the debug symbols of module loop") < result.stderr.index("tracing")
    assert any(place.get("file", "").endswith("loop.c") for place in oracle.reported_places(result.events[0]))


def test_what_an_event_needs_comes_beside_the_reader(guest, program):
    result = guest.run(f"""{SERVE}
        trace='-s umask --comm split --suppress-lbr --output-ustack'
        start $trace; await tracing $SHARED/notices
        $SHARED/slow/split; await '"type":"event"' $SHARED/out
        kill -INT $run; wait $run; mv $SHARED/out $SHARED/interrupted; rm $SHARED/notices

        start $trace; await tracing $SHARED/notices
        $SHARED/slow/split; await '"type":"event"' $SHARED/out
        touch $served/go; await 'downloaded the debug symbols of split' $SHARED/notices
        $SHARED/slow/split
        kill -INT $run; wait $run

        start_lbrtrace --format json $trace; $SHARED/slow/split; stop_lbrtrace""")

    def own_frames(event):
        """The first is libc's."""
        return [(frame.get("symbol"), frame.get("line")) for frame in event["ustack"][1:3]]
    assert guest.read("interrupted").summary["events"] == 1
    assert "downloading the debug symbols of split beside the trace" in guest.read("notices").stdout
    before, after = map(own_frames, guest.read("out").events)
    assert (before, after) == ([("weigh", None), (None, None)], [("weigh", 8), ("hidden", 12)])
    assert list(map(own_frames, result.events)) == [[("weigh", 8), ("hidden", 12)]] and not result.notices("download")


def test_why_has_the_source_for_its_first_call_and_tells_of_the_download(guest, program):
    result = guest.run(f"""{SERVE}
        touch $served/go
        lbrtrace why --format json -u $SHARED/slow/split:weigh --filter 'retval < 0' -- $SHARED/slow/split""")
    why = result.of_type("cause")[0]["why"]
    assert why["source"] == split_program.SOURCE.splitlines()[why["line"] - 1].strip()
    assert result.notices("downloading the debug symbols of split") and not result.notices("beside the trace")
