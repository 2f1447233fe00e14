"""The runtime as a C library: errors become the thread's last, and `=>` rows go to the driver."""

from __future__ import annotations

from typing import Any

from lanewise.api import drivers, table
from lanewise.api.binding import Library, prototype
from lanewise.api.runtime import context, fast, shortcuts
from lanewise.api.structures import is_aggregate
from lanewise.device.status import NOT_INITIALIZED
from lanewise.errors import CudaError


class _Runtime(Library):
    def _slow_path(self, function: table.Function) -> int:
        if not function.forwards_to:
            return super()._slow_path(function)
        raw = prototype(function)(drivers.address(table.function(function.forwards_to).symbol))

        def forward(*arguments: Any) -> None:
            status = raw(*arguments)
            if status == NOT_INITIALIZED:
                context.bare.cuInit(0)
                status = raw(*arguments)
            if status and context.recover(status):
                status = raw(*arguments)
            if status:
                raise CudaError(status)

        slow = self._expose(function, forward)
        types = [parameter.type for parameter in function.parameters]
        if len(types) > shortcuts.MAX_ARGUMENTS or any(map(is_aggregate, types)):
            return slow
        return shortcuts.shortcut(fast.forward, function.forwards_to)(slow)


RUNTIME = _Runtime("lanewise.api.runtime", fast.note_status)
