"""Builds the cubins that the encoding tables are derived from and measured on.

    python tools/sass/corpus.py FOLDER [TARGET...]

The sources are open: this repository's programs and benchmarks, CUB and Thrust as they use them,
and generated PTX that holds every instruction. nvcc and ptxas compile them; what exists is kept.
"""

import random
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from lanewise.ptx.forms import forms, opcodes, register_type, spell
from lanewise.ptx.table import Form, Slot

ROOT = Path(__file__).parents[2]
TARGETS = ["sm_90a", "sm_80", "sm_86", "sm_89", "sm_75"]
# These are also built for debugging and as relocatable code, which brings other instructions.
VARIED = ["calls", "control_flow", "address_spaces", "warp_collectives", "symbols", "atomics"]
VARIED += ["math_library", "cooperative_groups", "tensor_cores"]
FORMS_AN_OPCODE, STATEMENTS_A_KERNEL = 60, 4
RECORDED = ["warpgroup_products", "bulk_copies", "tensor_copies", "point_samples"]
CASES_A_FAMILY = 120
_CONTROL = {"bra", "brx", "call", "ret", "exit"}


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def build_programs(folder: Path, target: str) -> None:
    sources = [*ROOT.glob("benchmarks/*.cu"), *ROOT.glob("tests/programs/*/*.cu")]
    sources += Path(__file__).parent.glob("*.cu")
    for source in sorted(sources):
        cubin = folder / target / f"{source.parent.name}-{source.stem}.cubin"
        # The front end is slow, so targets share PTX where they can.
        virtual = "compute_90a" if int(re.findall(r"\d+", target)[0]) >= 90 else "compute_80"
        ptx = folder / "ptx" / f"{cubin.stem}.compute_90a.ptx"
        for arch in dict.fromkeys(["compute_90a", virtual, "compute_" + target[3:]]):
            ptx = ptx.with_name(f"{cubin.stem}.{arch}.ptx")
            if not ptx.exists():
                ptx.touch()
                flags = ["-ptx", "-std=c++17", "--extended-lambda", "-w", f"-arch={arch}"]
                succeeds("nvcc", *flags, source, "-o", ptx)
            text = re.sub(r"(?m)^\.target \w+", f".target {target}", ptx.read_text("latin-1"))
            if cubin.exists() or (text and not assemble(text, target, cubin)):
                break
        variants = ["-O0", "-c"] * (source.stem in VARIED)
        variants += ["-O1"] * (target == "sm_90a" and source.is_relative_to(ROOT / "tests"))
        for flag in variants if cubin.exists() else ():
            if not (variant := cubin.with_stem(cubin.stem + flag)).exists():
                assemble(text, target, variant, flag)


def assemble(text: str, target: str, cubin: Path, *flags: str) -> str:
    """ptxas's complaints, if it fails."""
    source = cubin.with_suffix(".ptx")
    source.write_text(text, "latin-1")
    command = ["ptxas", f"-arch={target}", *flags, str(source), "-o", str(cubin)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    source.unlink()
    return (result.stderr or "crashed") if result.returncode else ""


def sample_forms(opcode: str, target: str, rng: random.Random) -> list[Form]:
    """Some of an opcode's forms, among them each of its modifiers."""
    every = list(forms(opcode, (9, 0), target))
    rng.shuffle(every)
    first_with = {word: form for form in every for word in form.modifiers if word[:3] != "m64"}
    count = FORMS_AN_OPCODE * (6 if opcode in ("cvt", "ld", "st", "atom", "mma") else 1)
    return [*first_with.values(), *(every * 6)[:count]]


def statement(form: Form, rng: random.Random) -> str:
    """One line: the form, with sources that are loaded, uniform or constant, and results stored."""
    before: list[str] = []
    after: list[str] = []
    uniform = rng.choice([0, 0, 0.5, 1])

    def operand(slot: Slot, index: int) -> str:
        if slot.kind == "constant":
            return str(rng.choice(slot.values) if slot.values else 4)
        name, offset = f"v{len(before)}", 16 * rng.randrange(64)
        type = "b64" if slot.kind == "address" else register_type(slot.type)
        is_number = slot.kind == "source" and not slot.length and type in ("b32", "b64")
        if is_number and rng.random() < 0.15 and "x" not in slot.type and slot.type[0] in "usf":
            return rng.choice(["1.5", "-0.1"] if slot.type[0] == "f" else ["3", "16", "-7"])
        load = "ld.param.{} {}, [uniform+{}];"
        load = load if rng.random() < uniform else "ld.volatile.global.{} {}, [%in+{}];"
        before.append(f".reg .{type} {name};")
        if slot.kind == "destination":
            keep = f"@{name} st.global.b32 [%in], 1;"
            after.append(keep if type == "pred" else f"st.volatile.global.{type} [%in], {name};")
        if type == "pred":
            before.append(load.format("b32", "%t", offset) + f"setp.ne.b32 {name}, %t, 0;")
        elif slot.kind != "destination" or form.opcode == "wgmma":
            before.append(load.format(type, name, offset))
        return name

    text = spell(form, operand)
    return "{ " + " ".join([*before, "@%guard " * (rng.random() < 0.1) + text, *after]) + " }"


def module(name: str, target: str, statements: list[str]) -> Iterator[str]:
    yield from (".version 9.0", f".target {target}", ".address_size 64")
    for at in range(0, len(statements), STATEMENTS_A_KERNEL):
        yield f".entry {name}_{at}(.param .u64 base, .param .align 16 .b8 uniform[1024])"
        yield ".maxntid 128, 1, 1 {"
        yield ".reg .b64 %in; .reg .b32 %t; .reg .pred %guard; ld.param.u64 %in, [base];"
        yield "mov.u32 %t, %tid.x; mad.wide.u32 %in, %t, 16, %in; setp.lt.u32 %guard, %t, 9;"
        yield from statements[at : at + STATEMENTS_A_KERNEL]
        yield "ret; }"


def build_generated(folder: Path, target: str) -> None:
    for opcode in sorted(set(opcodes(target)) - _CONTROL):
        if (cubin := folder / target / f"generated-{opcode}.cubin").exists():
            continue
        rng = random.Random(opcode)
        statements = [statement(form, rng) for form in sample_forms(opcode, target, rng)]
        while statements:
            lines = list(module(opcode, target, statements))
            if not (complaints := assemble("\n".join(lines), target, cubin)):
                break
            refused = {lines[int(n) - 1] for n in re.findall(r"line (\d+); [ef]", complaints)}
            kept = [line for line in statements if line not in refused]
            statements = kept if len(kept) < len(statements) else statements[1::2]


def build_recorded(folder: Path) -> None:
    """The cases of tests/coop, which reach what only the H100 has. Each `wgmma` is done twice."""
    sys.path.insert(0, str(ROOT / "tests"))
    from coop.bench import module_text
    from coop.recording import cases

    for family in RECORDED:
        if (cubin := folder / "sm_90a" / f"recorded-{family}.cubin").exists():
            continue
        texts = list(dict.fromkeys(map(module_text, cases(family))))
        texts = random.Random(family).sample(texts, min(len(texts), CASES_A_FAMILY))
        head, entry, _ = texts[0].partition(".visible .entry run")
        kernels = (f"{entry}{at}{text.partition(entry)[2]}" for at, text in enumerate(texts))
        text = re.sub(r"wgmma\.mma_async[^;]*;", r"\g<0>\g<0>", head + "".join(kernels))
        assemble(text, "sm_90a", cubin)


def main(folder: str, *targets: str) -> None:
    for target in targets or TARGETS:
        for name in ("ptx", target):
            Path(folder, name).mkdir(parents=True, exist_ok=True)
        build_programs(Path(folder), target)
        build_generated(Path(folder), target)
        if target == "sm_90a":
            build_recorded(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
