"""Findings as text, JSON and SARIF."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from lanewise import __version__
from lanewise.tools.check.findings import Finding, Memory, Party, Suppressions
from lanewise.tools.check.kinds import KINDS
from lanewise.tools.sources import Place, abridged

_SIGNALLED = range(129, 160)  # as a shell gives the status


class Report:
    """What a run did wrong. A program has a `status`, and a function from Python a `result`."""

    def __init__(
        self, found: list[Finding], known: Suppressions, status: int = 0, result: Any = None
    ) -> None:
        if status < 0 or status in _SIGNALLED:  # it had no chance to free anything
            found = [finding for finding in found if finding.kind != "leak"]
        self.findings = [finding for finding in found if not known.cover(finding)]
        self.errors = [finding for finding in self.findings if finding.is_error]
        self.suppressed, self.status, self.result = len(found) - len(self.findings), status, result

    def as_json(self) -> dict[str, Any]:
        findings = list(map(_finding_json, self.findings))
        return {"findings": findings, "suppressed": self.suppressed, "program_status": self.status}

    def as_sarif(self) -> dict[str, Any]:
        rules = [{"id": name, "shortDescription": {"text": x.summary}} for name, x in KINDS.items()]
        driver = {"name": "lanewise check", "version": __version__, "rules": rules}
        results = list(map(_sarif_result, self.findings))
        return {
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{"tool": {"driver": driver}, "results": results}],
        }

    def __repr__(self) -> str:
        lines = [f"{text_of(finding)}\n" for finding in self.findings]
        if any(not finding.party.place.file for finding in self.errors):
            lines.append("lanewise check: build with `-lineinfo -g` to get source lines")
        warnings = len(self.findings) - len(self.errors)
        counts = [_counted(len(self.errors), "error")]
        counts += [_counted(warnings, "warning")] * bool(warnings)
        counts += [f"{self.suppressed} suppressed"] * bool(self.suppressed)
        return "\n".join([*lines, f"lanewise check: {', '.join(counts)}"])


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"


def _party_lines(party: Party) -> Iterator[str]:
    if party.place.text:
        yield f"{party.place.line:>6} | {party.place.text}"
    if party.kernel:
        who = f", block {party.block}, thread {party.thread}" if party.block else ""
        launch = f", launched at {party.launch}" if party.launch.file else ""
        yield f"    in kernel {abridged(party.kernel)}{who}{launch}"


def _memory_text(memory: Memory) -> str:
    text = f"at offset {memory.offset} of {memory.description} ({memory.size} bytes)"
    history = (("made", memory.made), ("freed", memory.freed))
    return text + "".join(f", {verb} at {place}" for verb, place in history if place.file)


def text_of(finding: Finding) -> str:
    place = str(finding.party.place) or "lanewise"
    lines = [
        f"{place}: {finding.level}: {finding.message} [{finding.kind}]",
        *_party_lines(finding.party),
    ]
    if other := finding.other:
        lines += [
            f"{str(other.place) or 'lanewise'}: note: the other side: {other.action}",
            *_party_lines(other),
        ]
    if finding.memory:
        lines.append(f"    {_memory_text(finding.memory)}")
    if finding.count > 1:
        lines.append(f"    seen {finding.count} times; this was the first")
    return "\n".join([*lines, f"hint: {finding.hint}"])


def _place_json(place: Place) -> dict[str, Any] | None:
    if not place.file:
        return {"ptx_line": place.line} if place.line else None
    return {"file": place.path, "line": place.line, "source": place.text}


def _party_json(party: Party) -> dict[str, Any]:
    who = {"kernel": party.kernel or None, "block": party.block, "thread": party.thread}
    return {
        "action": party.action,
        **(_place_json(party.place) or {}),
        **who,
        "launch": _place_json(party.launch),
    }


def _finding_json(finding: Finding) -> dict[str, Any]:
    memory = finding.memory
    return {
        "kind": finding.kind,
        "level": finding.level,
        "message": finding.message,
        **_party_json(finding.party),
        "other": finding.other and _party_json(finding.other),
        "memory": memory
        and {
            **vars(memory),
            "made": _place_json(memory.made),
            "freed": _place_json(memory.freed),
        },
        "count": finding.count,
        "hint": finding.hint,
    }


def _location(place: Place, text: str) -> dict[str, Any]:
    uri = ("file://" if os.path.isabs(place.path) else "") + quote(os.fsencode(place.path))
    physical = {"artifactLocation": {"uri": uri}, "region": {"startLine": max(place.line, 1)}}
    return {"physicalLocation": physical, "message": {"text": text}}


def _sarif_result(finding: Finding) -> dict[str, Any]:
    party, related = finding.party, []
    if finding.other:
        related.append((finding.other.place, f"the other side: {finding.other.action}"))
    if finding.memory:
        related += [
            (finding.memory.made, "allocated here"),
            (finding.memory.freed, "freed here"),
        ]
    kernel = f" In kernel {party.kernel}." * bool(party.kernel)
    return {
        "ruleId": finding.kind,
        "level": finding.level,
        "message": {"text": f"{finding.message}.{kernel} Hint: {finding.hint}"},
        "locations": [_location(party.place, party.action)] if party.place.file else [],
        "relatedLocations": [
            {"id": number, **_location(place, text)}
            for number, (place, text) in enumerate(related)
            if place.file
        ],
        "occurrenceCount": finding.count,
    }
