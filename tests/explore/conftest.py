import os
import shutil

import pytest

from lanewise.tools.explore.build import build

HELPERS = """\
#pragma once
__device__ inline float square(float x) {
  return x * x;
}
__device__ inline float norm(float a, float b) {
  return square(a) + b;
}
"""
KERNELS = """\
#include "helpers.cuh"
// </script><script>document.title = "run"</script> <!-- שלום עולם 안녕하세요 &amp; {{ x }}
__global__ void scale(int n, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = norm(x[i], y[i]) / 1.5f;
}
template <int N> __global__ void __launch_bounds__(N) total(const int* in, int* out, int n) {
  __shared__ int tile[N];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  int sum = 0;
#pragma unroll 1
  for (int k = 0; k < n; k++)
    sum += tile[32 * threadIdx.x % N + k];
  out[threadIdx.x] = sum;
}
int main() {
  int* memory;
  cudaMalloc(&memory, 4096);
  total<128><<<2, 128>>>(memory, memory + 512, 3);
  return cudaDeviceSynchronize();
}
"""


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Its name is one that a user might choose."""
    path = tmp_path_factory.mktemp("explore") / "내 it's"
    path.mkdir()
    (path / "helpers.cuh").write_text(HELPERS)
    (path / "kernels.cu").write_text(KERNELS)
    return path


@pytest.fixture(scope="session")
def built(folder):
    return build([str(folder / "kernels.cu")])


@pytest.fixture
def of_ptx(tmp_path):
    """The build of one kernel with this body."""

    def make(body, target="sm_90", head=""):
        path = tmp_path / "k.ptx"
        path.write_text(
            f".version 8.7\n.target {target}\n.address_size 64\n{head}"
            ".visible .entry k(.param .u64 p)\n{\n.reg .pred %p<99>;\n.reg .b32 %r<99999>;\n"
            f".reg .b64 %rd<99>;\nld.param.u64 %rd1, [p];\n{body}\nret;\n}}\n"
        )
        return build([str(path)])

    return make


@pytest.fixture(scope="module")  # Playwright's event loop must not outlive these tests
def browser():
    """LANEWISE_TEST_BROWSER names one that must be there."""
    wanted = os.environ.get("LANEWISE_TEST_BROWSER")
    if not (path := shutil.which(wanted or "chromium")):
        (pytest.fail if wanted else pytest.skip)(f"{wanted or 'chromium'} is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
