"""A quick, seeded form of bench/against_replay.py."""

import os
from unittest import mock

from bench.random_systems import COLLECTIVES, compare
from tests.support.program import COLLSIM, ProgramTest


class RandomSystemsTest(ProgramTest):
    def test_auto_follows_replay_and_the_bounds_hold_it(self):
        self.enterContext(mock.patch.dict(os.environ, COLLSIM=COLLSIM))
        rows = [row for seed in range(len(COLLECTIVES)) for row in compare(seed, 2, 160, 100_000)]
        self.assertGreater(len(rows), 40)
        for row in rows:
            self.assertLess(abs(row.auto), 0.05, row)
            self.assertTrue(row.within_bounds, row)
