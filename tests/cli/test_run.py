import os
import shutil
import signal
import sys

import pytest

VALUE = '#include <cstdio>\n#include "value.h"\nint main() { printf("%d", VALUE); }\n'


def test_arguments_status_signals_and_device_are_the_programs_own(project):
    project.write(
        "a.cu",
        """#include <csignal>
        #include <cstdio>
        #include <cstdlib>
        int main(int count, char** words) {
          if (count == 1) raise(SIGPIPE);
          printf("%s|%s|%s|%s", words[0], words[1], words[2], getenv("LANEWISE_DEVICE"));
          return 9;
        }""",
    )
    done = project.lanewise("run", "a.cu", "--device=auto", "--", "a b", "--device", status=9)
    assert done.stdout == "a|a b|--device|auto"
    project.lanewise("run", "a.cu", status=-signal.SIGPIPE)


def test_an_unchanged_program_starts_without_the_compiler(project):
    project.lanewise("run", project.write("a.cu", "int main() {}"))
    (project / "a.cu").touch()
    imports = project.run(
        sys.executable, "-X", "importtime", "-m", "lanewise", "run", "a.cu"
    ).stderr
    assert "lanewise.cli.program" in imports
    for heavy in "lanewise.compiler.driver", "subprocess", "llvmlite", "lanewise.ptx":
        assert heavy not in imports


def test_nothing_stale_is_served(project):
    def printed(*flags):
        return project.lanewise("run", "a.cu", "-Ifirst", "-Isecond", *flags).stdout

    project.write("a.cu", VALUE)
    header = project / project.write("second/value.h", "#define VALUE 1\n")
    assert printed() == "1"
    times = header.stat()
    header.write_text("#define VALUE 2\n")
    os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert printed() == "2"
    project.write("first/value.h", "#ifndef VALUE\n#define VALUE 3\n#endif\n")
    assert printed() == "3"
    assert printed("-DVALUE=4") == "4"
    optional = '#if __has_include("x/y.h")\n#include "x/y.h"\n#else\n#define VALUE 5\n#endif\n'
    project.write("value.h", optional)
    assert printed() == "5"
    project.write("first/x/y.h", "#define VALUE 6\n")
    assert printed() == "6"


def test_a_macro_that_the_preamble_undefines_stays_undefined(run_cuda):
    source = '#undef A\n#include <cstdio>\nint main() {\n#ifndef A\nputs("gone");\n#endif\n}'
    assert run_cuda(source, "-DA") == "gone\n"


def test_a_damaged_cache_is_rebuilt(project):
    env = {"LANEWISE_CACHE": str(project / "cache")}
    project.write("a.cu", "int main() { return 5; }")
    assert "happens once" in project.lanewise("run", "a.cu", env=env, status=5).stderr
    for path in (project / "cache").glob("*/*/*.*"):
        path.write_bytes(bytes(path.stat().st_size))
    assert project.lanewise("run", "a.cu", env=env, status=5).stderr == ""


def test_an_executable_from_elsewhere_gets_the_runtime(project):
    source = "int main() { int n; cudaGetDeviceCount(&n); return 6 + (n > 0); }"
    project.cc(project.write("a.cu", source), env={"LANEWISE_HOME": str(project / "elsewhere")})
    shutil.rmtree(project / "elsewhere")
    project.lanewise("run", "./a.out", status=7)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "name a .cu file"),
        (["run", "--device", "tpu", "a.cu"], "`--device` takes"),
        (["run", "a.cu", "-o", "x"], "use `lanewise cc`"),
        (["run", sys.executable, "-V"], "put `--` before"),
        (["walk"], "unknown command"),
    ],
)
def test_bad_commands(project, words, message):
    assert message in project.lanewise(*words, status=1).stderr


def test_a_users_header_can_stand_before_one_that_the_prelude_includes(project, run_cuda):
    project.write("own/stdlib.h", "#include_next <stdlib.h>\n#define VALUE 8\n")
    assert run_cuda('#include <cstdio>\nint main() { printf("%d", VALUE); }', "-Iown") == "8"


def test_a_fault_names_its_source_line(project):
    source = """__global__ void k(int* p) {
      p[1L << 40] = 1;
    }
    int main() { k<<<1, 1>>>(0); cudaDeviceSynchronize(); }"""
    assert "a.cu:2" in project.lanewise("run", project.write("a.cu", source)).stderr


def test_the_first_allocations_are_as_clean_as_in_any_c_program(run_cuda):
    source = """__global__ void k() {}
    int main() {
      int dirty = 0;
      for (int size = 8; size < 1000000; size += size / 4) {
        volatile char* block = (char*)malloc(size);
        for (int i = 0; i < size; i++) dirty += block[i] != 0;
      }
      printf("%d", dirty);
    }"""
    assert run_cuda(source) == "0"


def test_a_command_finds_the_toolkit_where_a_makefile_names_a_missing_one(project):
    project.write("k.cu", "__global__ void k() {}\nvoid launch() { k<<<1, 1>>>(); }")
    main = "void launch();\nint main() { launch(); return 3 + cudaDeviceSynchronize(); }"
    project.write("main.cpp", f"#include <cuda_runtime.h>\n{main}")
    script = "nvcc -c k.cu && g++ -I/absent/include main.cpp k.o -L/absent/lib64 -lcudart -lcuda"
    project.lanewise("run", "--", "sh", "-c", script)
    project.run("./a.out", status=3)


def test_an_edit_makes_machine_code_for_that_kernel_alone(project):
    source = """__global__ void edited(int* p) { EDIT p[0] = 1; }
    __global__ void other(int* p) { p[1] = 2 * p[0]; }
    int main() {
      int* p;
      cudaMallocManaged(&p, 12), edited<<<1, 1>>>(p), other<<<1, 1>>>(p);
      cudaDeviceSynchronize(), printf("%d", p[1] + p[2]);
    }"""
    counts = []
    for edit, printed in ("p[2] = 7001;", "7003"), ("p[2] = 7002;\n\n p[1] = 0;", "7004"):
        file = project.write("a.cu", source.replace("EDIT", edit))
        env = {"LANEWISE_CACHE": str(project / "cache")}
        assert project.lanewise("run", file, "-lineinfo", env=env).stdout == printed
        counts.append(len(list((project / "cache").glob("*/machine-code/*"))))
    assert counts == [2, 3]
