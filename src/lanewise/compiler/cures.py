"""Rewrite what nvcc accepts and clang does not, where it takes clang's error to show it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from lanewise.compiler import lexing
from lanewise.compiler.edits import (
    Complaint,
    Edit,
    apply,
    function_around,
    located,
    qualify,
    statement_at,
)

_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(\d+): (error|warning|note): (.*)", re.MULTILINE)
_BOTH_SIDES = b"__host__ __device__"
_CASE_BLOCK = b"{ (void)0;"  # which tells our braces from the file's own
_LABEL_OR_BRACE = re.compile(rb"[{}]|\b(?:case\b(?:[^:;]|::)*|default\s*):(?!:)")
_HIDER = b'enum { %s __attribute__((unavailable("declare it before the switch"))) };'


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
    for at, message in located(text, errors):
        for words, find in _REPORTED.items():
            if re.match(words, message):
                edits.update(find(text, code, at))
    return apply(text, edits)


def is_curable(message: str) -> bool:
    return any(re.match(words, message) for words in _REPORTED)


def _unconstructed_shared(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc runs no constructor for a __shared__ object. Nor does C++ for a union's member."""
    statements, start = statement_at(code, at)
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


def _earlier_member(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    if b"__device__" not in code[statement_at(code, at)[1] : at]:
        yield from qualify(_BOTH_SIDES, text, code, at)


def _specialisation(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """Its template is for the device or, if that did not help, for both sides."""
    is_second_try = b"__device__" in code[statement_at(code, at)[1] : at]
    return qualify(_BOTH_SIDES if is_second_try else b"__device__", text, code, at)


def _emitted_if_used(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc lets a function for both sides make calls that only one side can, if the other side
    never uses it. So does clang, if it is inline. Only the pass that complained sees this edit.
    """
    end, head = function_around(code, at)
    if head and b"__global__" not in head:
        yield from qualify(b"inline", text, code, end)


def _caller_emitted_if_used(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    if all(word in function_around(code, at)[1] for word in _BOTH_SIDES.split()):
        yield from _emitted_if_used(text, code, at)


def _device_shared(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """`__device__ __shared__` means `__shared__`."""
    word = re.compile(rb"__device__").match(code, at)
    if word and b"__shared__" in code[statement_at(code, at)[1] : code.find(b";", at)]:
        yield Edit(*word.span(), lexing.blank(word[0]))


def _zeroed_array(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """GCC takes `int a[n] = {0}`. The initialiser becomes a further declarator, which clears it."""
    start = statement_at(code, at)[1]
    zeros = rb"=?\s*\{[{\s]*(?:0\.?0*[fFuUlL]*|false)?[}\s]*\}"
    zeroed = rb"\b(\w+)\s*(?:\[[^][]*\]\s*)+(%s)\s*[,;]" % zeros
    for array in re.compile(zeroed).finditer(code, start):
        if array.start() <= at < array.end() and text[slice(*array.span(2))] == array[2]:
            clear = b", *__lw_@ __attribute__((unused)) = __lw::clear(&__lw_@, @, sizeof @)"
            yield Edit(*array.span(2), clear.replace(b"@", array[1]) + lexing.blank(array[2]))


def _rows_of_variable_size(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """GCC takes `int (*a)[n] = (int (*)[n])p`, where clang sees two types. A cast joins them."""
    start = statement_at(code, at)[1]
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


def _member_template(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc takes `p->get<0>()` in device code, where C++ reads a comparison."""
    if call := re.compile(rb"[\w\s]*(?:\.|->)?\s*\b(\w+)\s*<[^;]*?>\s*\(").match(code, at):
        yield from _dependent_template(text, code, call.start(1))


def _insert(words: bytes, text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    if not code[:at].endswith(words) and not code.startswith(words, at):
        yield Edit(at, at, words)


def _pointer_and_zero(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """`p > 0`, with the error at the operator."""
    after = re.compile(rb"[<>]=?\s*(0\w*|NULL)\b").match(code, at)
    before = re.compile(rb"\b(0\w*|NULL)\s*\Z").search(code, max(at - 64, 0), at)
    if zero := after or before:
        yield Edit(zero.start(1), zero.start(1), b"(void*)")


def _truncated_pointer(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """`(int)p` goes by way of an integer of the pointer's size."""
    if cast := re.compile(rb"\(([^()]*)\)").match(code, at):
        yield Edit(cast.end(), cast.end(), b"(__UINTPTR_TYPE__)")
    elif cast := re.compile(rb"(?:\w+_cast\s*<([^()]*)>|([\w:]+))(?=\s*\()").match(code, at):
        yield Edit(*cast.span(), b"(%s)(__UINTPTR_TYPE__)" % (cast[1] or cast[2]))


def _case_past_a_variable(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc lets a `case` jump over an initialiser. The statements before it become a block."""
    statements, label, depth = statement_at(code, at)[0], None, 0
    for mark in reversed(list(_LABEL_OR_BRACE.finditer(statements, 0, at))):
        depth += (mark[0] == b"}") - (mark[0] == b"{")
        if depth < 0 or (depth == 0 and mark[0] != b"{"):
            label = mark if depth == 0 else None
            break
    body = statements[label.end() : at].strip() if label else b""
    if label and body and not body.startswith(_CASE_BLOCK):
        yield Edit(label.end(), label.end(), _CASE_BLOCK)
        yield Edit(at, at, b"}")


def _bypassed_variable(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """Past that block, a use of its name must fail, and not find an outer variable instead."""
    name, depth = re.compile(rb"\w*").match(code, at), 0
    for mark in _LABEL_OR_BRACE.finditer(statement_at(code, at)[0], at):
        depth += (mark[0] == b"{") - (mark[0] == b"}")
        if depth < 0 or not (name and name[0]):
            return
        if depth == 0 and mark[0] != b"}":
            if _HIDER % name[0] not in text[mark.end() :].partition(b"\n")[0]:
                yield Edit(mark.end(), mark.end(), _HIDER % name[0])
            return


def _extern_shared(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """`extern __shared__` with a size is an ordinary shared variable."""
    start = statement_at(code, at)[1]
    if word := re.compile(rb"\bextern\b").search(code, start, code.find(b";", at)):
        yield Edit(*word.span(), lexing.blank(word[0]))


def _second_unroll(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    return _stray_unroll(text, code, code.find(b"\n", at))


def _empty_constructor(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc makes no call to `S() {}`, so it serves both sides."""
    if re.compile(rb"\w+\s*\(\s*\)\s*\{[\s;]*\}").match(code, at):
        yield from qualify(_BOTH_SIDES, text, code, at)


def _constant_member(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """`bins.count` is constant if `count` is, even where `bins` is a reference or a pointer."""
    member = re.compile(rb"(?<![\w.>])([A-Za-z_]\w*)\s*(?:\.|->)\s*(?=(\w+))")
    for use in member.finditer(code, at, code.find(b";", at)):
        if re.search(rb"\b(enum|static\s+const|constexpr)\b[^;(]*\b%s\b" % use[2], code):
            scope = b" __lw::class_of<decltype(%s)>::" % use[1]
            yield Edit(*use.span(), scope + lexing.blank(use[0]))


def _main_without_type(text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    if re.compile(rb"main\s*\(").match(code, at):
        yield Edit(at, at, b"int ")


# These match from the start of a message of `errors_in`.
_CLASH = "at (error|note): (?=.*cannot overload.*; previous declaration)[^;]*"
_NEAR_MEMBER = "out-of-line definition.*; member declaration nearly matches"
_WRONG_SIDE = "reference to __(host|device)__ function '.*' in __host__ __device__ function"
_SAME_ROWS = (
    r"(?:cannot initialize a variable of type|incompatible pointer types assigning to) "
    r"'(?:const )?(.*?) \(\*[^)]*\)\[[^']*[A-Za-z_][^']*'.* '\1 ?(\(\*[^)]*\))?\["
)
_REPORTED: dict[str, Callable[[bytes, bytes, int], Iterator[Edit]]] = {
    "initialization is not supported for __shared__": _unconstructed_shared,
    "no matching constructor for initialization": _unconstructed_shared,
    "expected .* loop to follow '#pragma unroll'": _stray_unroll,
    "no template named '(texture|surface)'": _references,
    f"{_CLASH}__host__ __device__": partial(qualify, _BOTH_SIDES),
    f"{_CLASH}__global__": partial(qualify, b"__global__"),
    f"at error: {_NEAR_MEMBER}": partial(qualify, b"__device__"),
    f"at note: {_NEAR_MEMBER}": _earlier_member,
    "at error: .*(specialization|instantiation).*target attributes do not match": _specialisation,
    _WRONG_SIDE: _emitted_if_used,
    f"at note: {_WRONG_SIDE}; called by": _caller_emitted_if_used,
    f"at note: {_WRONG_SIDE}; '~.*' declared here": partial(qualify, _BOTH_SIDES),
    ".* are not allowed on non-static local variables$": _device_shared,
    "variable-sized object may not be initialized": _zeroed_array,
    _SAME_ROWS: _rows_of_variable_size,
    "use 'template' keyword to treat|missing 'template' keyword prior": _dependent_template,
    "reference to non-static member function must be called": _member_template,
    "missing 'typename' prior to dependent type name": partial(_insert, b"typename "),
    "explicit qualification required to use member": partial(_insert, b"this->"),
    "ordered comparison between pointer and zero": _pointer_and_zero,
    "cast from pointer to smaller type": _truncated_pointer,
    "cannot jump from switch statement to this case label": _case_past_a_variable,
    "at note: cannot jump from switch statement.*; jump bypasses": _bypassed_variable,
    "__shared__ variable '.*' cannot be 'extern'": _extern_shared,
    "(incompatible|duplicate) directives '#pragma unroll": _second_unroll,
    "at note: .*candidate constructor not viable: call to __host__ function": _empty_constructor,
    "cannot use variable-length arrays|non-type template argument is not a const": _constant_member,
    "a type specifier is required": _main_without_type,
}
