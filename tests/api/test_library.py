"""The generated C libraries, as C programs and Python programs meet them."""

import os
import shutil
import signal
import subprocess
import sys

import llvmlite
import pytest

import lanewise
from lanewise.api import headers, library

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

PREAMBLE = """
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
"""
VERSION = 'int main() { int v; cudaRuntimeGetVersion(&v); printf("%d\\n", v); }'
COUNT = """
int main() {
  int count = -1;
  const char* status = cudaGetErrorName(cudaGetDeviceCount(&count));
  printf("%s %d\\n", status, count);
}"""
# Stands in for NVIDIA's driver.
FAKE_DRIVER = """
static int ready;
int cuInit(unsigned flags) { ready = !STATUS; return STATUS; }
int cuDeviceGetCount(int* count) { *count = 7; return ready ? 0 : 3; }
"""


@pytest.fixture
def build(tmp_path):
    def build(source, *flags, name="program", libraries=("-lcudart", "-lcuda")):
        folder, include = library.library_dir(), os.path.dirname(lanewise.__file__) + "/include"
        command = ["gcc", "-xc", "-", "-I", headers.include_dir(), "-I", include, *flags]
        command += ["-L", folder, *libraries, "-o", tmp_path / name]
        if "-lcudart" in libraries:
            command += ["-Xlinker", "-rpath", "-Xlinker", folder]
        subprocess.run(command, input=PREAMBLE + source, text=True, check=True)
        return tmp_path / name

    return build


def run(program, *arguments, **environment):
    kept = {name: value for name, value in os.environ.items() if name == "LANEWISE_CACHE"}
    result = subprocess.run(
        [program, *arguments],
        env={**kept, "LANEWISE_DEVICE": "cpu", **environment},
        cwd=os.path.dirname(program),
        capture_output=True,
        text=True,
        timeout=60,
    )
    return result.returncode, result.stdout, result.stderr


def fake_driver(folder, status):
    command = ["gcc", "-xc", "-", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    output = [f"-DSTATUS={status}", "-o", folder / "libcuda.so.1"]
    subprocess.run([*command, *output], input=FAKE_DRIVER, text=True, check=True)
    return f"{library.library_dir()}:{folder}"


def test_python_settings_and_the_working_folder_are_ignored(build, tmp_path):
    for name in ("lanewise.py", "ctypes.py", "sitecustomize.py"):
        (tmp_path / name).write_text("raise SystemExit('imported')")
    settings = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": "/nowhere", "PYTHONVERBOSE": "1"}
    assert run(build(VERSION), **settings) == (0, "13000\n", "")


def test_the_locale_and_signals_stay_the_programs(build):
    source = """int main() {
      cudaFree(0);
      printf("%s %d\\n", setlocale(LC_ALL, 0), signal(SIGPIPE, SIG_DFL) == SIG_DFL);
      fflush(stdout);
      raise(SIGINT);
    }"""
    assert run(build(source), LC_ALL="C.UTF-8")[:2] == (-signal.SIGINT, "C 1\n")


def test_threads_may_race_to_make_the_first_call(build):
    source = """
    void* driver(void* _) { return (void*)(long)cuInit(0); }
    void* runtime(void* _) { void* p; return (void*)(long)cudaMalloc(&p, 16); }
    int main() {
      pthread_t threads[8];
      for (int i = 0; i < 8; i++) pthread_create(threads + i, 0, i % 2 ? driver : runtime, 0);
      for (int i = 0; i < 8; i++) { void* s; pthread_join(threads[i], &s); printf("%ld", (long)s); }
    }"""
    assert run(build(source, "-pthread")) == (0, "0" * 8, "")


def test_the_static_libraries_need_no_search_path(build):
    source = """int main() {
      int count = 0, initialised = cuInit(0), counted = cudaGetDeviceCount(&count);
      printf("%d %d %d %d\\n", initialised, counted, count, !!dlopen("libcuda.so.1", RTLD_NOW));
    }"""
    program = build(source, libraries=("-lcudadevrt", "-lcudart_static", "-lcuda_static"))
    assert run(program) == (0, "0 0 1 1\n", "")


def test_a_folder_with_an_awkward_name(build, tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path / 'a "b" é\\'))
    for libraries in (["-lcudart"], ["-lcudart_static"]):
        assert run(build(VERSION, libraries=libraries)) == (0, "13000\n", "")


def test_a_missing_library_is_explained(build, tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path / "home"))
    program = build(VERSION, libraries=["-lcudart_static"])
    runtime = f"{library.library_dir()}/libcudart.so.13"
    with open(runtime, "r+b") as file:
        damaged = file.read().replace(b"libpython", b"libabsent")
        file.seek(0)
        file.write(damaged)
    status, _, message = run(program)
    assert status == 127 and "cannot load Python's shared library" in message


def test_a_python_with_no_shared_library_lends_its_executable(build, tmp_path, monkeypatch):
    script = """if True:
        import sysconfig
        from lanewise.api import library
        sysconfig.get_config_vars()["LDVERSION"] = "-absent"
        print(library.library_dir())"""
    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path / "home"))
    python = "/usr/bin/python{}.{}".format(*sys.version_info)
    if not os.path.exists(python) or b"libpython" in subprocess.check_output(["ldd", python]):
        pytest.skip("needs a Python that is linked statically, as Debian's is")
    packages = (os.path.dirname(each.__path__[0]) for each in (lanewise, llvmlite))
    settings = os.environ | {"PYTHONPATH": ":".join(packages)}
    folder = subprocess.check_output([python, "-c", script], env=settings, text=True).strip()
    monkeypatch.setattr(library, "library_dir", lambda: folder)
    for libraries in (["-lcudart"], ["-lcudart_static"]):
        program = build(COUNT, "-pie", "-fPIE", libraries=libraries)
        assert run(program, LANEWISE_DEVICE_COUNT="3") == (0, "cudaSuccess 3\n", "")
    status, printed, message = run(build(COUNT, "-no-pie"))  # it may be in Python's place
    assert printed == "cudaSuccess 1\n" or (status == 127 and "libpython3" in message)


def test_inside_python_and_after_it_has_gone(build):
    source = """
    int allocate() { void* p; return cudaMalloc(&p, 16); }
    __attribute__((destructor)) void late() { printf("late %d\\n", cudaFree(0)); }
    """
    shared = build(source, "-shared", "-fPIC", name="libuser.so")
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).allocate(), flush=True)"
    assert run(sys.executable, "-c", script, shared) == (0, "0\nlate 4\n", "")


def test_a_function_that_is_not_implemented_says_so_once(build):
    source = """int main() {
      CUgreenCtx green;
      cuInit(0);
      for (int i = 0; i < 2; i++) printf("%d ", cuGreenCtxCreate(&green, 0, 0, 0));
    }"""
    assert run(build(source)) == (0, "801 801 ", "lanewise: cuGreenCtxCreate: not implemented\n")


@pytest.mark.parametrize(
    ("device", "status", "printed", "message"),
    [
        ("auto", 0, "cudaSuccess 7", ""),
        ("gpu", 0, "cudaSuccess 7", ""),
        ("cpu", 0, "cudaSuccess 1", ""),
        ("auto", 100, "cudaSuccess 1", ""),
        ("gpu", 803, "cudaErrorSystemDriverMismatch 0", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ("tpu", 0, "cudaErrorInitializationError 0", "must be auto, cpu or gpu"),
    ],
)
def test_the_choice_of_driver(build, tmp_path, device, status, printed, message):
    search = fake_driver(tmp_path, status)
    _, output, errors = run(build(COUNT), LANEWISE_DEVICE=device, LD_LIBRARY_PATH=search)
    assert output.strip() == printed
    assert message in errors and bool(message) == bool(errors)


def test_choosing_a_driver_does_not_hide_a_missing_cuinit(build, tmp_path):
    source = """int main() {
      int count, before = cuDeviceGetCount(&count), during = cuInit(0);
      printf("%d %d %d", before, during, cuDeviceGetCount(&count));
    }"""
    search = fake_driver(tmp_path, 0)
    assert run(build(source), LANEWISE_DEVICE="auto", LD_LIBRARY_PATH=search) == (0, "3 0 0", "")


def test_asking_for_the_private_tables_says_how_to_rebuild(build):
    source = """int main() {
      void* function;
      cuGetProcAddress("cuGetExportTable", &function, 13000, 0, 0);
      fputs("found, and not yet called\\n", stderr);
      printf("%d", ((int (*)(void*, void*))function)(0, 0));
    }"""
    _, output, message = run(build(source))
    assert message.startswith("found")
    assert output == "801" and "build it with `lanewise cc`" in message


def test_a_child_may_use_cuda_if_its_parent_has_not(build):
    source = """#include <sys/wait.h>
    int main() {
      int version, status;
      void* memory;
      cudaRuntimeGetVersion(&version);
      if (!fork()) return cudaMalloc(&memory, 16) || cudaMemset(memory, 0, 16);
      wait(&status);
      printf("%d", status);
    }"""
    assert run(build(source)) == (0, "0", "")


def test_with_a_gpu_the_search_path_leaves_the_driver_to_nvidia(build, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "GPU_SIGNS", [tmp_path])
    monkeypatch.setenv("LANEWISE_DEVICE", "cpu")
    assert library.search_dir() == library.library_dir()
    monkeypatch.setenv("LANEWISE_DEVICE", "auto")
    folder = library.search_dir()
    assert not os.path.exists(f"{folder}/libcuda.so.1")
    program = build(VERSION, libraries=["-l:libcudart.so.13"])
    assert run(program, LD_LIBRARY_PATH=folder) == (0, "13000\n", "")


def test_linking_the_driver_leaves_its_name_to_nvidias(project):
    """A library like cuBLAS opens libcuda.so.1 by name, and must not be given ours."""
    fake_driver(project.folder, 0)
    closed = """#include <dlfcn.h>
    int driver_is_ours(void) { return !!dlsym(dlopen("libcuda.so.1", 2), "lanewise_library"); }"""
    beside = "-Wl,-rpath,$ORIGIN"
    project.run("gcc", "-shared", "-fPIC", beside, project.write("c.c", closed), "-o", "libc1.so")
    source = """#include <cuda.h>
    extern "C" int driver_is_ours();
    int main() { printf("%d", driver_is_ours()), printf(" %d", cuInit(0)); }"""
    project.cc(project.write("a.cu", source), "-L.", "-lc1", "-lcuda", "-Xlinker", "-rpath=$ORIGIN")
    assert project.run("./a.out").stdout == "0 0"
