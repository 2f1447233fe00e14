"""Which GPUs a binary runs on, by the rules that the driver follows in choosing an image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lanewise.binary import cubin_reader, elf, fatbin


class Generation(NamedTuple):
    sm: int
    cards: str
    first_driver: int


GENERATIONS = [
    Generation(52, "Maxwell: GTX 900", 343),
    Generation(60, "Pascal: P100", 361),
    Generation(61, "Pascal: GTX 10", 367),
    Generation(70, "Volta: V100", 384),
    Generation(75, "Turing: T4, RTX 20", 410),
    Generation(80, "Ampere: A100", 450),
    Generation(86, "Ampere: A10, RTX 30", 455),
    Generation(89, "Ada: L4, RTX 40", 520),
    Generation(90, "Hopper: H100, H200", 520),
    Generation(100, "Blackwell: B200", 570),
    Generation(103, "Blackwell: B300", 580),
    Generation(120, "Blackwell: RTX 50", 570),
    Generation(121, "Blackwell: GB10", 580),
]
_OLDEST_IN_CUDA_13 = 75
# The first driver whose compiler reads each version of PTX.
_DRIVERS_FOR_PTX = {
    (major, minor): driver
    for major, drivers in {
        6: (384, 387, 396, 410, 418, 440),
        7: (450, 455, 460, 465, 470, 495, 510, 515, 520),
        8: (525, 530, 535, 545, 550, 555, 565, 570, 575),
        9: (580, 590),
    }.items()
    for minor, driver in enumerate(drivers)
}
_DRIVERS_FOR_TOOLKIT = {11: 450, 12: 525, 13: 580}
_UNKNOWN_DRIVER = 1000


class Offer(NamedTuple):
    """One image of a translation unit."""

    is_machine_code: bool
    sm: int
    target: str
    driver: int  # the first that can load it

    def suits(self, sm: int) -> bool:
        if self.target.endswith("a"):
            return sm == self.sm
        needs_family = self.is_machine_code or self.target.endswith("f")
        return sm >= self.sm and (not needs_family or sm // 10 == self.sm // 10)


def offers(images: Iterable[fatbin.Image]) -> list[Offer]:
    """Empty for a unit with no functions, such as the stub that a device link leaves."""
    found, has_code = [], False
    for image in images:
        if image.kind == fatbin.PTX:
            has_code |= b".entry" in image.data or b".func" in image.data
            older = min(_DRIVERS_FOR_PTX.values()) if image.version < (6, 0) else _UNKNOWN_DRIVER
            found.append(
                Offer(False, image.sm, image.target, _DRIVERS_FOR_PTX.get(image.version, older))
            )
        elif image.kind == fatbin.CUBIN:
            file = elf.read(image.data)
            has_code |= any(section.flags & elf.EXECUTE for section in file.sections)
            has_note = any(section.name == ".note.nv.cuinfo" for section in file.sections)
            toolkit = cubin_reader.read_target(file).toolkit // 10 if has_note else 0
            found.append(Offer(True, image.sm, image.target, _DRIVERS_FOR_TOOLKIT.get(toolkit, 0)))
    return found if has_code else []


def report(units: list[list[Offer]]) -> Iterator[str]:
    """The worst unit decides: one kernel without an image fails the program that launches it."""
    yield f"{'GPU':<8}{'Cards':<23}Runs"
    for generation in GENERATIONS:
        yield f"{f'sm_{generation.sm}':<8}{generation.cards:<23}{verdict(generation, units).text}"


class Verdict(NamedTuple):
    runs_from: str  # "machine code", "PTX", or "" if it does not run
    text: str


def verdict(generation: Generation, units: list[list[Offer]]) -> Verdict:
    sm = generation.sm
    suitable = [[offer for offer in unit if offer.suits(sm)] for unit in units]
    if missing := suitable.count([]):
        where = f" in {missing} of {len(units)} units" if missing < len(units) else ""
        toolkit = " (nvcc 12 or older)" if sm < _OLDEST_IN_CUDA_13 else ""
        flag = f"-gencode arch=compute_{sm},code=sm_{sm}"
        return Verdict("", f'fails with "no kernel image"{where}; add {flag}{toolkit}')
    chosen = [max(candidates) for candidates in suitable]
    compiled = [offer for offer in chosen if not offer.is_machine_code]
    driver = max(generation.first_driver, *(offer.driver for offer in chosen))
    since = f"driver {driver} or later"
    if driver == _UNKNOWN_DRIVER:
        since = f"a driver later than {max(_DRIVERS_FOR_PTX.values())}"
    targets = ", ".join(sorted({offer.target for offer in compiled or chosen}))
    if compiled:
        way = f"through the driver's compiler, from PTX for {targets}"
        return Verdict("PTX", f"{way}; needs {since}")
    return Verdict("machine code", f"from machine code for {targets}; needs {since}")
