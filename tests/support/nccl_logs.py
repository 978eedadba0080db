"""nccl-tests' output for given hosts, from collsim's own predictions.

As a program it stands in for `srun`. It reads the machine from the JSON file $MACHINE: `system`, `faults`
by host, `settings`, the `dead` hosts, and a `fabric` file with its `switch_faults`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SETTINGS = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5 iters: 20"
LOST_PEER = "{}: Test NCCL failure common.cu:1 'remote process exited or there was a network error / '"


def log_text(collective, hosts, gpus, rows, slowdown=1.0, groups=1):
    ranks = len(hosts) * gpus
    lines = [f"# Collective test starting: {collective}_perf", SETTINGS]
    lines += [
        f"# Rank {r} Group {r % groups} Pid {r} on {hosts[r // gpus]} device {r % gpus} [0x1{r % gpus}]"
        for r in range(ranks)
    ]
    parts = ranks // groups if collective in ("all_gather", "alltoall") else 1
    for row in rows:
        rates = f"{row['algbw_GBps'] / slowdown:.2f} {row['busbw_GBps'] / slowdown:.2f}"
        side = f"{row['time_us'] * slowdown:.2f} {rates} 0"
        reduction = "none" if parts > 1 else "sum"
        lines.append(f"{row['bytes']} {row['bytes'] // 4 // parts} float {reduction} -1 {side} {side}")
    return "\n".join([*lines, "# Out of bounds values : 0 OK", ""])


def stand_in_for_srun(arguments):
    machine = json.loads(Path(os.environ["MACHINE"]).read_text())
    flags = dict(word[2:].split("=", 1) for word in arguments if word.startswith("--"))
    program, *sizes = [word for word in arguments if not word.startswith("--")]
    if program == "uname":
        return print(flags["nodelist"])
    hosts, collective = flags["nodelist"].split(","), Path(program).name.removesuffix("_perf")
    if set(hosts) & set(machine.get("dead", [])):
        sys.exit("srun: error: Unable to create step")
    faults = [
        {**fault, "node": hosts.index(host)} for host, fault in machine["faults"].items() if host in hosts
    ]
    command = [os.environ["COLLSIM"], "simulate", machine["system"], "--nodes", flags["nodes"], *sizes]
    command += ["--collective", collective, "--engine", "fast", "--format", "json"]
    if "fabric" in machine:
        command += ["--fabric", machine["fabric"], "--hosts", flags["nodelist"]]
        faults += machine.get("switch_faults", [])
    for key, value in {**machine["settings"], "/faults": faults}.items():
        command += ["--set", f"{key}={json.dumps(value)}"]
    for name, value in os.environ.items():
        command += ["--env", f"{name}={value}"] if name.startswith("NCCL_") else []
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["results"]
    groups = int(os.environ.get("NCCL_TESTS_SPLIT", "MOD 1").split()[1])
    return print(log_text(collective, hosts, int(flags["ntasks-per-node"]), rows, groups=groups))


if __name__ == "__main__":
    stand_in_for_srun(sys.argv[1:])
