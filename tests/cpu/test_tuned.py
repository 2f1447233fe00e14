"""The passes for large launches, against the host's results or known ones."""

from pathlib import Path

import pytest

from lanewise.cpu import target
from lanewise.native import host

USABLE = [isa.name for isa in target.INSTRUCTION_SETS if isa.needs <= host.features()]


@pytest.mark.parametrize(
    ("width", "isa"), [(1, USABLE[0]), (8, USABLE[-1]), *zip((64, 16), USABLE[:-1], strict=False)]
)
@pytest.mark.parametrize(("name", "count"), [("tuned.cu", 32), ("corners.cu", 8)])
def test_results_are_right(project, name, count, width, isa):
    settings = {"LANEWISE_WIDTH": str(width), "LANEWISE_ISA": isa, "LANEWISE_VERIFY": "1"}
    source = str(Path(__file__).with_name(name))
    output = project.lanewise("run", source, "-Xcompiler", "-fwrapv", env=settings).stdout
    assert [line.split()[-1] for line in output.splitlines()] == ["agrees"] * count, output


def test_code_improves_with_use(project):
    project.write(
        "main.cu",
        r"""
        #include <cstdio>
        __global__ void count_up(int* counts) { counts[blockIdx.x * 256 + threadIdx.x] += 1; }
        int main(int argc, char**) {
          int* counts;
          cudaMallocManaged(&counts, 4096 * 4);
          for (int i = 0; i < (argc > 1 ? 20 : 2); i++) count_up<<<16, 256>>>(counts);
          cudaDeviceSynchronize();
          printf("%d\n", counts[4095]);
        }""",
    )
    project.cc("main.cu")
    dumping = {"LANEWISE_DUMP": "accesses"}
    brief, long = (project.run("./a.out", *more, env=dumping) for more in ([], ["long"]))
    assert (brief.stdout, long.stdout) == ("2\n", "20\n")
    assert brief.stderr.count("lanes") == 1 and "unchecked" not in brief.stderr
    assert long.stderr.count("lanes") == 2 and "unchecked" in long.stderr
