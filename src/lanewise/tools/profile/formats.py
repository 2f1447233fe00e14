"""Profiles as text and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from lanewise.tools.profile.measures import Counts, KernelProfile
from lanewise.tools.sources import abridged

_SPACES = ("global", "shared", "local", "const")
_LINES_SHOWN, _SOURCE_WIDTH = 8, 60


def short(number: float) -> str:
    for suffix, scale in (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= 0.9995 * scale:
            return f"{number / scale:.3g}{suffix}"
    return f"{number:.3g}"


def duration(seconds: float) -> str:
    for unit, scale in ("s", 1), ("ms", 1e-3), ("us", 1e-6):
        if seconds >= 0.9995 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{max(seconds * 1e9, 1):.0f} ns"


COLUMNS: dict[str, Callable[[Counts], float]] = {
    "instr": lambda counts: counts["instructions"],
    "flop": lambda counts: counts.flops,
    "lanes": lambda counts: counts.active_lanes,
    "diverged": lambda counts: counts["divergent_branches"],
    "global B": lambda counts: counts.of("global", "bytes"),
    "sect/req": lambda counts: counts.sectors_per_request,
    "shared B": lambda counts: counts.of("shared", "bytes"),
    "conflicts": lambda counts: counts.bank_conflicts,
}


def cells(counts: Counts) -> list[str]:
    return [short(figure) if (figure := measure(counts)) else "-" for measure in COLUMNS.values()]


def heading(profile: KernelProfile) -> str:
    launches = f"{profile.launches} launch{'es' * (profile.launches != 1)}"
    shape = " x ".join(map(str, profile.block))
    blocks = f"{profile.blocks} block{'s' * (profile.blocks != 1)}"
    return f"{abridged(profile.name)}: {launches}, {blocks} of {shape}"


def facts(profile: KernelProfile) -> Iterator[str]:
    total, (share, limit) = profile.total, profile.occupancy
    moved = [f"{short(n)}B {space}" for space in _SPACES if (n := total.of(space, "bytes"))]
    yield f"{short(total['instructions'])} warp instructions, {short(total.flops)} flop" + "".join(
        f", {each}" for each in moved
    )
    registers = f"{profile.registers} registers" if profile.registers else "registers unknown"
    limited = f", limited by {limit}" * (share < 1)
    yield f"{registers}, {profile.shared_bytes} bytes shared: occupancy {share:.0%}{limited}"
    intensity = (
        ""
        if profile.intensity is None
        else f"{profile.intensity:.3g} flop a byte of device memory; "
    )
    yield f"{intensity}bound by {profile.bound} ({profile.limiter})"
    yield f"estimate for an H100: at least {duration(profile.estimate)}"


def text_of(profile: KernelProfile) -> str:
    lines = [heading(profile), *(f"  {fact}" for fact in facts(profile))]
    lines += [f"  hint: {advice}" for advice in profile.advice()]
    shown = profile.worst_lines()[:_LINES_SHOWN]
    width = max((len(str(place)) for place, _ in shown), default=0)

    def row(place: str, share: str, figures: list[str], source: str) -> str:
        padded = (
            figure.rjust(max(len(name), 6)) for figure, name in zip(figures, COLUMNS, strict=True)
        )
        return (
            f"  {place:<{width}} {share:>5} {' '.join(padded)}  {source[:_SOURCE_WIDTH]}".rstrip()
        )

    lines += ["", row("line", "cost", list(COLUMNS), "")]
    for place, counts in shown:
        lines.append(
            row(
                str(place), f"{counts.weight / profile.total.weight:.0%}", cells(counts), place.text
            )
        )
        lines += [f"    hint: {advice}" for advice in counts.advice()]
    return "\n".join(lines)


def as_text(profiles: list[KernelProfile]) -> str:
    return "\n\n".join(map(text_of, profiles)) or "lanewise profile: no kernel ran"


def _counts_json(counts: Counts) -> dict[str, Any]:
    return {
        "instructions": counts["instructions"],
        "flops": counts.flops,
        "bytes": {space: counts.of(space, "bytes") for space in _SPACES},
        "sectors_per_request": counts.sectors_per_request,
        "bank_conflicts": counts.bank_conflicts,
        "active_lanes": counts.active_lanes,
        "branches": counts["branches"],
        "divergent_branches": counts["divergent_branches"],
        "counts": dict(sorted(counts.items())),
    }


def as_json(profiles: list[KernelProfile]) -> dict[str, Any]:
    def one(profile: KernelProfile) -> dict[str, Any]:
        lines = [
            {
                "file": place.path or None,
                "line": place.line,
                "source": place.text,
                **_counts_json(counts),
                "hints": counts.advice(),
            }
            for place, counts in profile.worst_lines()
        ]
        plain = ("name", "symbol", "launches", "blocks", "block", "registers", "shared_bytes")
        return {
            **{name: getattr(profile, name) for name in plain},
            "occupancy": profile.occupancy[0],
            "occupancy_limit": profile.occupancy[1],
            **_counts_json(profile.total),
            "arithmetic_intensity": profile.intensity,
            "bound": profile.bound,
            "limiter": profile.limiter,
            "estimated_seconds": profile.estimate,
            "hints": profile.advice(),
            "lines": lines,
        }

    return {"kernels": list(map(one, profiles))}
