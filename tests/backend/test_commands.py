"""The ways to ask for machine code."""

import runpy
from pathlib import Path

from random_kernels.generator import generate

from lanewise.binary import cubin_reader, fatbin, lines
from lanewise.sass.backend import ptxas
from lanewise.sass.backend.machine import Reg
from lanewise.sass.backend.target import Options

KERNEL = "__global__ void k(int* p) {\n  p[threadIdx.x] += 1;\n}\n"
PTX = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\n%s\n}\n"


def kinds(project, *flags, source=KERNEL):
    done = project.cc("-fatbin", project.write("a.cu", source), *flags)
    images = fatbin.read((project / "a.fatbin").read_bytes())
    return [("PTX" if x.kind == fatbin.PTX else "cubin", x.sm) for x in images], done.stderr


def test_as_takes_ptxas_options(project):
    project.write("a.ptx", PTX % "ret;")
    report = project.lanewise("as", "-arch=sm_90", "-O2", "-v", "-maxrregcount=32", "a.ptx").stderr
    assert "k for sm_90" in report and "0 bytes spilled" in report
    assert cubin_reader.read((project / "a.cubin").read_bytes()).functions[0].name == "k"


def test_as_writes_nothing_for_what_it_cannot_compile(project):
    project.write("a.ptx", PTX % "pmevent 1;")
    assert "a.ptx:5: error" in project.lanewise("as", "a.ptx", status=1).stderr
    project.write("a.ptx", PTX % "ret;")
    assert "cannot become sm_80" in project.lanewise("as", "-arch=sm_80", "a.ptx", status=1).stderr
    assert "only for sm_80" in project.lanewise("as", "-arch=sm_100", "a.ptx", status=1).stderr
    assert not (project / "a.cubin").exists()


def test_the_same_ptx_gives_the_same_cubin(project):
    project.write("a.ptx", generate(7).ptx)
    for seed in "12":
        project.lanewise("as", "a.ptx", "-o", seed, env={"PYTHONHASHSEED": seed})
    assert (project / "1").read_bytes() == (project / "2").read_bytes()


def test_a_reordered_block_does_not_depend_on_where_objects_lie(monkeypatch):
    """With so many values live, the scheduler reorders the block to save registers."""
    shapes = runpy.run_path(str(Path(__file__).parents[2] / "tools/sass/compile_time.py"))
    text = shapes["generate"]("spilling", 1500)
    images = set()
    for seed in range(5):
        monkeypatch.setattr(Reg, "__hash__", lambda reg, seed=seed: hash((id(reg), seed)))
        images.add(ptxas.compile_text(text, "a.ptx", None, Options()).image)
    assert len(images) == 1


def test_machine_code_is_embedded_only_when_asked_for(project):
    assert kinds(project, "-arch=sm_90") == ([("PTX", 90)], "")
    assert kinds(project, "-arch=sm_90", "--sass") == ([("cubin", 90), ("PTX", 90)], "")
    assert kinds(project, "-gencode", "arch=compute_90,code=sm_90") == ([("cubin", 90)], "")
    found, note = kinds(project, "-gencode", "arch=compute_80,code=sm_86")
    assert found == [("cubin", 86)] and "has not been run on such a card" in note


def test_ptx_stands_in_for_what_the_back_end_lacks(project):
    source = '__global__ void k() { asm volatile("pmevent 1;"); }'
    found, note = kinds(project, "-gencode", "arch=compute_90,code=sm_90", source=source)
    assert found == [("PTX", 90)] and "`pmevent`" in note
    assert "`pmevent`" in project.cc("-cubin", "-arch=sm_90", "a.cu", status=1).stderr


def test_a_cubin_records_source_lines(project):
    project.cc("-cubin", "-arch=sm_90", "-lineinfo", project.write("a.cu", KERNEL))
    (places,) = lines.source_lines(cubin_reader.read((project / "a.cubin").read_bytes())).values()
    assert any(file.endswith("a.cu") and line == 2 for file, line in places.values())


def test_dump_compiles_ptx_and_says_so(project):
    project.cc("-fatbin", "-arch=sm_90", project.write("a.cu", KERNEL))
    done = project.lanewise("dump", "-sass", "a.fatbin")
    assert "STG.E" in done.stdout and "it has only PTX" in done.stderr


def test_forcing_machine_code_ignores_ptx(project):
    main = "int main() { k<<<1, 1>>>(0); return cudaGetLastError(); }"
    project.cc("-arch=sm_90", project.write("a.cu", KERNEL + main))
    assert "--sass" in project.run("./a.out", env={"LANEWISE_FORCE_SASS": "1"}, status=209).stderr
