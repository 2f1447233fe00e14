"""The acceptance programs give no error under `check`, but for those that err on purpose.

A few run by default, and all with `LANEWISE_TEST_ALL=1`.
"""

import json
import os
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parents[1] / "programs"
ON_PURPOSE = {
    "api/allocation_errors": {"bad-free"},
    "api/sticky_errors": {"out-of-bounds", "misaligned", "fault"},
    "language/heap_and_assert": {"fault"},
    "language/nested_launches": {"out-of-bounds"},
}
QUICK = [
    "api/callbacks_events",
    "api/stream_order",
    "language/forward_progress",
    "language/named_barriers",
    "language/tensor_maps",
    *ON_PURPOSE,
]
OTHERS = ["copies_2d_3d", "graph_capture", "launch_errors", "memory_pools", "shared_memory_limits"]
ALL = {
    *QUICK,
    *(f"api/{name}" for name in OTHERS),
    *(
        f"{folder}/{path.stem}"
        for folder in ("basics", "language")
        for path in (PROGRAMS / folder).glob("*.cu")
    ),
}


@pytest.mark.parametrize("name", sorted(ALL if os.environ.get("LANEWISE_TEST_ALL") else QUICK))
def test_reports_only_what_is_wrong(project, name):
    source = PROGRAMS / f"{name}.cu"
    directives = [line for line in source.read_text().splitlines() if line.startswith("// flags:")]
    flags = directives[0].split()[2:] if directives else ["-arch=sm_90"]
    expected = ON_PURPOSE.get(name, set())
    project.cc(str(source), *flags, "-lineinfo", "-o", "program")
    result = project.lanewise("check", "--json=found.json", "./program", status=int(bool(expected)))
    findings = json.loads((project / "found.json").read_text())["findings"]
    assert {finding["kind"] for finding in findings if finding["level"] == "error"} == expected
    assert result.stdout == source.with_suffix(".out").read_text()
