"""What is said of a kernel as a whole."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from lanewise.binary import compatibility
from lanewise.binary.compatibility import Generation, Verdict
from lanewise.sass import glossary
from lanewise.tools.explore.model import Kernel
from lanewise.tools.profile import card

_USUAL_BLOCK, _LARGEST_BLOCK, _WARP = 256, 1024, 32


class Occupancy(NamedTuple):
    threads: int
    share: float
    limit: str


def occupancy(kernel: Kernel, threads: int = 0) -> Occupancy:
    """On an H100. By default for the block that ran, or else the largest that is allowed."""
    resources, run = kernel.resources, kernel.run
    threads = threads or (run.threads if run else resources.most_threads or _USUAL_BLOCK)
    shared = max(resources.shared, run.shared if run else 0)
    return Occupancy(threads, *card.occupancy(threads, resources.registers, shared))


def occupancies(kernel: Kernel) -> list[Occupancy]:
    most = min(kernel.resources.most_threads or _LARGEST_BLOCK, _LARGEST_BLOCK)
    return [occupancy(kernel, threads) for threads in range(_WARP, most + _WARP, _WARP)]


def verdicts(kernel: Kernel) -> list[tuple[Generation, Verdict]]:
    return [(x, compatibility.verdict(x, [kernel.offers])) for x in compatibility.GENERATIONS]


def gpus(kernel: Kernel) -> str:
    """As in "sm_80 to sm_89"."""
    spans = []
    for runs, group in groupby(verdicts(kernel), lambda item: bool(item[1].runs_from)):
        first, *others = (generation for generation, _ in group)
        if runs and others and others[-1] == compatibility.GENERATIONS[-1]:
            spans.append(f"sm_{first.sm} and later")
        elif runs:
            spans.append(" to ".join(f"sm_{each.sm}" for each in (first, *others[-1:])))
    return ", ".join(spans) or "no known GPU"


def headlines(kernel: Kernel) -> dict[str, str]:
    """Figures by their names."""
    resources = kernel.resources
    layer = "SASS" if kernel.sass.rows else "PTX"
    mix = kernel.layer(layer.lower()).mix
    arithmetic = mix[glossary.ARITHMETIC] + mix[glossary.TENSOR]
    found = {
        "registers": str(resources.registers or "?"),
        "shared": f"{resources.shared} B" + " + dynamic" * resources.has_dynamic_shared,
        "local": f"{resources.local} B",
        f"memory : arithmetic in {layer}": f"{mix[glossary.MEMORY]} : {arithmetic}",
    }
    if kernel.is_kernel:
        threads, share, _ = occupancy(kernel)
        bound = "≤ " * (
            not resources.registers or (resources.has_dynamic_shared and not kernel.run)
        )
        found[f"occupancy at {threads} threads"] = f"{bound}{share:.0%}"
    return found | {"runs on": gpus(kernel)}
