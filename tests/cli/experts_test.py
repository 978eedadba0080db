"""Dispatch and combine, through every command."""

import json
import math
import shutil
import statistics

from tests.support.dumps import codes
from tests.support.program import ROOT, ProgramTest

SHAPE = {"count": 256, "top_k": 8, "hidden": 7168}
MEASURED = "measurements/experts/aic-deepep.json"
MODES = ("low_latency", "throughput")
# With the header and the scales.
DISPATCHED = {"low_latency": 7408, "throughput": 7472}
NODE_COUNTS = {"nodes": {"set": "/nodes", "values": [1, 2]}}


def job(mode, tokens=4096, collective="dispatch", **experts):
    return {"collective": collective, "experts": SHAPE | {"mode": mode, "tokens": tokens} | experts}


class ExpertsCase(ProgramTest):
    def scenario(self, job, nodes=4, preset="dgx-h100", **keys):
        return self.file_with("moe.json", {"node": {"preset": preset}, "nodes": nodes, "job": job} | keys)

    def row(self, *arguments, **keys):
        (row,) = self.result("simulate", self.scenario(*arguments, **keys))["results"]
        return row

    def time(self, *arguments, **keys):
        return self.row(*arguments, **keys)["time_us"]

    def explained(self, *arguments, **keys):
        return self.result("explain", self.scenario(*arguments, **keys))

    def busiest(self, kind, *arguments, **keys):
        """The bytes on the busiest link of a kind."""
        result = self.explained(*arguments, **keys)
        link = next(link for link in result["links"] if link["kind"] == kind)
        return link["utilization"] * link["capacity_GBps"] * 1e3 * result["time_us"]


class TrafficTest(ExpertsCase):
    def test_the_low_latency_mode_sends_every_remote_copy(self):
        sent = self.busiest("nic", job("low_latency", 128))
        self.assertAlmostEqual(sent / (128 * 8 * 3 / 4 * DISPATCHED["low_latency"]), 1, delta=1e-3)
        wide = self.busiest("nic", job("low_latency", 128, dispatch_bits=16))
        self.assertAlmostEqual(wide / sent, (2 * 7168 + 16) / DISPATCHED["low_latency"], delta=1e-3)

    def test_the_throughput_mode_sends_a_token_once_to_each_node(self):
        reached = 1 - math.comb(192, 8) / math.comb(256, 8)
        for limit, copies in ((4, 3 * reached), (1, 3 / 4)):
            sent = self.busiest("nic", job("throughput", node_limit=limit))
            self.assertAlmostEqual(sent / (4096 * copies * DISPATCHED["throughput"]), 1, delta=1e-3)

    def test_only_the_low_latency_mode_crosses_rails(self):
        for mode, least, most in (("low_latency", 3, 4), ("throughput", 0.999, 1.001)):
            thin = self.time(job(mode), 32, fabric={"oversubscription": 4})
            self.assertTrue(least < thin / self.time(job(mode), 32) < most, mode)

    def test_routing_changes_the_paths_and_not_the_bytes(self):
        fabric = {"oversubscription": 2, "nodes_per_leaf": 4}
        for mode in MODES:
            spread, fixed, hashed = (
                self.time(job(mode), 16, fabric=fabric | {"routing": routing})
                for routing in ("adaptive", "static", "ecmp")
            )
            self.assertAlmostEqual(fixed / spread, 1, delta=1e-3)
            self.assertTrue(1 < hashed / spread < 1.3, mode)

    def test_the_busiest_rank_receives_a_dispatch_and_sends_a_combine(self):
        for collective in ("dispatch", "combine"):
            even, skewed = (
                self.busiest("nic", job("low_latency", 128, collective, skew=each)) for each in (1, 3)
            )
            self.assertAlmostEqual(skewed / even, 3, delta=1e-3)
        self.assertGreater(self.time(job("throughput", skew=3)), self.time(job("throughput")))

    def test_gpus_share_the_nics_that_are_left(self):
        for mode in MODES:
            half = job(mode) | {"env": {"NCCL_IB_HCA": "=mlx5_0,mlx5_2,mlx5_4,mlx5_6"}}
            self.assertAlmostEqual(self.busiest("nic", half) / self.busiest("nic", job(mode)), 2, delta=1e-3)

    def test_everybody_waits_for_one_slow_nic(self):
        faults = [{"node": 2, "device": "nic3", "speed": "200Gb/s"}]
        for mode in MODES:
            result = self.explained(job(mode), faults=faults)
            self.assertEqual((result["bottleneck"]["kind"], result["bottleneck"]["node"]), ("nic", 2))
            self.assertAlmostEqual(result["time_us"] / self.time(job(mode)), 2, delta=0.1)

    def test_one_device_without_gpudirect_goes_through_host_memory(self):
        for device in ("gpu3", "nic3"):
            result = self.explained(job("throughput"), faults=[{"node": 1, "device": device, "gdr": False}])
            self.assertIn("experts-need-proxy", codes(result))
            self.assertGreater(result["time_us"], 1.1 * self.time(job("throughput")))

    def test_a_far_nic_is_not_said_to_need_host_memory(self):
        node = {"gpu": "h100-sxm5-80gb", "sockets": [[{"switch": ["gpu0"]}, {"switch": ["nic0"]}]]}
        file = self.scenario(job("throughput"), node=node)
        self.assertIn("staged through", json.dumps(self.result("simulate", file, "alltoall", "--size", "1M")))
        self.assertIn("check-bios", codes(result := self.result("simulate", file)))
        self.assertNotIn("staged through", json.dumps(result))

    def test_nvlink_is_missed_on_any_node(self):
        faults = [{"node": 1, "device": "gpu3", "nvlinks": 0}]
        apart = job("throughput") | {"env": {"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1"}}
        for result in (self.explained(job("throughput"), faults=faults), self.explained(apart)):
            self.assertIn("experts-without-nvlink", codes(result))

    def test_a_rack_is_one_node_whose_sms_are_the_limit(self):
        result = self.explained(job("throughput"), 16, "gb200-nvl72")
        self.assertEqual(result["bottleneck"]["kind"], "gpu")
        self.assertNotIn("nic", {link["kind"] for link in result["links"]})
        self.assertLess(self.time(job("throughput", sms=40), 16, "gb200-nvl72"), 0.7 * result["time_us"])
        self.assertEqual(self.explained(job("throughput"), 32, "gb200-nvl72")["bottleneck"]["kind"], "nic")

    def test_a_server_without_nvlink_is_timed_with_a_warning(self):
        result = self.result("simulate", self.scenario(job("low_latency"), 1, "l40s-x8"))
        self.assertLessEqual({"experts-without-nvlink", "unfitted-path"}, set(codes(result)))
        self.assertGreater(result["results"][0]["time_us"], 5 * self.time(job("low_latency"), 1))

    def test_the_node_limit_counts_hosts_where_nccl_splits_them(self):
        # A token goes to both halves of one of 4 hosts, and so to 7 of 8 halves by the network.
        findings = self.explained(job("throughput", node_limit=1), 4, "l40s-x8")["findings"]
        self.assertIn("crosses the network 1.75 times", " ".join(findings))

    def test_a_large_cluster_sends_nearly_every_copy_over_its_nics(self):
        sent = self.busiest("nic", job("low_latency", 128), 128)
        self.assertAlmostEqual(sent / (128 * 8 * 127 / 128 * DISPATCHED["low_latency"]), 1, delta=1e-3)


class AccuracyTest(ExpertsCase):
    def test_the_measured_times_are_met_and_lie_in_their_intervals(self):
        """This pins fitted figures."""
        source = json.loads((ROOT / MEASURED).read_text())
        errors, inside = {mode: [] for mode in MODES}, []
        for curve in source["curves"]:
            measured = curve["scenario"]["job"] | {"sizes": [size for size, _ in curve["rows"]]}
            result = self.result("simulate", self.scenario(measured, curve["scenario"]["nodes"]))
            self.assertNotIn("unfitted-path", codes(result))
            for row, (_, time) in zip(result["results"], curve["rows"], strict=True):
                errors[row["mode"]].append(abs(row["time_us"] / time - 1))
                inside.append(row["interval_us"][0] <= time <= row["interval_us"][1])
        for each in errors.values():
            self.assertLess(statistics.median(each), 0.05)
            self.assertLess(statistics.quantiles(each, n=10)[-1], 0.15)
        self.assertGreater(statistics.mean(inside), 0.8)

    def test_hardware_without_measurements_gets_a_wider_interval(self):
        def width(*arguments, **keys):
            lower, upper = self.row(job("throughput"), 4, *arguments, **keys)["interval_us"]
            return math.log(upper / lower)

        self.assertGreater(width("dgx-b200"), 2 * width())
        self.assertGreater(width(fabric={"kind": "roce"}), 2 * width())

    def test_the_fit_gives_the_built_in_values(self):
        for part in ("data", "docs", "measurements/experts"):
            (self.folder / part).mkdir(parents=True)
        for name in (MEASURED, "docs/experts.md"):
            shutil.copy(ROOT / name, self.folder / name)
        self.output("--root", self.folder, program=ROOT / "tools/refit_experts.py")
        fitted, built_in = (
            json.loads((root / "data/experts-profile.json").read_text())["parameters"]
            for root in (self.folder, ROOT)
        )
        self.assertEqual(fitted.keys(), built_in.keys())
        for name, entry in built_in.items():
            self.assertAlmostEqual(fitted[name]["value"] / entry["value"], 1, delta=0.05, msg=name)


class CommandsTest(ExpertsCase):
    def test_each_number_of_tokens_gives_a_row(self):
        file = self.scenario(job("low_latency", [8, 128]))
        rows = self.result("simulate", file)["results"]
        self.assertEqual([(row["tokens"], row["bytes"]) for row in rows], [(8, 114688), (128, 1835008)])
        self.assertEqual(self.result("simulate", file, "--tokens", 128)["results"], rows[1:])
        self.assertRegex(self.output("simulate", file, "combine"), r"combine on 32 ranks(.|\n)*\n +128 ")
        self.assertIn("tokens,mode", self.output("simulate", file, "--format", "csv"))

    def test_a_suggestion_is_a_scenario_that_gives_its_figure(self):
        result = self.explained(job("low_latency", [8, 4096]))
        best = next(each for each in result["suggestions"] if each["change"] == "use the throughput mode")
        (row,) = self.result("simulate", self.file_with("best.json", best["scenario"]))["results"]
        self.assertEqual((row["tokens"], row["busbw_GBps"]), (4096, best["busbw_GBps"]))

    def test_the_low_latency_mode_is_not_for_many_tokens(self):
        for tokens, warns in ((128, False), (4096, True)):
            result = self.result("simulate", self.scenario(job("low_latency", tokens)))
            self.assertEqual("size-above-memory" in codes(result), warns)
        self.assertNotIn(
            "use the low_latency", json.dumps(self.explained(job("throughput"), 16, "gb200-nvl72"))
        )

    def test_modes_are_not_compared_where_the_exchange_of_counts_decides(self):
        for mode in MODES:
            result = self.explained(job(mode, 16), 8)
            self.assertNotRegex(json.dumps(result), r"use the \w+ mode")
            self.assertEqual("experts-few-tokens" in codes(result), mode == "throughput")

    def test_every_command_warns_of_the_wrong_mode(self):
        for each, code in (
            (job("low_latency"), "size-above-memory"),
            (job("throughput", 16), "experts-few-tokens"),
        ):
            system = self.scenario(each, hosts="gpu[1-4]")
            jobs = self.file_with("jobs.json", {"jobs": [{"hosts": "gpu[1-2]", "job": each}]})
            study = self.file_with(
                "study.json", {"base": "moe.json", "vary": NODE_COUNTS, "measure": {"a": {}}}
            )
            for arguments in (("share", system, jobs), ("place", system, "--nodes", 2), ("study", study)):
                self.assertIn(code, codes(self.result(*arguments)), arguments[0])

    def test_notes_on_nccls_algorithms_are_only_for_its_collectives(self):
        tokens = job("throughput") | {"env": {"NCCL_COLLNET_ENABLE": "1"}}
        for preset, nodes, code in (
            ("rtx-pro-6000-x8", 1, "no-ring-found"),
            ("aws-p5", 2, "aws-plugin"),
            ("dgx-h100", 2, "sharp-unused"),
            ("dgx-h100", 2, "default-release"),
        ):
            file = self.scenario(tokens, nodes, preset)
            for command in ("simulate", "explain"):
                self.assertNotIn(code, codes(self.result(command, file)))
            study = {"base": "moe.json", "vary": NODE_COUNTS, "measure": {"a": {"collective": "all_reduce"}}}
            self.assertIn(code, codes(self.result("study", self.file_with("study.json", study))))

    def test_the_report_speaks_of_tokens(self):
        self.output("explain", self.scenario(job("throughput")), "--report", self.folder / "why.html")
        self.assertIn("dispatch of 4096 tokens", (self.folder / "why.html").read_text())

    def test_a_study_places_nics_beside_the_gpus_that_lack_one(self):
        sockets = [[{"switch": ["gpu0", "gpu1", "nic0"]}], [{"switch": ["gpu2", "gpu3", {"slot": "bare"}]}]]
        base = {"node": {"gpu": "h100-pcie", "sockets": sockets}, "nodes": 8, "job": job("low_latency")}
        study = {
            "base": base,
            "vary": {"nics": {"place": {"speed": "400Gb/s"}, "count": [0, 1], "slots": ["bare"]}},
            "measure": {"back": {"collective": "combine", "tokens": 128}},
        }
        file = self.file_with("study.json", study)
        best, worst = (row["measures"]["back"] for row in self.result("study", file)["rows"])
        self.assertEqual((best["collective"], best["tokens"]), ("combine", 128))
        self.assertGreater(worst["time_us"], 1.5 * best["time_us"])
        self.assertIn("combine of 128 tokens", self.output("study", file))

    def test_jobs_slow_each_other_where_they_share_uplinks(self):
        for control in (True, False):
            fabric = {"oversubscription": 4, "nodes_per_leaf": 4, "congestion_control": control}
            system = self.scenario({}, 8, hosts="gpu[1-8]", fabric=fabric)
            for hosts, least, most in (
                (("[1-4]", "[5-8]"), 1, 1.01),
                (("[1,2,5,6]", "[3,4,7,8]"), 1.2, 2.05),
            ):
                jobs = [{"hosts": "gpu" + each, "job": job("throughput")} for each in hosts]
                for each in self.result("share", system, self.file_with("jobs.json", {"jobs": jobs}))["jobs"]:
                    self.assertTrue(least <= each["slowdown"] < most, each)

    def test_place_keeps_the_job_on_one_leaf(self):
        fabric = {"oversubscription": 4, "nodes_per_leaf": 4}
        system = self.scenario(job("throughput"), 12, hosts="gpu[01-12]", fabric=fabric)
        self.assertEqual(
            self.result("place", system, "--free", "gpu[03-10]", "--nodes", 4)["hosts"], "gpu[05-08]"
        )


class RefusalTest(ExpertsCase):
    def test_commands_about_nccl_refuse(self):
        file = self.scenario(job("throughput"))
        log = self.file_with("run.log", self.output("simulate", "dgx-h100", "--nodes", 4, "--size", "1G"))
        for command, *more in (
            ["plan"],
            ["tune"],
            ["compare", log],
            ["simulate", "--trace", self.folder / "t.json"],
        ):
            self.assert_refused([command, file, *more], "dispatch is sent by DeepEP's kernels")
        self.assert_refused(["simulate", file, "--size", "1M"], "--tokens")
        self.assert_refused(["simulate", file, "alltoall", "--tokens", 8], "only dispatch and combine")

    def test_bad_experts_are_named(self):
        self.assert_refused(["simulate", "dgx-h100", "combine"], "job.experts")
        for experts, *mentions in (
            ({"top_k": 16, "count": 8}, "/job/experts/top_k"),
            ({"tokens": 0}, "/job/experts/tokens"),
            ({"tokens": None}, '"tokens" is missing'),
            ({"mode": "fast"}, "/job/experts/mode", "throughput"),
            ({"skew": 0.5}, "/job/experts/skew"),
            ({"skew": 33}, "at most 32 times"),
            ({"count": 32, "top_k": 9, "node_limit": 1}, "a node holds 8 experts"),
            ({"dispatch_bits": 12}, "8 or 16"),
        ):
            bad = {"collective": "dispatch", "experts": job("throughput")["experts"] | experts}
            self.assert_refused(["simulate", self.scenario(bad)], *mentions)

    def test_a_measure_of_tokens_needs_their_collective(self):
        self.scenario(job("throughput", collective="alltoall"))
        study = {"base": "moe.json", "vary": NODE_COUNTS, "measure": {"a": {"tokens": 8}}}
        self.assertIn("alltoall has no tokens", self.output("study", self.file_with("study.json", study)))

    def test_a_gpu_cannot_post_to_a_socket(self):
        self.assert_refused(["simulate", self.scenario(job("low_latency"), fabric={"kind": "tcp"})], "RDMA")
