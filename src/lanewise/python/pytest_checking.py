"""`pytest --lanewise-check`: the process, and those that it starts, run under `check`."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Generator
from typing import Any

import pytest

from lanewise.errors import LanewiseError
from lanewise.tools import recording
from lanewise.tools.check import kinds
from lanewise.tools.check.findings import Suppressions
from lanewise.tools.check.following import Follower
from lanewise.tools.check.formats import Report


class Checking:
    def __init__(self, config: pytest.Config, options: Any) -> None:
        watch = sys.modules.get("lanewise.device.watch")
        if watch and watch.tool.cache_info().currsize:
            raise pytest.UsageError("--lanewise-check came too late: the device is already in use")
        try:
            # Memory that is still in use when a test ends may be another's to free.
            groups = kinds.choose(options.lanewise_only, [*options.lanewise_skip, "leaks"])
            self._suppressions = Suppressions(options.lanewise_suppress)
        except (LanewiseError, OSError) as error:
            raise pytest.UsageError(f"--lanewise-check: {error}") from None
        folder, patch = tempfile.TemporaryDirectory(prefix="lanewise-"), pytest.MonkeyPatch()
        config.add_cleanup(folder.cleanup)
        config.add_cleanup(patch.undo)
        for name, value in recording.environment("check", folder.name).items():
            patch.setenv(name, value)
        patch.setenv(kinds.GROUPS_VARIABLE, " ".join(groups))
        self._follower, self._groups = Follower(folder.name, groups), groups

    def pytest_report_header(self) -> str:
        return f"lanewise check: {', '.join(self._groups)}"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            yield
        except BaseException as failure:
            is_interrupted = isinstance(failure, KeyboardInterrupt)  # a kernel may never end
            if not is_interrupted and (report := self._take(item)).findings:
                failure.add_note(str(report))
            raise
        if (report := self._take(item)).errors:
            pytest.fail(str(report), pytrace=False)
        if report.findings:
            item.warn(pytest.PytestWarning(str(report)))

    # What a fixture does wrong is an error of the test that set it up or tore it down.
    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    def _take(self, item: pytest.Item) -> Report:
        if session := sys.modules.get("lanewise.python.session"):
            session.settle()  # or the next test would get this one's fault
        if contexts := sys.modules.get("lanewise.device.contexts"):
            contexts.drain_all()
        found = self._follower.take()
        for marker in item.iter_markers("lanewise_ignore"):
            if unknown := set(marker.args) - set(kinds.KINDS):
                pytest.fail(f"lanewise_ignore: {unknown.pop()!r} is no kind of finding", False)
            found = [each for each in found if marker.args and each.kind not in marker.args]
        return Report(found, self._suppressions)
