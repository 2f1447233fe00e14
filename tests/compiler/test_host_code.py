import shutil
import sysconfig

import pytest

OPENMP = """#include <cstdio>
#include <omp.h>
#include <string>
int fib(int n) {
  if (n < 2) return n;
  int a, b;
  #pragma omp task shared(a)
  a = fib(n - 1);
  #pragma omp task shared(b) if (n > 5)
  b = fib(n - 2);
  #pragma omp taskwait
  return a + b;
}
int main() {
  long even = 0, chunked = 0, dynamic = 0;
  int last = 0, team = 0, entered = 0, result = 0, alone = 0, sections = 0;
  std::string order;
  #pragma omp parallel num_threads(3)
  {
    #pragma omp for reduction(+ : even) lastprivate(last)
    for (int i = 100; i > 0; i -= 3) even += i, last = i;
    #pragma omp for schedule(static, 7) reduction(+ : chunked) nowait
    for (size_t i = 0; i < 100; i++) chunked += i;
    #pragma omp for schedule(dynamic, 2) collapse(2) reduction(+ : dynamic)
    for (int i = 0; i < 9; i++) for (int j = 0; j < 5; j++) dynamic += i * j;
    #pragma omp for ordered
    for (unsigned i = 0; i < 7; i++) {
      #pragma omp ordered
      order += char('a' + i);
    }
    #pragma omp critical
    entered++;
    #pragma omp master
    team = omp_get_num_threads();
    #pragma omp single
    result = fib(12);
    #pragma omp sections reduction(+ : sections)
    {
      sections += 1;
      #pragma omp section
      sections += 10;
    }
  }
  #pragma omp parallel if (team < 0)
  alone += omp_get_num_threads();
  printf("%ld %d %ld %ld %s %d %d %d %d %d\\n", even, last, chunked, dynamic, order.c_str(),
         entered, team, result, sections, alone);
}"""
needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


@needs_gcc
def test_openmp(run_cuda):
    assert run_cuda(OPENMP, "-Xcompiler", "-fopenmp") == "1717 1 4950 360 abcdefg 3 3 144 11 1\n"


def test_c_cpp_and_cuda_files_link_together(project, run_cuda):
    project.write("plain.c", "#include <cuda_runtime.h>\nint size(void) { return sizeof(float4); }")
    project.write(
        "text.cpp",
        """#include <cuda_runtime.h>
        #include <stdexcept>
        #ifndef __CUDACC__
        void fail(const std::string& why) { throw std::runtime_error(why + WORD); }
        #endif""",
    )
    source = """#include <iostream>
    extern "C" int size();
    void fail(const std::string&);
    int main() {
      try { fail("a"); } catch (std::exception& e) { std::cout << e.what() << size() << WORD; }
    }"""
    assert run_cuda(source, "plain.c", "text.cpp", "-Xcompiler", """-DWORD='"b"'""") == "ab16b"


def test_with_no_system_compiler_the_bundled_one_is_used(project):
    source = """#include <array>
    #include <cstdio>
    __global__ void k() { printf("%g\\n", exp2f(_LIBCPP_VERSION > 0)); }
    int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }"""
    env = {"PATH": sysconfig.get_path("scripts")}
    assert project.lanewise("run", project.write("a.cu", source), env=env).stdout == "2\n"


def test_containers_and_exceptions_do_not_wait_for_libcxx_to_be_built(project):
    source = """#include <cstdio>
    #include <stdexcept>
    #include <vector>
    __global__ void k(int n) { printf("%d", n); }
    int main() {
      static std::vector<int> v(5);
      try { v[0] = v.at(9); } catch (const std::out_of_range& e) { printf("%s ", e.what()); }
      try { v[0] = *v.get_allocator().allocate(-1); } catch (std::bad_alloc&) { v.push_back(1); }
      k<<<1, 1>>>(v.size());
      return cudaDeviceSynchronize();
    }"""
    env = {"PATH": sysconfig.get_path("scripts")}
    done = project.lanewise("run", project.write("a.cu", source), env=env)
    assert done.stdout == "vector 6" and "libc++" not in done.stderr


@needs_gcc
def test_address_sanitizer_and_fortified_builds(run_cuda, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    source = """#include <cstdio>
    __global__ void k() { printf("%d\\n", 5); }
    int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }"""
    assert run_cuda(source, "-O2", "-D_FORTIFY_SOURCE=2", "-Xcompiler=-fsanitize=address") == "5\n"


def test_host_integers_wrap_as_a_kernels_do(run_cuda):
    source = """#include <cstdio>
    __global__ void square(int* out) { out[blockIdx.x] = blockIdx.x * blockIdx.x; }
    int main(int argc, char**) {
      int *out, count = 70000 * argc, i = 0;
      cudaMallocManaged(&out, 4 * count);
      square<<<count, 1>>>(out);
      cudaDeviceSynchronize();
      while (i < count && out[i] == i * i) i++;
      printf("%d", i);
    }"""
    assert run_cuda(source, "-O3") == "70000"


@needs_gcc
def test_a_file_with_no_openmp_construct_needs_no_library(project):
    project.cc("-c", "-g", "-Xcompiler=-fopenmp", project.write("a.cu", "int main() {}"))
    project.run("g++", "a.o")


def test_only_warnings_that_gcc_would_give_become_errors(project):
    source = """class Quiet { int unused; };
        __global__ void kernel(int* p, unsigned n) { if (*p < n) *p = 0; }
        bool less(int a, unsigned b) { return a < (int)b; }"""
    strict = "-c", "-Xcompiler=-Wall,-Wextra,-Werror"
    messages = project.cc(*strict, project.write("a.cu", source)).stderr
    assert "-Wunused-private-field" in messages and "error" not in messages
    wrong = project.write("b.cu", source.replace("(int)", ""))
    assert "b.cu:3:49: error: comparison" in project.cc(*strict, wrong, status=1).stderr
    project.cc(*strict, "-Xcompiler=-Werror=unused-private-field", "a.cu", status=1)
