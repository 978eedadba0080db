"""Stands in for one rank of an nccl-tests program, whose name and arguments it is given."""

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.nccl_logs import stand_in_for_srun

machine = json.loads(Path(os.environ["MACHINE"]).read_text())
folder = Path(os.environ["MACHINE"]).parent
listing = ["scontrol", "show", "hostnames", os.environ["SLURM_STEP_NODELIST"]]
nodes = subprocess.check_output(listing, text=True).split()

# It fails while a rank of an earlier run still holds this GPU.
gpu = os.open(folder / "{SLURMD_NODENAME}-{SLURM_LOCALID}.lock".format(**os.environ), os.O_CREAT)
fcntl.flock(gpu, fcntl.LOCK_EX | fcntl.LOCK_NB)
with (folder / "devices").open("a") as devices:
    print(os.environ["CUDA_VISIBLE_DEVICES"], file=devices)

if len(nodes) > 1 and machine.get("doomed") in nodes:
    # The test now kills that node, and its peers wait for it as NCCL would.
    (folder / "now").touch()
    time.sleep(3600)
if os.environ["SLURM_PROCID"] == "0":
    hosts = ",".join(machine["host_names"][node].split(".")[0] for node in nodes)
    tasks = int(os.environ["SLURM_STEP_NUM_TASKS"]) // len(nodes)
    stand_in_for_srun(
        [f"--nodes={len(nodes)}", f"--nodelist={hosts}", f"--ntasks-per-node={tasks}", *sys.argv[1:]]
    )
