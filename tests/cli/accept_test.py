"""`accept`: its plan, and its script against stand-ins for Slurm."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

from bench.fat_tree_dump import fat_tree, ibnetdiscover
from tests.support.program import COLLSIM, ROOT, ProgramTest, run

FLAT = ROOT / "scenarios/nics_flat.json"
FAST = ["--engine", "fast"]
LEAVES = ["--nodes", 6, "--set", "/fabric/nodes_per_leaf=3"]
ODD_HOST = "$(touch${IFS}ran)`touch${IFS}ran`';\"*"
HOSTS = ["n0", "n1", ODD_HOST, "n3", "n4", "n5"]


class PlanTest(ProgramTest):
    def last_busbw(self, scenario, **changes):
        path = self.folder / "test.json"
        path.write_text(json.dumps({**scenario, **changes}))
        return self.result("simulate", path, *FAST)["results"][-1]["busbw_GBps"]

    def test_each_mark_passes_the_healthy_machine_and_fails_the_faults_that_it_names(self):
        plan = self.result("accept", "dgx-h100", "--nodes", 4, *FAST)
        faults = {
            "one NIC down": {"node": 1, "device": "nic3", "down": True},
            "GPUDirect RDMA off": {"node": 0, "gdr": False},
            "one GPU short of 6 of its 18 NVLinks": {"node": 0, "device": "gpu5", "nvlinks": 12},
        }
        self.assertLessEqual(len(plan["tests"]), 5)
        self.assertLessEqual(set(faults), {name for test in plan["tests"] for name in test["detects"]})
        for test in plan["tests"]:
            with self.subTest(test["name"]):
                self.assertAlmostEqual(self.last_busbw(test["scenario"]), test["expected_busbw_GBps"], 2)
                self.assertEqual(test["min_busbw_GBps"], test["interval_busbw_GBps"][0])
                for name in set(faults) & set(test["detects"]):
                    busbw = self.last_busbw(test["scenario"], faults=[faults[name]])
                    self.assertLess(busbw, test["min_busbw_GBps"], name)

    def test_every_node_meets_two_partners_of_its_leaf_and_no_round_has_it_twice(self):
        plan = self.result("accept", FLAT, "--nodes", 9, "--set", "/fabric/nodes_per_leaf=5", *FAST)
        rounds = next(test["rounds"] for test in plan["tests"] if test["name"].startswith("pairs"))
        pairs = [pair for each in rounds for pair in each]
        self.assertEqual(sorted(node for pair in pairs for node in pair), sorted([*range(9), *range(9)]))
        self.assertTrue(all(a // 5 == b // 5 for a, b in pairs))
        for each in rounds:
            self.assertEqual(len({node for pair in each for node in pair}), 2 * len(each))

    def test_one_node_says_that_the_network_is_untested(self):
        self.assertIn("give --nodes", self.output("accept", FLAT, "--nodes", 1, *FAST))
        self.assert_refused(["accept", FLAT, "--nodes", 1, "--devices", 0], "one GPU")


class FlagTest(ProgramTest):
    def test_flags_that_cannot_change_the_plan_are_refused(self):
        for flag, value in (("--size", "1M"), ("--collective", "alltoall"), ("--datatype", "half")):
            self.assert_refused(["accept", "dgx-h100", flag, value], flag, "chooses each test", "Leave")
        self.assertNotIn("--collective", self.output("accept", "--help"))


class ScriptTest(ProgramTest):
    def submit(self, faults=None, settings=None, flags=LEAVES, **more):
        """The script's outcome, by default on six hosts below two leaves."""
        script = self.folder / "accept.sh"
        script.write_text(self.output("accept", FLAT, *flags, *FAST, "--to", "slurm"))
        (self.folder / "hosts").write_text("\n".join(HOSTS) + "\n")
        stand_ins = {
            "srun": f'exec {sys.executable} -BS {ROOT}/tests/support/nccl_logs.py "$@"',
            "scontrol": "cat hosts",
        }
        for name, line in stand_ins.items():
            (self.folder / name).write_text(f"#!/bin/sh\n{line}\n")
            (self.folder / name).chmod(0o755)
        machine = {"system": str(FLAT), "faults": faults or {}, **more}
        machine["settings"] = {"/fabric/nodes_per_leaf": 3, **(settings or {})}
        (self.folder / "machine.json").write_text(json.dumps(machine))
        env = {"PATH": f"{self.folder}:{os.environ['PATH']}", "COLLSIM": str(Path(COLLSIM).resolve())}
        env |= {"MACHINE": "machine.json", "SLURM_JOB_NODELIST": "n[0-5]", "SLURM_JOB_ID": "7"}
        done = run(script, program="bash", cwd=self.folder, env=env)
        self.assertFalse((self.folder / "ran").exists())
        self.assertTrue((self.folder / "accept-7/report.html").exists(), done.stderr)
        return done

    def submit_on_fabric(self, nodes, cables, **machine):
        dump = self.folder / "fabric.txt"
        dump.write_text(ibnetdiscover([replace(cable, rate="4xHDR") for cable in cables]))
        return self.submit(flags=["--fabric", dump, "--nodes", nodes], fabric=str(dump), **machine)

    def test_a_leaf_that_lost_uplinks_since_the_dump_is_named(self):
        cables = fat_tree(12, rails=2, radix=8)
        uplinks = [cable.lower_port for cable in cables if cable.lower == "leaf2"]
        lost = [{"switch": "leaf2", "port": port, "down": True} for port in uplinks[:2]]
        done = self.submit_on_fabric(12, cables, switch_faults=lost)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("Suspect switches: leaf2, leaf3\n", done.stdout)
        self.assertNotIn("Suspect hosts", done.stdout)

    def test_a_cable_that_the_dump_lacks_does_not_excuse_its_host(self):
        cables = [cable for cable in fat_tree(6, rails=2, radix=6) if cable.lower != "gpu0001 mlx5_0"]
        done = self.submit_on_fabric(6, cables)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("Suspect hosts: gpu0001\n", done.stdout)
        self.assertIn("1. 1 of a host's 2 NICs is missing or down on gpu0001", done.stdout)
        self.assertIn("gpu0001 is suspect: it accounts for", done.stdout)

    def test_the_job_outlives_a_node_has_a_time_limit_and_sets_its_devices_inside_the_tasks(self):
        """tools/test-slurm shows what these do."""
        script = self.output("accept", "dgx-a100", "--devices", "4,5", *FAST, "--to", "slurm")
        self.assertRegex(script, r"#SBATCH --time=\d+\n#SBATCH --no-kill\n#SBATCH --no-requeue\n")
        self.assertRegex(script, r"\n +step .* env .*CUDA_VISIBLE_DEVICES=4,5 .*\$program")

    def test_a_healthy_cluster_passes(self):
        done = self.submit()
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertIn("NCCL_TESTS_SPLIT=MOD 6 as the log shows", done.stdout)

    def test_a_dead_nic_fails_and_names_its_host(self):
        done = self.submit(faults={ODD_HOST: {"device": "nic1", "down": True}})
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn(f"Suspect hosts: {ODD_HOST}\n", done.stdout)

    def test_thin_uplinks_fail_and_name_no_host(self):
        done = self.submit(settings={"/fabric/oversubscription": 3})
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertNotIn("Suspect hosts", done.stdout)
        self.assertIn("uplinks are thin", done.stdout)

    def test_a_host_that_starts_no_run_is_named(self):
        done = self.submit(dead=["n4"])
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertIn("Failed hosts: n4\n", done.stdout)
