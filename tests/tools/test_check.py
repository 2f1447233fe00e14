"""`lanewise check` on programs with one bug each, and on correct ones."""

import json
import re
from pathlib import Path

import pytest
from conftest import Project

HERE = Path(__file__).parent
BUGS = sorted(HERE.glob("*bugs/*.cu"))  # compute-sanitizer has not been run on more_bugs
RACE = HERE / "bugs" / "race_missing_barrier.cu"


@pytest.fixture(scope="module")
def bugs(tmp_path_factory):
    """All the programs in one executable, whose argument chooses among them."""
    project = Project(tmp_path_factory.mktemp("bugs"))
    lines = ["#include <cooperative_groups.h>", "#include <cstring>"]
    lines.append("#define main() unused(); void run()")
    lines += [f'namespace {path.stem} {{\n#include "{path}"\n}}' for path in BUGS]
    lines += ["#undef main", "int main(int, char **argv) {"]
    lines += [f'if (!strcmp(argv[1], "{path.stem}")) {path.stem}::run();' for path in BUGS]
    source = project.write("bugs.cu", "\n".join([*lines, "}"]))
    project.cc(source, "-arch=sm_90", "-lineinfo", "-g", "-o", "bugs")
    return project


def check(project, *words, status=1):
    result = project.lanewise("check", "--json", "found.json", *words, status=status)
    return json.loads((project / "found.json").read_text()), result


@pytest.mark.parametrize("path", BUGS, ids=lambda path: path.stem)
def test_finds_the_bug_at_its_lines_and_nothing_else(bugs, path):
    expected = {
        (match[1], str(path), number)
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (match := re.search(r"// expect: (\S+)", line))
    }
    found, _ = check(bugs, "./bugs", "--", path.stem, status=int(path.stem != "leak"))
    assert expected and expected == {
        (finding["kind"], side.get("file"), side.get("line"))
        for finding in found["findings"]
        for side in filter(None, (finding, finding["other"]))
    }


@pytest.mark.parametrize("arguments", [[], ["with a callback"]])
def test_correct_ordering_gives_no_finding(project, arguments):
    words = str(HERE / "correct.cu"), "-arch=sm_90", "--", *arguments
    found, result = check(project, *words, status=0)
    assert found["findings"] == []
    assert result.stdout == "240 3200 1 7\n"


def test_reads_that_the_compiler_makes_early_give_no_finding(project):
    assert check(project, str(HERE / "read_early.cu"), status=0)[0]["findings"] == []


def test_a_launch_is_placed_although_its_arguments_make_calls(project):
    source = """__device__ int values[4];
    __global__ void k(void*) { values[threadIdx.x] += 1, values[0] += threadIdx.x; }
    void* fresh() { void* p; cudaMalloc(&p, 4); return p; }
    int main() { k<<<1, 2>>>(fresh()); cudaDeviceReset(); }"""
    (finding,) = check(project, project.write("a.cu", source))[0]["findings"]
    assert (finding["kind"], finding["launch"]["line"]) == ("race", 4)
    assert finding["memory"]["description"] == "the variable `values`"


def test_a_killed_program_names_its_running_kernel_and_no_leak(project):
    source = """#include <signal.h>
    __global__ void spin(volatile int* word) { *word = 1; while (*word) {} }
    int main() {
      volatile int* word;
      cudaMallocManaged(&word, 4), *word = 0, spin<<<1, 1>>>(word);
      while (!*word) {}
      raise(SIGTERM);
    }"""
    (finding,) = check(project, project.write("a.cu", source), status=143)[0]["findings"]
    assert (finding["kind"], finding["kernel"]) == ("incomplete", "spin")


def test_a_tool_that_cannot_start_stops_the_program(bugs):
    done = bugs.run("./bugs", "leak", env={"LANEWISE_TOOL": "other"}, status=1)
    assert "not one of check, profile" in done.stderr


def test_system_calls_work_on_memory_that_a_kernel_has_part_of(project):
    found, result = check(project, str(HERE / "system_calls.cu"), status=0)
    assert (found["findings"], result.stdout) == ([], "done\n")


def test_a_finding_names_the_thread_and_the_allocation(bugs):
    found, result = check(bugs, "./bugs", "--", "global_off_by_one")
    (finding,) = found["findings"]
    assert (finding["block"], finding["thread"]) == ([2, 0, 0], [0, 0, 0])
    assert finding["kernel"] == "global_off_by_one::fill"
    assert (finding["memory"]["size"], finding["memory"]["offset"]) == (1024, 1024)
    assert "cudaMalloc(" in finding["memory"]["made"]["source"]
    assert "fill<<<" in finding["launch"]["source"]
    assert "if (i <= n) p[i] = i;" in result.stderr


def test_sarif_has_both_sides_of_a_race(bugs):
    check(bugs, "--sarif=found.sarif", "./bugs", "--", RACE.stem)
    (run,) = json.loads((bugs / "found.sarif").read_text())["runs"]
    (result,) = run["results"]
    places = [each["physicalLocation"] for each in result["locations"] + result["relatedLocations"]]
    assert {place["region"]["startLine"] for place in places} == {3, 4}
    assert places[0]["artifactLocation"]["uri"] == RACE.as_uri()
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("race *::reverse", 0),
        (f"\ufeff* {RACE.name}:4  # known\r\n", 0),
        ("race other.cu", 1),
        ("leak", 1),
    ],
)
def test_a_file_suppresses_what_it_names(bugs, rule, status):
    known = bugs.write("known.txt", rule)
    found, _ = check(bugs, "--suppress", known, "./bugs", "--", RACE.stem, status=status)
    assert found["suppressed"] == 1 - status


def test_a_comment_suppresses_and_the_status_is_the_programs(project):
    text = RACE.read_text().replace("expect: race", "lanewise: ignore race", 1)
    source = project.write("a ü.cu", text.replace("cudaFree(p);", "cudaFree(p); return 3;"))
    assert check(project, source, status=3)[0]["suppressed"] == 1


def test_checks_can_be_chosen(bugs):
    assert not check(bugs, "--only", "memory", "./bugs", "--", RACE.stem, status=0)[0]["findings"]
    assert check(bugs, "--skip", "races", "./bugs", "--", "shared_into_next")[0]["findings"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--only", "speed", "a.cu"], "there is no check `speed`"),
        (["a.cu", "--json"], "`--json` needs a value"),
        (["--suppress", "known.txt", "a.cu"], "known.txt:2: error: `rase` is no kind"),
    ],
)
def test_bad_options_are_explained(project, words, message):
    project.write("known.txt", "leak\nrase\n")
    assert message in project.lanewise("check", *words, status=1).stderr


def test_a_host_race_inside_the_c_library_is_placed_at_the_call(project):
    source = """#include <cstring>
void refill(char *p, int size) {
  memset(p, 1, size);
}
int main(int count, char **) {
  char *host, *device;
  cudaMallocHost(&host, 1024), cudaMalloc(&device, 1024);
  cudaMemcpyAsync(device, host, 1024, cudaMemcpyHostToDevice);
  refill(host, 1024 * count);
  cudaDeviceReset();
}"""
    found, _ = check(project, project.write("a.cu", source))
    assert [(each["kind"], each["line"]) for each in found["findings"]] == [("host-race", 3)]
