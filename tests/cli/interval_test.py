import json
import os
import shutil

from tests.support.program import ROOT, ProgramTest, run

NESTED = ROOT / "scenarios/nics_nested.json"


def width(row):
    return row["interval_us"][1] / row["interval_us"][0]


class IntervalTest(ProgramTest):
    def row(self, *arguments):
        return self.result("simulate", *arguments, "--size", "4G")["results"][0]

    def test_sharp_all_gather_says_that_it_is_unfitted(self):
        job = ["dgx-h100", "--nodes", "8", "--sharp", "--env", "NCCL_ALGO=NVLS", "--size", "1G"]
        for command in ("simulate", "explain"):
            for collective, unfitted in (("all_gather", True), ("all_reduce", False)):
                notes = self.result(command, *job, "--collective", collective)["notes"]
                self.assertEqual("unfitted-path" in [note["code"] for note in notes], unfitted)

    def test_a_profile_narrows_what_it_measured_and_nothing_else(self):
        sweep = ["simulate", "dgx-a100", "-b", "256M", "-e", "4G", "--collective"]
        logs = [
            self.file_with(f"{each}.log", self.output(*sweep, each)) for each in ("all_reduce", "all_gather")
        ]
        profile = self.folder / "profile.json"
        fit = ["calibrate", "dgx-a100", "--output", profile, "--from"]
        repeat = self.file_with("repeat.log", logs[0].read_text())
        self.assertIn("narrows no interval", self.output(*fit, logs[0], repeat))
        self.assertIn("nvlink/ampere", self.output(*fit, *logs))
        self.assertLess(width(self.row("dgx-a100", "--profile", profile)), width(self.row("dgx-a100")) - 0.01)
        self.assertAlmostEqual(
            width(self.row("dgx-h100", "--profile", profile)), width(self.row("dgx-h100")), 2
        )
        self.assertNotIn("network/infiniband", json.loads(profile.read_text())["narrows"])

    def test_latency_over_pcie_is_less_sure(self):
        def small(*env):
            return self.result("simulate", "dgx-a100", "--devices", "0,1", "--size", 8, *env)["results"][0]

        self.assertGreater(width(small("--env", "NCCL_P2P_DISABLE=1")), 1.1 * width(small()))

    def test_a_profile_with_a_bad_path_or_share_is_refused(self):
        for narrows, mention in (
            ({"nvlnk/hopper": 0.5}, "SOURCE/HARDWARE"),
            ({"nvlink/hopper": 2}, "nvlink"),
        ):
            profile = self.file_with("profile.json", {"parameters": {}, "narrows": narrows})
            self.assert_refused(["simulate", "dgx-a100", "--profile", profile], "narrows", mention)

    def test_calibration_names_the_curve_that_it_made_worse(self):
        time = self.row("dgx-a100")["time_us"]
        slow = [{"id": f"slow {n}", "rows": [["4G", 1.2 * time]]} for n in range(4)]
        curves = [*slow, {"id": "as predicted", "rows": [["4G", time]]}]
        file = self.file_with("curves.json", {"scenario": {"node": {"preset": "dgx-a100"}}, "curves": curves})
        fit = ["calibrate", "--from", file, "--output", self.folder / "profile.json"]
        (worse,) = self.result(*fit)["made_worse"]
        self.assertEqual((worse["name"], worse["band"]), ("as predicted", "large"))
        self.assertGreater(worse["after"], 0.1)
        done = run(*fit)
        self.assertRegex(done.stdout, r"made worse.*\nas predicted +large")
        self.assertIn("made as predicted worse", done.stderr)

    def test_explain_offers_only_gains_that_hold(self):
        sure = self.result("explain", NESTED)
        self.assertTrue(sure["suggestions"])
        small = self.result("explain", "dgx-a100", "--nodes", "4", "--size", "4M")
        for result in (sure, small):
            self.assertTrue(all(each["gain"] > each["needed_gain"] for each in result["suggestions"]))
            self.assertTrue(all(0 < each["gain"] <= each["needed_gain"] for each in result["uncertain"]))

    def test_a_study_ties_what_the_error_cannot_tell_apart(self):
        def ranks(**more):
            speeds = {"set": "/node/nic_speed", "values": ["100Gb/s", "101Gb/s", "150Gb/s"]}
            base = {"node": {"preset": "dgx-a100"}, "nodes": 4, "job": {"env": {"NCCL_ALGO": "Ring"}}}
            measure = {"ar": {"collective": "all_reduce", "size": "4G"}}
            study = {"base": base, "vary": {"speed": speeds}, "measure": measure, "maximize": "ar", **more}
            return [row["rank"] for row in self.result("study", self.file_with("study.json", study))["rows"]]

        self.assertEqual(ranks(), [1, 2, 2])
        self.assertEqual(ranks(tolerance=0), [1, 2, 3])

    def test_a_step_carries_its_calls_errors(self):
        ops = [{"group": group, "collective": "all_reduce", "size": "128M"} for group in ("tp", "dp")]
        workload = self.file_with(
            "step.json", {"parallel": {"tp": 8, "dp": 16}, "compute_ms": 10, "ops": ops}
        )
        step = self.result("step", "dgx-h100", workload, "--nodes", "16")
        lower, upper = ((end - step["compute_ms"]) / step["exposed_ms"] for end in step["interval_ms"])
        calls = [[end / op["time_us"] for end in op["interval_us"]] for op in step["ops"]]
        self.assertTrue(min(call[0] for call in calls) <= lower < 1 < upper <= max(call[1] for call in calls))

    def test_the_report_draws_the_interval(self):
        page = self.folder / "report.html"
        self.assertIn("Four in five healthy machines", self.output("explain", NESTED, "--report", page))
        self.assertRegex(page.read_text(), r'class="chart"(?s:.*)<polygon points')

    def test_one_tool_rewrites_every_figure(self):
        for name in ("docs", "measurements"):
            (self.folder / name).mkdir()
        for site in ("nccl-tests-175", "nccl-tests-331", "nccl-tests-307"):
            shutil.copy(ROOT / f"measurements/{site}.json", self.folder / "measurements")
        pages = [shutil.copy(ROOT / name, self.folder / name) for name in ("README.md", "docs/accuracy.md")]
        curves = ["--from", self.folder / "measurements", "--engine", "fast", "--format", "json"]
        fit = [
            "calibrate",
            *curves,
            "--folds",
            "2",
            "--rounds",
            "1",
            "--output",
            self.folder / "profile.json",
        ]
        results = (
            self.file_with("a.json", self.output(*fit)),
            self.file_with("b.json", self.output("accuracy", *curves)),
        )
        self.output(
            *results,
            results[1],
            "--root",
            self.folder,
            program=ROOT / "tools/write_figures.py",
            env=os.environ | {"PYTHONPATH": str(ROOT / "python")},
        )
        on_pcie = json.loads(results[0].read_text())["error"]["held_out_on_pcie"]["bands"]
        self.assertEqual({band["curves"] for band in on_pcie.values()}, {1})
        for page in pages:
            self.assertIn("| All 3 curves from 3 sites |", page.read_text())
            self.assertIn("| PCIe servers: 1 curve", page.read_text())
        self.assertEqual((self.folder / "docs/accuracy.png").read_bytes()[:4], b"\x89PNG")
