"""How far auto and fast stray from a full replay, for every algorithm."""

from __future__ import annotations

import json
import sys

from process import Run, degraded, simulate

ONE_GPU = ("--devices", "0")
CASES = {
    "Ring": ("--env", "NCCL_ALGO=Ring"),
    "Tree": ("--env", "NCCL_ALGO=Tree"),
    "NVLSTree": ("--env", "NCCL_ALGO=NVLSTree"),
    "NVLS": ("--sharp", "--env", "NCCL_ALGO=NVLS"),
    "CollNetDirect": ("--sharp", "--env", "NCCL_ALGO=CollNetDirect"),
    "CollNetChain": ("--sharp", "--env", "NCCL_ALGO=CollNetChain"),
    "PAT": (*ONE_GPU, "--collective", "all_gather", "--env", "NCCL_ALGO=PAT"),
    "broadcast": ("--collective", "broadcast"),
    "alltoall": ("--collective", "alltoall"),
}
SIZES = [1 << shift for shift in (12, 16, 19, 22, 24, 26, 28, 31)]


def errors(run: Run, reference: Run) -> list[float]:
    return [time / exact - 1 for time, exact in zip(run.times, reference.times, strict=True)]


def report(name: str, gpus: int, healthy: bool) -> None:
    nodes = gpus if name == "PAT" else gpus // 8
    # With a node per GPU, and with every pair talking, a full replay of 2 GiB takes minutes.
    sizes = json.dumps([*SIZES[:-1], 1 << 29] if name in ("PAT", "alltoall") else SIZES)
    flags = (*CASES[name], "--set", f"/job/sizes={sizes}", *([] if healthy else degraded(nodes)))
    replay, auto, fast = (
        simulate("dgx-h100", nodes, engine, *flags) for engine in ("replay", "auto", "fast")
    )
    cells = [
        f"{max(errors(run, replay), key=abs):+.1%} | {errors(run, replay)[-1]:+.1%}" for run in (auto, fast)
    ]
    inside = all(
        row["bounds"]["time_us"][0] * 0.999 <= time <= row["bounds"]["time_us"][1] * 1.001
        for row, time in zip(fast.rows, replay.times, strict=True)
    )
    fabric = "healthy" if healthy else "slow NIC, 2:1 ECMP"
    print(f"| {name} | {gpus} | {fabric} | {' | '.join(cells)} | {'yes' if inside else 'NO'} |", flush=True)


def main(names: list[str]) -> None:
    columns = "`auto` worst | at the largest | `fast` worst | at the largest | within bounds"
    print(f"| algorithm | GPUs | fabric | {columns} |")
    print("| --- " * 8 + "|")
    for name in names or CASES:
        for gpus in (32, 128):
            for healthy in (True, False):
                report(name, gpus, healthy)


if __name__ == "__main__":
    main(sys.argv[1:])
