import os

import pytest

from lanewise.device import hardware


@pytest.mark.parametrize(
    ("allowed", "settings", "expected"),
    [
        (16, {}, 16),
        (4, {}, 4),
        (16, {"MPI_LOCALNRANKS": "4"}, 4),
        (8, {"OMPI_COMM_WORLD_LOCAL_SIZE": "2"}, 8),
        (16, {"OMPI_COMM_WORLD_LOCAL_SIZE": "32"}, 1),
        (16, {"MPI_LOCALNRANKS": "4", "LANEWISE_THREADS": "7"}, 7),
    ],
)
def test_ranks_share_the_cores(monkeypatch, tmp_path, allowed, settings, expected):
    monkeypatch.setattr(hardware, "_CPU_QUOTA", str(tmp_path / "absent"))
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)))
    monkeypatch.delenv("LANEWISE_THREADS", raising=False)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert hardware.core_count() == expected
