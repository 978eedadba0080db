"""Runs the built collsim, as a user would."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COLLSIM = os.environ.get("COLLSIM", str(ROOT / "build/collsim"))


def run(*arguments, program=COLLSIM, **options):
    argv = [program, *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, timeout=300, check=False, **options)


class ProgramTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file_with(self, name, content):
        """What is neither text nor bytes is saved as JSON."""
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (self.folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return self.folder / name

    def output(self, *arguments, **options):
        done = run(*arguments, **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def result(self, *arguments):
        return json.loads(self.output(*arguments, "--format", "json"))

    def assert_refused(self, arguments, *mentions, **options):
        done = run(*arguments, **options)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        for text in mentions:
            self.assertIn(text, done.stderr)
