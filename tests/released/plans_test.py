"""Holds the planner to what NCCL's own decides. README.md describes the cases."""

import json

from tests.support.program import ROOT, ProgramTest

PLANS = ROOT / "tests/released/plans"
GRAPH_KEYS = ("channels", "bw_intra", "bw_inter", "type_intra", "type_inter")
COUNT_KEYS = ("nccl_nodes", "coll_channels", "nvls_channels", "p2p_channels", "p2p_channels_per_peer")


class PlansTest(ProgramTest):
    def plan(self, scenario, collective, sizes):
        node = dict(scenario["node"])
        if "file" in node:
            node["file"] = str(PLANS / node["file"])
        job = scenario["job"] | {"collective": collective, "sizes": sizes}
        path = self.file_with("scenario.json", scenario | {"node": node, "job": job})
        return self.result("plan", path)

    def assert_communicator(self, plan, case):
        self.assertEqual({key: plan[key] for key in COUNT_KEYS}, {key: case[key] for key in COUNT_KEYS})
        for name in ("ring", "tree"):
            facts = [plan["graphs"][name][key] for key in GRAPH_KEYS]
            self.assertEqual([round(f, 2) if isinstance(f, float) else f for f in facts], case[name], name)

    def test_graphs_channels_and_choices_are_those_of_nccl(self):
        cases = json.loads((PLANS / "cases.json").read_text())
        self.assertGreaterEqual(len(cases), 60)
        for name, case in cases.items():
            for collective, ranges in case["choices"].items():
                with self.subTest(name, collective=collective):
                    expected = {size: choice for choice, *ends in ranges for size in ends}
                    plan = self.plan(case["scenario"], collective, list(expected))
                    if collective == "all_reduce":
                        self.assert_communicator(plan, case)
                    chosen = {
                        row["bytes"]: f"{row['algorithm']} {row['protocol']}" for row in plan["choices"]
                    }
                    self.assertEqual(chosen, expected)
