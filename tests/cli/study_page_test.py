"""The page of `study --report`."""

import json
import re

from tests.support.program import ROOT, ProgramTest

TWO_NICS = ROOT / "scenarios/studies/1_inner_switch.json"
SHARP = {"set": ["/fabric/sharp", "/job/env/NCCL_COLLNET_ENABLE"], "values": [[True, "1"], [False, "0"]]}


def rows_under(heading, page):
    table = re.search(f"<h2>{heading}.*?</table>", page, re.DOTALL)[0]
    return [re.findall(r"<t[dh]>(.*?)</t[dh]>", row) for row in table.split("<tr>")[1:]]


class StudyPageTest(ProgramTest):
    def saved(self, **study):
        file = self.folder / "study.json"
        file.write_text(json.dumps({"base": {"node": {"preset": "dgx-a100"}, "nodes": 4}} | study))
        return file

    def page(self, study):
        self.output("study", study, "--report", self.folder / "page.html")
        return (self.folder / "page.html").read_text()

    def test_it_opens_with_the_recommendation_in_words(self):
        page = self.page(TWO_NICS)
        headline = re.search("<h1>(.*?)</h1>", page)[1]
        self.assertIn("Choose 2 NICs of 200 Gb/s (1 beside GPUs 0-1; 1 behind an inner switch", headline)
        self.assertIn("6,000 for 2 nodes", headline)
        self.assertEqual(page.count("<svg"), 5)
        self.assertNotRegex(page, r"<script|<link|(src|href)=")

    def test_equal_designs_share_the_row_of_the_cheapest(self):
        second = rows_under("The designs", self.page(TWO_NICS))[2]
        self.assertRegex(second[1], "^1 NIC of")
        self.assertEqual((second[2], second[-1]), ("3,000", "4 more like it"))

    def test_the_bill_counts_the_whole_cluster_and_sets_the_cost(self):
        study = self.saved(
            base={"node": {"preset": "dgx-a100"}, "nodes": 64},
            vary={"thin": {"set": "/fabric/oversubscription", "values": [1]}},
            measure={"ar": {"size": "1G"}},
            prices={"nic": 1000, "switch": 20000, "cable": 500},
        )
        fabric = self.result("fabric", "dgx-a100", "--nodes", 64)
        total = 64 * 8 * 1000 + fabric["switches"] * 20000 + fabric["links"] * 500
        bill = rows_under("Bill of materials", self.page(study))
        self.assertEqual(bill[1], ["NICs of 200 Gb/s", "512", "1,000", "512,000"])
        self.assertEqual(bill[-1][-1], f"{total:,}")
        self.assertAlmostEqual(self.result("study", study)["rows"][0]["cost"], total / 64)

    def test_unused_sharp_is_not_called_on_and_small_messages_are_timed(self):
        study = self.saved(
            vary={"sharp": SHARP | {"labels": ["on", "off"]}},
            measure={"small": {"collective": "broadcast", "size": "4K"}},
        )
        text = self.output("study", study, "--verbose")
        self.assertIn("small us", text)
        self.assertEqual(sorted(line.split()[1] for line in text.splitlines()[1:3]), ["off", "unused"])
        heading, only = rows_under("The designs", self.page(study))
        self.assertEqual((heading[2], only[1]), ("broadcast of 4 KiB, us", "no SHARP"))

    def test_names_stay_text_and_a_missed_requirement_is_no_recommendation(self):
        study = self.saved(
            vary={"<b>": {"set": "/job/iterations", "values": [20], "labels": ["<script>"]}},
            measure={"ar": {}},
            require={"ar": {"min_busbw_GBps": 5000}},
        )
        page = self.page(study)
        self.assertIn("No design meets the requirements. The first has &lt;b&gt; set to &lt;script&gt;", page)
        self.assertNotIn("<script", page)
