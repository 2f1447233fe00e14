"""Calls every API function with each pointer and handle spoiled in turn. Run by `test_faults`.

Prints a line for each call that takes a bad argument for a good one. A crash or an internal error
shows on stderr, and `-v` names each call before it is made.
"""

import ctypes
import faulthandler
import itertools
import sys
from functools import cache

from lanewise.api import exports, table
from lanewise.api.binding import Client, prototype
from lanewise.api.structures import ctype, is_aggregate
from lanewise.native import system

cu = Client(exports.address)
PTX = b""".version 8.0 .target sm_90 .address_size 64
.global .u32 k_; .visible .entry k(.param .u64 p) { ret; }"""
NOT_SUPPORTED = 801
NOTHING = ctypes.CFUNCTYPE(None)(lambda: None)


def array(make):
    descriptor = ctype("CUDA_ARRAY3D_DESCRIPTOR")(8, 8, 0, table.value("CU_AD_FORMAT_FLOAT"), 1)
    return make(descriptor)


def pool():
    properties = ctype("CUmemPoolProps")(allocType=1)
    properties.location.type = 1
    return cu.cuMemPoolCreate(properties)


def context():
    cu.cuCtxCreate(None, 0, 0)
    return cu.cuCtxPopCurrent()


def library():
    return cu.cuLibraryLoadData(PTX, 0, 0, 0, 0, 0, 0)


def ones():
    """So that no stream waits for ever for a value."""
    cu.cuMemsetD32(start := cu.cuMemAlloc(4096), 1, 1024)
    return start


def graph():
    return cu.cuGraphCreate(0)


# How to make an object of each type, and how to make its handle stale.
HANDLES = {
    "context": (context, cu.cuCtxDestroy),
    "stream": (lambda: cu.cuStreamCreate(1), cu.cuStreamDestroy),
    "event": (lambda: cu.cuEventCreate(0), cu.cuEventDestroy),
    "module": (lambda: cu.cuModuleLoadData(PTX), cu.cuModuleUnload),
    "library": (library, cu.cuLibraryUnload),
    "function": (
        lambda: cu.cuModuleGetFunction(cu.cuModuleLoadData(PTX), b"k"),
        lambda function: cu.cuModuleUnload(cu.cuFuncGetModule(function)),
    ),
    "kernel": (
        lambda: cu.cuLibraryGetKernel(library(), b"k"),
        lambda kernel: cu.cuLibraryUnload(cu.cuKernelGetLibrary(kernel)),
    ),
    "graph": (graph, cu.cuGraphDestroy),
    "graphnode": (lambda: cu.cuGraphAddEmptyNode(graph(), 0, 0), cu.cuGraphDestroyNode),
    "graphexec": (lambda: cu.cuGraphInstantiateWithFlags(graph(), 0), cu.cuGraphExecDestroy),
    "array": (lambda: array(cu.cuArray3DCreate), cu.cuArrayDestroy),
    "mipmappedarray": (
        lambda: array(lambda descriptor: cu.cuMipmappedArrayCreate(descriptor, 2)),
        cu.cuMipmappedArrayDestroy,
    ),
    "memorypool": (pool, cu.cuMemPoolDestroy),
    "linkstate": (lambda: cu.cuLinkCreate(0, 0, 0), cu.cuLinkDestroy),
    "userobject": (
        lambda: cu.cuUserObjectCreate(0, ctypes.cast(NOTHING, ctypes.c_void_p).value, 1, 1),
        lambda handle: cu.cuUserObjectRelease(handle, 1),
    ),
    "program": (
        lambda: cu.nvrtcCreateProgram(b"", b"k", 0, 0, 0),
        lambda handle: cu.nvrtcDestroyProgram(ctypes.byref(ctypes.c_uint64(handle))),
    ),
    "nvfatbinhandle": (
        lambda: cu.nvFatbinCreate(0, 0),
        lambda handle: cu.nvFatbinDestroy(ctypes.byref(ctypes.c_uint64(handle))),
    ),
    "deviceptr": (ones, cu.cuMemFree),
}
# Arguments that are only passed on or compared, or that may be any address.
OPAQUE = {
    "userData",
    "phErrorNode",
    "logBuffer",
    "cubin",
    "jitOptionsValues",
    "libraryOptionValues",
}
ANY_ADDRESS = ("PointerGetAttributes", "UserObjectCreate")


def kind_of(type):
    name = type.lower().removeprefix("cuda").removeprefix("cu").removeprefix("nvrtc")
    return name.removesuffix("_t").removesuffix("_const").replace("mempool", "memorypool")


@cache
def stale(kind):
    make, destroy = HANDLES[kind]
    destroy(handle := make())
    return handle


@cache
def bad_addresses():
    """Below any mapping, not canonical, at the very end, and mapped with no access."""
    return [8, 0xDEAD_BEEF_DEAD_BEE0, 2**64 - 4, system.map_pages(system.PAGE, system.NO_ACCESS)]


def spoilings(parameter):
    """The values that must be refused, and those that must merely do no harm."""
    kind, row = kind_of(parameter.type), table.definition(parameter.type)
    if kind == "deviceptr":
        return bad_addresses(), [0]
    if kind in HANDLES:
        bad = [stale(kind), *bad_addresses()[:2]]
        return (bad, [0]) if kind in ("stream", "context") else ([*bad, 0], [])  # the current one
    if row and row.kind == "callback":
        return bad_addresses(), [0]
    if parameter.type.endswith("*"):
        return bad_addresses(), [0, DEVICE_MEMORY, READ_ONLY]
    if is_aggregate(parameter.type) or parameter.type.startswith("cuuint"):  # a value to wait for
        return [], []
    return [], [2**46 if parameter.type == "size_t" else 2**31 - 1, -1]


def good(parameter, number, filler):
    kind, row = kind_of(parameter.type), table.definition(parameter.type)
    if kind in HANDLES:
        return HANDLES[kind][0]()
    if row and row.kind == "callback":
        return ctypes.cast(NOTHING, ctypes.c_void_p).value
    if parameter.type == "const char*":
        return ctypes.addressof(NAME)
    if parameter.type.endswith("*"):
        start = next(BUFFERS)
        ctypes.memmove(start, filler.ljust(system.PAGE, b"\0"), system.PAGE)
        return start
    if is_aggregate(parameter.type):
        size = ctypes.sizeof(ctype(parameter.type))
        return ctype(parameter.type).from_buffer_copy(filler.ljust(size, b"\0"))
    return 0 if "dev" in parameter.name.lower() or "flag" in parameter.name.lower() else number


def filled(word):
    return word.to_bytes(8, "little") * 128


def sweep(function):
    call = prototype(function)(exports.address(function.symbol))

    def attempt(number, filler=b"", index=None, value=None):
        if "-v" in sys.argv:
            print(function.name, number, filler[:8], index, value, file=sys.stderr)
        cu.cuCtxSetCurrent(HOME)
        cu.cuThreadExchangeStreamCaptureMode(ctypes.byref(ctypes.c_int(RELAXED)))
        arguments = [good(each, number, filler) for each in function.parameters]
        if index is not None:
            arguments[index] = value
        return call(*arguments)

    if attempt(1) == NOT_SUPPORTED:
        return
    for word in (1, *bad_addresses()):  # pointers and counts inside structs and arrays
        attempt(1, filled(word))
    for index, parameter in enumerate(function.parameters):
        refused, harmless = spoilings(parameter)
        if function.name.startswith("cudaFree") and 0 in refused:  # as `free` takes null
            refused.remove(0)
        for value in harmless:
            attempt(1, b"", index, value)
        for value in refused:
            attempt(0, b"", index, value)
        accepted = [
            value
            for value in refused
            if not (attempt(1, b"", index, value) | attempt(1, filled(1), index, value))
        ]
        if accepted and parameter.name not in OPAQUE and not function.name.endswith(ANY_ADDRESS):
            print(function.name, parameter.name, flush=True)


faulthandler.enable()
cu.cuInit(0)
# Far from other mappings, so that a huge size does not happen to be valid.
FIRST_BUFFER = system.map_pages(256 * system.PAGE, at=1 << 44)
BUFFERS = itertools.cycle(range(FIRST_BUFFER, FIRST_BUFFER + 256 * system.PAGE, system.PAGE))
RELAXED = table.value("CU_STREAM_CAPTURE_MODE_RELAXED")  # captures are left open
NAME = ctypes.create_string_buffer(b"k")
READ_ONLY = system.map_pages(system.PAGE, system.READ)
cu.cuCtxCreate(None, 0, 0)
DEVICE_MEMORY = cu.cuMemAlloc(4096)
HOME = cu.cuCtxCreate(None, 0, 0)
names = [word for word in sys.argv[1:] if word != "-v"]
for api in table.APIS:
    for function in table.functions(api):
        is_public = function.name[0] != "_" and function.result in table.STATUS_TYPES.values()
        if is_public and (not names or function.name in names):
            sweep(function)
