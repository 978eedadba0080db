"""What `study` recommends, and what `explain` and `simulate` advise."""

import itertools
import random

from tests.support.program import ProgramTest

SHARP = {
    "set": ["/fabric/sharp", "/job/env/NCCL_COLLNET_ENABLE"],
    "values": [[False, "0"], [True, "1"]],
    "labels": ["off", "on"],
}


def nics(*counts, **card):
    return {"place": card, "count": list(counts), "slots": ["nic*"]}


def axis(pointer, *values, **more):
    return {"set": pointer, "values": list(values)} | more


class AdviceTest(ProgramTest):
    def study_file(self, preset, nodes, vary, measure=None, **more):
        base = {"node": {"preset": preset}, "nodes": nodes}
        return self.file_with(
            "study.json", {"base": base, "vary": vary, "measure": measure or {"ar": {}}} | more
        )

    def study(self, *arguments, **keywords):
        return self.result("study", self.study_file(*arguments, **keywords))


class TuningTest(AdviceTest):
    def test_eight_nics_beat_seven_with_the_variable_that_is_named(self):
        result = self.study("dgx-h100", 4, {"nics": nics(7, 8, cost=2000)})
        best, second = result["rows"]
        self.assertEqual((len(best["settings"]["nics"]), best["rank"], second["rank"]), (8, 1, 2))
        self.assertEqual(list(best["tuning"]), ["NCCL_MIN_NCHANNELS"])
        self.assertEqual(result["nccl_conf"], [f"{name}={value}" for name, value in best["tuning"].items()])
        [tuned] = self.result("simulate", self.file_with("best.json", best["scenario"]))["results"]
        [plain] = self.result("simulate", "dgx-h100", "--nodes", 4, "--size", "1G")["results"]
        self.assertEqual(tuned["busbw_GBps"], best["busbw_GBps"]["ar"])
        self.assertEqual(plain["busbw_GBps"], best["untuned_busbw_GBps"]["ar"])

    def test_a_study_may_rank_by_the_defaults_or_decide_on_a_variable(self):
        for row in self.study("dgx-h100", 4, {"nics": nics(7, 8)}, tune=False)["rows"]:
            self.assertEqual((row["tuning"], row["busbw_GBps"]), ({}, row["untuned_busbw_GBps"]))
        rows = self.study("dgx-h100", 4, {"blocks": axis("/job/env/NCCL_MIN_CTAS", None, "8")})["rows"]
        self.assertEqual([row["tuning"] for row in rows], [{}, {}])

    def test_more_or_faster_hardware_is_never_slower_or_ranked_lower(self):
        draw = random.Random(23)
        presets = {
            "dgx-h100": 8,
            "dgx-a100": 8,
            "dgx-b200": 8,
            "l40s-x8": 4,
            "rtx-pro-6000-x8-switched": 4,
            "gh200-quad": 4,
        }
        for preset, most in [*presets.items()] * 2:
            collective = draw.choice(["all_reduce", "all_gather", "alltoall", "broadcast"])
            counts = sorted({draw.randint(1, most), max(1, most - 1), most})
            speeds = sorted(draw.sample([100, 200, 400, 800], 2))
            cards = [{"speed": f"{speed}Gb/s"} for speed in speeds]
            vary = {"nics": {"place": cards, "count": counts, "slots": ["nic*"]}}
            measure = {"m": {"collective": collective, "size": draw.choice(["256M", "2G"])}}
            rows = self.study(preset, draw.choice([2, 3, 4]), vary, measure, confirm=2)["rows"]
            for more, less in itertools.permutations(rows, 2):
                one, other = more["settings"], less["settings"]
                if set(one["nics"]) >= set(other["nics"]) and one["nics.speed"] >= other["nics.speed"]:
                    with self.subTest(preset=preset, collective=collective, more=one, less=other):
                        self.assertLessEqual(more["rank"], less["rank"])
                        self.assertGreater(more["busbw_GBps"]["m"], 0.95 * less["busbw_GBps"]["m"])

    def test_a_leader_is_as_fast_as_the_best_of_its_mirror_images(self):
        vary, measure = {"nics": nics(3)}, {"a2a": {"collective": "alltoall", "size": "64M"}}
        merged = self.study("dgx-a100", 2, vary, measure)["rows"][0]
        every = self.study("dgx-a100", 2, vary, measure, symmetry=False, confirm=1)["rows"]
        self.assertGreater(merged["busbw_GBps"]["a2a"], 0.98 * max(row["busbw_GBps"]["a2a"] for row in every))
        self.assertLessEqual(merged["slowest_mirror"], 1)

    def test_blocks_beside_listed_compute_are_not_taken_for_free(self):
        def tuning(overlap):
            call = {
                "name": "grads",
                "group": "dp",
                "collective": "all_reduce",
                "size": "4G",
                "overlap": overlap,
            }
            workload = {"parallel": {"dp": 32}, "compute_ms": 5, "ops": [call]}
            return self.study("dgx-h100", 4, {"nics": nics(8)}, {"step": {"workload": workload}})["rows"][0][
                "tuning"
            ]

        self.assertIn("NCCL_MIN_NCHANNELS", tuning(0))
        self.assertEqual(tuning(0.5), {})


class DecisionTest(AdviceTest):
    def test_a_large_gain_wins_though_it_is_not_sure(self):
        result = self.study("dgx-h100", 32, {"sharp": SHARP | {"costs": [0, 500]}})
        self.assertEqual(result["rows"][0]["settings"], {"sharp": "on"})
        self.assertRegex(result["recommendation"], r"^Choose SHARP: ")
        self.assertRegex(
            result["reasons"][0], r"\d+% faster than with no SHARP, for 500 a node; .*clusters would gain"
        )

    def test_a_small_gain_is_not_paid_for_and_the_table_says_why(self):
        result = self.study(
            "dgx-a100", 4, {"speed": axis("/node/nic_speed", "200Gb/s", "400Gb/s", costs=[1, 2])}
        )
        self.assertEqual(result["rows"][0]["settings"], {"speed": "200Gb/s"})
        self.assertEqual(result["axes"]["speed"][1]["remark"], "a gen4 x16 slot carries half of this NIC")

    def test_a_spine_that_is_never_crossed_buys_nothing(self):
        result = self.study("dgx-a100", 8, {"thin": axis("/fabric/oversubscription", 1, 2, costs=[9, 5])})
        self.assertIn("Choose a spine that is oversubscribed 2:1: ", result["recommendation"])
        self.assertEqual(result["axes"]["thin"][1]["remark"], "these measures never cross the spine")

    def test_a_choice_is_not_blamed_for_another_axis(self):
        speed = axis("/node/nic_speed", "400Gb/s", "800Gb/s", costs=[1, 2])
        off, on = self.study("dgx-b200", 32, {"speed": speed, "sharp": SHARP}, {"ar": {}}, tolerance=0.1)[
            "axes"
        ]["sharp"]
        self.assertIn("400Gb/s", off["design"])
        self.assertEqual(on["remark"], "with speed at 800Gb/s")

    def test_a_design_that_is_better_in_another_measure_ranks_higher(self):
        measures = {"ar": {}, "a2a": {"collective": "alltoall", "size": "256M"}}
        rows = self.study("l40s-x8", 4, {"nics": nics(1, 2, 4)}, measures, tune=False, confirm=1)["rows"]
        outclassed = [
            (better["rank"], worse["rank"])
            for better, worse in itertools.permutations(rows, 2)
            if better["busbw_GBps"]["ar"] > 0.99 * worse["busbw_GBps"]["ar"]
            and better["busbw_GBps"]["a2a"] > 1.1 * worse["busbw_GBps"]["a2a"]
        ]
        self.assertTrue(outclassed)
        self.assertTrue(all(better < worse for better, worse in outclassed), outclassed)

    def test_a_measure_over_sizes_and_nodes_is_their_geometric_mean(self):
        measure = {"size": {"min": "16M", "max": "256M", "factor": 16}, "nodes": [2, 4]}
        result = self.study("dgx-a100", 4, {"nics": nics(8)}, {"ar": measure}, tune=False)
        product = 1
        for nodes, size in itertools.product([2, 4], ["16M", "256M"]):
            product *= self.result("simulate", "dgx-a100", "--nodes", nodes, "--size", size)["results"][0][
                "busbw_GBps"
            ]
        self.assertAlmostEqual(result["rows"][0]["busbw_GBps"]["ar"], product**0.25, delta=0.01)
        self.assertIn("all_reduce of 16 MiB to 256 MiB on 2 and 4 nodes", result["recommendation"])

    def test_prices_follow_the_rate_and_a_missing_one_is_not_free(self):
        vary = {"speed": axis("/node/nic_speed", "100Gb/s", "200Gb/s", "400Gb/s")}
        rows = self.study("dgx-a100", 2, vary, prices={"nic": {"100Gb/s": 500, "200Gb/s": 900}})["rows"]
        self.assertEqual([row["cost"] for row in rows[:2]], [8 * 900, 8 * 500])
        self.assertIn("/prices/nic: there is no price for 400Gb/s", rows[2]["reason"])

    def test_the_terminal_folds_equal_rows(self):
        study = self.study_file("dgx-a100", 2, {"thin": axis("/fabric/oversubscription", 1, 2, 3)})
        rows = [
            self.output("study", study, *flags).split("\n\n")[0].splitlines()[1:]
            for flags in ([], ["--verbose"])
        ]
        self.assertEqual([len(each) for each in rows], [1, 3])
        self.assertIn(" +2 ", rows[0][0])


class IntervalTest(AdviceTest):
    def test_no_interval_passes_the_line_rate(self):
        for flags, most in [
            (("dgx-h100", "--nodes", 8, "--devices", 0, "--collective", "alltoall"), 50),
            (("dgx-a100", "--nodes", 8, "--collective", "all_gather"), 200),
            (("l40s-x8", "--collective", "all_gather"), 32),
        ]:
            [row] = self.result("simulate", *flags, "--size", "4G")["results"]
            self.assertLessEqual(row["busbw_GBps"], row["interval_busbw_GBps"][1])
            self.assertLessEqual(row["interval_busbw_GBps"][1], most)

    def test_the_intervals_of_all_seeds_overlap_and_hold_most_draws(self):
        fabric = {"routing": "ecmp", "layout": "tor", "nodes_per_leaf": 1}
        system = self.file_with("system.json", {"node": {"preset": "dgx-a100"}, "nodes": 8, "fabric": fabric})
        flags = ("--collective", "all_gather", "--size", "1G", "--set")
        rows = [
            self.result("simulate", system, *flags, f"/fabric/seed={seed}")["results"][0]
            for seed in range(12)
        ]
        rates = [row["busbw_GBps"] for row in rows]
        self.assertGreater(max(rates), 1.15 * min(rates))
        for row in rows:
            low, high = row["interval_busbw_GBps"]
            self.assertGreaterEqual(sum(low <= rate <= high for rate in rates), 8)

    def test_every_command_gives_the_same_row(self):
        node = {"gpu": "l40s", "sockets": [["gpu0", "gpu1", "nic0"], ["gpu2", "gpu3"]]}
        for scenario in ({"node": node, "nodes": 2}, {"node": {"preset": "dgx-a100"}, "nodes": 4}):
            system = self.file_with("system.json", scenario)
            simulated = self.result("simulate", system, "--size", "1G")
            log = self.file_with("run.log", self.output("simulate", system, "--size", "1G"))
            study = {
                "base": scenario,
                "vary": {"n": axis("/job/iterations", 20)},
                "measure": {"ar": {}},
                "tune": False,
            }
            call = {"name": "c", "group": "dp", "collective": "all_reduce", "size": "1G"}
            workload = self.file_with(
                "workload.json", {"parallel": {"dp": simulated["ranks"]}, "ops": [call]}
            )
            step = self.result("step", system, workload)
            [compared] = self.result("compare", system, log)["runs"][0]["rows"]
            figures = {
                "explain": self.result("explain", system, "--size", "1G"),
                "study": self.result("study", self.file_with("study.json", study))["rows"][0]["measures"][
                    "ar"
                ],
                "step": {
                    "time_us": 1e3 * step["step_ms"],
                    "interval_us": [1e3 * end for end in step["interval_ms"]],
                },
            }
            [row] = simulated["results"]
            self.assertEqual(
                (compared["predicted_us"], compared["interval_busbw_GBps"]),
                (row["time_us"], row["interval_busbw_GBps"]),
            )
            for command, other in figures.items():
                ends = zip(
                    [row["time_us"], *row["interval_us"]],
                    [other["time_us"], *other["interval_us"]],
                    strict=True,
                )
                for own, others in ends:
                    self.assertAlmostEqual(others / own, 1, delta=1e-4, msg=command)


class SuggestionTest(AdviceTest):
    def changes(self, *arguments):
        result = self.result("explain", *arguments)
        return result["suggestions"], [each["change"] for each in result["suggestions"] + result["uncertain"]]

    def test_crossing_nics_is_tried(self):
        self.assertIn("set NCCL_CROSS_NIC=1", self.changes("rtx-pro-6000-x8-switched", "--nodes", 4)[1])

    def test_free_changes_come_before_purchases_that_gain_more(self):
        node = {"preset": "dgx-a100", "nic_speed": "100Gb/s"}
        job = {"env": {"NCCL_IB_HCA": "^mlx5_0,mlx5_1"}}
        suggestions, _ = self.changes(self.file_with("system.json", {"node": node, "nodes": 4, "job": job}))
        self.assertEqual(suggestions[0]["change"][:17], "unset NCCL_IB_HCA")
        self.assertEqual(
            [each["purchase"] for each in suggestions], sorted(each["purchase"] for each in suggestions)
        )
        self.assertGreater(max(each["gain"] for each in suggestions), suggestions[0]["gain"])

    def test_a_purchase_is_tried_with_the_variable_that_it_needs(self):
        _, changes = self.changes(
            "dgx-h100", "--nodes", 4, "--size", "8G", "--set", "/node/nic_speed=300Gb/s"
        )
        self.assertRegex("\n".join(changes), "by 600 Gb/s ones, and set NCCL_MIN_NCHANNELS")

    def test_two_changes_that_help_only_together_are_offered(self):
        variables = ["--env", "NCCL_IB_DISABLE=1", "--env", "NCCL_NET=Socket", "--env", "NCCL_ALGO=Ring"]
        suggestions, _ = self.changes("dgx-a100", "--nodes", 2, "--devices", 0, *variables)
        self.assertRegex(suggestions[0]["change"], "unset NCCL_NET .*, and unset NCCL_IB_DISABLE")

    def test_a_host_with_fewer_cables_is_replaced(self):
        def host(number):
            cables = [
                {"adapter": f"mlx5_{nic}", "switch": "s", "port": 8 * number + nic + 1, "rate": "200Gb/s"}
                for nic in range(8)
            ]
            return {"name": f"n{number}", "cables": cables[:4] if number == 1 else cables}

        fabric = {"graph": {"switches": ["s"], "hosts": [host(number) for number in range(5)]}}
        scenario = {"node": {"preset": "dgx-a100"}, "nodes": 4, "hosts": "n[0-3]", "fabric": fabric}
        suggestions, _ = self.changes(self.file_with("system.json", scenario))
        self.assertRegex(suggestions[0]["change"], "^run on n4 in place of n1")
        self.assertGreater(suggestions[0]["gain"], 0.5)

    def test_simulate_says_why_less_is_faster(self):
        """That 16 blocks are slower than seven NICs rests on fitted figures."""
        job = ("dgx-h100", "--nodes", 4, "--size", "8G", "--collective", "all_gather")
        for less in (
            ["--set", '/faults=[{"device": "nic7", "down": true}]'],
            ["--env", "NCCL_IB_HCA=^mlx5_7"],
        ):
            notes = self.result("simulate", *job, *less)["notes"]
            [text] = [note["text"] for note in notes if note["code"] == "less-is-faster"]
            self.assertRegex(text, r"runs 28 channels here, and 16 there; with NCCL_MIN_NCHANNELS=\d+ ")
        self.assertEqual(
            self.result("simulate", "dgx-a100", "--nodes", 4, "--env", "NCCL_IB_HCA=^mlx5_7")["warnings"], []
        )

    def test_minor_notes_fold_into_one_line(self):
        system = ("simulate", "tests/input/topologies/matrix.txt", "--gpu", "h100-sxm5-80gb", "--size", "1G")
        assumptions = self.result(*system)["assumptions"]
        folded, verbose = self.output(*system), self.output(*system, "--verbose")
        hidden = [text for text in assumptions if text not in folded]
        self.assertIn(f"# {len(hidden)} more notes", folded)
        self.assertTrue(any("NIC speed" in text for text in hidden))
        self.assertTrue(all(text in verbose for text in assumptions))
        self.assertIn("Assumed: NIC speed", self.output(*system, "--nodes", 2))
