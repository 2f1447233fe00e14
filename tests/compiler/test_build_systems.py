import shutil
import sysconfig
from pathlib import Path

import pytest

NVCC = str(Path(sysconfig.get_path("scripts"), "lanewise-nvcc"))
CMAKES = [x for x in ("/usr/bin/cmake", Path(NVCC).with_name("cmake")) if Path(x).exists()]

CMAKE_PROJECT = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.24)
        set(CMAKE_CUDA_ARCHITECTURES native)
        project(demo LANGUAGES CXX CUDA)
        find_package(CUDAToolkit 13 REQUIRED)
        add_library(parts STATIC scale.cu kernel.cu)
        add_library(plugin SHARED plugin.cu)
        add_executable(demo main.cpp)
        set_target_properties(parts demo PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
        target_link_libraries(demo parts plugin CUDA::cudart_static CUDA::cuda_driver)""",
    "scale.cu": '#include "factor.h"\n__device__ int scale(int x) { return FACTOR * x; }',
    "factor.h": "#define FACTOR 3\n",
    "kernel.cu": """__device__ int scale(int);
        __global__ void apply(int* p) { *p = scale(*p); }
        void first(int* p) { apply<<<1, 1>>>(p); }""",
    "plugin.cu": """static __global__ void add(int* p) {
        #ifdef __CUDA_ARCH__
          *p += __CUDA_ARCH__;
        #endif
        }
        void second(int* p) { add<<<1, 1>>>(p); }""",
    "main.cpp": """#include <cstdio>
        #include <cuda.h>
        #include <cuda_runtime.h>
        void first(int*), second(int*);
        int main() {
          int* p;
          cudaMallocManaged(&p, 4);
          *p = 7;
          first(p), second(p);
          printf("%d ", cuCtxSynchronize());
          printf("%d\\n", *p);
        }""",
}


@pytest.mark.skipif(
    not shutil.which("g++") or not shutil.which("make"), reason="needs g++ and make"
)
@pytest.mark.parametrize("cmake", CMAKES, ids=str)
def test_cmake(project, cmake):
    for name, text in CMAKE_PROJECT.items():
        project.write(name, text)
    generator = ["-GNinja"] if shutil.which("ninja") and cmake != CMAKES[0] else []
    project.run(cmake, "-B", "build", *generator, f"-DCMAKE_CUDA_COMPILER={NVCC}")
    project.run(cmake, "--build", "build")
    assert project.run("build/demo").stdout == "0 921\n"
    project.write("factor.h", "#define FACTOR 4\n")
    assert "plugin.cu" not in project.run(cmake, "--build", "build").stdout
    assert project.run("build/demo").stdout == "0 928\n"


SIDES = """#include <cstdio>
#ifdef __CUDA_ARCH__
#include "device side.h"
#else
#include "host.h"
#endif
int main() { printf("%d", VALUE); }
"""


@pytest.fixture
def sides(project):
    project.write("device side.h", "#define VALUE 0\n")
    project.write("host.h", "#define VALUE 1\n")
    return project.write("a.cu", SIDES)


def test_make_rules_cover_both_passes(project, sides):
    rule = "a.o: a.cu \\\n  device\\ side.h \\\n  host.h\n"
    assert project.cc("-MM", sides).stdout == rule
    for _ in "without precompiled headers", "with them":
        project.cc("-c", "-MMD", "-MP", sides)
        assert (project / "a.d").read_text() == rule + "\ndevice\\ side.h:\n\nhost.h:\n"
    project.cc("-c", "-MD", "-MT", "x", "-MF", "rule", sides)
    assert "/stdio.h" in (project / "rule").read_text()


def test_preprocessed_text_changes_with_code_for_the_host_alone(project, sides):
    before = project.cc("-E", sides).stdout
    assert 'printf("%d", 0)' in before
    assert '"./host.h"' in before or '"host.h"' in before
    project.write("host.h", "#define VALUE 2\n")
    assert project.cc("-E", sides).stdout != before


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache(project, sides):
    env = {"CCACHE_DIR": str(project / "ccache"), "CCACHE_COMPILERTYPE": "nvcc"}
    for value in "112":
        project.write("host.h", f"#define VALUE {value}\n")
        project.run(shutil.which("ccache"), NVCC, "-c", sides, "-o", "a.o", env=env)
        assert project.lanewise("run", "a.o").stdout == value
    lines = project.run(shutil.which("ccache"), "--print-stats", env=env).stdout.splitlines()
    assert "cache_miss\t2" in lines


def test_the_flags_for_clangd_are_enough_for_clang(project):
    from lanewise.compiler import toolchain

    project.write(
        "a.cu", "__global__ void k(int* p) { *p = threadIdx.x + N; } void f() { k<<<1, 1>>>(0); }"
    )
    flags = project.cc("--clangd-flags", "-DN=2").stdout.splitlines()
    target = f"--target={toolchain.MACHINE}-linux-gnu"
    assert project.run(*toolchain.clang(), target, *flags, "-fsyntax-only", "a.cu").stderr == ""


def test_bin2c_embeds_a_file(project):
    bin2c = project.cc("--toolkit-root").stdout.strip() + "/bin/bin2c"
    project.write("data", "abcde" * 20)
    text = project.run(bin2c, "--name", "text", "--const", "--padd", "33,0", "data").stdout
    words = project.run(bin2c, "-t", "longlong", "-st", "-l", "-a", "64", "data").stdout
    main = 'int main() { printf("%s %u %llx", text + 95, imageBytesLength, imageBytes[12]); }'
    source = project.write("main.c", f"#include <stdio.h>\n{text}{words}{main}")
    assert project.lanewise("run", source).stdout == "abcde! 13 65646362"
    assert "No such file" in project.run(bin2c, "absent", status=1).stderr


def test_the_output_folder_is_for_outputs_that_have_no_name(project):
    source = project.write("in/a.cpp", "int x;")
    project.cc("-odir", "in", "-M", "-o", "in/a.d", source)
    assert (project / "in/a.d").read_text().startswith("in/a.o")
    project.cc("-odir", "in", "-c", source)
    project.cc("-odir", "in", "-c", source, "-o", "b.o")
    assert (project / "in/a.o").exists() and (project / "b.o").exists()
