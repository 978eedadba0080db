"""CPU time and memory of large runs. Times are given over that of SimGrid's default sweep on four nodes,
taken in the same run, so that they compare between machines. Exits 1 if a target is missed."""

from __future__ import annotations

import json
import sys
import tempfile
from dataclasses import dataclass

from fat_tree_dump import fat_tree, ibnetdiscover
from matrices import write_random_matrix
from process import ROOT, degraded, settings, simulate

RUNS = 3


@dataclass(frozen=True)
class Case:
    name: str
    nodes: int
    flags: list[str]
    target: float | None = None
    most_megabytes: float = float("inf")
    engine: str = "auto"
    command: str = "simulate"


def cases(dump: str, workload: str, matrices: dict[int, str]) -> list[Case]:
    ring = ["--env", "NCCL_ALGO=Ring", "--size", "1G"]
    alltoall = ["--collective", "alltoall"]
    thin, pauses = settings(fabric_oversubscription=2), settings(fabric_congestion_control=False)
    others = ("all_gather", "reduce_scatter", "broadcast", "reduce", "sendrecv", "gather", "scatter")
    return [
        Case("all_reduce on 32 GPUs", 4, []),
        Case("all_reduce on 512 GPUs, degraded", 64, degraded(64)),
        Case("one of 64 MiB on 4,096 GPUs, degraded", 512, [*degraded(512), "--size", "64M"]),
        Case("all_reduce on 131,072 GPUs", 16384, [], 0.05, 200),
        Case("the same, degraded", 16384, degraded(16384), 0.15),
        Case("the same with SHARP", 16384, ["--sharp"], 0.08),
        *(Case(f"{name} on 131,072 GPUs", 16384, ["--collective", name], 0.08) for name in others),
        Case("alltoall on 131,072 GPUs", 16384, alltoall, 0.15),
        Case("all_reduce on 1,048,576 GPUs", 131072, [], 0.15, 300),
        Case("broadcast on 64 GPUs", 8, ["--collective", "broadcast"], 0.05),
        Case("alltoall with ECMP on 1,024 GPUs", 128, [*alltoall, *settings(fabric_routing="ecmp")], 0.2),
        Case("all_reduce on a dump of 1,000 hosts", 1000, ["--fabric", dump], 0.3),
        Case("one ring all_reduce of 1 GiB on 64 GPUs", 8, ring, 0.0025),
        Case("replay of one on 1,024 GPUs", 128, ring, 1.0, engine="replay"),
        Case("a step of 8B with FSDP and tp 8 on 131,072 GPUs", 16384, [workload], 0.5, command="step"),
        Case("sixteen jobs on 4,096 GPUs, 2:1", 512, [sixteen_jobs(), *thin], 1.0, command="share"),
        Case(
            "the same with ECMP, one slow NIC and pauses",
            512,
            [sixteen_jobs(), *degraded(512), *pauses],
            1.0,
            command="share",
        ),
        Case("a random matrix on 256 GPUs", 32, ["--matrix", matrices[256]], 0.1),
        Case("a random matrix on 1,024 GPUs", 128, ["--matrix", matrices[1024]], 1.0),
    ]


def sixteen_jobs() -> str:
    """Each has two nodes on every leaf."""
    collectives = ("all_reduce", "alltoall", "all_gather", "reduce_scatter")
    jobs = [
        {
            "hosts": [f"node{node}" for node in range(512) if node // 2 % 16 == index],
            "job": {"collective": collectives[index % 4]},
            "size": "256M",
        }
        for index in range(16)
    ]
    return json.dumps({"jobs": jobs})


def sharded_workload() -> str:
    folder = ROOT / "scenarios/workloads"
    workload = json.loads((folder / "fsdp_8b.json").read_text())
    workload["model"] = str(folder / workload["model"])
    workload["parallel"]["tp"] = 8
    workload["training"]["global_batch"] = 16384
    return json.dumps(workload)


def run_cases(dump: str, workload: str, matrices: dict[int, str]) -> int:
    unit = simulate("dgx-h100", 4, "simgrid").cpu_seconds
    print(f"SimGrid's default sweep on four nodes: {unit:.1f} s")
    print("| run | CPU time | over SimGrid's | target | memory |\n" + "| --- " * 5 + "|")
    missed = False
    for case in cases(dump, workload, matrices):
        runs = [
            simulate("dgx-h100", case.nodes, case.engine, *case.flags, command=case.command)
            for _ in range(RUNS)
        ]
        best = min(runs, key=lambda run: run.cpu_seconds)
        ratio = best.cpu_seconds / unit
        holds = case.target is None or (ratio <= case.target and best.peak_megabytes <= case.most_megabytes)
        missed = missed or not holds
        target = f"{case.target or ''}{'' if holds else ', MISSED'}"
        cells = [
            case.name,
            f"{best.cpu_seconds:.2f} s",
            f"{ratio:.2g}",
            target,
            f"{best.peak_megabytes:.0f} MB",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(missed)


def main() -> int:
    with tempfile.NamedTemporaryFile("w") as dump, tempfile.NamedTemporaryFile("w") as workload:
        print(ibnetdiscover(fat_tree(1000)), file=dump, flush=True)
        print(sharded_workload(), file=workload, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            matrices = {ranks: write_random_matrix(folder, ranks, 2**29 // ranks) for ranks in (256, 1024)}
            return run_cases(dump.name, workload.name, matrices)


if __name__ == "__main__":
    sys.exit(main())
