"""From what a process counted to figures for each kernel and line, and what to do about them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from ctypes import sizeof
from dataclasses import dataclass, field

from lanewise.cpu.probes.records import SECTOR_BYTES, Spot, Tally
from lanewise.device.hardware import WARP
from lanewise.tools.profile import card
from lanewise.tools.profile.counters import Sheet
from lanewise.tools.recording import Recording, recordings
from lanewise.tools.sources import Place, short_name

_ACCESSES = ("load", "store", "atomic")
_COSTS = {"global": "sectors", "local": "sectors", "shared": "wavefronts", "const": "wavefronts"}
_WORTH_SAYING = 1.5  # times the ideal


class Counts(Counter[str]):
    """By names such as `instructions`, `fp32` and `global_load_sectors`."""

    def of(self, space: str, what: str) -> int:
        return sum(self[f"{space}_{access}_{what}"] for access in _ACCESSES)

    @property
    def flops(self) -> int:
        return sum(self[unit] for unit in card.PEAKS)

    @property
    def active_lanes(self) -> float:
        return self["thread_instructions"] / (self["instructions"] or 1)

    @property
    def sectors_per_request(self) -> float:
        return self.of("global", "sectors") / (self.of("global", "requests") or 1)

    @property
    def bank_conflicts(self) -> int:
        return self.of("shared", "wavefronts") - self.of("shared", "ideal")

    @property
    def memory_bytes(self) -> int:
        """What must cross to device memory if caches were perfect within a launch."""
        return self["fresh_sectors"] * SECTOR_BYTES

    @property
    def seconds(self) -> dict[str, float]:
        """How long each part of the card would take at its peak."""
        sectors = self.of("global", "sectors") + self.of("local", "sectors")
        return {
            "device memory": self.memory_bytes / card.BANDWIDTH,
            "cache": sectors / card.SECTORS_A_CYCLE / card.CYCLES,
            "shared memory": self.of("shared", "wavefronts") / card.CYCLES,
            "floating point": sum(self[unit] / peak for unit, peak in card.PEAKS.items()),
            "instructions": self["instructions"] / card.ISSUED_A_CYCLE / card.CYCLES,
        }

    @property
    def weight(self) -> float:
        return sum(self.seconds.values())

    def advice(self) -> list[str]:
        def excess(space: str) -> float:
            return self.of(space, _COSTS[space]) / (self.of(space, "ideal") or 1)

        found = []
        if excess("global") >= _WORTH_SAYING:
            found.append(
                f"{excess('global'):.1f}x the sectors needed: give neighbours adjacent addresses"
            )
        if excess("shared") >= _WORTH_SAYING:
            found.append(
                f"{excess('shared'):.1f}-way bank conflicts: pad the rows, or swap the indexes"
            )
        if excess("const") >= _WORTH_SAYING:
            found.append(
                f"{excess('const'):.1f} constant addresses a warp, read in turn: use shared memory"
            )
        # Atomics on more bytes than their sectors hold must share words.
        room = self["global_atomic_sectors"] * SECTOR_BYTES
        if self["global_atomic_bytes"] >= _WORTH_SAYING * room > 0:
            found.append("lanes' atomics meet at one address: combine them in the block first")
        if self["floats_widened"] and self["fp64"]:
            found.append("a float is computed as a double: write `0.5f` for `0.5`, if that will do")
        if self.of("local", "requests"):
            found.append("local memory: an array fits in registers if its indexes are constants")
        if self["divergent_branches"] * 10 > self["branches"]:
            share = self["divergent_branches"] / self["branches"]
            found.append(f"{share:.0%} of branches diverge: give the threads of a warp like work")
        return found


@dataclass
class KernelProfile:
    """All the launches of a kernel with one block shape."""

    symbol: str
    block: tuple[int, int, int]
    registers: int | None
    launches: int = 0
    blocks: int = 0
    shared_bytes: int = 0
    lines: dict[Place, Counts] = field(default_factory=lambda: defaultdict(Counts))
    total: Counts = field(default_factory=Counts)

    @property
    def name(self) -> str:
        return short_name(self.symbol)

    @property
    def occupancy(self) -> tuple[float, str]:
        return card.occupancy(math.prod(self.block), self.registers, self.shared_bytes)

    @property
    def intensity(self) -> float | None:
        return self.total.flops / self.total.memory_bytes if self.total.memory_bytes else None

    @property
    def limiter(self) -> str:
        seconds = self.total.seconds
        return max(seconds, key=seconds.__getitem__)

    @property
    def bound(self) -> str:
        return "arithmetic" if self.limiter in ("floating point", "instructions") else "memory"

    @property
    def estimate(self) -> float:
        """Seconds, at the least."""
        return self.total.seconds[self.limiter]

    def worst_lines(self) -> list[tuple[Place, Counts]]:
        return sorted(self.lines.items(), key=lambda item: (-item[1].weight, item[0]))

    def advice(self) -> list[str]:
        found, (share, limit) = [], self.occupancy
        if self.blocks < card.MULTIPROCESSORS * self.launches:
            found.append(
                f"the grid has fewer blocks than the card's {card.MULTIPROCESSORS} multiprocessors"
            )
        if math.prod(self.block) % WARP:
            found.append(f"the block is no multiple of {WARP} threads, so some lanes always idle")
        if share < 0.5:
            found.append(f"few warps are resident to hide latency, because of the {limit}")
        return found

    def add(self, place: Place, name: str, amount: int) -> None:
        if amount:
            self.lines[place][name] += amount
            self.total[name] += amount


def _figures(spot: Spot, tally: Tally) -> Iterator[tuple[str, int, str, int]]:
    """File, line, name and amount."""
    for file, line, kind, amount in spot.work:
        warps, lanes = amount * tally.warps, amount * tally.lanes
        if kind == "instructions":
            named = {kind: warps, "thread_instructions": lanes}
        elif kind in (*card.PEAKS, "floats_widened"):
            named = {kind: lanes}
        else:
            named = _access_figures(kind, Tally(warps, lanes, cost=warps, ideal=warps))
        yield from ((file, line, *figure) for figure in named.items())
    if spot.what == "branch":
        named = {"branches": tally.warps, "divergent_branches": tally.cost}
    else:
        named = _access_figures(spot.what, tally) if spot.what and not spot.work else {}
    yield from ((spot.file, spot.line, *figure) for figure in named.items())


def _access_figures(what: str, tally: Tally) -> dict[str, int]:
    space, access, size = what.split()
    return {
        f"{space}_{access}_requests": tally.warps,
        f"{space}_{access}_bytes": tally.lanes * int(size),
        f"{space}_{access}_{_COSTS[space]}": tally.cost,
        f"{space}_{access}_ideal": tally.ideal,
        "fresh_sectors": tally.fresh,
    }


def _sheets(recording: Recording) -> Iterator[tuple[Sheet, list[Tally]]]:
    table, at = recording.table(8, int.from_bytes(recording.table(0, 8), "little")), 0
    while at < len(table):
        sheet = Sheet.from_buffer_copy(table, at)
        yield sheet, list((Tally * sheet.spots).from_buffer_copy(table, at + sizeof(Sheet)))
        at += sizeof(Sheet) + sheet.spots * sizeof(Tally)


def read_profiles(folder: str, unsaved: Mapping[str, str] | None = None) -> list[KernelProfile]:
    """The kernels that the processes which recorded in a folder ran, slowest first."""
    profiles: dict[object, KernelProfile] = {}
    for recording in recordings(folder, unsaved):
        texts = {entry["key"]: entry["text"] for entry in recording.entries("ptx")}
        kernels = {entry["origin"]: entry for entry in recording.entries("kernel")}
        for sheet, tallies in _sheets(recording):
            kernel = kernels[sheet.origin]
            name, block = kernel["name"], tuple(kernel["block"])
            if (key := (kernel["ptx"], name, block)) not in profiles:
                registers = card.registers_of(texts[kernel["ptx"]].encode("latin-1"), name)
                profiles[key] = KernelProfile(name, block, registers)
            profile = profiles[key]
            profile.launches += sheet.launches
            profile.blocks += sheet.blocks
            shared = kernel["shared_bytes"] + sheet.dynamic_shared_bytes
            profile.shared_bytes = max(profile.shared_bytes, shared)
            for spot, tally in zip(kernel["spots"], tallies, strict=True):
                for file, line, what, amount in _figures(Spot(*spot), tally):
                    profile.add(recording.place(file, line, kernel), what, amount)
    return sorted(profiles.values(), key=lambda profile: -profile.estimate)
