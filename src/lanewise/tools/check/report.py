"""From what a process recorded to findings that a person can act on."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from ctypes import sizeof

from lanewise.cpu.abi import Fault, place_of
from lanewise.cpu.probes.records import Action, Scope, Space, Spot
from lanewise.tools.check import unread
from lanewise.tools.check.findings import Finding, Memory, Party, Triple, fold
from lanewise.tools.check.kinds import GROUPS, KINDS
from lanewise.tools.check.table import (
    HEAP_FREED,
    HEAP_OVERRUN,
    MOST_FINDINGS,
    Actor,
    Problem,
    Side,
    Sighting,
    Table,
)
from lanewise.tools.recording import Entry, Recording, recordings
from lanewise.tools.sources import HostCode, Place, short_name

_NEARBY = 64 << 20  # an address further than this from every allocation has nothing to do with one
_NULL_PAGE = 1 << 20
_INDEX_REACH = 1 << 36  # of a 32-bit index
_MALLOC_HEADER = 16
_SPACES = dict(zip(Space, ("global", "shared", "local", "constant"), strict=True))
_FAULTS = {
    Fault.ILLEGAL_ADDRESS: ("out-of-bounds", "an access to an illegal address"),
    Fault.MISALIGNED_ADDRESS: ("misaligned", "an access to a misaligned address"),
    Fault.DEADLOCK: ("deadlock", "threads wait for each other, and none can go on"),
    Fault.STACK_OVERFLOW: ("fault", "the stack overflowed"),
    Fault.ILLEGAL_INSTRUCTION: ("fault", "an illegal instruction"),
    Fault.INVALID_ADDRESS_SPACE: ("fault", "an address of the wrong state space"),
    Fault.INVALID_PC: ("fault", "a call through a bad function pointer"),
    Fault.TRAP: ("fault", "the kernel trapped"),
}
_AFTER_A_FAULT = "the launch stops, and every later call in the context fails"
_FAULT_HINTS = {
    Fault.DEADLOCK: "each barrier, mask and flag must be reached by all the threads that it awaits",
    Fault.TRAP: "__trap() does this, and so does a grid's sync() unless the launch is cooperative",
    Fault.STACK_OVERFLOW: "bound the recursion, or raise cudaLimitStackSize",
}
_UNINITIALISED_HINTS = {
    Space.GLOBAL: "cudaMalloc does not clear memory: copy to it or cudaMemset it first",
    Space.SHARED: "shared memory starts undefined in every block: write it, then __syncthreads()",
    Space.LOCAL: "give the array a value, as in `= {}`",
}


def read_findings(
    folder: str, groups: Sequence[str] = GROUPS, unsaved: Mapping[str, str] | None = None
) -> list[Finding]:
    """What the processes that recorded in a folder did wrong, errors first."""
    return findings_of(recordings(folder, unsaved), groups)


def findings_of(processes: Iterable[Recording], groups: Sequence[str]) -> list[Finding]:
    found = [each for recording in processes for each in _Reader(recording).findings()]
    found = fold(each for each in found if KINDS[each.kind].group in ("", *groups))
    # A read that comes before the write it races with is one bug, not two.
    racing = {party.place for each in found if "race" in each.kind for party in each.parties}
    found = [
        each
        for each in found
        if each.kind != "uninitialised" or each.party.place not in racing - {Place()}
    ]
    return sorted(found, key=lambda each: not each.is_error)


def _coordinates(number: int, x: int, y: int) -> Triple:
    return number % x, number // x % y, number // (x * y)


def _bytes(count: int) -> str:
    return f"{count} byte{'s' * (count != 1)}"


class _Reader:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._table = Table.from_buffer_copy(recording.table(0, sizeof(Table)))
        self._code = HostCode([entry["mapping"] for entry in recording.entries("code")])
        self._kernels = {entry["origin"]: entry for entry in recording.entries("kernel")}
        self._variables = {
            start: name for kernel in self._kernels.values() for start, name in kernel["variables"]
        }
        self._functions = {e["number"]: e["name"] for e in recording.entries("function")}
        self._python = {e["frame"]: Place(*e["place"]) for e in recording.entries("python")}
        self._allocations = {entry["serial"]: entry for entry in recording.entries("added")}
        for event in ("removed", "handed out", "heap"):
            for entry in recording.entries(event):
                self._allocations[entry["serial"]][event] = entry

    def findings(self) -> Iterator[Finding]:
        explainers = {
            Problem.BAD_ADDRESS: self._bad_address,
            Problem.MISALIGNED: self._misaligned,
            Problem.UNINITIALISED: self._uninitialised,
            Problem.RACE: self._race,
            Problem.BARRIERS_DIFFER: self._barriers_differ,
            Problem.BARRIER_SKIPPED: self._barrier_skipped,
            Problem.NOT_IN_MASK: self._not_in_mask,
            Problem.ABSENT_SOURCE: self._absent_source,
            Problem.BAD_FREE: self._bad_heap_free,
            Problem.FAULT: self._fault,
            Problem.ASSERTION: self._assertion,
            Problem.OUT_OF_TIME: self._out_of_time,
            Problem.HOST_CRASH: self._host_crash,
        }
        sightings = (
            [seen for seen in self._table.sightings if seen.problem] if self._table.count else []
        )
        for seen in sorted(sightings, key=lambda seen: seen.order):
            yield explainers[Problem(seen.problem)](seen)
        if self._table.dropped:
            message = f"only the first {MOST_FINDINGS} findings were kept"
            yield Finding(
                "incomplete", message, "fix these, and check again", Party("run", Place())
            )
        yield from map(self._bad_free, self._recording.entries("bad free"))
        for failure in unread.unnoticed(self._recording, self._table, self._code):
            yield unread.explain(failure, self._caller(failure))
        if self._table.running.actor:
            yield self._unfinished(self._table.running)
        if not self._table.has_fault:
            yield from self._leaks()

    # Who and what

    def _function(self, number: int) -> str:
        return re.sub(r"(_v\d)?(_pt[sd][sz])?$", "", self._functions.get(number, "a call"))

    def _host_place(self, frames: Sequence[int]) -> Place:
        if frames[0] in self._python:
            return self._python[frames[0]]
        return self._recording.place(*self._code.place(list(frames)))

    def _caller(self, entry: Entry) -> Party:
        return Party(self._function(entry["function"]), self._host_place(entry["frames"]))

    def _spot(self, side: Side) -> Spot:
        return Spot(*self._kernels[side.origin]["spots"][side.spot])

    def _party(self, side: Side) -> Party:
        called = self._host_place(side.trace.frames[:])
        verb = "read" if side.action == Action.READ else "write"
        if side.actor != Actor.KERNEL:
            who = "the host" if side.actor == Actor.HOST else self._function(side.trace.function)
            return Party(f"{verb} by {who}", called)
        kernel, spot = self._kernels[side.origin], self._spot(side)
        block = _coordinates(side.block, side.grid_x, side.grid_y)
        thread = _coordinates(side.thread, *kernel["block"][:2])
        name, place = short_name(kernel["name"]), self._recording.place(*spot[:2], kernel)
        return Party(spot.what or verb, place, name, block, thread, called)

    def _nearest(self, address: int, moment: int, reach: int = _NEARBY) -> Entry | None:
        """Of those made by then: a live one that holds it, the last that did, or the closest."""

        def rank(entry: Entry) -> tuple[int, int]:
            offset = address - entry["start"]
            distance = max(-offset, offset - entry["size"] + 1, 0)
            is_gone = "removed" in entry and entry["removed"]["moment"] <= moment
            return distance * (1 + is_gone) * (2 if offset < 0 else 1), -entry["moment"]

        made = (entry for entry in self._allocations.values() if entry["moment"] <= moment)
        best = min(made, key=rank, default=None)
        return best if best and rank(best)[0] < reach else None

    def _allocation(self, entry: Entry, address: int, is_freed: bool = False) -> Memory:
        offset, maker = address - entry["start"], self._caller(entry)
        if "heap" in entry:
            return Memory("the heap of malloc in kernels", entry["size"], offset)
        if "handed out" not in entry and entry["sort"] in ("DEVICE", "MANAGED"):
            name = self._variables.get(entry["start"])
            what = f"the variable `{short_name(name)}`" if name else "a __device__ variable"
            return Memory(what, entry["size"], offset)
        freed = self._caller(entry["removed"]).place if is_freed else Place()
        return Memory(f"memory from {maker.action}", entry["size"], offset, maker.place, freed)

    def _memory(self, seen: Sighting) -> Memory | None:
        if seen.space == Space.GLOBAL:
            entry = self._nearest(seen.address, seen.moment)
            return self._allocation(entry, seen.address) if entry else None
        space, variable = (
            _SPACES[Space(seen.space)],
            self._spot(seen.side).variable,
        )
        offset = (seen.address - seen.start + 2**31) % 2**32 - 2**31
        if not variable and not seen.extent:
            return None
        if not variable or seen.space == Space.LOCAL:
            return Memory(f"all the {space} memory", seen.extent, offset)
        return Memory(f"the {space} array `{short_name(variable)}`", seen.extent, offset)

    def _access(self, seen: Sighting) -> str:
        space = _SPACES[Space(seen.space)]
        return f"{space} {self._spot(seen.side).what} of {_bytes(seen.size)}"

    def _finding(
        self,
        seen: Sighting,
        kind: str,
        message: str,
        hint: str,
        memory: Memory | None = None,
        is_error: bool = True,
    ) -> Finding:
        other = self._party(seen.other) if seen.other.actor else None
        return Finding(
            kind, message, hint, self._party(seen.side), other, memory, seen.count, is_error
        )

    # Memory

    def _bad_address(self, seen: Sighting) -> Finding:
        access, memory = self._access(seen), self._memory(seen)
        if seen.detail == HEAP_FREED:
            hint = "free it only after every thread is done with it"
            return self._finding(
                seen, "use-after-free", f"{access} to memory that free() has taken back", hint
            )
        if seen.detail == HEAP_OVERRUN:
            hint = "malloc takes a size in bytes, not in elements"
            return self._finding(
                seen, "out-of-bounds", f"{access} outside what malloc() gave", hint
            )
        if not memory:
            hint = "kernels cannot use host memory: use cudaMalloc or cudaMallocManaged"
            if 0 <= seen.address < _NULL_PAGE:
                hint = "the pointer is null: was it allocated, and did that succeed?"
            elif self._nearest(seen.address, seen.moment, _INDEX_REACH):
                hint = "the index is far out: has it overflowed, or come from undefined data?"
            message = f"{access} at {seen.address % 2**64:#x}, which is in no allocation"
            return self._finding(seen, "out-of-bounds", message, hint)
        entry = self._nearest(seen.address, seen.moment) if seen.space == Space.GLOBAL else None
        if entry and "removed" in entry and 0 <= memory.offset <= memory.size - seen.size:
            memory = self._allocation(entry, seen.address, is_freed=True)
            hint = "free it after the last work that uses it"
            return self._finding(seen, "use-after-free", f"{access} to freed memory", hint, memory)
        past = memory.offset + seen.size - memory.size
        where = (
            f"starts {_bytes(-memory.offset)} before"
            if memory.offset < 0
            else f"ends {_bytes(past)} after"
        )
        count, index = memory.size // seen.size, memory.offset // seen.size
        elements = f"{count} element{'s' * (count != 1)}"
        hint = f"it holds {elements} of this size, and this is number {index}"
        if seen.space == Space.SHARED and not memory.size:
            hint = "an `extern __shared__` array gets its bytes from <<<grid, block, bytes>>>"
        return self._finding(
            seen, "out-of-bounds", f"{access} {where} {memory.description}", hint, memory
        )

    def _host_crash(self, seen: Sighting) -> Finding:
        verb = "reads" if seen.side.action == Action.READ else "writes"
        kind, what, memory = "host-access", "device memory", None
        hint = "copy it to the host with cudaMemcpy, or allocate it with cudaMallocManaged"
        if entry := self._nearest(seen.address, seen.moment):
            memory = self._allocation(entry, seen.address, "removed" in entry)
            if -_MALLOC_HEADER <= memory.offset < 0:
                what = f"just before {memory.description}"
                hint = "was it given to free() or delete? It must go to cudaFree or cudaFreeHost"
            elif "removed" in entry and 0 <= memory.offset < memory.size:
                kind, what, hint = "use-after-free", "freed memory", "free it after its last use"
            elif entry["sort"] in ("MANAGED", "PINNED"):
                kind, what = "out-of-bounds", f"outside {memory.description}"
                hint = "sizes are in bytes, not in elements"
        return self._finding(seen, kind, f"the host {verb} {what}, and crashes", hint, memory)

    def _misaligned(self, seen: Sighting) -> Finding:
        message = f"{self._access(seen)} at the misaligned address {seen.address % 2**64:#x}"
        hint = "a pointer cast to a wider type must be aligned for that type"
        return self._finding(seen, "misaligned", message, hint, self._memory(seen))

    def _uninitialised(self, seen: Sighting) -> Finding:
        memory = self._memory(seen)
        if seen.side.actor == Actor.KERNEL:
            message = f"{self._access(seen)} that nothing has written"
            return self._finding(
                seen, "uninitialised", message, _UNINITIALISED_HINTS[Space(seen.space)], memory
            )
        message = f"a copy of {_bytes(seen.size)}, " + (
            "some of which nothing has written" if seen.detail else "none of which has been written"
        )
        hint = "did the kernel run, and does its grid cover all the data?"
        return self._finding(seen, "uninitialised", message, hint, memory, is_error=not seen.detail)

    def _bad_heap_free(self, seen: Sighting) -> Finding:
        what = (
            "is free already" if seen.detail == HEAP_FREED else "malloc() in a kernel did not give"
        )
        hint = "exactly one thread must free each pointer, once"
        return self._finding(seen, "bad-free", f"free() of a pointer that {what}", hint)

    def _bad_free(self, call: Entry) -> Finding:
        party, address = self._caller(call), call["address"]
        entry, memory = self._nearest(address, call["moment"]), None
        what, hint = (
            "that is in no allocation",
            "memory from malloc or new goes back by free or delete",
        )
        if entry and 0 <= address - entry["start"] < entry["size"]:
            is_freed = "removed" in entry and entry["removed"]["moment"] <= call["moment"]
            memory = self._allocation(entry, address, is_freed)
            if is_freed:
                what, hint = "that is free already", "set a pointer to null when you free it"
            elif memory.offset:
                what, hint = (
                    "into the middle of an allocation",
                    "free the pointer that you were given",
                )
            else:
                what, hint = (
                    "of another sort",
                    "cudaFreeHost frees pinned memory, and cudaFree the rest",
                )
        return Finding(
            "bad-free", f"{party.action} of a pointer {what}", hint, party, memory=memory
        )

    def _leaks(self) -> Iterator[Finding]:
        for entry in self._allocations.values():
            is_collected = entry["frames"][0] in self._python
            if "handed out" in entry and "removed" not in entry and not is_collected:
                party, hint = self._caller(entry), "free it, or call cudaDeviceReset before the end"
                message = f"{_bytes(entry['size'])} from {party.action} were never freed"
                yield Finding("leak", message, hint, party, is_error=False)

    # Order

    def _race(self, seen: Sighting) -> Finding:
        side, other, kind = seen.side, seen.other, "race"
        if Actor.HOST in (side.actor, other.actor):
            kind, between = "host-race", "the host and work that it has not waited for"
            hint = "launches and asynchronous copies return at once: synchronise first"
        elif side.serial != other.serial:
            between, hint = "streams", "order them with cudaEventRecord and cudaStreamWaitEvent"
            is_one_call = side.trace.frames[:] == other.trace.frames[:]
            if is_one_call and "GraphLaunch" in self._function(side.trace.function):
                between, hint = "branches of a graph", "make one node depend on the other"
        elif side.block != other.block:
            between = "blocks"
            hint = "use atomics, a second kernel, or __threadfence() and then a flag"
            if seen.space == Space.SHARED:
                hint = "put cluster.sync() between them"
        elif side.thread // 32 != other.thread // 32:
            between, hint = "warps of a block", "put __syncthreads() between them, or use atomics"
        else:
            between = "lanes of a warp"
            hint = "put __syncthreads() or __syncwarp() between them, or use atomics"
        if seen.detail == Scope.BLOCK:
            hint = "an atomic with block scope is atomic only within its block"
        first, second = (self._party(each).action.split()[0] for each in (other, side))
        space = _SPACES[Space(seen.space)]
        message = f"{first} and {second} of {space} memory race, between {between}"
        finding = self._finding(seen, kind, message, hint, self._memory(seen))
        if other.actor == Actor.HOST and finding.other:
            return dataclasses.replace(finding, party=finding.other, other=finding.party)
        return finding

    def _barriers_differ(self, seen: Sighting) -> Finding:
        hint = "all must wait at the same __syncthreads(): move it out of the branch"
        return self._finding(
            seen, "divergent-barrier", "threads of a block wait at different barriers", hint
        )

    def _barrier_skipped(self, seen: Sighting) -> Finding:
        thread = _coordinates(seen.detail, *self._kernels[seen.side.origin]["block"][:2])
        message = f"thread {thread} skips this barrier and goes on, while others wait at it"
        hint = "a branch or a loop around __syncthreads() must go the same way in the whole block"
        return self._finding(seen, "divergent-barrier", message, hint)

    def _not_in_mask(self, seen: Sighting) -> Finding:
        lane, mask = seen.side.thread % 32, seen.address
        message = f"lane {lane} runs a warp operation whose mask, {mask:#010x}, leaves it out"
        return self._finding(
            seen, "warp-mask", message, "the mask must name every lane that makes the call"
        )

    def _absent_source(self, seen: Sighting) -> Finding:
        why = "does not take part, though it is" if seen.address >> seen.detail & 1 else "is not"
        message = (
            f"a shuffle reads lane {seen.detail}, which {why} in the mask {seen.address:#010x}"
        )
        hint = (
            "the value is undefined: keep all lanes running, and give the idle ones a neutral value"
        )
        return self._finding(seen, "warp-mask", message, hint)

    def _fault(self, seen: Sighting) -> Finding:
        kernel, fault = self._kernels[seen.side.origin], Fault(seen.detail)
        text = place_of(fault, seen.address, tuple(kernel["sites"]))
        name, launch = short_name(kernel["name"]), self._host_place(seen.side.trace.frames[:])
        parties = [
            Party(
                match[1],
                self._recording.place(match[2] or "", int(match[3]), kernel),
                name,
                launch=launch,
            )
            for part in text.split(" and ")
            if (match := re.fullmatch(r"(.*?) at (?:PTX line |(.*):)(\d+)", part))
        ] or [Party("launch", launch, name)]
        hint = _FAULT_HINTS.get(fault, _AFTER_A_FAULT)
        return Finding(*_FAULTS[fault], hint, parties[0], parties[1] if parties[1:] else None)

    def _assertion(self, seen: Sighting) -> Finding:
        return self._finding(seen, "fault", "an assertion failed", _AFTER_A_FAULT)

    def _unfinished(self, side: Side) -> Finding:
        launch = self._host_place(side.trace.frames[:])
        party = Party("launch", launch, short_name(self._kernels[side.origin]["name"]))
        hint = "if it hung, look for a loop that never ends, or that waits for a word in memory"
        message = "a kernel was still running when the program ended"
        return Finding("incomplete", message, hint, party, is_error=False)

    def _out_of_time(self, _: Sighting) -> Finding:
        message = "the run was too long, and races were not looked for in the rest of it"
        return Finding(
            "incomplete", message, "check a smaller input", Party("run", Place()), is_error=False
        )
