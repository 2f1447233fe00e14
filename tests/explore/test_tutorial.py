"""Saves the tutorial's files, runs its commands, and compares what they print."""

import re
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
FAILING = ("./ampere", "lanewise run main.cu blend.cu")


def normal(text):
    """Registers and addresses are the compiler's to choose."""
    text = re.sub(r"(%r|%rd|%p|\bR)(\d+|<\d+>)", r"\1#", text)
    text = re.sub(r"\b0[0-9a-f]{2}0\b", "#", text).replace(".reuse", "")
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip())


def pattern_of(expected):
    lines = normal(expected).splitlines()
    return "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in lines
    )


def test_the_tutorial_does_what_it_says(project):
    project.lanewise("run", project.write("first.cu", "int main() {}"))  # which prints a notice
    blocks = re.findall(r"(?ms)^```(cpp|console)\n(.*?)^```", TUTORIAL.read_text())
    commands = 0
    for language, text in blocks:
        if language == "cpp":
            project.write(text.split()[1], text)
            continue
        for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$\n].*\n)*)", text):
            no_display = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "LANEWISE_DEVICE": "cpu"}
            status = int(command in FAILING)
            done = project.run("sh", "-c", f"({command}) 2>&1", status=status, env=no_display)
            assert re.fullmatch(pattern_of(expected), normal(done.stdout)), (command, done.stdout)
            commands += 1
    assert commands == TUTORIAL.read_text().count("\n$ ")
    linked = project.lanewise("explore", "main.cu", "blend.cu", "-rdc=true", "--text").stdout
    assert "call" in linked and "FFMA" in linked and "CALL" not in linked
