#!/usr/bin/env python3
"""How near each benchmark comes to this machine's memory bandwidth and to its FMA rate.

./compare.py --json out.json && ./limits.py out.json
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
LANEWISE = [sys.executable, "-m", "lanewise"]
HOST_FLAGS = ["-O3", "-march=native", "-mtune=generic", "-fopenmp"]


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def peaks(folder):
    """Bytes and float operations a second."""
    output("g++", *HOST_FLAGS, HERE / "peaks.cpp", "-o", folder / "peaks")
    return tuple(map(float, output(folder / "peaks").split()))


def demands(source, scale, folder):
    """Bytes and float operations of one repetition, with a double's counted twice.

    A launch moves the bytes that it accesses, or all buffers once if that is less.
    """
    program, saved = folder / source.stem, folder / "profile.json"
    output(*LANEWISE, "cc", "-O3", "-arch=sm_90", f"-I{HERE}", source, "-o", program)
    printed = output(*LANEWISE, "profile", "--json", saved, program, "--", str(scale))
    runs, held = map(int, re.search(r"runs (\d+), bytes (\d+)", printed).groups())
    kernels = json.loads(saved.read_text())["kernels"]
    moved = sum(min(item["bytes"]["global"], item["launches"] * held) for item in kernels)
    operations = sum(item["flops"] + item["counts"].get("fp64", 0) for item in kernels)
    return moved / runs, operations / runs


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("times", type=Path, help="what compare.py --json wrote")
    report = json.loads(parser.parse_args().times.read_text())
    sources = {source.stem: source for source in HERE.glob("**/*.cu")}
    with tempfile.TemporaryDirectory() as name:
        limits = peaks(folder := Path(name))
        print(f"limits: {limits[0] / 1e9:.0f} GB/s and {limits[1] / 1e9:.0f} GFLOP/s")
        for benchmark, result in report["benchmarks"].items():
            needs = demands(sources[benchmark], report["scale"], folder)
            seconds = result["seconds"]["lanewise"]
            shares = (need / seconds / limit for need, limit in zip(needs, limits, strict=True))
            print(f"{benchmark:<22}", *(f"{share:6.0%}" for share in shares), flush=True)


if __name__ == "__main__":
    main()
