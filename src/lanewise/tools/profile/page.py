"""Profiles as one HTML page that needs no other file: a roofline, and annotated source."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from lanewise.tools import pages
from lanewise.tools.profile import card, formats
from lanewise.tools.profile.measures import KernelProfile
from lanewise.tools.sources import Place, source_lines

_CONTEXT_LINES = 2
_WIDTH, _HEIGHT, _MARGIN, _TOP, _BOTTOM = 640, 340, 56, 10, 40
_NEAR = 8  # dots closer than this are drawn as one
_INTENSITIES, _RATES = range(-2, 5), range(10, 17)  # powers of ten


class Row(NamedTuple):
    line: int
    text: str
    follows_a_gap: bool
    share: float = 0
    cells: dict[str, str] | None = None
    hints: tuple[str, ...] = ()


def _point(intensity: float, rate: float) -> tuple[int, int]:
    def share(value: float, powers: range) -> float:
        return min(max((math.log10(value) - powers[0]) / (len(powers) - 1), 0), 1)

    x = _MARGIN + share(intensity, _INTENSITIES) * (_WIDTH - 2 * _MARGIN)
    return round(x), round(_TOP + (1 - share(rate, _RATES)) * (_HEIGHT - _BOTTOM - _TOP))


def _roofline(profiles: list[KernelProfile]) -> dict[str, Any]:
    least, most = 10.0 ** _INTENSITIES[0], 10.0 ** _INTENSITIES[-1]
    dots: dict[tuple[int, int], list[int]] = {}
    for number, profile in enumerate(profiles, 1):
        if profile.intensity:
            x, y = _point(profile.intensity, profile.total.flops / profile.estimate)
            near = (dot for dot in dots if abs(dot[0] - x) < _NEAR and abs(dot[1] - y) < _NEAR)
            dots.setdefault(next(near, (x, y)), []).append(number)
    return {
        "size": (_WIDTH, _HEIGHT),
        "columns": {_point(10.0**n, 1)[0]: formats.short(10.0**n) for n in _INTENSITIES},
        "rows": {_point(1, 10.0**n)[1]: formats.short(10.0**n) for n in _RATES},
        "slope": _point(least, least * card.BANDWIDTH),
        "roofs": {
            unit: (_point(peak / card.BANDWIDTH, peak), _point(most, peak))
            for unit, peak in card.PEAKS.items()
        },
        "dots": dots,
    }


def _rows(profile: KernelProfile, file: str) -> Iterator[Row]:
    source = source_lines(file)
    counted = {place.line: counts for place, counts in profile.lines.items() if place.file == file}
    reach = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    near = {line + step for line in counted for step in reach if 0 < line + step <= len(source)}
    shown = sorted(near | set(counted))
    for index, line in enumerate(shown):
        text = source[line - 1] if line in near else ""
        row = Row(line, text, follows_a_gap=index > 0 and shown[index - 1] < line - 1)
        if counts := counted.get(line):
            share = counts.weight / profile.total.weight
            cells = dict(zip(formats.COLUMNS, formats.cells(counts), strict=True))
            row = row._replace(share=share, cells=cells, hints=tuple(counts.advice()))
        yield row


def _listings(profile: KernelProfile) -> dict[str, list[Row]]:
    files = dict.fromkeys(place.file for place, _ in profile.worst_lines())
    return {Place(file).path or "PTX": list(_rows(profile, file)) for file in files}


def _columns(profile: KernelProfile) -> list[str]:
    return [name for name, measure in formats.COLUMNS.items() if measure(profile.total)]


def as_html(profiles: list[KernelProfile]) -> str:
    return pages.render(
        "profile/page.html",
        profiles=profiles,
        plot=_roofline(profiles),
        listings=_listings,
        columns_of=_columns,
        formats=formats,
    )
