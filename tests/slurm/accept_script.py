"""The script of `accept` under a real Slurm, whose tasks print simulated logs. tools/test-slurm runs it."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bench.fat_tree_dump import fat_tree, ibnetdiscover
from tests.slurm.cluster import Cluster, wait_until
from tests.support.program import COLLSIM, ROOT, ProgramTest

FLAT = ROOT / "scenarios/nics_flat.json"
HOST_NAMES = {f"node{n}": f"gpu{n + 1:04}.example.org" for n in range(4)}


class RealSlurmTest(ProgramTest):
    def prepare(self, *flags, system=FLAT, **machine):
        """The script, and the variables that it needs."""
        self.slurm = Cluster(self.folder, HOST_NAMES)
        self.addCleanup(self.slurm.stop)
        script = self.folder / "accept.sh"
        script.write_text(
            self.output("accept", system, "--nodes", 4, *flags, "--engine", "fast", "--to", "slurm")
        )
        for name in set(re.findall(r"^program=(\w+)$", script.read_text(), re.M)):
            (self.folder / name).write_text(
                f'#!/bin/sh\nexec {sys.executable} -BS -m tests.slurm.task {name} "$@"\n'
            )
            (self.folder / name).chmod(0o755)
        machine = {"system": str(system), "faults": {}, "settings": {}, "host_names": HOST_NAMES} | machine
        (self.folder / "machine.json").write_text(json.dumps(machine))
        return script, {
            "COLLSIM": str(Path(COLLSIM).resolve()),
            "MACHINE": str(self.folder / "machine.json"),
            "NCCL_TESTS_DIR": str(self.folder),
            "PYTHONPATH": str(ROOT),
        }

    def submit(self, *flags, sbatch=(), **machine):
        script, variables = self.prepare(*flags, **machine)
        options = ["--parsable", f"--chdir={self.folder}", "--output=verdict.txt", *sbatch]
        self.job = self.slurm.ask("sbatch", *options, script, **variables).strip()
        self.assertTrue(self.job)

    def outcome(self):
        """The job's record, and what it printed."""
        wait_until(lambda: not self.slurm.ask("squeue", "-ht", "pending,running"))
        record = dict(re.findall(r"(\w+)=(\S+)", self.slurm.ask("scontrol", "show", "job", self.job)))
        return record, (self.folder / "verdict.txt").read_text()

    def test_a_healthy_cluster_passes_on_the_named_gpus_within_a_time_limit(self):
        self.submit("--devices", "4,5", system="dgx-a100", settings={"/job/devices": [4, 5]})
        record, verdict = self.outcome()
        self.assertEqual((record["JobState"], record["ExitCode"]), ("COMPLETED", "0:0"), verdict)
        self.assertRegex(record["TimeLimit"], r"^\d\d:\d\d:00$")
        self.assertEqual(set((self.folder / "devices").read_text().split()), {"4,5"})

    def test_a_node_that_dies_in_a_run_is_named_and_the_others_are_tested(self):
        self.submit(doomed="node2")
        wait_until((self.folder / "now").exists)
        self.slurm.kill("node2")
        record, verdict = self.outcome()
        self.assertEqual((record["ExitCode"], record["Restarts"]), ("2:0", "0"), verdict)
        self.assertIn("Failed hosts: node2\n", verdict)
        self.assertTrue((self.folder / f"accept-{self.job}/report.html").exists())
        logs = [log.read_text() for log in (self.folder / f"accept-{self.job}/logs").iterdir()]
        spared = [log for log in logs if "node2" not in log.splitlines()[0]]
        self.assertGreater(len(spared), 4)
        self.assertTrue(all("Out of bounds values : 0 OK" in log for log in spared))

    def test_run_from_a_login_node_it_outlives_the_job_s_first_node(self):
        script, variables = self.prepare(doomed="node0")
        options = {"env": self.slurm.environment | variables, "cwd": self.folder, "text": True}
        with subprocess.Popen(["bash", script], stdout=subprocess.PIPE, **options) as job:
            wait_until((self.folder / "now").exists)
            self.slurm.kill("node0")
            self.assertIn("Failed hosts: node0\n", job.communicate(timeout=600)[0])
        self.assertEqual(job.returncode, 2)

    def test_the_hosts_of_a_dump_are_found_under_other_node_names(self):
        dump = self.folder / "fabric.txt"
        dump.write_text(
            ibnetdiscover([replace(each, rate="4xHDR") for each in fat_tree(4, rails=2, radix=8)])
        )
        faults = {"gpu0001": {"device": "nic1", "down": True}}
        self.submit("--fabric", dump, sbatch=["--nodelist=node[0-3]"], fabric=str(dump), faults=faults)
        record, verdict = self.outcome()
        self.assertEqual(record["ExitCode"], "1:0", verdict)
        self.assertIn("Suspect hosts: gpu0001\n", verdict)
