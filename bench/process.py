"""Runs the collsim program and measures the whole process."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Run:
    rows: list[dict[str, Any]]
    cpu_seconds: float
    peak_megabytes: float

    @property
    def times(self) -> list[float]:
        return [row["time_us"] for row in self.rows]


def simulate(system: str, nodes: int, engine: str, *flags: str) -> Run:
    """GNU time starts the program, so that the peak memory is not this interpreter's."""
    program = os.environ.get("COLLSIM", "build/collsim")
    command = [
        program,
        "simulate",
        system,
        "--nodes",
        str(nodes),
        "--engine",
        engine,
        "--format",
        "json",
        *flags,
    ]
    with tempfile.NamedTemporaryFile("r") as memory:
        child = subprocess.Popen(
            ["time", "-f", "%M", "-o", memory.name, *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"failed: {' '.join(command)}")
        return Run(json.loads(output)["results"], usage.ru_utime + usage.ru_stime, int(memory.read()) / 1e3)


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
