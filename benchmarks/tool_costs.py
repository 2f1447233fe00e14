#!/usr/bin/env python3
"""What `check` and `profile` cost: the kernels' CPU time on one core, over that of a plain run.

./tool_costs.py saxpy.cu --tools profile
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
LANEWISE = [sys.executable, "-m", "lanewise"]
TOOLS = {"memory": ["check", "--only", "memory"], "all": ["check"], "profile": ["profile"]}
FLAGS = ["-O3", "-arch=sm_90", "-lineinfo", "-DBENCH_CPU_TIME"]


def seconds(words, program, scale):
    settings = os.environ | {"LANEWISE_THREADS": "1", "LANEWISE_DEVICE": "cpu"}
    command = [*LANEWISE, *words, program, "--", scale]
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return float(done.stdout.split()[-1])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sources", nargs="*", type=Path, default=sorted(HERE.glob("*.cu")))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--scale", default="1")
    options = parser.parse_args()

    def show(name, first, ratios):
        print(f"{name:<18}{first:>9}" + "".join(f"{x:>8.1f}x" for x in ratios), flush=True)

    print(f"{'':<18}{'plain ms':>9}" + "".join(f"{tool:>9}" for tool in options.tools))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for source in options.sources:
            program = Path(folder, source.stem)
            subprocess.run([*LANEWISE, "cc", *FLAGS, source, "-o", program], check=True)
            plain = seconds(["run"], program, options.scale)
            rows.append([seconds(TOOLS[x], program, options.scale) / plain for x in options.tools])
            show(source.stem, f"{plain * 1e3:.1f}", rows[-1])
    show("geometric mean", "", map(statistics.geometric_mean, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
