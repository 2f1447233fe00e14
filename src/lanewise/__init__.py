"""An open CUDA toolchain and a virtual H100.

Every program imports this as it starts, so the Python API is loaded only when it is first used.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lanewise.errors import CompileError, LanewiseError
    from lanewise.ptx.parser import parse as parse_ptx
    from lanewise.python.arrays import DeviceArray, empty, managed, to_device, zeros
    from lanewise.python.inspection import Page, Profile, check, explore, profile
    from lanewise.python.kernels import Kernel, Launch
    from lanewise.python.modules import Module, compile, load
    from lanewise.python.notebook import load_ipython_extension
    from lanewise.python.session import DeviceError, KernelFault, device_name, is_gpu, synchronize
    from lanewise.python.streams import Event, Stream
    from lanewise.tools.check.formats import Report
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'lanewise' has no attribute '{name}'")
        if name == "parse_ptx":
            from lanewise.ptx.parser import parse as value
        else:
            home = next(module for module, names in _HOMES.items() if name in names)
            value = getattr(__import__(f"lanewise.{home}", fromlist=[name]), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return ["__version__", *__all__]


_HOMES = {
    "errors": ("CompileError", "LanewiseError"),
    "python.arrays": ("DeviceArray", "empty", "managed", "to_device", "zeros"),
    "python.inspection": ("Page", "Profile", "check", "explore", "profile"),
    "python.kernels": ("Kernel", "Launch"),
    "python.modules": ("Module", "compile", "load"),
    "python.notebook": ("load_ipython_extension",),
    "python.session": ("DeviceError", "KernelFault", "device_name", "is_gpu", "synchronize"),
    "python.streams": ("Event", "Stream"),
    "tools.check.formats": ("Report",),
}
__all__ = [
    "CompileError", "DeviceArray", "DeviceError", "Event", "Kernel", "KernelFault", "LanewiseError",
    "Launch", "Module", "Page", "Profile", "Report", "Stream", "check", "compile", "device_name",
    "empty", "explore", "is_gpu", "load", "load_ipython_extension", "managed", "parse_ptx",
    "profile", "synchronize", "to_device", "zeros",
]  # fmt: skip
