"""A quick, seeded form of bench/against_replay.py, and large systems on which a short cut is easily wrong."""

import json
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
            self.assertLess(abs(row.auto), 0.03, row)
            self.assertTrue(row.within_bounds, row)

    def assert_auto_follows_replay(self, method, *line):
        auto, replay = (
            self.result("simulate", *line, "--engine", engine)["results"][0] for engine in ("auto", "replay")
        )
        self.assertEqual(auto["method"], method)
        self.assertAlmostEqual(auto["time_us"] / replay["time_us"], 1, delta=0.03)

    def test_a_deep_tree_with_a_slow_nic(self):
        slow = '/faults=[{"node": 89, "device": "nic0", "slowdown": 4}]'
        tree = ["--env", "NCCL_ALGO=Tree", "--size", "128M", "--set", slow]
        self.assert_auto_follows_replay("anchoring", "dgx-a100", "--nodes", "128", *tree)

    def test_an_alltoall_on_unequal_nodes(self):
        alltoall = ["--collective", "alltoall", "--size", "64M", "--env", "NCCL_TESTS_SPLIT=MOD 3"]
        self.assert_auto_follows_replay("folding", "dgx-a100", "--nodes", "64", *alltoall)

    def test_each_communicator_of_a_skeleton_meets_its_own_slow_cable(self):
        faults = [{"switch": f"leaf{leaf}", "port": 33, "slowdown": 8} for leaf in range(80, 88)]
        fabric = ["--set", "/fabric/routing=static", "--set", f"/faults={json.dumps(faults)}"]
        sends = ["--collective", "sendrecv", "--size", "64M", "--env", "NCCL_TESTS_SPLIT=MOD 8"]
        self.assert_auto_follows_replay("skeleton", "dgx-h100", "--nodes", "520", *fabric, *sends)
