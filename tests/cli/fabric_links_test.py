"""Which cables of a dump count: inactive links, adapters without a name, and the lanes of XDR ports."""

import json
import re
from dataclasses import replace

from bench.fat_tree_dump import Cable, fat_tree
from tests.support.dumps import FORMATS, codes, iblinkinfo
from tests.support.program import ProgramTest

FACTORY = "MT4129 ConnectX7   Mellanox Technologies"


def one_switch(hosts):
    return [Cable(f"gpu{i // 8 + 1:04} mlx5_{i % 8}", 1, "leaf0", i + 1) for i in range(8 * hosts)]


def renamed(cables, old, new=FACTORY):
    return [replace(cable, lower=new) if cable.lower == old else cable for cable in cables]


def without(cables, adapter):
    return [cable for cable in cables if cable.lower != adapter]


class FabricLinksTest(ProgramTest):
    def graph(self, text):
        system = ["dgx-h100", "--nodes", 2, "--fabric", self.file_with("dump", text)]
        return json.loads(self.output("export", *system))["fabric"]["graph"]

    def adapters(self, text, name):
        [host] = [host for host in self.graph(text)["hosts"] if host.get("name") == name]
        return [int(cable["adapter"][-1]) for cable in host["cables"]], host.get("inactive", [])

    def test_a_link_that_is_not_active_is_down(self):
        cables = fat_tree(4)
        for state in ("Initialize", "Armed", "Down"):
            for one_line in (False, True):
                text = re.sub(r'Active(.*"gpu0002 mlx5_3" \()', state + r"\1", iblinkinfo(cables, one_line))
                self.assertEqual(self.adapters(text, "gpu0002"), ([0, 1, 2, 4, 5, 6, 7], ["mlx5_3"]))
        text = re.sub(r'("gpu0002 mlx5_3" lid) \d+', r"\1 0", FORMATS["ibnetdiscover"](cables))
        self.assertEqual(self.adapters(text, "gpu0002")[1], ["mlx5_3"])
        self.assertIn("link-not-active", codes(self.result("fabric", self.file_with("dump", text))))
        saved = self.output("export", "dgx-h100", "--nodes", 2, "--fabric", self.folder / "dump")
        self.assertEqual(self.output("export", self.file_with("saved.json", saved)), saved)

    def test_an_inactive_trunk_is_no_uplink(self):
        text = iblinkinfo(fat_tree(4))
        idle = re.sub(r"Active(.*spine0)", r"Armed\1", text, count=1)
        self.assertEqual(len(self.graph(idle)["trunks"]), len(self.graph(text)["trunks"]) - 1)

    def test_a_fabric_without_its_manager_is_read_as_cabled(self):
        text = iblinkinfo(fat_tree(4))
        idle = text.replace("Active", "Initialize")
        self.assertEqual(self.graph(idle), self.graph(text))
        self.assertIn("no-subnet-manager", codes(self.result("fabric", self.file_with("dump", idle))))

    def test_an_unnamed_adapter_belongs_to_the_host_whose_place_it_has(self):
        for name, write in FORMATS.items():
            for cables in (fat_tree(4), one_switch(4)):
                for adapter in ("gpu0001 mlx5_0", "gpu0003 mlx5_5"):
                    with self.subTest(name, adapter=adapter):
                        self.assertEqual(
                            self.graph(write(renamed(cables, adapter))), self.graph(write(cables))
                        )

    def test_an_unnamed_adapter_is_found_where_the_cabling_has_no_pattern(self):
        cables = [
            replace(cable, upper_port=5 - cable.upper_port)
            if cable.upper == "leaf1" and " " in cable.lower
            else cable
            for cable in fat_tree(4)
        ]
        text = FORMATS["ibnetdiscover"](renamed(cables, "gpu0002 mlx5_5"))
        self.assertEqual(self.adapters(text, "gpu0002")[0], list(range(8)))

    def test_another_machines_adapter_hides_no_missing_cable(self):
        lacking = without(fat_tree(4), "gpu0002 mlx5_5")
        nameless = [replace(cable, lower=cable.lower.replace("gpu0004", "localhost")) for cable in lacking]
        for cables in ([*lacking, Cable(FACTORY, 1, "leaf5", 60)], nameless):
            self.assertEqual(
                self.adapters(FORMATS["ibnetdiscover"](cables), "gpu0002")[0], [0, 1, 2, 3, 4, 6, 7]
            )

    def test_the_xdr_cables_of_an_adapter_are_one_port(self):
        cables = [
            Cable(f"gpu{host} mlx5_{rail}", plane + 1, f"leaf{rail}-{plane}", host + 1, "1xXDR")
            for host in range(2)
            for rail in range(8)
            for plane in range(4)
        ]
        job = ["simulate", "dgx-b300", "--collective", "all_gather", "--size", "4G", "--engine", "fast"]
        planned = self.result(*job, "--nodes", 2)["results"][0]["busbw_GBps"]
        for name, write in FORMATS.items():
            with self.subTest(name):
                # All the lanes of a port have its GUID.
                text = re.sub(r"(0x0{12}[0-9a-f]{2})0[2-4]", r"\g<1>01", write(cables))
                result = self.result(*job, "--fabric", self.file_with("dump", text))
                self.assertAlmostEqual(result["results"][0]["busbw_GBps"] / planned, 1, delta=0.02)
                self.assertNotIn("cable-slower-than-nic", codes(result))
