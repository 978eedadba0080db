"""Verdicts and pass marks follow what was ordered, whatever a dump, a listing or a log shows."""

import json
import re
from dataclasses import replace

from bench.fat_tree_dump import Cable, fat_tree, ibnetdiscover, is_switch
from tests.support.nccl_logs import log_text
from tests.support.program import ROOT, ProgramTest, run

FAST = ["--engine", "fast"]
NODE = {"gpu": "h100-sxm5-80gb", "nic_speed": "400Gb/s", "nvlink": {"kind": "nvswitch"}}
NODE["sockets"] = [[{"switch": [f"gpu{n}", f"nic{n}"]} for n in range(4)]]
SYSTEM = json.dumps({"node": NODE})
CABLES = fat_tree(8, rails=4, radix=8)
HOSTS = [f"gpu{number:04}" for number in range(1, 9)]
# Three of sixteen nodes below each leaf, whose ports from 17 up lead to four spines.
HALF_EMPTY = [cable for cable in fat_tree(3, rails=4, radix=32) if not is_switch(cable.lower)] + [
    Cable(f"leaf{leaf}", 17 + n, f"spine{n // 4}", 1 + 4 * leaf + n % 4)
    for leaf in range(4)
    for n in range(16)
]


def tree_lines(host, **third):
    """NCCL's tree of NODE, with other figures at its third switch."""
    lines = ["=== System : maxBw 48.0 totalBw 370.8 ===", "CPU/0-0 (1/1/2)"]
    for n in range(4):
        rate = {"switch": 48, "gpu": 48, "nvlink": 370.8, "nic": 48, "port": 50} | (third if n == 2 else {})
        lines += [
            f"+ PCI[{rate['switch']}] - PCI/0-{n + 1}0000 (1000c03010000000)",
            f"    + PCI[{rate['gpu']}] - GPU/0-{n + 1}1000 ({n})",
            f"        + NVL[{rate['nvlink']}] - NVS/0-0" if rate["nvlink"] else "",
            f"    + PCI[{rate['nic']}] - NIC/0-{n + 1}2000",
            f"        + NET[{rate['port']}] - NET/0-{n} ({n}/1/{rate['port']})",
        ]
    lines += ["+ PCI[12.0] - NIC/0-90000", "    + NET[12.5] - NET/0-4 (4/1/12.5)", "======"]
    return [f"{host}:1:1 [0] NCCL INFO {line}" for line in lines if line]


def slowed(cables, chosen):
    return [replace(cable, rate="4xHDR") if chosen(cable) else cable for cable in cables]


class DesignTest(ProgramTest):
    def dump(self, cables):
        return ["--fabric", self.file_with("fabric.txt", ibnetdiscover(cables))]

    def sound_log(self, *info):
        rows = self.result("simulate", SYSTEM, "--nodes", 2, "-b", "1G", "-e", "4G", *FAST)["results"]
        return self.file_with("run.log", "\n".join(info) + "\n" + log_text("all_reduce", HOSTS[:2], 4, rows))

    def judged(self, system, log, *flags):
        return json.loads(run("compare", system, log, *flags, *FAST, "--format", "json").stdout)

    def marks(self, *arguments):
        return {
            test["name"]: test["min_busbw_GBps"] for test in self.result("accept", *arguments, *FAST)["tests"]
        }

    def assert_falls_short(self, result, words, suspects=()):
        self.assertEqual((result["verdict"], result["suspect_hosts"]), ("degraded", list(suspects)))
        self.assertIn(words, " ".join(result["findings"]))

    def test_a_flaw_in_the_dump_fails_sound_runs_and_lowers_no_mark(self):
        log, marks = self.sound_log(), self.marks(SYSTEM, *self.dump(CABLES))
        self.assertEqual(self.judged(SYSTEM, log, *self.dump(CABLES))["verdict"], "healthy")
        for cables, words, suspects in (
            (slowed(CABLES, lambda cable: True), "have 4 cables at 200 Gb/s instead of 400", []),
            ([each for each in CABLES if each.lower != "gpu0002 mlx5_1"], "has 3 of 4 cables", ["gpu0002"]),
            ([each for each in CABLES if "mlx5_1" not in each.lower], "have 3 of 4 cables", []),
            (slowed(CABLES, lambda cable: cable.upper == "leaf1"), "have 1 cable at 200", []),
            (slowed(CABLES, lambda cable: is_switch(cable.lower)), "uplinks at 200 Gb/s instead of 400", []),
        ):
            with self.subTest(words):
                self.assert_falls_short(self.judged(SYSTEM, log, *self.dump(cables)), words, suspects)
                for name, mark in self.marks(SYSTEM, *self.dump(cables)).items():
                    self.assertGreater(mark, 0.97 * marks[name], name)

    def test_leaves_without_uplinks_fail_unless_the_rails_were_ordered_apart(self):
        cables = fat_tree(4, rails=4, radix=8)
        log, marks = self.sound_log(), self.marks(SYSTEM, *self.dump(cables))
        for lost in (lambda cable: cable.lower == "leaf1", lambda cable: is_switch(cable.lower)):
            dump = self.dump([cable for cable in cables if not lost(cable)])
            self.assert_falls_short(self.judged(SYSTEM, log, *dump), "0 Gb/s of uplinks, where 1600")
            self.assertEqual(self.marks(SYSTEM, *dump).keys(), marks.keys())
        apart = ["--set", "/fabric/oversubscription=1000", "--env", "NCCL_CROSS_NIC=0"]
        self.assertEqual(self.judged(SYSTEM, log, *dump, *apart)["verdict"], "healthy")

    def test_a_leaf_with_room_to_spare_is_held_to_its_peers(self):
        cables = fat_tree(3, rails=4, radix=16)
        cables.remove(next(cable for cable in cables if cable.lower == "leaf2"))
        result = self.judged(SYSTEM, self.sound_log(), *self.dump(cables))
        self.assert_falls_short(result, "leaf2 has 2800 Gb/s of uplinks, where 3200")

    def test_slower_trunks_fail_however_empty_the_fabric_unless_they_were_ordered(self):
        dump = self.dump(slowed(HALF_EMPTY, lambda cable: is_switch(cable.lower)))
        log = self.sound_log()
        self.assert_falls_short(self.judged(SYSTEM, log, *dump), "uplinks at 200 Gb/s instead of 400")
        self.assertIn("switches run at 200 Gb/s", " ".join(self.result("fabric", dump[1])["warnings"]))
        full = self.judged(SYSTEM, log, *dump, "--set", "/fabric/nodes_per_leaf=16")
        self.assert_falls_short(full, "3200 Gb/s of uplinks, where 6400")
        for order in ("oversubscription=2", "nodes_per_leaf=8"):
            self.assertEqual(
                self.judged(SYSTEM, log, *dump, "--set", f"/fabric/{order}")["verdict"], "healthy"
            )

    def test_lost_trunks_fail_where_the_rest_carry_the_load(self):
        log = self.sound_log()
        for lost, words in (
            (lambda cable: cable.upper == "spine1", "4800 Gb/s of uplinks, where 6400"),
            (
                lambda cable: cable.lower_port == 22 and cable.lower != "leaf0",
                "6000 Gb/s of uplinks, where 6400",
            ),
            (lambda cable: cable.upper == "spine3" and cable.lower != "leaf0", "leaf3 have 4800 Gb/s"),
            (lambda cable: cable.lower_port == 22, "6000 Gb/s of uplinks, where 6400"),
        ):
            dump = self.dump([cable for cable in HALF_EMPTY if not lost(cable)])
            self.assert_falls_short(self.judged(SYSTEM, log, *dump), words)
            self.assertIn("lost uplinks", " ".join(self.result("fabric", dump[1])["warnings"]))

    def test_a_lost_spine_fails_beside_another_empty_port(self):
        cables = [
            replace(each, lower_port=each.lower_port + 1) if each.upper == "spine3" else each
            for each in HALF_EMPTY
            if each.upper != "spine1"
        ]
        result = self.judged(SYSTEM, self.sound_log(), *self.dump(cables))
        self.assert_falls_short(result, "4800 Gb/s of uplinks, where 6400")

    def test_a_leaf_that_is_cut_off_leaves_the_other_its_spines(self):
        cables = [
            replace(each, upper="leaf0" if n < 8 else "leaf1", upper_port=n + 1)
            for n, each in enumerate([each for each in CABLES if each.lower[:7] in HOSTS[:4]])
        ]
        cables += [Cable("leaf0", 20 + n, f"spine{n // 4}", 1 + n % 4) for n in range(8)]
        result = self.judged(SYSTEM, self.sound_log(), *self.dump(cables), "--hosts", ",".join(HOSTS[:4]))
        self.assertNotIn("leaf0", " ".join(result["findings"]))

    def test_a_bond_has_two_cables_in_a_dump(self):
        system = json.loads(SYSTEM)
        for n, switch in enumerate(system["node"]["sockets"][0]):
            switch["switch"][1] = {"device": f"nic{n}", "name": f"mlx5_bond_{n}", "speed": "200Gb/s"}
        cables = [each for each in CABLES if is_switch(each.lower)] + [
            Cable(each.lower.replace("_", "_bond_"), port, each.upper, each.upper_port + 20 * port, "4xHDR")
            for each in CABLES
            for port in (1, 2)
            if not is_switch(each.lower)
        ]
        lost = [each for each in cables if (each.lower, each.lower_port) != ("gpu0002 mlx5_bond_1", 2)]
        for pairs in (1, 2):
            job = [json.dumps(system | {"job": {"env": {"NCCL_IB_QPS_PER_CONNECTION": str(pairs)}}})]
            sweep = ["--nodes", 2, "-b", "1G", "-e", "4G", *FAST]
            rows = self.result("simulate", *job, *sweep)["results"]
            cabled = self.result("simulate", *job, *sweep, *self.dump(cables))["results"]
            self.assertAlmostEqual(cabled[-1]["busbw_GBps"] / rows[-1]["busbw_GBps"], 1, delta=0.02)
            log = self.file_with("run.log", log_text("all_reduce", HOSTS[:2], 4, rows))
            self.assertEqual(self.judged(*job, log, *self.dump(cables))["verdict"], "healthy")
            result = self.judged(*job, log, *self.dump(lost))
            self.assert_falls_short(result, "gpu0002 has 1 cable at 200 Gb/s instead of 400.", ["gpu0002"])

    def test_a_cable_lost_from_uneven_bundles_is_its_own_leaf_s_flaw(self):
        lost = {("leaf1", 22), *((f"leaf{leaf}", 32) for leaf in range(4))}
        dump = self.dump([each for each in HALF_EMPTY if (each.lower, each.lower_port) not in lost])
        result = self.judged(SYSTEM, self.sound_log(), *dump)
        self.assert_falls_short(result, ": leaf1 has 5600 Gb/s of uplinks, where 6000 are due.")

    def test_a_loss_that_leaves_no_gap_is_listed_until_the_leaves_size_is_stated(self):
        dump = self.dump([cable for cable in HALF_EMPTY if cable.upper != "spine3"])
        result = self.judged(SYSTEM, self.sound_log(), *dump)
        self.assertEqual(result["verdict"], "healthy")
        self.assertIn("state fabric.nodes_per_leaf", result["undetected"][-1])
        result = self.judged(SYSTEM, self.sound_log(), *dump, "--set", "/fabric/nodes_per_leaf=16")
        self.assert_falls_short(result, "4800 Gb/s of uplinks, where 6400")

    def test_a_site_s_habits_of_cabling_are_no_loss(self):
        def moved(cable):
            return replace(cable, lower_port=cable.lower_port + 4) if cable.upper == "spine3" else cable

        def spread(cables):
            return [
                replace(each, lower_port=2 * each.lower_port) if is_switch(each.lower) else each
                for each in cables
            ]

        renamed = [replace(each, upper=each.upper.replace("e3", "e4")) for each in HALF_EMPTY]
        uneven = [cable for cable in HALF_EMPTY if cable.lower_port != 32]
        for habit, cables in {
            "as planned": HALF_EMPTY,
            "a gap in the ports": [moved(cable) for cable in HALF_EMPTY],
            "a gap in the names": renamed,
            "that, and every other port": spread(renamed),
            "uneven bundles": uneven,
            "those, and every other port": spread(uneven),
            "a slower spare switch": [*HALF_EMPTY, Cable("spine0", 40, "spare", 1, "4xHDR")],
            "one switch for all nodes": [
                *(replace(each, upper="leaf0", upper_port=n) for n, each in enumerate(CABLES[:12], 1)),
                *(Cable(f"oss{n} mlx5_0", 1, "store", n) for n in range(1, 9)),
                Cable("leaf0", 40, "store", 40, "4xHDR"),
            ],
            "a storage switch": [*HALF_EMPTY, Cable("leaf0", 40, "store", 1)],
            "slower ones in a row": [
                *HALF_EMPTY,
                Cable("leaf0", 40, "store", 1, "4xHDR"),
                Cable("store", 2, "archive", 1, "4xHDR"),
            ],
            "a slower one with servers": [
                *HALF_EMPTY,
                *(Cable(f"oss{n} mlx5_0", 1, "store", n, "4xHDR") for n in range(1, 9)),
                Cable("leaf0", 40, "store", 40, "4xHDR"),
            ],
            "one that is named like the spines": [
                *(replace(each, upper=each.upper.replace("spine", "ibsw")) for each in HALF_EMPTY),
                Cable("leaf0", 40, "ibsw4", 1),
            ],
        }.items():
            result = self.judged(SYSTEM, self.sound_log(), *self.dump(cables))
            self.assertEqual(result["verdict"], "healthy", habit)

    def test_a_lost_plane_is_no_flaw_of_the_other_planes_leaves(self):
        cables = [
            replace(
                cable,
                lower=f"{cable.lower}p{plane}" if is_switch(cable.lower) else cable.lower,
                lower_port=cable.lower_port if is_switch(cable.lower) else plane,
                upper=f"{cable.upper}p{plane}",
                rate="4xHDR",
            )
            for cable in CABLES
            for plane in (1, 2)
        ]
        log, planes = self.sound_log(), ["--set", "/fabric/planes=2"]
        self.assertEqual(self.judged(SYSTEM, log, *self.dump(cables), *planes)["verdict"], "healthy")
        dump = self.dump([each for each in cables if (each.lower, each.lower_port) != ("gpu0002 mlx5_1", 2)])
        result = self.judged(SYSTEM, log, *dump, *planes)
        self.assert_falls_short(result, "gpu0002 has 1 cable at 200 Gb/s instead of 400.", ["gpu0002"])

    def test_a_host_that_the_dump_lacks_is_a_finding(self):
        cables = fat_tree(2, rails=4, radix=8)
        dump = self.dump([cable for cable in cables if not cable.lower.startswith("gpu0002")])
        result = self.judged(SYSTEM, self.sound_log(), *dump)
        self.assert_falls_short(result, "no cable of gpu0002", ["gpu0002"])
        self.assertEqual(result["runs"][0]["verdict"], "healthy")
        dump = self.dump([replace(each, lower=each.lower.replace("gpu0002", "old-name")) for each in cables])
        result = self.judged(SYSTEM, self.sound_log(), *dump)
        self.assertEqual(result["verdict"], "healthy")
        self.assertIn("no cable of gpu0002, unless under another name", " ".join(result["warnings"]))

    def test_a_node_with_another_name_excuses_only_one_missing_host(self):
        cables = [each for each in CABLES if each.lower[:7] not in HOSTS[1:3]]
        dump = self.dump([replace(each, lower=each.lower.replace("gpu0008", "spare1")) for each in cables])
        rows = self.result("simulate", SYSTEM, "--nodes", 3, "-b", "1G", "-e", "4G", *FAST)["results"]
        log = self.file_with("run.log", log_text("all_reduce", HOSTS[:3], 4, rows))
        self.assert_falls_short(self.judged(SYSTEM, log, *dump), "no cable of gpu0002 and gpu0003")

    def test_a_flaw_of_all_nodes_fails_runs_that_name_their_hosts_otherwise(self):
        renamed = [replace(cable, lower=cable.lower.replace("gpu", "node")) for cable in CABLES]
        self.assertEqual(self.judged(SYSTEM, self.sound_log(), *self.dump(renamed))["verdict"], "healthy")
        dump = self.dump(slowed(renamed, lambda cable: True))
        self.assert_falls_short(self.judged(SYSTEM, self.sound_log(), *dump), "4 cables at 200 Gb/s")

    def test_cables_swapped_between_rails_name_their_hosts(self):
        for one, other, hosts in (
            ("gpu0002 mlx5_0", "gpu0002 mlx5_1", ["gpu0002"]),
            ("gpu0002 mlx5_0", "gpu0001 mlx5_1", ["gpu0001", "gpu0002"]),
        ):
            swap = {one: other, other: one}
            dump = self.dump([replace(cable, lower=swap.get(cable.lower, cable.lower)) for cable in CABLES])
            result = self.judged(SYSTEM, self.sound_log(), *dump)
            self.assert_falls_short(result, "gpu0002 has mlx5_0 on leaf1 instead of leaf0", hosts)

    def test_the_nodes_storage_adapters_are_no_flaw(self):
        names = {"mlx5_1": "mlx5_4"}
        compute = [
            replace(each, lower=" ".join(names.get(w, w) for w in each.lower.split())) for each in CABLES
        ]
        compute = [replace(each, lower=each.lower.replace("mlx5", "ib")) for each in compute]
        for rate, servers in (("4xHDR", []), ("4xNDR", ["oss1", "oss2"])):
            storage = [
                Cable(f"{host} ib_1", 1, "store", n, rate) for n, host in enumerate(HOSTS + servers, 1)
            ]
            dump = self.dump([*compute, *storage, Cable("store", 30, "spine0", 30)])
            self.assertEqual(self.judged(SYSTEM, self.sound_log(), *dump)["verdict"], "healthy", rate)

    def test_an_imported_node_s_port_on_another_network_is_no_missing_cable(self):
        more = '/node/sockets/0/3/switch=["gpu3", "nic3", "nic4"]'
        xml = self.file_with("node.xml", self.output("export", SYSTEM, "--set", more, "--to", "nccl-xml"))
        self.assertEqual(self.judged(xml, self.sound_log(), *self.dump(CABLES))["verdict"], "healthy")
        dump = self.dump([cable for cable in CABLES if "mlx5_1" not in cable.lower])
        self.assert_falls_short(self.judged(xml, self.sound_log(), *dump), "have 3 of 5 cables")

    def test_the_dump_s_hosts_that_never_ran_are_listed(self):
        result = self.judged(SYSTEM, self.sound_log(), *self.dump(CABLES))
        self.assertIn("any fault of gpu0003, gpu0004", result["undetected"][-1])

    def test_a_flaw_above_other_hosts_fails_no_run(self):
        cables = fat_tree(12, rails=4, radix=8)
        for spine, verdict in (("spine0", "degraded"), ("spine8", "healthy")):
            lost = next(cable for cable in cables if cable.lower == spine)
            dump = self.dump([cable for cable in cables if cable != lost])
            self.assertEqual(self.judged(SYSTEM, self.sound_log(), *dump)["verdict"], verdict, spine)

    def test_an_oversubscription_that_was_ordered_is_no_flaw(self):
        dump = self.dump(fat_tree(8, rails=4, radix=8, oversubscription=2))
        self.assert_falls_short(self.judged(SYSTEM, self.sound_log(), *dump), "state fabric.oversubscription")
        result = self.judged(SYSTEM, self.sound_log(), *dump, "--set", "/fabric/oversubscription=2")
        self.assertEqual(result["verdict"], "healthy")
        self.assertNotIn("oversubscription", " ".join(result["warnings"]))

    def test_a_management_host_joins_no_job_and_a_crippled_node_is_not_forgotten(self):
        cables = [cable for cable in CABLES if cable.lower not in [f"gpu0003 mlx5_{n}" for n in (1, 2, 3)]]
        dump = self.dump([*cables, Cable("admin01 mlx5_0", 1, "spine0", 60)])
        self.assertEqual(self.result("simulate", SYSTEM, *dump, "--size", "1M", *FAST)["nodes"], 7)
        self.assertIn(
            "gpu0003 has 1 of 4 cables", " ".join(self.result("accept", SYSTEM, *dump, *FAST)["warnings"])
        )

    def test_fabric_lists_flawed_hosts_first_and_by_their_cost(self):
        lost = {"gpu0002 mlx5_0", "gpu0005 mlx5_0", "gpu0005 mlx5_1", "gpu0005 mlx5_2"}
        dump = self.dump(
            [*(each for each in CABLES if each.lower not in lost), Cable("admin01 mlx5_0", 1, "spine0", 60)]
        )
        for arguments in (dump[1:], [SYSTEM, *dump]):
            hosts = self.result("fabric", *arguments)["flawed_hosts"]
            listed = [(host["name"], host["reason"]) for host in hosts]
            self.assertEqual(listed, [("gpu0005", "1 of 4 cables"), ("gpu0002", "3 of 4 cables")])
            self.assertGreater(hosts[0]["cost"], hosts[1]["cost"])
            self.assertIn("Flawed hosts (2)", self.output("fabric", *arguments).splitlines()[2])

    def test_a_flaw_of_an_imported_node_fails_the_verdict_and_lowers_no_mark(self):
        log = self.sound_log()

        def xml_of(*changes):
            flags = [word for change in changes for word in ("--set", f"/node/{change}")]
            return self.file_with("node.xml", self.output("export", SYSTEM, *flags, "--to", "nccl-xml"))

        marks = self.marks(xml_of(), "--nodes", 2)
        result = self.judged(xml_of(), log)
        self.assertEqual(result["verdict"], "healthy")
        self.assertIn("taken from the machine itself", result["undetected"][-1])
        for change, words in (
            ("sockets/0/1/switch/1/link=gen5x8", "nic1 has a PCIe link of gen5x8 instead of gen5x16"),
            ("sockets/0/2/switch/0/link=gen3x16", "gpu2 has a PCIe link of gen3x16"),
            ("sockets/0/1/switch/1/speed=200Gb/s", "nic1 has a port at 200 Gb/s instead of 400"),
            ('sockets/0/3/switch=["gpu3"]', "the switch of gpu3 has fewer NICs"),
            ("nvlink/links=12", "have 12 of 18 NVLinks"),
            ("pcie=gen5x8", "gpu0, gpu1, gpu2 and gpu3 have a PCIe link of gen5x8"),
            ("gdr=false", "GPUDirect RDMA off"),
        ):
            with self.subTest(change):
                self.assert_falls_short(self.judged(xml_of(change), log), words)
                for name, mark in self.marks(xml_of(change), "--nodes", 2).items():
                    self.assertGreater(mark, 0.97 * marks[name], name)

    def test_lspci_s_narrow_link_is_a_flaw_unless_the_links_are_stated(self):
        listing = ROOT / "tests/input/topologies/lspci.txt"
        warnings = " ".join(self.result("accept", listing, *FAST)["warnings"])
        self.assertIn("gpu1 has a PCIe link of gen3x8 instead of gen3x16", warnings)
        stated = self.result("accept", listing, "--set", "/node/pcie=gen4x8", *FAST)
        self.assertNotIn("node-flaw", {note["code"] for note in stated["notes"]})

    def test_what_nccl_s_messages_show_on_all_hosts_fails_the_verdict(self):
        def on_all(*messages):
            return self.sound_log(
                *(f"{host}:1:1 [0] NCCL INFO {text}" for host in HOSTS[:2] for text in messages)
            )

        def nics(count, megabits=400000):
            return [
                f"NET/IB: [{n}] mlx5_{n}:uverbs{n}:1/IB speed={megabits} pciPath=/x" for n in range(count)
            ]

        route = "Channel 00/0 : 0[0] -> 4[0] [send] via NET/"
        self.assertEqual(self.judged(SYSTEM, on_all(*nics(4), route + "IB/0/GDRDMA"))["verdict"], "healthy")
        for messages, words in (
            ([*nics(3), route + "IB/0/GDRDMA"], "3 NICs on a host, where the system has 4"),
            (["NCCL_IB_HCA set to mlx5", *nics(3), route + "IB/0/GDRDMA"], "3 NICs on a host"),
            ([*nics(4, 200000), route + "IB/0/GDRDMA"], "a NIC at 200 Gb/s"),
            ([*nics(4), route + "IB/0"], "GPUDirect RDMA on 0 of 2"),
            ([route + "Socket/0"], "used TCP sockets"),
        ):
            self.assert_falls_short(self.judged(SYSTEM, on_all(*messages)), words)

    def test_a_short_link_in_a_run_s_own_tree_fails_on_one_host_and_on_all(self):
        sound = tree_lines(HOSTS[1])
        self.assertEqual(
            self.judged(SYSTEM, self.sound_log(*tree_lines(HOSTS[0]), *sound))["verdict"], "healthy"
        )
        for flaw, words in (
            ({"gpu": 24}, "24 GB/s of PCIe at the GPU 0000:31:00.0, where 48"),
            ({"nic": 24}, "24 GB/s of PCIe at the NIC 0000:32:00.0, where 48"),
            ({"switch": 12}, "12 GB/s of PCIe at a switch above the GPU 0000:31:00.0"),
            ({"nvlink": 350.2}, "350.2 GB/s of NVLink at the GPU 0000:31:00.0, where 18 links"),
            ({"nvlink": 0}, "0 GB/s of NVLink at the GPU 0000:31:00.0"),
            ({"port": 25}, "25 GB/s of network at the NIC 0000:32:00.0, where 50"),
        ):
            with self.subTest(words):
                first = tree_lines(HOSTS[0], **flaw)
                self.assert_falls_short(self.judged(SYSTEM, self.sound_log(*first, *sound)), words, HOSTS[:1])
                both = self.sound_log(*first, *tree_lines(HOSTS[1], **flaw))
                self.assert_falls_short(self.judged(SYSTEM, both), words)

    def test_a_stated_fault_excuses_only_its_own_host(self):
        log = self.sound_log(*tree_lines(HOSTS[0], nic=24), *tree_lines(HOSTS[1]))
        for node, verdict in enumerate(("healthy", "degraded")):
            for place in ({"host": HOSTS[node]}, {"node": node}):
                faults = json.dumps([place | {"device": "nic2", "link": "gen5x8"}])
                result = self.judged(
                    SYSTEM, log, "--hosts", ",".join(HOSTS[:2]), "--set", f"/faults={faults}"
                )
                self.assertEqual(result["verdict"], verdict, place)

    def test_a_stated_fault_excuses_only_its_own_kind(self):
        fault = ["--set", '/faults=[{"node": 0, "device": "nic1", "link": "gen5x8"}]']
        for flaw, words in (({"gpu": 12}, "PCIe at the GPU"), ({"nvlink": 206}, "NVLink at the GPU")):
            log = self.sound_log(*tree_lines(HOSTS[0], **flaw), *tree_lines(HOSTS[1]))
            self.assert_falls_short(self.judged(SYSTEM, log, *fault), words, HOSTS[:1])

    def test_a_virtual_machine_is_held_to_the_job_s_other_hosts(self):
        lines = [line.replace("[48]", "[12]") for line in tree_lines(HOSTS[0])] + tree_lines(HOSTS[1])
        log = self.sound_log(*(line.replace("1000c030", "1d0f0200") for line in lines))
        self.assert_falls_short(self.judged(SYSTEM, log), "12 GB/s of PCIe at the GPUs", HOSTS[:1])

    def test_links_that_are_all_slow_fail_unless_they_were_ordered_or_made_up(self):
        lines = [line.replace("[48]", "[24]") for host in HOSTS[:2] for line in tree_lines(host)]
        self.assert_falls_short(self.judged(SYSTEM, self.sound_log(*lines)), "24 GB/s of PCIe at the NICs")
        ordered = self.judged(SYSTEM, self.sound_log(*lines), "--set", "/node/pcie=gen4x16")
        self.assertEqual(ordered["verdict"], "healthy")
        flat = [line for line in lines if "- PCI/" not in line and "90000" not in line and "0-4 " not in line]
        self.assertEqual(self.judged(SYSTEM, self.sound_log(*flat))["verdict"], "healthy")
        flat[2] = flat[2].replace("[24]", "[12]")
        self.assert_falls_short(self.judged(SYSTEM, self.sound_log(*flat)), "where 24 are due", HOSTS[:1])

    def test_a_link_that_was_ordered_is_no_flaw_beside_a_better_one(self):
        lines = [line.replace("[48]", "[24]") for line in tree_lines(HOSTS[0], gpu=48.0, switch=48.0)]
        result = self.judged(SYSTEM, self.sound_log(*lines), "--set", "/node/pcie=gen4x16")
        self.assertEqual(result["verdict"], "healthy")

    def test_a_virtual_machine_s_switches_make_up_their_links(self):
        for chip, rate, verdict in (
            ("104c8232", 0.2, "healthy"),
            ("10b58796", 24, "healthy"),
            ("10b58796", 12, "degraded"),
        ):
            lines = [
                line.replace("1000c030", chip).replace("[48]", f"[{rate}]") for line in tree_lines(HOSTS[0])
            ]
            self.assertEqual(self.judged(SYSTEM, self.sound_log(*lines))["verdict"], verdict, chip)

    def test_nvlinks_between_gpus_are_judged_only_in_a_tree_of_them_all(self):
        node = {"gpu": "a100-pcie-80gb", "pcie": "gen5x16", "sockets": [["gpu0", "gpu1"]]}
        system = json.dumps({"node": node | {"nvlink": {"kind": "bridge", "groups": [[0, 1]]}}})

        def verdict(*trees, nvlink=0):
            lines = []
            for process, gpus in enumerate(trees, 1):
                tree = ["=== System : maxBw 24.0 totalBw 24.0 ===", "CPU/0-0 (1/1/2)"]
                for gpu in gpus:
                    tree.append(f"+ PCI[24.0] - GPU/0-{gpu + 1}000 ({gpu})")
                    tree += [f"    + NVL[{nvlink}] - GPU/0-{2 - gpu}000"] if nvlink else []
                lines += [f"a:{process}:{process} [0] NCCL INFO {line}\n" for line in (*tree, "======")]
            return self.judged(system, self.file_with("nccl.log", "".join(lines)))["verdict"]

        self.assertEqual([verdict([0, 1], nvlink=240), verdict([0], [1])], ["inconclusive"] * 2)
        self.assertEqual([verdict([0, 1], nvlink=160), verdict([0, 1])], ["degraded"] * 2)

    def test_ports_that_are_all_below_their_chip_may_be_slower_cards(self):
        text = self.output("export", SYSTEM, "--set", "/node/nic_speed=200Gb/s", "--to", "nccl-xml")
        chip = 'class="0x020700" vendor="0x15b3" device="0x1021"'
        xml = self.file_with("node.xml", re.sub(r'class="0x020700"( vendor="\w+")?', chip, text))
        result = self.judged(xml, self.sound_log())
        self.assertEqual(result["verdict"], "healthy")
        self.assertIn("200 Gb/s on a chip for 400", " ".join(result["warnings"]))
        stated = self.judged(xml, self.sound_log(), "--set", "/node/nic_speed=200Gb/s")
        self.assertNotIn("on a chip", " ".join(stated["warnings"]))

    def test_infiniband_ports_below_half_their_chip_are_a_flaw(self):
        def xml_of(speed, kind="infiniband"):
            keys = ["--set", f"/node/nic_speed={speed}", "--set", f"/fabric/kind={kind}"]
            text = self.output("export", SYSTEM, *keys, "--to", "nccl-xml")
            chip = r'\1 vendor="0x15b3" device="0x1021"'
            return self.file_with("node.xml", re.sub(r'(class="0x020[07]00")( vendor="\w+")?', chip, text))

        log, words = self.sound_log(), "100 Gb/s on a chip for 400"
        self.assert_falls_short(self.judged(xml_of("100Gb/s"), log), words)
        self.assertEqual(
            self.marks(xml_of("100Gb/s"), "--nodes", 2), self.marks(xml_of("400Gb/s"), "--nodes", 2)
        )
        stated = self.judged(xml_of("100Gb/s"), log, "--set", "/node/nic_speed=100Gb/s")
        roce = self.judged(xml_of("100Gb/s", "roce"), log)
        self.assertEqual([stated["verdict"], roce["verdict"]], ["healthy"] * 2)
        self.assertIn(words, " ".join(roce["warnings"]))

    def test_the_plan_loads_the_spine_and_proves_sharp(self):
        plan = self.result("accept", "dgx-a100", "--nodes", 20, "--sharp", *FAST)
        commands = {fault: test["command"] for test in plan["tests"] for fault in test["detects"]}
        self.assertIn("NCCL_ALGO=CollNet", commands["SHARP unused"])
        self.assertIn("all uplinks at half their rate", commands)
        self.assertIn("across rails, alltoall", [test["name"] for test in plan["tests"]])

    def test_pairs_across_rails_show_one_thin_leaf_where_alltoall_cannot(self):
        plan = self.result("accept", "dgx-h100", "--nodes", 28, *FAST)
        commands = {fault: test["command"] for test in plan["tests"] for fault in test["detects"]}
        self.assertIn("MOD 108", commands["half of a leaf's uplinks down"])
