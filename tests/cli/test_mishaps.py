"""Builds that are killed, run out of room, race each other, or start in a littered folder."""

import os
import resource
import signal
import sys
import time

import pytest

LANEWISE = sys.executable, "-m", "lanewise"
PROGRAM = """#include <cstdio>
__global__ void k() { printf("%d", 6 * 7); }
int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }"""
# Writes half of the linker's output, and then waits to be stopped.
STALLING_LINKER = """#!/bin/sh
case "$*" in *-lcudart*) ;; *) exec g++ "$@";; esac
while [ "$1" != -o ]; do shift; done
echo half > "$2"; touch tmp/started; exec sleep 100
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_build_leaves_the_old_output(project, number):
    os.chmod(project / project.write("tmp/linker", STALLING_LINKER), 0o755)
    project.write("a.out", "old")
    words = "cc", "-ccbin", "tmp/linker", project.write("a.c", "int main() {}")
    env = {"TMPDIR": str(project / "tmp")}
    with project.start(*LANEWISE, *words, env=env, start_new_session=True) as process:
        while not (project / "tmp/started").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        (os.killpg if number == signal.SIGKILL else os.kill)(process.pid, number)
        assert (process.communicate()[1], process.returncode) == ("", -number)
    assert (project / "a.out").read_text() == "old"
    if number != signal.SIGKILL:
        left = {path.name for path in project.folder.rglob("*")}
        assert left == {"a.c", "a.out", "tmp", "linker", "started"}


@pytest.mark.parametrize("words", ["as a.ptx -o out", "cc -cubin a.ptx -arch=sm_90 -o out"])
def test_a_full_disk_leaves_the_old_output(project, words):
    project.write("a.ptx", ".version 8.0 .target sm_90 .address_size 64 .visible .entry k() {}")
    project.write("out", "old")
    cap = resource.RLIMIT_FSIZE, (512, 512)
    options = {
        "preexec_fn": lambda: resource.setrlimit(*cap),
        "env": {"PYTHONDONTWRITEBYTECODE": "1"},
    }
    with project.start(*LANEWISE, *words.split(), **options) as process:
        assert process.communicate()[1] == "lanewise: error: out: File too large\n"
    assert (project / "out").read_text() == "old" and len(os.listdir(project.folder)) == 2


def test_output_goes_through_links_and_into_open_files(project):
    project.write("a.sass", ".target sm_90\n.kernel k\nEXIT ;")
    (project / "link").symlink_to("real")
    project.lanewise("as", "a.sass", "-o", "link")
    assert (project / "link").is_symlink() and (project / "real").read_bytes()[1:4] == b"ELF"
    assert project.lanewise("as", "a.sass", "-o", "/dev/stdout").stdout[1:4] == "ELF"
    assert "No space" in project.lanewise("as", "a.sass", "-o", "/dev/full", status=1).stderr


def test_eight_builds_at_once_and_then_a_damaged_installation(project):
    env = {"LANEWISE_HOME": str(project / "home")}
    project.lanewise("run", project.write("0.cu", PROGRAM), env=env)  # or each would do it all
    names = [project.write(f"{number % 2}.cu", f"#define A\n{PROGRAM}") for number in range(8)]
    processes = [project.start(*LANEWISE, "run", name, env=env) for name in names]
    assert [(each.communicate()[0], each.returncode) for each in processes] == [("42", 0)] * 8
    next((project / "home").glob("*/lib/libcudart.so.13")).write_bytes(b"")
    assert project.lanewise("run", "0.cu", env=env).stdout == "42"


def test_stray_python_files_change_nothing(project):
    for name in "signal", "subprocess", "shutil", "hashlib", "ctypes", "llvmlite", "numpy":
        for folder in ".", "stray":
            project.write(f"{folder}/{name}.py", "raise SystemExit('imported')")
    env = {"PYTHONPATH": str(project / "stray")}
    assert project.lanewise("run", project.write("a.cu", PROGRAM), env=env).stdout == "42"


def test_an_output_that_its_caller_holds_open_is_written_in_place(project):
    with open(project / "out.ptx", "w+") as held:
        project.cc("-ptx", project.write("a.cu", "__global__ void k() {}"), "-o", "out.ptx")
        assert ".entry _Z1kv" in held.read()
