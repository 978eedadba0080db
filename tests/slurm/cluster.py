"""A real Slurm on one machine. Start it only inside a network and a PID namespace of its own."""

import os
import socket
import stat
import subprocess
import time

GPUS = 8
CONFIGURATION = """
ClusterName=loopback
SlurmctldHost={controller}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
GresTypes=gpu
SlurmdParameters=config_overrides
SlurmdTimeout=15
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmctldLogFile={folder}/controller.log
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
NodeName=DEFAULT CPUs={gpus} RealMemory=100 Gres=gpu:{gpus}
{nodes}
PartitionName=all Nodes=ALL Default=YES
"""


def wait_until(condition, seconds=150):
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            raise TimeoutError(condition)
        time.sleep(0.5)


class Cluster:
    """`hosts` gives each NodeName its host name, of which Slurm is told nothing."""

    def __init__(self, folder, hosts):
        if os.getpid() != 1:
            raise RuntimeError("these daemons trust everyone; start them through tools/test-slurm")
        lines = [f"NodeName={node} NodeAddr=127.0.0.1 Port={17000 + n}" for n, node in enumerate(hosts)]
        controller = socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(folder=folder, controller=controller, gpus=GPUS, nodes="\n".join(lines))
        )
        # Slurm hands out GPUs as device files.
        for gpu in range(GPUS):
            os.mknod(folder / f"gpu{gpu}", stat.S_IFCHR, os.makedev(195, gpu))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{GPUS - 1}]\n")
        (folder / "state").mkdir()
        self.environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = {"controller": self.start(controller, "slurmctld -D")}
        self.daemons |= {node: self.start(host, f"slurmd -D -N {node}") for node, host in hosts.items()}
        wait_until(lambda: self.ask("sinfo", "-Nho", "%t").split() == ["idle"] * len(hosts), 60)

    def start(self, host, daemon):
        """As a machine of its own: killing the process ends all that runs there."""
        machine = ["unshare", "--uts", "--pid", "--mount-proc", "--kill-child"]
        line = f"hostname {host}; {daemon} >/dev/null 2>&1 & wait"
        return subprocess.Popen([*machine, "sh", "-c", line], env=self.environment)

    def ask(self, *command, **variables):
        environment = self.environment | variables
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False).stdout

    def kill(self, name):
        self.daemons[name].kill()
        self.daemons[name].wait()

    def stop(self):
        for name in self.daemons:
            self.kill(name)
