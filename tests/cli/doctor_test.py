"""`collsim doctor` on made-up servers, and the files of a server that are a SYSTEM."""

import csv
import json
import shutil
import tempfile

from tests.support.machines import Gpu, Nic, Server, Switch, hgx
from tests.support.program import ROOT, ProgramTest, run

SEEDS = ROOT / "tests/fuzz/seeds"
DOWN = "1: DOWN"


def nested():
    return Server([[Switch([Gpu(), Gpu(), Switch([Nic(), Nic()])])]], gpu="a100", cpu="rome")


def bridged(changed=None):
    gpus = [Gpu(nvlinks=(changed or {}).get(gpu, [gpu ^ 1] * 12)) for gpu in range(8)]
    return Server([[Switch(gpus[:4])], [Switch(gpus[4:])]], gpu="a100-pcie")


def guest(**options):
    return Server([[Gpu()] * 4 + [Nic()] * 4] * 2, virtual=True, **options)


class MachineTest(ProgramTest):
    def environment(self, server):
        return server.write(tempfile.mkdtemp(dir=self.folder))

    def doctor(self, server, *arguments, probe="none", **variables):
        """The result, with its checks by code, and its faults. The exit code must agree with those."""
        done = run(
            "doctor",
            "--probe",
            probe,
            "--format",
            "json",
            *arguments,
            env=self.environment(server) | variables,
        )
        self.assertIn(done.returncode, (0, 1), done.stderr)
        result = json.loads(done.stdout)
        faults = {check["code"]: check for check in result["checks"] if check["status"] == "fault"}
        self.assertEqual(done.returncode, int(bool(faults)))
        self.assertTrue(all(check["fix"] for check in result["checks"] if check["status"] != "ok"))
        result["status"] = {check["code"]: check["status"] for check in reversed(result["checks"])}
        return result, faults

    def only_fault(self, code, server, *arguments, **options):
        result, faults = self.doctor(server, *arguments, **options)
        self.assertEqual(list(faults), [code])
        return result, faults[code]


class DoctorTest(MachineTest):
    def test_a_sound_server_with_idle_gpus_gives_what_its_preset_gives(self):
        result, _ = self.doctor(hgx())
        self.assertEqual(set(result["status"].values()), {"ok"})
        self.assertEqual(result["preset"], "dgx-h100")
        [row] = self.result("simulate", "dgx-h100", "--size", "1G")["results"]
        self.assertAlmostEqual(result["expected_busbw_GBps"], row["busbw_GBps"], delta=1)
        self.assertIsNone(result["measured_busbw_GBps"])

    def test_the_nested_switch_halves_the_rate(self):
        result, fault = self.only_fault("nic-placement", nested())
        across = result["tests"][1]
        self.assertAlmostEqual(across["predicted_busbw_GBps"], 24, delta=2.4)
        self.assertAlmostEqual(across["expected_busbw_GBps"], 48, delta=4.8)
        self.assertAlmostEqual(fault["cost"], 0.5, delta=0.03)
        self.assertIn("out from behind switch 0000:05:00.0", fault["fix"])

    def test_a_design_says_what_was_ordered(self):
        self.assertEqual(self.doctor(nested(), "--design", ROOT / "scenarios/nics_nested.json")[1], {})
        self.only_fault("nic-placement", nested(), "--design", ROOT / "scenarios/nics_flat.json")
        # All NICs alike are at half their rate, so only a design can show it.
        slow = hgx({place: [Gpu(), Nic(gbits=200)] for place in range(8)})
        result, faults = self.doctor(slow)
        self.assertEqual((faults, result["status"]["design"]), ({}, "unknown"))
        _, fault = self.only_fault("design", slow, "--design", "dgx-h100")
        self.assertAlmostEqual(fault["cost"], 0.5, delta=0.06)
        self.only_fault("design", hgx(), "--design", "dgx-h200")

    def test_bridged_pairs_are_held_to_each_other(self):
        result, faults = self.doctor(bridged())
        self.assertEqual(faults, {})
        self.assertIn("with NVLink bridges", result["hardware"])
        _, fault = self.only_fault("nvlinks", bridged({2: [3] * 8, 3: [2] * 8}))
        self.assertEqual(fault["cost_in"], "all_reduce on gpu2 and gpu3")
        self.assertAlmostEqual(fault["cost"], 1 / 3, delta=0.05)
        self.assertGreater(self.only_fault("nvlinks", bridged({2: [], 3: []}))[1]["cost"], 0.8)

    def test_slow_links_are_named_as_the_machine_names_them(self):
        for code, pair, text in (
            ("gpu-pcie", [Gpu(lanes=8), Nic()], "gpu3 has a PCIe link of gen5x8 instead of gen5x16"),
            ("nic-pcie", [Gpu(), Nic(generation=3)], "mlx5_3 has a PCIe link of gen3x16 instead of gen5x16"),
            ("nic-port-rate", [Gpu(), Nic(gbits=200)], "mlx5_3 has a port at 200 Gb/s instead of 400"),
            ("nic-down", [Gpu(), Nic(states=(DOWN,))], "mlx5_3 has no link"),
            ("nvlinks", [Gpu(nvlinks=["switch"] * 12), Nic()], "gpu3 has 12 of 18 NVLinks"),
        ):
            with self.subTest(code):
                result, fault = self.only_fault(code, hgx({3: pair}))
                self.assertEqual(fault["text"], text)
                self.assertGreater(fault["cost"], 0.1)
                for test in result["tests"]:
                    self.assertAlmostEqual(
                        test["expected_busbw_GBps"] / test["preset_busbw_GBps"], 1, delta=0.01
                    )

    def test_faults_that_all_parts_share_do_not_look_normal(self):
        for code, pair in (
            ("gpu-pcie", [Gpu(lanes=8), Nic()]),
            ("nvlinks", [Gpu(nvlinks=[]), Nic()]),
            ("nic-down", [Gpu(), Nic(states=("2: INIT",))]),
        ):
            with self.subTest(code):
                self.assertGreater(self.only_fault(code, hgx(dict.fromkeys(range(8), pair)))[1]["cost"], 0.4)

    def test_second_ports_without_a_cable_are_no_fault(self):
        server = hgx(dict.fromkeys(range(8), (Gpu(), Nic(states=("4: ACTIVE", DOWN)))))
        self.assertEqual(self.doctor(server)[1], {})

    def test_cards_for_storage_are_no_fault(self):
        for name, card in (
            ("with more ports up", Nic(states=("4: ACTIVE",) * 2, gbits=100)),
            ("on few lanes", Nic(lanes=8, gbits=100)),
            ("without a subnet manager", Nic(states=("2: INIT",))),
            ("down", Nic(states=(DOWN, DOWN))),
        ):
            with self.subTest(name):
                server = hgx(dict.fromkeys(range(8), (Gpu(), Nic(states=("4: ACTIVE", DOWN)))))
                server.sockets[0].append(card)
                result, faults = self.doctor(server)
                self.assertEqual(faults, {})
                [ports] = [check["text"] for check in result["checks"] if check["code"] == "nic-down"]
                self.assertIn("RDMA ports up", ports)

    def test_a_slow_port_does_not_excuse_a_narrow_link(self):
        _, faults = self.doctor(hgx({3: [Gpu(), Nic(lanes=8, gbits=200)]}))
        self.assertEqual(set(faults), {"nic-pcie", "nic-port-rate"})
        self.assertTrue(all(fault["cost"] > 0.1 for fault in faults.values()))

    def test_a_card_is_held_to_the_ports_of_most(self):
        pairs = dict.fromkeys(range(8), (Gpu(), Nic(states=("4: ACTIVE",) * 2, gbits=200)))
        server = hgx(pairs | {3: [Gpu(), Nic(states=("4: ACTIVE", DOWN), gbits=200)]})
        self.assertEqual(self.only_fault("nic-down", server)[1]["text"], "mlx5_7 has no link")

    def test_only_a_container_with_all_gpus_needs_rdma(self):
        some = hgx(dict.fromkeys(range(2, 8), (Gpu(state="hidden"), Nic())))
        for server, status in ((hgx(), "fault"), (some, "unknown")):
            environment = self.environment(server)
            shutil.rmtree(environment["HWLOC_FSROOT"] + "/dev")
            self.assertEqual(self.doctor(server, **environment)[0]["status"]["rdma-devices"], status)

    def test_numa_does_not_hide_the_cost_of_a_narrow_link(self):
        _, faults = self.doctor(Server([[Gpu(lanes=8, nvlinks=[])] * 4] * 2, gpu="a100-pcie", cpu="rome"))
        self.assertIn("numa", faults)
        self.assertGreater(faults["gpu-pcie"]["cost"], 0.1)

    def test_sleeping_nvlinks_are_up(self):
        self.assertEqual(self.doctor(hgx(files={"nvml/1/up0": 2}))[1], {})

    def test_nccl_conf_is_read_as_nccl_reads_it(self):
        def with_conf(text):
            return hgx(files={"etc/nccl.conf": text})

        harmless = (
            "# NCCL_P2P_DISABLE=1\r\nNCCL_CROSS_NIC=2\r\n\r\nNCCL_IB_HCA=mlx5:1\r\nexport NCCL_ALGO=Tree"
        )
        self.assertEqual(set(self.doctor(with_conf(harmless))[0]["status"].values()), {"ok"})
        _, fault = self.only_fault("nccl-variables", with_conf("NCCL_IB_DISABLE=1 # For a test\r\n"))
        self.assertEqual(fault["text"], "NCCL_IB_DISABLE=1 is set in /etc/nccl.conf")
        for line, stray in (
            ("NCCL_IB_HCA=mlx5\r\n", "carriage return"),
            ("NCCL_PROTO=^LL # Slow", "comment"),
        ):
            self.assertIn(stray, self.doctor(with_conf(line))[1]["nccl-conf"]["text"])

    def test_acs_is_a_fault_for_root_and_unknown_to_others(self):
        self.assertGreater(self.only_fault("acs-on", hgx(acs=True))[1]["cost"], 0.1)
        result, faults = self.doctor(hgx(acs=True, as_root=False))
        [check] = [check for check in result["checks"] if check["code"] == "acs-on"]
        self.assertEqual((faults, check["status"], check["cost"]), ({}, "unknown", None))
        self.assertIn("sudo", check["fix"])

    def test_a_setting_is_a_fault_only_where_it_costs(self):
        self.assertEqual(self.doctor(hgx(iommu="DMA-FQ"))[1], {})
        self.only_fault(
            "iommu-translates", Server([[Gpu(nvlinks=[])] * 4] * 2, gpu="a100-pcie", iommu="DMA-FQ")
        )
        self.only_fault("gdr-off", hgx(gdr=False))
        server = hgx(
            gdr=False,
            files={
                "proc/driver/nvidia/version": "Open Kernel Module",
                "proc/sys/kernel/osrelease": "6.8.0-51",
            },
        )
        self.assertEqual(self.doctor(server)[0]["status"]["gdr-off"], "ok")

    def test_the_shell_overrides_nccl_conf(self):
        server = hgx(files={"etc/nccl.conf": "# Site\nNCCL_DEBUG=INFO\nNCCL_IB_DISABLE=1\n"})
        self.assertEqual(
            self.only_fault("nccl-variables", server)[1]["fix"], "delete NCCL_IB_DISABLE from /etc/nccl.conf"
        )
        self.assertEqual(self.doctor(server, NCCL_IB_DISABLE="0")[1], {})
        self.assertEqual(self.doctor(hgx(), NCCL_ALGO="bogus")[0]["status"]["nccl-variables"], "unknown")

    def test_two_variables_do_not_hide_each_other(self):
        result, _ = self.doctor(bridged(), NCCL_P2P_DISABLE="1", NCCL_MAX_NCHANNELS="1", NCCL_MAX_CTAS="1")
        fixes = {check["fix"] for check in result["checks"] if check["status"] == "fault"}
        self.assertLessEqual({"unset NCCL_MAX_NCHANNELS", "unset NCCL_MAX_CTAS"}, fixes)

    def test_a_guest_needs_its_providers_topology(self):
        result, fault = self.only_fault("design", guest())
        self.assertIn("NCCL_TOPO_FILE", fault["fix"])
        self.assertEqual(result["status"]["virtual-machine"], "unknown")
        self.assertNotIn("acs-on", result["status"])

        def switch(bus, place):
            devices = (
                f'<pci busid="0000:{bus:02x}:{slot:02x}.0" class="{kind}"/>'
                for slot, kind in ((place, "0x030200"), (place + 4, "0x020700"))
            )
            return f'<pci busid="ffff:{bus:02x}:{place:02x}.0" class="0x060400">{"".join(devices)}</pci>'

        cpus = (
            f'<cpu numaid="{cpu}">{"".join(switch(0x80 * cpu, place) for place in range(1, 5))}</cpu>'
            for cpu in (0, 1)
        )
        server = guest(files={"opt/topo.xml": f'<system version="1">{"".join(cpus)}</system>'})
        shown, faults = self.doctor(server, NCCL_TOPO_FILE="/opt/topo.xml")
        self.assertEqual(faults, {})
        self.assertAlmostEqual(
            shown["tests"][1]["predicted_busbw_GBps"], result["tests"][1]["expected_busbw_GBps"], delta=5
        )

    def test_gpus_that_are_missing_or_hidden(self):
        self.only_fault("gpus-missing", hgx({2: [Nic()]}))
        self.only_fault("gpus-missing", hgx({2: [Gpu(state="lost"), Nic()]}))
        self.only_fault("driver", hgx(has_driver=False))
        result, faults = self.doctor(hgx(dict.fromkeys(range(2, 8), (Gpu(state="hidden"), Nic()))))
        self.assertEqual((faults, result["status"]["gpus-missing"]), ({}, "unknown"))
        self.assertTrue(result["hardware"].startswith("2 x NVIDIA H100"))

    def test_a_host_without_a_gpu(self):
        environment = self.environment(Server([[Nic()]], has_driver=False))
        for arguments in (["doctor"], ["simulate", "local"]):
            done = run(*arguments, env=environment)
            self.assertEqual((done.returncode, done.stdout), (3, ""))
            self.assertIn("no NVIDIA GPU", done.stderr)

    def test_the_answer_fits_a_screen_and_the_machine_is_only_read(self):
        server = hgx({1: [Gpu(lanes=8), Nic()], 6: [Gpu(), Nic(states=(DOWN,))]}, gdr=False, as_root=False)
        environment = self.environment(server)
        files = {path: path.stat().st_mtime_ns for path in self.folder.rglob("*")}
        done = run("doctor", "--probe", "none", env=environment)
        self.assertEqual(done.stdout.count("FAULT"), 3)
        self.assertLessEqual(len((done.stdout + done.stderr).splitlines()), 24)
        rows = csv.DictReader(
            run("doctor", "--probe", "none", "--format", "csv", env=environment).stdout.splitlines()
        )
        self.assertEqual(
            [row["code"] for row in rows if row["status"] == "fault"], ["gdr-off", "gpu-pcie", "nic-down"]
        )
        self.assertEqual(files, {path: path.stat().st_mtime_ns for path in self.folder.rglob("*")})


class MeasuringTest(MachineTest):
    def probe(self, server, copy_rate=55, busbw=None, skipped=()):
        """A script that answers as collsim-probe would on `server`, and keeps its arguments."""
        self.environment(server)
        size, ranks = 1 << 30, len(server.gpus)
        samples = {
            "version": 1,
            "tool": "collsim-probe",
            "date": "2026-01-01",
            "driver": "570.86",
            "gpus": [
                {"name": "NVIDIA H100 80GB HBM3", "bus_id": bus_id.upper(), "sm": 90}
                for _, bus_id in server.gpus
            ],
            "skipped": list(skipped),
            "series": [
                {"test": "copy_in", "link": "host", "gpu": gpu, "bytes": size, "us": [size / copy_rate / 1e3]}
                for gpu in range(ranks)
            ],
        }
        if busbw:
            samples["nccl"] = {
                "curves": [{"rows": [[1024, 30], [size, size * 2 * (ranks - 1) / ranks / busbw / 1e3]]}]
            }
        script = self.file_with(
            "probe",
            f"#!/bin/sh\necho \"$@\" > {self.folder}/arguments\ncat {self.file_with('samples', samples)}\n",
        )
        script.chmod(0o755)
        return script

    def test_a_measurement_is_judged(self):
        result, faults = self.doctor(hgx(), probe=self.probe(hgx(), busbw=460))
        self.assertEqual(
            (faults, result["status"]["measured"], result["status"]["host-copy"]), ({}, "ok", "ok")
        )
        self.assertAlmostEqual(result["measured_busbw_GBps"], 460, delta=1)
        self.assertRegex(
            (self.folder / "arguments").read_text(),
            "^--brief --nccl .*/site-packages/nvidia/nccl/lib/libnccl.so.2$",
        )
        result, fault = self.only_fault("measured", hgx(), probe=self.probe(hgx(), busbw=251))
        self.assertAlmostEqual(fault["cost"], 1 - 251 / result["expected_busbw_GBps"], delta=0.01)

    def test_only_a_copy_shows_a_gpu_that_stays_at_a_low_generation(self):
        self.only_fault("host-copy", hgx(), probe=self.probe(hgx(), copy_rate=26, busbw=460))

    def test_a_sandbox_where_only_nvml_answers(self):
        server = Server([[Gpu()]], shows_bus=False, nccl="2.28.9")
        for rate, status in ((55, "ok"), (26, "unknown")):
            result, faults = self.doctor(server, probe=self.probe(server, copy_rate=rate))
            self.assertEqual((faults, result["expected_busbw_GBps"]), ({}, None))
            expected = {"pci-tree": "unknown", "gpu-pcie": "ok", "nccl-release": "ok", "host-copy": status}
            self.assertLessEqual(expected.items(), result["status"].items())
        environment = self.environment(server)
        shutil.rmtree(environment["HWLOC_FSROOT"] + "/sys")
        shutil.rmtree(environment["HWLOC_FSROOT"] + "/proc")
        self.assertIn(
            "1 x NVIDIA H100 80GB HBM3, ", self.output("doctor", "--probe", "none", env=environment)
        )

    def test_busy_gpus_and_a_failed_run_measure_nothing(self):
        for busy in (Gpu(load=90), Gpu(memory=90)):
            result, _ = self.doctor(hgx({0: [busy, Nic()]}), probe=self.probe(hgx(), busbw=100))
            self.assertEqual(result["status"]["measured"], "unknown")
        self.assertFalse((self.folder / "arguments").exists())
        for probe in (self.probe(hgx(), skipped=["it passed its time limit"]), "/bin/false", "/bin/true"):
            result, faults = self.doctor(hgx(), probe=probe)
            self.assertEqual(
                (faults, result["status"]["measured"], result["measured_busbw_GBps"]), ({}, "unknown", None)
            )
        self.only_fault("measured", hgx(), probe=self.probe(hgx(), skipped=["rank 3 got WRONG VALUES"]))


class SystemTest(MachineTest):
    def node(self, system):
        return json.loads(self.output("export", system, "--to", "scenario"))["node"]

    def test_a_saved_machine_is_the_local_one(self):
        server = hgx({3: [Gpu(lanes=8), Nic()]}, nccl="2.21.5", files={"etc/nccl.conf": "NCCL_ALGO=Ring\n"})
        environment, saved = self.environment(server), self.folder / "saved.json"
        for _ in range(2):
            here = run("doctor", "--probe", "none", "--save", saved, env=environment)
        self.assertEqual((here.returncode, run("doctor", "--from", saved).stdout), (1, here.stdout))
        scenario = self.output("export", saved, "--to", "scenario")
        self.assertEqual(scenario, self.output("export", "local", "--to", "scenario", env=environment))
        job = json.loads(scenario)["job"]
        self.assertEqual((job["nccl"], job["env"]), ("2.21", {"NCCL_ALGO": "Ring"}))
        self.assertIn("gen5x8", scenario)
        self.assert_refused(
            ["doctor", "--save", self.file_with("notes.txt", "mine")], "--force", env=environment
        )

    def test_no_secret_is_saved_or_shown(self):
        saved = self.folder / "saved.json"
        server = hgx(
            files={"etc/nccl.conf": "NCCL_EXPORTER=https://me:sesame@host\nNCCL_NTHREADS=256 # sesame"}
        )
        result, _ = self.doctor(server, "--save", saved, NCCL_PROFILER_TOKEN="sesame", HF_TOKEN="sesame")
        self.assertNotIn("sesame", saved.read_text() + json.dumps(result))
        values = {each["name"]: each["value"] for each in json.loads(saved.read_text())["variables"]}
        self.assertEqual(
            values, {"NCCL_EXPORTER": "(hidden)", "NCCL_NTHREADS": "256", "NCCL_PROFILER_TOKEN": "(hidden)"}
        )

    def test_bad_saved_files_are_refused(self):
        good = json.loads((SEEDS / "saved_machine/bridged.json").read_text())
        for change, cause in (
            ({"version": 2}, "/version"),
            ({"devices": [{"bus_id": "0000:00:01.0", "secondary": 256}]}, "/devices/0/secondary"),
            ({"devices": [{"bus_id": "first"}]}, "/devices/0/bus_id: is not a bus id"),
            ({"devices": good["devices"] * 2}, "appears twice"),
            ({"gpu": []}, "unknown key"),
            ({"cpu": {"vendr": "GenuineIntel"}}, "/cpu"),
            ({"gpus": [{"bus_id": "0000:ee:00.0"}]}, "/gpus/0/bus_id: is not among the devices"),
            ({"ports": [{}] * 4097}, "limit of 4096"),
        ):
            self.assert_refused(["simulate", self.file_with("saved.json", good | change)], cause)
        self.assert_refused(["doctor", "--from", ROOT / "scenarios/nics_flat.json"], "doctor --save")

    def test_both_releases_of_hwloc_give_the_same_node(self):
        node = self.node(SEEDS / "hwloc_xml/hwloc2.xml")
        self.assertEqual(node, self.node(SEEDS / "hwloc_xml/hwloc1.xml"))
        self.assertEqual((node["gpu"], node["cpu"], node["pcie"]), ("a100-pcie-80gb", "amd-milan", "gen4x16"))
        [[first], [second]] = node["sockets"]
        self.assertEqual([item.get("name") for item in first["switch"]], [None, "mlx5_4"])
        # The idle GPU has its part's link, and the port that is down is left out.
        self.assertEqual(
            (second["link"], second["switch"]), ("gen3x16", [{"device": "gpu1", "bus_id": "0000:83:00.0"}])
        )
        text = (SEEDS / "hwloc_xml/hwloc2.xml").read_text()
        self.assert_refused(["simulate", self.file_with("cut.xml", text[:2000])], "cut.xml:", "cut off")
        deep = "<topology>" + '<object type="Group">' * 70 + "</object>" * 70 + "</topology>"
        self.assert_refused(["simulate", self.file_with("deep.xml", deep)], "limit of 64")

    def test_the_tree_of_lspci(self):
        node = self.node(SEEDS / "lspci_tree/two-sockets.txt")
        [[direct], [switch]] = node["sockets"]
        self.assertEqual(
            (node["gpu"], direct["device"], switch["switch"][0]["device"]), ("l40s", "gpu0", "gpu1")
        )
        self.assertEqual(len(switch["switch"][1]["card"]), 2)
        lines = (SEEDS / "lspci_tree/two-sockets.txt").read_text().splitlines()
        self.assert_refused(
            ["simulate", self.file_with("cut.txt", "\n".join(lines[:8]))], "cut.txt:8", "cut off"
        )
        squeezed = "\n".join(" ".join(line.split()) for line in lines)
        self.assert_refused(
            ["simulate", self.file_with("squeezed.txt", squeezed)], "squeezed.txt:3", "indentation"
        )
