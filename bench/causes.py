#!/usr/bin/python3
"""Plant one fault in each of 200 seeded campaigns, and count how often `collsim compare` names it.

The logs are collsim's own predictions with 3% noise on each run, so this measures the search and the ranking,
and not the model. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import functools
import json
import math
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from process import cpu_seconds_of_children, timed

Json = dict[str, Any]

NOISE = 0.03
FIRST, AMONG_THREE = 0.80, 0.95
NODES = [2, 4, 8, 16, 32, 64, 128]
# Each system's PCIe generation, port rate in Gb/s and NVLinks per GPU.
SYSTEMS = {"dgx-a100": (4, 200, 12), "dgx-h100": (5, 400, 18)}
GPUS = 8
NODES_PER_LEAF = 4
# A fault that costs less than this, against peers and against the model, is not one to be named.
LEAST_AGAINST_PEERS, LEAST_AGAINST_MODEL = 0.12, 0.25


@dataclass(frozen=True)
class Test:
    collective: str
    hosts: tuple[int, ...]


@dataclass(frozen=True)
class Plant:
    code: str
    fault: dict[str, object] = field(default_factory=dict)
    # None for a fault of every host or of the fabric.
    host: int | None = None
    settings: dict[str, object] = field(default_factory=dict)


def draw_plant(rng: random.Random, system: str, nodes: int) -> Plant:
    generation, gbits, nvlinks = SYSTEMS[system]
    host = rng.randrange(nodes)
    nic, gpu = f"nic{rng.randrange(GPUS)}", f"gpu{rng.randrange(GPUS)}"
    link = f"gen{generation}x{rng.choice([8, 4])}"
    return rng.choice(
        [
            Plant("nic-down", {"device": nic, "down": True}, host),
            Plant("nic-slow", {"device": nic, "slowdown": round(1.3 * 6 ** rng.random(), 2)}, host),
            Plant("nic-port-rate", {"device": nic, "speed": f"{gbits // rng.choice([2, 4])}Gb/s"}, host),
            Plant("nic-pcie", {"device": nic, "link": link}, host),
            Plant("gpu-pcie", {"device": gpu, "link": link}, host),
            Plant("nvlinks", {"device": gpu, "nvlinks": rng.randrange(nvlinks // 3, nvlinks - 1)}, host),
            Plant("gdr-off", {"gdr": False}, rng.choice([host, None])),
            Plant("acs", {"acs": True}, rng.choice([host, None])),
            Plant("sockets", settings={"/job/env/NCCL_IB_DISABLE": "1"}),
            Plant("thin-uplinks", settings={"/fabric/oversubscription": round(2 + 8 * rng.random(), 1)}),
        ]
    )


def draw_tests(rng: random.Random, nodes: int) -> list[Test]:
    """One run of the whole cluster, or pairs, or both and each node by itself."""
    whole = [Test("all_reduce", tuple(range(nodes)))]
    circle = [(host, (host + 1) % nodes) for host in range(nodes if nodes > 2 else 1)]
    pairs = [Test("all_gather", pair) for pair in circle]
    alone = [Test("all_reduce", (host,)) for host in range(nodes)]
    return rng.choice([whole, pairs, alone + pairs + whole])


def collsim(*arguments: object) -> Json:
    fabric = ["--set", f"/fabric/nodes_per_leaf={NODES_PER_LEAF}"]
    return timed(*arguments, *fabric, "--engine", "fast")[0]


@functools.cache
def last_row(system: str, collective: str, nodes: int, *flags: str) -> Json:
    job = ["--nodes", nodes, "--collective", collective, "--size", "8G"]
    row: Json = collsim("simulate", system, *job, *flags)["results"][-1]
    return row


def measure(system: str, test: Test, plant: Plant | None) -> Json:
    settings = dict(plant.settings) if plant else {}
    if plant and plant.fault and plant.host is None:
        settings["/faults"] = [plant.fault]
    elif plant and plant.fault and plant.host in test.hosts:
        settings["/faults"] = [{**plant.fault, "node": test.hosts.index(plant.host)}]
    flags = [flag for key, value in settings.items() for flag in ("--set", f"{key}={json.dumps(value)}")]
    return last_row(system, test.collective, len(test.hosts), *flags)


def host_name(host: int) -> str:
    """As in fat_tree_dump.py."""
    return f"gpu{host + 1:04}"


def log_text(test: Test, row: Json, noise: float) -> str:
    lines = [f"# Collective test starting: {test.collective}_perf"]
    for rank in range(GPUS * len(test.hosts)):
        host, gpu = test.hosts[rank // GPUS], rank % GPUS
        lines.append(f"# Rank {rank} Group 0 Pid {rank + 1} on {host_name(host)} device {gpu} [0x1{gpu}]")
    reduces = test.collective == "all_reduce"
    count = row["bytes"] // 4 // (1 if reduces else GPUS * len(test.hosts))
    side = f"{row['time_us'] * noise:.1f} {row['algbw_GBps'] / noise:.2f} {row['busbw_GBps'] / noise:.2f} 0"
    lines.append(f"{row['bytes']} {count} float {'sum' if reduces else 'none'} -1 {side} {side}")
    return "\n".join([*lines, "# Out of bounds values : 0 OK", ""])


def is_visible(system: str, tests: list[Test], plant: Plant) -> bool:
    for test in tests:
        share = measure(system, test, None)["time_us"] / measure(system, test, plant)["time_us"]
        peers = [other for other in tests if len(other.hosts) == len(test.hosts)]
        has_peers = plant.host is not None and any(plant.host not in other.hosts for other in peers)
        if 1 - share >= (LEAST_AGAINST_PEERS if has_peers else LEAST_AGAINST_MODEL):
            return True
    return False


def judge(system: str, tests: list[Test], plant: Plant | None, rng: random.Random) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        for number, test in enumerate(tests):
            text = log_text(test, measure(system, test, plant), math.exp(rng.gauss(0, NOISE)))
            Path(folder, f"{number}.log").write_text(text)
        return collsim("compare", system, folder)


def run_campaign(seed: int, verbose: bool) -> Counter[str]:
    rng = random.Random(seed)
    system, nodes = rng.choice(list(SYSTEMS)), NODES[seed % len(NODES)]
    tests = draw_tests(rng, nodes)
    tally: Counter[str] = Counter()
    while not is_visible(system, tests, plant := draw_plant(rng, system, nodes)):
        tally["redrawn"] += 1
    result = judge(system, tests, plant, rng)
    tally["false alarms"] = judge(system, tests, None, rng)["verdict"] != "healthy"
    causes = result["causes"]
    true = [cause["cause"] for cause in causes if cause["code"] == plant.code]
    matches = [
        any(text in [each["cause"], *each["indistinguishable_from"]] for text in true) for each in causes
    ]
    tally["first"] = any(matches[:1])
    tally["among three"] = any(matches[:3])
    tally["itself first"] = any(cause["code"] == plant.code for cause in causes[:1])
    tally["itself among three"] = any(cause["code"] == plant.code for cause in causes[:3])
    tally["look-alikes"] = len(causes[0]["indistinguishable_from"]) if causes else 0
    tally["sound hosts named"] = (
        len(set(result["suspect_hosts"]) - ({host_name(plant.host)} if plant.host is not None else set())) > 0
    )
    if verbose and (not tally["first"] or tally["sound hosts named"]):
        found = [f"{cause['code']} {cause['likelihood']:.2f}" for cause in causes[:4]]
        print(
            f"{seed}: {system}, {nodes} nodes, {len(tests)} runs, {plant}: {found} {result['suspect_hosts']}"
        )
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list the campaigns that went wrong")
    args = parser.parse_args()
    count = args.campaigns
    total: Counter[str] = Counter()
    for seed in range(args.first_seed, args.first_seed + count):
        total.update(run_campaign(seed, args.verbose))
    print(f"{count} campaigns in {cpu_seconds_of_children():.0f} CPU seconds")
    print(f"the true cause or a look-alike is first in {total['first'] / count:.1%} (target {FIRST:.0%})")
    print(f"  and among the first three in {total['among three'] / count:.1%} (target {AMONG_THREE:.0%})")
    print(f"the true cause itself is first in {total['itself first'] / count:.1%}")
    print(f"  and among the first three in {total['itself among three'] / count:.1%}")
    print(f"the first cause has {total['look-alikes'] / count:.1f} look-alikes on average")
    print(f"a sound host is suspected in {total['sound hosts named']} campaigns")
    print(f"without their fault, {total['false alarms']} campaigns are called degraded")
    print(f"{total['redrawn']} faults were drawn again, since they slowed no run enough")
    return 0 if total["first"] >= FIRST * count and total["among three"] >= AMONG_THREE * count else 1


if __name__ == "__main__":
    sys.exit(main())
