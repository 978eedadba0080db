"""NCCL_DEBUG=INFO logs, as the system and for `compare`."""

import json

from tests.support.program import ROOT, ProgramTest, run

LOG = ROOT / "tests/input/topologies/graph.log"


class InfoLogTest(ProgramTest):
    def edited(self, *changes):
        text = LOG.read_text()
        for old, new in changes:
            self.assertIn(old, text)
            text = text.replace(old, new)
        path = self.folder / "job.log"
        path.write_text(text)
        return path

    def plan_notes(self, *arguments):
        notes = self.result("plan", *arguments)["notes"]
        return [(note["code"], note["text"]) for note in notes if note["code"].startswith("plan-")]

    def test_the_plan_is_held_against_the_logged_one(self):
        self.assertEqual([code for code, _ in self.plan_notes(LOG)], ["plan-as-logged"])
        self.assertEqual(self.plan_notes(LOG, "--nodes", 3), [])
        for change, mention in [
            (("nChannels 1, bw 24.0", "nChannels 2, bw 12.0"), "2 channels of 12 GB/s"),
            (("GPU/0-3000 GPU/0-81000 NET", "GPU/0-81000 GPU/0-3000 NET"), "gpu1 gpu0 in the log"),
            (("2 coll channels", "6 coll channels"), "6 in the log, but 2 here"),
        ]:
            [(code, text)] = self.plan_notes(self.edited(change))
            self.assertEqual(code, "plan-differs-from-log")
            self.assertIn(mention, text)

    def test_compare_takes_a_log_without_times(self):
        log = self.edited(("network IB", "network Socket"), ("NET/IB/0/GDRDMA", "NET/Socket/0"))
        report = self.folder / "report.html"
        result = json.loads(run("compare", "dgx-a100", log, "--report", report, "--format", "json").stdout)
        self.assertEqual(result["verdict"], "degraded")
        self.assertEqual(
            result["observed"],
            {"nccl": "2.21.5", "ranks": 4, "network": "Socket", "gdr": "none", "coll_channels": 2},
        )
        self.assertIn("TCP sockets", " ".join(result["findings"]))
        self.assertIn("TCP sockets", report.read_text())
        self.assertIn("Observed: NCCL 2.21.5, 4 ranks", run("compare", "dgx-a100", log).stdout)

    def test_observed_is_null_without_info_lines(self):
        log = self.folder / "run.log"
        log.write_text(self.output("simulate", "dgx-a100", "--size", "1G"))
        observed = self.result("compare", "dgx-a100", log)["observed"]
        self.assertEqual(observed, dict.fromkeys(["nccl", "ranks", "network", "gdr", "coll_channels"]))
