"""Times `lanewise as` beside ptxas, on kernels of several shapes.

python tools/sass/compile_time.py 5000 50000 [--shapes branchy] [--runs 5] [--keep FOLDER]

Some shapes are generated here. The others are clang's output for `shapes.cu`.
"""

from __future__ import annotations

import argparse
import random
import re
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

_HEAD = """.version 8.0
.target sm_90
.address_size 64
.entry k(.param .u64 data) {{
.reg .f32 f<{0}>; .reg .b32 r<{0}>; .reg .pred p<{0}>; .reg .b64 a, b;
ld.param.u64 a, [data]; cvta.to.global.u64 a, a; mov.u32 r0, %tid.x; mad.wide.u32 a, r0, 4, a;
"""
_INTEGERS, _MOST_DEPTH = 12, 4


class Kernel:
    """Each statement reads the latest values, the oldest of them most of all, so little is dead."""

    def __init__(self, live: int) -> None:
        self.random, self.count = random.Random(live), live
        self.floats, self.integers = [f"f{n + 1}" for n in range(live)], ["r0"] * _INTEGERS
        self.lines = [f"ld.global.f32 f{n + 1}, [a+{n * 512}];" for n in range(live)]
        self.overwrites = False  # so that values meet in phis

    def fresh(self, letter: str) -> str:
        self.count += 1
        return f"{letter}{self.count}"

    def result(self, values: list[str]) -> str:
        oldest = values.pop(0)
        values.append(oldest if self.overwrites and oldest != "r0" else self.fresh(oldest[0]))
        return values[-1]

    def test(self) -> str:
        name, value = self.fresh("p"), self.random.choice(self.integers)
        self.lines.append(f"setp.lt.s32 {name}, {value}, {self.count};")
        return name

    def statement(self) -> None:
        pick, floats, integers = self.random.choice, self.floats, self.integers
        kind, place = self.random.random(), f"[a+{self.random.randrange(9999) * 128}]"
        sources = {"f": floats[0], "g": pick(floats), "h": pick(floats)}
        sources |= {"i": integers[0], "j": pick(integers)}
        if kind < 0.45:
            line = f"fma.rn.f32 {self.result(floats)}, {{f}}, {{g}}, {{h}};"
        elif kind < 0.55:
            line = f"ld.global.f32 {self.result(floats)}, {place};"
        elif kind < 0.6:
            line = f"st.global.f32 {place}, {{g}};"
        elif kind < 0.85:
            name = pick(["add.s32", "xor.b32", "mul.lo.s32", "min.s32"])
            line = f"{name} {self.result(integers)}, {{i}}, {{j}};"
        elif kind < 0.9:
            line = f"cvt.rzi.s32.f32 {self.result(integers)}, {{g}};"
        elif kind < 0.95:
            line = f"cvt.rn.f32.s32 {self.result(floats)}, {{j}};"
        else:
            line = f"selp.f32 {self.result(floats)}, {{f}}, {{g}}, {self.test()};"
        self.lines.append(line.format(**sources))

    def run(self, least: int, most: int) -> None:
        for _ in range(self.random.randint(least, most)):
            self.statement()

    def branch(self, depth: int = 1) -> None:
        self.overwrites, other, end = True, self.fresh("L"), self.fresh("L")
        self.lines.append(f"@{self.test()} bra {other};")
        for ending in (f"bra {end}; {other}:", f"{end}:"):
            self.run(2, 16)
            if depth < _MOST_DEPTH and self.random.random() < 0.4:
                self.branch(depth + 1)
            self.lines.append(ending)

    def loop(self) -> None:
        self.overwrites, start, turn, more = True, *map(self.fresh, "Lrp")
        end = self.random.choice(["4", "64", self.integers[0]])
        self.lines += [f"mov.b32 {turn}, 0;", f"{start}: mad.wide.u32 b, {turn}, 4096, a;"]
        self.lines.append(f"ld.global.f32 {self.result(self.floats)}, [b];")
        self.run(4, 40)
        self.lines += [f"add.s32 {turn}, {turn}, 1;", f"setp.lt.s32 {more}, {turn}, {end};"]
        self.lines.append(f"@{more} bra {start};")
        self.run(20, 60)


# The floats that are live, and what is repeated.
SHAPES: dict[str, tuple[int, Callable[[Kernel], None]]] = {
    "straight": (24, Kernel.statement),
    "branchy": (24, Kernel.branch),
    "loops": (24, Kernel.loop),
    "spilling": (600, Kernel.statement),
}


COMPILED_SHAPES = ("hashing", "trees", "library", "tiles", "interpreter")
_STATEMENT = re.compile(r"(?m)^\s+[a-z@].*;")
_TRIAL_STEPS = 8


def compiled(shape: str, steps: int) -> str:
    source = Path(__file__).with_name("shapes.cu")
    options = "-ptx", "-O3", "-std=c++20", "-arch=sm_90", f"-DSHAPE={shape}", f"-DSTEPS={steps}"
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["lanewise", "cc", *options, source, "-o", f"{scratch}/k.ptx"], check=True)
        return Path(scratch, "k.ptx").read_text()


def generate(shape: str, size: int) -> str:
    if shape in COMPILED_SHAPES:
        few, more = (len(_STATEMENT.findall(compiled(shape, n * _TRIAL_STEPS))) for n in (1, 2))
        return compiled(shape, max(round(_TRIAL_STEPS * (1 + (size - few) / (more - few))), 1))
    live, step = SHAPES[shape]
    kernel = Kernel(live)
    while len(kernel.lines) + live < size:
        step(kernel)
    kernel.lines += (f"st.global.f32 [a+{n * 512}], {f};" for n, f in enumerate(kernel.floats))
    return _HEAD.format(kernel.count + 1) + "\n".join(kernel.lines) + "\n}\n"


def cpu_seconds(*command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*command, "-arch=sm_90", "-o", "/dev/null"], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    shapes = [*SHAPES, *COMPILED_SHAPES]
    parser.add_argument("sizes", nargs="+", type=int, help="in statements")
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=shapes)
    parser.add_argument("--runs", type=int, default=5, help="of which the best counts")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the kernels here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            for shape in options.shapes:
                path = (options.keep or Path(scratch)) / f"{shape}{size}.ptx"
                path.write_text(generate(shape, size))
                runs = [
                    (cpu_seconds("lanewise", "as", str(path)), cpu_seconds("ptxas", str(path)))
                    for _ in range(options.runs)
                ]
                ours, theirs = map(min, zip(*runs, strict=True))
                print(f"{shape} {size}: {ours:.2f} s, ptxas {theirs:.2f} s, {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
