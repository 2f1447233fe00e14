"""One pass of clang over a .cu file, as far as unoptimised LLVM IR.

A stack of precompiled headers spares it nearly all the parsing: our prelude, and the layers of the
file's preamble. Files in nvcc's dialect are replaced through an overlay.
"""

from __future__ import annotations

import functools
import itertools
import json
import marshal
import os
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from lanewise import cache
from lanewise.compiler import (
    constants,
    cures,
    dialect,
    freshness,
    llvm_text,
    make_rules,
    preamble,
    sides,
    strictness,
    thrust_names,
    toolchain,
)
from lanewise.compiler.edits import Complaint
from lanewise.compiler.flags import Flags
from lanewise.compiler.preamble import Scope
from lanewise.compiler.session import Outcome, Session, plain
from lanewise.compiler.targets import Target
from lanewise.files import read

_TO_IR = ("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
# Not for the user's own headers, whose templates may lean on what is declared after them.
_INSTANTIATE = "-fpch-instantiate-templates"
_MOST_ATTEMPTS = 32
_LATE_TEMPLATES = "-fdelayed-template-parsing"
# Older Makefiles ask for C++11 or 14, which Thrust, CUB and libcu++ no longer take.
_OLD_STANDARD = re.compile(r"-std=(c|gnu)\+\+(03|11|14)")
_CCCL_REFUSES = re.compile(r"requires at least C\+\+ ?17")
# For errors of clang's that do not name their cause.
_HINTS = (
    ("kernel launch from __device__ or __global__ function requires", "add -rdc=true"),
    (
        rf"'{toolchain.CLOSED_LIBRARY}\.h' file not found",
        "that library is NVIDIA's own, and lanewise does not provide it",
    ),
    (
        r"'helper_(cuda|functions|math|string|timer|image)\w*\.h' file not found",
        "it is in the Common folder of NVIDIA's cuda-samples repository; name that with -I",
    ),
    (
        r"'(conio|[wW]indows|tchar|stdafx)\.h' file not found",
        "that header exists only on Windows; put it, and its uses, under `#ifdef _WIN32`",
    ),
)


class _Parsed(NamedTuple):
    """What a run of clang learnt, with all that the runs beneath it did."""

    files: list[str]
    overlay: dict[str, bytes]  # by absolute path
    messages: str


class _Header(NamedTuple):
    path: str
    parsed: _Parsed
    inputs: bytes  # for `freshness`


class _NotPrecompiled(Exception):
    """Then the file is compiled whole, so that errors appear where the user wrote them."""


class _StandardRaised(Exception):
    """Then the pass starts again."""


class FrontEnd:
    def __init__(
        self, session: Session, flags: Flags, source: str, target: Target | None, scratch: str
    ) -> None:
        """`scratch` starts the names of this pass's temporary files."""
        self._session = session
        self._flags = flags
        self._source = source
        self._scratch = scratch
        self._is_for_host = target is None
        self._headers = preamble.Headers(os.path.dirname(source), flags.user_dirs)
        # In the overlay only. Those with `#include "..."` are beside the source, where it looks.
        self._layer_paths = {
            Scope.ANY: "/lanewise/preamble.h",
            Scope.ANY_THROUGH_HEADER: "/lanewise/libraries.h",
            Scope.FOLDER: os.path.join(os.path.dirname(source), ".shared-preamble"),
            Scope.FILE: f"{source}.preamble",
        }
        self._options = flags.front_end(target)
        self._search_path = flags.search_path(flags.system_dirs)
        self._prelude = [*flags.macros(source), *_includes(flags.pre_includes)]
        self._user_includes = _includes(flags.values("-include"))

    def to_ir(self, output: str, extra: list[str]) -> list[str]:
        """Returns the files that were read."""
        if any(map(_OLD_STANDARD.match, self._options)) and self._seems_to_use_cccl():
            self._raise_standard()
        try:
            files = self._conclude(*self._to_ir(output, extra))
        except _StandardRaised:
            files = self._conclude(*self._to_ir(output, extra))
        if not self._is_for_host:
            ir = llvm_text.read(output)
            edited = constants.made_writable(ir, lambda: self._with_consts_kept(extra))
            if edited is not ir:
                llvm_text.write(output, edited)
        return files

    def _with_consts_kept(self, extra: list[str]) -> str:
        output = f"{self._scratch}.consts.ll"
        outcome, _ = self._to_ir(output, [*extra, constants.KEEP_CONSTS])
        return llvm_text.read(output) if outcome.succeeded else ""

    def _seems_to_use_cccl(self) -> bool:
        """A look at the file and its headers, which spares clang a failed run."""
        return self._headers.seem_to_bring_cccl(preamble.included_by(read(self._source)))

    def _raise_standard(self) -> bool:
        asked = self._options
        self._options = [_OLD_STANDARD.sub(r"-std=\1++17", word) for word in asked]
        if self._options != asked:
            self._session.show("lanewise: note: using C++17, which Thrust, CUB and libcu++ need\n")
        return self._options != asked

    def _to_ir(self, output: str, extra: list[str]) -> tuple[Outcome, _Parsed]:
        arguments = [*extra, *_TO_IR, self._source, "-o", output]
        text = dialect.standardise(read(self._source))
        leading = preamble.find(text, self._headers)
        skip = ["-Xclang", f"-preamble-bytes={leading.size},1"] if leading.size else []
        try:
            header = self._precompile(leading)
            outcome, parsed = self._parse(
                [*self._search_path, *skip, *arguments], header, self._own_overlay()
            )
        except _NotPrecompiled:
            return self._whole(arguments)
        if not outcome.succeeded and not os.path.exists(header.path):  # the cache was emptied
            return self._whole(arguments)
        messages = functools.reduce(self._as_in_source, leading.layers, parsed.messages)
        return outcome, parsed._replace(messages=messages)

    def _as_in_source(self, messages: str, layer: preamble.Layer) -> str:
        def place(match: re.Match[str]) -> str:
            line = layer.lines[int(match[1]) - 1] if layer.lines else match[1]
            return f"{self._source}:{line}"

        folders = f"(?:{re.escape(os.getcwd())}/)?(?:\\./)*"  # which clang may put before it
        path = re.sub(r"^(\./)+", "", self._layer_paths[layer.scope])
        return re.sub(rf"{folders}{re.escape(path)}:(\d+)", place, messages)

    def preprocess(self, output: str) -> list[str]:
        arguments = ["-E", self._source, "-o", output]
        try:
            return self._conclude(*self._whole(arguments))
        except _StandardRaised:
            return self._conclude(*self._whole(arguments))

    def _whole(self, arguments: list[str]) -> tuple[Outcome, _Parsed]:
        arguments = [*self._search_path, *self._prelude, *self._user_includes, *arguments]
        return self._parse(arguments, None, self._own_overlay())

    def _own_overlay(self) -> dict[str, bytes]:
        return _standardised([self._source])

    def _conclude(self, outcome: Outcome, parsed: _Parsed) -> list[str]:
        hints = [f"hint: {text}\n" for sign, text in _HINTS if re.search(sign, parsed.messages)]
        self._session.conclude(Outcome(outcome.succeeded, "".join([parsed.messages, *hints])))
        return parsed.files

    def _precompile(self, leading: preamble.Preamble) -> _Header:
        # Projects that differ only in their -I options can share the prelude.
        prelude = [*self._prelude, _INSTANTIATE]
        header = self._header(prelude, None, {}, with_user_dirs=False)
        if freshness.could_shadow(self._flags.user_dirs, header.inputs):
            header = self._header(prelude, None, {})
        if self._user_includes:
            header = self._header(self._user_includes, header, {})
        for layer in leading.layers:
            path = self._layer_paths[layer.scope]
            only_libraries = layer.scope in (Scope.ANY, Scope.ANY_THROUGH_HEADER)
            arguments = [*_includes([path]), *[_INSTANTIATE] * only_libraries]
            header = self._header(arguments, header, {os.path.abspath(path): layer.text})
        return header

    def _header(
        self,
        arguments: list[str],
        base: _Header | None,
        text: dict[str, bytes],
        with_user_dirs: bool = True,
    ) -> _Header:
        flags = self._flags
        arguments = [*flags.search_path(flags.system_dirs, with_user_dirs), *arguments]
        searched = [*flags.user_dirs * with_user_dirs, *map(os.path.dirname, text)]
        searched += ["."] * (with_user_dirs and bool(self._user_includes))

        def make(path: str) -> bytes:
            started = time.time_ns()
            emit = ["-S", "-Xclang", "-emit-pch", os.devnull, "-o", path]
            outcome, parsed = self._parse([*arguments, *emit], base, text)
            if not outcome.succeeded:
                raise _NotPrecompiled
            own = set(parsed.files).difference(base.parsed.files if base else ())
            inputs = freshness.record(own, searched, flags.system_dirs, started)
            return marshal.dumps((inputs, *parsed))

        name = cache.key(
            *(cache.fingerprint("compiler", "include"), toolchain.identity(toolchain.zig())),
            *(*self._options, *arguments, base.path if base else ""),
            *text.values(),
            *(*freshness.environment(), *map(os.path.abspath, searched)),
        )
        path, note = cache.remember_file(
            "headers", name, make, lambda note: freshness.is_fresh(marshal.loads(note)[0])
        )
        inputs, *parsed = marshal.loads(note)
        return _Header(path, _Parsed(*parsed), inputs)

    def _parse(
        self, arguments: list[str], base: _Header | None, overlay: dict[str, bytes]
    ) -> tuple[Outcome, _Parsed]:
        """Run clang, and again for as long as that brings more of nvcc's dialect to light."""
        below = base.parsed if base else _Parsed([], {}, "")
        overlay = below.overlay | overlay
        rule = f"{self._scratch}.d"
        start = [*toolchain.clang(), *self._options, "-MD", "-MF", rule, "-MT", "x"]
        command = [*start, *arguments]
        if base:
            # We have checked it ourselves, and by contents where clang would go by times.
            command += ["-Xclang", "-include-pch", "-Xclang", base.path]
            command += ["-Xclang", "-fno-validate-pch"]
        known = set(map(os.path.abspath, below.files))

        def is_new(path: str) -> bool:
            return os.path.abspath(path) not in known and os.path.isfile(path)

        for _ in range(_MOST_ATTEMPTS):
            outcome = self._session.attempt([*command, *self._overlay_options(overlay)])
            if _CCCL_REFUSES.search(outcome.messages) and self._raise_standard():
                raise _StandardRaised
            files = [path for path in make_rules.read(rule) if is_new(path)]
            users = [x for x in files if not freshness.is_inside(x, self._flags.system_dirs)]
            rewritten = _standardised([x for x in users if os.path.abspath(x) not in overlay])
            messages = plain(outcome.messages)
            errors = list(cures.errors_in(messages))
            pardons = strictness.pardons(errors, command, self._is_for_host)
            if pardons and not rewritten:
                command += pardons
            elif rewritten := rewritten or self._cured(errors, overlay):
                if not known.isdisjoint(rewritten):
                    raise _NotPrecompiled  # the fault is in a template that has been parsed
                overlay |= rewritten
            elif missing := [x for x in thrust_names.missing_headers(messages) if x not in command]:
                at = len(start) if base else len(command)  # after the prelude, before the rest
                command[at:at] = _includes(missing)
            elif _LATE_TEMPLATES not in command and any(map(_may_parse_later, errors)):
                command += [_LATE_TEMPLATES, "-Wno-delayed-template-parsing-in-cxx20"]
            else:
                break
        return outcome, _Parsed([*below.files, *files], overlay, below.messages + outcome.messages)

    def _cured(self, errors: list[tuple[str, ...]], overlay: dict[str, bytes]) -> dict[str, bytes]:
        curable = [error for error in errors if cures.is_curable(error[3])]
        changed = _edited(curable, overlay, cures.cure)
        users = [x for x in errors if not freshness.is_inside(x[0], self._flags.system_dirs)]
        other_side = sides.without_device_bodies if self._is_for_host else sides.callable_from_host
        return changed or _edited(users, overlay, other_side)

    def _overlay_options(self, overlay: dict[str, bytes]) -> list[str]:
        if not overlay:
            return []
        roots = []
        for number, (path, text) in enumerate(overlay.items()):
            stand_in = os.path.abspath(f"{self._scratch}.overlay{number}")
            with open(stand_in, "wb") as file:
                file.write(text)
            roots.append({"type": "file", "name": path, "external-contents": stand_in})
        description = {"version": 0, "use-external-names": False, "roots": roots}
        with open(f"{self._scratch}.overlay", "wb") as file:
            file.write(os.fsencode(json.dumps(description, ensure_ascii=False)))
        return ["-ivfsoverlay", file.name]


def _includes(paths: list[str]) -> list[str]:
    return [word for path in paths for word in ("-Xclang", "-include", "-Xclang", path)]


def _may_parse_later(error: tuple[str, ...]) -> bool:
    """nvcc parses a template only if it is used, by which time a type may be complete."""
    path, *_, message = error
    if "incomplete type" in message:
        return True
    is_lookup = re.match(
        "use of undeclared|no member named|unknown type|no (viable|match)", message
    )
    return bool(is_lookup) and os.path.isfile(path) and b"template" in read(path)


def _standardised(paths: list[str]) -> dict[str, bytes]:
    changed = {}
    for path in paths:
        original = read(path)
        if (text := dialect.standardise(original)) != original:
            changed[os.path.abspath(path)] = text
    return changed


def _edited(
    errors: list[tuple[str, ...]],
    overlay: dict[str, bytes],
    cure: Callable[[bytes, list[Complaint]], bytes],
) -> dict[str, bytes]:
    changed = {}
    for name, group in itertools.groupby(sorted(errors), lambda error: os.path.abspath(error[0])):
        if os.path.isfile(name):
            original = overlay.get(name) or read(name)
            places = [(int(line), int(column), message) for _, line, column, message in group]
            if (text := cure(original, places)) != original:
                changed[name] = text
    return changed
