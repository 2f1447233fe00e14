"""Fatbins: a 16-byte container header, then one entry for each PTX or cubin image."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator

from lanewise.errors import LanewiseError

MAGIC = 0xBA55ED50
WRAPPER_MAGIC = 0x466243B1  # of the record that host code passes to __cudaRegisterFatBinary
PTX, CUBIN = 1, 2

_CONTAINER = struct.Struct("<IHHQ")  # magic, version, header size, size of the entries
# kind, version, header size, payload size, compressed size, offset of the options pair,
# minor, major, SM number, offset and length of the name, flags, unused, uncompressed size
_ENTRY = struct.Struct("<HHIQIIHHIIIQQQ")
_WRAPPER = struct.Struct("<IIQ")
_PAIR = struct.Struct("<II")
_LINUX_64_BIT, _LZ4, _ZSTD, _SPECIFIC = 0x11, 0x2000, 0x8000, 0x100000
_DEBUG, _FAMILY = 0x2, 0x200000
CUBIN_VERSION = (1, 8)
MOST_UNPACKED = 512 << 20  # bytes, of all the compressed images of a container


class Image:
    """One entry. `specific` marks a target such as sm_90a, which runs on that SM alone."""

    __slots__ = ("data", "flags", "kind", "name", "options", "sm", "specific", "version")

    def __init__(
        self,
        kind: int,
        sm: int,
        data: bytes,
        specific: bool = False,
        version: tuple[int, int] = (0, 0),
        name: str = "",
    ) -> None:
        self.kind = kind
        self.sm = sm
        self.data = data  # uncompressed; PTX has no closing NUL
        self.specific = specific
        self.version = version
        self.name = name  # of the source file, if known
        self.flags = 0  # known only of an image that was read
        self.options = ""  # for ptxas

    @property
    def target(self) -> str:
        return f"sm_{self.sm}{'a' if self.specific else 'f' if self.flags & _FAMILY else ''}"

    @property
    def was_compressed(self) -> bool:
        return bool(self.flags & (_LZ4 | _ZSTD))

    @property
    def has_debug_info(self) -> bool:
        return bool(self.flags & _DEBUG)


def write(images: Iterable[Image], ptxas_options: str = "") -> bytes:
    """The driver applies `ptxas_options`, or else its own, when it compiles a PTX image."""
    entries = b"".join(
        _write_entry(image, (ptxas_options or image.options).encode()) for image in images
    )
    return _CONTAINER.pack(MAGIC, 1, _CONTAINER.size, len(entries)) + entries


def is_fatbin(data: bytes) -> bool:
    return data[:4] == MAGIC.to_bytes(4, "little")


def read(data: bytes) -> list[Image]:
    """The images of the container at the start of `data`."""
    return list(each_image(data))


def each_image(data: bytes) -> Iterator[Image]:
    """As `read`, but only one image is held unpacked at a time."""
    offset, end = _extent(data, 0)
    room = MOST_UNPACKED
    while offset < end:
        image, offset, room = _read_entry(data, offset, end, room)
        yield image


def split(section: bytes) -> Iterator[bytes]:
    """The containers of a host file's section, where they stand back to back."""
    import re  # which a warm start does without

    end = 0
    while found := re.compile(rb"[^\0]").search(section, end):  # past the linker's padding
        end = _extent(section, found.start())[1]
        yield section[found.start() : end]


def bytes_at(address: int, peek: Callable[[int, int], bytes]) -> bytes | None:
    """The container at `address`, or behind the wrapper there. None if neither is there."""
    if peek(address, 4) == WRAPPER_MAGIC.to_bytes(4, "little"):
        address = _WRAPPER.unpack(peek(address, _WRAPPER.size))[2]
    if not address or not is_fatbin(peek(address, 4)):
        return None
    _, _, header_size, size = _CONTAINER.unpack(peek(address, _CONTAINER.size))
    return peek(address, header_size + size)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def _write_entry(image: Image, ptxas_options: bytes) -> bytes:
    is_ptx = image.kind == PTX
    payload = _padded(image.data + b"\0" if is_ptx else image.data)
    name = image.name.encode(errors="surrogateescape")
    # The driver crashes on a PTX entry that lacks the pair naming its ptxas options.
    pair = _PAIR.pack(_ENTRY.size + _PAIR.size, len(ptxas_options))
    options = pair + _padded(ptxas_options + b"\0") if is_ptx else b""
    strings = options + (_padded(name + b"\0") if name else b"")
    major, minor = image.version
    header = _ENTRY.pack(
        *(image.kind, 0x0101, _ENTRY.size + len(strings), len(payload), 0),
        *(_ENTRY.size if is_ptx else 0, minor, major, image.sm),
        *(_ENTRY.size + len(options) if name else 0, len(name)),
        *(_LINUX_64_BIT | (_SPECIFIC if image.specific else 0), 0, 0),
    )
    return header + strings + payload


def _extent(data: bytes, start: int) -> tuple[int, int]:
    """Where the entries of the container at `start` begin and end."""
    if not is_fatbin(data[start : start + 4]) or len(data) < start + _CONTAINER.size:
        raise LanewiseError("not a fatbin")
    _, _, header_size, size = _CONTAINER.unpack_from(data, start)
    if header_size < _CONTAINER.size or start + header_size + size > len(data):
        raise LanewiseError("damaged fatbin: it is shorter than its header says")
    return start + header_size, start + header_size + size


def _read_entry(data: bytes, start: int, end: int, room: int) -> tuple[Image, int, int]:
    """Also gives where the next starts, and how much may still be unpacked."""
    if start + _ENTRY.size > end:
        raise LanewiseError(f"damaged fatbin: the entry at byte {start} is cut short")
    fields = _ENTRY.unpack_from(data, start)
    kind, _, header_size, size, packed_size, options_offset, minor, major, sm = fields[:9]
    name_offset, name_size, flags, _, full_size = fields[9:]
    stop = start + header_size + size
    if header_size < _ENTRY.size or stop > end:
        raise LanewiseError(f"damaged fatbin: the entry at byte {start} has impossible sizes")
    payload = data[start + header_size : stop]
    if flags & (_LZ4 | _ZSTD):
        if (room := room - full_size) < 0:
            raise LanewiseError(f"this fatbin unpacks to more than {MOST_UNPACKED >> 20} MiB")
        payload = _decompress(payload[:packed_size], full_size, flags)
    if kind == PTX:
        payload = payload.partition(b"\0")[0]
    header = data[start : start + header_size]
    name = _text(header, name_offset, name_size)
    image = Image(kind, sm, payload, bool(flags & _SPECIFIC), (major, minor), name)
    image.flags = flags
    if 0 < options_offset <= header_size - _PAIR.size:
        image.options = _text(header, *_PAIR.unpack_from(header, options_offset))
    return image, stop, room


def _text(header: bytes, offset: int, size: int) -> str:
    return header[offset : offset + size].decode(errors="surrogateescape")


def _decompress(payload: bytes, size: int, flags: int) -> bytes:
    import mmap

    import cramjam

    # The stated size bounds the output, and an anonymous map costs only the pages that are written.
    with mmap.mmap(-1, size or 1) as output:
        try:
            if flags & _ZSTD:
                length = cramjam.zstd.decompress_into(payload, output)
            else:
                length = cramjam.lz4.decompress_block_into(payload, output, output_len=size)
        except (cramjam.DecompressionError, OSError) as error:
            raise LanewiseError(f"damaged fatbin: {error}") from None
        return output[:length]
