"""The reader's own files, which the manual's commands name."""

_PROGRAM = """
__global__ void saxpy(float* y) { y[threadIdx.x] = 2 * y[threadIdx.x] / 3; }
int main() {
  float* y;
  cudaMalloc(&y, 128);
  cudaMemset(y, 0, 128);
  saxpy<<<1, 32>>>(y);
  return cudaGetLastError() || cudaFree(y);
}"""

FILES = {
    **dict.fromkeys(
        ("app.cu", "file.cu", "kernel.cu", "old.cu", "program.cu", "scale.cu", "tests/kernels.cu"),
        _PROGRAM,
    ),
    "new.cu": _PROGRAM.replace("2 *", "4 *"),
    "main.cu": "__device__ int f(int); __global__ void k(int* p) { *p = f(*p); } int main() {}",
    "utils.cu": "__device__ int f(int x) { return x + 1; }",
    "kernels.cu": "__global__ void k() {} void launch() { k<<<1, 1>>>(); }",
    "main.cpp": """#include <cuda_runtime.h>
        void launch();
        int main() { return launch(), cudaDeviceSynchronize(); }""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.24)
        project(app CUDA)
        add_executable(app app.cu)""",
    "Makefile": "NVCC ?= $(CUDA_HOME)/bin/nvcc\ntest:\n\t$(NVCC) app.cu -o made && ./made\n",
    "train.py": "import ctypes\nassert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0",
}

# Each is made when a command first names it, unless an earlier command of the page has made it.
BUILT = {
    "a.out": "lanewise cc --sass -arch=sm_90 app.cu",
    "./app": "lanewise cc app.cu -o app",
    "kernel.ptx": "lanewise cc -ptx -arch=sm_90 kernel.cu",
    "kernel.cubin": "lanewise cc -cubin -arch=sm_90 kernel.cu",
    "kernel.sass": "cp collatz.sass kernel.sass",
    "kernels.o": "lanewise cc -c kernels.cu",
    "libmine.so": "lanewise cc -shared -Xcompiler -fPIC kernels.cu -o libmine.so",
    "main.ptx": "lanewise cc -ptx -rdc=true main.cu utils.cu",
    "saxpy.cubin": "lanewise cc -cubin -arch=sm_90 saxpy.cu",
}
