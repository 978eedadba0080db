"""The flags, JSON keys and CSV columns of release 0.1. More may appear; none may go or change its type."""

import json
import re
from collections import defaultdict

from tests.support.program import ROOT, ProgramTest, run

HERE = ROOT / "tests/released"
V1 = HERE / "v1"
RELEASE = HERE / "0.1.0"
FABRICS = ROOT / "tests/input/fabrics"
TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def add_types(types, value, path=""):
    """Adds the type of each value by its path, in which * stands for any index of an array."""
    types[path].add(TYPE_NAMES[type(value)])
    if isinstance(value, dict):
        for key, item in value.items():
            add_types(types, item, f"{path}/{key}")
    elif isinstance(value, list):
        for item in value:
            add_types(types, item, f"{path}/*")


def flags_in(help_text):
    """Each spelling of a flag, with "=" after one that takes a value."""
    lines = re.findall(r"^ +(-[\w,-]+)( \S)?", help_text, re.MULTILINE)
    return {name + ("=" if value else "") for names, value in lines for name in names.split(",")}


class FlagsTest(ProgramTest):
    def test_every_command_keeps_its_flags(self):
        for group in json.loads((HERE / "flags.json").read_text()):
            for command in group["commands"]:
                with self.subTest(command):
                    offered = flags_in(self.output(*command.split()[1:], "--help"))
                    self.assertEqual(set(group["flags"].split()) - offered, set())


class CsvHeadersTest(ProgramTest):
    def test_every_command_keeps_its_columns_in_order(self):
        system = ["dgx-a100", "--size", "256M"]
        fast = ["--engine", "fast"]
        log = self.file_with("run.log", self.output("simulate", *system, *fast))
        curves = ["--from", V1 / "curves.json"]
        arguments = {
            "simulate": [*system, *fast],
            "plan": system,
            "explain": [*system, *fast],
            "compare": ["dgx-a100", log, *fast],
            "study": [V1 / "study.json"],
            "step": ["dgx-a100", V1 / "workload.json", "--nodes", 4, *fast],
            "accept": ["dgx-a100", *fast],
            "tune": [*system, *fast],
            "fabric": ["dgx-a100", "--nodes", 4],
            "fabric of a dump": [FABRICS / "ibnetdiscover.txt"],
            "calibrate": [*curves, "--output", self.folder / "profile.json", "--rounds", 1],
            "calibrate --list": ["--list"],
            "accuracy": curves,
            "presets": [],
        }
        headers = json.loads((HERE / "csv-headers.json").read_text())
        self.assertEqual(set(headers), set(arguments))
        for command, header in headers.items():
            with self.subTest(command):
                printed = self.output(command.split()[0], *arguments[command], "--format", "csv")
                promised = header.split(",")
                self.assertEqual(printed.splitlines()[0].split(",")[: len(promised)], promised)


class JsonKeysTest(ProgramTest):
    """Each test's runs together reach every key that is pinned for its command."""

    def assert_keys(self, name, *results):
        types = defaultdict(set)
        for result in results:
            add_types(types, result)
        for parent, keys in json.loads((HERE / "json-keys.json").read_text())[name].items():
            for key, promised in keys.items():
                path, allowed = f"{parent}/{key}", set(promised.split("|"))
                if "number" in allowed:
                    allowed.add("integer")
                with self.subTest(path):
                    self.assertLessEqual(types[path], allowed)
                    # What a list of texts holds depends on the models, and may be nothing.
                    self.assertTrue(types[path] or key == "*", "the key is gone")

    def test_simulate(self):
        self.assert_keys(
            "simulate",
            self.result("simulate", "dgx-1v", "-b", "1M", "-e", "64G", "-f", 1024, "--engine", "fast"),
            self.result("simulate", V1 / "scenario.json"),
        )

    def test_plan(self):
        fault = '/faults=[{"node": 1, "device": "nic0", "down": true}]'
        card = '/node/sockets=[[{"switch": ["gpu0", "gpu1", {"card": ["nic0", "nic1"]}]}]]'
        self.assert_keys(
            "plan",
            self.result("plan", "dgx-h100", "--nodes", 2, "--sharp", "--set", fault),
            self.result("plan", "dgx-a100", "--nodes", 2, "--set", card),
        )

    def test_explain(self):
        nested = ROOT / "scenarios/nics_nested.json"
        self.assert_keys("explain", self.result("explain", nested, "--size", "256M", "--engine", "fast"))

    def test_compare(self):
        system = ROOT / "scenarios/nics_nested.json"
        logs = [self.folder / name for name in ("a-b.log", "b-c.log", "died.log")]
        sweep = ["simulate", system, "-b", "1M", "-e", "1G", "-f", 4, "--engine", "fast"]
        slow = ["--set", '/faults=[{"node": 0, "device": "nic0", "slowdown": 3}]']
        for log, hosts, flags in ((logs[0], "ab", slow), (logs[1], "bc", [])):
            ranks = [f"# Rank {r} Pid {r} on {hosts[r // 2]} device {r % 2} [0x00] A100" for r in range(4)]
            rows = [line for line in self.output(*sweep, *flags).splitlines() if not line.startswith("#")]
            log.write_text("\n".join(ranks + rows))
        header = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5 iters: 20"
        logs[2].write_text(
            "\n".join([header, *ranks, "b: Test NCCL failure common.cu:100 'unhandled system error'"])
        )
        done = run("compare", system, *logs, "--engine", "fast", "--format", "json")
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assert_keys("compare", json.loads(done.stdout))

    def test_study(self):
        self.assert_keys(
            "study", self.result("study", V1 / "study.json"), self.result("study", RELEASE / "study.json")
        )

    def test_step(self):
        self.assert_keys(
            "step",
            self.result("step", "dgx-a100", V1 / "workload.json", "--nodes", 4, "--sharp"),
            self.result("step", "dgx-a100", RELEASE / "workload.json", "--nodes", 4, "--engine", "fast"),
            self.result("step", "dgx-a100", ROOT / "tests/fuzz/seeds/trace.json", "--devices", "0,1,2,3"),
        )

    def test_accept(self):
        self.assert_keys(
            "accept", self.result("accept", ROOT / "scenarios/nics_nested.json", "--engine", "fast")
        )

    def test_tune(self):
        job = ["--collective", "all_reduce", "-b", "4K", "-e", "16M", "-f", 4, "--engine", "fast"]
        self.assert_keys("tune", self.result("tune", "dgx-a100", "--nodes", 2, *job))

    def test_fabric(self):
        self.assert_keys(
            "fabric",
            self.result("fabric", "dgx-a100", "--nodes", 4),
            *(self.result("fabric", FABRICS / name) for name in ("ibnetdiscover.txt", "topology.conf")),
        )

    def test_calibrate_and_its_profile(self):
        profile = self.folder / "profile.json"
        evidence = ["--from", V1 / "samples.json", V1 / "curves.json"]
        result = self.result(
            "calibrate", "dgx-h100", *evidence, "--output", profile, "--hold-out", "--rounds", 1
        )
        self.assert_keys("calibrate", result)
        self.assert_keys("profile", json.loads(profile.read_text()))

    def test_calibrate_list(self):
        self.assert_keys("calibrate --list", self.result("calibrate", "--list"))

    def test_accuracy(self):
        self.assert_keys("accuracy", self.result("accuracy", "--from", V1 / "curves.json"))

    def test_presets(self):
        self.assert_keys("presets", self.result("presets"))
