import csv
import io
import json
import sys

from tests.support.program import ROOT, ProgramTest

INNER_SWITCH = ROOT / "scenarios/studies/1_inner_switch.json"


class StudyTest(ProgramTest):
    def study(self, **changes):
        return self.file_with("study.json", json.loads(INNER_SWITCH.read_text()) | changes)

    def test_json_rows_carry_a_scenario_that_reproduces_them(self):
        result = self.result("study", INNER_SWITCH)
        best = result["rows"][0]
        self.assertEqual(
            (best["settings"], best["cost"], best["rank"]), ({"nics": ["outer1", "inner1"]}, 3000, 1)
        )
        self.assertIn(best["bottleneck"]["kind"], ("nic", "pcie"))
        self.assertEqual(result["combinations"], 4 + 6)
        [again] = self.result("simulate", self.file_with("best.json", best["scenario"]))["results"]
        self.assertEqual(again["busbw_GBps"], best["busbw_GBps"]["ar"])

    def test_output_is_the_same_on_any_number_of_threads(self):
        tables = {self.output("study", INNER_SWITCH, "--jobs", jobs) for jobs in (1, 5)}
        self.assertEqual(len(tables), 1)
        self.assertRegex(tables.pop(), r"1 +outer1 inner1 +2 +3000 ")

    def test_the_base_is_relative_to_the_study_and_flags_change_it(self):
        (self.folder / "base.json").write_text(json.dumps(json.loads(INNER_SWITCH.read_text())["base"]))
        result = self.result(
            "study", self.study(base="base.json"), "--nodes", 3, "--top", 2, "--engine", "fast"
        )
        self.assertEqual([row["scenario"]["nodes"] for row in result["rows"]], [3, 3])
        self.assertEqual(result["variants"], 7)

    def test_csv_cells_stay_text_and_failed_rows_keep_their_columns(self):
        axis = {"set": "/nodes", "values": [1, 0], "labels": ["=1+1", 'a,"b']}
        text = self.output("study", self.study(vary={"@nodes": axis}), "--format", "csv")
        ran, failed = csv.DictReader(io.StringIO(text))
        self.assertEqual((ran["'@nodes"], ran["status"]), ("'=1+1", "ok"))
        self.assertGreater(float(ran["ar_busbw_GBps"]), 100)
        self.assertEqual(json.loads(ran["scenario"])["node"]["gpu"], "a100-sxm4-80gb")
        self.assertEqual((failed["'@nodes"], failed["status"], failed["scenario"]), ('a,"b', "failed", ""))
        self.assertIn("/nodes", failed["reason"])

    def test_a_huge_space_is_refused_with_its_size(self):
        vary = {f"axis{i}": {"set": "/fabric/seed", "values": list(range(100))} for i in range(5)}
        self.assert_refused(["study", self.study(vary=vary)], "study.json: /vary", "10000000000")

    def test_the_chart_shows_the_ranking_and_the_costs(self):
        result, chart = self.folder / "result.json", self.folder / "chart.svg"
        result.write_text(self.output("study", INNER_SWITCH, "--engine", "fast", "--format", "json"))
        self.output(ROOT / "tools/plot.py", result, "-o", chart, program=sys.executable)
        for text in ("Ranking", "outer1 inner1", "Cost against bandwidth"):
            self.assertIn(text, chart.read_text())
