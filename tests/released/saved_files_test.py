"""The files in v1/ and 0.1.0/ are as collsim read or wrote them. They must keep opening, with every value."""

import json

from tests.support.program import ROOT, ProgramTest, run

V1 = ROOT / "tests/released/v1"
RELEASE = ROOT / "tests/released/0.1.0"


def saved(name, folder=V1):
    return json.loads((folder / name).read_text())


def notes_of(result):
    return "\n".join(result["warnings"] + result["assumptions"])


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


class ScenarioTest(ProgramTest):
    def assert_holds(self, actual, expected, pointer=""):
        """Objects may have further keys."""
        if isinstance(expected, dict) and isinstance(actual, dict):
            for key, value in expected.items():
                self.assertIn(key, actual, pointer)
                self.assert_holds(actual[key], value, f"{pointer}/{key}")
        elif isinstance(expected, list) and isinstance(actual, list):
            self.assertEqual(len(actual), len(expected), pointer)
            for index, value in enumerate(expected):
                self.assert_holds(actual[index], value, f"{pointer}/{index}")
        else:
            self.assertEqual(actual, expected, pointer)

    def assert_opens(self, name, expected, ranks, sizes, folder=V1):
        self.assert_holds(json.loads(self.output("export", folder / name)), expected)
        result = self.result("simulate", folder / name)
        self.assertEqual((result["ranks"], [row["bytes"] for row in result["results"]]), (ranks, sizes))

    def test_a_written_out_system_and_its_export(self):
        for name in ("scenario.json", "scenario-saved.json"):
            with self.subTest(name):
                self.assert_opens(name, saved("scenario-saved.json"), 24, [1000, 1 << 20])

    def test_exports_with_fabrics_hosts_faults_and_parts_of_their_own(self):
        for name, ranks in (
            ("scenario-imported.json", 8),
            ("scenario-slurm.json", 2),
            ("scenario-custom.json", 16),
        ):
            with self.subTest(name):
                self.assert_opens(name, saved(name, RELEASE), ranks, [1 << 20], RELEASE)

    def test_keys_beside_a_preset(self):
        expected = saved("scenario-from-preset.json")
        del expected["node"]["preset"], expected["node"]["gpu"]["base"], expected["job"]["gpus_per_node"]
        expected["job"]["devices"] = [0, 1, 2]
        self.assert_opens("scenario-from-preset.json", expected, 12, [1024, 2048, 3072])

    def test_keys_beside_a_file(self):
        expected = saved("scenario-from-file.json")
        expected["node"] = saved("scenario-saved.json")["node"] | {"nvlink": expected["node"]["nvlink"]}
        self.assert_opens("scenario-from-file.json", expected, 4, [16, 256, 4096])


class AnalysisFilesTest(ProgramTest):
    def test_a_study(self):
        result = self.result("study", V1 / "study.json")
        self.assertEqual(columns([result], "maximize", "minimize", "tolerance"), [("large", "cost", 0.125)])
        *ran, failed = result["rows"]
        self.assertEqual((failed["status"], failed["settings"]["nodes"]), ("failed", 0))
        self.assertCountEqual(
            [
                (*row["settings"]["nics"], row["settings"]["nics.speed"], row["cost"], row["status"])
                for row in ran
            ],
            [
                ("near1", "200Gb/s", 1507, "ok"),
                ("near2", "200Gb/s", 1507, "ok"),
                ("near1", "near2", "200Gb/s", 3007, "unmet"),
                ("near1", "10Gb/s", 107, "unmet"),
                ("near2", "10Gb/s", 107, "unmet"),
                ("near1", "near2", "10Gb/s", 207, "unmet"),
            ],
        )
        best, cheapest = ran[0], min(ran, key=lambda row: row["cost"])
        self.assertEqual((best["confirmed"], cheapest["confirmed"]), (True, False))
        self.assertRegex(cheapest["reason"], r"small.*\b200\b")
        self.assertRegex(cheapest["reason"], r"large.*\b5\b")
        self.assertEqual(best["settings"]["spine"], "hashed")
        self.assertEqual(columns([best["scenario"]["fabric"]], "routing", "seed"), [("ecmp", 3)])
        self.assertEqual(
            columns([best["measures"]["small"], best["measures"]["large"]], "collective", "bytes"),
            [("all_gather", 1 << 20), ("all_reduce", 64 << 20)],
        )

    def test_a_study_of_layouts_with_prices(self):
        rows = self.result("study", RELEASE / "study.json")["rows"]
        self.assertCountEqual(
            [row["settings"] for row in rows], [{"tp": tp, "sequence": 512} for tp in (1, 2)]
        )
        for row in rows:
            step = row["measures"]["step"]
            self.assertEqual((row["status"], step["parallel"]["tp"]), ("unmet", row["settings"]["tp"]))
            self.assertEqual(
                step["workload"]["training"], saved("workload.json", RELEASE)["training"] | {"sequence": 512}
            )
            self.assertEqual(row["cost"], 72800)

    def test_each_key_of_a_models_training_counts(self):
        workload = saved("workload.json", RELEASE)
        whole = self.step(workload)
        self.assertEqual((whole["parallel"], whole["micro_batches"]), (workload["parallel"], 4))
        self.assertAlmostEqual(whole["tokens_per_second"] * whole["step_ms"] / 1000, 32 * 1024, delta=1)
        for key in workload["training"].keys() - {"global_batch", "sequence"}:
            others = {name: value for name, value in workload["training"].items() if name != key}
            # The file's 32 bits are Megatron's default too.
            others |= {key: "bfloat16"} if key == "gradient_dtype" else {}
            self.assertNotEqual(self.step(workload | {"training": others})["step_ms"], whole["step_ms"], key)

    def step(self, workload):
        path = self.file_with("workload.json", workload)
        return self.result("step", "dgx-a100", path, "--nodes", 4, "--engine", "fast")

    def test_a_workload(self):
        result = self.step(saved("workload.json"))
        self.assertEqual((result["ranks"], result["compute_ms"]), (32, 250))
        self.assertEqual(
            columns(result["ops"], "name", "group", "ranks", "collective", "bytes", "count", "overlap"),
            [
                ("activations", "tp", 2, "all_gather", 2 << 20, 12, 0),
                ("experts", "ep", 4, "alltoall", 1 << 20, 3, 0.25),
                ("gradients", "world", 32, "all_reduce", 16 << 20, 2, 0.75),
            ],
        )

    def test_a_workloads_order_and_stride_place_its_groups(self):
        """Each change moves a group between NVLink and the network."""
        workload = saved("workload.json")
        tp, ep, _ = self.step(workload)["ops"]
        self.assertLess(self.step(workload | {"order": ["tp", "dp"]})["ops"][0]["time_us"], tp["time_us"])
        workload["groups"]["ep"]["stride"] *= 2
        self.assertGreater(self.step(workload)["ops"][1]["time_us"], ep["time_us"])


class CalibrationFilesTest(ProgramTest):
    def test_curves(self):
        result = self.result("accuracy", "--from", V1 / "curves.json")
        self.assertEqual(
            columns(result["measurements"], "name", "site", "source"),
            [("one node", "lab", "made up for this test"), ("two nodes", "annex", "also made up")],
        )
        one, two = (each["rows"] for each in result["measurements"])
        self.assertEqual(
            columns(one, "bytes", "measured_us"), [(1024, 11.5), (4 << 20, 61), (256 << 20, 1500)]
        )
        self.assertEqual([row.get("nccl_estimate_us") for row in one], [23, None, 750])
        self.assertEqual(
            columns(two, "bytes", "measured_us"), [(2048, 17.25), (8 << 20, 260), (128 << 20, 3100)]
        )
        merged = ["dgx-a100", "--nodes", 2, "--devices", 0, "--collective", "all_gather", "--size", "128M"]
        (row,) = self.result("simulate", *merged)["results"]
        self.assertAlmostEqual(two[-1]["predicted_us"] / row["time_us"], 1, delta=0.01)

    def test_an_accuracy_baseline_still_gates(self):
        done = run("accuracy", "--from", V1 / "curves.json", "--baseline", V1 / "baseline.json")
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("middle", done.stderr)
        self.assertNotRegex(done.stderr, "small|large")

    def test_probe_samples(self):
        profile = self.folder / "profile.json"
        result = self.result("calibrate", "dgx-h100", "--from", V1 / "samples.json", "--output", profile)
        rows = [row for each in result["measurements"] for row in each["rows"]]
        fitted = {(row["bytes"], row.get("blocks"), row["measured_us"]) for row in rows}
        for series in saved("samples.json")["series"]:
            if series["test"] in ("duplex_in", "duplex_out", "hop_ll128") and series["test"] in notes_of(
                result
            ):
                continue
            if "alongside" in series:
                self.assertIn("gpu0 and gpu1", notes_of(result))
                continue
            median = series["us"][len(series["us"]) // 2]
            self.assertIn((series.get("bytes", 0), series.get("blocks"), median), fitted, series["test"])
        self.assertIn("gpu2 is busy", notes_of(result))
        self.assertEqual(
            columns(json.loads(profile.read_text())["measured_on"], "tool", "gpu", "driver", "date"),
            [("collsim-probe", "NVIDIA H100 80GB HBM3", "580.1.2", "2026-01-02")],
        )

    def test_a_single_curve_and_a_probes_fifos_and_runs_of_nccl(self):
        result = self.result("accuracy", "--from", RELEASE / "curve.json", RELEASE / "samples.json")
        read = {
            each["name"]: columns(each["rows"], "bytes", "measured_us") for each in result["measurements"]
        }
        self.assertEqual(read["two ranks on one GPU"], [(1024, 12.5), (1 << 20, 30), (64 << 20, 700)])
        samples = saved("samples.json", RELEASE)
        (curve,) = samples["nccl"]["curves"]
        self.assertEqual(read[curve["id"]], [tuple(row) for row in curve["rows"]])
        for series in samples["series"]:
            if rows := read.get(f"samples.json: {series['test']} (host)"):
                self.assertEqual(rows, [(series.get("bytes", 0), sorted(series["us"])[1])])
            else:
                self.assertIn(series["test"], notes_of(result))
        self.assertIn("samples.json: fifo_store_simple (host)", read)

    def test_a_profile_narrows_the_intervals(self):
        def width(profile):
            path = self.file_with("profile.json", profile)
            (row,) = self.result(
                "simulate", "dgx-a100", "--size", "1G", "--engine", "fast", "--profile", path
            )["results"]
            return row["interval_us"][1] / row["interval_us"][0]

        profile = saved("profile.json", RELEASE)
        self.assertLess(width(profile), width(profile | {"narrows": {}}))

    def test_each_parameter_of_a_profile_arrives_or_is_named_as_retired(self):
        self.assertEqual(len(saved("profile.json")["parameters"]), 200)
        for folder in (V1, RELEASE):
            self.assert_arrives(folder / "profile.json")

    def assert_arrives(self, path):
        profile = json.loads(path.read_text())["parameters"]
        listed = self.result("calibrate", "--list", "--profile", path)["parameters"]
        in_use = {row["name"]: (row["value"], row["unit"]) for row in listed}
        simulated = self.result("simulate", "dgx-h100", "--size", "1M", "--profile", path)
        for name, entry in profile.items():
            with self.subTest(name):
                if name in in_use:
                    self.assertEqual(in_use[name], (entry["value"], entry["unit"]))
                else:
                    self.assertIn(name, notes_of(simulated))
