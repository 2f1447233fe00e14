"""`lanewise run -- COMMAND`, NVRTC, and MPI."""

import ctypes
import shutil
import sys
from pathlib import Path

import pytest

from lanewise.api.binding import Client
from lanewise.api.nvrtc import NVRTC, RESULTS
from lanewise.errors import CudaError

nvrtc = Client(NVRTC.address)

PYTHON_CLIENT = """
from ctypes import *
cuda, nvrtc = CDLL("libcuda.so.1"), CDLL("libnvrtc.so.13")
def ok(*statuses): assert not any(statuses), statuses
program, context, module, kernel, word = (c_void_p() for _ in range(5))
source, ptx = b'extern "C" __global__ void k(int* p) { *p = 42; }', create_string_buffer(9999)
ok(nvrtc.nvrtcCreateProgram(byref(program), source, None, 0, None, None),
   nvrtc.nvrtcCompileProgram(program, 0, None), nvrtc.nvrtcGetPTX(program, ptx),
   cuda.cuInit(0), cuda.cuCtxCreate_v2(byref(context), 0, 0),
   cuda.cuModuleLoadData(byref(module), ptx), cuda.cuModuleGetFunction(byref(kernel), module, b"k"),
   cuda.cuMemAllocManaged(byref(word), c_size_t(4), 1),
   cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, byref(pointer(word)), None),
   cuda.cuCtxSynchronize())
print(c_int.from_address(word.value).value)

class Late:
    def __del__(self, text=c_char_p(), byref=byref, describe=cuda.cuGetErrorString,
                free=cuda.cuMemFree_v2, wait=cuda.cuCtxSynchronize, word=word):
        describe(wait(), byref(text))
        print(free(word), text.value.decode())
late = Late()
"""

C_CLIENT = r"""
#include <nvrtc.h>
#include <stdio.h>
int main(void) {
  nvrtcProgram program;
  const char *option = "--gpu-architecture=compute_80", *name;
  nvrtcCreateProgram(&program, "template <int> __global__ void k() {}", "k.cu", 0, 0, 0);
  nvrtcAddNameExpression(program, "k<3>");
  puts(nvrtcGetErrorString(nvrtcCompileProgram(program, 1, &option)));
  nvrtcGetLoweredName(program, "k<3>", &name);
  puts(name);
  return nvrtcDestroyProgram(&program) || program;
}
"""


def test_a_python_without_lanewise_uses_the_libraries(project):
    command = sys.executable, "-I", "-S", project.write("client.py", PYTHON_CLIENT)
    assert project.lanewise("run", "--", *command).stdout == "42\n0 driver shutting down\n"


def test_a_command_finds_nvcc_and_keeps_its_words_and_status(project):
    script = 'nvcc --version | head -c 8; test -f "$CUDA_HOME/include/cuda.h" && echo "$1"; exit 7'
    done = project.lanewise("run", "--", "sh", "-c", script, "sh", "-- é 'b'", status=7)
    assert done.stdout == "lanewise-- é 'b'\n"
    assert "frob: command not found" in project.lanewise("run", "--", "frob", status=1).stderr
    assert "give a command" in project.lanewise("run", "--", status=1).stderr


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_a_c_program_links_nvrtc(project, linkage):
    project.cc(project.write("main.c", C_CLIENT), "-lnvrtc", "-cudart", linkage)
    assert project.run("./a.out").stdout == "NVRTC_SUCCESS\n_Z1kILi3EEvv\n"


def strings(*texts):
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def output(program, what):
    text = ctypes.create_string_buffer(getattr(nvrtc, f"nvrtcGet{what}Size")(program))
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def status(function, *arguments):
    try:
        function(*arguments)
    except CudaError as error:
        return next(name for name, code in RESULTS.items() if code == error.code)


def build(source, *options, headers=None, names=(), name=b"a b.cu"):
    texts, spellings = strings(*(headers or {}).values()), strings(*headers or {})
    program = nvrtc.nvrtcCreateProgram(source.encode(), name, len(texts), texts, spellings)
    for expression in names:
        nvrtc.nvrtcAddNameExpression(program, expression)
    return program, status(nvrtc.nvrtcCompileProgram, program, len(options), strings(*options))


def test_nvrtc_takes_headers_names_and_its_own_options():
    source = """
        #include "../up.h"
        #include <in/down.h>
        typedef long long int64_t;  // no C library is in the way
        namespace n { __constant__ int c; }
        int unmarked() { return UP + DOWN + GIVEN; }
        __global__ void k(int64_t* p) { *p = unmarked() + n::c + sizeof(size_t); }
    """
    headers = {"../up.h": "#define UP 1000", "in/down.h": "#define DOWN 200"}
    options = "-default-device", "-D GIVEN=30", "--minimal", "--std=c++17", "--use_fast_math"
    program, failure = build(source, *options, headers=headers, names=[b"&n::c", b"k"])
    assert (failure, output(program, "ProgramLog")) == (None, "")
    assert "1238" in output(program, "PTX") and nvrtc.nvrtcGetCUBINSize(program) == 0
    lowered = [ctypes.string_at(nvrtc.nvrtcGetLoweredName(program, x)) for x in (b"&n::c", b"k")]
    assert lowered == [b"_ZN1n1cE", b"_Z1kPx"]
    assert status(nvrtc.nvrtcGetLoweredName, program, b"n") == "NAME_EXPRESSION_NOT_VALID"
    late = status(nvrtc.nvrtcAddNameExpression, program, b"k")
    assert late == "NO_NAME_EXPRESSIONS_AFTER_COMPILATION"


@pytest.mark.parametrize(
    "includes", ["", "#include <utility>\n#include <cassert>\n#include <ctime>"]
)
def test_nvrtc_defines_a_little_of_the_standard_library(includes):
    program, failure = build(f"""{includes}
        __global__ void k(clock_t* p, ptrdiff_t n) {{
          assert(p != NULL);
          for (int each : {{1, 2}}) p[each] = std::move(n) + std::forward<int>(each) + clock();
        }}""")
    assert (failure, output(program, "ProgramLog")) == (None, "")
    assert "__assertfail" in output(program, "PTX")


def test_nvrtc_finds_headers_beside_the_programs_name(project):
    name = bytes(project / project.write("it's, here/near.h", "#define NEAR 4321")) + b".cu"
    source = '#include "near.h"\n__global__ void k(int* p) { *p = NEAR; }'
    assert "4321" in output(build(source, name=name)[0], "PTX")
    assert build(source, "--no-source-include", name=name)[1] == "COMPILATION"


def test_nvrtc_names_a_missing_header_as_its_clients_expect():
    program, _ = build('#include "there.h"', headers={"there.h": '\n#include "in/absent.h"'})
    wording = 'there.h(2): catastrophic error: could not open source file "in/absent.h"'
    assert wording in output(program, "ProgramLog").splitlines()


def test_a_fatbin_is_put_together_at_run_time(run_cuda):
    source = r"""#include <cuda.h>
        #include <nvFatbin.h>
        #include <nv_decode.h>
        const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n.entry _Z1kv() { ret; }";
        int main() {
          nvFatbinHandle builder; CUmodule module; CUfunction kernel; size_t size;
          const char* options[] = {"-compress=false", "-frob"};
          const auto show = [](nvFatbinResult result) { puts(nvFatbinGetErrorString(result)); };
          show(nvFatbinCreate(&builder, options, 2));
          show(nvFatbinCreate(&builder, options, 1));
          show(nvFatbinAddPTX(builder, ptx, sizeof ptx, "90", "k", ""));
          show(nvFatbinAddPTX(builder, ptx, sizeof ptx, "80", "k", ""));
          show(nvFatbinAddLTOIR(builder, ptx, sizeof ptx, "80", "k", ""));
          show(nvFatbinSize(builder, nullptr));
          nvFatbinSize(builder, &size);
          void* image = malloc(size);
          nvFatbinGet(builder, image), nvFatbinDestroy(&builder), cudaFree(0);
          cuModuleLoadData(&module, image);
          printf("%d ", cuModuleGetFunction(&kernel, module, "_Z1kv"));
          printf("%s", __cu_demangle("_Z1kv", 0, 0, 0));
        }"""
    printed = run_cuda(source, "-lcuda", "-lnvfatbin", "-lcufilt").replace("NVFATBIN_", "")
    assert printed.split("\n") == [
        *("ERROR_UNRECOGNIZED_OPTION", "SUCCESS", "ERROR_PTX_ARCH_MISMATCH", "SUCCESS"),
        *("ERROR_INTERNAL", "ERROR_NULL_POINTER", "0 k()"),
    ]


@pytest.mark.parametrize(("target", "start"), [("sm_90", b"\x7fELF"), ("sm_120", b"//")])
def test_nvrtc_gives_a_cubin_or_else_ptx(target, start):
    program, _ = build("__global__ void k(int* p) { *p = 1; }", f"-arch={target}")
    code = ctypes.create_string_buffer(nvrtc.nvrtcGetCUBINSize(program))
    nvrtc.nvrtcGetCUBIN(program, code)
    assert code.raw.startswith(start)


@pytest.mark.parametrize(
    "header", ["cuda_fp16.h", "cuda_bf16.h", "cooperative_groups.h", "mma.h", "cuda/std/atomic"]
)
def test_nvrtc_has_the_device_headers(header):
    program, failure = build(
        f"#include <{header}>\n__global__ void k(float* p) {{ *p = sinf(*p); }}"
    )
    assert (failure, output(program, "ProgramLog")) == (None, "")


@pytest.mark.parametrize(
    ("options", "expected", "words"),
    [
        ([], "COMPILATION", "a b.cu:1:9: error: expected expression"),
        (["--frob"], "INVALID_OPTION", "unknown option `--frob`"),
        (["-arch=sm_1"], "INVALID_OPTION", "unknown GPU architecture"),
        (["-dlto"], "INVALID_OPTION", "`-dlto` is not supported"),
    ],
)
def test_nvrtc_explains_a_failure_in_its_log(options, expected, words):
    program, failure = build("int x = ;", *options)
    assert failure == expected and words in output(program, "ProgramLog")


def test_nvrtc_refuses_null():
    assert status(nvrtc.nvrtcCreateProgram, None, None, 0, None, None) == "INVALID_INPUT"
    assert status(nvrtc.nvrtcCreateProgram, b"", None, 1, None, None) == "INVALID_INPUT"
    assert status(nvrtc.nvrtcGetPTXSize, 0) == "INVALID_PROGRAM"


@pytest.mark.skipif(not shutil.which("mpicxx"), reason="needs MPI")
def test_two_mpi_ranks(project):
    project.cc("-ccbin", "mpicxx", Path(__file__).parents[2] / "examples/mpi_sum.cu")
    total = sum(n * n for n in range(2 * 4096))
    done = project.run("mpiexec", "-n", "2", "./a.out")
    assert done.stdout == f"2 ranks: the squares add up to {total}\n"
