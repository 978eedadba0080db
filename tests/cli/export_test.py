"""`export` and `presets`."""

import json
import subprocess
from xml.etree import ElementTree

from tests.support.program import ROOT, ProgramTest, run

TOPOLOGIES = ROOT / "tests/input/topologies"
HOSTILE_NAME = 'a"] <b> &lt; \\N --'


class ExportTest(ProgramTest):
    def predictions(self, system, *flags):
        plan = self.result("plan", system, *flags)
        sweep = self.result("simulate", system, *flags, "-b", "1K", "-e", "64M", "-f", "256")
        return plan["graphs"], plan["choices"], sweep["results"]

    def test_an_export_reads_back_to_the_same_plan_and_times(self):
        systems = [
            ["dgx-1v"],
            ["dgx-a100", "--gpu", "a800-sxm4-80gb"],
            ["gh200-quad"],
            ["rtx-pro-6000-x8", "--set", "/node/bios/numa_per_socket=4"],
            ["l40s-x8", "--set", '/node/bios={"iommu": "translate", "relaxed_ordering": false}'],
            [TOPOLOGIES / "dump.xml"],
            [TOPOLOGIES / "skeleton.xml", "--gpu", "h800"],
            [TOPOLOGIES / "matrix.txt", "--gpu", "h200"],
        ]
        for system in systems:
            expected = self.predictions(*system, "--nodes", 2)
            for form in ("scenario", "nccl-xml"):
                with self.subTest(system=system, form=form):
                    saved = self.folder / form
                    self.assertEqual(self.output("export", *system, "--to", form, "--output", saved), "")
                    self.assertEqual(self.predictions(saved, "--nodes", 2), expected)

    def test_xml_keeps_the_bus_ids_of_its_source(self):
        source = TOPOLOGIES / "dump.xml"
        scenario = self.folder / "scenario.json"
        self.output("export", source, "--output", scenario)
        text = self.output("export", scenario, "--to", "nccl-xml")
        trees = ElementTree.fromstring(text), ElementTree.parse(source)
        written, original = ([pci.get("busid") for pci in tree.iter("pci")] for tree in trees)
        self.assertEqual(written, original)
        # NCCL's own reader refuses both.
        self.assertNotIn("<?xml", text)
        self.assertNotIn("\t", text)

    def export_hostile_name(self, form):
        return self.output(
            "export", "dgx-1v", "--set", f"/node/sockets/0/0/name={HOSTILE_NAME}", "--to", form
        )

    def test_names_stay_text_in_xml(self):
        tree = ElementTree.fromstring(self.export_hostile_name("nccl-xml"))
        self.assertEqual(tree.find("cpu/pci").get("collsim_name"), HOSTILE_NAME)

    def test_control_characters_leave_the_xml_well_formed(self):
        name = json.dumps("a\x01b\x1b\uffff")
        names = ["--set", f"/node/sockets/0/0/name={name}"]
        tree = ElementTree.fromstring(self.output("export", "dgx-1v", *names, "--to", "nccl-xml"))
        self.assertEqual(tree.find("cpu/pci").get("collsim_name"), "a%01b%1B%EF%BF%BF")

    def test_xml_leaves_nccl_nothing_to_add_to_a_cpu(self):
        for system in ("gb200-nvl72", "dgx-h100"):
            for cpu in ElementTree.fromstring(self.output("export", system, "--to", "nccl-xml")).iter("cpu"):
                self.assertLessEqual({"affinity", "arch", "vendor", "familyid", "modelid"}, set(cpu.attrib))

    def test_xml_warns_of_port_names_that_are_made_up(self):
        self.assertIn("port names are made up", run("export", "dgx-h100", "--to", "nccl-xml").stderr)
        self.assertNotIn("made up", run("export", TOPOLOGIES / "dump.xml", "--to", "nccl-xml").stderr)

    def test_names_stay_text_in_the_picture(self):
        source = self.export_hostile_name("dot")
        svg = subprocess.run(
            ["dot", "-Tsvg"], input=source, capture_output=True, text=True, check=True
        ).stdout
        labels = [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]
        self.assertIn(f"switch {HOSTILE_NAME}", labels)
        self.assertEqual(labels.count("NV2"), 8)

    def test_a_refusal_leaves_the_output_file_alone(self):
        saved = self.file_with("saved", "old")
        self.assert_refused(
            ["export", "dgx-1v", "--gpu", "v10", "--output", saved], "--gpu", "unknown GPU part"
        )
        self.assertEqual(saved.read_text(), "old")

    def test_a_system_may_come_through_a_pipe(self):
        text = self.output(
            "export", "/dev/stdin", "--gpu", "h200", input=(TOPOLOGIES / "matrix.txt").read_text()
        )
        self.assertEqual(json.loads(text)["node"]["nvlink"], {"kind": "nvswitch"})

    def test_the_schema_knows_every_preset(self):
        definitions = json.loads((ROOT / "schemas/scenario.schema.json").read_text())["$defs"]
        names = [entry["name"] for entry in self.result("presets")["presets"]]
        self.assertEqual(names, definitions["preset_name"]["enum"])
