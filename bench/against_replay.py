"""How far auto and fast stray from a full replay, on random systems of up to 4,096 GPUs.

Usage: against_replay.py [SYSTEMS [FIRST_SEED]]
"""

from __future__ import annotations

import sys
from statistics import median

from random_systems import COLLECTIVES, Comparison, compare

# Even seeds get the first range of GPUs and odd ones the second, each with the most transfers to replay.
RANGES = ((2, 512, 3_000_000), (512, 4096, 4_000_000))


def table_line(algorithm: str, rows: list[Comparison]) -> str:
    fast = [abs(row.fast) for row in rows]
    counts = (len(rows), sum(row.estimated for row in rows))
    errors = (max(abs(row.auto) for row in rows), median(fast), max(fast))
    outside = sum(not row.within_bounds for row in rows)
    cells = (algorithm, *counts, *(f"{error:.1%}" for error in errors), outside)
    return f"| {' | '.join(map(str, cells))} |"


def rows_of_seed(seed: int) -> list[Comparison]:
    least_gpus, most_gpus, transfers = RANGES[seed % 2]
    # Their iterations overlap, so a replay runs many of them.
    rooted = COLLECTIVES[seed % len(COLLECTIVES)] in ("broadcast", "reduce")
    return list(compare(seed, least_gpus, most_gpus, transfers // (10 if rooted else 1)))


def main(systems: int = 66, first_seed: int = 0) -> None:
    seeds = range(first_seed, first_seed + systems)
    rows = [row for seed in seeds for row in rows_of_seed(seed)]
    errors = "`auto`, worst | `fast`, median | `fast`, worst"
    print(f"| algorithm | sizes | not replayed by `auto` | {errors} | outside the bounds |")
    print("| --- " * 7 + "|")
    for algorithm in sorted({row.algorithm for row in rows}):
        print(table_line(algorithm, [row for row in rows if row.algorithm == algorithm]))
    for row in sorted(rows, key=lambda row: -abs(row.auto))[:3]:
        print(f"auto's worst: {row.auto:+.1%} on {row.name}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
