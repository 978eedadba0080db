"""Slurm's topology.yaml, and the blocks that scontrol prints."""

import json

from tests.support.dumps import codes
from tests.support.program import ROOT, ProgramTest

YAML = (ROOT / "tests/input/fabrics/topology.yaml").read_text()
BLOCKS = (ROOT / "tests/input/fabrics/scontrol-blocks.txt").read_text()
CONF = """SwitchName=top Switches=leaf[1-2]
SwitchName=leaf1 Nodes=gpu[01-04]
SwitchName=leaf2 Nodes=gpu[05-08]
BlockName=b1 Nodes=gpu[01,03,05,07]
BlockName=b2 Nodes=gpu[02,04,06,08]
"""


class SlurmTopologyTest(ProgramTest):
    def placement(self, text):
        result = self.result("fabric", self.file_with("topology", text))
        return {key: result[key] for key in ("hosts", "switches", "leaves", "blocks")}

    def test_a_tree_and_blocks_of_the_same_hosts_are_one_fabric(self):
        self.assertEqual(self.placement(YAML), self.placement(CONF))
        self.assertIn("slurm-topology", codes(self.result("fabric", self.file_with("topology", YAML))))

    def test_a_pasted_file_reads_as_the_clean_one(self):
        indented = "".join(f"    {line}\n" for line in YAML.splitlines())
        for text in (
            f"[root@login ~]# cat topology.yaml\n{YAML}[root@login ~]# \n",
            indented,
            YAML.replace(": ", ":\u00a0"),
            YAML + "...\n",
        ):
            self.assertEqual(self.placement(text), self.placement(YAML))

    def test_flow_style_and_quoted_keys_read_alike(self):
        clean = self.placement("SwitchName=s Nodes=gpu[01-04]\n")
        tree = "tree: {switches: [{switch: s, nodes: 'gpu[01-04]'}]}"
        as_json = [{"tree": {"switches": [{"switch": "s", "nodes": "gpu[01-04]"}]}, "topology": "t"}]
        for text in (
            f"[{{topology: t, {tree}}}]",
            f"- {{cluster_default: true, topology: t, {tree}}}",
            f"- 'topology' : t\n  {tree}",
            json.dumps(as_json),
            json.dumps(as_json, indent=2),
        ):
            pasted = f"[root@login ~]# cat topology.yaml\n{text}\n[root@login ~]# \n"
            self.assertEqual([self.placement(text), self.placement(pasted)], [clean, clean], text)

    def test_the_default_topology_decides_the_hosts(self):
        fewer = YAML.replace("[gpu02, gpu04, gpu06, gpu08]", "gpu02")
        self.assertEqual([self.placement(fewer)[key] for key in ("hosts", "switches", "blocks")], [8, 3, []])
        fewer = fewer.replace("  cluster_default: true\n", "")
        chosen = self.placement(fewer.replace("  block:\n", "  cluster_default: yes\n  block:\n"))
        self.assertEqual((chosen["hosts"], chosen["switches"], len(chosen["blocks"])), (5, 0, 2))
        flat = fewer.replace("flat: true", "flat: true\n  cluster_default: true")
        self.assertEqual(self.placement(flat)["switches"], 3)

    def test_a_flat_topology_leaves_the_fabric_a_planned_one(self):
        job = ["simulate", "dgx-a100", "--nodes", 4, "--size", "1M", "--engine", "fast"]
        result = self.result(*job, "--fabric", self.file_with("flat.yaml", "- topology: all\n  flat: true\n"))
        self.assertEqual(result["results"], self.result(*job)["results"])
        self.assertIn("flat topology", " ".join(result["warnings"]))

    def test_aggregated_blocks_are_no_domains(self):
        self.assertEqual([block["name"] for block in self.placement(BLOCKS)["blocks"]], ["b1", "b2"])

    def test_bad_files_name_their_place_and_cause(self):
        many = "- topology: t\n  block:\n    blocks:\n    - &b {block: b, nodes: '" + " " * 10**5 + "'}\n"
        for text, *mentions in [
            (YAML.replace("nodes: gpu[05", "node: gpu[05"), "topology:13", 'did you mean "nodes"'),
            (YAML.replace("      - switch: leaf2", "        switch: leaf2"), "topology:12", "twice"),
            (YAML.replace("leaf[1-2]", "leaf[1-3]"), "topology:8", '"leaf3"'),
            (YAML.replace("gpu[01-04]", "gpu[04-01]"), "topology:10", "rising range"),
            (YAML.replace("gpu08]\n", "gpu08\n"), "not valid YAML"),
            (YAML[: YAML.index("        nodes: gpu[05")], "topology:12", "cut off"),
            ("- topology: t\n  ring:\n    rings: []\n", "is a ring"),
            (many + "    - *b\n" * 200, "limit"),
            (BLOCKS[BLOCKS.index("\n") + 1 :], "topology:2", '"n1"', "cut off"),
        ]:
            with self.subTest(mentions):
                self.assert_refused(["fabric", self.file_with("topology", text)], *mentions)
