import re
import shutil
import subprocess

import pytest

from lanewise.compiler import option_table, ptxas_options, targets
from lanewise.compiler.options import INPUT, UNKNOWN, Options
from lanewise.errors import LanewiseError


@pytest.mark.parametrize(
    ("words", "name", "values"),
    [
        (["-Ia", "-I", "b", "-I=c", "--include-path=d,e"], "include-path", [*"abcde"]),
        (
            ["-DA=1,B", r"-DC=1\,2", "-DF(x,y)=x", '-DS="a,b"'],
            "define-macro",
            ["A=1", "B", "C=1,2", "F(x,y)=x", 'S="a,b"'],
        ),
        (["-Xcompiler", "-fPIC,-Wall -g"], "compiler-options", ["-fPIC", "-Wall", "-g"]),
        (["-Xcompiler=-Wl,-z,now"], "compiler-options", ["-Wl,-z,now"]),
        (
            ["-Xcompiler=-fsanitize=address,undefined"],
            "compiler-options",
            ["-fsanitize=address,undefined"],
        ),
        (["-Xlinker", "-rpath,'/a b'"], "linker-options", ["-rpath", "/a b"]),
        (["-lm", "-lineinfo", "-lib", "-l", "z"], "library", ["m", "z"]),
        (["-isystem=a", "-isystem", "b", "-isystem/c"], "system-include", ["a", "b", "/c"]),
        (["-O2", "-O", "3"], "optimize", ["2", "3"]),
        (["-m64", "-t4", "a.cu", "-Xcudafe", "--x"], INPUT, ["a.cu"]),
        (
            ["-forward-unknown-opts", "-march=native", "-Werror", "-fPIC"],
            UNKNOWN,
            ["-march=native", "-Werror", "-fPIC"],
        ),
    ],
)
def test_spellings(words, name, values):
    assert Options(words).all(name) == values


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--use-fast-math"], "did you mean `--use_fast_math`"),
        (["-fopenmp"], "write `-Xcompiler -fopenmp`"),
        (["-optix-ir"], "`-optix-ir` is not supported"),
        (["-o"], "`-o` needs a value"),
        (["-rdc=yes"], "takes true, false"),
        (["-t", "many"], "takes a number"),
        (["-Xcompiler", "'"], "a quotation is never closed"),
        (["-ptx", "-lib"], "choose one of"),
    ],
)
def test_errors(words, message):
    with pytest.raises(LanewiseError, match=message):
        assert Options(words).phase


def test_options_files_and_the_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-Ilast")
    (tmp_path / "outer").write_bytes(b'\xef\xbb\xbf-I"a b"\r\n--options-file inner\r\n-Id')
    (tmp_path / "inner").write_text("-Ic")
    assert Options(["-optf", "outer"]).all("include-path") == ["a b", "c", "d", "last"]
    (tmp_path / "inner").write_text("-optf outer")
    with pytest.raises(LanewiseError, match="nest more than"):
        Options(["-optf", "outer"])


def test_options_for_the_driver_are_checked():
    words = ["-O2", "-v", "-dlcm", "cg", "--maxrregcount=32", "-Werror", "-warn-spills"]
    words += ["--preserve-relocs", "-split-compile", "4", "-pic=false"]
    code = ["-O2", "-dlcm=cg", "--maxrregcount=32"]
    assert ptxas_options.sort(words) == (code, ["-v", "-warn-spills"])
    with pytest.raises(LanewiseError, match="`-Xptxas -dlmc=cg` is not supported"):
        ptxas_options.sort(["-dlmc=cg"])


def select(line):
    options = Options(line.split())
    lists = options.all("gpu-code"), options.all("generate-code")
    selection = targets.select(options.last("gpu-architecture"), *lists, lambda: 86)
    return tuple(" ".join(map(str, part)) for part in selection[:2])


def test_targets():
    assert select("-arch=sm_90a") == ("90a", "")
    assert select("-arch native") == ("86", "")
    assert select("-arch=all-major") == ("75 80 90 100 110 120", "")
    assert select("-arch=compute_80 -code=sm_86,sm_90") == ("80", "80")
    both = "--generate-code=arch=compute_90,code=[compute_90,sm_90]"
    assert select(f"{both} -gencode arch=compute_75,code=sm_75") == ("75 90", "75")
    assert select('-gencode arch=compute_80,code="sm_80,compute_80"') == ("80", "")


def test_a_target_older_than_any_supported_card_means_the_oldest():
    assert select("-arch sm_13") == select("-arch=sm_35") == select("-arch=sm_50")


@pytest.mark.parametrize(
    "line",
    [
        "-arch=sm_36",
        "-arch=90",
        "-arch=sm_80a",
        "-code=sm_90",
        "-gencode sm_90",
        "-arch=compute_90 -code=sm_80",
    ],
)
def test_bad_targets(line):
    with pytest.raises(LanewiseError):
        select(line)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is the yardstick")
def test_the_table_has_every_option_of_nvcc():
    text = subprocess.run(["nvcc", "--help"], capture_output=True, text=True).stdout
    pairs = re.findall(r"^(--\S+).*\((-\S+)\) *$", text, re.MULTILINE)
    other_systems = re.compile(r"drive-prefix|cl-env|qpp")
    assert len(pairs) > 100
    for long, short in pairs:
        if not other_systems.search(long):
            assert option_table.BY_SPELLING[long] is option_table.BY_SPELLING[short]
