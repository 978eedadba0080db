"""Every warning and assumption of a JSON result has a code in `notes`."""

import json

from tests.support.program import ROOT, ProgramTest, run

V1 = ROOT / "tests/released/v1"
# An unmodelled variable, SHARP on one node, and a version with a stand-in.
DOUBTFUL = ["--set", '/job/env/NCCL_IB_TC="96"', "--sharp", "--nccl", "2.40"]
DOUBTS = {"setting-not-modelled", "sharp-unused", "release-stand-in"}


class NotesTest(ProgramTest):
    def codes(self, *arguments):
        done = run(*arguments, "--format", "json")
        self.assertIn(done.returncode, (0, 1), done.stderr)
        result = json.loads(done.stdout)
        notes = result["notes"]
        self.assertEqual([note["text"] for note in notes], result["warnings"] + result["assumptions"])
        for note in notes:
            self.assertRegex(note["code"], r"^[a-z0-9]+(-[a-z0-9]+)*$")
            self.assertNotEqual(note["code"], "other", note["text"])
        return {note["code"] for note in notes}

    def test_commands_on_one_system(self):
        for command in ("simulate", "plan", "explain"):
            with self.subTest(command):
                self.assertLessEqual(DOUBTS, self.codes(command, "dgx-a100", "--size", "1M", *DOUBTFUL))

    def test_imported_systems(self):
        for name in ("dump.xml", "skeleton.xml", "matrix.txt"):
            with self.subTest(name):
                self.assertTrue(
                    self.codes("plan", ROOT / "tests/input/topologies" / name, "--gpu", "a100-sxm4-40gb")
                )

    def test_idle_sharp_is_named_once(self):
        for flags in (["--set", "/fabric/sharp=true"], ["--sharp", "--set", '/job/env/NCCL_IB_DISABLE="1"']):
            result = self.result("simulate", "dgx-a100", "--nodes", 2, "--size", "1K", *flags)
            self.assertEqual([note["code"] for note in result["notes"]].count("sharp-unused"), 1)

    def test_compare(self):
        log = self.folder / "run.log"
        table = self.output("simulate", "dgx-a100", "-b", "64M", "-e", "256M", "-f", 2, "--engine", "fast")
        log.write_text(
            table + "  1073741824  268435456  float  sum  -1  9000  1.0  1.75  0  9000  1.0  1.75  0"
        )
        self.assertLessEqual(DOUBTS, self.codes("compare", "dgx-a100", log, "--engine", "fast", *DOUBTFUL))

    def test_step(self):
        codes = self.codes("step", "dgx-a100", V1 / "workload.json", "--nodes", 4, *DOUBTFUL)
        self.assertIn("setting-not-modelled", codes)

    def test_study(self):
        flags = ["--set", '/job/env/NCCL_IB_TC="96"']
        self.assertIn("setting-not-modelled", self.codes("study", V1 / "study.json", *flags))

    def test_calibrate(self):
        evidence = ["--from", V1 / "samples.json", ROOT / "tests/data/links/p2p.txt"]
        self.assertTrue(self.codes("calibrate", *evidence, "--output", self.folder / "p.json", "--rounds", 1))

    def test_commands_that_may_have_nothing_to_note(self):
        self.codes("accuracy", "--from", V1 / "curves.json")
        self.codes("calibrate", "--list")
        self.assertEqual(self.codes("presets"), set())
