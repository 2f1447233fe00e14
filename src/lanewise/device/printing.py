"""Device `printf` and `assert`, in native code. Text is held until the host next waits."""

from __future__ import annotations

from ctypes import Structure

from lanewise.cpu.abi import Fault, Worker
from lanewise.device.serving import read_byte, stop
from lanewise.native.dialect import (
    address,
    atomic_load,
    double,
    embed,
    i64,
    int32,
    libc,
    native,
    record,
    stack,
    u8,
)
from lanewise.native.threads import MILLISECOND, Opaque, must_have, now

_HELD_BYTES = 64 << 20  # beyond this, text goes out at once
_SETTLING_TIME = 20 * MILLISECOND
_SPECIFIER_BYTES = 96
_FLAGS = b"-+ #0123456789.*"
_SIZES, _UNKNOWN_TO_THE_CARD = b"hlLjzt", b"jzt"
_INTEGERS, _FLOATS = b"diouxXc", b"fFeEgGaA"


@record
class Text(Structure):
    start: int
    length: int
    capacity: int


@record
class Console(Structure):
    mutex: Opaque = embed(Opaque)
    output: Text = embed(Text)
    errors: Text = embed(Text)
    format: Text = embed(Text)
    string: Text = embed(Text)
    stdout: int  # the addresses of the C library's variables
    stderr: int
    has_text: int  # since this time
    has_warned: int
    cursor: int  # the generic address of the next argument
    arguments_read: int


console = Console()


@native
def initialise(stdout: int, stderr: int) -> None:
    console.stdout, console.stderr = stdout, stderr
    libc.__cxa_atexit(address(_at_exit), libc.getpid(), 0)


@native
def _at_exit(owner: int) -> None:
    """The card loses the text of a kernel that the program has only just launched."""
    since = atomic_load(console.has_text)
    if not since or int32(owner) != int32(libc.getpid()):
        return
    if now() - since > _SETTLING_TIME:
        flush()
    else:
        libc.dprintf(2, b"lanewise: a kernel's output is lost: call cudaDeviceSynchronize first\n")


@native
def flush() -> None:
    if atomic_load(console.has_text):
        libc.pthread_mutex_lock(console.mutex)
        _write(console.output, console.stdout)
        _write(console.errors, console.stderr)
        console.has_text = False
        libc.pthread_mutex_unlock(console.mutex)


@native
def _write(text: Text, file: int) -> None:
    if text.length:
        libc.fwrite(text.start, 1, text.length, i64[file])
        libc.fflush(i64[file])
        text.length = 0


@native
def _room(text: Text, size: int) -> int:
    """Where that many more bytes may be put."""
    if text.length + size > text.capacity:
        text.capacity = 2 * (text.length + size)
        text.start = libc.realloc(text.start, text.capacity)
        must_have(text.start)
    return text.start + text.length


@native
def _put(text: Text, start: object, size: int) -> None:
    libc.memcpy(_room(text, size), start, size)
    text.length += size


@native
def _read_string(worker: Worker, text: Text, at: int, limit: int) -> None:
    """Appends a kernel's string, or `limit` bytes of it. A zero follows, outside the length."""
    if not at:
        _put(text, b"(null)", 6)
    while at and limit and (byte := read_byte(worker, at)):
        u8[_room(text, 1)] = byte
        text.length += 1
        at, limit = at + 1, limit - 1
    u8[_room(text, 1)] = 0


@native
def _argument(worker: Worker, size: int) -> int:
    at = (console.cursor + size - 1) & -size
    console.cursor = at + size
    console.arguments_read += 1
    value = 0
    for index in range(size):
        value |= read_byte(worker, at + index) << 8 * index
    return value


@native
def vprintf(worker: Worker, format_address: int, arguments: int) -> int:
    """Gives the number of arguments, as the card does."""
    if not format_address:
        return -1
    libc.pthread_mutex_lock(console.mutex)
    console.format.length, console.cursor, console.arguments_read = 0, arguments, 0
    _read_string(worker, console.format, format_address, -1)
    at = console.format.start
    while u8[at]:
        plain = libc.strcspn(at, b"%")
        _put(console.output, at, plain)
        at = _convert(worker, at + plain) if u8[at + plain] else at + plain
    if console.output.length > _HELD_BYTES:
        _write(console.output, console.stdout)
    console.has_text = console.has_text or now()
    count = console.arguments_read
    libc.pthread_mutex_unlock(console.mutex)
    return count


@native
def _convert(worker: Worker, start: int) -> int:
    """Prints the conversion that starts at a `%`, and gives the address of what follows it."""
    flags_end = start + 1 + libc.strspn(start + 1, _FLAGS)
    last = flags_end + libc.strspn(flags_end, _SIZES)
    letter = u8[last]
    if letter == ord("%"):
        _put(console.output, last, 1)
        return last + 1
    is_known = letter in _INTEGERS or letter in _FLOATS or letter in b"sp"
    specifier = stack(_SPECIFIER_BYTES)
    if not (is_known and (end := _copy_flags(worker, start, flags_end, specifier))):
        _put(console.output, start, last - start)
        return last

    if u8[flags_end] in _UNKNOWN_TO_THE_CARD and not console.has_warned:
        console.has_warned = True
        libc.dprintf(
            2, b"lanewise: printf's `%%%c` prints garbage on a GPU: use `%%ll`\n", u8[flags_end]
        )
    size = 8
    if letter in _INTEGERS and (
        last == flags_end or u8[flags_end] == ord("h") or letter == ord("c")
    ):
        size = 4
        end += int32(
            libc.sprintf(end, b"%.*s", (letter != ord("c")) * min(last - flags_end, 2), b"hh")
        )
    elif letter in _INTEGERS:
        end += int32(libc.sprintf(end, b"l"))
    u8[end], u8[end + 1] = letter, 0
    value = _argument(worker, size)
    if letter == ord("s"):
        dot = libc.strchr(specifier, ord("."))
        console.string.length = 0
        _read_string(worker, console.string, value, libc.atol(dot + 1) if dot else -1)
        value = console.string.start

    room = 64
    while (length := _format(_room(console.output, room), room, specifier, letter, value)) >= room:
        room = length + 1
    console.output.length += max(length, 0)
    return last + 1


@native
def _copy_flags(worker: Worker, start: int, end: int, specifier: int) -> int:
    """Copies flags, width and precision, with numbers for stars. Gives 0 if it cannot."""
    to = specifier
    for at in range(start, end):
        if to - specifier > _SPECIFIER_BYTES - 24:
            return 0
        if u8[at] != ord("*"):
            u8[to] = u8[at]
            to += 1
        elif u8[to - 1] == ord("."):
            return 0  # the card takes a star for a width only
        else:
            to += int32(libc.sprintf(to, b"%d", _argument(worker, 4)))
    return to


@native
def _format(to: int, room: int, specifier: int, letter: int, value: int) -> int:
    if letter in _FLOATS:
        return int32(libc.snprintf(to, room, specifier, double(value)))
    return int32(libc.snprintf(to, room, specifier, value))


@native
def assert_failed(worker: Worker, message: int, file: int, line: int, function: int) -> int:
    errors = console.errors
    libc.pthread_mutex_lock(console.mutex)
    _read_string(worker, errors, file, -1)
    errors.length += int32(libc.sprintf(_room(errors, 32), b":%u: ", line))
    _read_string(worker, errors, function, -1)
    _put_index(b": block: ", worker.block_x, worker.block_y, worker.block_z)
    _put_index(b", thread: ", worker.thread_x, worker.thread_y, worker.thread_z)
    _put(errors, b" Assertion `", 12)
    _read_string(worker, errors, message, -1)
    _put(errors, b"` failed.\n", 10)
    console.has_text = console.has_text or now()
    libc.pthread_mutex_unlock(console.mutex)
    stop(worker, Fault.ASSERT)
    return 0


@native
def _put_index(label: object, x: int, y: int, z: int) -> None:
    to = _room(console.errors, 64)
    console.errors.length += int32(libc.sprintf(to, b"%s[%u,%u,%u]", label, x, y, z))
