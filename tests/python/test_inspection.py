"""`check`, `profile` and `explore` from Python, from a notebook's cells, and from pytest."""

import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise
from lanewise.api.compiling import machine_code

KERNELS = """
__constant__ int step;
__global__ void shift(const float* from, float* to, int n) {
  if (threadIdx.x < n) to[threadIdx.x] = from[threadIdx.x + step];
}
"""
PROGRAM = """__global__ void fill(int* p) { p[2 * threadIdx.x] = 1; }
int main(int, char** v) {
  int* p;
  cudaMalloc(&p, BYTES);
  fill<<<1, 32>>>(p);
  puts(v[1]);
  return cudaFree(p);
}
"""


@pytest.fixture(scope="module")
def module():
    module = lanewise.compile(KERNELS)
    module.step.set(1)
    return module


def floats(n):
    return np.arange(n, dtype=np.float32)


def test_an_overrun_of_a_numpy_array_is_found_at_its_line(module):
    out = np.zeros(32, np.float32)
    report = lanewise.check(module.shift[1, 32], floats(32), out, 32)
    (finding,) = report.errors
    assert (finding.kind, finding.party.thread) == ("out-of-bounds", (31, 0, 0))
    assert "kernel.cu:4" in str(report) and "= from[threadIdx.x + step];" in str(report)
    assert "`const float* from` (128 bytes)" in str(report)
    assert not out.any()


@pytest.mark.parametrize("place", [np.asarray, lanewise.to_device])
def test_views_of_one_array_still_race(module, place):
    whole = place(floats(66))
    report = lanewise.check(module.shift[1, 64], whole[1:], whole[:64], 64, only="races")
    assert [finding.kind for finding in report.findings] == ["race"]


def test_a_function_gives_its_result_and_its_lines(module, capsys):
    def work(n):
        unset, out = lanewise.empty(33), np.zeros(n, np.float32)
        module.shift[1, 32, 0, lanewise.Stream()](unset, out, n)
        print("inside")
        return out.shape

    report = lanewise.check(work, 8)
    (finding,) = report.findings
    assert (finding.kind, report.result) == ("uninitialised", (8,))
    assert "lanewise.empty(33)" in finding.memory.made.text
    assert "module.shift[" in finding.party.launch.text
    assert capsys.readouterr().out == "inside\n"


def test_a_fault_is_a_finding_and_other_errors_are_raised(module):
    (finding,) = lanewise.check(module.shift[1, 1], None, floats(1), 1).findings
    assert "the pointer is null" in finding.hint
    with pytest.raises(TypeError, match="takes 3 arguments"):
        lanewise.check(module.shift[1, 1])
    with pytest.raises(lanewise.LanewiseError, match="process failed with status 3"):
        lanewise.check(os._exit, 3)
    with pytest.raises(lanewise.LanewiseError, match="there is no check `speed`"):
        lanewise.check(module.shift[1, 1], skip=["speed"])


def test_a_launch_is_profiled(module, tmp_path):
    profile = lanewise.profile(module.shift[3, 64], floats(65), floats(64), 64)
    (kernel,) = profile.as_json()["kernels"]
    assert (kernel["name"], kernel["counts"]["global_load_sectors"]) == ("shift", 3 * 2 * 5)
    profile.save(tmp_path / "page.html")
    assert "threadIdx.x &lt; n" in (tmp_path / "page.html").read_text()


def test_modules_and_files_are_explored(module):
    assert "LDG" in lanewise.explore(module).html
    assert "saxpy" in lanewise.explore(Path(__file__).parents[2] / "benchmarks/saxpy.cu").html


def test_modules_that_cannot_be_built_again_are_explored():
    source = '#include "twice.h"\ntemplate <class T> __global__ void k(T* p) { twice(*p); } // main'
    header = "template <class T> __device__ void twice(T& x) { x += x; } // header"
    module = lanewise.compile(source, instantiate="k<float>", headers={"twice.h": header})
    page = lanewise.explore(module).html
    assert all(text in page for text in ("// main", "// header", "FADD"))
    assert "FADD" in lanewise.explore(lanewise.load(module.ptx)).html
    assert "FADD" in lanewise.explore(lanewise.load(machine_code(module.ptx.encode()))).html


def test_cells(capsys):
    magics = []
    shell = SimpleNamespace(user_ns={}, register_magic_function=lambda f, _: magics.append(f))
    lanewise.load_ipython_extension(shell)
    (cuda,) = magics
    report = cuda("--check --only memory -DBYTES=128 -- 'two words'", PROGRAM)
    assert repr(report).startswith("cell.cu:2: error: global write of 4 bytes ends 4 bytes after")
    assert "launched at cell.cu:6" in repr(report) and "2 | __global__ void fill" in repr(report)
    assert capsys.readouterr().out == "two words\n"
    assert "2.0x the sectors" in cuda("--profile -DBYTES=256 -- x", PROGRAM)._repr_html_()
    assert cuda("-DBYTES=4 --explore", PROGRAM)._repr_html_().startswith("<iframe srcdoc=")
    with pytest.raises(lanewise.LanewiseError, match="one of --check and --profile"):
        cuda("--check --profile", PROGRAM)
    with pytest.raises(lanewise.LanewiseError, match="write `%%cuda --module NAME`"):
        cuda("", "__global__ void k() {}")
    with pytest.raises(lanewise.LanewiseError, match="never closed"):
        cuda("-DX='", PROGRAM)
    cuda("--module=m  # a remark", "__global__ void k() {}")
    assert shell.user_ns["m"].kernels == ["k"]
    with pytest.raises(lanewise.LanewiseError, match="failed with status 1"):
        cuda("--check", PROGRAM)
    assert "cell.cu:5:18: error: use of undeclared identifier 'BYTES'" in capsys.readouterr().err


SUITE = """
import subprocess, sys
import lanewise, numpy as np, pytest
from conftest import module

def shift(size):
    module.shift[1, 32](np.zeros(size, "f4"), np.zeros(32, "f4"), 32)

def test_before(): shift(32)
def test_overrun(): shift(31)
def test_after(): shift(32)
def test_again(): shift(30)

@pytest.mark.lanewise_ignore("out-of-bounds")
def test_ignored(): shift(31)

def test_not_waited_for():
    module.shift[1, 32](*ARRAYS, 32)

def test_fault(): module.shift[1, 32](None, ARRAYS[0], 32)
def test_after_a_fault(): shift(32)

def test_in_a_child():
    subprocess.run([sys.executable, "-c", "import test_suite; test_suite.shift(31)"], check=True)

@pytest.fixture
def careless():
    yield
    shift(31)

def test_fixture(careless): pass

ARRAYS = lanewise.zeros(32), lanewise.zeros(31)
"""


@pytest.fixture
def run_pytest(project):
    project.write("conftest.py", f"import lanewise\nmodule = lanewise.compile({KERNELS!r})")
    project.write("test_suite.py", SUITE)
    return lambda *words, status: project.run(sys.executable, "-m", "pytest", *words, status=status)


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_pytest_fails_just_the_tests_with_findings(run_pytest, words):
    text = run_pytest("--lanewise-check", "--strict-markers", *words, status=1).stdout
    failing = "overrun", "again", "not_waited_for", "fault", "in_a_child"
    assert set(re.findall(r"(?m)^(\w+) test_suite.py::test_(\w+)", text)) == {
        *(("FAILED", name) for name in failing),
        ("ERROR", "fixture"),
    }
    assert "`const float* from` (120 bytes)" in text and "launched at test_suite.py:7" in text


def test_the_plugin_loads_nothing_unless_asked(project):
    wanted = {"lanewise", "lanewise.python", "lanewise.python.pytest_plugin"}
    test = f"def test(): assert {{x for x in sys.modules if 'lanewise' in x}} == {wanted}"
    project.run(sys.executable, "-m", "pytest", project.write("a.py", f"import sys\n{test}"))
    words = "a.py", "--lanewise-check", "--lanewise-only=speed"
    assert (
        "no check `speed`" in project.run(sys.executable, "-m", "pytest", *words, status=4).stderr
    )
