import re

import pytest

from lanewise.binary import fatbin

ARITHMETIC = """__global__ void k(float* p, double* d) {
  p[0] = p[1] * p[2] + p[3]; p[4] = p[5] * p[6]; p[7] = sqrtf(p[8]) / p[9];
  d[0] = d[1] - d[2]; atomicAdd(p + 10, 1.0f);
}"""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "fma.rn.f32 mul.rn.f32 sqrt.rn.f32 div.rn.f32 sub.rn.f64"),
        (
            ["-fmad=false", "-prec-div=false"],
            "mul.rn.f32 add.rn.f32 sqrt.rn.f32 div.full.f32 sub.rn.f64",
        ),
        (
            ["--use_fast_math"],
            "fma.rn.ftz.f32 mul.rn.ftz.f32 sqrt.approx.ftz.f32 div.approx.ftz.f32 sub.rn.f64",
        ),
    ],
)
def test_the_compiler_fixes_every_rounding(ptx_of, flags, expected):
    found = re.findall(
        r"^\s*((?:add|sub|mul|fma|div|sqrt)\S*\.f\d+)", ptx_of(ARITHMETIC, *flags), re.M
    )
    assert set(found) == set(expected.split())


def test_defaults_are_nvccs(ptx_of):
    ptx = ptx_of(
        "__device__ int f(int x) { return x + 1; } __global__ void k(int* p) { *p = f(2); }", "-O0"
    )
    assert ".version 8.0\n.target sm_75\n" in ptx
    assert ".func" not in ptx
    assert ".loc" not in ptx


def test_kernel_attributes_reach_the_ptx(ptx_of):
    source = """__managed__ int total[2] = {1, 2};
    template <int N> __global__ void __cluster_dims__(N, 3) a() { total[0]++; }
    template __global__ void a<2>();
    __global__ void __maxnreg__(48) b() {}
    __global__ void __launch_bounds__(128) c() {}"""
    ptx = ptx_of(source, "-arch=sm_90", "-maxrregcount=64", "-lineinfo")
    kernels = dict(re.findall(r"\.entry _Z1(\w)(.*?)\{", ptx, re.S))
    assert ".reqnctapercluster 2, 3, 1" in kernels["a"]
    assert [re.findall(r"maxnreg (\d+)", kernels[name]) for name in "abc"] == [["64"], ["48"], []]
    assert re.search(r"\.attribute\(\.managed\) .* total\[", ptx)
    assert re.search(r'\.file\s+1 ".*main.cu"', ptx)


@pytest.mark.parametrize(
    ("source", "version"),
    [
        ('__global__ void k(int* p) { asm("mov.u32 %0, %%laneid;" : "=r"(*p)); }', "8.0"),
        ('__global__ void k(int* p) { asm("mov.u32 %0, %%aggr_smem_size;" : "=r"(*p)); }', "8.1"),
        ("struct Big { int a[2000]; }; __global__ void k(Big b, int* p) { *p = b.a[7]; }", "8.1"),
    ],
)
def test_the_version_rises_only_when_it_must(ptx_of, source, version):
    assert f".version {version}\n" in ptx_of(source, "-arch=sm_90")


def test_bad_inline_assembly_is_a_compile_error(project):
    project.write("a.cu", '__global__ void k(int* p) { asm("addd.u32 %0, 1, 2;" : "=r"(*p)); }')
    assert "did you mean `add`" in project.cc("-c", "a.cu", status=1).stderr
    assert not (project / "a.o").exists()


def test_a_fatbin_has_one_image_for_each_target(project):
    project.write("a.cu", "__global__ void k(int* p) { *p = 1; }")
    flags = [
        "-gencode",
        "arch=compute_75,code=sm_75",
        "-gencode",
        "arch=compute_90,code=compute_90",
    ]
    notice = project.cc("-fatbin", "a.cu", *flags).stderr
    assert "embedding PTX for compute_75 in place of machine code" in notice
    images = fatbin.read((project / "a.fatbin").read_bytes())
    assert [(x.sm, f".target sm_{x.sm}".encode() in x.data) for x in images] == [
        (75, True),
        (90, True),
    ]


def test_managed_variables_and_launches_in_static_initialisers(run_cuda):
    source = """#include <cstdio>
    struct Pair { int a; double b; };
    namespace inner { __device__ __managed__ Pair pair = {1, 2.5}; }
    static __managed__ int table[3] = {10, 20, 30};
    __global__ void bump() { table[2] += inner::pair.a; inner::pair.b *= 2; }
    int early = (bump<<<1, 1>>>(), cudaDeviceSynchronize(), table[2]);
    int main() {
      inner::pair.a = 5;
      bump<<<1, 1>>>();
      cudaDeviceSynchronize();
      printf("%d %d %g %zu\\n", early, table[2], inner::pair.b, sizeof table);
    }"""
    assert run_cuda(source) == "31 36 10 12\n"


def test_debug_builds_compute_the_same(run_cuda):
    source = """#include <cstdio>
    __device__ int twice(int x) { return 2 * x; }
    __global__ void k() {
      __shared__ int s[4];
      s[threadIdx.x] = twice(threadIdx.x);
      __syncthreads();
      if (threadIdx.x == 0) printf("%d\\n", s[3]);
    }
    int main() { k<<<1, 4>>>(); return cudaDeviceSynchronize(); }"""
    assert run_cuda(source, "-G", "-g") == "6\n"


def test_lanes_may_pass_a_variable_that_only_their_leader_has_set(run_cuda):
    source = """
    __managed__ int next, seen;
    __device__ int from_leader(int value) { return __shfl_sync(~0u, value, 0); }
    __global__ void kernel() {
      int first;
      if (threadIdx.x % 32 == 0) first = atomicAdd(&next, 32);
      atomicMax(&seen, from_leader(first) + threadIdx.x % 32);
    }
    int main() { kernel<<<1, 64>>>(); cudaDeviceSynchronize(); printf("%d %d", next, seen); }"""
    assert run_cuda(source) == "64 63"


def test_the_driver_api_reaches_static_variables_by_name(project, run_cuda):
    module = """static __constant__ int given[2];
        static __device__ int result;
        namespace { __constant__ int hidden; }
        extern "C" __global__ void k() { result = 2 * given[1] + hidden; }"""
    project.cc("-ptx", project.write("module.cu", module))
    assert "_ZN12_GLOBAL__N_16hiddenE" in (project / "module.ptx").read_text()
    source = """#include <cuda.h>
        int main() {
          CUmodule module; CUfunction k; CUdeviceptr given, result;
          int values[] = {0, 21};
          cudaFree(0);
          cuModuleLoad(&module, "module.ptx"), cuModuleGetFunction(&k, module, "k");
          cuModuleGetGlobal(&given, 0, module, "given"), cuMemcpyHtoD(given, values, 8);
          cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
          cuModuleGetGlobal(&result, 0, module, "result"), cuMemcpyDtoH(values, result, 4);
          printf("%d", values[0]);
        }"""
    assert run_cuda(source, "-lcuda") == "42"


def test_only_const_statics_are_folded(project):
    module = """struct Pair { int a; float b; };
        static __constant__ int scalar = 3, table[] = {1, 2};
        namespace { __constant__ Pair unset, preset = {4, 5}; }
        template <class T> static __constant__ T generic = 6;
        static const __constant__ int fixed[] = {7, 8};
        constexpr __device__ int known[] = {9, 10};
        __global__ void k(int* out) {
          out[0] = scalar + table[1] + unset.a + preset.a + generic<int>;
          for (int i = 0; i < 2; i++) out[1 + i] = fixed[i] + known[i];
        }"""
    project.cc("-ptx", project.write("module.cu", module))
    ptx = (project / "module.ptx").read_text()
    loaded = " ".join(line for line in ptx.splitlines() if "ld.const" in line)
    assert all(name in loaded for name in ("[scalar]", "[table+4]", "unset", "preset", "generic"))
    assert "fixed" not in ptx
    assert "known" not in ptx


CASTS = """#include <cuda_fp16.h>
    struct Loose { float a, b, c, d; };
    struct alignas(16) Pack { half h[8]; };
    struct __attribute__((packed)) Packed { char c; int i, array[2]; float4 v; };
    struct alignas(16) Holder { float f[4]; };
    __global__ void k(float4* g, Pack* pack, Packed* packed, Holder* holder, int i, int j) {
      __shared__ char odd[3];
      __shared__ float f[256];
      __shared__ half h[256];
      odd[i] = 1;
      %s;
      __syncthreads();
      g->x = f[j], g->y = h[j], g->z = odd[j];
    }"""


@pytest.mark.parametrize(
    ("statement", "stores"),
    [
        ("*(float4*)&f[i] = g[j]", [16]),
        ("float r[4] = {1, 2, 3, 4}; reinterpret_cast<float4*>(&f[i])[0] = *(float4*)r", [16]),
        ("*(half2*)&h[i] = *(half2*)&g[j].x", [4]),
        ("*(double*)&h[i] = j", [8]),
        ("*(Pack*)&h[i] = pack[j]", [16]),
        ("*(Loose*)&f[i] = *(Loose*)&g[j]", [4] * 4),
        ("*(Loose*)&f[i] = *(Loose*)holder->f", [4] * 4),
        ("((Packed*)f)[i].i = j", [1] * 4),
        ("((Packed*)f)[i].array[j] = j", [1] * 4),
        ("((Packed*)f)[i].v = g[j]", [1] * 16),
    ],
)
def test_an_access_has_the_alignment_of_the_type_that_it_is_cast_to(ptx_of, statement, stores):
    ptx = ptx_of(CASTS % statement, "-lineinfo")
    found = re.findall(r"st\.shared(?:\.v(\d))?\.[a-z](\d+)", ptx)
    assert sorted(int(count or 1) * int(bits) // 8 for count, bits in found) == [1, *stores]
    assert all(int(n) >= stores[0] for n in re.findall(r"\.shared \.align (\d+).*[fh]\[", ptx))


def test_types_may_alias(ptx_of):
    source = "__global__ void k(int* a, float* b) { *a = 1234; *b = 0; a[1] = *a; }"
    assert "ld.global" in ptx_of(source)
