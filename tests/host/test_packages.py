"""The Debian package, the static binary and `meson install`, as files. tests/guest/test_packages.py runs them."""
import os
import re
import subprocess

from harness import BUILD, packages
from harness.packages import STATIC

INSTALLED = {"usr/bin/lbrtrace", "usr/share/man/man1/lbrtrace.1", "usr/share/bash-completion/completions/lbrtrace",
             "usr/share/zsh/vendor-completions/_lbrtrace"}


def output(*command):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def files_below(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def needed_libraries(binary):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", binary))


def test_lintian_finds_no_error_no_warning_and_no_missing_hardening():
    done = subprocess.run(["lintian", "--no-cfg", "--display-info", "--fail-on", "error,warning", packages.deb()],
                          text=True, capture_output=True)
    assert done.returncode == 0 and "hardening" not in done.stdout, done.stdout + done.stderr


def test_the_deb_has_the_manual_and_completions_and_depends_on_each_library(tmp_path):
    output("dpkg-deb", "--extract", packages.deb(), tmp_path)
    assert files_below(tmp_path) >= {
        "usr/share/man/man1/lbrtrace.1.gz", "usr/share/bash-completion/completions/lbrtrace",
        "usr/share/zsh/vendor-completions/_lbrtrace", "usr/share/doc/lbrtrace/copyright"}
    owners = {output("dpkg-query", "--search", f"*/x86_64-linux-gnu/{library}").split(":")[0]
              for library in needed_libraries(tmp_path / "usr/bin/lbrtrace")}
    depends = output("dpkg-deb", "--field", packages.deb(), "Depends")
    assert {each.split()[0] for each in depends.split(",")} == owners


def test_meson_installs_the_binary_the_manual_and_completions(tmp_path):
    packages.meson_install(tmp_path)
    assert files_below(tmp_path) == INSTALLED


def test_the_static_binary_has_no_interpreter_libraries_or_symbols():
    assert needed_libraries(STATIC) == []
    assert not re.search(r"INTERP|\.symtab|\.debug_", output("readelf", "--segments", "--sections", "--wide", STATIC))


def test_the_static_binary_comes_with_the_notice_of_each_library():
    licences = STATIC.with_suffix(".licences").read_text()
    for library in needed_libraries(BUILD / "lbrtrace"):
        if library.startswith("lib"):
            owner = output("dpkg-query", "--search", f"*/x86_64-linux-gnu/{library.split('.')[0]}.a").split(":")[0]
            with open(f"/usr/share/doc/{owner}/copyright") as notice:
                assert notice.read() in licences, library


def test_the_static_binary_says_that_it_cannot_use_debuginfod(tmp_path):
    program = tmp_path / "program"
    subprocess.run(["gcc", "-Wl,--build-id", "-o", program, "-xc", "-"], input=b"int main(void) { }", check=True)
    done = subprocess.run([STATIC, "-d", "-u", f"{program}:main"], text=True, capture_output=True,
                          env=dict(os.environ, DEBUGINFOD_URLS=tmp_path.as_uri()))
    assert done.returncode == 0 and "ret" in done.stdout, done.stderr
    assert "the static binary, which loads no libraries" in done.stderr
