"""`share`, spraying, and jams that spread."""

import itertools
import json

from tests.support.dumps import codes
from tests.support.nccl_logs import log_text
from tests.support.program import ProgramTest, run

NODE = {"gpu": "h100-sxm5-80gb", "nic_speed": "400Gb/s", "sockets": [[{"switch": ["gpu0", "nic0"]}]]}
SLOW_RECEIVER = [{"host": "h0", "device": "nic0", "slowdown": 4}]


def system(faults=(), **fabric):
    """Sixteen hosts of one GPU, four on a leaf."""
    fabric = {"nodes_per_leaf": 4, **fabric}
    return json.dumps({"node": NODE, "hosts": "h[0-15]", "fabric": fabric, "faults": faults})


def flows(*pairs, size="256M", **keys):
    return {"flows": [[f"h{source}", f"h{target}", size] for source, target in pairs], **keys}


def ring(*hosts, size="256M", **job):
    return {"hosts": [f"h{host}" for host in hosts], "size": size, "job": {"collective": "all_gather", **job}}


class ShareTest(ProgramTest):
    def share(self, scenario, *jobs, flags=()):
        return self.result("share", scenario, json.dumps({"jobs": jobs}), *flags)["jobs"]

    def assert_near(self, values, expected, within=0.03):
        for value, wanted in zip(values, expected, strict=True):
            self.assertAlmostEqual(value / wanted, 1, delta=within, msg=values)

    def assert_slowdowns(self, jobs, *expected):
        self.assert_near([job["slowdown"] for job in jobs], expected)

    def test_one_job_alone_gives_simulates_figure(self):
        for scenario, collective, *flags in (
            ("dgx-a100", "all_gather", "--env", "NCCL_ALGO=Ring"),
            (system(), "all_gather", "--env", "NCCL_ALGO=PAT"),
            (system(), "broadcast"),
            (system(), "sendrecv"),
        ):
            with self.subTest(collective, flags=flags):
                flags += ["--hosts", "h[0-3]"]
                (job,) = self.share(scenario, ring(*range(4), size="4M", collective=collective), flags=flags)
                flags += ["--collective", collective, "--size", "4M"]
                (row,) = self.result("simulate", scenario, *flags)["results"]
                self.assertEqual((job["time_us"], job["interval_us"]), (row["time_us"], row["interval_us"]))
                self.assertEqual((job["slowdown"], job["bottleneck"]), (1, None))

    def test_a_job_may_take_more_gpus_than_the_systems_own(self):
        job = ring(0, size="1M", gpus_per_node=8)
        self.assertEqual(
            self.share("dgx-a100", job, flags=["--hosts", "h0", "--ppn", 4]),
            self.share("dgx-a100", job, flags=["--hosts", "h0"]),
        )

    def test_jobs_slow_each_other_only_where_they_meet(self):
        first, second, apart = self.share(system(oversubscription=8), ring(0, 4), ring(1, 5), ring(2, 3))
        self.assert_slowdowns([first, second, apart], 2, 2, 1)
        self.assertRegex(first["bottleneck"]["where"], "^spine uplinks of leaf")
        self.assertEqual(
            (first["bottleneck"]["kind"], first["bottleneck"]["jobs"]), ("fabric", ["job 1", "job 2"])
        )
        self.assertIsNone(apart["bottleneck"])
        self.assertLess(first["interval_us"][0], first["time_us"])

    def test_equal_jobs_agree_with_a_replay_of_all_their_transfers(self):
        for collective, routing, size, within in (
            ("all_reduce", "adaptive", "256M", 0.05),
            ("all_reduce", "static", "256M", 0.05),
            ("alltoall", "adaptive", "256M", 0.05),
            ("alltoall", "static", "256M", 0.05),
            ("broadcast", "adaptive", "256M", 0.05),
            ("all_reduce", "adaptive", "4M", 0.25),
            ("all_gather", "adaptive", "4M", 0.25),
        ):
            with self.subTest(collective=collective, routing=routing, size=size):
                scenario = system(oversubscription=4, routing=routing)
                jobs = [ring(*range(first, 16, 2), size=size, collective=collective) for first in (0, 1)]
                flags = ["--collective", collective, "--size", size, "--env", "NCCL_TESTS_SPLIT=MOD 2"]
                (row,) = self.result("simulate", scenario, *flags, "--engine", "replay")["results"]
                self.assert_near(
                    [job["time_us"] for job in self.share(scenario, *jobs)], [row["time_us"]] * 2, within
                )

    def test_the_interval_covers_sharing_by_port(self):
        jobs = [ring(0, 4), ring(*range(1, 16, 2), collective="alltoall")]
        result = self.result("share", system(oversubscription=8), json.dumps({"jobs": jobs}))
        few = result["jobs"][0]
        self.assertGreater(few["slowdown"], 4)
        self.assertLess(few["interval_us"][0], 3 * few["alone_us"])
        self.assertIn("unequal-connections", codes(result))

    def test_small_messages_are_warned_of_a_link_that_is_full_only_in_bursts(self):
        jobs = [ring(0, 4, size="16K"), ring(*range(1, 16, 2), size="4M", collective="alltoall")]
        result = self.result("share", system(oversubscription=8), json.dumps({"jobs": jobs}))
        self.assertLess(result["links"][0]["utilization"], 0.99)
        self.assertIn("queues-not-modelled", codes(result))

    def test_a_thousand_flows_of_different_sizes_keep_their_link_full(self):
        sizes = [1_000_000 + 5000 * index for index in range(1001)]
        (many,) = self.share(system(), {"flows": [["h1", "h0", size] for size in sizes]})
        (one,) = self.share(system(), flows((1, 0), size=sum(sizes)))
        self.assert_near([many["time_us"]], [one["time_us"]], 0.02)

    def test_flows_run_once_unless_they_repeat(self):
        for repeat, slowdown in ((False, 1.25), (True, 2)):
            jobs = self.share(system(), flows((1, 0)), flows((2, 0), size="64M", repeat=repeat))
            self.assert_slowdowns(jobs, slowdown, 2)
            self.assertEqual(jobs[0]["bottleneck"]["host"], "h0")

    def test_an_incast_reaches_bystanders_only_without_congestion_control_and_beyond_the_buffers(self):
        for control, size, slowdown in ((True, "256M", 1), (False, "256M", 4), (False, "128K", 1)):
            incast = flows((4, 0), (5, 0), (8, 0), (9, 0), size=size, name="incast")
            scenario = system(congestion_control=control)
            jobs = self.share(scenario, incast, flows((12, 1), size=size), flows((2, 3), size=size))
            self.assert_slowdowns(jobs, 1, slowdown, 1)
            self.assertEqual(jobs[1]["paused"], slowdown > 1)

    def test_a_job_with_a_slow_receiver_pauses_its_neighbour(self):
        scenario = system(SLOW_RECEIVER, congestion_control=False)
        _, neighbour = self.share(scenario, ring(0, 4, 8), ring(1, 12))
        self.assertGreater(neighbour["slowdown"], 1.5)
        self.assertEqual((neighbour["paused"], neighbour["bottleneck"]["host"]), (True, "h0"))

    def test_every_engine_sees_pauses_between_communicators(self):
        flags = ["--collective", "all_gather", "--size", "1G", "--env", "NCCL_TESTS_SPLIT=MOD 4"]

        def time(engine, control):
            scenario = system(SLOW_RECEIVER, congestion_control=control)
            return self.result("simulate", scenario, *flags, "--engine", engine)["results"][0]["time_us"]

        replayed = time("replay", False)
        self.assertGreater(replayed, 1.1 * time("replay", True))
        self.assert_near([time("auto", False), time("fast", False)], [replayed] * 2, 0.15)
        self.assert_refused(
            ["simulate", system(congestion_control=False), "--engine", "simgrid"], "no pauses"
        )

    def test_spraying_runs_at_the_slowest_cable(self):
        faults = [{"switch": "leaf0", "port": 5, "slowdown": 2}]
        shift = flows(*((host, host + 4) for host in range(4)))
        healthy, sprayed, adaptive = (
            self.share(scenario, shift)[0]["time_us"]
            for scenario in (system(routing="spray"), system(faults, routing="spray"), system(faults))
        )
        self.assert_near([sprayed / healthy, adaptive / healthy], [2, 8 / 7])

    def test_a_later_job_finds_sharps_trees_taken(self):
        profile = self.file_with("one.json", {"version": 1, "parameters": {"sharp.trees_per_switch": 1}})
        flags = ["--hosts", "h[0-7]", "--sharp", "--profile", profile]
        jobs = [ring(*hosts, size="1G", collective="all_reduce") for hosts in (range(4), range(4, 8))]
        first, second = self.share("dgx-h100", *jobs, flags=flags)
        self.assertEqual(
            [(job["sharp"], job["lost_sharp"]) for job in (first, second)], [(True, False), (False, True)]
        )
        self.assertEqual(second["alone_us"], first["time_us"])
        self.assertIn("SHARP", second["bottleneck"]["where"])

    def test_names_stay_text_in_the_report_and_the_csv(self):
        jobs = {"jobs": [flows((1, 0), name="<script>\\N"), flows((4, 0), name="=1+1")]}
        page = self.folder / "share.html"
        csv = self.output("share", system(), json.dumps(jobs), "--report", page, "--format", "csv")
        self.assertNotIn("\n=", csv)
        self.assertIn("port mlx5_0 of h0", page.read_text().partition("<svg")[2].partition("</svg>")[0])
        self.assertNotIn("<script>", page.read_text())

    def test_a_file_from_windows_gives_the_same_result(self):
        text = json.dumps({"jobs": [flows((1, 0))]}, indent=1)
        saved = self.file_with("jobs.json", text.replace("\n", "\r\n").encode("utf-8-sig"))
        self.assertEqual(
            self.result("share", system(), saved),
            self.result("share", system(), self.file_with("a.json", text)),
        )

    def test_jobs_on_one_gpu_get_a_warning(self):
        result = self.result("share", system(), json.dumps({"jobs": [ring(0, 1), ring(1, 2)]}))
        self.assertIn("gpus-shared", codes(result))

    def test_mistakes_name_their_place(self):
        for jobs, *mentions in [
            ([], "/jobs"),
            ([ring(0, 99)], "/jobs/0/hosts", "h99"),
            ([ring(0, 0)], "twice"),
            ([{"hosts": "h0"}], "size"),
            ([ring(0, 1, root=2, collective="broadcast")], "job 1", "root"),
            ([flows((1, 1))], "/jobs/0/flows/0", "itself"),
            ([flows((1, 0), size=-1)], "/jobs/0/flows/0/2"),
            ([flows((1, 0), hosts="h1")], "hosts"),
            ([flows((1, 0), name="a")] * 2, "two jobs"),
            ([flows((1, 0))] * 1025, "1024"),
        ]:
            with self.subTest(mentions):
                self.assert_refused(
                    ["share", system(), self.file_with("jobs.json", {"jobs": jobs})], *mentions
                )
        self.assert_refused(["share", system(), "jobs.json", "--size", "1M"], "--size")


class SpreadingCauseTest(ProgramTest):
    def compare(self, control, is_slow):
        rows = self.result("simulate", system(), "--nodes", 2, "-b", "1G", "-e", "4G", "-f", 2)["results"]
        for pair in itertools.combinations(range(10), 2):
            text = log_text("all_reduce", [f"h{host}" for host in pair], 1, rows, 4 if is_slow(*pair) else 1)
            self.file_with("{}_{}.log".format(*pair), text)
        done = run("compare", system(congestion_control=control), self.folder, "--format", "json")
        result = json.loads(done.stdout)
        return result, [cause for cause in result["causes"] if cause["code"] == "congestion-spreading"]

    def test_sound_pairs_that_are_slow_beside_a_slow_receiver(self):
        for control in (True, False):
            result, (cause,) = self.compare(
                control, lambda a, b: a == 0 or (a, b) in ((1, 5), (2, 8), (3, 6))
            )
            self.assertEqual(result["suspect_hosts"], ["h0"])
            self.assertIn("h0 receives slowly", cause["cause"])
            rivals = [each for each in result["causes"] if each["subject"] == cause["subject"]]
            self.assertEqual(rivals[0] == cause, not control)
            self.assertLessEqual(sum(each["likelihood"] for each in rivals), 1)

    def test_a_bystander_that_also_ran_at_full_speed_is_not_pulled(self):
        def is_slow(a, b):
            return a == 0 or (a == 1 and b != 2)

        self.assertEqual(self.compare(True, is_slow)[0]["suspect_hosts"], ["h0", "h1"])
        result, _ = self.compare(False, is_slow)
        self.assertEqual([each["host"] for each in result["hosts_to_pull"]], ["h0"])

    def test_it_does_not_lead_without_both_a_slow_receiver_and_bystanders(self):
        for name, is_slow in (
            ("all alike", lambda *_: True),
            ("two bad hosts", lambda a, b: a == 0 or b == 9),
        ):
            with self.subTest(name):
                _, (cause,) = self.compare(False, is_slow)
                self.assertLess(cause["likelihood"], 0.2)

    def test_hosts_that_all_ran_at_full_speed_hold_no_slow_receiver(self):
        self.assertEqual(self.compare(False, lambda a, b: a // 5 != b // 5)[1], [])

    def test_a_bad_host_alone_spreads_nothing(self):
        self.assertEqual(self.compare(False, lambda a, _: a == 0)[1], [])
