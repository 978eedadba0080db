"""What follows from a GPU or CPU part, and how a short name finds one."""

import json

from tests.support.program import ROOT, ProgramTest, run

DUMP = ROOT / "tests/input/topologies/dump.xml"
GEFORCE = {"gpu": "rtx-4090", "pcie": "gen4x16", "sockets": [["gpu0", "gpu1", "gpu2", "gpu3"]]}


class Parts(ProgramTest):
    def copy_rate(self, gpu, *flags):
        system = self.file_with("scenario.json", {"node": {"gpu": gpu, "sockets": [["gpu0"]]}})
        return self.result("simulate", system, "--size", "1G", *flags)["results"][0]["algbw_GBps"]

    def test_every_part_copies_at_somewhat_less_than_half_its_memory_rate(self):
        for family in json.loads((ROOT / "data/parts/gpus.json").read_text())["families"]:
            for part in family["parts"]:
                with self.subTest(part["name"]):
                    self.assertTrue(0.3 < self.copy_rate(part["name"]) / part["memory_GBps"] < 0.5)

    def test_a_renamed_part_keeps_its_memory_when_it_is_written_out(self):
        own = {"base": "rtx-pro-6000", "name": "ours"}
        written = json.loads(
            self.output("export", self.file_with("scenario.json", {"node": GEFORCE | {"gpu": own}}))
        )
        self.assertEqual(self.copy_rate(written["node"]["gpu"]), self.copy_rate("rtx-pro-6000"))

    def test_a_profile_states_the_copy_rate_of_the_gpu_that_it_measured(self):
        profile = self.folder / "h200.json"
        self.output("calibrate", "--from", ROOT / "profiles/h200-samples.json", "--output", profile)
        stated = json.loads(profile.read_text())["parameters"]["gpu.hopper.memory_copy_rate"]["value"]
        h200, h100 = (self.copy_rate(gpu, "--profile", profile) for gpu in ("h200", "h100-sxm5-80gb"))
        self.assertAlmostEqual(h200 / stated, 1, delta=0.01)
        self.assertAlmostEqual(h100 / stated, 3350 / 4800, delta=0.01)

    def test_a_profile_of_a_product_that_is_no_part_holds_for_its_stand_in(self):
        samples = json.loads((ROOT / "profiles/h200-samples.json").read_text())
        rates = []
        for gpu in ("NVIDIA H20-3e", "NVIDIA H200"):
            samples["gpus"][0]["name"] = gpu
            profile = self.folder / "profile.json"
            self.output("calibrate", "--from", self.file_with("samples.json", samples), "--output", profile)
            stated = json.loads(profile.read_text())["parameters"]["gpu.hopper.memory_copy_rate"]["value"]
            rates.append(self.copy_rate(gpu, "--profile", profile))
            self.assertAlmostEqual(rates[-1] / stated, 1, delta=0.01)
        self.assertAlmostEqual(rates[0] / rates[1], 1, delta=0.03)

    def test_a_part_whose_base_is_of_another_family_goes_by_its_sm(self):
        """Release 0.1 saved a renamed part without NVLink so."""
        own = {"base": "l40s", "name": "ours", "family": "blackwell", "sm": 120}
        self.assertEqual(self.copy_rate(own), self.copy_rate("rtx-pro-6000"))

    def test_a_guessed_cpu_gives_one_interval_in_every_command_and_after_saving(self):
        system = self.file_with("scenario.json", {"node": GEFORCE})
        result = self.result("simulate", system, "--size", "1G")
        interval = result["results"][0]["interval_us"]
        self.assertEqual(self.result("explain", system, "--size", "1G")["interval_us"], interval)
        written = json.loads(self.output("export", system))
        again = self.result("simulate", self.file_with("scenario.json", written), "--size", "1G")
        self.assertEqual(again["results"][0]["interval_us"], interval)
        cpu = written["node"]["cpu"]["base"]
        named = self.result("simulate", system, "--size", "1G", "--set", f"/node/cpu={cpu}")
        self.assertLess(named["results"][0]["interval_us"][1], interval[1])

    def test_only_ports_without_a_name_count_as_made_up_after_saving(self):
        for port, made_up in (("nic0", True), ({"device": "nic0", "name": "mlx5_0"}, False)):
            system = self.file_with("scenario.json", {"node": GEFORCE | {"sockets": [["gpu0", port]]}})
            system.write_text(self.output("export", system))
            done = run("export", system, "--to", "nccl-xml")
            self.assertEqual(done.returncode, 0)
            self.assertEqual("port names are made up" in done.stderr, made_up)

    def test_a_short_name_means_the_one_part_that_the_system_leaves(self):
        for system, name, part in (
            ("dgx-h100", "h100", "h100-sxm5-80gb"),
            (DUMP, "ampere", "a100-pcie-80gb"),
            ("dgx-h100", "a100-40gb", "a100-sxm4-40gb"),
            ("l40s-x8", "a100-40gb", "a100-pcie-40gb"),
        ):
            result = self.result("simulate", system, "--gpu", name, "--size", "1M")
            self.assertEqual(json.loads(self.output("export", system, "--gpu", name))["node"]["gpu"], part)
            self.assertIn(f"GPU model: {part}, the only part", "".join(result["assumptions"]))

    def test_otherwise_the_error_lists_just_the_parts_that_are_left(self):
        self.assert_refused(["simulate", "l40s-x8", "--gpu", "h100"], "one of h100-pcie, h100-nvl\n")
