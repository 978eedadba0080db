"""collsim calibrate and collsim accuracy."""

import json
import os
import re
import shutil

from tests.support.program import COLLSIM, ROOT, ProgramTest, run

LINKS = ROOT / "tests/data/links"
SAMPLES = ROOT / "profiles/h100-samples.json"


class CalibrateTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.profile = self.folder / "profile.json"

    def fit(self, *arguments):
        result = self.result("calibrate", *arguments, "--output", self.profile)
        return result, {row["name"]: row for row in result["parameters"] if row["status"] == "fitted"}

    def busbw(self, *arguments):
        ring = ["--env", "NCCL_ALGO=Ring", "--size", "8G", "--engine", "fast"]
        return self.result("simulate", "dgx-h100", *ring, *arguments)["results"][0]["busbw_GBps"]

    def with_probe(self, script, *arguments):
        """Runs a copy of the program that has this script, or nothing, for its probe."""
        program = shutil.copy(COLLSIM, self.folder)
        if script is not None:
            probe = self.file_with("collsim-probe", f"#!/bin/sh\n{script}\n")
            probe.chmod(0o755)
        environment = {**os.environ, "PATH": str(self.folder)}
        return run("calibrate", "--output", self.profile, *arguments, program=program, env=environment)

    def test_a_slow_nvlink_slows_the_prediction(self):
        _, fitted = self.fit("dgx-h100", "--from", LINKS / "nvbandwidth.txt")
        row = fitted["nvlink.gen4.switched_efficiency"]
        self.assertAlmostEqual(row["new"] / row["old"], 0.9, delta=0.02)
        self.assertAlmostEqual(self.busbw("--profile", self.profile) / self.busbw(), 0.9, delta=0.03)

    def test_ib_write_bw_sets_the_ports_efficiency_with_or_without_a_system(self):
        for system in (["dgx-h100"], []):
            _, fitted = self.fit(*system, "--from", LINKS / "ib_write_bw.txt")
            self.assertAlmostEqual(fitted["infiniband.efficiency"]["new"], 46.12 / 50, delta=0.005)

    def test_pasted_output_gives_the_same_fit(self):
        clean = LINKS / "nvbandwidth.txt"
        pasted = self.folder / "pasted.txt"
        pasted.write_bytes(clean.read_text().replace(" ", "\u00a0 ").replace("\n", "\r\n").encode())
        self.assertEqual(self.fit("dgx-h100", "--from", pasted)[1], self.fit("dgx-h100", "--from", clean)[1])

    def test_one_gpu_never_calibrates_a_link_between_gpus(self):
        result, fitted = self.fit("--from", SAMPLES)
        self.assertLess(result["error"]["after"]["mean"], result["error"]["before"]["mean"])
        listed = [row["name"] for row in self.result("calibrate", "--list")["parameters"]]
        between_gpus = {name for name in listed if name.startswith("nvlink")}
        self.assertTrue(between_gpus)
        self.assertEqual(between_gpus & set(fitted), set())
        self.assertEqual(
            json.loads(self.profile.read_text())["measured_on"][0]["gpu"], "NVIDIA H100 80GB HBM3"
        )

    def test_nccls_curves_calibrate_the_protocols_and_bare_kernels_do_not(self):
        def protocols(result):
            names = [row["name"] for row in result["parameters"] if row["status"] in ("fitted", "confirmed")]
            return [name for name in names if re.search(r"\.ll|simple_latency", name)]

        samples = json.loads(SAMPLES.read_text())
        result, _ = self.fit("--from", SAMPLES)
        curves = [each["name"] for each in result["measurements"] if each["kind"] == "curve"]
        self.assertEqual(curves, [each["id"] for each in samples.pop("nccl")["curves"]])
        self.assertTrue(protocols(result))
        self.assertEqual(protocols(self.fit("--from", self.file_with("bare.json", samples))[0]), [])

    def test_host_fifos_give_the_round_trip_and_the_duplex_limit_of_the_hosts_cpu(self):
        def fitted_from(round_trip_us, each_way_gbytes, **changes):
            fifo = {"link": "host", "gpu": 0, "bytes": 256_000, "blocks": 1, "threads": 32}
            samples = {**json.loads(SAMPLES.read_text()), "nccl": None, **changes}
            samples["series"] = [
                {**fifo, "test": "fifo_both_ll", "us": [1000 * round_trip_us]},
                {**fifo, "test": "fifo_relay_simple", "blocks": 16, "us": [256 / each_way_gbytes]},
            ] * 4
            fitted = self.fit("--from", self.file_with("fifos.json", samples))[1]
            return {name: row["new"] for name, row in fitted.items()}

        quick, slow = fitted_from(1.3, 38), fitted_from(1.7, 31.5)
        self.assertAlmostEqual(slow["pcie.load_latency"] - quick["pcie.load_latency"], 0.4, delta=0.06)
        self.assertAlmostEqual(quick["cpu.xeon.duplex_share"], 2 * 38 / 63, delta=0.02)
        self.assertAlmostEqual(slow["cpu.xeon.duplex_share"], 2 * 31.5 / 63, delta=0.02)
        genoa = {"arch": "x86_64", "vendor": "AuthenticAMD", "family": 25, "model": 17}
        for ids, expected in ((genoa, ["cpu.genoa-turin.duplex_share"]), (None, [])):
            names = fitted_from(1.31, 25, cpu_ids=ids)
            self.assertEqual([name for name in names if "duplex" in name], expected)

    def test_a_damaged_curve_of_the_probe_is_refused_by_its_place(self):
        samples = json.loads(SAMPLES.read_text())
        samples["nccl"]["curves"][3]["job"]["collective"] = "all_redo"
        damaged = self.file_with("damaged.json", samples)
        self.assert_refused(
            ["calibrate", "--from", damaged, "--output", self.profile], "/nccl/curves/3/job/collective"
        )

    def test_probed_pairs_calibrate_links_and_show_shared_uplinks(self):
        samples = json.loads(SAMPLES.read_text())
        samples["gpus"] *= 2
        del samples["nccl"]
        store = {"test": "store", "gpu": 0, "bytes": 10**9, "blocks": 64}
        samples["series"] = [
            {**store, "link": "nvlink", "peer": 1, "us": [3000]},
            {**store, "link": "host", "us": [19000]},
            {**store, "link": "host", "alongside": [1], "us": [38000]},
        ]
        result, fitted = self.fit("dgx-h100", "--from", self.file_with("pair.json", samples))
        self.assertIn("nvlink.gen4.switched_efficiency", fitted)
        self.assertIn("gpu0 and gpu1 to the host", " ".join(result["warnings"]))

    def test_a_log_of_a_slower_machine_is_fitted_back(self):
        slow = self.file_with("slow.json", '{"parameters": {"nvlink.gen3.switched_efficiency": 0.7}}')
        log = self.folder / "run.log"
        sweep = ["simulate", "dgx-a100", "-b", "64K", "-e", "8G", "-f", "2", "--engine", "fast"]
        log.write_text(self.output(*sweep, "--profile", slow))
        _, fitted = self.fit("dgx-a100", "--from", log, "--engine", "fast")
        self.assertAlmostEqual(fitted["nvlink.gen3.switched_efficiency"]["new"], 0.7, delta=0.02)
        self.assert_refused(
            ["calibrate", "--from", log, "--output", self.profile], "how the machine is wired"
        )

    def test_a_profile_keeps_the_values_that_it_started_from(self):
        base = self.file_with("base.json", '{"parameters": {"host.launch": 9}}')
        self.fit("--from", LINKS / "p2p.txt", "--profile", base)
        written = json.loads(self.profile.read_text())["parameters"]
        self.assertEqual(written["host.launch"]["value"], 9)
        self.assertIn("pcie.kernel_efficiency", written)

    def test_the_list_names_the_sites_behind_each_fitted_value(self):
        rows = {row["name"]: row for row in self.result("calibrate", "--list")["parameters"]}
        files = (ROOT / "measurements").rglob("*.json")
        known = {json.loads(path.read_text())["site"] for path in files}
        self.assertLessEqual({site for row in rows.values() for site in row["sites"]}, known)
        self.assertGreater(len(rows["infiniband.efficiency"]["sites"]), 1)
        self.assertTrue(rows["compute.ampere.matmul_efficiency"]["sites"])
        self.assertRegex(self.output("calibrate", "--list"), r"\nefa\.latency .* aws-p5-eks ")

    def test_the_shipped_profiles_load(self):
        for card in ("h100", "h200"):
            self.assertGreater(self.busbw("--profile", ROOT / f"profiles/{card}.json"), 300)

    def test_without_a_gpu_or_a_probe_the_status_is_3(self):
        for script, cause in ((None, "nvcc"), ("exit 3", "no GPU")):
            done = self.with_probe(script)
            self.assertEqual((done.returncode, done.stdout), (3, ""))
            self.assertIn(cause, done.stderr)
            self.assertIn("--from", done.stderr)
            self.assertFalse(self.profile.exists())

    def test_the_probes_samples_are_fitted_and_kept(self):
        kept = self.folder / "samples.json"
        done = self.with_probe(f"/bin/cat '{SAMPLES}'", "--samples", kept)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(kept.read_text(), SAMPLES.read_text())
        self.assertIn("host.launch", json.loads(self.profile.read_text())["parameters"])

    def test_the_probe_gets_the_librarys_path(self):
        script = f"""[ "$#,$1,$2" = "2,--nccl,my nccl" ] || exit 2; /bin/cat '{SAMPLES}'"""
        self.assertEqual(self.with_probe(script, "--libnccl", "my nccl").returncode, 0)
        refused = self.with_probe(script, "--libnccl", "other")
        self.assertEqual(refused.returncode, 2)
        self.assertIn("other: collsim-probe cannot use this", refused.stderr)

    def test_measured_steps_move_only_the_compute_model(self):
        case = json.loads((ROOT / "measurements/steps/megatron2021.json").read_text())["cases"][0]
        steps = self.file_with("steps.json", {"cases": [case | {"step_ms": 1.3 * case["step_ms"]}]})
        result, fitted = self.fit("--from", steps, "--rounds", 3)
        self.assertEqual({name.split(".")[0] for name in fitted}, {"compute"})
        self.assertLess(result["error"]["after"]["mean"], result["error"]["before"]["mean"] / 4)
        self.assertEqual(result["measurements"][0]["kind"], "step")

        steps.write_text(json.dumps({"cases": [case | {"scenario": case["scenario"] | {"nodes": 3}}]}))
        self.assert_refused(["calibrate", "--from", steps, "--output", self.profile], "steps.json: /cases/0")

    def test_bad_input_is_refused_and_nothing_is_lost(self):
        own = shutil.copy(SAMPLES, self.folder)
        self.assert_refused(["calibrate", "--from", own, "--output", own], "also an input")
        self.assert_refused(["calibrate", "--from", own], "--output")
        to = ["--output", self.profile]
        self.assert_refused(["calibrate", "--from", ROOT / "CMakeLists.txt", *to], "expected samples of")
        self.assert_refused(["calibrate", "dgx-a100", "--from", own, *to], "the system has a100")
        self.assert_refused(["calibrate", "--from", own, "--nodes", "2", *to], "SYSTEM")
        self.assertFalse(self.profile.exists())

    def test_the_gate_fails_when_accuracy_gets_worse(self):
        baseline = self.folder / "baseline.json"
        accuracy = ["accuracy", "--from", ROOT / "measurements/nccl-439.json", "--engine", "fast"]
        self.output(*accuracy, "--save-baseline", baseline)
        self.output(*accuracy, "--baseline", baseline)
        self.profile.write_text('{"parameters": {"nvlink.gen3.switched_efficiency": 0.3}}')
        done = run(*accuracy, "--baseline", baseline, "--profile", self.profile)
        self.assertEqual(done.returncode, 1)
        self.assertIn("error at large sizes rose", done.stderr)
