"""Passes that put addresses into the forms that become vector accesses."""

from __future__ import annotations

from lanewise.cpu.divergence import Divergence
from lanewise.cpu.indexing import displaced
from lanewise.ssa.build import emit, load, pack, resize, store, unpack
from lanewise.ssa.builder import Builder, expand, expression
from lanewise.ssa.graph import sort_blocks, spread_to_users, uses
from lanewise.ssa.ir import Function, Value, constant
from lanewise.ssa.operations import Atomic
from lanewise.ssa.spaces import ACCESSES

_SMALL_SPACES = ("shared", "const", "param", "local")


def _per_thread(function: Function) -> set[Value]:
    """The values that data flow alone makes differ between threads."""

    def is_source(value: Value) -> bool:
        is_local = value.op == "load" and value.attr.space == "local"
        return is_local or value.op in ("lane", "gang", "atomic", "service")

    inputs = (value for block in function.blocks for value in uses(block))
    return spread_to_users(function.values(), filter(is_source, inputs))


def factor_pointers(function: Function) -> None:
    """Turns a pointer that a loop advances into its first value plus an offset that all share.

    Compilers for GPUs keep a pointer for each thread. Here that would be a vector to update, and
    would hide from `shapes` that the lanes stay adjacent.
    """
    sort_blocks(function)
    personal = _per_thread(function)
    chain = [
        value
        for value in function.values()
        if value.bits == 64
        and value in personal
        and (value.op == "phi" or (value.op == "add" and not personal.issuperset(value.args)))
    ]
    members = set(chain)
    roots: dict[Value, Value] = {}
    changed = True
    while changed:
        changed = False
        for value in chain:
            sources = [arg for arg in value.args if value.op == "phi" or arg in personal]
            found = {roots.get(arg) if arg in members else arg for arg in sources} - {None}
            if value.op == "phi" and (len(found) > 1 or roots.get(value) is value):
                found = {value}
            if found and (root := found.pop()) is not roots.get(value):
                assert root is not None
                roots[value], changed = root, True
    factored = [value for value in chain if roots.get(value, value) is not value]
    if not any(value.op == "phi" for value in factored):
        return

    zero = constant(0, 64)
    offsets = {value: Value(value.op, 64, []) for value in factored}
    for value, offset in offsets.items():
        offset.args = [
            arg if value.op == "add" and arg not in personal else offsets.get(arg, zero)
            for arg in value.args
        ]
    for value, offset in offsets.items():
        assert value.block is not None
        value.block.put_before(value, offset)
        if value.op == "phi":
            value.op, value.args = "add", [roots[value], offset]


def share_counters(function: Function, shapes: Divergence) -> None:
    """In scalar code, turns the pointers that a loop advances into multiples of one index.

    Each is then an offset from its array, which takes one comparison to check.
    """
    (flow,) = (flow for flow in shapes.flows if flow.function is function)
    for loop in flow.forest.loops if shapes.geometry.width == 1 else ():
        header, back = loop.header, loop.header.predecessors.index(loop.latches[0])
        steps = {phi: displaced(phi.args[back]) for phi in header.phis if phi.bits == 64}
        if not (pointers := [phi for phi, (root, _) in steps.items() if root is phi]):
            continue
        header.phis = [phi for phi in header.phis if phi not in pointers]
        counter, body, header.body = header.add_phi(64, [constant(0, 64)] * 2), header.body, []
        with Builder(function, header):
            moved = {phi: phi.args[1 - back] + counter * steps[phi][1] for phi in pointers}
        header.body += body
        with Builder(function, loop.latches[0]):
            counter.args[back] = counter + 1
        function.substitute(moved)


def narrow_addresses(function: Function) -> None:
    """Computes addresses in the small state spaces in 32 bits, as the card does.

    Wrapping is then harmless, so they need no guard.
    """
    sort_blocks(function)
    narrow: dict[Value, Value] = {}
    stack = [
        value.args[0]
        for value in function.values()
        if value.op in ACCESSES and value.attr.space in _SMALL_SPACES
    ]
    wanted = set()
    while stack:
        if (value := stack.pop()) not in wanted:
            wanted.add(value)
            if _commutes_with_truncation(value):
                stack += [arg for arg in value.args if arg.bits == 64]

    def twin(value: Value) -> Value:
        return narrow[value] if value in narrow else resize(value, min(value.bits, 32))

    phis = [value for value in function.values() if value in wanted and value.op == "phi"]
    for phi in phis:
        assert phi.block is not None
        narrow[phi] = phi.block.add_phi(32, [constant(0, 32)] * len(phi.args))

    def lower(value: Value) -> Value | None:
        if value.op in ACCESSES and value.attr.space in _SMALL_SPACES:
            value.args[0] = twin(value.args[0])
        elif value in wanted and _commutes_with_truncation(value):
            narrow[value] = emit(value.op, 32, *map(twin, value.args))
        return None

    expand(function, lower)
    for phi in phis:
        assert phi.block is not None
        for index, source in enumerate(phi.block.predecessors):
            with Builder(function, source):
                narrow[phi].args[index] = twin(phi.args[index])


def _commutes_with_truncation(value: Value) -> bool:
    if value.op == "shl":
        return value.bits == 64 and value.args[1].ceiling < 32
    return value.bits == 64 and value.op in (
        "add",
        "sub",
        "mul",
        "and",
        "or",
        "xor",
        "select",
        "phi",
    )


def join_volatile_vectors(function: Function) -> None:
    """Keeps a vector that threads share in one piece, as the card does and as CUB relies on."""
    split: dict[Value, list[Value]] = {}

    def is_shared_vector(value: Value) -> bool:
        if value.op not in ("load", "store") or value.attr.space != "global":
            return False
        return bool(value.attr.volatile and value.attr.count > 1 and value.attr.size <= 16)

    def lower(value: Value) -> Value | None:
        if value.op == "part" and value.args[0] in split:
            return split[value.args[0]][int(value.attr)]
        if not is_shared_vector(value):
            return None
        (address, *items), bits = value.args, 8 * value.attr.size
        if bits > 64:  # only an atomic is sure to be whole
            update = expression([bits] * (1 + bool(items)), lambda *both: both[-1])
            operands = [pack(items)] if items else []
            whole = emit("atomic", bits, address, *operands, attr=Atomic("global", "copy", update))
        elif items:
            store("global", address, pack(items), volatile=True)
            return value
        else:
            whole = load("global", address, bits, volatile=True)
        split[value] = unpack(whole, value.attr.bits)
        return value

    if any(map(is_shared_vector, function.values())):
        expand(function, lower)
