import csv
import io
import resource

from tests.support.program import ProgramTest

SHORT = ["-b", "1K", "-e", "1M", "-f", "32"]


def table_rows(table):
    return [line.split() for line in table.splitlines() if not line.startswith("#")]


class SimulateTest(ProgramTest):
    def test_the_default_sweep_has_31_rows_of_nccl_tests_columns(self):
        table = self.output("simulate", "scenarios/a100_hgx.json")
        self.assertTrue(table.startswith("# Simulated by collsim"))
        self.assertEqual([int(row[0]) for row in table_rows(table)], [8 << shift for shift in range(31)])
        self.assertEqual({len(row) for row in table_rows(table)}, {13})

    def test_table_json_and_csv_agree(self):
        line = ["simulate", "dgx-a100", "--nodes", "2", *SHORT]
        rows = self.result(*line)["results"]
        cells = csv.DictReader(io.StringIO(self.output(*line, "--format", "csv")))
        for row, cell, printed in zip(rows, cells, table_rows(self.output(*line)), strict=True):
            self.assertEqual(float(cell["time_us"]), row["time_us"])
            self.assertAlmostEqual(float(printed[7]), row["busbw_GBps"], delta=0.006)
            self.assertAlmostEqual(
                row["busbw_GBps"], row["bytes"] / row["time_us"] / 1e3 * 30 / 16, delta=0.01
            )

    def test_compare_reads_the_table_and_finds_it_healthy(self):
        log = self.file_with(
            "simulated.log", self.output("simulate", "dgx-a100", "--nodes", "2", "-b", "256M", "-e", "1G")
        )
        result = self.result("compare", "dgx-a100", log)
        self.assertEqual((result["verdict"], result["runs"][0]["ranks"]), ("healthy", 16))

    def test_only_fast_rows_carry_bounds(self):
        line = ["simulate", "dgx-a100", "--nodes", "2", *SHORT, "--engine"]
        for row in self.result(*line, "fast")["results"]:
            for key, (lower, upper) in row["bounds"].items():
                self.assertTrue(lower <= row[key] <= upper, row)
        self.assertFalse(any("bounds" in row for row in self.result(*line, "replay")["results"]))

    def test_each_row_names_its_short_cut(self):
        def method(nodes, size, *flags):
            line = ["simulate", "dgx-h100", "--nodes", nodes, "--size", size, "--env", "NCCL_ALGO=Ring"]
            return self.result(*line, *flags)["results"][0]["method"]

        self.assertIsNone(method(2, "1M", "--engine", "replay"))
        self.assertEqual(method(2, "1M"), "folding")
        self.assertEqual(method(2, "8G"), "fast-forward")
        self.assertEqual(method(64, "8G", "--engine", "fast"), "estimate")
        self.assertEqual(method(2048, "8G"), "skeleton")

    def test_a_run_that_cannot_fit_into_memory_is_refused(self):
        def two_gigabytes():
            resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))

        line = ["simulate", "dgx-h100", "--nodes", "65536", "--size", "1G", "--jobs", "1"]
        self.assertIn("1073741824", self.output(*line, preexec_fn=two_gigabytes))
        self.assert_refused([*line, "--engine", "replay"], "only 2.0 GB", preexec_fn=two_gigabytes)

    def test_a_pasted_command_line(self):
        pasted = "./build/all_gather_perf -b8 --maxbytes=1k -f 8 -g 3 -n 5 -w 2 -c 0 -d half -T 60 -p 1"
        rows = table_rows(self.output("simulate", "dgx-a100", *pasted.split()))
        self.assertEqual([row[0] for row in rows], ["0", "48", "480"])
        self.assertEqual(rows[2][1:5] + rows[2][8:9], ["80", "half", "none", "-1", "N/A"])

    def test_the_memory_limit_of_nccl_tests_issue_198(self):
        line = "simulate scenarios/rtx4090.json --nccl 2.19 -c 0 -b 8G -e 32G"
        self.assertIn(
            "# Reducing maxBytes to 12156305408 due to memory limitation\n", self.output(*line.split())
        )

    def test_the_last_of_conflicting_flags_counts(self):
        def uses_sharp(*flags):
            line = ["simulate", "dgx-a100", "--nodes", "16", "--size", "256M", "--engine", "fast"]
            return self.result(*line, *flags)["results"][0]["sharp"]

        self.assertTrue(uses_sharp("--no-sharp", "--sharp"))
        self.assertFalse(uses_sharp("--sharp", "--no-sharp"))
        self.assertFalse(uses_sharp("--sharp", "--env", "NCCL_COLLNET_ENABLE=0"))

    def test_output_does_not_depend_on_threads(self):
        line = ["simulate", "dgx-h100", "--nodes", "2", "-e", "64M", "--format", "json", "--jobs"]
        self.assertEqual(self.output(*line, "1"), self.output(*line, "4"))

    def test_sharp_that_is_asked_for_and_not_used_says_why_once(self):
        for flags, reason in [
            ("--nodes 1 --sharp", "at least two nodes"),
            ("--nodes 4 --set /fabric/sharp=true", "NCCL_COLLNET_ENABLE is not 1"),
            ("--nodes 4 --sharp --collective broadcast", "cannot serve broadcast"),
            ("--nodes 4 --sharp --env NCCL_ALGO=Ring", "NCCL_ALGO"),
            ("--nodes 2 --sharp", "to be faster"),
        ]:
            with self.subTest(flags):
                (warning,) = self.result("simulate", "dgx-a100", "--size", "8", *flags.split())["warnings"]
                self.assertIn(reason, warning)
