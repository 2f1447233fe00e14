"""What the passes that add probes have in common."""

from __future__ import annotations

import re

from lanewise.cpu.probes.calls import Call, Emitter
from lanewise.cpu.probes.records import Action, Space, Spot
from lanewise.ptx import syntax
from lanewise.ssa.build import emit, eq, resize, special
from lanewise.ssa.builder import Builder, active, when
from lanewise.ssa.ir import Block, Function, Site, Value, constant, signed
from lanewise.ssa.simplify import simplify
from lanewise.ssa.translate import Consumer

ACTIONS = {"load": Action.READ, "store": Action.WRITE, "atomic": Action.UPDATE}
SPACES = {space.name.lower(): space for space in Space}
# These reach arrays, whose layout is the device's own business.
THROUGH_DESCRIPTORS = ("tex", "tld4", "txq", "suld", "sust", "sured", "suq")
NOTHING = constant(0, 64)
_FARTHEST = 1 << 24
_LIBRARY_FILE = re.compile(
    r"/(lanewise/include|cccl/.*include|include/c\+\+|ziglang|include/(cccl|cub|thrust|cuda))/"
)


class Origin(Site):
    """A site that knows its instruction, and the program's own line that led to it."""

    instruction: syntax.Instruction
    file: str
    source_line: int
    is_library: bool

    def has(self, *modifiers: str) -> bool:
        return any(modifier in self.instruction.modifiers for modifier in modifiers)


def origin_of(value: Value) -> Origin | None:
    return value.site if isinstance(value.site, Origin) else None


class Prober:
    def __init__(self, module: syntax.Module) -> None:
        self.consumer = Consumer(announce=self._announce, inlines_loads=True)
        self.spots: dict[Spot, int] = {Spot("", 0): 0}
        self._files = module.files
        self._library = {n for n, path in module.files.items() if _LIBRARY_FILE.search(path)}
        self._own_line: dict[Function, syntax.SourceLine] = {}

    def _announce(self, instruction: syntax.Instruction) -> None:
        """Code inlined from a library, or merged by the compiler, takes the last line before it."""
        builder, where = active(), instruction.source_line
        assert builder.site is not None
        origin = Origin(*builder.site)
        origin.instruction = instruction
        origin.is_library = where is not None and where.file in self._library
        if where and where.line and not origin.is_library:
            self._own_line[builder.function] = where
        where = self._own_line.get(builder.function, where)
        origin.file = self._files.get(where.file, "") if where else ""
        origin.source_line = where.line if where and origin.file else instruction.line
        builder.site = origin
        self.translating(origin)

    def translating(self, origin: Origin) -> None:
        """Comes before each instruction's meaning."""

    def add_probes(self, function: Function) -> None:
        """For the whole kernel, with no calls left."""
        raise NotImplementedError

    def allow_for(self, function: Function, crossing: set[Site | None], in_step: bool) -> None:
        """`crossing` names the warp operations whose partners may be at another instruction.

        In step, a block is alone in its cluster, and its threads all meet at the same barriers.
        """

    def number(self, spot: Spot) -> int:
        return self.spots.setdefault(spot, len(self.spots))

    def spot(self, origin: Origin, what: str, variable: str = "") -> int:
        return self.number(Spot(origin.file, origin.source_line, what, variable))


def probe(
    routine: str,
    *vectors: Value,
    scalar: Value = NOTHING,
    shortcut: Emitter | None = None,
    **fields: int,
) -> None:
    emit("probe", 0, scalar, *vectors, attr=Call(routine, fields, shortcut))


def probe_start(function: Function, detail: int) -> None:
    """Calls `begin` in each block's first warp, before all else."""
    entry, old_entry = Block(), function.blocks[0]
    function.blocks.insert(0, entry)
    with Builder(function) as builder:
        with when(eq(special("warpid"), 0)):
            probe("begin", detail=detail)
        builder.block.jump(old_entry)
    simplify(function)


def in_space(access: Value, address: Value) -> Value:
    """As wide as the addresses of the access's state space."""
    return resize(address, 64 if access.attr.space == "global" else 32)


def anchor_of(access: Value) -> tuple[Value, int]:
    """Its address as a value plus a constant that keeps both words and alignment."""
    address = access.args[0]
    if address.op == "add" and (known := address.args[1].known) is not None:
        offset = signed(known, address.bits)
        if offset % max(size_of(access), 4) == 0 and abs(offset) < _FARTHEST:
            return address.args[0], offset
    return address, 0


def size_of(access: Value) -> int:
    return int(access.bits // 8 if access.op == "atomic" else access.attr.size)
