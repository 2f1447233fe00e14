"""Give an access through a cast the alignment of the type that it is cast to, as nvcc does.

clang keeps the declared array's, so `*(float4*)&tile[i]` would be four accesses, and would pass
where the card faults. Its alias metadata says which type each access has. That is all we use it
for: CUDA code breaks the aliasing rules all the time, so it is removed here.
"""

from __future__ import annotations

import re

OPTIONS = ("-fstrict-aliasing", "-Xclang", "-new-struct-path-tbaa")

_WIDEST = 16
_TYPE = re.compile(r'\n(!\d+) = !\{!\d+, i64 (\d+), !"([^"\n]*)"')
# A member's tag names the struct too. Only such an access may be packed.
_WHOLE_OBJECT = re.compile(r"\n(!\d+) = !\{(!\d+), \2, i64 0, i64 (\d+)\}")
_VECTOR = re.compile(
    r"_ZTS\d+(u?(char|short|int|long|longlong)[24]|(float|double)[24]|__half2?|__nv_bfloat162?"
    r"|__nv_fp[468]x[24]_\w+|(u?long|u?longlong|double)4_(16|32)a)"
)
_TAG = r"(?=(?:, !dbg !\d+)?, !tbaa (!\d+))"
_SCALAR_ACCESS = re.compile(rf", align (\d+){_TAG}")
_COPY = re.compile(
    rf"(@llvm\.memcpy\.p0\.p0\.i64\(ptr align )(\d+)( .*?, ptr align )(\d+)( .*\)){_TAG}"
)
_METADATA = re.compile(r", !tbaa(?:\.struct)? !\d+")
_ELEMENT = re.compile(r"getelementptr [^,\n]*, ptr (%[\w.]+), i\d+ [^,\n]*(?:, !dbg.*)?\n")
_STORAGE = re.compile(
    r"(\n(?:  %[\w.]+ = alloca|@\S+ = (?P<linkage>[\w ]*)addrspace\([134]\) [\w ]*?"
    r"(?:global|constant)) [\[%].*, align )(\d+)"
)


def as_under_nvcc(ir: str, is_relocatable: bool) -> str:
    natural = _natural_alignments(ir)
    raised = set[int]()

    def at_least(given: str, wanted: int) -> str:
        if int(given) < wanted:
            raised.add(wanted)
        return str(max(int(given), wanted))

    def scalar(access: re.Match[str]) -> str:
        return f", align {at_least(access[1], natural.get(access[2], 0))}"

    def copy(call: re.Match[str]) -> str:
        start, to_alignment, to, from_alignment, source, tag = call.groups()
        wanted = natural.get(tag, 0)
        if tag in natural and not wanted and to_alignment != from_alignment:
            given, pointer = max((int(to_alignment), to), (int(from_alignment), source))
            wanted = given * _is_opaque(call.string, pointer.split(",")[0].strip(), call.start())
        return (
            f"{start}{at_least(to_alignment, wanted)}{to}{at_least(from_alignment, wanted)}{source}"
        )

    def storage(variable: re.Match[str]) -> str:
        linkage = variable["linkage"]
        is_ours = not is_relocatable or linkage is None or "internal" in linkage
        return f"{variable[1]}{max(int(variable[3]), *raised)}" if is_ours else variable[0]

    ir = _METADATA.sub("", _COPY.sub(copy, _SCALAR_ACCESS.sub(scalar, ir)))
    # Programs seldom align the arrays that they cast, and nvcc's layout happens to suit them.
    return _STORAGE.sub(storage, ir) if raised else ir


def _natural_alignments(ir: str) -> dict[str, int]:
    """For each tag of a whole object. It is 0 for the program's own types."""
    metadata = ir[ir.rfind("\n}\n") + 1 :]
    types = {node: (size, name) for node, size, name in _TYPE.findall(metadata)}
    found = {}
    for tag, node, size in _WHOLE_OBJECT.findall(metadata):
        own_size, name = types.get(node, ("", ""))
        if own_size == size:
            is_known = not name.startswith("_ZTS") or _VECTOR.fullmatch(name)
            found[tag] = min(int(size), _WIDEST) if is_known and int(size).bit_count() == 1 else 0
    return found


def _is_opaque(ir: str, pointer: str, before: int) -> bool:
    """Whether clang knew only a pointer's type, and so gave it that type's alignment."""
    start = ir.rfind("\ndefine ", 0, before)
    while (at := ir.rfind(definition := f"\n  {pointer} = ", start, before)) >= 0:
        element = _ELEMENT.match(ir, at + len(definition))
        if not element:
            return ir.startswith("load ptr,", at + len(definition))
        pointer, before = element[1], at
    return False
