"""The probes of `lanewise check`: at each access, and wherever threads order themselves.

A release is announced before its write and an acquire after its read, so the checker knows of an
order no later than the threads do.
"""

from __future__ import annotations

import re

from lanewise.cpu.probes.harmless import Shortcut, Span
from lanewise.cpu.probes.intervals import quiet_reads
from lanewise.cpu.probes.prober import (
    ACTIONS,
    NOTHING,
    SPACES,
    THROUGH_DESCRIPTORS,
    Origin,
    Prober,
    anchor_of,
    in_space,
    origin_of,
    probe,
    probe_start,
    size_of,
)
from lanewise.cpu.probes.provenance import fixed_place, is_pointer, variables_behind
from lanewise.cpu.probes.records import DYNAMIC, UNKNOWN_WORD, VARIABLES, Action, Scope, Space
from lanewise.cpu.probes.speculation import Moved, cannot_fault, check_where_used
from lanewise.cpu.spins import suspend_spin_loops
from lanewise.ptx import layout, syntax
from lanewise.ssa.build import fit_words, pack, parts, resize, select, special, ult
from lanewise.ssa.builder import Builder, active, expand
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Block, Function, Site, Value, constant
from lanewise.ssa.spaces import ACCESSES, resolve_spaces

_LIBRARY_KERNEL = re.compile(r"_ZN\d+(cub|thrust|cuda)")
_LAUNCH_BUFFER = "__lanewise_launch_buffer"  # like malloc, it gives memory that others have had
_HEAP_GAP = 32
_MOST_ENDINGS = 63


class Checker(Prober):
    def __init__(self, module: syntax.Module, checks: tuple[str, ...]) -> None:
        super().__init__(module)
        self._checks, self._races = checks, "races" in checks
        self._only_bounds = not (self._races or "uninitialised" in checks)

    def translating(self, origin: Origin) -> None:
        """Fences within a block leave no other trace."""
        is_fence = origin.instruction.opcode in ("fence", "membar") and not origin.has("proxy")
        if self._races and is_fence and not origin.has("acquire"):
            probe("fence", scope=_scope(origin))

    def add_probes(self, function: Function) -> None:
        sort_blocks(function)
        resolve_spaces(function)
        sort_blocks(function)
        self._moved = Moved(set(), set())
        if not self._only_bounds:
            self._moved = check_where_used(function, _orders_threads)
        self._variables = variables_behind(function)
        self._users: dict[Value, list[Value]] = {}
        for value in function.values():
            for arg in value.args:
                self._users.setdefault(arg, []).append(value)
        self._is_library = bool(_LIBRARY_KERNEL.match(function.name))
        self._polls = self._races and suspend_spin_loops(function.copy())
        self._endings = self._mark_endings(function) if "sync" in self._checks else {}
        self._written = self._written_arguments(function)
        self._quiet = set() if self._only_bounds else quiet_reads(function, self._array_of)
        self._arrays: dict[object, int] = {}
        self._spans = _spans(function)
        swaps = (v for v in function.values() if v.op == "atomic" and v.attr.name == "cas")
        self._swapped = set(map(_address_of, swaps))
        self._barriers = 0
        self._members: dict[Site | None, Value] = {}
        spaces = {value.attr.space for value in function.values() if value.op in ACCESSES}
        expand(function, self._visit)
        probe_start(function, detail="shared" in spaces and not self._only_bounds)

    def _written_arguments(self, function: Function) -> int:
        """A bit for each word of the kernel's arguments that is written through."""
        written = 0
        for value in function.values():
            if value.op in ("store", "atomic") and value.attr.space == "global":
                root = self._variables.get(value.args[0], NOTHING)
                word = root.args[0].attr // 8 if is_pointer(root) else UNKNOWN_WORD
                written |= (root.op != "symbol") << min(word, UNKNOWN_WORD)
        return written

    def _symbol_of(self, access: Value) -> Value | None:
        """Of the variable that an access is to, unless that is in global memory."""
        root, space = self._variables.get(access.args[0], NOTHING), access.attr.space
        return root if root.op == "symbol" and root.attr.space == space != "global" else None

    def _array_of(self, access: Value) -> object:
        symbol = self._symbol_of(access)
        return None if symbol is None else DYNAMIC if layout.is_dynamic(symbol.attr) else symbol

    def _harmless(self, access: Value) -> tuple[list[Value], Shortcut | None, dict[str, int]]:
        """What a probe needs to skip the accesses that give no finding and need no record."""
        anchor, low, high = self._spans[access]
        root, symbol = self._variables.get(access.args[0], NOTHING), self._symbol_of(access)
        is_plain_read = access.op == "load" and not access.attr.volatile
        is_writable = is_pointer(root) and self._written >> root.args[0].attr // 8 & 1
        is_input = is_plain_read and not is_writable
        if access.attr.space == "global" and is_pointer(root) and (self._only_bounds or is_input):
            return [anchor, root, NOTHING], Shortcut(low, high, self._written), {}
        fields = {}
        if symbol is not None and access in self._quiet:
            number = self._arrays.setdefault(self._array_of(access), len(self._arrays) + 1)
            fields["variable"] = number if number < VARIABLES else 0
        if symbol is None or not (self._only_bounds or fields or access.attr.space == "const"):
            return [], None, {}
        is_dynamic = layout.is_dynamic(symbol.attr)
        size = special("dynamic_smem_size") if is_dynamic else constant(symbol.attr.size, 32)
        return [resize(anchor, 32), resize(symbol, 32), size], Shortcut(low, high), fields

    def _element(self, access: Value, origin: Origin) -> int:
        """How many bytes must all be undefined for a read to be reported; 0 if it never is."""
        # Libraries read whole tiles, and then ignore the part that lies beyond the data.
        if origin.is_library or self._is_library or "uninitialised" not in self._checks:
            return 0
        if access in self._moved.early or access in self._moved.copied:
            return 0
        if access.op == "atomic":
            return 0 if access.attr.name == "exch" else size_of(access)
        # A struct is copied with its padding, so each element counts only if each is used.
        used = [
            part
            for part in self._users.get(access, ())
            if any(user.op != "store" for user in self._users.get(part, ()))
        ]
        return access.attr.bits // 8 if len(used) == access.attr.count else size_of(access)

    def allow_for(self, function: Function, crossing: set[Site | None], in_step: bool) -> None:
        for call in (value for value in function.values() if value.op == "probe"):
            if call.attr.routine == "shuffle" and call.site in crossing:
                call.attr.fields["has_value"] = False
            if "variable" in call.attr.fields and not in_step:
                call.attr.fields["variable"] = 0

    def _visit(self, value: Value) -> Value | None:
        if not (origin := origin_of(value)):
            if value.op == "store" and value.attr.space == "local":  # an argument, into a frame
                probe(
                    "touch_local",
                    value.args[0],
                    action=Action.WRITE,
                    space=Space.LOCAL,
                    size=size_of(value),
                )
            return None
        if value.op in ACCESSES:
            return self._access(value, origin)
        if value.op == "call" and value.attr.name in ("malloc", "free", _LAUNCH_BUFFER):
            return self._heap_call(value, origin)
        if value.op == "call" and value.attr.name == "__assertfail":
            probe("assertion", spot=self.spot(origin, "assertion"))
        if not (self._races or "sync" in self._checks):
            return None
        if value.op == "barrier":
            return self._barrier(value, origin)
        if value.op == "warp_sync":
            return self._warp_sync(value, origin)
        # Shifts are meant to run off the end of a group, and libraries discard what they get.
        is_own = not (origin.is_library or self._is_library)
        if value.op == "shuffle" and value.site in self._members and is_own:
            mask, is_shift = self._members[value.site], origin.has("up", "down")
            spot = self.spot(origin, "shuffle")
            probe("shuffle", mask, value.args[1], spot=spot, detail=is_shift, has_value=True)
        return None

    def _access(self, access: Value, origin: Origin) -> Value | None:
        space, address = access.attr.space, access.args[0]
        if space not in SPACES or origin.instruction.opcode in THROUGH_DESCRIPTORS:
            return None
        if (is_early := access in self._moved.early) and cannot_fault(access):
            return None
        symbol, address = self._symbol_of(access), in_space(access, address)
        extent = 0 if symbol is None else symbol.attr.size
        if symbol is not None and layout.is_dynamic(symbol.attr):
            extent = DYNAMIC
        size, scope = size_of(access), self._scope_of(access, origin)
        what = {"load": "read", "store": "write", "atomic": "atomic"}[access.op]
        stored = _stored_words(access) if access.op == "store" and self._races else []
        is_ordering = self._races and scope and space in ("global", "shared")
        if is_ordering and access.op != "load" and _releases(access, origin):
            probe("fence", scope=scope)
        bounds, shortcut, fields = self._harmless(access)
        probe(
            f"touch_{space}",
            address,
            *stored,
            *bounds,
            shortcut=shortcut,
            scalar=NOTHING if symbol is None else symbol,
            spot=self.spot(origin, what, "" if symbol is None else symbol.attr.name),
            action=ACTIONS[access.op],
            space=SPACES[space],
            size=size,
            element=self._element(access, origin),
            scope=scope,
            extent=extent,
            detail=is_early,
            has_value=bool(stored),
            **fields,
        )
        if is_ordering and access.op != "store" and access in self._users:
            active().block.append(access)
            probe("acquire", address, space=SPACES[space], scope=scope)
            return access
        return None

    def _scope_of(self, access: Value, origin: Origin) -> Scope:
        if access.op == "load" and _address_of(access) in self._swapped:
            return Scope.DEVICE  # a first guess, which the compare-and-swap will test
        if access.op != "atomic" and not access.attr.volatile:
            return Scope.NONE
        # Where nothing polls, `volatile` in shared memory can only be counting on lockstep.
        if origin.has("volatile") and access.attr.space == "shared" and not self._polls:
            return Scope.NONE
        return Scope.DEVICE if _is_mbarrier(access, origin) else _scope(origin)

    def _heap_call(self, call: Value, origin: Origin) -> Value:
        argument = pack(call.args)
        if call.attr.name == "free":
            probe("heap_free", argument, spot=self.spot(origin, "free"))
            return active().block.append(call)
        padded = select(ult(argument, 1 << 62), argument + _HEAP_GAP, argument)
        call.args = fit_words([resize(padded, 64)], [word.bits for word in call.args])
        active().block.append(call)
        probe("heap_malloc", pack(parts(call, [32, 32])), argument)
        return call

    def _barrier(self, barrier: Value, origin: Origin) -> Value:
        kind, (number, threads, _) = barrier.attr, barrier.args
        if kind.scope == "cta" and threads.known == 0 and kind.waits:
            self._barriers += 1
            endings = self._endings.get(barrier, 0)
            copy = self._barriers if kind.aligned and "sync" in self._checks else 0
            probe("arrive", spot=self.spot(origin, "barrier"), detail=endings, extent=copy)
            active().block.append(barrier)
            probe("depart")
            return barrier
        scope = Scope.DEVICE if kind.scope == "cluster" else Scope.BLOCK
        if self._races and kind.arrives:
            probe("arrive_in_part", number, scope=scope)
        active().block.append(barrier)
        if self._races and kind.waits:
            probe("depart_in_part", number, scope=scope)
        return barrier

    def _warp_sync(self, sync: Value, origin: Origin) -> Value:
        opcode = origin.instruction.opcode
        if opcode == "shfl" and "sync" in self._checks:
            self._members[sync.site] = sync.args[0]
        if "sync" in self._checks and sync.args[0].known != 2**32 - 1:
            probe("check_mask", sync.args[0], spot=self.spot(origin, "warp operation"))
        active().block.append(sync)
        # Shuffles and votes order no memory.
        if self._races and (opcode == "bar" or sync.attr == "aligned"):
            probe("sync_warp", sync.args[0])
        return sync

    def _mark_endings(self, function: Function) -> dict[Value, int]:
        """Probes the work that follows the last barrier. Gives each barrier's endings, as bits.

        A thread that exits counts as arrived. One that skips a barrier and then joins the work
        after it has diverged.
        """
        barriers = [value for value in function.values() if value.op == "barrier"]
        before = _leading_to({value.block for value in barriers if value.block})
        found = dict.fromkeys(barriers, 0)
        tails = [block for block in function.blocks if block not in before and _has_work(block)]
        for number, tail in enumerate(tails[:_MOST_ENDINGS] if barriers else ()):
            earlier = _leading_to({tail})
            if followed := [barrier for barrier in barriers if barrier.block in earlier]:
                with Builder(function, tail):
                    probe("go_on", detail=1 << number)
                found.update({barrier: found[barrier] | 1 << number for barrier in followed})
        return found


def _spans(function: Function) -> dict[Value, Span]:
    found: dict[Value, Span] = {}
    for block in function.blocks:
        groups: dict[tuple[Value, int], dict[Value, int]] = {}
        for access in block.body:
            if access.op in ACCESSES:
                anchor, offset = anchor_of(access)
                groups.setdefault((anchor, size_of(access)), {})[access] = offset
        for (anchor, size), offsets in groups.items():
            span = Span(anchor, min(offsets.values()), max(offsets.values()) + size)
            found |= dict.fromkeys(offsets, span)
    return found


def _leading_to(blocks: set[Block]) -> set[Block]:
    found, stack = set(blocks), list(blocks)
    while stack:
        fresh = [block for block in stack.pop().predecessors if block not in found]
        found.update(fresh)
        stack += fresh
    return found


def _has_work(block: Block) -> bool:
    """Line 0 marks what the compiler has merged from several branches, which is not shared work."""
    origins = (origin_of(value) for value in block.body if value.op in ("store", "atomic", "call"))
    lines = (origin.instruction.source_line for origin in origins if origin)
    return any(line is None or line.line for line in lines)


def _stored_words(store: Value) -> list[Value]:
    """Of at most 64 bits each, so that writes of one value can be told from others."""
    items, step = store.args[1:], 64 // store.attr.bits
    fits = step and store.attr.size <= 16
    return [pack(items[at : at + step]) for at in range(0, len(items), step)] if fits else []


def _orders_threads(value: Value) -> bool:
    """A relaxed atomic passes on only what came before a fence, so it does not count."""
    if value.op not in ACCESSES:
        return value.op in ("barrier", "warp_sync", "routine", "fence", "probe", "call")
    origin = origin_of(value)
    is_poll = value.attr.name in ("cas", "exch") if value.op == "atomic" else value.attr.volatile
    return is_poll or (origin is not None and (origin.has("acquire") or _releases(value, origin)))


def _address_of(access: Value) -> object:
    address = access.args[0]
    if (place := fixed_place(address))[0]:
        return place
    return address.args[0] if address.op == "from_generic" else address


def _scope(origin: Origin) -> Scope:
    return Scope.BLOCK if origin.has("cta") else Scope.DEVICE


def _is_mbarrier(access: Value, origin: Origin) -> bool:
    is_count = access.op == "atomic" and access.attr.name == "mbarrier"
    return is_count or origin.instruction.opcode == "mbarrier"


def _releases(access: Value, origin: Origin) -> bool:
    return origin.has("release", "acq_rel") or _is_mbarrier(access, origin)
