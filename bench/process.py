"""Runs $COLLSIM, or build/collsim, and measures the whole process."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = os.environ.get("COLLSIM", str(ROOT / "build/collsim"))


@dataclass(frozen=True)
class Run:
    rows: list[dict[str, Any]]
    cpu_seconds: float
    peak_megabytes: float

    @property
    def times(self) -> list[float]:
        return [row["time_us"] for row in self.rows]


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*arguments: object, launcher: Sequence[str] = ()) -> tuple[str, float]:
    """The output and the CPU time. A degraded verdict is no failure."""
    before = cpu_seconds_of_children()
    command = [*launcher, PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        raise SystemExit(f"{' '.join(command)}: {done.stderr}")
    return done.stdout, cpu_seconds_of_children() - before


def timed(*arguments: object) -> tuple[dict[str, Any], float]:
    """The JSON and the CPU time, on one thread."""
    output, seconds = run(*arguments, "--jobs", 1, "--format", "json")
    return json.loads(output), seconds


def simulate(system: str, nodes: int, engine: str, *flags: str, command: str = "simulate") -> Run:
    """GNU time starts the program, so that the peak memory is not this interpreter's."""
    arguments = [command, system, "--nodes", nodes, "--engine", engine, "--format", "json", *flags]
    with tempfile.NamedTemporaryFile("r") as memory:
        output, seconds = run(*arguments, launcher=["time", "-f", "%M", "-o", memory.name])
        return Run(json.loads(output).get("results", []), seconds, int(memory.read()) / 1e3)


def settings(**values: object) -> list[str]:
    """--set flags; `fabric_routing` stands for /fabric/routing."""
    pairs = (f"/{key.replace('_', '/', 1)}={json.dumps(value)}" for key, value in values.items())
    return [flag for pair in pairs for flag in ("--set", pair)]


def degraded(nodes: int) -> list[str]:
    """One slow NIC, and a 2:1 fabric with ECMP that has several leaves per rail at any size."""
    if nodes == 1:
        return settings(faults=[{"node": 0, "device": "nic2", "slowdown": 2}])
    return settings(
        faults=[{"node": 1, "device": "nic2", "slowdown": 2}],
        fabric_routing="ecmp",
        fabric_oversubscription=2,
        fabric_nodes_per_leaf=min(32, max(2, nodes // 2)),
    )
