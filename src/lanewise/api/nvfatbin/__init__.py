"""nvFatbin: fatbins put together at run time."""

from lanewise.api import binding, table
from lanewise.device import status

RESULTS = table.members("nvFatbinResult")


def _result(code: int) -> int:
    """Ours are negated on their way here, since the binding's own have the driver's numbers."""
    if code < 0:
        return -code
    return RESULTS["NULL_POINTER" if code == status.INVALID_VALUE else "INTERNAL"]


NVFATBIN = binding.Library(__name__, _result)
