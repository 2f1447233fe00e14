"""The shape of the generated code, which results alone would not show."""

import re
from pathlib import Path

import pytest

from lanewise.cpu import abi, compiler, target
from lanewise.ptx.parser import parse

SOURCE = Path(__file__).with_name("vectorised.cu")
HEAD = re.compile(r"void (\w+)\(.*// (\d+)(?:x(\d+))?: runs (.*)")


@pytest.mark.parametrize("isa", target.INSTRUCTION_SETS, ids=lambda isa: isa.name)
def test_accesses_are_done_as_expected(isa, project):
    module = parse(project.cc("-ptx", "-lineinfo", str(SOURCE), "-o", "-").stdout)
    checked = 0
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        if head := HEAD.search(line):
            name, across, down, style = head.groups()
            variant = abi.Variant((int(across), int(down or 1), 1))
            report = compiler.lower(module, module.functions[name], variant, isa).report
            # Scalar code, where it is raced against the vectors, is uniform throughout.
            (vectors,) = (part for part in report.split(f"{name}: ")[1:] if part[:2] != "1 ")
            assert vectors.splitlines()[0].endswith(style), report
        elif "// expect " in line and line.startswith(" "):
            found = re.findall(rf"vectorised\.cu:{number}: \d+ (.*)", vectors)
            wanted = line.partition("// expect ")[2]
            assert found and all(item.startswith(wanted) for item in found), (line, report)
            checked += 1
    assert checked == 20


def test_a_shared_vector_is_never_seen_half_written(run_cuda, monkeypatch):
    monkeypatch.setenv("LANEWISE_THREADS", "2")
    source = r"""
        #include <cstdio>
        __device__ __align__(16) unsigned long long cells[3];
        __device__ int torn;
        __global__ void race() {
          for (unsigned i = 0; i < 300000; i++) {
            unsigned a = i, b = i;
            unsigned long long c = i, d = i;
            if (blockIdx.x) {
              asm volatile("st.relaxed.gpu.v2.u32 [%0], {%1, %1};" ::"l"(cells + 2), "r"(a));
              asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %1};" ::"l"(cells), "l"(c));
            } else {
              asm volatile("ld.relaxed.gpu.v2.u32 {%0, %1}, [%2];"
                           : "=r"(a), "=r"(b) : "l"(cells + 2));
              asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];"
                           : "=l"(c), "=l"(d) : "l"(cells));
            }
            if (a != b || c != d) atomicAdd(&torn, 1);
          }
        }
        __global__ void show() { printf("%d %llu %llx\n", torn, cells[1], cells[2]); }
        int main() { race<<<2, 1>>>(); show<<<1, 1>>>(); return cudaDeviceSynchronize(); }
    """
    assert run_cuda(source) == "0 299999 493df000493df\n"


def test_atomic_additions_arrive_in_time_when_workers_sum_them_first(run_cuda):
    source = r"""
        #include <cstdio>
        __device__ unsigned bins[5000], seen[1 << 16];
        __device__ unsigned long long total;
        __device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
        __global__ void count() { atomicAdd(&bins[thread() * 7919 % 5000], thread() % 3 - 1); }
        __global__ void sum() { atomicAdd(&total, 1ull * thread() << 20); }
        __global__ void reread(unsigned* a, unsigned* b) {
          atomicAdd(&a[thread()], 5);
          if (b[thread()] != 5) __trap();
        }
        int main() {
          unsigned *place, got[5000], wanted[5000] = {}, wrong = 0;
          unsigned long long added;
          cudaGetSymbolAddress((void**)&place, seen);
          count<<<256, 256>>>();
          sum<<<256, 256>>>();
          reread<<<256, 256>>>(place, place);
          cudaMemcpyFromSymbol(got, bins, sizeof got);
          cudaMemcpyFromSymbol(&added, total, sizeof added);
          for (unsigned i = 0; i < 1 << 16; i++) wanted[i * 7919 % 5000] += i % 3 - 1;
          for (int i = 0; i < 5000; i++) wrong += got[i] != wanted[i];
          printf("%u %llu %d\n", wrong, added >> 20, cudaDeviceSynchronize());
        }
    """
    assert run_cuda(source) == f"0 {sum(range(1 << 16))} 0\n"


def test_a_plain_load_across_a_fence_waits_for_a_later_block(run_cuda):
    source = r"""
        #include <cstdio>
        __device__ int flag;
        __global__ void wait_for_last() {
          if (blockIdx.x == 63) flag = 7;
          while (flag == 0) __threadfence();
          if (blockIdx.x == 0) printf("%d\n", flag);
        }
        int main() { wait_for_last<<<64, 1>>>(); return cudaDeviceSynchronize(); }
    """
    assert run_cuda(source) == "7\n"
