"""collsim tune, read as NCCL's example plugin reads its file."""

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

    def test_no_call_falls_to_one_channel(self):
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
        mine = self.folder / "mine.conf"
        mine.write_text("allreduce,0,1024,tree,ll,1,-1,-1\n")
        self.assert_refused(["tune", *JOB, "--output", mine], "is not a tuner file")

    def test_the_plugins_limits_get_warnings(self):
        result = self.result("tune", "dgx-h100", "--size", "1M", "-g", 8, "--nccl", "2.21")
        self.assertLessEqual({"tuner-threads", "tuner-release"}, {note["code"] for note in result["notes"]})

    def test_no_rule_crowds_a_gpu_that_ranks_share(self):
        job = ("dgx-h100", "--devices", 0, "--nccl", "2.30", "-G", 1, "-b", "8K", "-e", "4M")
        for ranks in (2, 8):
            shared = ("--set", f"/job/ranks_per_gpu={ranks}", "--set", f"/job/threads_per_process={ranks}")
            result = self.result("tune", *job, *shared, "--env", f"NCCL_MAX_NCHANNELS={128 // ranks}")
            self.assertIn("blocks-crowd-gpu", {note["code"] for note in result["notes"]})
            self.assertEqual(max(rule["channels"] for rule in result["rules"]) * ranks, 120)
