"""Finds the manual's pages, and the commands and links in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md", "tests/*/*.md")
    for path in sorted(ROOT.glob(pattern))
}

_PROGRAM = (
    r"(\w+=\S+ )*(lanewise|python3?|pytest|pipx?|uv|cmake|make|ccache|g\+\+|mpiexec|nvcc"
    r"|micromamba|cd|echo|export|\.\w*/\S+|[\w/]+\.py)"
)
_IN_BLOCK = re.compile(rf"{_PROGRAM}( |$)|\w+=\$\(")
_IN_PROSE = re.compile(rf"(?!lanewise \w+( --?\w+)?$){_PROGRAM} ")  # more than a command's name
_FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
_PIECES = re.compile(r"(?m)^```\w*\n((?s:.*?))^```|((?:^    .*\n(?:\n(?=    ))?)+)|`([^`]+)`")


def blocks(text, language):
    return [code for name, code in _FENCED.findall(text) if name == language]


def commands(text):
    """Each command in order, with the output shown for it. Only those after a `$ ` have any."""
    found = {}
    for fenced, indented, span in _PIECES.findall(text):
        block = fenced or indented
        if _IN_PROSE.match(span := " ".join(span.split())):
            found.setdefault(span.replace(r"\|", "|"), "")
        elif block.lstrip().startswith("$ "):
            for session in re.split(r"(?m)^ *\$ ", block)[1:]:
                line, _, output = session.partition("\n")
                found[_bare(line)] = output
        else:
            found |= {line: "" for line in map(_bare, block.splitlines()) if _IN_BLOCK.match(line)}
    return found


def _bare(line):
    return re.sub(r"^- run: | +#.*", "", line.strip())


def links(text):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", _PIECES.sub("", text))


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", _FENCED.sub("", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
