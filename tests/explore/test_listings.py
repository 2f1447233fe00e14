"""What each kind of input shows, and how its layers are linked."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lanewise.errors import CompileError, LanewiseError
from lanewise.tools.explore import facts, flow, names
from lanewise.tools.explore.api import explore
from lanewise.tools.explore.build import build

EXAMPLES = Path(__file__).parents[2] / "examples"


def row(listing, text):
    return next(each for each in listing.rows if text in each.text)


def chain(each):
    return [(Path(spot.file).name, spot.line) for spot in each.origin]


def test_links_pass_through_inlining_and_reach_the_machine_code(built):
    scale = built.kernels[0]
    fused = row(scale.ptx, "fma.rn.f32")
    assert chain(fused) == [("helpers.cuh", 6), ("kernels.cu", 6)]
    (word,) = (x for x in scale.sass.rows if x.partner == scale.ptx.rows.index(fused))
    assert "FFMA" in word.text and word.origin == fused.origin
    partners = {"SR_TID.X": "%tid.x", "LDG": "ld.global", "STG": "st.global", "MUFU": "div.rn"}
    for machine, portable in partners.items():
        assert portable in scale.ptx.rows[row(scale.sass, machine).partner].text


def test_it_shows_the_code_that_cc_and_as_make(built, folder, project):
    project.cc("-ptx", "-lineinfo", folder / "kernels.cu", "-o", "k.ptx")
    project.lanewise("as", "k.ptx", "-arch", "sm_90", "-o", "k.cubin")
    texts, words = build([str(project / "k.ptx")]), build([str(project / "k.cubin")])
    for shown, text, code in zip(built.kernels, texts.kernels, words.kernels, strict=True):
        assert [x.text for x in shown.ptx.rows if x.kind] == [
            x.text for x in text.ptx.rows if x.kind
        ]
        assert [x.word for x in shown.sass.rows] == [x.word for x in code.sass.rows]
        assert code.ptx.absence and "-lineinfo" in code.source.absence
        assert (code.resources.shared, code.resources.most_threads) == (
            shown.resources.shared,
            shown.resources.most_threads,
        )


def test_resources(built):
    total = built.kernels[1]
    assert names.title(total.symbol) == "total<128>"
    figures = facts.headlines(total)
    assert (figures["shared"], figures["runs on"]) == ("512 B", "sm_75 and later")
    assert figures["occupancy at 128 threads"] == "100%"
    assert [each.threads for each in facts.occupancies(total)] == [32, 64, 96, 128]
    assert (total.ptx.mix["memory"], total.ptx.mix["cooperation"]) == (4, 1)


def test_a_binary_shows_its_own_machine_code(folder, project):
    flags = ["-lineinfo", "-arch=compute_80", "-code=sm_86,compute_80", "-Xptxas", "-O0", "--sass"]
    project.cc(folder / "kernels.cu", *flags, "-o", "program")
    (kernel,) = build([str(project / "program")], ["scale"]).kernels
    assert kernel.sass.caption == "sm_86" and "source lines only" in kernel.sass.notes[0]
    assert chain(row(kernel.sass, "STG")) == [("kernels.cu", 6)]
    ways = {generation.sm: verdict.runs_from for generation, verdict in facts.verdicts(kernel)}
    assert (ways[75], ways[80], ways[86], ways[90]) == ("", "PTX", "machine code", "PTX")


def test_sass_text_is_its_own_source():
    (kernel,) = build([str(EXAMPLES / "collatz.sass")]).kernels
    source = {each.origin[0]: each.text for each in kernel.source.rows}
    for each in kernel.sass.rows:
        if not each.is_noise:
            assert (
                next(x.text for x in each.tokens if x.style == "keyword") in source[each.origin[0]]
            )


def test_relocatable_files_are_linked(tmp_path):
    (main := tmp_path / "main.cu").write_text(
        "__device__ int twice(int);\n__global__ void k(int* p) { *p = twice(*p); }"
    )
    (other := tmp_path / "other.cu").write_text("__device__ int twice(int x) { return x * 77; }")
    (kernel,) = build([str(main), str(other), "-rdc=true"]).kernels
    assert chain(row(kernel.sass, "0x4d")) == [("other.cu", 1)]
    assert chain(kernel.ptx.rows[row(kernel.ptx, "call.uni").target]) == [("other.cu", 1)]
    alone = build([str(main), "-rdc=true"])
    assert "`twice(int)`" in alone.warnings and "not defined" in alone.kernels[0].sass.absence
    (function,) = build([str(other)]).kernels
    assert not function.is_kernel and row(function.ptx, "77") and function.sass.absence


def test_a_refused_kernel_says_why_and_spares_the_others(of_ptx):
    refused = ".entry odd()\n{\n.reg .b32 x;\nmov.u32 x, %pm0;\nst.local.u32 [0], x;\n}\n"
    odd, plain = of_ptx("st.global.u32 [%rd1], 1;", head=refused).kernels
    assert "`%pm0`" in odd.sass.absence and odd.ptx.rows and not odd.sass.rows
    assert row(plain.sass, "STG") and "pm0" not in "".join(x.text for x in plain.ptx.rows)


def test_inlined_at_as_nvcc_writes_it(of_ptx, tmp_path):
    body = """.loc 1 9 1
        .loc 2 5 1, function_name $a, inlined_at 1 9 1
        .loc 2 2 1, function_name $b, inlined_at 2 5 1
        st.global.u32 [%rd1], 1;"""
    (kernel,) = of_ptx(body, head='.file 1 "/gone/a.cu"\n.file 2 "/gone/b.h"\n').kernels
    assert chain(row(kernel.sass, "STG")) == [("b.h", 2), ("b.h", 5), ("a.cu", 9)]
    assert "/gone/a.cu" in kernel.source.absence


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_an_object_from_nvcc(folder, tmp_path):
    for name in "kernels.cu", "helpers.cuh":
        shutil.copy(folder / name, tmp_path)
    command = ["nvcc", "-arch=sm_90", "-lineinfo", "-fatbin", "kernels.cu", "-o", "k.fatbin"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (kernel,) = build([str(tmp_path / "k.fatbin")], ["scale"]).kernels
    assert chain(row(kernel.ptx, "fma.rn")) == [("helpers.cuh", 6), ("kernels.cu", 6)]
    assert chain(row(kernel.sass, "STG")) == [("kernels.cu", 6)]
    assert not any("textbooks" in remark for x in kernel.ptx.rows for remark in x.remarks)


def test_blocks_and_writers(of_ptx):
    body = """mov.u32 %r1, 0;
        again: add.u32 %r1, %r1, 1;
        setp.lt.u32 %p1, %r1, 9;
        @%p1 bra again;
        @%p1 mov.u32 %r1, 5;
        st.global.u32 [%rd1], %r1;"""
    rows = of_ptx(body).kernels[0].ptx.rows
    assert [block.successors for block in flow.blocks_of(rows)] == [[1], [1, 2], []]
    at = {each.text.strip().split(",")[0]: index for index, each in enumerate(rows)}
    start, step, patch = at["mov.u32 %r1"], at["again: add.u32 %r1"], at["@%p1 mov.u32 %r1"]
    assert rows[step].writers == ((start, step),)
    assert rows[at["st.global.u32 [%rd1]"]].writers[1] == (step, patch)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp949"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    text = "// 안녕\r\n__global__ void k(int* p) {\r\n  *p = 7;\r\n}"
    (path := tmp_path / "k.cu").write_bytes(text.encode(encoding))
    (kernel,) = build([str(path)]).kernels
    assert [x.text for x in kernel.source.rows[1:]] == text.split("\r\n")[1:]
    assert chain(row(kernel.sass, "STG")) == [("k.cu", 3)]
    assert (kernel.source.rows[0].text == "// 안녕") == (encoding != "cp949")


def test_ptx_on_one_line(tmp_path):
    (path := tmp_path / "k.ptx").write_text(
        ".version 8.0 .target sm_90 .address_size 64 .entry k() { .reg .b32 x; mov.b32 x, 1; ret; }"
    )
    (line,) = build([str(path)]).kernels[0].ptx.rows
    assert "a copy of `1`" in line.summary and "Return" in line.summary


def test_text_stands_for_a_file(folder):
    name, text = str(folder / "cell.cu"), '#include "helpers.cuh"\n'
    page = explore(
        [name], ["-DN=2"], text=text + "__global__ void k(float* p) { *p = square(p[N]); }"
    )
    assert "cell.cu" in page and "FMUL" in page and not re.search(r'"name":"[^"]*text.cu', page)
    with pytest.raises(CompileError, match=r"cell\.cu:2:\d+: error"):
        explore([name], text=text + "nonsense;")


@pytest.mark.parametrize(
    ("name", "contents", "words", "message"),
    [
        ("k.cu", "", [], "no kernel and no device function"),
        ("k.cu", "__global__ void k() {}", ["-ptx"], "use `lanewise cc`"),
        ("k.ptx", ".version 8.0\n.target sm_90\n.entry k() { mud; }", [], r"k\.ptx:3:14: error"),
        ("k.sass", ".target sm_90\n.kernel k\nFOO;", [], r"k\.sass:3: error"),
        ("k.cubin", "\x7fELF and then nothing", [], r"k\.cubin: "),
        ("k.txt", "hello", [], "unknown kind of file"),
    ],
)
def test_bad_input(tmp_path, name, contents, words, message):
    (path := tmp_path / name).write_text(contents)
    with pytest.raises(LanewiseError, match=message):
        build([str(path), *words])
