"""`compare` over many logs: hosts, groups, pairs, noise, deaths, and what NCCL's messages show."""

import functools
import itertools
import json
import math
import random

from tests.support.nccl_logs import LOST_PEER, SETTINGS, log_text
from tests.support.program import ROOT, ProgramTest, run

FLAT = ROOT / "scenarios/nics_flat.json"
FAST = ["--engine", "fast"]
HOSTS = [f"gpu{number}" for number in range(12)]
ALL_PAIRS = list(itertools.combinations(HOSTS, 2))
LEAVES = [HOSTS[:4], HOSTS[4:8], HOSTS[8:]]
CIRCLE = list(zip(HOSTS, HOSTS[1:] + HOSTS[:1], strict=True))


@functools.cache
def rows_of(nodes, sizes=("-b", "1G", "-e", "4G", "-f", 2)):
    return json.loads(run("simulate", FLAT, "--nodes", nodes, *sizes, *FAST, "--format", "json").stdout)[
        "results"
    ]


class CampaignTest(ProgramTest):
    def write(self, host_sets, slowdown=lambda hosts: 1, noise=0.0):
        rng = random.Random(1)
        for hosts in host_sets:
            factor = slowdown(set(hosts)) * math.exp(rng.gauss(0, noise))
            self.log_of(hosts).write_text(log_text("all_reduce", hosts, 2, rows_of(len(hosts)), factor))

    def log_of(self, hosts):
        return self.folder / ("_".join(hosts) + ".log")

    def compare(self, status, *flags):
        done = run("compare", FLAT, self.folder, *FAST, *flags, "--format", "json")
        self.assertEqual(done.returncode, status, done.stderr)
        return json.loads(done.stdout)

    def assert_found(self, result, **expected):
        keys = ("suspect_hosts", "host_groups", "slow_pairs", "failed_hosts")
        self.assertEqual({key: result[key] for key in keys}, {key: expected.get(key, []) for key in keys})

    def test_noise_is_no_fault(self):
        self.write(ALL_PAIRS, noise=0.03)
        self.assert_found(self.compare(0, "--strict"))

    def test_a_host_that_is_12_percent_behind_stands_out_even_where_all_are_slow(self):
        for common in (1, 2):
            self.write(
                ALL_PAIRS, lambda hosts, all_by=common: all_by / (0.88 if "gpu5" in hosts else 1), 0.02
            )
            result = self.compare(1)
            self.assert_found(result, suspect_hosts=["gpu5"])
            self.assertEqual(any("slow alike" in text for text in result["findings"]), common == 2)
        self.assert_found(self.compare(1, "--peer-tolerance", 0.15))

    def test_a_sound_host_between_two_bad_ones_is_cleared(self):
        self.write(CIRCLE, lambda hosts: 2 if hosts & {"gpu1", "gpu3"} else 1)
        self.assert_found(self.compare(1), suspect_hosts=["gpu1", "gpu3"])

    def test_groups_a_bad_host_and_a_slow_pair_are_told_apart(self):
        def slowdown(hosts):
            if "gpu0" in hosts or hosts == {"gpu2", "gpu6"}:
                return 2
            return 4 if len(hosts & set(HOSTS[9:])) == 1 else 1

        self.write(ALL_PAIRS, slowdown, 0.02)
        self.assert_found(
            self.compare(1),
            suspect_hosts=["gpu0"],
            host_groups=[HOSTS[1:9], HOSTS[9:]],
            slow_pairs=[["gpu2", "gpu6"]],
        )

    def test_small_groups_show_though_most_pairs_are_slow(self):
        groups = [HOSTS[at : at + 2] for at in range(0, 12, 2)]
        self.write(ALL_PAIRS, lambda hosts: 1 if hosts in map(set, groups) else 1.5, 0.02)
        result = self.compare(1)
        self.assert_found(result, host_groups=groups)
        self.assertLess(max(cause["likelihood"] for cause in result["causes"]), 0.9)

    def test_a_few_sound_hosts_show_that_the_rest_are_bad(self):
        self.write(ALL_PAIRS, lambda hosts: 2 if hosts & set(HOSTS[:10]) else 1, 0.02)
        self.assert_found(self.compare(1), suspect_hosts=HOSTS[:10])

    def test_a_bad_host_stays_in_its_group(self):
        self.write(
            ALL_PAIRS,
            lambda hosts: (3 if len(hosts & set(LEAVES[2])) == 1 else 1) * (1.2 if "gpu1" in hosts else 1),
        )
        self.assert_found(self.compare(1), suspect_hosts=["gpu1"], host_groups=[HOSTS[:8], LEAVES[2]])

    def test_sparse_pairs_blame_no_host_for_its_leaf_and_a_fabric_names_the_switch(self):
        numbers = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7), (8, 9)]
        numbers += [(0, 8), (4, 8), (1, 9), (5, 9), (2, 10), (6, 10), (3, 11), (7, 11)]
        self.write(
            [(HOSTS[a], HOSTS[b]) for a, b in numbers],
            lambda hosts: 2 if len(hosts & set(LEAVES[2])) == 1 else 1,
        )
        result = self.compare(1)
        self.assert_found(result, host_groups=[HOSTS[:8], HOSTS[8:10]])
        self.assertIn("gpu10 and gpu11 ran only at the speed between groups", " ".join(result["findings"]))
        topology = self.folder / ".topology.conf"
        lines = [f"SwitchName=s{number} Nodes={','.join(hosts)}" for number, hosts in enumerate(LEAVES)]
        topology.write_text("\n".join([*lines, "SwitchName=top Switches=s[0-2]", ""]))
        result = self.compare(1, "--fabric", topology)
        self.assert_found(result, host_groups=[HOSTS[:8], LEAVES[2]])
        self.assertEqual(result["suspect_switches"], ["s2"])

    def test_no_sample_of_the_pairs_blames_a_host_for_the_gap_between_two_groups(self):
        for seed in range(6):
            for log in self.folder.iterdir():
                log.unlink()
            pairs = random.Random(seed).sample(ALL_PAIRS, 20)
            self.write(pairs, lambda hosts: 3 if len(hosts & set(HOSTS[:6])) == 1 else 1, 0.02)
            self.assertEqual(self.compare(1)["suspect_hosts"], [], seed)

    def test_hosts_that_are_all_slow_below_one_leaf_are_not_blamed(self):
        self.write(ALL_PAIRS, lambda hosts: 2 if hosts & set(LEAVES[2]) else 1, 0.02)
        topology = self.folder / ".topology.conf"
        lines = [f"SwitchName=s{number} Nodes={','.join(hosts)}" for number, hosts in enumerate(LEAVES)]
        topology.write_text("\n".join([*lines, "SwitchName=top Switches=s[0-2]", ""]))
        result = self.compare(1, "--fabric", topology)
        self.assertEqual((result["suspect_hosts"], result["suspect_switches"]), ([], ["s2"]))

    def test_larger_runs_that_are_slow_across_leaves_blame_no_host(self):
        across = [
            [HOSTS[(first + step * 3) % 12] for step in range(3)] + [HOSTS[first - 1]] for first in range(12)
        ]
        self.write([*LEAVES, *across], lambda hosts: 1 if hosts in map(set, LEAVES) else 2)
        self.assert_found(self.compare(1))

    def test_two_heaps_of_equal_runs_are_not_called_noise(self):
        self.write(ALL_PAIRS, lambda hosts: 1.055 if len(hosts & set(HOSTS[:6])) == 1 else 1, 0.001)
        self.assertNotIn("scatter", " ".join(self.compare(0)["findings"]))

    def test_two_slow_pairs_do_not_cut_a_circle_into_groups(self):
        slow = [["gpu1", "gpu2"], ["gpu7", "gpu8"]]
        self.write(CIRCLE, lambda hosts: 2 if hosts in map(set, slow) else 1)
        self.assert_found(self.compare(1), slow_pairs=slow)

    def test_halving_a_job_narrows_the_suspects(self):
        self.write(
            [HOSTS[:8], HOSTS[:4], HOSTS[2:4], HOSTS[:2], HOSTS[1:3]],
            lambda hosts: 2 if "gpu3" in hosts else 1,
        )
        self.assert_found(self.compare(1), suspect_hosts=["gpu3"])

    def test_runs_that_died_count_against_the_hosts_in_their_files_names(self):
        self.write([pair for pair in ALL_PAIRS if "gpu11" not in pair])
        for host in HOSTS[:11]:
            self.log_of([host, "gpu11"]).write_text(f"{SETTINGS}\n{LOST_PEER.format(host)}\n")
        result = self.compare(0)
        self.assert_found(result, failed_hosts=["gpu11"])
        self.assertEqual([note["code"] for note in result["notes"]].count("run-not-compared"), 1)
        self.assertEqual(self.compare(1, "--strict")["verdict"], "inconclusive")

    def test_runs_whose_settings_nccl_refused_count_against_no_host_and_warn_once(self):
        head = log_text("all_reduce", HOSTS[:2], 2, []).removesuffix("# Out of bounds values : 0 OK\n")
        self.write(CIRCLE)
        (self.folder / "sharp.log").write_text(
            f"{head}gpu0: Test NCCL failure common.cu:1 'invalid usage / '\n" * 45
        )
        result = self.compare(0)
        self.assert_found(result)
        self.assertIn("NCCL refused the settings of 45 runs.", result["findings"])
        self.assertEqual([note["code"] for note in result["notes"]].count("run-not-compared"), 1)

    def test_a_log_without_a_run_hides_no_verdict_and_other_files_are_no_logs(self):
        self.write(CIRCLE[:3])
        (self.folder / "README.md").write_text("Pairs of Monday")
        self.assertEqual(len(self.compare(0, "--report", self.folder / "report.html")["runs"]), 3)
        self.log_of(["gpu3", "gpu4"]).write_text("")
        result = self.compare(2, "--report", self.folder / "report.html")
        self.assertEqual([each["verdict"] for each in result["runs"]], ["healthy"] * 3 + ["inconclusive"])
        self.assert_found(result, failed_hosts=["gpu4"])
        self.assert_refused(["compare", FLAT, self.folder, self.folder / "absent.log"], "absent.log")

    def test_wrong_values_count_against_a_host(self):
        self.write(CIRCLE)
        for pair in CIRCLE[3:5]:
            self.log_of(pair).write_text(self.log_of(pair).read_text().replace("0 OK", "1 FAILED"))
        self.assert_found(self.compare(1), suspect_hosts=["gpu4"])

    def test_a_short_sweep_is_judged_with_its_interval(self):
        rows = rows_of(2, ("-b", "8", "-e", "64K", "-f", 2))
        for slowdown, status in ((1.35, 0), (3, 1)):
            self.log_of(HOSTS[:2]).write_text(log_text("all_reduce", HOSTS[:2], 2, rows, slowdown))
            self.assertIn("up to 64 KiB", self.compare(status, "--strict")["runs"][0]["reason"])

    def test_a_healthy_verdict_says_what_it_could_not_have_shown(self):
        self.write([[host] for host in HOSTS])
        self.assertIn("no run used the network", " ".join(self.compare(0)["undetected"]))
        self.write(CIRCLE)
        self.assertNotIn("NIC down", " ".join(self.compare(0)["undetected"]))

    def test_nccl_s_messages_name_a_host_that_lacks_a_nic_and_a_failed_sharp_job(self):
        self.write(CIRCLE)
        for pair in CIRCLE:
            lines = []
            for host in pair:
                nics = "[0]mlx5_0:1/IB" + ("" if host == "gpu7" else " [1]mlx5_1:1/IB")
                route = "NET/IB/0" + ("" if host == "gpu2" else "/GDRDMA")
                lines.append(f"{host}:1:1 [0] NCCL INFO NET/IB : Using {nics} [RO]; OOB eth0:192.0.2.1<0>")
                lines.append(f"{host}:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 2[0] [send] via {route}")
            lines.append(f"{pair[0]}:1:1 [0] plugin.c:4 NCCL WARN NET/IB : SHARP coll init error: no job")
            self.log_of(pair).write_text("\n".join([self.log_of(pair).read_text(), *lines]))
        result = self.compare(1)
        self.assert_found(result, suspect_hosts=["gpu2", "gpu7"])
        for words in (
            "gpu7 had 1 NIC(s), where the rest had 2: without mlx5_1",
            "gpu2 used no GPUDirect",
            "SHARP failed",
        ):
            self.assertIn(words, " ".join(result["findings"]))

    def test_the_summary_fits_a_screen_and_the_report_starts_with_what_to_do(self):
        self.write(ALL_PAIRS, lambda hosts: 2 if "gpu5" in hosts else 1)
        report = self.folder / "report.html"
        done = run("compare", FLAT, self.folder, *FAST, "--report", report)
        self.assertLess(len((done.stdout + done.stderr).splitlines()), 40)
        page = report.read_text().split("<body>")[1]
        places = [page.index(text) for text in ("Verdict", "Hosts to pull", 'class="map"', "Findings")]
        self.assertEqual(places, sorted(places))
        self.assertEqual(page.count("<title>gpu5 and "), 11)
