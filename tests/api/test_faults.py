"""Programs that misuse the APIs, run out of something, or end at an awkward moment."""

import resource
import shutil
import sys
from pathlib import Path

import pytest
from conftest import Project

HERE = Path(__file__).parent
NO_MEMORY = "cudaErrorMemoryAllocation"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("faults"))
    project.cc(HERE / "faults.cu")
    return project


def test_every_function_refuses_bad_handles_and_pointers(project):
    done = project.run(sys.executable, HERE / "bad_arguments.py")
    assert done.stdout == ""
    assert "internal error" not in done.stderr


@pytest.mark.parametrize(
    ("mode", "status", "printed"),
    [
        ("stack_overflow", 0, "cudaErrorIllegalAddress "),
        ("device_memory", 0, f"{NO_MEMORY} {NO_MEMORY} {NO_MEMORY} 64"),
        ("forks", 0, "20 20"),
        ("exit_while_running", 42, "leaving"),
        *((f"exit_while_compiling {wait}", 42, "leaving") for wait in range(60, 400, 40)),
        ("signals", 0, "473600 1"),
        ("order", 7, "host 1\ndevice 2\nhost 3\ndevice 4\nhost 5\n"),
        ("small_stack 16", 0, "59 cudaErrorInvalidValue "),
        ("fiber 16", 0, "67"),
        ("closed_streams", 0, "61"),
    ],
)
def test_an_awkward_moment(built, mode, status, printed):
    assert built.run("./a.out", *mode.split(), status=status).stdout == printed


def test_the_host_running_out_of_memory(built):
    done = built.run("./a.out", "host_memory", status=None)
    ends = (1, "", "lanewise: the host is out of memory\n"), (0, f"{NO_MEMORY} 128", "")
    assert (done.returncode, done.stdout, done.stderr) in ends


def test_a_cap_on_address_space_is_named(built):
    cap = resource.RLIMIT_AS, (4 << 30, 4 << 30)
    with built.start("./a.out", "plain", preexec_fn=lambda: resource.setrlimit(*cap)) as process:
        printed, message = process.communicate()
    assert printed == f"{NO_MEMORY} " and "ulimit -v" in message


@pytest.mark.parametrize(
    "mode", ["launches 16000", "objects 800", "short_threads 1200", "resets 800"]
)
def test_repetition_leaks_nothing(built, mode):
    kibibytes, *launched = map(int, built.run("./a.out", *mode.split()).stdout.split())
    assert kibibytes < 512 and launched in ([], [20000])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs GCC's sanitizer library")
def test_leak_sanitizer_reports_the_programs_leak_alone(project):
    source = """__global__ void k(int* p) { *p = 12345; }
    int main() {
      int* p;
      cudaMalloc(&p, 4), k<<<1, 1>>>(p), cudaFree(p);
      *(volatile char*)malloc(12345) = 0;
    }"""
    project.cc(project.write("a.cu", source), "-Xcompiler", "-fsanitize=address")
    assert "12345 byte(s) leaked in 1 allocation(s)" in project.run("./a.out", status=1).stderr
