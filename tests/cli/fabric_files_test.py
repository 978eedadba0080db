"""Reading a fabric's file, and what `collsim fabric` says of it."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

from jsonschema import Draft202012Validator

from bench.fat_tree_dump import Cable, fat_tree, ibnetdiscover
from tests.support.dumps import FORMATS, codes, iblinkinfo
from tests.support.program import ROOT, ProgramTest

COUNTS = ("switches", "adapters", "hosts", "links")


def damaged_tree():
    """Four leaves of four hosts under two spines, with one slow cable of each kind and one missing."""
    cables = fat_tree(8, rails=2, radix=8)
    cables[0] = replace(cables[0], rate="4xHDR")
    cables[-1] = replace(cables[-1], rate="2xNDR")
    del cables[16]
    return cables


def counts(result):
    return [result[key] for key in COUNTS]


class FabricFileTest(ProgramTest):
    def saved(self, text, name="fabric.txt"):
        return self.file_with(name, text)

    def summary(self, text):
        return self.result("fabric", self.saved(text))

    def test_every_format_shows_the_same_slow_cables_and_thin_leaves(self):
        for name, write in FORMATS.items():
            with self.subTest(name):
                result = self.summary(write(damaged_tree()))
                self.assertEqual(counts(result), [6, 16, 8, 31])
                self.assertEqual(
                    [list(link.values()) for link in result["slow_links"]],
                    [["leaf3:8", "spine1:8", 200, 400], ["leaf0:1", "gpu0001 mlx5_0", 200, 400]],
                )
                ratios = [(round(leaf["oversubscription"], 2), leaf["thin"]) for leaf in result["leaves"]]
                self.assertEqual(ratios, [(1.17, True), (1, False), (1, False), (1.14, True)])
                self.assertEqual(result["leaves"][2]["hosts"], ["gpu0005", "gpu0006", "gpu0007", "gpu0008"])

    def test_leaves_are_thin_even_where_their_rate_is_the_commonest(self):
        cables = []
        for leaf, uplinks in enumerate([1, 1, 6, 7, 8]):
            cables += [Cable(f"h{leaf}-{i} a", 1, f"leaf{leaf}", i + 1) for i in range(6)]
            cables += [Cable(f"leaf{leaf}", 10 + i, "spine", 10 * leaf + i + 1) for i in range(uplinks)]
        leaves = self.summary(ibnetdiscover(cables))["leaves"]
        self.assertEqual([leaf["name"] for leaf in leaves if leaf["thin"]], ["leaf0", "leaf1"])

    def test_a_pasted_file_reads_as_the_clean_one(self):
        for name, write in FORMATS.items():
            with self.subTest(name):
                clean = write(damaged_tree())
                pasted = f"\ufeff[root@login ~]# {name}\n{clean.expandtabs()}[root@login ~]# \n"
                self.assertEqual(self.summary(pasted.replace("\n", "\r\n")), self.summary(clean))

    def test_a_cut_off_dump_is_refused_with_what_it_lacks(self):
        for name, write in FORMATS.items():
            with self.subTest(name):
                lines = write(damaged_tree()).splitlines(keepends=True)
                self.assert_refused(["fabric", self.saved("".join(lines[:-1]))], "cut off", "gpu0008 mlx5_1")
                # iblinkinfo's switches tell all about their adapters, as with --switches-only.
                lacking = '"spine0" and "spine1", whose' if "iblinkinfo" in name else "gpu0001"
                self.assert_refused(["fabric", self.saved("".join(lines[:15]))], "cut off", lacking)

    def test_iblinkinfo_may_list_only_the_switches(self):
        for one_line in (False, True):
            text = iblinkinfo(damaged_tree(), one_line, switches_only=True)
            self.assertEqual(counts(self.summary(text)), [6, 16, 8, 31])
            half = "".join(text.splitlines(keepends=True)[:20])
            self.assert_refused(["fabric", self.saved(half)], "cut off", "spine0")

    def test_hosts_are_told_from_other_adapters(self):
        extras = ["Mellanox Technologies Aggregation Node", "MT4129 ConnectX7   Mellanox Technologies"]
        cables = [
            *fat_tree(8, rails=2, radix=8),
            *(Cable(name, 1, "leaf0", 20 + i) for i, name in enumerate([*extras, "localhost HCA-1"])),
            Cable("gpu0001 mlx5_0", 2, "leaf1", 20),
            Cable("manager mlx5_0", 1, "spine0", 20),
        ]
        for name, write in FORMATS.items():
            with self.subTest(name):
                result = self.summary(write(cables))
                self.assertEqual(counts(result), [6, 19, 9, 36])
                self.assertEqual([leaf["name"] for leaf in result["leaves"]], [f"leaf{i}" for i in range(4)])
                self.assertIn("unnamed-adapters", codes(result))

    def test_rates_are_those_of_the_data(self):
        cables = [Cable(f"h{i} a", 1, "s", i + 1, "4xFDR10" if i else "4xQDR") for i in range(3)]
        for name, write in FORMATS.items():
            with self.subTest(name):
                [slow] = self.summary(write(cables))["slow_links"]
                self.assertEqual((slow["rate_Gbps"], slow["usual_Gbps"]), (32, 40))

    def test_switches_with_the_factorys_text_go_by_guid(self):
        text = re.sub("MF0;leaf[01]:MQM9700/U1", "Quantum # Mellanox", ibnetdiscover(damaged_tree()))
        text = text.replace("MF0;leaf2:MQM9700/U1", "MF0;big:MCS8500/L02/U1")
        names = [leaf["name"] for leaf in self.summary(text)["leaves"]]
        self.assertEqual(names, ["0x0000000000000100", "0x0000000000000200", "big/L02", "leaf3"])

    def test_slurm_gives_placement_and_blocks(self):
        result = self.result("fabric", ROOT / "tests/input/fabrics/topology.conf")
        self.assertEqual(counts(result), [3, None, 8, None])
        self.assertEqual(
            [leaf["hosts"] for leaf in result["leaves"]],
            [["gpu01", "gpu02", "gpu03", "gpu07"], ["r1n1", "r1n2", "r2n1", "r2n2"]],
        )
        self.assertEqual(result["blocks"], [{"name": "b0", "hosts": ["gpu01", "gpu02"]}])
        shown = "SwitchName=a Level=0 Nodes=n[1-2],\\\n n3\nswitchname = b nodes = n[3-4]\n"
        result = self.summary(shown + "SwitchName=c Level=1 Nodes=n[1-4] Switches=a,b\n")
        self.assertEqual([leaf["hosts"] for leaf in result["leaves"]], [["n1", "n2", "n3"], ["n4"]])
        self.assertIn("host-listed-twice", codes(result))

    def test_bad_files_name_their_place_and_cause(self):
        moved = [
            replace(cable, upper_port=9 - cable.upper_port) for cable in fat_tree(2, rails=1, radix=16)[:2]
        ]
        for text, *mentions in [
            ("nothing of use\n", "ibnetdiscover"),
            ("SwitchName=a Nodes=n[3-1]\n", "fabric.txt:1", "rising range"),
            ("SwitchName=a Nodes=n[1-4\n", "fabric.txt:1", "brackets"),
            ("SwitchName=a Nodes=n1, n2\n", "fabric.txt:1", '"n2"'),
            ("SwitchName=a Node=n1\n", 'did you mean "Nodes"'),
            ("SwitchName=a Nodes=n1\nSwichName=b Nodes=n2\n", "fabric.txt:2", 'did you mean "SwitchName"'),
            ("SwitchName=a\u00a0Nodes=n1\n", "fabric.txt:1", "plain blank"),
            ("SwitchName=a Nodes=n[1-9999][1-9999]\n", "limit"),
            ("SwitchName=a Nodes=n1\nSwitchName=top Switches=a,b\n", "fabric.txt:2", '"b"', "cut off"),
            ("SwitchName=a Switches=b\nSwitchName=b Switches=a\n", "cycle"),
            (ibnetdiscover(moved) + ibnetdiscover(fat_tree(2, rails=1, radix=16)[:2]), "one moment"),
            (ibnetdiscover(moved).replace("4xNDR", "4x???"), "no link has a known"),
        ]:
            with self.subTest(text[:40]):
                self.assert_refused(["fabric", self.saved(text)], *mentions)
        dump = self.saved(ibnetdiscover(moved))
        self.assert_refused(["simulate", dump], "--fabric")
        self.assert_refused(["fabric", dump, "--drawing", self.folder / "fabric.png"], ".svg")
        self.assert_refused(["fabric", dump, "--nodes", "2"], "--nodes", "--fabric")

    def test_an_exported_scenario_holds_the_graph(self):
        schema = Draft202012Validator(json.loads((ROOT / "schemas/scenario.schema.json").read_text()))
        listed = [{"host": "gpu0002", "device": "nic1", "slowdown": 2}, {"switch": "spine0", "down": True}]
        faults = "/faults=" + json.dumps(listed)
        slurm = "SwitchName=a Nodes=gpu[0001-0004]\nSwitchName=b Nodes=gpu0005\n"
        slurm += "SwitchName=spine0 Switches=a,b\nSwitchName=spine1 Switches=a,b\n"
        for text in (ibnetdiscover(damaged_tree()), slurm):
            system = ["dgx-h100", "--fabric", self.saved(text), "--hosts", "gpu000[5,1-2]", "--size", "1G"]
            exported = self.output("export", *system, "--set", faults)
            schema.validate(json.loads(exported))
            direct = self.result("simulate", *system, "--set", faults)["results"]
            (self.folder / "fabric.txt").unlink()
            scenario = self.saved(exported, "cluster.json")
            self.assertEqual(self.result("simulate", scenario)["results"], direct)
            self.assertEqual(self.output("export", scenario), exported)

    def test_a_planned_fabric_lists_what_to_buy(self):
        for flags, expected in [
            ("--nodes 8 --set /fabric/layout=tor", [1, 64]),
            ("--nodes 128", [32, 16, 1024, 1024]),
            ("--nodes 128 --set /fabric/oversubscription=2", [32, 8, 1024, 512]),
            ("--nodes 128 --set /fabric/planes=2", [64, 32, 2048, 2048]),
            ("--nodes 1024", [256, 256, 128, 8192, 8192, 8192]),
            ("--nodes 192 --set /fabric/layout=dragonfly", [96, 1536, 3 * 32 * 31 // 2, 3 * 256]),
        ]:
            with self.subTest(flags):
                result = self.result("fabric", "dgx-h100", *flags.split())
                self.assertEqual([part["count"] for part in result["parts"]], expected)
                self.assertEqual(result["switches"] + result["links"], sum(expected))
                self.assertEqual(result["warnings"], [])
        crowded = self.result("fabric", "dgx-h100", "--nodes", "128", "--set", "/fabric/nodes_per_leaf=48")
        self.assertIn("radix-too-small", codes(crowded))

    def test_a_drawing_names_every_switch_and_bundles_the_cables(self):
        picture = self.folder / "fabric.svg"
        text = ibnetdiscover(fat_tree(512)[:-1]).replace("leaf7:", "<b>&\\N:")
        self.assertEqual(self.result("fabric", self.saved(text), "--drawing", picture)["switches"], 320)
        elements = list(ElementTree.parse(picture).iter())
        self.assertLessEqual({"leaf0", "leaf127", "core63", "<b>&\\N"}, {each.text for each in elements})
        self.assertEqual(sum(each.get("class") == "edge" for each in elements), 8)
        self.assert_refused(["fabric", self.folder / "fabric.txt", "--drawing", self.folder / "fabric.txt"])
