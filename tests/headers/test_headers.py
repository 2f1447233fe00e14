"""The headers under each compiler, standard and target, and programs against an H100's output."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lanewise.compiler.toolchain import OWN_HEADERS

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.cu"))
HOST_PROGRAMS = sorted(Path(__file__).with_name("host").glob("*.cpp"))
PUBLIC = sorted(path.name for path in Path(OWN_HEADERS).glob("*.h"))
GROUPS = [f"cooperative_groups/{name}.h" for name in ("reduce", "scan", "memcpy_async")]
DEVICE_ONLY = ("cuda_pipeline", "cuda_awbarrier")
ON_HOST = [name for name in PUBLIC if not name.startswith(DEVICE_ONLY)]


def including(names):
    return "".join(f"#include <{name}>\n" for name in [*names, "nvtx3/nvToolsExtCudaRt.h"])


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_program_prints_what_an_h100_did(project, source):
    printed = project.lanewise("run", source, "-arch=sm_90").stdout.splitlines()
    recorded = source.with_suffix(".out").read_text().splitlines()
    wrong = [got for got, want in zip(printed, recorded, strict=True) if got != want]
    assert wrong == []


@pytest.mark.parametrize("source", HOST_PROGRAMS, ids=lambda path: path.stem)
def test_host_program_prints_what_nvccs_build_did(project, source):
    assert project.lanewise("run", source).stdout == source.with_suffix(".out").read_text()


@pytest.mark.parametrize(("name", "standard"), [("main.c", "c99"), ("main.cpp", "c++11")])
def test_a_host_compiler_takes_them_without_warnings(project, name, standard):
    body = """int main(void) {
      const float4 v = make_float4(1, 2, 3, 4);
      const cuComplex z = cuCdivf(make_cuComplex(-5, 10), make_cuComplex(v.x, v.y));
      nvtxRangePush("main");
      return !(z.x == 3 && z.y == 4 && cuCabsf(z) == 5 && CUDART_PI_F > 3);
    }"""
    source = project.write(name, including(ON_HOST) + body)
    project.cc(source, f"-Xcompiler=-std={standard},-Wall,-Wextra,-Werror", "-o", "main")
    project.run("./main")


@pytest.mark.parametrize(("arch", "standard"), [("sm_75", "c++11"), ("sm_120", "c++20")])
def test_every_target_and_standard(ptx_of, arch, standard):
    body = """
    namespace cg = cooperative_groups;
    __global__ void kernel(__nv_bfloat16* b, __half2* h, __nv_fp8_e4m3* q, int* n) {
      atomicAdd(b, __hmax(b[1], b[2]) * __float2bfloat16_ru(*n));
      *h = h2exp(__hmin2_nan(h[1], h[2]));
      *q = __nv_fp8_e4m3(b[3] + __nv_bfloat16(__nv_fp4_e2m1(*n)));
      *n = cg::reduce(cg::coalesced_threads(), *n, cg::plus<int>());
      __nv_atomic_fetch_add(n, 1, __NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_DEVICE);
    }"""
    assert ".entry" in ptx_of(
        including(PUBLIC + GROUPS) + body, f"-arch={arch}", f"-std={standard}"
    )


def test_they_survive_templates_being_parsed_late(project, ptx_of):
    """By then libstdc++ has taken some of clang's built-in names for its own."""
    project.write("late.h", "template <class T> T unused() { return typo; }")
    body = """#include <algorithm>
    #include "late.h"
    namespace cg = cooperative_groups;
    __global__ void kernel(double* p) {
      const auto tile = cg::tiled_partition<4>(cg::this_thread_block());
      cg::reduce_store_async(tile, p, log(cbrt(*p)), cg::plus<double>());
    }"""
    assert ".entry" in ptx_of("#define FIRST\n" + including(PUBLIC + GROUPS) + body)


def test_a_programs_macros_do_not_reach_into_them(ptx_of):
    source = "#define Size 64\n" + including(["cuda_fp8.h", "mma.h", *GROUPS])
    source += "__device__ Real table[Size * N];"
    assert "table[1024]" in ptx_of(source, "-DReal=float", "-DN=4", "-DT=int", "-Dn=1")


def test_maths_overloads_resolve_as_under_nvcc(ptx_of):
    source = """
    #include <algorithm>
    #include <complex>
    using namespace std;
    #define IS(Type, ...) static_assert(is_same<decltype(__VA_ARGS__), Type>::value, "");
    __host__ __device__ float either(float x) { return rsqrtf(x) + erfinvf(x) + std::sin(x); }
    __global__ void kernel(float* f, double d, int i, unsigned u) {
      IS(float, exp(*f)) IS(double, exp(i)) IS(double, pow(*f, 2)) IS(float, abs(*f))
      IS(unsigned, min(u, i)) IS(double, max(*f, d)) IS(int, max(i, 1)) IS(long, lround(*f))
      const dim3 index(threadIdx);
      *f = either(*f) + std::exp(i) + std::pow(i, *f) + __isnanf(*f) + std::isinf(d) + index.y;
    }
    int main() { return either(0.5f) + norm(complex<float>(1, 2)); }"""
    assert ".extern" not in ptx_of(source)


def test_zip_iterators_bring_thrusts_tuples(ptx_of):
    source = """
    #include <thrust/iterator/zip_iterator.h>
    __global__ void kernel(int* n) { *n = thrust::get<1>(thrust::make_tuple(1, 42)); }"""
    assert "42" in ptx_of(source)


def test_thrusts_containers_bring_what_they_do_under_nvcc(project):
    source = """
    #include <thrust/host_vector.h>
    void show(thrust::host_vector<int>& v) {
      const auto pair = thrust::make_pair(thrust::distance(v.begin(), v.end()), 1);
      std::cout << thrust::plus<int>()(pair.first, *thrust::make_constant_iterator(1));
    }"""
    assert project.cc("-ptx", project.write("main.cu", source)).stderr == ""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc as a yardstick")
def test_layouts_and_constants_are_nvccs(project):
    families = "char uchar short ushort int uint long ulong longlong ulonglong float double"
    types = [f"{family}{count}" for family in families.split() for count in (1, 2, 3, 4)]
    types += ["dim3", "double4_16a", "ulong4_32a", "__half", "__half2", "__nv_bfloat162_raw"]
    types += ["__nv_fp8_e4m3", "__nv_fp8x2_e5m2", "__nv_fp8x4_e8m0", "cuDoubleComplex"]
    values = [f"{query}({name})" for name in types for query in ("sizeof", "alignof")]
    for header in ("math_constants.h", "library_types.h", "device_types.h"):
        text = Path(OWN_HEADERS, header).read_text()
        values += re.findall(r"\b(?:CUDART_|CUDA_[RC]_|cudaRound(?!Mode))\w+", text)
    source = "#include <cuda_fp8.h>\n#include <cuComplex.h>\n#include <math_constants.h>\n"
    stores = "".join(f"out[{i}] = {value};" for i, value in enumerate(values))
    project.write("main.cu", f"{source}__global__ void kernel(volatile double* out) {{ {stores} }}")
    project.cc("-ptx", "main.cu", "-o", "ours.ptx")
    subprocess.run(["nvcc", "-w", "-ptx", "main.cu"], cwd=project.folder, check=True)
    ours, theirs = (stored_constants((project / x).read_text()) for x in ("ours.ptx", "main.ptx"))
    assert dict(zip(values, ours, strict=True)) == dict(zip(values, theirs, strict=True))


def stored_constants(ptx):
    """The bits that each store writes, whether directly or from a register that a mov filled."""
    operands = dict(re.findall(r"mov\.\w64\s+(%\w+), ([-\w]+);", ptx))
    stored = [operands.get(x, x) for x in re.findall(r"st\.volatile.*, ([-%\w]+);", ptx)]
    return [int(x.replace("0d", "0x"), 0) % 2**64 for x in stored]


def test_the_standard_headers_that_nvccs_bring_along(project):
    source = "#include <cuda_runtime_api.h>\nint bits = CHAR_BIT;\n#include <cuda_fp16.h>\n"
    source += 'int main() { return std::make_pair(std::strlen("ab"), 0).first + bits; }'
    project.lanewise("run", project.write("main.cpp", source), status=10)
