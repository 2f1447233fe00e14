"""The native code inside the generated libraries: it starts Python and asks it for a function.

This module is imported only to build a library, so its constants describe the installation that
the library belongs to. The code reaches everything outside itself through `dlsym`.
"""

from __future__ import annotations

import ctypes
import os
import sys
from importlib.util import find_spec

from lanewise.api import installation, interpreter, stacks
from lanewise.native import system
from lanewise.native.dialect import (
    address,
    call,
    call_on_stack,
    int32,
    native,
    record,
    stack,
    u32,
    u64,
)

_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def _import_folders() -> list[str]:
    """Where lanewise and its packages are, which an isolated Python may not see by itself."""
    origins = [spec.origin for spec in [find_spec("llvmlite")] if spec and spec.origin]
    return [installation.PACKAGE_PARENT, *(os.path.dirname(os.path.dirname(at)) for at in origins)]


PYTHON = os.fsencode(sys.executable)
PYTHON_LIBRARY = os.fsencode(interpreter.shared_library())
COPY = interpreter.copy_if_needed()
COPY_PATH = os.fsencode(os.path.join(installation.root(), "lib", interpreter.COPY_NAME))
HAS_COPY, COPY_NEEDS_THREAD_ROOM = bool(COPY.contents), COPY.needs_thread_room
COPY_START, COPY_BYTES = COPY.addresses.start, len(COPY.addresses)
NO_PYTHON_LIBRARY = (
    f"lanewise: cannot load Python's shared library %s\nhint: install it (libpython{_VERSION} on "
    "Debian and Ubuntu, python3-libs on Fedora), or build Python with --enable-shared\n"
).encode()
OUT_OF_DATE = b"lanewise: %s is out of date\nhint: `lanewise run PROGRAM` makes it again\n"
NO_LIBRARY = b"lanewise: cannot load %s\nhint: use `lanewise run PROGRAM`\n"

# Importing `_signal`, which any package may do later, would take Ctrl-C from the program.
AFTER_STARTING = f"""
import _signal, sys
sys._xoptions["lanewise"] = True
if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
if {installation.PACKAGE_PARENT!a} not in sys.path:
    sys.path.insert(0, {installation.PACKAGE_PARENT!a})
""".encode()
FIND_LANEWISE = f"""
import os, sys
sys.path += [folder for folder in {_import_folders()!a} if folder not in sys.path]
try:
    if "lanewise" in sys._xoptions:
        __import__("lanewise.cache").cache.keep_bytecode()
    from lanewise.api.exports import connect
except Exception as error:
    print(f"lanewise: cannot start the CUDA runtime: {{error}}", file=sys.stderr)
    print("hint: install lanewise again, then use `lanewise run PROGRAM`", file=sys.stderr)
    os._exit(127)
""".encode()

RTLD_NOW, RTLD_GLOBAL = 2, 0x100
PY_FILE_INPUT = 257
UTF8_MODE_OFFSET, ALLOCATOR_OFFSET = 28, 36  # in PyPreConfig
PLAIN_MALLOC = 3
CUDART_UNLOADING = 4


@record
class Stub(ctypes.Structure):
    """The variables of one library. Its trampolines define them, in this order."""

    dlsym: int
    slots: int
    slot_count: int
    path: int  # of the shared library
    name: int  # what to ask the loader for, if nothing is there
    source: int  # who gives out addresses: Python's resolver, or the shared library's handle


@native
def find(stub: Stub, name: int | bytes) -> int:
    return call(stub.dlsym, 0, name)


@native
def call_if_present(stub: Stub, name: int | bytes) -> None:
    if function := find(stub, name):
        call(function)


@native
def give_up(stub: Stub, message: int | bytes, detail: int | bytes) -> None:
    call(find(stub, b"dprintf"), 2, message, detail)
    call(find(stub, b"_exit"), 127)


@native
def unloading() -> int:
    return CUDART_UNLOADING


@native
def run_python(stub: Stub, code: int | bytes) -> int:
    """The dictionary of the code's variables."""
    scope = call(find(stub, b"PyDict_New"))
    call(find(stub, b"PyRun_StringFlags"), code, PY_FILE_INPUT, scope, scope, 0)
    return scope


@native
def exit_if_failed(stub: Stub, status: int) -> None:
    """A PyStatus holds its kind, the function that failed and a message."""
    if u32[status]:
        give_up(stub, b"lanewise: cannot start Python: %s\n", u64[status + 16])


@native
def start_python(stub: Stub) -> None:
    """An isolated configuration reads no PYTHON* variable, and sets no locale and no handlers."""
    status, config, arguments = stack(64), stack(2048), stack(8)
    call(find(stub, b"PyPreConfig_InitIsolatedConfig"), config)
    u32[config + UTF8_MODE_OFFSET] = 1
    if find(stub, b"__lsan_do_leak_check"):  # it cannot see the pointers in Python's own arenas
        u32[config + ALLOCATOR_OFFSET] = PLAIN_MALLOC
    call(find(stub, b"Py_PreInitialize"), status, config)
    exit_if_failed(stub, status)
    call(find(stub, b"PyConfig_InitIsolatedConfig"), config)
    u64[arguments] = PYTHON  # type: ignore[assignment]
    call(find(stub, b"PyConfig_SetBytesArgv"), status, config, 1, arguments)
    call(find(stub, b"Py_InitializeFromConfig"), status, config)
    exit_if_failed(stub, status)
    call(find(stub, b"PyConfig_Clear"), config)
    run_python(stub, AFTER_STARTING)
    call(find(stub, b"PyEval_SaveThread"))


@native
def load_copy(stub: Stub) -> bool:
    """See `interpreter`."""
    room = call(find(stub, b"pthread_self")) - interpreter.THREAD_ROOM_BYTES
    if not HAS_COPY or (COPY_NEEDS_THREAD_ROOM and u64[room] != interpreter.THREAD_ROOM_SIGN):
        return False
    if COPY_BYTES:  # the loader too asks for these addresses, but takes others if it must
        given = call(find(stub, b"mmap"), COPY_START, COPY_BYTES, 0, system.FRESH, -1, 0)
        call(find(stub, b"munmap"), given, COPY_BYTES)
        if given != COPY_START:
            return False
    copy = call(find(stub, b"dlopen"), COPY_PATH, RTLD_NOW | RTLD_GLOBAL)
    if copy:  # an executable has a variable of its own for this
        u64[call(stub.dlsym, copy, b"environ")] = u64[find(stub, b"environ")]
    return bool(copy)


@native
def need_python(stub: Stub) -> None:
    # Two libraries may get here at once, and stderr's is a lock that they already share.
    stderr = u64[find(stub, b"stderr")]
    call(find(stub, b"flockfile"), stderr)
    is_loaded, dlopen = find(stub, b"Py_IsInitialized"), find(stub, b"dlopen")
    if not (is_loaded or call(dlopen, PYTHON_LIBRARY, RTLD_NOW | RTLD_GLOBAL) or load_copy(stub)):
        give_up(stub, NO_PYTHON_LIBRARY, PYTHON_LIBRARY)
    if not int32(call(find(stub, b"Py_IsInitialized"))):
        start_python(stub)
    call(find(stub, b"funlockfile"), stderr)


@native
def connect_to_python(stub: Stub) -> None:
    call_if_present(stub, b"__lsan_disable")  # Python never frees what it makes as it starts
    need_python(stub)
    held = call(find(stub, b"PyGILState_Ensure"))
    scope = run_python(stub, FIND_LANEWISE)
    connect = call(find(stub, b"PyDict_GetItemString"), scope, b"connect")
    invoke = find(stub, b"PyObject_CallFunction")
    slots, count = stub.slots, stub.slot_count
    resolver = call(invoke, connect, b"yKKK", stub.path, slots, count, address(unloading))
    if not resolver:
        give_up(stub, OUT_OF_DATE, stub.path)
    stub.source = call(find(stub, b"PyLong_AsVoidPtr"), resolver)
    call(find(stub, b"PyGILState_Release"), held)
    call_if_present(stub, b"__lsan_enable")


@native
def has_room(stub: Stub) -> bool:
    attributes, start, size = stack(stacks.ATTRIBUTE_BYTES), stack(8), stack(8)
    thread = call(find(stub, b"pthread_self"))
    if int32(call(find(stub, b"pthread_getattr_np"), thread, attributes)):
        return False
    call(find(stub, b"pthread_attr_getstack"), attributes, start, size)
    call(find(stub, b"pthread_attr_destroy"), attributes)
    return stacks.NEEDED_BYTES < attributes - u64[start] < u64[size]


@native
def from_python(stub: Stub, symbol: int) -> int:
    """How a shared library fills a slot."""
    if not stub.source:
        size, access, spare = stacks.SPARE_BYTES, system.READ | system.WRITE, -1
        if not has_room(stub):
            spare = call(find(stub, b"mmap"), 0, size, access, system.FRESH, -1, 0)
        if spare == -1:
            connect_to_python(stub)
        else:
            call_on_stack(spare + size, address(connect_to_python), stub)
            call(find(stub, b"munmap"), spare, size)
    return call(stub.source, symbol)


@native
def from_shared_library(stub: Stub, symbol: int) -> int:
    """How a static library fills a slot."""
    if not stub.source:
        dlopen = find(stub, b"dlopen")
        stub.source = call(dlopen, stub.path, RTLD_NOW) or call(dlopen, stub.name, RTLD_NOW)
    function = stub.source and call(stub.dlsym, stub.source, symbol)
    if not function:
        give_up(stub, NO_LIBRARY, stub.path)
    return function
