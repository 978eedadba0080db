"""Jobs on named hosts, on given switches, on a dragonfly and on planes."""

from dataclasses import replace

from bench.fat_tree_dump import Cable, fat_tree, ibnetdiscover, is_switch
from tests.support.dumps import codes
from tests.support.program import ProgramTest, run

RING = ("--collective", "all_gather", "--env", "NCCL_ALGO=Ring")
ONE_NIC = {
    "gpu": "h100-pcie",
    "pcie": "gen5x16",
    "nic_speed": "100Gb/s",
    "sockets": [[{"switch": ["gpu0", "nic0"]}]],
}
# With four hosts to a leaf, every hop of a ring crosses the spines.
CROSSING = "gpu000[1,5,2,6,3,7,4,8]"


def one_rail(hosts=8):
    return [replace(cable, rate="1xNDR") for cable in fat_tree(hosts, rails=1, radix=8)]


class FabricJobTest(ProgramTest):
    def arguments(self, text=None, node=None, fabric=None, **keys):
        scenario = {"node": node or ONE_NIC, "fabric": dict(fabric or {}), **keys}
        if text is not None:
            (self.folder / "fabric.txt").write_text(text if isinstance(text, str) else ibnetdiscover(text))
            scenario["fabric"]["file"] = "fabric.txt"
        return ["simulate", self.file_with("cluster.json", scenario), "--size", "1G"]

    def busbw(self, *text, flags=RING, **keys):
        return self.result(*self.arguments(*text, **keys), *flags)["results"][-1]["busbw_GBps"]

    def assert_ratio(self, value, reference, expected):
        self.assertAlmostEqual(value / reference, expected, delta=0.04 * expected)

    def test_a_fat_tree_as_a_dump_times_as_the_built_in_one(self):
        quad = {**ONE_NIC, "nic_speed": "400Gb/s", "gpu": "h100-sxm5-80gb", "nvlink": {"kind": "nvswitch"}}
        quad["sockets"] = [[{"switch": [f"gpu{i}", f"nic{i}"]} for i in range(2)]]
        jobs = ["", "--collective alltoall", "--sharp --env NCCL_ALGO=CollNetChain"]
        for hosts, ratio in [(12, 1), (12, 4), (24, 2)]:
            dump = fat_tree(hosts, rails=2, radix=8, oversubscription=ratio)
            for routing, job in [
                (routing, job) for routing in ("adaptive", "static", "ecmp") for job in jobs
            ]:
                with self.subTest(hosts=hosts, ratio=ratio, routing=routing, job=job):
                    flags = ["-b", "64K", "-e", "256M", "-f", "64", *job.split()]
                    planned = {"routing": routing, "radix": 8, "oversubscription": ratio}
                    built_in = self.result(*self.arguments(None, quad, planned, nodes=hosts), *flags)
                    given = self.result(*self.arguments(dump, quad, {"routing": routing}), *flags)
                    for ours, theirs in zip(given["results"], built_in["results"], strict=True):
                        self.assertEqual(ours["sharp"], "sharp" in job)
                        self.assertAlmostEqual(ours["time_us"] / theirs["time_us"], 1, delta=0.05)

    def test_missing_and_slow_uplinks_cost_their_share(self):
        healthy = self.busbw(one_rail(), hosts=CROSSING)
        self.assert_ratio(self.busbw(one_rail()[:-1], hosts=CROSSING), healthy, 3 / 4)
        self.assert_ratio(self.busbw(one_rail()[:-1], hosts="gpu000[1-8]"), healthy, 1)
        slow = [*one_rail()[:-1], replace(one_rail()[-1], rate="1xHDR")]
        self.assert_ratio(self.busbw(slow, hosts=CROSSING), healthy, 3.5 / 4)
        self.assert_ratio(self.busbw(slow, hosts=CROSSING, fabric={"routing": "static"}), healthy, 1 / 2)

    def test_faults_name_a_host_a_switch_or_a_cable(self):
        hosts = "gpu00[01,05,02,06,03,07,04,08]"
        healthy = self.busbw(one_rail(12), hosts=hosts)
        for fault, share in [
            ({"switch": "spine0", "down": True}, 1 / 2),
            ({"switch": "leaf1", "port": 5, "down": True}, 3 / 4),
            ({"switch": "leaf1:5", "speed": "50Gb/s"}, 3.5 / 4),
            ({"switch": "leaf0", "port": 2, "slowdown": 4}, 1 / 4),
            ({"host": "GPU0006.example.org", "device": "mlx5_0", "speed": "50Gb/s"}, 1 / 2),
            ({"host": "gpu0012", "device": "nic0", "down": True}, 1),
        ]:
            with self.subTest(fault):
                self.assert_ratio(self.busbw(one_rail(12), hosts=hosts, faults=[fault]), healthy, share)
        sends = ("--collective", "alltoall")
        planned = {"nodes": 16, "fabric": {"radix": 8}, "flags": sends}
        whole = self.busbw(**planned)
        self.assert_ratio(self.busbw(**planned, faults=[{"switch": "spine1", "down": False}]), whole, 1)
        self.assertLess(self.busbw(**planned, faults=[{"switch": "spine1", "down": True}]), 0.7 * whole)

    def test_mistakes_name_the_hosts_and_switches(self):
        islands = [cable for cable in one_rail() if not is_switch(cable.lower)]
        for text, keys, *mentions in [
            (islands, {"hosts": "gpu000[1-2,8]"}, 'connect "gpu0008" to "gpu0001" and "gpu0002"'),
            (one_rail(), {"faults": [{"switch": "leaf0:3", "down": True}]}, 'connect "gpu0003" to'),
            ("SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n3", {}, '"n3"', '"n1"', "SwitchName=root"),
            (one_rail(), {"hosts": "gpu0001,gpu001"}, "/hosts", '"gpu001"', "did you mean"),
            (one_rail(), {"hosts": "gpu000[1,1]"}, "twice"),
            (one_rail(), {"nodes": 9}, "/nodes", "8 hosts"),
            (None, {"hosts": "a,b", "nodes": 3}, "/nodes", "hosts"),
            (None, {"nodes": 2, "faults": [{"host": "a", "gdr": False}]}, "/faults/0/host", "no names"),
            (one_rail(), {"faults": [{"host": "gpu9", "gdr": False}]}, "/faults/0/host", '"gpu9"'),
            (one_rail(), {"faults": [{"switch": "laef0", "down": True}]}, "/faults/0/switch", '"leaf0"'),
            (one_rail(), {"faults": [{"switch": "leaf0", "port": 40, "down": True}]}, "/faults/0/port"),
            (one_rail(), {"faults": [{"switch": "leaf0", "acs": True}]}, "speed, down and slowdown"),
            (one_rail(), {"faults": [{"port": 1, "down": True}]}, '"switch"'),
        ]:
            with self.subTest(keys):
                self.assert_refused(self.arguments(text, **keys), *mentions)

    def test_hosts_set_the_nodes(self):
        base = ["simulate", "gb200-nvl72", "--size", "8"]
        self.assertEqual(self.result(*base, "--hosts", "r[1-2]n[08-10],x")["nodes"], 7)
        self.assertEqual(self.result(*self.arguments(one_rail()))["nodes"], 8)
        self.assertEqual(self.result(*self.arguments(hosts=["a", "b[1-3]"]), "--nodes", "2")["nodes"], 2)

    def test_a_launchers_hosts_are_the_jobs(self):
        thin = one_rail()[:-3]
        for launcher, hosts in [
            ("srun -w gpu000[6,3-5]", "gpu000[3-6]"),
            ("mpirun -np 4 -H gpu0001,gpu0005,gpu0002,gpu0006", "gpu000[1,5,2,6]"),
        ]:
            self.assertEqual(
                self.busbw(thin, flags=(*launcher.split(), "all_gather_perf")),
                self.busbw(thin, hosts=hosts, flags=("all_gather_perf",)),
            )

    def test_a_logged_run_is_judged_on_its_own_hosts(self):
        system = self.arguments([*one_rail()[:7], replace(one_rail()[7], rate="1xHDR"), *one_rail()[8:]])[1]
        table = self.output("simulate", system, "--hosts", "gpu000[7-8]", "-b", "256M", "-e", "1G")
        rows = [line for line in table.splitlines() if not line.startswith("#")]
        for hosts, is_named in [("78", True), ("12", False)]:
            ranks = [
                f"#  Rank {i} Group 0 Pid 1 on gpu000{n} device 0 [0x1b] H100" for i, n in enumerate(hosts)
            ]
            (self.folder / "all_reduce.log").write_text("\n".join([*ranks, *rows, ""]))
            done = run("compare", system, self.folder / "all_reduce.log")
            self.assertEqual(done.returncode, 1, done.stdout + done.stderr)
            self.assertEqual("Suspect hosts: gpu0008" in done.stdout, is_named)

    def test_adapters_match_by_name_or_else_in_order(self):
        def notes(adapters, lacking=()):
            cables = [
                Cable(f"{host} {adapter}", 1, "s", 10 * number + place)
                for number, host in enumerate("abc")
                for place, adapter in enumerate(adapters)
                if (host, adapter) not in lacking
            ]
            result = self.result(*self.arguments(cables, {"preset": "gb200-nvl72"}))
            return {note["code"]: note["text"] for note in result["notes"]}

        self.assertIn("nic1, nic2 on every host", notes(["mlx5_0", "HCA-4"])["nic-not-cabled"])
        self.assertIn(
            "mlx5_7 on every host", notes([f"mlx5_{i}" for i in (0, 1, 2, 3, 7)])["adapter-left-out"]
        )
        in_order = notes(["ib2", "ib3", "ib10", "ib11"], lacking={("b", "ib3")})
        self.assertIn("ib2 is nic0, ib3 is nic1, ib10 is nic2, ib11 is nic3", in_order["ports-in-order"])
        self.assertIn('nic1 on "b"', in_order["nic-not-cabled"])

    def test_a_path_does_not_climb_twice_unless_it_must(self):
        def chain(*pairs):
            hosts = [Cable(f"h{leaf}{i} x", 1, leaf, i + 1, "1xNDR") for leaf in "abc" for i in range(4)]
            return hosts + [Cable(low, 10 + i, high, 10 + i, "1xNDR") for i, (low, high) in enumerate(pairs)]

        valley = ["aP", "bP", "bQ", "cQ"]
        hosts = "ha0,hc0,ha1,hc1"
        self.assertIn("no-up-down-path", codes(self.result(*self.arguments(chain(*valley), hosts=hosts))))
        # The way over the core is as long as the one through b, and only it is used.
        wide = [*valley, *valley, "PZ", "QZ", "aR", "RZ"]
        self.assertNotIn("no-up-down-path", codes(self.result(*self.arguments(chain(*wide), hosts=hosts))))
        self.assert_ratio(
            self.busbw(chain(*wide), hosts=hosts), self.busbw(chain(*valley, *valley), hosts=hosts), 1 / 2
        )

    def test_slurms_tree_places_the_hosts(self):
        tree = "SwitchName=a Nodes=gpu[0001-0004]\nSwitchName=b Nodes=gpu[0005-0008]\n"
        tree += "SwitchName=c Switches=a,b\n"
        thin = {"oversubscription": 4}
        in_order = self.busbw(tree, fabric=thin)
        self.assert_ratio(in_order, self.busbw(nodes=8), 1)
        self.assert_ratio(self.busbw(tree, fabric=thin, hosts=CROSSING), in_order, 1 / 4)
        said = self.result(*self.arguments(tree, {"preset": "dgx-h100"}))["assumptions"]
        self.assertTrue(any("only placement" in text and "per rail" in text for text in said), said)

    def test_slurms_blocks_are_nvlink_domains(self):
        blocks = "BlockName=odd Nodes=n[1,3,5,7]\nBlockName=even Nodes=n[2,4,6,8]\nBlockSizes=4\n"
        tray = {"preset": "gb200-nvl72"}
        one_rack = self.busbw(blocks, tray, hosts="n[1,3,5,7]")
        self.assertEqual(one_rack, self.busbw(None, tray, nodes=4))
        two_racks = self.busbw(None, tray | {"nvlink": {"domain_nodes": 2}}, nodes=4)
        self.assertLess(two_racks, 0.9 * one_rack)
        self.assert_ratio(self.busbw(blocks, tray, hosts="n[1-4]"), two_racks, 1)

    def test_a_dragonfly_is_thin_between_its_groups(self):
        def alltoall(nodes, **keys):
            fabric = {"layout": "dragonfly", "radix": 8, "nodes_per_group": 8, **keys}
            return self.busbw(nodes=nodes, fabric=fabric, flags=("--collective", "alltoall"))

        self.assert_ratio(alltoall(24), self.busbw(nodes=24, flags=("--collective", "alltoall")), 1)
        self.assertEqual(alltoall(8, oversubscription=4), alltoall(8))
        # 8 nodes send 16 of their 23 parts over 2 cables.
        self.assertLess(alltoall(24, oversubscription=4), 12.5 * 2 / 8 * 23 / 16)
        self.assertGreater(alltoall(24, oversubscription=4), 12.5 * 2 / 8)

    def test_only_adaptive_routing_takes_a_dragonflys_detours(self):
        # Each of eight rings has a node in each of three groups, and four cables join two groups.
        def rings(routing):
            fabric = {"layout": "dragonfly", "radix": 8, "nodes_per_group": 8, "routing": routing}
            return self.busbw(nodes=24, fabric=fabric, flags=(*RING, "--env", "NCCL_TESTS_SPLIT=MOD 8"))

        # Half of the bytes fit on those, and each of the others takes two cables.
        self.assert_ratio(rings("adaptive"), rings("static"), 3 / 2)

    def test_a_dragonflys_detours_take_two_cables(self):
        def rings(groups, **keys):
            fabric = {"layout": "dragonfly", "radix": 8, "nodes_per_group": 8, **keys}
            flags = (*RING, "--env", "NCCL_TESTS_SPLIT=MOD 8")
            return self.busbw(nodes=8 * groups, fabric=fabric, flags=flags)

        # One of a group's eight cables leads to the next group: 1 + 7 / 2 nodes' worth gets there.
        self.assert_ratio(rings(9), rings(9, oversubscription=1, nodes_per_group=72), 4.5 / 8)

    def test_a_bond_needs_two_queue_pairs(self):
        def rings(name, pairs):
            node = {**ONE_NIC, "sockets": [[{"switch": ["gpu0", {"device": "nic0", "name": name}]}]]}
            flags = (*RING, "--env", f"NCCL_IB_QPS_PER_CONNECTION={pairs}")
            return self.busbw(None, node | {"nic_speed": "50Gb/s"}, nodes=2, flags=flags)

        for name, pairs, gain in (("mlx5_0", 2, 1), ("mlx5_bond_0", 1, 1), ("mlx5_bond_0", "0x2", 2)):
            self.assert_ratio(rings(name, pairs), rings("mlx5_0", 1), gain)
        rings("mlx5_bond_0", 1)
        advice = self.result("explain", self.folder / "cluster.json")["suggestions"]
        self.assertIn("NCCL_IB_QPS_PER_CONNECTION=2", advice[0]["change"])

    def test_queue_pairs_do_not_widen_the_spine_above_bonds(self):
        node = {**ONE_NIC, "sockets": [[{"switch": ["gpu0", {"device": "nic0", "name": "mlx5_bond_0"}]}]]}

        def rings(pairs, **keys):
            fabric = {"nodes_per_leaf": 1, "oversubscription": 4, **keys}
            flags = (*RING, "--env", f"NCCL_IB_QPS_PER_CONNECTION={pairs}")
            return self.busbw(None, node | {"nic_speed": "50Gb/s"}, nodes=8, fabric=fabric, flags=flags)

        for planes in (1, 2):
            self.assert_ratio(rings(2, planes=planes), rings(1, planes=planes), 1)

    def test_planes_share_the_traffic_and_fail_apart(self):
        card = {
            **ONE_NIC,
            "nic_speed": "50Gb/s",
            "sockets": [[{"switch": ["gpu0", {"card": ["nic0", "nic1"]}]}]],
        }
        planes = {"planes": 2, "radix": 8, "oversubscription": 2}
        sends = ("--collective", "alltoall")
        single = self.busbw(nodes=16, fabric=planes | {"planes": 1}, flags=sends)
        self.assert_ratio(self.busbw(nodes=16, fabric=planes, flags=sends), single, 1)
        for node in (ONE_NIC, card):
            whole = self.busbw(None, node, planes, nodes=16)
            self.assert_ratio(whole, self.busbw(nodes=16), 1)
            lost = [{"switch": "plane1", "down": True}]
            self.assert_ratio(self.busbw(None, node, planes, nodes=16, faults=lost), whole, 1 / 2)
        self.assert_refused(self.arguments(None, card, {"planes": 4}, nodes=2), "/fabric/planes", "2 ports")
        one_port = [{"node": 1, "device": "nic0", "down": True}]
        self.assert_refused(self.arguments(None, card, planes, nodes=2, faults=one_port), "nic1 of node 1")
