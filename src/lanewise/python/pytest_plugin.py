"""What pytest loads in every run. Unless `--lanewise-check` is given, nothing more is imported."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pytest

_NAME = "lanewise-checking"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("lanewise").addoption
    add(
        "--lanewise-check",
        action="store_true",
        help="run CUDA kernels on the virtual device under `lanewise check`, and fail each test "
        "that has a finding",
    )
    for name, value, text in (
        ("only", "LIST", "make only these checks"),
        ("skip", "LIST", "make all but these checks"),
        ("suppress", "FILE", "leave out the findings that FILE lists"),
    ):
        add(f"--lanewise-{name}", action="append", default=[], metavar=value, help=text)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before a conftest.py can use the device."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "lanewise_ignore(*kinds): these findings, or any, do not fail the test"
    )
    _start(config, config.option)  # a worker of pytest-xdist may learn its options only now


def _start(config: pytest.Config, options: object) -> None:
    if getattr(options, "lanewise_check", False) and not config.pluginmanager.has_plugin(_NAME):
        from lanewise.python.pytest_checking import Checking

        config.pluginmanager.register(Checking(config, options), _NAME)
