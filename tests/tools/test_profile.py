"""`lanewise profile`, against Nsight Compute's counts on an H100 and against counts by hand."""

import csv
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import Project

import lanewise
from lanewise.tools.profile.card import occupancy

HERE = Path(__file__).parent
NSIGHT = list(csv.DictReader((HERE / "patterns.csv").read_text().splitlines()))

SOURCE = """
__global__ void square(float *p, int rounds) {
  float x = p[threadIdx.x];
#pragma unroll 1
  for (int i = 0; i < rounds; i++) x = x * x + 1;
  if (threadIdx.x % 4 == 0) p[threadIdx.x] = x;
}
int main() {
  float *p;
  cudaMalloc(&p, 256);
  for (int i = 0; i < 3; i++) square<<<1, 64>>>(p, 5000);
  return cudaDeviceSynchronize();
}
"""


def profile(project, source):
    result = project.lanewise("profile", "--json", "p.json", "--html", "p.html", source)
    kernels = json.loads((project / "p.json").read_text())["kernels"]
    return {kernel["name"]: kernel for kernel in kernels}, result.stderr


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return profile(Project(tmp_path_factory.mktemp("patterns")), str(HERE / "patterns.cu"))[0]


@pytest.mark.parametrize("row", NSIGHT, ids=lambda row: row["kernel"])
def test_counts_equal_nsight_computes(patterns, row):
    counts = patterns[row["kernel"]]["counts"]
    for access, op in (("load", "ld"), ("store", "st")):
        for what in ("requests", "sectors"):
            measured = int(row[f"l1tex__t_{what}_pipe_lsu_mem_global_op_{op}.sum"])
            assert counts[f"global_{access}_{what}"] == measured
        cost, ideal = (counts.get(f"shared_{access}_{what}", 0) for what in ("wavefronts", "ideal"))
        assert cost - ideal == int(
            row[f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum"]
        )


def test_the_worst_line_comes_first_with_a_hint(patterns):
    worst = patterns["transpose_tiled"]["lines"][0]
    assert "tile[x][y]" in worst["source"] and "bank conflicts" in worst["hints"][0]
    assert patterns["copy"]["bound"] == "memory" and patterns["copy"]["occupancy"] == 1


def test_counts_operations_lanes_and_branches(project):
    kernels, text = profile(project, project.write("a<b>.cu", SOURCE))
    kernel = kernels["square"]
    lines = {line["line"]: line for line in kernel["lines"]}
    assert (kernel["launches"], kernel["flops"]) == (3, 3 * 64 * 5000 * 2)
    assert kernel["bytes"]["global"] == 3 * (64 + 16) * 4
    assert (lines[5]["divergent_branches"], lines[6]["divergent_branches"]) == (0, 3 * 2)
    assert lines[5]["active_lanes"] == 32 > lines[6]["active_lanes"]
    assert kernel["bound"] == "arithmetic" and 0 < kernel["registers"] <= 32
    assert "a<b>.cu:5" in text
    page = (project / "p.html").read_text()
    assert "<circle" in page and "i &lt; rounds" in page and "<b>" not in page


BLOCKS = [(64, 1), (32, 2), (16, 4), (8, 8), (4, 16), (12, 5), (8, 1)]
TYPES = {1: "char", 2: "short", 4: "int", 8: "long", 16: "int4"}
INDEXES = [
    *("y * n + x + b", "y * n + b", "x + 3", "x * n + y", "(20 - y) * n + x", "y * 16 + x * 2"),
    *("y * 33 + 70 - x", "b", "x * 32 + y", "(x * x + y * n) % 97", "(x >> 1) + y * n"),
]
CONDITIONS = ["1", "1", "x + y < n", "x % 3 != b"]
PATTERN = """
__global__ void k{number}({type}* p, int n, int never) {{
  __shared__ {type} s[2560];
  int x = threadIdx.x, y = threadIdx.y, b = blockIdx.x;
  if ({condition}) s[{index}] = p[{index}];
  __syncthreads();
  if (never) p[0] = s[never];
}}"""


def counted_by_hand(block, size, index, condition, n):
    counts, touched = Counter(), set()
    threads = [{"x": t % block[0], "y": t // block[0], "n": n} for t in range(block[0] * block[1])]
    for b, first in ((b, first) for b in range(3) for first in range(0, len(threads), 32)):
        places = {
            lane: eval(index, {"b": b}, names) * size
            for lane, names in enumerate(threads[first : first + 32])
            if eval(condition, {"b": b}, names)
        }
        if not places:
            continue
        touched |= (sectors := {at // 32 for at in places.values()})
        counts["global_load_sectors"] += len(sectors)
        counts["global_load_ideal"] += min(len(sectors), -(-len(places) * size // 32))
        counts.update(["global_load_requests", "shared_store_requests"])
        counts["global_load_bytes"] += len(places) * size
        word, is_broadcast = max(size, 4), len(set(places.values())) == 1
        groups = {lane: 0 if is_broadcast else lane * word // 128 for lane in places}
        for group in set(groups.values()):
            words = {at // word for lane, at in places.items() if groups[lane] == group}
            counts["shared_store_wavefronts"] += max(
                Counter(w * word % 128 for w in words).values()
            )
            counts["shared_store_ideal"] += 1
    return {**counts, "fresh_sectors": len(touched)}


def test_random_patterns_cost_what_the_rules_say(monkeypatch):
    monkeypatch.setenv("LANEWISE_THREADS", "1")
    choose = random.Random(8).choice
    cases = [(choose(BLOCKS), choose([*TYPES]), x, choose(CONDITIONS)) for x in INDEXES * 3]
    module = lanewise.compile(
        "".join(
            PATTERN.format(number=number, type=TYPES[size], index=index, condition=condition)
            for number, (_, size, index, condition) in enumerate(cases)
        )
    )
    pitches = (0, 3, 32, 37)

    def launch_all():
        for number, (block, size, *_) in enumerate(cases):
            for n in pitches:
                data = np.zeros(4096 * size, "i1").view(f"i{size if size < 16 else 4}")
                module[f"k{number}"][3, block](data, n, 0)

    kernels = {kernel.name: kernel.total for kernel in lanewise.profile(launch_all).kernels}
    for number, case in enumerate(cases):
        expected = sum((Counter(counted_by_hand(*case, n)) for n in pitches), Counter())
        assert {name: kernels[f"k{number}"][name] for name in expected} == expected, case


@pytest.mark.parametrize(
    ("threads", "registers", "shared", "expected"),
    [
        (256, 32, 0, (1, "block size")),
        (32, 32, 0, (0.5, "block size")),
        (256, 65, 0, (0.375, "registers")),
        (128, 32, 48 << 10, (0.25, "shared memory")),
    ],
)
def test_occupancy(threads, registers, shared, expected):
    assert occupancy(threads, registers, shared) == expected


def test_hints_at_colliding_atomics_and_stray_doubles_with_no_wait(project):
    source = """__global__ void slow(float *p) {
      float x = p[threadIdx.x] * 0.1;
      atomicAdd(p + 64, x);
    }
    __global__ void fine(float *p) { atomicAdd(p + threadIdx.x, p[64] * 0.1f); }
    int main() { float *p; cudaMalloc(&p, 512); slow<<<999, 64>>>(p); fine<<<999, 64>>>(p); }"""
    kernels, _ = profile(project, project.write("a.cu", source))
    hints = {line["line"]: " ".join(line["hints"]) for line in kernels["slow"]["lines"]}
    assert "as a double" in hints[2] and "one address" in hints[3]
    assert kernels["fine"]["blocks"] == 999 and not kernels["fine"]["lines"][0]["hints"]
