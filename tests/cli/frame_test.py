"""What all commands share: help, errors, exit status, progress and Ctrl-C."""

import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

from tests.support.program import COLLSIM, ProgramTest, run

COMMANDS = (
    "simulate plan explain compare accept study step share place "
    "tune calibrate accuracy fabric export presets"
)
LONG_RUN = "simulate dgx-a100 --nodes 2 --engine replay --jobs 1 -b 64M -e 8G -f 1 -i 1M"


class FrameTest(ProgramTest):
    def test_version(self):
        self.assertRegex(self.output("--version"), r"^collsim \d+\.\d+\.\d+\n$")

    def test_every_command_has_help_with_an_example(self):
        overview = self.output()
        self.assertEqual(overview, self.output("--help"))
        self.assertRegex(
            overview, r"(?s)\nPredict.*  step .*\nDiagnose.*  doctor .*\nDecide.*  study .*\nCalibrate"
        )
        for command in COMMANDS.split():
            with self.subTest(command):
                self.assertRegex(overview, rf"\n  {command} ")
                opening, _, rest = self.output(command, "--help").partition("Usage:")
                self.assertNotIn("Example:", rest)
                self.assertIn(f"Example:\n  collsim {command}", opening)

    def test_mistakes_name_their_place_and_cause(self):
        for line, *mentions in [
            ("simulat dgx-h100", 'did you mean "simulate"'),
            ("--nodes 2 simulate dgx-h100", "start with a command"),
            ("simulate", "SYSTEM"),
            ("simulate dgx-h100 --node 2", 'did you mean "--nodes"'),
            ("simulate dgx-h100 --nodes", "--nodes"),
            ("simulate dgx-h100 --nodes 0", "--nodes"),
            ("simulate dgx-h100 --nodes 99999999999", "--nodes"),
            ("simulate dgx-h100 --devices 0,0", "--devices"),
            ("simulate dgx-h100 --engine quick", "--engine", "replay"),
            ("simulate dgx-h100 --format xml", "--format", "csv"),
            ("simulate dgx-h100 --jobs -1", "--jobs"),
            ("simulate dgx-h100 --env NCCL_ALGO", "--env", "NAME=VALUE"),
            ("simulate dgx-h100 --set /fabric/routng=ecmp", "routing"),
            ("simulate dgx-h100 --profile absent.json", "absent.json"),
            ("simulate dgx-h100 all_gather_perf extra", "extra"),
            ("simulate dgx-h100 --nodes 2 --env NCCL_TESTS_SPLIT_MASK=7 -r 5", "ranks 0 to 1"),
            ("simulate absent.json", "absent.json"),
        ]:
            with self.subTest(line):
                self.assert_refused(line.split(), *mentions)

    def test_a_full_disk_is_an_error(self):
        with Path("/dev/full").open("w") as full:
            argv = [COLLSIM, "simulate", "dgx-h100", "--size", "8"]
            done = subprocess.run(argv, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, 2)
        self.assertIn("standard output", done.stderr)

    def test_warnings_go_to_standard_error_and_into_json(self):
        done = run("simulate", "dgx-h100", "--size", "8", "-x", "1", "--format", "json")
        self.assertRegex(done.stderr, "^collsim: warning: -x/--cta_policy 1: .*\n$")
        self.assertIn("-x/--cta_policy 1", done.stdout)

    def test_a_terminal_shows_progress_and_ctrl_c_stops_cleanly(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        with subprocess.Popen(
            [COLLSIM, *LONG_RUN.split()], stdout=subprocess.PIPE, stderr=terminal
        ) as process:
            try:
                shown = b""
                while not re.search(rb"\d+% done, about .* left", shown):
                    self.assertTrue(select.select([screen], [], [], 60)[0], shown)
                    shown += os.read(screen, 4096)
                process.send_signal(signal.SIGINT)
                printed, _ = process.communicate(timeout=60)
            finally:
                process.kill()
        self.assertEqual((process.returncode, printed), (130, b""))
