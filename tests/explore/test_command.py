import re

import pytest

from lanewise.cli.explore import main
from lanewise.errors import LanewiseError

PTX = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k()\n{\nret;\n}\n"


@pytest.fixture
def explore(project, monkeypatch, capfd):
    """Runs the command in this process, and gives what it printed."""
    monkeypatch.chdir(project.folder)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    project.write("my k.ptx", PTX)

    def run(*words):
        assert main(list(map(str, words))) == 0
        return "".join(capfd.readouterr())

    return run


def test_it_opens_the_page_only_where_there_is_a_display(explore, project, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    assert "wrote my k.html" in explore("my k.ptx")
    monkeypatch.setenv("DISPLAY", ":7")
    explore("my k.ptx", "--no-open")
    assert explore("my k.ptx", "-o", "-").startswith("<!DOCTYPE html>")
    assert opened == []
    explore("my k.ptx", "-o=page.html")
    assert opened == [(project / "page.html").as_uri()]


def test_text_interleaves_the_layers(explore, folder):
    text = explore(folder / "kernels.cu", "--text", "--kernel", "scale")
    assert "total" not in text and "\x1b" not in text
    assert re.search(
        r"\n  .*helpers.cuh:6  return square\(a\) \+ b;\n +fma\.rn\.f32 .* FFMA ", text
    )


def test_a_diff_of_options(explore, folder):
    text = explore(folder / "kernels.cu", "--diff", "-arch=sm_80", "-arch=sm_90a -w", "--text")
    assert "- .target sm_80\n   + .target sm_90a" in text and "Source: the same" in text
    assert "runs on: sm_80 and later -> sm_90" in text and re.search(r"SASS: \d+ lines", text)
    assert "PTX: the same" in explore("--diff", "my k.ptx", "my k.ptx", "--text")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a .cu"),
        (["missing.cu"], "missing.cu"),
        (["my k.ptx", "-o"], "`-o` needs a value"),
        (["my k.ptx", "-o", "my k.ptx"], "would overwrite an input"),
        (["my k.ptx", "--diff", "-G"], "takes two files"),
        (["my k.ptx", "--diff", "'", ""], "cannot read"),
        (["my k.ptx", "--kernel", "j"], "no kernel named `j`\nhint: there are `k`"),
        (["my k.ptx", "--", "5"], "only with `--profile`"),
        (["my k.ptx", "--watch", "-o", "-"], "needs a file"),
    ],
)
def test_bad_command_lines(explore, words, message):
    with pytest.raises((LanewiseError, OSError), match=re.escape(message)):
        explore(*words)
