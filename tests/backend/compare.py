"""Runs our machine code beside the PTX that it came from, on whichever device is chosen.

From the `tests` folder, with `LANEWISE_DEVICE=gpu` for a card:

    python -m backend.compare random 0 5000 --jobs 16   # random kernels, a third with spills
    python -m backend.compare forms --jobs 16           # each instruction, against the recording
    python -m backend.compare units --jobs 16           # textures, copies, tensor cores: likewise
    python -m backend.compare operands --jobs 16        # each kind of operand in each place
"""

import argparse
import ctypes
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from backend.operands import STATEMENTS, case_for
from coop import recording as coop
from coop.bench import Bench
from isa import harness
from isa.cases import OPCODES, cases
from isa.verdict import digest, recording
from random_kernels.device import Device
from random_kernels.generator import generate

from lanewise.api import drivers
from lanewise.errors import CudaError, UnsupportedError
from lanewise.sass.backend.ptxas import compile_text
from lanewise.sass.backend.target import Options

_SHARES = 2  # of each family
SPILLING = Options(most_registers=24)


def options_for(seed):
    return SPILLING if seed % 3 == 0 else Options(level=0) if seed % 10 == 1 else Options()


def verdict_on(device, case, options, arch="sm_90a"):
    try:
        image, report = compile_text(case.ptx, "case", arch, options)
    except Exception as error:
        return repr(error)
    ours, theirs = device.run(case, image), device.run(case)
    if failures := [result for result in (ours, theirs) if isinstance(result, str)]:
        return ("ours: " if failures[0] is ours else "the PTX: ") + failures[0]
    if ours != theirs:
        at = (
            next(at for at, pair in enumerate(zip(ours, theirs, strict=True)) if len(set(pair)) > 1)
            & -8
        )
        return (
            f"at byte {at}, {ours[at : at + 8][::-1].hex()} for {theirs[at : at + 8][::-1].hex()}"
        )
    return "agrees" if " 0 bytes spilled" in report else "agrees, with spills"


def kernels(names):
    """The verdict on each random kernel's seed, or each statement's mixes of operands."""
    verdicts = []
    with Device() as device:
        for name in names:
            if isinstance(name, int):
                verdicts.append(verdict_on(device, generate(name), options_for(name)))
            else:
                verdicts.append(verdict_on(device, case_for(name), Options()))
            if not verdicts[-1].startswith("agrees"):
                print(f"{name}: {verdicts[-1]}", flush=True)
    return verdicts


class Compiling:
    """A driver that is given our machine code in place of each PTX module."""

    def __init__(self, cu):
        self._cu = cu

    def __getattr__(self, name):
        return getattr(self._cu, name)

    def cuModuleLoadData(self, address):
        output = compile_text(ctypes.string_at(address), "case", None, Options())
        return self._cu.cuModuleLoadData(output.image)


def replay(cu, batch):
    """Each case's verdict."""
    try:
        results = list(harness.run_batch(Compiling(cu), batch))
    except UnsupportedError:
        if len(batch) == 1:
            return [f"refused: {batch[0].statement}"]
        return [verdict for case in batch for verdict in replay(cu, [case])]
    exact = bool(drivers.nvidia())
    return [
        "agrees"
        if digest(case, outputs, exact) == recording()[case.statement][-exact]
        else f"wrong: {case.statement}"
        for case, outputs in results
    ]


def forms(opcode):
    cu, verdicts = harness.connect(drivers.address), []
    for batch in harness.batches(cases(opcode)):
        try:
            found = replay(cu, batch)
        except Exception as error:
            found = [f"{error!r}: {batch[0].statement}..."]
            if isinstance(error, CudaError):  # the context is lost
                print(*found, flush=True)
                return verdicts + found
        verdicts += found
        for verdict in found:
            if verdict != "agrees":
                print(verdict, flush=True)
    return verdicts


def unit_verdict(bench, case):
    try:
        found = coop.digest(bench.run(case))
    except UnsupportedError as refusal:
        return f"refused: {case.name}: {refusal}"
    return "agrees" if found == coop.recording()[case.name] else f"wrong: {case.name}"


def units(share):
    """Every so many cases of a family of tests/coop."""
    family, first, step = share
    bench, verdicts = Bench(Compiling(harness.connect(drivers.address))), []
    for case in coop.cases(family)[first::step]:
        try:
            verdicts.append(unit_verdict(bench, case))
        except CudaError as error:  # the context is lost
            print(f"{error!r}: {case.name}", flush=True)
            return [*verdicts, "failed"]
        if verdicts[-1] != "agrees":
            print(verdicts[-1], flush=True)
    return verdicts


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["random", "forms", "units", "operands"])
    parser.add_argument("which", nargs="*", help="the first seed and the end, opcodes, or families")
    parser.add_argument("--every", type=int, default=1, help="of units, run one case in so many")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.what == "forms":
        work, shares = forms, options.which or list(OPCODES)
    elif options.what == "units":
        families = options.which or [name for name in coop.FAMILIES if "bad" not in name]
        work, step = units, _SHARES * options.every
        shares = [
            (name, first * options.every, step) for name in families for first in range(_SHARES)
        ]
    else:
        names = range(*map(int, options.which)) if options.what == "random" else STATEMENTS
        work, shares = kernels, [names[job :: options.jobs] for job in range(options.jobs)]
    start = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(
        options.jobs, start, max_tasks_per_child=1 if work is units else None
    ) as pool:
        verdicts = [verdict for share in pool.map(work, shares) for verdict in share]
    agreeing = sum(verdict.startswith("agrees") for verdict in verdicts)
    spilling = verdicts.count("agrees, with spills")
    print(f"{agreeing} of {len(verdicts)} agree" + f", {spilling} with spills" * bool(spilling))
    return int(agreeing < len(verdicts))


if __name__ == "__main__":
    sys.exit(main())
