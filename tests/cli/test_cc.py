import pytest

PROGRAM = (
    "#include <cstdio>\n__global__ void k() {}\nint main(int, char** v) { puts(v[1]); return 3; }"
)


def test_an_error_is_clangs_own_and_is_shown_once(project):
    project.write("a.cu", "#include <cstdio>\n__global__ void k() {\n  missing = 1;\n}\n")
    assert project.cc("a.cu", status=1).stderr == (
        "a.cu:3:3: error: use of undeclared identifier 'missing'\n"
        "    3 |   missing = 1;\n"
        "      |   ^~~~~~~\n"
    )
    assert [path.name for path in project.folder.iterdir()] == ["a.cu"]


@pytest.mark.parametrize("spelling", ['"noisy.h"', "<noisy.h>"])
def test_a_warning_in_a_precompiled_header_names_the_users_line_each_time(project, spelling):
    project.write("noisy.h", "#warning careful\n")
    project.write("a.cu", f"// comment\n\n#include {spelling}\nint x;\n")
    for _ in range(2):
        messages = project.cc("-c", "-I.", "a.cu").stderr
        assert messages.startswith("In file included from a.cu:3:\n")
        assert messages.count("warning: careful") == 1


def test_a_missing_header_is_reported_at_its_line(project):
    project.write("a.cu", "// comment\n#include <nowhere.h>\n")
    assert project.cc("a.cu", status=1).stderr.startswith("a.cu:2:10: fatal error: 'nowhere.h'")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no input files"),
        (["absent.cu"], "absent.cu: No such file or directory"),
        (["notes.txt"], "add `-x cu`"),
        (["a.cu", "-o", "a.cu"], "would overwrite an input"),
        (["-c", "a.cu", "a.cu", "-o", "a.o"], "takes one input file"),
        (["-c", "a.cu", "-o", "nowhere/a.o"], "nowhere/a.o: No such file or directory"),
        (["a.cu", "-ccbin", "/nowhere/g++"], "names no host compiler"),
    ],
)
def test_bad_commands(project, words, message):
    project.write("a.cu", PROGRAM)
    project.write("notes.txt", "")
    assert message in project.cc(*words, status=1).stderr


def test_dryrun_makes_nothing_and_keep_leaves_the_steps(project):
    project.write("a.cu", PROGRAM)
    assert "#$ parse a.cu for -arch compute_75" in project.cc("--dryrun", "a.cu").stderr
    assert [path.name for path in project.folder.iterdir()] == ["a.cu"]
    done = project.cc("-run", "-run-args", "hello", "-keep", "-keep-dir", "steps", "a.cu", status=3)
    assert done.stdout == "hello\n"
    assert ".entry _Z1kv" in (project / "steps/a.compute_75.ptx").read_text()


def test_awkward_paths_stay_text(project):
    folder = "größe $(x); 'a' #1"
    project.write(f"{folder}/b c.h", "inline void go() { k << <1, 1 >> > (); }")
    project.write(f"{folder}/d.h", "__global__ void k() {}")
    source = project.write(
        f"{folder}/a b.cu", '#include "d.h"\n#include "b c.h"\nint main() { return 4; }'
    )
    project.lanewise("run", source, status=4)
    project.write(f"{folder}/d.h", "#error changed")
    assert "changed" in project.lanewise("run", source, status=1).stderr


def test_a_path_through_a_symbolic_link_means_what_it_does_to_the_system(project):
    project.write("real/value.h", "#define VALUE 2\n")
    project.write("value.h", "#define VALUE 1\n")
    project.write("real/inner/a.cu", '#include "../value.h"\nint main() { return VALUE; }')
    (project / "link").symlink_to("real/inner")
    project.lanewise("run", "link/a.cu", status=2)
    project.write("real/value.h", "#define VALUE 3\n")
    project.lanewise("run", "link/a.cu", status=3)


def test_a_macro_of_the_preamble_is_reported_in_its_own_file(project):
    project.write("a.cu", "#define BAD missing\n#include <cstdio>\nint x = BAD;\n")
    errors = project.cc("-c", "a.cu", status=1).stderr
    assert "\na.cu:1:13: note: expanded from macro 'BAD'\n    1 | #define BAD missing" in errors


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("__global__ void k() { k<<<1, 1>>>(); }", "add -rdc=true"),
        ("#include <cublas_v2.h>", "that library is NVIDIA's own"),
        ("#include <helper_cuda.h>", "cuda-samples"),
        ("#include <conio.h>", "only on Windows"),
    ],
)
def test_what_is_unsupported_is_named(project, source, hint):
    assert project.cc("-c", project.write("a.cu", source), status=1).stderr.count(hint) == 1


def test_a_closed_library_that_is_named_and_not_used(project):
    source = project.write("a.cu", "int main() {}")
    assert "leaving out -lcusolverAbsent" in project.cc(source, "-lcusolverAbsent").stderr
    assert "-labsent" in project.cc(source, "-labsent", status=1).stderr


def test_the_driver_api_without_its_library_gets_a_hint(project):
    source = project.write("a.cu", "#include <cuda.h>\nint main() { cuInit(0); }")
    assert "need -lcuda" in project.cc(source, status=1).stderr


def test_native_means_the_virtual_devices_generation(project):
    source = project.write("k.cu", "__global__ void k() {}")
    project.cc("-arch=native", "-ptx", source, env={"LANEWISE_COMPUTE_CAPABILITY": "8.6"})
    assert ".target sm_86" in (project / "k.ptx").read_text()
