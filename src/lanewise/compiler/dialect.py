"""Rewrite what nvcc accepts and clang does not. Every line keeps its number.

Some constructs can be told from the text alone. The others depend on types, so they are
rewritten only where clang has reported them.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from lanewise.compiler import lexing

_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(\d+): (error|warning|note): (.*)", re.MULTILINE)
_BOTH_SIDES = b"__host__ __device__"
_NO_BODY = b"__builtin_unreachable();"

Complaint = tuple[int, int, str]  # line, column and message


class Edit(NamedTuple):
    start: int
    end: int
    text: bytes


def standardise(text: bytes) -> bytes:
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", errors="replace").encode()
    for sign, find in _TEXTUAL:
        if sign.search(text):
            text = _apply(text, find(text, lexing.code_only(text)))
    return text


def errors_in(messages: str) -> Iterator[tuple[str, ...]]:
    """File, line, column and message. An error with a note is given again, at both places."""
    latest: list[str] = []
    for *place, kind, message in _DIAGNOSTIC.findall(messages):
        if kind != "note":
            latest = [*place, message] if kind == "error" else []
            yield from [tuple(latest)] * bool(latest)
        elif latest:
            yield (*latest[:3], f"at error: {latest[3]}; {message}")
            yield (*place, f"at note: {latest[3]}; {message}")


def cure(text: bytes, errors: Iterable[Complaint]) -> bytes:
    """Rewrite the places of those errors that nvcc would not report."""
    code = lexing.code_only(text)
    edits = set[Edit]()
    for at, message in _located(text, errors):
        for words, find in _REPORTED.items():
            if re.match(words, message):
                edits.update(find(text, code, at))
    return _apply(text, edits)


def without_device_bodies(text: bytes, errors: Iterable[Complaint]) -> bytes:
    """Empty the device functions that hold these errors, for the host's pass.

    nvcc lets them use what only `#ifdef __CUDA_ARCH__` declares for the device. A true error is
    still reported by the device's pass.
    """
    code = lexing.code_only(text)
    statements = _statement_at(code, 0)[0]
    edits = set[Edit]()
    for at, _ in _located(text, errors):
        start, head = _function_around(code, at)
        is_needed = re.search(rb"\b(constexpr|auto)\b", head.rpartition(b")")[0])
        if 0 <= start < at and _is_only_for_device(head) and not is_needed:
            edits.update(_emptied(text, code, statements, start))
    return _apply(text, edits)


def callable_from_host(text: bytes, errors: Iterable[Complaint]) -> bytes:
    """Give the host the device functions that it calls, for a device's pass.

    `#ifdef __CUDA_ARCH__` may declare a function for the device, and `#else` for the host. A true
    error is still reported by the host's pass.
    """
    code = lexing.code_only(text)
    places = {at for at, message in _located(text, errors) if re.match(_HOST_CALLS_DEVICE, message)}
    return _apply(text, {x for at in places for x in _qualify(b"__host__", text, code, at)})


def is_in_device_function(text: bytes, line: int, column: int) -> bool:
    code = lexing.code_only(text)
    for at, _ in _located(text, [(line, column, "")]):
        end, head = _function_around(code, at)
        return end - len(head) <= at and _is_only_for_device(head)
    return False


def _is_only_for_device(head: bytes) -> bool:
    words = set(re.findall(rb"\w+", head.rpartition(b")")[0]))
    return bool(words & {b"__device__", b"__global__"}) and b"__host__" not in words


def _emptied(text: bytes, code: bytes, statements: bytes, brace: int) -> Iterator[Edit]:
    """Conditions and macros stay, since the rest of the file may need them."""
    *_, (end, mark) = (brace, b""), *lexing.outer_punctuation(statements, brace + 1)
    if mark == b"}" and not text.startswith(_NO_BODY, brace + 1):
        body = bytearray(lexing.blank(text[brace + 1 : end]))
        for directive in lexing.DIRECTIVE.finditer(code, brace + 1, end):
            first, last = directive.span()
            if not re.match(rb"\s*#\s*(pragma|include)\b", directive[0]):
                body[first - brace - 1 : last - brace - 1] = text[first:last]
        yield Edit(brace + 1, end, _NO_BODY + body)


def _located(text: bytes, errors: Iterable[Complaint]) -> Iterator[tuple[int, str]]:
    line_starts = [0, *(match.end() for match in re.finditer(rb"\r\n?|\n", text))]
    for line, column, message in errors:
        if line <= len(line_starts):
            yield line_starts[line - 1] + column - 1, message


def is_curable(message: str) -> bool:
    return any(re.match(words, message) for words in _REPORTED)


def _apply(text: bytes, edits: Iterable[Edit]) -> bytes:
    pieces, position = [], 0
    for edit in sorted(edits):
        if edit.start >= position:  # they overlap only in nonsense, such as nested launches
            pieces += [text[position : edit.start], edit.text]
            position = edit.end
    return b"".join([*pieces, text[position:]])


def _false_continuations(text: bytes, code: bytes) -> Iterator[Edit]:
    """In Shift JIS, GBK and Big5 a character's second byte may be a backslash."""
    try:
        text.decode()
    except UnicodeDecodeError:
        for match in re.finditer(rb"//[^\n]*[\x81-\xfe](\\)\r?\n", text):
            if code[match.start()] != text[match.start()]:
                yield Edit(*match.span(1), b" ")


def _launches(text: bytes, code: bytes) -> Iterator[Edit]:
    """`k << <grid, {8, 8}>> > ()` becomes `k <<< grid, dim3{8, 8}>>>  ()`."""
    for opening in re.finditer(rb"<\s*<\s*<", code):
        if code[max(opening.start() - 64, 0) : opening.start()].rstrip().endswith(b"operator"):
            continue
        starts = [opening.end()]
        for position, mark in lexing.outer_punctuation(code, opening.end()):
            if mark == b";":
                break
            if mark == b",":
                starts.append(position + 1)
            elif mark == b"{" and len(starts) <= 2 and not code[starts[-1] : position].strip():
                yield Edit(position, position, b"dim3")
            elif closing := re.compile(rb">\s*>\s*>(?!\s*>)").match(code, position):
                for chevrons in opening, closing:
                    spacing = re.sub(rb"[<>]", b"", chevrons[0])
                    yield Edit(*chevrons.span(), chevrons[0][:1] * 3 + spacing)
                break


def _single_percents(text: bytes, code: bytes) -> Iterator[Edit]:
    """`%laneid` becomes `%%laneid` in an asm statement that has operands."""
    for statement in re.finditer(rb"\b_{0,2}asm_{0,2}\b[\w\s\\]*\(", code):
        marks = lexing.outer_punctuation(code, statement.end())
        end = next((position for position, mark in marks if mark == b":"), statement.end())
        for sign in re.compile(rb"%%|%(?=[A-Za-z_]{2})").finditer(text, statement.end(), end):
            if sign[0] == b"%" and code[sign.start()] != text[sign.start()]:
                yield Edit(*sign.span(), b"%%")


def _pragma_macros(text: bytes, code: bytes) -> Iterator[Edit]:
    """nvcc reads its preprocessor's output again, so `#define UNROLL #pragma unroll` works."""
    for macro in re.finditer(rb"(?m)^[ \t]*#[ \t]*define[ \t]+\w+[\s\\]+#[ \t]*pragma\b", code):
        line = lexing.DIRECTIVE.match(code, macro.start())
        if line and line.end() >= macro.end():
            yield Edit(code.rindex(b"#", 0, macro.end()), macro.end(), b'_Pragma("')
            end = macro.start() + len(line[0].rstrip())
            yield Edit(end, end, b'")')


def _statement_at(code: bytes, at: int) -> tuple[bytes, int]:
    """The code with each directive as an empty statement, and where the one at `at` starts."""
    statements = lexing.DIRECTIVE.sub(lambda match: lexing.blank(match[0])[1:] + b";", code)
    return statements, max(statements.rfind(mark, 0, at) for mark in (b";", b"{", b"}")) + 1


def _unconstructed_shared(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc runs no constructor for a __shared__ object. Nor does C++ for a union's member."""
    statements, start = _statement_at(code, at)
    ends = []
    for position, mark in lexing.outer_punctuation(statements, at):
        if mark in b"={":  # an initialiser, which nvcc rejects too
            return
        if mark in b",;":
            ends.append(position)
        if mark == b";":
            break
    declaration = statements[start : ends[-1]] if ends else b""
    if not re.search(rb"\b__shared__\b", declaration):
        return
    first = start + len(declaration) - len(declaration.lstrip())
    names = _declared_names(declaration)
    if not names:
        return
    tag = b"__lanewise_shared_" + names[0]
    yield Edit(first, first, b"struct %s_fields { " % tag)
    for keyword in re.finditer(rb"\b(__shared__|__device__|static)\b", declaration):
        yield Edit(start + keyword.start(), start + keyword.end(), lexing.blank(keyword[0]))
    storage = (
        b" }; union @_raw { @_fields fields; __device__ @_raw() {} __device__ ~@_raw() {} };"
        b" static __shared__ @_raw @;"
    )
    aliases = (b" static constexpr auto& %s = @.fields.%s;" % (name, name) for name in names)
    yield Edit(ends[-1] + 1, ends[-1] + 1, b"".join([storage, *aliases]).replace(b"@", tag))


def _declared_names(declaration: bytes) -> list[bytes]:
    innermost = rb"\[[^][]*\]|(?:\b(?:__attribute__|__align__|alignas)\s*)?\([^()]*\)"
    for brackets in innermost, rb"<[^<>]*>":
        count = 1
        while count:
            declaration, count = re.subn(brackets, b" ", declaration)
    return [name for part in declaration.split(b",") for name in re.findall(rb"\w+", part)[-1:]]


def _stray_unroll(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc only warns of a `#pragma unroll` that no loop follows."""
    directives = list(lexing.DIRECTIVE.finditer(code, 0, at))
    for directive in directives[-1:]:
        if re.match(rb"\s*#\s*pragma\s+unroll\b", directive[0]):
            yield Edit(*directive.span(), lexing.blank(directive[0]))


def _references(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """`texture<float, 2> t;` names a class of retired/references.h, and is a device variable."""
    if re.compile(rb"(texture|surface)\s*<").match(code, at):
        is_variable = not re.search(rb"([(,<=]|\btypedef)\s*(const\s+)?$", code[:at][-256:])
        yield Edit(at, at, b"__device__ " * is_variable + b"__lw::")


def _qualify(words: bytes, text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc joins the qualifiers of a function's declarations; clang wants them all on each."""
    start = _statement_at(code, at)[1]
    angles = rb"<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>"
    lead = rb"(?:\s|\b(?:public|protected|private)\s*:|\bextern\b|\btemplate\b(?:\s*%s)?)*" % angles
    if match := re.compile(lead).match(code, start, at):
        missing = (word + b" " for word in words.split() if word not in code[start:at])
        yield Edit(match.end(), match.end(), b"".join(missing))


def _earlier_member(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    if b"__device__" not in code[_statement_at(code, at)[1] : at]:
        yield from _qualify(_BOTH_SIDES, text, code, at)


def _specialisation(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """Its template is for the device or, if that did not help, for both sides."""
    is_second_try = b"__device__" in code[_statement_at(code, at)[1] : at]
    return _qualify(_BOTH_SIDES if is_second_try else b"__device__", text, code, at)


def _function_around(code: bytes, at: int) -> tuple[int, bytes]:
    """Where the head of the outermost function that holds `at` ends, and that head."""
    opened: list[int] = []
    for brace in re.compile(rb"[{}]").finditer(_statement_at(code, at)[0], 0, at):
        opened = [*opened, brace.start()] if brace[0] == b"{" else opened[:-1]
    for end in *opened, code.find(b"{", at):
        head = code[_statement_at(code, end)[1] : end]
        if b"(" in head and not re.search(rb"\b(namespace|struct|class|union)\b[^(]*$", head):
            return end, head
    return at, b""


def _emitted_if_used(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc lets a function for both sides make calls that only one side can, if the other side
    never uses it. So does clang, if it is inline. Only the pass that complained sees this edit.
    """
    end, head = _function_around(code, at)
    if head and b"__global__" not in head:
        yield from _qualify(b"inline", text, code, end)


def _caller_emitted_if_used(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    if all(word in _function_around(code, at)[1] for word in _BOTH_SIDES.split()):
        yield from _emitted_if_used(text, code, at)


def _device_shared(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """`__device__ __shared__` means `__shared__`."""
    word = re.compile(rb"__device__").match(code, at)
    if word and b"__shared__" in code[_statement_at(code, at)[1] : code.find(b";", at)]:
        yield Edit(*word.span(), lexing.blank(word[0]))


def _zeroed_array(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """GCC takes `int a[n] = {0}`. The initialiser becomes a further declarator, which clears it."""
    start = _statement_at(code, at)[1]
    zeros = rb"=?\s*\{[{\s]*(?:0\.?0*[fFuUlL]*|false)?[}\s]*\}"
    zeroed = rb"\b(\w+)\s*(?:\[[^][]*\]\s*)+(%s)\s*[,;]" % zeros
    for array in re.compile(zeroed).finditer(code, start):
        if array.start() <= at < array.end() and text[slice(*array.span(2))] == array[2]:
            clear = b", *__lw_@ __attribute__((unused)) = __lw::clear(&__lw_@, @, sizeof @)"
            yield Edit(*array.span(2), clear.replace(b"@", array[1]) + lexing.blank(array[2]))


def _rows_of_variable_size(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """GCC takes `int (*a)[n] = (int (*)[n])p`, where clang sees two types. A cast joins them."""
    start = _statement_at(code, at)[1]
    declared = re.compile(rb"(\w+)\s*(?:\)\s*(?:\[[^=;]*\]\s*)+)?=").match(code, at)
    target = declared or re.compile(rb"\s*(\w+)\s*=").match(code, start, at)
    if target:
        marks = lexing.outer_punctuation(code, target.end())
        if end := next((position for position, mark in marks if mark in b",;)"), 0):
            yield Edit(target.end(), target.end(), b" (__typeof__(%s))(" % target[1])
            yield Edit(end, end, b")")


def _dependent_template(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """GCC takes `typename T::rebind<U>`, with no `template` before the name."""
    if code[:at].rstrip().endswith((b"::", b".", b"->")):
        yield Edit(at, at, b"template ")


def _main_without_type(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    if re.compile(rb"main\s*\(").match(code, at):
        yield Edit(at, at, b"int ")


# Each finder has a quick test, which spares most files the lexing.
_TEXTUAL: list[tuple[re.Pattern[bytes], Callable[[bytes, bytes], Iterator[Edit]]]] = [
    (re.compile(rb"\\(?<=[\x81-\xfe]\\)\r?\n"), _false_continuations),
    (re.compile(rb"<\s*<\s*<"), _launches),
    (re.compile(rb"asm[\w\s\\]*\("), _single_percents),
    (re.compile(rb"define[ \t]+\w+[\s\\]+#[ \t]*pragma[ \t]+(?!once)"), _pragma_macros),
]
# These match from the start of a message of `errors_in`.
_CLASH = "at (error|note): (?=.*cannot overload.*; previous declaration)[^;]*"
_NEAR_MEMBER = "out-of-line definition.*; member declaration nearly matches"
_WRONG_SIDE = "reference to __(host|device)__ function '.*' in __host__ __device__ function"
_SAME_ROWS = (
    r"(?:cannot initialize a variable of type|incompatible pointer types assigning to) "
    r"'(?:const )?(.*?) \(\*[^)]*\)\[[^']*[A-Za-z_][^']*'.* '\1 ?(\(\*[^)]*\))?\["
)
_HOST_CALLS_DEVICE = "at note: .*not viable: call to __device__ function from __host__ function"
_REPORTED: dict[str, Callable[[bytes, bytes, int], Iterator[Edit]]] = {
    "initialization is not supported for __shared__": _unconstructed_shared,
    "no matching constructor for initialization": _unconstructed_shared,
    "expected .* loop to follow '#pragma unroll'": _stray_unroll,
    "no template named '(texture|surface)'": _references,
    f"{_CLASH}__host__ __device__": partial(_qualify, _BOTH_SIDES),
    f"{_CLASH}__global__": partial(_qualify, b"__global__"),
    f"at error: {_NEAR_MEMBER}": partial(_qualify, b"__device__"),
    f"at note: {_NEAR_MEMBER}": _earlier_member,
    "at error: .*(specialization|instantiation).*target attributes do not match": _specialisation,
    _WRONG_SIDE: _emitted_if_used,
    f"at note: {_WRONG_SIDE}; called by": _caller_emitted_if_used,
    f"at note: {_WRONG_SIDE}; '~.*' declared here": partial(_qualify, _BOTH_SIDES),
    ".* are not allowed on non-static local variables$": _device_shared,
    "variable-sized object may not be initialized": _zeroed_array,
    _SAME_ROWS: _rows_of_variable_size,
    "use 'template' keyword to treat": _dependent_template,
    "a type specifier is required": _main_without_type,
}
