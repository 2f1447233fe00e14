"""The kinds of finding, and the groups of checks that can be chosen."""

from collections.abc import Iterable
from typing import NamedTuple

from lanewise.errors import LanewiseError

GROUPS = ("memory", "uninitialised", "races", "sync", "host", "leaks")
GROUPS_VARIABLE = "LANEWISE_CHECKS"


def choose(only: Iterable[str], skip: Iterable[str]) -> list[str]:
    """From lists with commas. With no `only`, all groups are wanted."""
    wanted, skipped = (
        [name.strip().replace("ized", "ised") for text in lists for name in text.split(",")]
        for lists in (only, skip)
    )
    if unknown := [name for name in wanted + skipped if name not in GROUPS]:
        raise LanewiseError(f"there is no check `{unknown[0]}`; choose from {', '.join(GROUPS)}")
    if not (groups := [name for name in wanted or GROUPS if name not in skipped]):
        raise LanewiseError("no check is left to make")
    return groups


class Kind(NamedTuple):
    group: str  # empty if it is reported whatever is chosen
    summary: str


KINDS = {
    "out-of-bounds": Kind("memory", "An access outside its allocation or variable"),
    "misaligned": Kind("memory", "An address that is no multiple of the access's size"),
    "use-after-free": Kind("memory", "An access to memory that has been freed"),
    "bad-free": Kind("memory", "A second free, or one of a pointer that was not allocated so"),
    "uninitialised": Kind("uninitialised", "A read of memory that nothing has written"),
    "race": Kind("races", "Two accesses to one place, one a write, that nothing orders"),
    "divergent-barrier": Kind(
        "sync", "Threads of a block skip a barrier, or wait at different ones"
    ),
    "warp-mask": Kind("sync", "A warp operation whose mask does not match the lanes that run it"),
    "deadlock": Kind("", "Threads that wait for each other for ever"),
    "fault": Kind("", "A trap, a failed assertion, a stack overflow or a bad call in a kernel"),
    "unread-error": Kind("host", "A launch or a call failed, and the program never asked"),
    "host-race": Kind("host", "The host touches managed or pinned memory that queued work uses"),
    "host-access": Kind("host", "The host reads or writes through a pointer to device memory"),
    "leak": Kind("leaks", "Memory that was never freed"),
    "incomplete": Kind("", "The run ended early, or outgrew a limit of the checker"),
}
