"""`compare` on the records of NCCL's Inspector plugin."""

import json

from tests.support.program import ROOT, ProgramTest, run

FLAT = ROOT / "scenarios/nics_flat.json"
SAMPLE = ROOT / "tests/data/inspector/job.log"
RECORDS = [json.loads(line) for line in SAMPLE.read_text().splitlines()]


class InspectorTest(ProgramTest):
    def compare(self, *files):
        for number, text in enumerate(files):
            (self.folder / f"host-pid{number}.log").write_text(text)
        return json.loads(run("compare", FLAT, self.folder, "--engine", "fast", "--format", "json").stdout)

    def assert_is_the_sample(self, result):
        (only,) = result["runs"]
        self.assertEqual((only["collective"], only["ranks"], only["hosts"]), ("all_gather", 4, ["a", "b"]))
        self.assertEqual([(row["bytes"], row["measured_us"]) for row in only["rows"]], [(4 << 26, 9000)])

    def test_a_call_takes_the_time_of_the_rank_that_did_not_wait(self):
        self.assert_is_the_sample(self.compare(SAMPLE.read_text()))

    def test_the_files_of_a_job_are_one_run_and_an_idle_process_is_no_failure(self):
        by_rank = [
            [json.dumps(each) for each in RECORDS if each["header"]["rank"] == rank] for rank in range(5)
        ]
        self.assert_is_the_sample(self.compare(*map("\n".join, by_rank)))

    def test_records_may_be_indented_and_one_may_be_cut_off(self):
        cut = json.dumps(RECORDS[0])[:90]
        result = self.compare(
            "\n".join([cut, *(json.dumps(each, indent=2, sort_keys=True) for each in RECORDS)])
        )
        self.assert_is_the_sample(result)
        self.assertIn(":1: left out", " ".join(result["warnings"]))

    def test_numbers_may_stand_in_quotes(self):
        quoted = [json.dumps(json.loads(line, parse_int=str)) for line in SAMPLE.read_text().splitlines()]
        self.assert_is_the_sample(self.compare("\n".join(quoted)))

    def test_two_jobs_with_one_id_stay_apart(self):
        text = SAMPLE.read_text()
        result = self.compare(text, text.replace('"a"', '"c"').replace('"b"', '"d"'))
        self.assertEqual([each["hosts"] for each in result["runs"]], [["a", "b"], ["c", "d"]])

    def test_one_process_s_file_gives_the_job_s_size_and_a_warning(self):
        result = self.compare("\n".join(json.dumps(each) for each in RECORDS if each["header"]["rank"] == 3))
        self.assertEqual((result["runs"][0]["nodes"], result["runs"][0]["ranks"]), (2, 4))
        self.assertIn("ranks-missing", {note["code"] for note in result["notes"]})

    def judge_training(self, slowdowns):
        """Eight data-parallel groups on two nodes, whose GPUs share their NICs in pairs."""
        split = ["--nodes", 2, "--env", "NCCL_TESTS_SPLIT=MOD 8", "--engine", "fast"]
        sound = self.result("simulate", "l40s-x8", "--size", "256M", *split)["results"][0]["time_us"]
        records = [
            {
                "header": {"id": f"0x{gpu}", "rank": rank, "n_ranks": 2, "nnodes": 2},
                "metadata": {"hostname": "ab"[rank], "pid": 10 + gpu},
                "coll_perf": {"coll": "AllReduce", "coll_sn": call, "coll_msg_size_bytes": 1 << 28}
                | {"coll_exec_time_us": round(sound * slowdown)},
            }
            for gpu in range(8)
            for rank in range(2)
            for call, slowdown in enumerate(slowdowns)
        ]
        log = self.folder / "job.log"
        log.write_text("\n".join(map(json.dumps, records)))
        return json.loads(run("compare", "l40s-x8", log, "--engine", "fast", "--format", "json").stdout)

    def test_groups_that_share_their_nics_are_predicted_side_by_side(self):
        self.assertAlmostEqual(self.judge_training([1, 1])["runs"][0]["busbw_ratio"], 1, 2)

    def test_overlap_fails_no_job_and_hides_no_steady_or_deep_loss(self):
        for slowdowns, verdict in (
            ([1.02, 1.05, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.5, 3], "healthy"),
            ([1.4, 1.5, 1.8, 1.9, 2.5], "inconclusive"),
            ([1.5] * 5, "degraded"),
            ([4, 5, 6, 7, 8], "degraded"),
        ):
            self.assertEqual(self.judge_training(slowdowns)["verdict"], verdict, slowdowns)

    def test_what_cannot_be_judged_is_refused(self):
        log = self.folder / "job.log"
        for text, words in (
            (SAMPLE.read_text().replace("kernel_gpu", "collective_cpu"), "timed on the GPU"),
            ('{"coll_perf": {}}', "no record"),
            ('{"coll_perf": "' + "x" * 2**20 + '"}', "limit of 1 MiB"),
        ):
            log.write_text(text)
            self.assert_refused(["compare", FLAT, log], words)
