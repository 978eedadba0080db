"""`compare` judges a run by what NCCL logged of it, and names what that gives away."""

import json

from tests.support.nccl_logs import log_text
from tests.support.program import ProgramTest, run

FAST = ["--engine", "fast"]
LARGE = ["-b", "1G", "-e", "4G"]
PCIE = "rtx-pro-6000-x8"


class LogTest(ProgramTest):
    def rows(self, system, *flags, sizes=LARGE):
        return self.result("simulate", system, *sizes, *flags, *FAST)["results"]

    def judged(
        self, system, rows, *info, nodes=1, gpus=8, slowdown=1.0, flags=(), edit=str, test="all_reduce"
    ):
        head, table = log_text(test, ["a", "b", "c", "d"][:nodes], gpus, rows, slowdown).split(
            "\n# Rank 0", 1
        )
        log = self.folder / "run.log"
        log.write_text(
            edit("\n".join([head, *(f"a:1:1 [0] NCCL INFO {line}" for line in info), "# Rank 0" + table]))
        )
        return json.loads(run("compare", system, log, *flags, *FAST, "--format", "json").stdout)

    def assert_says(self, result, verdict, words):
        self.assertEqual(result["verdict"], verdict)
        self.assertIn(words, " ".join(result["findings"]))

    def test_the_logged_algorithm_counts_in_every_release_s_words(self):
        rows = self.rows("dgx-a100", "--env", "NCCL_ALGO=Tree", "--env", "NCCL_PROTO=LL")
        self.assertEqual(self.judged("dgx-a100", rows)["verdict"], "degraded")
        for form in (
            "{} Bytes -> Algo 0 proto 0 time 6.6",
            "AllReduce: {} Bytes -> Algo TREE proto LL channel",
        ):
            lines = [form.format(row["bytes"]) for row in rows]
            self.assert_says(self.judged("dgx-a100", rows, *lines), "healthy", "NCCL logged Tree with LL")
        self.assertEqual(self.judged("dgx-a100", rows, *lines, flags=["--pass-marks"])["verdict"], "degraded")

    def test_a_gather_s_logged_size_is_one_rank_s_part(self):
        rows = self.rows("dgx-a100", "--collective", "all_gather", "--env", "NCCL_PROTO=LL")
        lines = [f"AllGather: {row['bytes'] // 8} Bytes -> Algo RING proto LL channel" for row in rows]
        result = self.judged("dgx-a100", rows, *lines, test="all_gather")
        self.assertEqual([row["protocol"] for row in result["runs"][0]["rows"]], ["LL"] * 3)

    def test_ring_for_lack_of_nvls_is_no_excuse(self):
        rows = self.rows("dgx-h100", "--env", "NCCL_ALGO=Ring")
        lines = [f"AllReduce: {row['bytes']} Bytes -> Algo RING proto SIMPLE channel" for row in rows]
        result = self.judged("dgx-h100", rows, *lines, "24 coll channels, 0 nvls channels, 32 p2p channels")
        self.assert_says(result, "degraded", "NCCL had no NVLS")

    def test_a_logged_ring_that_crosses_the_sockets_often_is_predicted_so(self):
        rows = self.rows(PCIE)
        plain, crossing = (
            self.judged(PCIE, rows, f"Channel 00/01 : {order}")["runs"][0]["rows"][-1]["predicted_busbw_GBps"]
            for order in ("0 1 2 3 4 5 6 7", "0 4 1 5 2 6 3 7")
        )
        self.assertAlmostEqual(plain / rows[-1]["busbw_GBps"], 1, delta=0.05)
        self.assertLess(crossing, 0.8 * plain)

    def test_a_forgotten_variable_is_named_and_lowers_no_pass_mark(self):
        rows = self.rows("dgx-a100", "--env", "NCCL_P2P_DISABLE=1")
        lines = ["NCCL_P2P_DISABLE set by environment to 1.", "NCCL_IB_TIMEOUT set by environment to 22."]
        self.assert_says(self.judged("dgx-a100", rows, *lines), "inconclusive", ": NCCL_P2P_DISABLE=1 holds")
        result = self.judged("dgx-a100", rows, *lines, "NCCL_P2P_LEVEL set by environment to LOC")
        self.assert_says(result, "inconclusive", ": NCCL_P2P_DISABLE=1 and NCCL_P2P_LEVEL=LOC hold")
        self.assertEqual(self.judged("dgx-a100", rows, *lines, flags=["--pass-marks"])["verdict"], "degraded")
        meant = self.judged("dgx-a100", rows, *lines, flags=["--env", "NCCL_P2P_DISABLE=1"])
        self.assertEqual((meant["verdict"], len(meant["findings"])), ("healthy", 1))

    def test_only_the_plan_s_own_variables_lower_a_pass_mark(self):
        for setting, verdict in (
            ("NCCL_IB_DISABLE=1", "degraded"),
            ("NCCL_IB_HCA=mlx5_0", "degraded"),
            ("NCCL_PROTO=LL", "degraded"),
            ("NCCL_PXN_DISABLE=1", "healthy"),
        ):
            result = self.judged(
                "dgx-a100",
                self.rows("dgx-a100", "--nodes", 2, "--env", setting),
                nodes=2,
                flags=["--pass-marks"],
                edit=f"mpirun -x {setting} all_reduce_perf\n".__add__,
            )
            self.assertEqual(result["verdict"], verdict, setting)

    def test_a_second_file_of_the_run_excuses_no_forgotten_variable(self):
        info = self.folder / "nccl.log"
        info.write_text("a:1:1 [0] NCCL INFO Channel 00/01 : 0 1 2 3 4 5 6 7\n")
        rows = self.rows("dgx-a100", "--env", "NCCL_P2P_DISABLE=1")
        result = self.judged("dgx-a100", rows, "NCCL_P2P_DISABLE set by environment to 1.", flags=[info])
        self.assertEqual(result["verdict"], "inconclusive")

    def test_the_logged_ring_order_is_no_variable_to_the_user(self):
        order = "0 4 1 5 2 6 3 7"
        result = self.judged(PCIE, self.rows(PCIE), f"Channel 00/01 : {order}", slowdown=8)
        self.assertNotIn(order, json.dumps(result))
        self.assertEqual(self.rows(PCIE, "--set", f"/job/env/logged ring order={order}"), self.rows(PCIE))

    def test_a_rank_on_the_wrong_socket_is_the_first_cause(self):
        for form, near, far in (
            ("Affinity for GPU {} is {}. (GPU affinity = 0-63)", "0-31", "32-63"),
            ("Setting affinity for GPU {} to {}", "ffffffff", "ffffffff,00000000"),
        ):
            lines = [form.format(gpu, near if gpu < 4 or gpu == 6 else far) for gpu in range(8)]
            result = self.judged(PCIE, self.rows(PCIE), *lines, slowdown=1.4)
            self.assert_says(result, "degraded", "the threads of gpu6 run on the other socket")
            self.assertEqual(result["causes"][0]["code"], "cpu-affinity")

    def test_a_search_that_found_no_ring_is_the_cause_and_no_host_is(self):
        line = "Could not find a path for pattern 4, falling back to simple order"
        result = self.judged(PCIE, self.rows(PCIE), line, slowdown=100)
        self.assert_says(result, "degraded", "NCCL_P2P_LEVEL=SYS")
        self.assertEqual((result["causes"][0]["code"], result["suspect_hosts"]), ("no-ring", []))
        self.assertLess(result["causes"][0]["likelihood"], 0.99)

    def test_a_log_without_times_gives_away_as_much_and_serves_the_run_beside_it(self):
        rows = self.rows(PCIE, "--env", "NCCL_PROTO=LL")
        lines = [
            "NCCL_MAX_NCHANNELS set by environment to 1.",
            "Could not find a path for pattern 4, falling",
        ]
        lines += [f"AllReduce: {row['bytes']} Bytes -> Algo RING proto LL channel" for row in rows]
        info = self.folder / "nccl.log"
        info.write_text("".join(f"a:1:1 [0] NCCL INFO {line}\n" for line in lines))
        alone = self.result("compare", "dgx-a100", info, *FAST)
        self.assert_says(alone, "inconclusive", "NCCL_MAX_NCHANNELS=1 holds")
        self.assert_says(alone, "inconclusive", "found no ring")
        self.assertEqual(self.judged(PCIE, rows, flags=[info])["runs"][0]["rows"][0]["protocol"], "LL")

    def test_gdr_and_the_release_stay_among_the_causes(self):
        for slowdown in (1.4, 8):
            result = self.judged("dgx-h100", self.rows("dgx-h100", "--nodes", 2), nodes=2, slowdown=slowdown)
            self.assertLessEqual({"gdr-off", "release"}, {cause["code"] for cause in result["causes"]})

    def test_wrong_values_point_to_ll128_only_in_its_sizes(self):
        rows = self.rows("dgx-a100", sizes=["-b", "1K", "-e", "4G"])
        for protocol, words in (("LL128", "NCCL_PROTO=^LL128"), ("Simple", "Xid")):
            sizes = tuple(f"{row['bytes']} " for row in rows if row["protocol"] == protocol)

            def spoil(text, sizes=sizes):
                return "\n".join(
                    line[:-1] + "7" if line.startswith(sizes) else line for line in text.split("\n")
                )

            self.assert_says(self.judged("dgx-a100", rows, edit=spoil), "degraded", words)

    def test_a_job_on_two_models_is_judged_by_the_slower(self):
        def name_gpus(text):
            return text.replace("[0x10]", "[0x10] NVIDIA H100 80GB HBM3").replace(
                "[0x11]", "[0x11] NVIDIA H800"
            )

        rows = self.rows("dgx-h100", "--devices", "0,1", "--gpu", "h800")
        self.assertEqual(self.judged("dgx-h100", rows, gpus=2)["verdict"], "degraded")
        self.assertAlmostEqual(
            self.judged("dgx-h100", rows, gpus=2, edit=name_gpus)["runs"][0]["busbw_ratio"], 1, 2
        )
        marked = self.judged("dgx-h100", rows, gpus=2, edit=name_gpus, flags=["--pass-marks"])
        self.assert_says(marked, "degraded", "lists h800 among its GPUs")

    def test_one_row_within_the_model_s_error_fails_no_run(self):
        rows = self.rows("gh200-quad", "--nodes", 2, sizes=["-b", "32M", "-e", "128M"])

        def verdict(last_ratio, others_ratio=1.0):
            scaled = [
                {"bytes": row["bytes"], "time_us": row["time_us"] / ratio}
                | {key: row[key] * ratio for key in ("algbw_GBps", "busbw_GBps")}
                for row, ratio in zip(rows, (others_ratio, others_ratio, last_ratio), strict=True)
            ]
            return self.judged("gh200-quad", scaled, nodes=2, gpus=4)["verdict"]

        self.assertEqual(
            [verdict(0.78), verdict(0.5), verdict(0.78, 0.5)], ["healthy", "degraded", "degraded"]
        )

    def test_the_log_proves_sharp_and_no_rate_does(self):
        rows = self.rows("dgx-h100", "--nodes", 4, "--sharp")
        ring = [f"AllReduce: {row['bytes']} Bytes -> Algo RING proto SIMPLE channel" for row in rows]
        for lines, verdict in (
            ([], "inconclusive"),
            (["CollNet 00/0 : 8 [receive] via COLLNET/SHARP/0/GDRDMA"], "healthy"),
            (["NCCL_ALGO set by environment to NVLS"], "healthy"),
            (ring, "degraded"),
            (["Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA"], "degraded"),
        ):
            result = self.judged("dgx-h100", rows, *lines, nodes=4, flags=["--sharp", "--pass-marks"])
            self.assertEqual(result["verdict"], verdict, lines)
