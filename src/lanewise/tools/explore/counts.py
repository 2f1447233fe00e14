"""Puts what `lanewise profile` counted beside a build's lines."""

from __future__ import annotations

import math
import os
from collections import defaultdict

from lanewise.tools.explore.model import Build, Kernel, LineCounts, Row, Run
from lanewise.tools.profile import formats
from lanewise.tools.profile.measures import Counts, KernelProfile


def add_counts(build: Build, profiles: list[KernelProfile]) -> None:
    build.was_run = True
    for kernel in build.kernels:
        if own := [profile for profile in profiles if profile.symbol == kernel.symbol]:
            kernel.run = _run_of(kernel, own)


def _run_of(kernel: Kernel, profiles: list[KernelProfile]) -> Run:
    """There is a profile for each block shape, and the first is the slowest."""
    rows = {row.origin[0][:2]: row for row in kernel.source.rows if row.origin}
    rows |= {("", int(row.number)): row for row in kernel.ptx.rows if row.kind}
    counted: dict[Row, Counts] = defaultdict(Counts)
    for profile in profiles:
        for place, counts in profile.lines.items():
            if row := rows.get((place.file and os.path.abspath(place.file), place.line)):
                counted[row].update(counts)
    total = sum(profile.total.weight for profile in profiles) or 1
    return Run(
        [text for x in profiles for text in (formats.heading(x), *formats.facts(x))],
        list(dict.fromkeys(hint for profile in profiles for hint in profile.advice())),
        math.prod(profiles[0].block),
        profiles[0].shared_bytes,
        {
            row: LineCounts(counts.weight / total, formats.cells(counts), counts.advice())
            for row, counts in counted.items()
        },
    )
