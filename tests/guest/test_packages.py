"""The Debian package, `meson install` and the static binary do the main job where there is no checkout."""
import shlex
import shutil

import pytest

from harness import ROOT, TRIGGERS, packages
from harness.source import MPROTECT

MAIN_JOB = "--format json -s mprotect --errors --why -- /run/io/shared/packages/mprotect"
# A machine without a single library. Its NSS asks for a plugin first, which must not even be looked for.
BARE_ROOT = """
    mkdir -p /run/bare
    mount -t tmpfs tmpfs /run/bare
    for path in /proc /sys /dev /usr/lib/debug /usr/src /run/io; do
        mount --mkdir --rbind $path /run/bare$path
    done
    mkdir /run/bare/{bin,etc}
    cp $SHARED/packages/static /run/bare/bin/lbrtrace
    printf '%s: plugin files\\n' hosts networks services protocols ethers >/run/bare/etc/nsswitch.conf
    echo '127.0.0.7 mailbox' >/run/bare/etc/hosts
    echo 'postcards 7007/tcp' >/run/bare/etc/services
    echo 'streams 6' >/run/bare/etc/protocols
"""


@pytest.fixture(scope="module")
def delivered(guest):
    folder = guest.shared / "packages"
    packages.meson_install(folder / "installed")
    shutil.copy(packages.deb(), folder / "lbrtrace.deb")
    shutil.copy(packages.STATIC, folder / "static")
    shutil.copy(TRIGGERS / "mprotect", folder)


def run_without_checkout(guest, script):
    hidden = f"cd /; mount -t tmpfs tmpfs {shlex.quote(str(ROOT))}\n{script}"
    return guest.run(f"unshare --mount bash -ec {shlex.quote(hidden)}", timeout=300)


def assert_main_job(guest, trace):
    for event, condition in zip(trace.events, MPROTECT, strict=True):
        assert event["errno"] == "EINVAL"
        assert condition.is_at(guest.source, event.get("why", {})), (condition, trace)


def test_the_deb_installs_works_and_goes(guest, delivered):
    assert_main_job(guest, run_without_checkout(guest, f"""
        dpkg --no-triggers --install $SHARED/packages/lbrtrace.deb >&2
        /usr/bin/lbrtrace {MAIN_JOB}
        dpkg --no-triggers --remove lbrtrace >&2
        test ! -e /usr/bin/lbrtrace"""))


def test_what_meson_installed_works(guest, delivered):
    assert_main_job(guest, run_without_checkout(guest, f"$SHARED/packages/installed/usr/bin/lbrtrace {MAIN_JOB}"))


def test_the_static_binary_works_without_libraries(guest, delivered):
    assert_main_job(guest, run_without_checkout(guest, f"{BARE_ROOT}\nchroot /run/bare /bin/lbrtrace {MAIN_JOB}"))


def test_the_static_binary_filters_packets_by_names_from_files(guest, delivered):
    trace = run_without_checkout(guest, f"""{BARE_ROOT}
        cp /bin/busybox /run/bare/bin/
        strace -f --seccomp-bpf -e trace=openat -o $SHARED/packages/opened chroot /run/bare \\
            /bin/lbrtrace --format json -m entry -k tcp_v4_rcv --suppress-lbr --output-pkt \\
            --filter-pkt 'ip proto streams and dst host mailbox and dst port postcards' -- /bin/busybox sh -c '
                for peer in "127.0.0.7 7008" "127.0.0.8 7007" "127.0.0.7 7007"; do busybox nc $peer; done; true'""")
    [event] = trace.events
    assert (event["packet"]["destination"], event["packet"]["destination_port"]) == ("127.0.0.7", 7007)
    opened = (guest.shared / "packages/opened").read_text()
    assert "/etc/services" in opened and "libnss" not in opened
