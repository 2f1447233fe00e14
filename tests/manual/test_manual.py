"""Runs the commands of the manual and of each `--help`, and follows the manual's links.

A page's commands run in order, in a folder with `examples/`, the files of `samples.py` and those
that the page spells out. Output that the page shows is compared. The commands in NOT_RUN are only
checked: the files and modules that they name must exist, and their options must be known.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from manual import reading, samples
from manual.reading import PAGES, ROOT

from lanewise.api import reference
from lanewise.cli.main import COMMANDS
from lanewise.compiler.option_table import BY_SPELLING

NOT_RUN = {
    "installs packages": r"\b(pipx?|uv tool) install|^micromamba |aksetup|^\.ci/",
    "needs a GPU": r"LANEWISE_DEVICE=gpu|on_card\.py|backend\.compare",
    "needs a peer": r"\bnvcc -|compare\.py|--numba|^export |verdicts\.py|tools/sass/",
    "takes long": r"fuzz (?!show)|(check|fuzz|limits|tool_costs)\.py|pytest tests/|-O3 -arch",
    "rewrites a page or a header": r"fit_math\.py|> docs/",
    "has a test in tests/python": r"pytest --lanewise-check|mpicxx|mpiexec",
    "runs until it is stopped": r"--watch",
    "is a synopsis": r"\.\.\.|\b(FILE|COMMAND|STATEMENT)\b|^lanewise cc( -\S+){2}$",
}
FAILING = r"check reverse\.cu|CAPABILITY=8\.6|^\./ampere|run main\.cu blend\.cu$"
OUTSIDE_TOOLS = {"cmake", "make", "ccache", "g++"}
PYTEST_PLUGIN = "lanewise/python/pytest_plugin.py"
SCRIPTS_WITH_HELP = [
    str(path.relative_to(ROOT))
    for folder in ("benchmarks", "tests", "tools")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if re.search(r"(?m)^import argparse", path.read_text())
]


def why_not_run(command):
    return next((why for why, pattern in NOT_RUN.items() if re.search(pattern, command)), None)


SHOWN = {page: reading.commands(text) for page, text in PAGES.items()}
ONLY_CHECKED = [(page, x) for page in PAGES for x in SHOWN[page] if why_not_run(x)]


@pytest.fixture
def reader(project):
    """A reader's folder."""
    shutil.copytree(ROOT / "examples", project.folder, dirs_exist_ok=True)
    (project / "examples").symlink_to(ROOT / "examples")
    for name, text in samples.FILES.items():
        project.write(name, text)
    return project


_built = {}  # the files that each recipe made


def build_what_it_names(reader, text):
    for name, recipe in samples.BUILT.items():
        if re.search(rf"(?<!-o )(?<!> ){re.escape(name)}", text) and not (reader / name).exists():
            if name not in _built:
                before = set(reader.folder.iterdir())
                reader.run("sh", "-c", recipe)
                _built[name] = {x.name: x.read_bytes() for x in {*reader.folder.iterdir()} - before}
            for made, contents in _built[name].items():
                (reader / reader.write(made, contents)).chmod(0o755)


def run_all(reader, commands):
    environment = {
        "DISPLAY": "",
        "WAYLAND_DISPLAY": "",
        "LANEWISE_DEVICE": "cpu",
        "PYTHONPATH": str(ROOT / "tests"),
        "CCACHE_DIR": str(reader / "ccache"),
    }
    if lacking := [x for x in OUTSIDE_TOOLS & {*" ".join(commands).split()} if not shutil.which(x)]:
        pytest.skip(f"needs {', '.join(lacking)}")
    assignments = ""
    for command, shown in commands.items():
        if re.fullmatch(r"\w+=\$\(.*\)", command):
            assignments += f"{command} && "
            continue
        build_what_it_names(reader, command)
        line = f"({assignments}{command}) 2>&1"
        done = reader.run("bash", "-o", "pipefail", "-c", line, status=None, env=environment)
        assert done.returncode == bool(re.search(FAILING, command)), f"{command}\n{done.stdout}"
        if shown.strip():
            assert re.fullmatch(pattern_of(shown), normal(done.stdout)), f"{command}\n{done.stdout}"


def normal(output):
    """Registers and addresses are the compiler's to choose, and the first run has a notice."""
    output = re.sub(r"(%r|%rd|%p|\bR)(\d+|<\d+>)", r"\1#", output).replace(".reuse", "")
    output = re.sub(r"\b0[0-9a-f]{2}0\b|\b\d+(?= registers)", "#", output)
    lines = (" ".join(line.split()) for line in output.splitlines())
    return "".join(f"{line}\n" for line in lines if line and not line.endswith("happens once"))


def pattern_of(shown):
    return "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in normal(shown).splitlines()
    )


@pytest.mark.parametrize("page", [x for x in PAGES if not all(map(why_not_run, SHOWN[x]))])
def test_the_commands_of_a_page_run(reader, page):
    for source in reading.blocks(PAGES[page], "cpp"):
        reader.write(source.split()[1], source)  # it starts with its name, in a comment
    run_all(reader, {x: shown for x, shown in SHOWN[page].items() if not why_not_run(x)})


@pytest.mark.parametrize(
    "pages", ["python.md python-tools.md", "ptx.md", "check.md"], ids=lambda pages: pages.split()[0]
)
def test_the_python_of_a_page_runs(reader, pages):
    blocks = [x for page in pages.split() for x in reading.blocks(PAGES[f"docs/{page}"], "python")]
    code = "".join(x for x in blocks if not re.search(r"\(\.\.\.\)|^op\(", x))  # or mere excerpts
    build_what_it_names(reader, code)
    reader.run(sys.executable, "-c", code)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_each_help_has_examples_that_run(reader, command):
    text = reader.lanewise(*command.split(), "--help").stdout
    examples = re.findall(r"(?m)^  (.*)", text.partition("\nexamples:\n")[2])
    assert examples and all(x.startswith(f"lanewise {command}") for x in examples)
    run_all(reader, dict.fromkeys(examples, ""))


@pytest.mark.parametrize("script", SCRIPTS_WITH_HELP)
def test_the_help_of_each_script_has_an_example(script):
    """Its docstring is its help."""
    source = (ROOT / script).read_text()
    docstring = source.split('"""')[1]
    examples = reading.commands(f"```\n{docstring}\n```")
    assert "description=__doc__" in source and examples
    for example in examples:
        check_without_running(example, ROOT / script)


@pytest.mark.parametrize(
    ("page", "command"), ONLY_CHECKED, ids=[f"{why_not_run(x)}: {x}" for _, x in ONLY_CHECKED]
)
def test_a_command_that_is_not_run_names_what_exists(page, command):
    check_without_running(command, ROOT / page)


def check_without_running(command, shown_in):
    folders = [shown_in.parent, ROOT, ROOT / "tests", ROOT / "tests/ptx", ROOT / "src"]

    def find(name):
        paths = [folder / name for folder in folders if (folder / name).exists()]
        assert paths, f"{name} does not exist"
        return paths[0]

    for extras in re.findall(r"'\.\[(.*?)\]'", command):
        assert all(f"\n{x} = [" in find("pyproject.toml").read_text() for x in extras.split(","))
    for part in command.split(" && "):
        part = re.sub(r"^(\w+=\S+ )+|\.venv/bin/| (>+|-o|--json|-Xcompiler) \S+", "", part)
        part = re.sub(r"^python -m (\S+)", lambda x: x[1].replace(".", "/") + ".py", part)
        program, *words = shlex.split(part.removeprefix("python "))
        options = {word.partition("=")[0] for word in words if re.fullmatch(r"--?\w\S*", word)}
        if program == "cd":
            folders.insert(0, find(words[0]))
        elif program == "lanewise":
            source = find(f"lanewise/cli/{words[0]}.py").read_text()
            own = {word.partition("=")[0] for word in words[: [*words, "--"].index("--")]}
            for option in options & own - {*BY_SPELLING, "-O3"}:
                assert f"{option} " in source, option
        elif program.endswith(".py") or program.startswith(".ci/"):
            source = find(program).read_text()
            modes = [word for word in words[:1] if re.fullmatch("[a-z]+", word)]
            for word in [*options, *modes]:
                assert re.search(rf"(?<![\w-]){word}\b(?!-)", source), f"{program} lacks {word}"
        for option in options if "pytest" in part.split() else ():
            assert "lanewise" not in option or option in find(PYTEST_PLUGIN).read_text(), option
        for word in words:
            if re.fullmatch(r"\w[\w.-]*/[\w./-]+", word):
                find(word)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in reading.links(PAGES[page]):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in reading.anchors(target.read_text()), f"{name}#{anchor}"


def test_the_page_of_api_functions_is_current():
    assert PAGES["docs/api-functions.md"] == reference.page(ROOT / "tests/programs")


def test_the_readme_lists_every_page():
    linked = {name for name, _ in reading.links(PAGES["README.md"].partition("## Manual")[2])}
    assert {page for page in PAGES if Path(page).parent.name == "docs"} <= linked
