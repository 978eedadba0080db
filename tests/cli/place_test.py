"""`collsim place`, as an operator uses it. tests/analysis/place_test.cpp holds it against all sets."""

import csv
import dataclasses
import io

from bench.fat_tree_dump import fat_tree, ibnetdiscover
from tests.support.dumps import codes
from tests.support.program import ROOT, ProgramTest

ALLTOALL = ["--collective", "alltoall", "--size", "256M"]


class PlaceTest(ProgramTest):
    def on(self, cables):
        return ["dgx-h100", "--fabric", self.file_with("fabric.txt", ibnetdiscover(cables))]

    def simulated(self, *arguments):
        return self.result("simulate", *arguments)["results"][0]["busbw_GBps"]

    def test_it_avoids_flawed_hosts_and_says_why(self):
        cables = [
            dataclasses.replace(cable, rate="4xHDR") if cable.lower == "gpu0002 mlx5_3" else cable
            for cable in fat_tree(12, radix=8)
            if cable.lower != "gpu0007 mlx5_0"
        ]
        fault = ["--set", '/faults=[{"host": "gpu0001", "device": "nic2", "slowdown": 2}]']
        system = [*self.on(cables), *fault, "--size", "1G", "--collective", "all_gather"]
        result = self.result("place", *system, "--free", "gpu[0001-0013]", "--nodes", 4)
        self.assertEqual(result["hosts"], "gpu[0009-0012]")
        self.assertEqual(result["busbw_GBps"], self.simulated(*system, "--hosts", result["hosts"]))
        self.assertLess(result["first_free_busbw_GBps"], 0.9 * result["busbw_GBps"])
        reasons = {each["host"]: each["reason"] for each in result["avoided"]}
        self.assertEqual(set(reasons), {"gpu0001", "gpu0002", "gpu0007", "gpu0013"})
        for host, part in [
            ("gpu0001", "nic2"),
            ("gpu0002", "200"),
            ("gpu0007", "7 of 8"),
            ("gpu0013", "no cable"),
        ]:
            self.assertIn(part, reasons[host])

        forced = self.result("place", *system, "--free", "gpu[0006-0008]", "--nodes", 3)
        self.assertEqual([each["host"] for each in forced["flawed"]], ["gpu0007"])
        self.assertIn("flawed-hosts-taken", codes(forced))

    def test_an_order_that_slurm_would_lose_is_spelt_out(self):
        hosts = ["--hosts", "n[1,3,5,2,4,6]", "--set", "/fabric/nodes_per_leaf=3"]
        ring = ["--set", "/fabric/oversubscription=3", "--collective", "all_gather"]
        result = self.result("place", "dgx-h100", *hosts, *ring)
        self.assertEqual((result["hosts"], result["order_matters"]), ("n[1,3,5,2,4,6]", True))
        self.assertLess(result["sorted_busbw_GBps"], 0.5 * result["busbw_GBps"])
        text = self.output("place", "dgx-h100", *hosts, *ring)
        self.assertTrue(text.startswith("sbatch -N 6 -w 'n[1,3,5,2,4,6]'\n"))
        self.assertIn("--distribution=arbitrary", text)

    def test_a_planned_fabric_keeps_its_idle_hosts(self):
        system = ["dgx-h100", "--hosts", "n[01-12]", "--set", "/fabric/nodes_per_leaf=4"]
        flags = ["--set", "/fabric/oversubscription=4", "--free", "n[03-09]", "--nodes", 4, "--format", "csv"]
        (row,) = csv.DictReader(io.StringIO(self.output("place", *system, *ALLTOALL, *flags)))
        self.assertEqual((row["hosts"], row["order_matters"]), ("n[05-08]", "false"))

    def test_trays_are_taken_from_one_rack(self):
        blocks = "BlockName=a Nodes=t[01-18]\nBlockName=b Nodes=t[19-36]\n"
        for fabric in (["--fabric", self.file_with("topology.conf", blocks)], ["--hosts", "t[01-36]"]):
            result = self.result("place", "gb200-nvl72", *fabric, "--free", "t[16-22]", "--nodes", 4)
            self.assertEqual(result["hosts"], "t[19-22]")

    def test_a_rack_may_lack_a_tray(self):
        fabric = self.file_with("topology.conf", "BlockName=a Nodes=t[01-17]\n")
        result = self.result("place", "gb200-nvl72", "--fabric", fabric, "--nodes", 4)
        self.assertEqual((result["hosts"], result["free_hosts"]), ("t[01-04]", 17))

    def test_whole_racks_are_no_bound_for_a_job_that_spans_several(self):
        blocks = "".join(f"BlockName=b{n} Nodes=t[{18 * n + 1}-{18 * n + 18}]\n" for n in range(4))
        system = ["gb200-nvl72", "--fabric", self.file_with("topology.conf", blocks)]
        result = self.result("place", *system, "--free", "t[1-54,63-72]", "--nodes", 36)
        for hosts in ("t[1-36]", "t[1-9,19-27,37-45,64-72]"):
            other = self.simulated(*system, "--hosts", hosts, "--size", "1G")
            self.assertGreater(result["busbw_GBps"], 0.98 * other)

    def test_one_host_with_more_cables_than_the_rest_is_not_the_ideal(self):
        cables = [
            cable
            for cable in fat_tree(8, radix=16)
            if "mlx5" not in cable.lower or cable.lower.endswith("_0") or cable.lower == "gpu0003 mlx5_4"
        ]
        result = self.result("place", *self.on(cables), "--nodes", 4)
        self.assertAlmostEqual(result["busbw_GBps"] / result["ideal_busbw_GBps"], 1, 2)

    def test_hosts_that_no_cable_joins_are_not_mixed(self):
        tree = self.file_with("topology.conf", "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-5]\n")
        place = ["place", "dgx-h100", "--fabric", tree, "--nodes"]
        self.assertEqual(self.result(*place, 3)["hosts"], "n[3-5]")
        self.assert_refused([*place, 4], "does not connect")

    def test_it_keeps_away_from_running_jobs(self):
        system = [*self.on(fat_tree(16, rails=8, radix=8, oversubscription=4)), *ALLTOALL]
        running = {
            "name": "old",
            "hosts": "gpu[0001-0002,0005]",
            "job": {"collective": "alltoall"},
            "size": "256M",
        }
        jobs = self.file_with("jobs.json", {"version": 1, "jobs": [running]})
        place = ["place", *system, "--nodes", 4, "--beside", jobs, "--free"]
        apart = self.result(*place, "gpu[0001-0007,0009-0010,0013-0014]")
        self.assertEqual(apart["hosts"], "gpu[0009-0010,0013-0014]")
        self.assertAlmostEqual(apart["neighbours"][0]["slowdown"], 1, 1)

        beside = self.result(*place, "gpu[0003-0004,0006-0007]")
        self.assertLess(beside["busbw_GBps"], 0.9 * beside["alone_busbw_GBps"])
        new = running | {"name": "new", "hosts": beside["hosts"]}
        both = self.file_with("both.json", {"version": 1, "jobs": [running, new]})
        shared = self.result("share", system[0], both, *system[1:3])["jobs"]
        for job, time in zip(shared, [beside["neighbours"][0]["time_us"], beside["time_us"]], strict=True):
            self.assertAlmostEqual(job["time_us"] / time, 1, 3)

    def test_mistakes(self):
        place = ["place", "dgx-h100", "--fabric", ROOT / "tests/input/fabrics/topology.conf"]
        self.assert_refused([*place, "--nodes", 1000], "--nodes", "are free")
        self.assert_refused([*place, "--nodes", 0], "--nodes")
        self.assert_refused([*place, "--nodes", 2, "--free", "other[1-4]"], "--free", "other1")
        self.assert_refused([*place, "--nodes", 2, "--free", "gpu[1-"], "--free", "brackets")
        self.assert_refused([*place, "--nodes", 2, "--free", ""], "--free")
