"""`lanewise devices`: what is there, and its bandwidth."""

from __future__ import annotations

import argparse
import csv
import json
import os
import sys

from lanewise.api import drivers, statuses, survey
from lanewise.errors import CudaError, LanewiseError

# What the table shows unless asked for everything: a field's label and unit.
_SUMMARY = {
    "computeCapability": ("Compute capability", ""),
    "totalGlobalMem": ("Global memory", "bytes"),
    "multiProcessorCount": ("Multiprocessors", ""),
    "warpSize": ("Warp size", ""),
    "maxThreadsPerBlock": ("Threads in a block", ""),
    "maxThreadsPerMultiProcessor": ("Threads in a multiprocessor", ""),
    "maxThreadsDim": ("Largest block", ""),
    "maxGridSize": ("Largest grid", ""),
    "regsPerBlock": ("Registers in a block", ""),
    "sharedMemPerBlock": ("Shared memory in a block", "bytes"),
    "sharedMemPerBlockOptin": ("  after opting in", "bytes"),
    "totalConstMem": ("Constant memory", "bytes"),
    "l2CacheSize": ("L2 cache", "bytes"),
    "hostToDeviceGBps": ("Host to device", "GB/s"),
    "deviceToHostGBps": ("Device to host", "GB/s"),
    "deviceToDeviceGBps": ("Device to device", "GB/s"),
}
_KINDS = {"cpu": "virtual, on this CPU", "gpu": "through NVIDIA's driver"}
_EXAMPLES = """examples:
  lanewise devices
  lanewise devices --device cpu --json"""


def main(argv: list[str]) -> int:
    options = _parse(argv)
    if options.device:
        os.environ["LANEWISE_DEVICE"] = options.device
    try:
        devices = survey.devices()
        if options.bandwidth:
            for number, device in enumerate(devices):
                device |= survey.bandwidth(number)
    except CudaError as error:
        text = statuses.runtime_text(error.code) or b"unknown error"
        raise LanewiseError(error.detail or text.decode()) from None
    if options.format == "json":
        print(json.dumps(devices, indent=2))
    elif options.format == "csv":
        rows = [list(devices[0]), *([_plain(value) for value in each.values()] for each in devices)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
    else:
        print("\n\n".join(_table(device, options.all) for device in devices))
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "lanewise devices",
        description="List the devices.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--format", choices=("table", "csv", "json"), default="table", help="default: table"
    )
    for name in ("csv", "json"):
        parser.add_argument(
            f"--{name}", dest="format", action="store_const", const=name, help=f"--format {name}"
        )
    parser.add_argument("--all", action="store_true", help="show every property in the table")
    parser.add_argument("--bandwidth", action="store_true", help="measure the rates of copies")
    parser.add_argument("--device", choices=drivers.CHOICES, help="overrides LANEWISE_DEVICE")
    return parser.parse_args(argv)


def _table(device: survey.Facts, everything: bool) -> str:
    labels = {field: (field, "") for field in device} if everything else _SUMMARY
    rows = {
        label: _with_unit(device[field], unit)
        for field, (label, unit) in labels.items()
        if field in device
    }
    width = max(map(len, rows))
    title = f"Device {device['device']}: {device['name']} ({_KINDS[str(device['kind'])]})"
    return "\n".join([title, *(f"  {label:<{width}}  {text}" for label, text in rows.items())])


def _plain(value: object) -> str:
    return " x ".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _with_unit(value: object, unit: str) -> str:
    if unit == "bytes" and isinstance(value, int):
        power = min(max(value.bit_length() - 1, 0) // 10, 3)
        return f"{value / 1024**power:.4g} {('bytes', 'KiB', 'MiB', 'GiB')[power]}"
    return f"{_plain(value)} {unit}".rstrip()
