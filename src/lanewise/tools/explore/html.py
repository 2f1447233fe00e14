"""Builds as one page. The page's scripts draw it from the data that is packed here.

Tokens, texts and rows repeat a great deal, so each is stored once in a table and named by index.
`page/data.js` unpacks them.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from lanewise import __version__
from lanewise.binary.names import demangle
from lanewise.sass import glossary
from lanewise.sass.words import Control
from lanewise.tools import pages
from lanewise.tools.explore import diff, facts, flow, names
from lanewise.tools.explore.listings.source import name_of
from lanewise.tools.explore.model import LAYERS, Build, Kernel, Listing, Row
from lanewise.tools.sources import is_library

Json = dict[str, Any]
_MOST_WRITERS = 4


class _Table(dict[Hashable, int]):
    def __missing__(self, item: Hashable) -> int:
        self[item] = len(self)
        return self[item]


class _Packer:
    def __init__(self) -> None:
        self.texts, self.tokens, self.fields = _Table({"": 0}), _Table(), _Table()
        self.files, self.spots, self.origins, self.rows = _Table(), _Table(), _Table(), _Table()

    def tables(self, shown_as: dict[str, str]) -> Json:
        tokens: list[Any] = list(self.tokens)
        fields: list[Any] = list(self.fields)
        files = map(str, self.files)
        return {
            "tokens": [(style, text, self.texts[doc], plain) for style, text, doc, plain in tokens],
            "fields": [(*field[:-1], self.texts[field.doc]) for field in fields],
            "files": [{"name": name_of(x, shown_as), "isLibrary": is_library(x)} for x in files],
            "spots": list(self.spots),
            "origins": list(self.origins),
            "rows": list(self.rows),
            "texts": list(self.texts),
        }

    def row(self, row: Row) -> int:
        origin = tuple(self.spots[self.files[file], *rest] for file, *rest in row.origin)
        packed: tuple[Hashable, ...] = (
            row.number,
            tuple(self.tokens[token] for token in row.tokens),
            self.origins[origin],
            int(row.is_noise),
            self.texts[row.summary],
            tuple(self.texts[remark] for remark in dict.fromkeys(row.remarks)),
            self.texts[row.kind],
            row.target,
            tuple(
                {
                    x: at[:_MOST_WRITERS] for x, at in zip(row.reads, row.writers, strict=False)
                }.items()
            ),
        )
        if row.word is not None:
            control = Control.decode(row.word)
            fields = tuple(self.fields[field] for field in row.fields)
            packed += (row.partner, f"{row.word:032x}", fields, control[:4], row.awaited)
        return self.rows[packed]

    def listing(self, listing: Listing, kernel: Kernel) -> Json:
        counted = kernel.run.lines if kernel.run else {}
        return {
            "rows": [self.row(row) for row in listing.rows],
            "caption": listing.caption,
            "absence": listing.absence,
            "notes": listing.notes,
            "mix": listing.mix,
            "blocks": flow.blocks_of(listing.rows),
            "counts": {
                at: counted[row]._asdict() for at, row in enumerate(listing.rows) if row in counted
            },
        }

    def kernel(self, kernel: Kernel | None) -> Json | None:
        if not kernel:
            return None
        return {
            **{name: self.listing(kernel.layer(name), kernel) for name in LAYERS},
            "symbol": kernel.symbol,
            "signature": demangle(kernel.symbol),
            "headlines": list(facts.headlines(kernel).items()),
            "resources": vars(kernel.resources),
            "occupancy": facts.occupancy(kernel)._asdict() if kernel.is_kernel else None,
            "occupancies": [each._asdict() for each in facts.occupancies(kernel)],
            "gpus": [
                (generation.sm, generation.cards, verdict.runs_from, self.texts[verdict.text])
                for generation, verdict in facts.verdicts(kernel)
            ],
            "run": kernel.run and {"facts": kernel.run.facts, "hints": kernel.run.hints},
        }


def page(builds: Sequence[Build], error: str = "", watch: tuple[str, str] | None = None) -> str:
    """Two builds are compared. `watch` is a script's address, and the stamp that it now gives."""
    packer, entries = _Packer(), []
    sides: list[tuple[Kernel, Sequence[Kernel | None], Json | None]]
    if len(builds) == 2:
        sides = [(pair.kernel, pair[:2], pair.layers) for pair in diff.compare(*builds)]
    else:
        sides = [(kernel, [kernel], None) for build in builds for kernel in build.kernels]
    for kernel, kernels, changes in sides:
        entries.append(
            {
                "title": names.title(kernel.symbol),
                "symbol": kernel.symbol,
                "group": kernel.unit if kernel.is_kernel else "Device functions",
                "sides": list(map(packer.kernel, kernels)),
                "changes": changes,
            }
        )
    columns = []
    if any(build.was_run for build in builds):
        from lanewise.tools.profile.formats import COLUMNS

        columns = list(COLUMNS)
    data = {
        "titles": [build.title for build in builds],
        "warnings": "".join(dict.fromkeys(build.warnings for build in builds)),
        "error": error,
        "watch": watch,
        "entries": entries,
        "columns": columns,
        "kinds": glossary.KINDS,
        **packer.tables({path: name for build in builds for path, name in build.names.items()}),
    }
    title = " against ".join(build.title for build in builds)
    text = pages.render(
        "explore/page/index.html",
        title=title,
        data=data,
        is_watched=bool(watch),
        version=__version__,
    )
    return text.encode(errors="replace").decode()  # a path may hold bytes that are no text
