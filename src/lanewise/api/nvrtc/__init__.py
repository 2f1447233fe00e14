"""NVRTC: CUDA C++ compiled at run time, over `api.compiling`."""

from lanewise.api import binding, table
from lanewise.device import status

RESULTS = table.members("nvrtcResult")

# The binding reports its own failures in the driver's numbering.
_FROM_DRIVER = {
    status.INVALID_VALUE: "INVALID_INPUT",
    status.OUT_OF_MEMORY: "OUT_OF_MEMORY",
    status.NOT_SUPPORTED: "INTERNAL_ERROR",
    status.UNKNOWN: "INTERNAL_ERROR",
}

NVRTC = binding.Library(__name__, lambda code: RESULTS.get(_FROM_DRIVER.get(code, ""), code))
