"""How far `auto` and `fast` stray from a replay, on random dense matrices.

Exits with 1 if `auto` is ever more than 3% off. Usage: matrices.py [MOST_GPUS]
"""

import random
import sys
import tempfile
from pathlib import Path

from process import degraded, simulate

MOST_ERROR = 0.03
# A preset, its nodes, their GPUs together, and whether the fabric is degraded.
SYSTEMS = [
    ("l40s-x8", 1, 8, False),
    ("dgx-h100", 1, 8, False),
    ("gb200-nvl72", 4, 16, False),
    ("dgx-a100", 4, 32, False),
    ("aws-p5", 4, 32, False),
    ("dgx-h100", 8, 64, False),
    ("dgx-h100", 8, 64, True),
    ("dgx-h100", 16, 128, False),
    ("dgx-h100", 20, 160, False),
    ("dgx-h100", 32, 256, False),
]


def write_random_matrix(folder: str, ranks: int, largest: int) -> str:
    draw = random.Random(ranks)
    path = Path(folder) / f"{ranks}.csv"
    rows = (",".join(str(draw.randint(1, largest)) for _ in range(ranks)) for _ in range(ranks))
    path.write_text("\n".join(rows) + "\n")
    return str(path)


def main(most_gpus: int = 160) -> int:
    print("| system | entries up to | replay | its CPU time | auto | fast |\n" + "| --- " * 6 + "|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for preset, nodes, ranks, is_degraded in (system for system in SYSTEMS if system[2] <= most_gpus):
            for largest in (2**15, 2**18, 2**21):
                flags = [
                    "--matrix",
                    write_random_matrix(folder, ranks, largest),
                    *degraded(nodes) * is_degraded,
                ]
                replay, *others = (
                    simulate(preset, nodes, engine, *flags) for engine in ("replay", "auto", "fast")
                )
                auto, fast = (run.times[0] / replay.times[0] - 1 for run in others)
                worst = max(worst, abs(auto))
                name = f"{nodes} x {preset}{', degraded' * is_degraded}"
                times = f"{replay.times[0]:.0f} us | {replay.cpu_seconds:.1f} s"
                print(f"| {name} | {largest >> 10} KiB | {times} | {auto:+.1%} | {fast:+.1%} |", flush=True)
    return int(worst > MOST_ERROR)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
