"""collsim tune, with its file read by the plugin that it names, and as NCCL's example plugin reads it."""

import ctypes
import os
import re
from unittest import mock

from tests.support.program import ProgramTest

COLLECTIVES = ("allreduce", "allgather", "reducescatter", "broadcast", "reduce")
ALGORITHMS = {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"}
JOB = ("dgx-h100", "--nodes", 2, "-b", "4K", "-e", "16M")


def plain(name):
    return name.lower().replace("_", "")


def answer(rows, collective, size, nodes=2, ranks=16, available=ALGORITHMS):
    """The algorithm, protocol and channels of the first row that fits."""
    for name, least, most, algorithm, protocol, channels, row_nodes, row_ranks in rows:
        fits = name == plain(collective) and int(least) <= size <= int(most) and algorithm in available
        if fits and int(row_nodes) in (-1, nodes) and int(row_ranks) in (-1, ranks):
            return plain(algorithm), protocol, int(channels)
    return None


class TuneTest(ProgramTest):
    def tuned(self, *arguments):
        file = self.folder / "tuner.conf"
        result = self.result("tune", *arguments, "--output", file)
        lines = file.read_text().splitlines()
        self.assertLess(max(map(len, lines)), 255)
        return result, [line.split(",") for line in lines if not line.startswith("#")]

    def test_the_named_plugin_applies_the_rules_and_nothing_else(self):
        result, _ = self.tuned(*JOB, "--collective", "all_gather")
        path = result["env"]["NCCL_TUNER_PLUGIN"]
        needed = re.findall(r"NEEDED.*\[(.*)]", self.output("--dynamic", path, program="readelf"))
        self.assertEqual(needed, ["libc.so.6"])
        _, start, advise, end = (ctypes.c_void_p * 4).in_dll(ctypes.CDLL(path), "ncclTunerPlugin_v4")
        function, size_t = ctypes.CFUNCTYPE(ctypes.c_int), ctypes.c_size_t
        context, silence = ctypes.c_void_p(), function(lambda: 0)
        with mock.patch.dict(os.environ, result["env"]):
            self.assertEqual(function(start)(size_t(16), size_t(2), silence, ctypes.byref(context)), 0)
        self.assertEqual({size["gain"] > 0 for size in result["sizes"]}, {False, True})
        for size in result["sizes"]:
            costs, channels = (ctypes.c_float * 21)(*[50] * 21), ctypes.c_int()
            function(advise)(context, 2, size_t(size["bytes"]), 1, costs, 7, 3, 0, ctypes.byref(channels))
            self.assertEqual((min(costs) < 50, channels.value > 0), (size["gain"] > 0,) * 2, size)
        function(end)(context)
        self.assertIn(
            f"NCCL_TUNER_PLUGIN={path}\n",
            self.output("tune", *JOB[:3], "--size", "1M", "--output", self.folder / "a"),
        )

    def test_no_call_falls_to_one_channel_in_the_example_plugin(self):
        _, rows = self.tuned(*JOB, "--collective", "all_gather")
        self.assertLessEqual({row[3] for row in rows}, ALGORITHMS)
        self.assertLessEqual({row[4] for row in rows}, {"ll", "ll128", "simple"})
        self.assertGreaterEqual(min(int(row[5]) for row in rows), 0)
        edges = {int(row[column]) + step for row in rows for column in (1, 2) for step in (-1, 0, 1)}
        for collective in COLLECTIVES:
            for size in sorted(edge for edge in edges | {1 << 40} if 0 <= edge <= 1 << 40):
                self.assertIsNotNone(answer(rows, collective, size))
                self.assertEqual(answer(rows, collective, size, 1, 4, {"ring"})[::2], ("ring", 0))

    def test_the_file_holds_the_rules_and_elsewhere_nccls_own_choice(self):
        result, rows = self.tuned(*JOB)
        self.assertTrue(result["rules"])
        for rule in result["rules"]:
            expected = (plain(rule["algorithm"]), plain(rule["protocol"]), rule["channels"])
            for size in (rule["min_bytes"], rule["max_bytes"]):
                self.assertEqual(answer(rows, rule["collective"], size), expected)
            self.assertGreater(rule["gain"], 0.03)
        for size in (size for size in result["sizes"] if size["gain"] == 0):
            expected = (plain(size["nccl_algorithm"]), plain(size["nccl_protocol"]), 0)
            self.assertEqual(answer(rows, size["collective"], size["bytes"]), expected)

    def test_a_rule_ends_where_nccl_already_picks_the_same(self):
        result, _ = self.tuned(*JOB)
        for rule in result["rules"]:
            for size in (rule["min_bytes"], rule["max_bytes"]):
                job = ("--collective", rule["collective"], "--set", f"/job/sizes=[{size}]")
                [own] = self.result("simulate", *JOB[:3], *job)["results"]
                keys = ("algorithm", "protocol", "channels")
                self.assertNotEqual([own[key] for key in keys], [rule[key] for key in keys])

    def test_a_gain_is_over_what_simulate_prints(self):
        result, _ = self.tuned(*JOB)
        alike = [size for size in result["sizes"] if size["gain"] > 0]
        best = max(alike, key=lambda size: size["gain"])
        job = ("simulate", *JOB[:3], "--collective", best["collective"], "--size", best["bytes"])
        self.assertAlmostEqual(self.result(*job)["results"][0]["time_us"] / best["nccl_time_us"], 1, places=3)
        self.assertAlmostEqual(best["nccl_time_us"] / best["time_us"] - 1, best["gain"], places=3)

    def test_the_users_settings_bound_the_search(self):
        _, rows = self.tuned(*JOB, "--env", "NCCL_PROTO=Simple", "--env", "NCCL_MAX_NCHANNELS=4")
        rules = [row for row in rows if row[7] != "-1"]
        self.assertTrue(all(row[4] == "simple" for row in rules))
        self.assertTrue(all(int(row[5]) <= 4 for row in rules if row[3] in ("ring", "tree")))
        self.assertEqual(answer(rows, "allreduce", 8)[1], "simple")

    def test_what_cannot_be_tuned_is_refused_and_no_other_file_is_replaced(self):
        self.assert_refused(["tune", "dgx-h100", "--collective", "alltoall"], "a tuner cannot change")
        self.assert_refused(["tune", "dgx-h100", "--devices", "0"], "single rank")
        self.assert_refused(["tune", "dgx-h100", "-b", "1M", "-e", "1G", "-i", "1M"], "at most 256 sizes")
        mine = self.file_with("mine.conf", "allreduce,0,1024,tree,ll,1,-1,-1\n")
        self.assert_refused(["tune", *JOB, "--output", mine], "is not a tuner file")

    def test_the_plugins_limits_get_warnings(self):
        result = self.result(
            "tune", "dgx-h100", "--size", "1M", "--nccl", "2.21", "--set", "/fabric/kind=efa", "--nodes", 2
        )
        self.assertLessEqual(
            {"tuner-displaces-aws", "tuner-release"}, {note["code"] for note in result["notes"]}
        )

    def test_the_file_keeps_the_choices_of_the_tuner_that_it_displaces(self):
        file = self.folder / "aws.conf"
        self.result(
            "tune", "aws-p5", "--nodes", 4, "--collective", "all_reduce", "--size", "1M", "--output", file
        )
        self.assertIn("allreduce,0,37748736,tree,ll128,0,4,32\n", file.read_text())

    def test_the_file_keeps_the_channels_that_aws_sets_on_b200(self):
        job = ("dgx-b200", "--set", "/fabric/kind=efa", "--nodes", 4, "--devices", 0, "--size", "1M")
        _, rows = self.tuned(*job, "--collective", "all_gather", "--engine", "fast")
        self.assertIn("1", {row[5] for row in rows if row[3] == "pat" and row[7] == "4"})
        self.assertEqual({row[5] for row in rows if row[7] == "-1"}, {"0"})

    def test_a_tuner_that_is_off_is_not_displaced(self):
        off = ("--env", "OFI_NCCL_TUNER_TYPE=Internal")
        result = self.result("tune", "aws-p5", "--nodes", 2, "--collective", "reduce", "--size", "1M", *off)
        self.assertNotIn("tuner-displaces-aws", {note["code"] for note in result["notes"]})

    def test_a_rule_for_sharp_leaves_the_channels_to_nccl(self):
        """On a slow network, SHARP's single trip gains."""
        slow = self.file_with("slow.json", '{"version": 1, "parameters": {"infiniband.latency": 30}}')
        thin = ("--set", "/fabric/nodes_per_leaf=1", "--set", "/fabric/oversubscription=16")
        job = ("dgx-a100", "--nodes", 4, *thin, "--sharp", "--size", "4K", "--engine", "fast")
        _, rows = self.tuned(*job, "--profile", slow)
        channels = {row[5] for row in rows if row[3].startswith("collnet") and row[7] != "-1"}
        self.assertEqual(channels, {"0"})

    def test_no_rule_crowds_a_gpu_that_ranks_share(self):
        job = ("dgx-h100", "--devices", 0, "--nccl", "2.30", "-G", 1, "-b", "8K", "-e", "4M")
        for ranks in (2, 8):
            shared = ("--set", f"/job/ranks_per_gpu={ranks}", "--set", f"/job/threads_per_process={ranks}")
            result = self.result("tune", *job, *shared, "--env", f"NCCL_MAX_NCHANNELS={128 // ranks}")
            self.assertIn("blocks-crowd-gpu", {note["code"] for note in result["notes"]})
            self.assertEqual(max(rule["channels"] for rule in result["rules"]) * ranks, 120)
