#!/usr/bin/python3
"""Time `collsim study` as a whole process, in CPU time on one thread.

Exits with 1 if a target is missed.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from process import timed

PLACEMENTS_PER_MINUTE = 1000

# Name, parts, GPUs per PCIe switch and NIC speed. Each server has a slot per GPU and two on each CPU.
SERVERS: list[tuple[str, dict[str, Any], int, str]] = [
    (
        "HGX H100",
        {
            "gpu": "h100-sxm5-80gb",
            "cpu": "intel-sapphire-rapids",
            "pcie": "gen5x16",
            "nvlink": {"kind": "nvswitch"},
        },
        1,
        "400Gb/s",
    ),
    (
        "HGX A100",
        {"gpu": "a100-sxm4-80gb", "cpu": "amd-rome", "pcie": "gen4x16", "nvlink": {"kind": "nvswitch"}},
        2,
        "200Gb/s",
    ),
    ("8 x L40S", {"gpu": "l40s", "cpu": "intel-sapphire-rapids", "pcie": "gen4x16"}, 2, "200Gb/s"),
]


def socket(number: int, gpus_per_switch: int) -> list[dict[str, Any]]:
    switches = [
        range(first, first + gpus_per_switch) for first in range(4 * number, 4 * number + 4, gpus_per_switch)
    ]
    return [
        *(
            {"switch": [f"gpu{gpu}" for gpu in gpus] + [{"slot": f"s{gpu}"} for gpu in gpus]}
            for gpus in switches
        ),
        *({"slot": f"cpu{number}{letter}"} for letter in "ab"),
    ]


def placement_study(parts: dict[str, Any], gpus_per_switch: int, speed: str) -> dict[str, Any]:
    """Symmetry is off, so that every placement is planned and simulated."""
    node = {**parts, "sockets": [socket(number, gpus_per_switch) for number in (0, 1)]}
    return {
        "base": {"node": node, "nodes": 16},
        "vary": {"nics": {"place": {"speed": speed}, "count": [1, 2, 4]}},
        "measure": {"ar": {"collective": "all_reduce", "size": "1G"}},
        "symmetry": False,
    }


def bench_studies(folder: Path) -> bool:
    print(
        f"study: 1, 2 or 4 NICs in 12 slots, 16 nodes (target: {PLACEMENTS_PER_MINUTE} placements a minute)"
    )
    rates: list[float] = []
    for name, parts, gpus_per_switch, speed in SERVERS:
        path = folder / "study.json"
        path.write_text(json.dumps(placement_study(parts, gpus_per_switch, speed)))
        result, seconds = timed("study", path)
        simulated = sum(row["status"] == "ok" for row in result["rows"])
        rates.append(60 * simulated / seconds)
        print(f"  {name:<12}{simulated:5} placements {seconds:7.2f} s {rates[-1]:8.0f} a minute", flush=True)
    return min(rates) >= PLACEMENTS_PER_MINUTE


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        return 0 if bench_studies(Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
