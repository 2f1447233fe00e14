"""Which API call each host thread is in, and from where. A stub before each function notes it."""

from __future__ import annotations

import struct
from ctypes import Array, Structure, addressof, c_int64, sizeof
from enum import IntEnum

from lanewise.api.stacks import ATTRIBUTE_BYTES
from lanewise.native import loader
from lanewise.native.dialect import address, embed, i64, libc, native, place_address, record, stack

DEPTH = 20  # enough to leave Thrust, when it is not optimised
_ADDITIONS = 32  # the offset of `dlpi_adds`


class Role(IntEnum):
    PLAIN = 0
    READS_ERROR = 1
    CONFIGURES = 2  # the first half of `<<<...>>>`; its arguments, computed next, may make calls
    STARTS_LAUNCH = 3  # the second half, after which the launch itself follows


@record
class Trace(Structure):
    function: int  # the API's, by the number that its stub was given
    frames: Array[c_int64] = embed(c_int64 * DEPTH)  # return addresses, innermost first


@record
class Caller(Structure):
    trace: Trace = embed(Trace)
    configured: Trace = embed(Trace)
    role: int
    is_launch: int  # the call comes from `<<<...>>>`, which drops its result
    unread: int  # the address of a word to set if the thread asks for its last error
    stack_start: int
    stack_end: int


@record
class Keys(Structure):
    caller: int


keys = Keys()


@native
def initialise() -> None:
    libc.pthread_key_create(place_address(keys.caller), address(_release))


@native
def _release(caller: int) -> None:
    libc.free(caller)


@native
def this_caller() -> Caller:
    caller = Caller.from_address(libc.pthread_getspecific(keys.caller))
    if not addressof(caller):
        caller = Caller.from_address(libc.calloc(1, sizeof(Caller)))
        libc.pthread_setspecific(keys.caller, caller)
        attributes, size = stack(ATTRIBUTE_BYTES), stack(8)
        libc.pthread_getattr_np(libc.pthread_self(), attributes)
        libc.pthread_attr_getstack(attributes, place_address(caller.stack_start), size)
        libc.pthread_attr_destroy(attributes)
        caller.stack_end = caller.stack_start + i64[size]
    return caller


@native
def walk(trace: Trace, code: int, top: int, frame: int) -> None:
    """Follows frame pointers for as long as they stay in the thread's stack."""
    caller = this_caller()
    trace.frames[0] = code
    for depth in range(1, DEPTH):
        trace.frames[depth] = 0
        if caller.stack_start <= top <= frame <= caller.stack_end - 16:
            trace.frames[depth], top, frame = i64[frame + 8], frame + 16, i64[frame]


@native
def enter(function: int, role: int, top: int, frame: int) -> None:
    caller = this_caller()
    caller.is_launch = caller.role == Role.STARTS_LAUNCH
    # A launch keeps the place of its first half, which is in the program and not in a stub.
    if role == Role.STARTS_LAUNCH:
        libc.memcpy(caller.trace, caller.configured, sizeof(Trace))
    elif not caller.is_launch:
        walk(caller.trace, i64[top], top, frame)
    if role == Role.CONFIGURES:
        libc.memcpy(caller.configured, caller.trace, sizeof(Trace))
    caller.trace.function, caller.role = function, role
    if role == Role.READS_ERROR and caller.unread:
        i64[caller.unread], caller.unread = 1, 0


@native
def files_loaded() -> int:
    """How many the dynamic loader has ever added."""
    count = stack(8)
    libc.dl_iterate_phdr(address(_take_count), count)
    return i64[count]


@native
def _take_count(information: int, _size: int, count: int) -> bool:
    i64[count] = i64[information + _ADDITIONS]
    return True  # so stop


@native
def argument(top: int, index: int) -> int:
    """One of the first six of the call that a stub has come before."""
    return i64[top - 8 - 8 * index]


def stub(before: int, first: int, second: int, target: int) -> int:
    """Code that calls `before(first, second, top of the stack, frame)`, then the target."""
    code = b"".join(
        (
            bytes.fromhex("57 56 52 51 4150 4151 50"),  # push the argument registers
            struct.pack("<BIBI", 0xBF, first, 0xBE, second),  # mov to %edi and %esi
            bytes.fromhex("488d542438 4889e9"),  # lea 56(%rsp), %rdx; mov %rbp, %rcx
            struct.pack("<2sQ2s", b"\x48\xb8", before, b"\xff\xd0"),  # call
            bytes.fromhex("58 4159 4158 59 5a 5e 5f"),  # pop
            struct.pack("<2sQ3s", b"\x49\xbb", target, b"\x41\xff\xe3"),  # jmp, through %r11
        )
    )
    return loader.load((code, len(code), len(code), [], {"entry": 0}))["entry"]
