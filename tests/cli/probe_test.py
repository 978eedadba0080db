"""What collsim-probe does before it needs a GPU."""

import unittest
from pathlib import Path

from tests.support.program import COLLSIM, ProgramTest, run

PROBE = Path(COLLSIM).with_name("collsim-probe")


@unittest.skipUnless(PROBE.exists(), "the probe is built only where nvcc is installed")
class ProbeTest(ProgramTest):
    def test_bad_arguments_are_refused_before_anything_is_measured(self):
        log = self.file_with("run.log", "measured")
        for arguments, cause in (
            (["--nccl"], "Usage"),
            (["--nccl="], "Usage"),
            (["--ncl", "none"], "Usage"),
            (["--nccl", self.folder], f"cannot load NCCL: {self.folder}/libnccl.so.2"),
            (["--nccl=libm.so.6"], "libm.so.6 has no function ncclGetVersion"),
            (["--nccl", "none", "--output", self.folder / "absent/samples.json"], "cannot write"),
            (["--nccl", "none", "--output", log], "cannot write"),
        ):
            with self.subTest(arguments):
                done = run(*arguments, program=PROBE)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(cause, done.stderr)
