#!/usr/bin/python3
"""Time `collsim step` and a search of layouts as whole processes, in CPU time on one thread.

Exits with 1 if a target is missed.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

from process import ROOT, timed

WORKLOADS = ROOT / "scenarios/workloads"
# Workload, nodes of eight GPUs, and the target in seconds.
STEPS = [("dense_70b", 128, 2), ("moe_158b", 128, 2), ("fsdp_8b", 128, 2), ("dense_405b", 2048, 10)]
SEARCH_LAYOUTS = 200
SEARCH_SECONDS = 60
TRACE_BYTES = 10**9


def report(what: str, seconds: float, target: float) -> bool:
    print(f"  {what:<52}{seconds:7.2f} s (target: {target} s)", flush=True)
    return seconds <= target


def bench_steps() -> bool:
    met = []
    for name, nodes, target in STEPS:
        for flags in ([], ["--sharp"]):
            _, seconds = timed("step", "dgx-h100", WORKLOADS / f"{name}.json", "--nodes", nodes, *flags)
            met.append(report(" ".join([f"{name} on {8 * nodes} GPUs", *flags]), seconds, target))
    return all(met)


def bench_search(folder: Path) -> bool:
    """On H200, so that enough layouts fit and are timed."""
    layout = {
        "tp": [2, 4, 8],
        "cp": [1, 2],
        "pp": [2, 4, 8, 16],
        "micro_batch": [1, 2],
        "virtual_stages": [1, 5],
        "recompute": ["none", "selective", "full"],
    }
    workload = json.loads((WORKLOADS / "dense_70b.json").read_text())
    workload["model"] = str(WORKLOADS / workload["model"])
    workload["training"]["sharding"] = "optimizer"
    study = {
        "base": "dgx-h200",
        "vary": {"layout": {"layout": layout}},
        "measure": {"step": {"workload": workload}},
    }
    (folder / "study.json").write_text(json.dumps(study))
    result, seconds = timed("study", folder / "study.json", "--nodes", 128)
    fitting = sum(row["status"] == "ok" for row in result["rows"])
    what = f"{result['variants']} layouts on 1024 GPUs, of which {fitting} fit"
    return report(what, seconds, SEARCH_SECONDS) and fitting >= SEARCH_LAYOUTS


def write_trace(path: Path) -> int:
    """Only kernels and launches, the events that are kept, so a real trace of this size needs less memory."""
    kernel = (
        '{"ph":"X","cat":"kernel","name":"%s","pid":0,"tid":%d,"ts":%d,"dur":8,'
        '"args":{"device":0,"stream":%d,"correlation":%d%s}},\n'
        '{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":1,"ts":%d,"dur":3,'
        '"args":{"correlation":%d}},\n'
    )
    call = ',"Collective name":"allreduce","In msg nelems":1048576,"dtype":"Float","Group size":8'
    count = size = 0
    with path.open("w") as file:
        file.write('{"distributedInfo":{"rank":0,"world_size":8},"traceEvents":[\n')
        while size < TRACE_BYTES:
            name, stream, more = (
                ("ncclDevKernel_AllReduce", 20, call) if count % 50 == 49 else ("gemm", 7, "")
            )
            size += file.write(
                kernel % (name, stream, 10 * count + 5, stream, count, more, 10 * count, count)
            )
            count += 1
        file.write("{}]}\n")
    return count


def bench_trace(folder: Path) -> bool:
    kernels = write_trace(folder / "trace.json")
    _, seconds = timed("step", "dgx-h100", folder / "trace.json", "--recorded-on", "dgx-a100")
    # Of the largest child so far, which is why this runs first.
    peak = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(
        f"  a trace of 1 GB with {kernels:,} kernels: {seconds:.1f} s, {peak / 1e6:.0f} MB (target: 1 GB)",
        flush=True,
    )
    return peak < TRACE_BYTES


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        met = [bench_trace(Path(name)), bench_steps(), bench_search(Path(name))]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
