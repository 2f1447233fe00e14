"""Initialisation, devices, error names and entry points."""

from __future__ import annotations

from typing import Any

from lanewise.api import table
from lanewise.api.driver.common import name_of, write_text
from lanewise.api.structures import assign
from lanewise.device import contexts, hardware, status, watch
from lanewise.device.contexts import check_device
from lanewise.device.memory import space
from lanewise.device.status import require
from lanewise.errors import CudaError

_PER_THREAD_FLAG = 2
_PRIVATE_TABLES = (
    "this program holds NVIDIA's runtime or one of NVIDIA's libraries, which need a real GPU\n"
    "hint: build it with `lanewise cc`, or with lanewise-nvcc in place of nvcc"
)


def cuInit(flags: int) -> None:
    require(not flags)
    contexts.initialise(_attributes)


def cuDriverGetVersion() -> int:
    return table.value("CUDA_VERSION")


def cuDeviceGetCount() -> int:
    contexts.require_initialised()
    return hardware.device_count()


def cuDeviceGet(ordinal: int) -> int:
    return check_device(ordinal)


def cuDeviceGetName(buffer: int, room: int, device: int) -> None:
    check_device(device)
    write_text(buffer, room, hardware.name())


def cuDeviceGetUuid(uuid: Any, device: int) -> None:
    assign(uuid, b"lanewise".ljust(15, b"\xff") + bytes([check_device(device) + 1]))


def cuDeviceTotalMem(device: int) -> int:
    check_device(device)
    return space().total_bytes


def cuDeviceGetAttribute(attribute: int, device: int) -> int:
    check_device(device)
    name = name_of("CUdevice_attribute", attribute)
    if name in ("PCI_BUS_ID", "MULTI_GPU_BOARD_GROUP_ID"):
        return device + (name == "PCI_BUS_ID")
    return hardware.attributes().get(name, 0)


def _attributes(device: int) -> list[int]:
    numbers = {n for name, n in table.members("CUdevice_attribute").items() if name != "MAX"}
    return [cuDeviceGetAttribute(n, device) if n in numbers else 0 for n in range(max(numbers) + 1)]


def cuDeviceComputeCapability(device: int) -> tuple[int, int]:
    check_device(device)
    return divmod(hardware.capability(), 10)


def cuDeviceGetTexture1DLinearMaxWidth(format: int, channels: int, device: int) -> int:
    check_device(device)
    name_of("CUarray_format", format)
    require(channels in (1, 2, 4))
    return hardware.limit("MAXIMUM_TEXTURE1D_LINEAR_WIDTH")


def cuDeviceGetExecAffinitySupport(kind: int, device: int) -> int:
    check_device(device)
    name_of("CUexecAffinityType", kind)
    return False  # as on a card without the multi-process service


def cuDeviceGetPCIBusId(buffer: int, room: int, device: int) -> None:
    write_text(buffer, room, f"0000:{check_device(device) + 1:02X}:00.0")


def cuDeviceGetByPCIBusId(text: bytes) -> int:
    try:
        *domain, bus, slot = (int(part, 16) for part in text.partition(b".")[0].split(b":"))
    except ValueError:
        raise CudaError(status.INVALID_VALUE) from None
    require(not (any(domain) or slot), status.INVALID_DEVICE)
    return check_device(bus - 1)


def cuDeviceCanAccessPeer(device: int, peer: int) -> int:
    return check_device(device) != check_device(peer)


def cuDeviceGetP2PAttribute(attribute: int, source: int, to: int) -> int:
    require(cuDeviceCanAccessPeer(source, to), status.INVALID_DEVICE)
    name = name_of("CUdevice_P2PAttribute", attribute)
    return name not in ("PERFORMANCE_RANK", "ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED")


def _known(text: bytes | None) -> bytes:
    if text is None:
        raise CudaError(status.INVALID_VALUE)
    return text


def cuGetErrorName(code: int) -> bytes:
    from lanewise.api.statuses import driver_name

    return _known(driver_name(code))


def cuGetErrorString(code: int) -> bytes:
    from lanewise.api.statuses import driver_text

    return _known(driver_text(code))


def cuGetExportTable(_table: int, _identity: Any) -> None:
    raise CudaError(status.NOT_SUPPORTED, _PRIVATE_TABLES)


def cuGetProcAddress(name: bytes, version: int, flags: int) -> tuple[int, int]:
    """Only each function's present signature exists here."""
    from lanewise.api.drivers import VIRTUAL

    require(version // 1000 <= cuDriverGetVersion() // 1000 and flags <= _PER_THREAD_FLAG)
    outcomes = table.members("CUdriverProcAddressQueryResult")
    text = name.decode("latin-1")
    try:
        function = table.entry_point(text, version)
    except KeyError:
        return 0, outcomes["SYMBOL_NOT_FOUND"]
    if table.api_of(text) != "driver":
        return 0, outcomes["SYMBOL_NOT_FOUND"]
    if function is None:
        return 0, outcomes["VERSION_NOT_SUFFICIENT"]
    own = function.per_thread_symbol if flags == _PER_THREAD_FLAG else None
    symbol = own or function.symbol
    return watch.tool().in_front_of(symbol, VIRTUAL.address(symbol)), outcomes["SUCCESS"]
