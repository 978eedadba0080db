import json
from xml.etree import ElementTree

from tests.support.program import ROOT, ProgramTest

PLOT = ROOT / "tools/plot.py"


class PlotTest(ProgramTest):
    def saved(self, name, *flags):
        return self.file_with(
            name, self.output("simulate", "dgx-a100", "-f", "16", "--format", "json", *flags)
        )

    def test_a_chart_names_each_result_and_choice(self):
        ring = self.saved("$ring <1>$.json", "--env", "NCCL_ALGO=Ring", "--env", "NCCL_PROTO=LL")
        tree = self.saved("tree.json", "--env", "NCCL_ALGO=Tree", "--env", "NCCL_PROTO=Simple")
        chart = self.folder / "chart.svg"
        self.output(ring, tree, "-o", chart, program=PLOT)
        ElementTree.parse(chart)
        for text in ["$ring &lt;1&gt;$", "Ring LL", "Tree Simple", "all_reduce on 8 GPUs"]:
            self.assertIn(text, chart.read_text())

    def test_standard_input_into_a_folder(self):
        self.output("-", "-o", self.folder / "new", program=PLOT, input=self.saved("a.json").read_text())
        self.assertEqual((self.folder / "new/sweep.png").read_bytes()[:4], b"\x89PNG")

    def test_only_force_replaces_a_picture_that_collsim_did_not_draw(self):
        result = self.saved("a.json")
        for name in ("mine.png", "mine.svg"):
            picture = self.file_with(name, "mine")
            self.assert_refused([result, "-o", picture], "--force", program=PLOT)
            self.assertEqual(picture.read_text(), "mine")
            self.output(result, "-o", picture, "--force", program=PLOT)
            self.output(result, "-o", picture, program=PLOT)
        result = result.rename(picture)
        self.assert_refused([result, "-o", result, "--force"], "also an input", program=PLOT)

    def test_what_is_not_a_result_is_refused(self):
        for content, mention in [
            ("# a table", "--format json"),
            ("[]", "not a result"),
            (json.dumps({"version": 2, "command": "simulate"}), "version 2"),
            (json.dumps({"version": 1, "command": "plan"}), "no chart"),
            (json.dumps({"version": 1, "command": "style"}), "no chart"),
            (json.dumps({"version": 1, "command": "simulate"}), "not a whole result"),
        ]:
            with self.subTest(content):
                self.assert_refused(["-", "-o", self.folder / "x.png"], mention, program=PLOT, input=content)
        self.assertEqual(list(self.folder.iterdir()), [])
