"""Seeded random systems, with faults and thin fabrics, and the engines' errors on them."""

from __future__ import annotations

import json
import os
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Scenario = dict[str, Any]

COLLECTIVES = (
    "all_reduce",
    "all_gather",
    "all_reduce",
    "reduce_scatter",
    "broadcast",
    "alltoall",
    "all_reduce",
    "reduce",
    "sendrecv",
    "gather",
    "scatter",
)
# The GPUs of a node; each has at least four NICs.
PRESETS = {"dgx-1v": 8, "dgx-a100": 8, "dgx-h100": 8, "dgx-b200": 8, "gb200-nvl72": 4, "gh200-quad": 4}


def random_fault(rng: random.Random, nodes: int, devices: list[int]) -> dict[str, Any]:
    effects: list[dict[str, Any]] = [
        {"device": f"nic{rng.randrange(4)}", "slowdown": rng.choice([1.5, 4])},
        {"device": f"gpu{rng.choice(devices)}", "slowdown": 2},
        {"device": f"nic{rng.randrange(4)}", "speed": "50Gb/s"},
        {"gdr": False},
    ]
    return {"node": rng.randrange(nodes), **rng.choice(effects)}


def random_system(seed: int, least_gpus: int, most_gpus: int) -> Scenario:
    """Consecutive seeds go through all collectives."""
    rng = random.Random(seed)
    preset = rng.choice(sorted(PRESETS))
    devices = list(range(PRESETS[preset]))
    if rng.random() < 0.3:
        devices = sorted(rng.sample(devices, rng.randint(1, 3)))
    least_nodes = max(2, least_gpus // len(devices))
    most_nodes = min(128 * least_nodes // 2, most_gpus // len(devices))
    nodes = round(least_nodes * (most_nodes / least_nodes) ** rng.random())
    collective = COLLECTIVES[seed % len(COLLECTIVES)]
    fabric: dict[str, Any] = {
        "layout": rng.choice(["rail", "tor"]),
        "routing": rng.choice(["adaptive", "static", "ecmp"]),
        "oversubscription": rng.choice([1, 2, 4]),
        "nodes_per_leaf": rng.choice([2, 4]),
    }
    env = {}
    if collective == "all_reduce":
        choice = rng.choice(["NCCL's", "Ring", "Tree", "SHARP"])
        if choice == "SHARP" and preset != "gh200-quad":
            fabric["sharp"] = True
            env["NCCL_COLLNET_ENABLE"] = "1"
        elif choice in ("Ring", "Tree"):
            env["NCCL_ALGO"] = choice
    sizes = [int(2 ** rng.uniform(low, low + 3)) // 4096 * 4096 for low in range(13, 31, 3)]
    return {
        "node": {"preset": preset},
        "nodes": nodes,
        "fabric": fabric,
        "faults": [random_fault(rng, nodes, devices) for _ in range(rng.choice([0, 1, 1, 2]))],
        "job": {"collective": collective, "devices": devices, "env": env, "sizes": sizes},
    }


def rows_of(scenario: Scenario, engine: str) -> list[dict[str, Any]]:
    program = os.environ.get("COLLSIM", "build/collsim")
    command = [program, "simulate", "/dev/stdin", "--engine", engine, "--format", "json"]
    done = subprocess.run(command, input=json.dumps(scenario), capture_output=True, text=True, check=True)
    rows: list[dict[str, Any]] = json.loads(done.stdout)["results"]
    return rows


@dataclass(frozen=True)
class Comparison:
    """One size of one system. Errors are in time, against full replay."""

    name: str
    algorithm: str
    auto: float
    fast: float
    estimated: bool
    within_bounds: bool


def compare(seed: int, least_gpus: int, most_gpus: int, most_transfers: int) -> Iterator[Comparison]:
    """Leaves out the sizes whose full replay would move more than `most_transfers`."""
    scenario = random_system(seed, least_gpus, most_gpus)
    auto = [row for row in rows_of(scenario, "auto") if row["transfers"] <= most_transfers]
    if not auto:
        return
    scenario["job"]["sizes"] = [row["bytes"] for row in auto]
    for chosen, fast, replay in zip(
        auto, rows_of(scenario, "fast"), rows_of(scenario, "replay"), strict=True
    ):
        exact = replay["time_us"]
        lower, upper = fast["bounds"]["time_us"]
        rooted = scenario["job"]["collective"] in ("broadcast", "reduce")
        yield Comparison(
            name=f"seed {seed}, {replay['bytes']} B, by {chosen['method']}",
            algorithm="Ring, with a root" if rooted else replay["algorithm"],
            auto=chosen["time_us"] / exact - 1,
            fast=fast["time_us"] / exact - 1,
            estimated=chosen["engine"] == "fast",
            within_bounds=lower * 0.99 <= exact <= upper * 1.01,
        )
