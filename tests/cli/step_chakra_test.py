import gzip
import json
import tempfile
from pathlib import Path

from tests.support import chakra
from tests.support.chakra import collective, compute, field, node, receive, send, trace
from tests.support.program import ProgramTest

SIZE = 2**28
PAIR = ["--devices", "0,1"]
FOUR = ["--devices", "0,1,2,3"]
# Both GPUs of a DGX A100's first PCIe switch then use one NIC.
ONE_NIC = [*PAIR, "--nodes", 2, "--env", "NCCL_IB_HCA==mlx5_0"]


def groups(**ranks):
    listed = [{"pg_name": name, "pg_desc": f"mesh_{name}", "ranks": each} for name, each in ranks.items()]
    return node(99, 1, inputs=str([json.dumps(listed)]))


def codes(result):
    return [note["code"] for note in result["notes"]]


class ChakraTest(ProgramTest):
    def saved(self, *ranks):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for rank, nodes in enumerate(ranks):
            (folder / f"job.{rank}.et").write_bytes(nodes if isinstance(nodes, bytes) else trace(nodes))
        return folder / "job.0.et"

    def step(self, ranks, *flags, system="dgx-a100"):
        return self.result("step", system, self.saved(*ranks), *flags)

    def simulated_ms(self, *flags, size=SIZE):
        return (
            self.result("simulate", "dgx-a100", "-b", size, "-e", size, *flags)["results"][0]["time_us"] / 1e3
        )

    def test_a_collective_waits_for_its_last_member(self):
        ranks = [
            [compute(1, before), collective(2, SIZE, [1]), compute(3, after, [2])]
            for before, after in [(1, 20), (10, 1)]
        ]
        result, call = self.step(ranks, *PAIR), self.simulated_ms(*PAIR)
        for key, expected in {"step": 30 + call, "compute": 21, "bubble": 9, "exposed": call}.items():
            self.assertAlmostEqual(result[f"{key}_ms"], expected, places=3)
        self.assertTrue(30 < result["interval_ms"][0] < result["step_ms"] < result["interval_ms"][1])

    def test_a_rank_computes_one_ready_node_at_a_time_beside_its_calls(self):
        nodes = [collective(1, SIZE), compute(2, 5, [1]), compute(3, 4), compute(4, 3)]
        self.assertAlmostEqual(self.step([nodes] * 2, *PAIR)["step_ms"], 12, places=3)

    def test_the_lowest_id_goes_first_and_so_fills_a_pipeline(self):
        def stage(first_layer, more):
            """Four micro-batches of five layers, with the last one first in the file."""
            nodes = []
            for base in (40, 30, 20, 10):
                nodes += [first_layer(base), more(base)]
                nodes += [compute(base + layer, 2, [base + layer - 1]) for layer in range(1, 5)]
            return nodes

        first = stage(lambda n: compute(n, 2), lambda n: send(100 + n, 8, 1, [n + 4], comm_tag=n))
        last = stage(lambda n: compute(n, 2, [100 + n]), lambda n: receive(100 + n, 8, 0, comm_tag=n))
        self.assertAlmostEqual(self.step([first, last], *PAIR)["step_ms"], (4 + 1) * 10, delta=0.05)

    def test_a_call_is_exposed_while_it_holds_up_the_next(self):
        result = self.step([[collective(1, SIZE), collective(2, SIZE // 2)]] * 2, *PAIR)
        self.assertAlmostEqual(result["exposed_ms"], result["step_ms"], places=3)

    def test_control_dependencies_count_except_in_a_recording(self):
        nodes = [collective(1, SIZE), compute(2, 5, control=[1])]
        self.assertAlmostEqual(self.step([nodes], *PAIR)["step_ms"], 5 + self.simulated_ms(*PAIR), places=3)
        recorded = [*nodes, compute(3, 0, control=[77], is_cpu_op=True, rf_id=1)]
        self.assertAlmostEqual(self.step([recorded], *PAIR)["step_ms"], 5, places=3)

    def test_a_layer_of_the_text_converter_may_have_no_call(self):
        nodes = [compute(1, 1), collective(2, 0, [1], name="COMM_COLL_NODE_a_NONE"), compute(3, 1, [2])]
        self.assertEqual(self.step([nodes] * 2, *PAIR)["step_ms"], 2)

    def test_a_send_without_a_size_keeps_its_recorded_time(self):
        result = self.step([[send(1, 0, 1, ms=3)], [receive(1, 0, 0, ms=3)]], *PAIR)
        self.assertEqual(result["step_ms"], 3)

    def test_calls_of_one_group_take_turns(self):
        result = self.step([[collective(1, SIZE), collective(2, SIZE)]] * 2, *PAIR)
        self.assertAlmostEqual(result["step_ms"], 2 * self.simulated_ms(*PAIR), places=3)

    def test_an_all_gathers_size_is_one_ranks_part(self):
        kinds = [chakra.ALL_GATHER, chakra.REDUCE_SCATTER, chakra.ALLTOALL]
        ops = self.step([[collective(kind, 4096, kind=kind) for kind in kinds]] * 4, *FOUR)["ops"]
        self.assertEqual(
            [(op["collective"], op["bytes"]) for op in ops],
            [("all_gather", 16384), ("reduce_scatter", 4096), ("alltoall", 4096)],
        )

    def test_calls_without_data_have_their_latency(self):
        nodes = [collective(1, 0, kind=chakra.BARRIER), collective(2, 0, kind=chakra.ALLTOALL)]
        self.assertTrue(all(1 < op["time_us"] < 50 for op in self.step([nodes] * 2, *PAIR)["ops"]))

    def test_a_send_and_its_receive_wait_for_each_other(self):
        sender, receiver = [compute(1, 10), send(2, SIZE, 1, [1])], [receive(1, SIZE, 0), compute(2, 5, [1])]
        result = self.step([sender, receiver], *PAIR)
        call = result["ops"][0]["time_us"] / 1e3
        self.assertAlmostEqual(call / self.simulated_ms(*PAIR, "--collective", "sendrecv"), 1, delta=0.2)
        self.assertAlmostEqual(result["step_ms"], 15 + call, places=3)
        late = [[compute(1, 10), receive(2, SIZE, 1, [1])], [send(1, SIZE, 0), compute(2, 5, [1])]]
        self.assertAlmostEqual(self.step(late, *PAIR)["step_ms"], 15 + call, places=3)

    def test_tags_match_sends(self):
        sender = [send(1, 8, 1, comm_tag=1), compute(2, 10), send(3, 8, 1, [2], comm_tag=2)]
        receiver = [receive(1, 8, 0, comm_tag=2), compute(2, 5, [1]), receive(3, 8, 0, comm_tag=1)]
        self.assertAlmostEqual(self.step([sender, receiver], *PAIR)["step_ms"], 15, delta=0.05)

    def test_sends_go_ahead_where_every_rank_sends_first(self):
        ranks = [
            [send(1, SIZE, (rank + 1) % 4), receive(2, SIZE, (rank - 1) % 4, [1]), compute(3, 1, [2])]
            for rank in range(4)
        ]
        result = self.step(ranks, *FOUR)
        self.assertAlmostEqual(result["step_ms"], 1 + result["ops"][0]["time_us"] / 1e3, delta=0.1)
        self.assertIn("trace-sends-go-ahead", codes(result))

    def test_sends_slow_each_other_only_on_a_shared_link(self):
        def step_of(*pairs):
            ranks = [[compute(9, 0)] for _ in range(4)]
            for source, target in pairs:
                ranks[source].append(send(1, SIZE, target))
                ranks[target].append(receive(2, SIZE, source))
            return self.step(ranks, *ONE_NIC)["step_ms"]

        alone = step_of((0, 2))
        self.assertAlmostEqual(step_of((0, 2), (1, 3)) / alone, 2, delta=0.15)
        self.assertAlmostEqual(step_of((0, 2), (3, 1)) / alone, 1, delta=0.1)

    def test_groups_of_one_pattern_are_timed_together(self):
        ranks = [[collective(1, SIZE, pg_name=f"dp{rank % 2}")] for rank in range(4)]
        result = self.step(ranks, *ONE_NIC)
        self.assertEqual([(op["communicators"], op["ranks"]) for op in result["ops"]], [(2, 2)])
        split = self.simulated_ms(*ONE_NIC, "--env", "NCCL_TESTS_SPLIT=MOD 2")
        self.assertAlmostEqual(result["step_ms"] / split, 1, delta=0.01)

    def test_different_groups_share_their_links(self):
        result = self.step(
            [[collective(1, SIZE, pg_name="a"), collective(2, SIZE, pg_name="b")]] * 4, *ONE_NIC
        )
        self.assertAlmostEqual(result["step_ms"] / self.simulated_ms(*ONE_NIC), 2, delta=0.15)

    def test_a_slow_gpu_slows_only_its_own_rank(self):
        ranks = [[compute(1, time), collective(2, 8, [1])] for time in (10, 4)]
        for slowdown, expected in [(2, 10), (3, 12)]:
            fault = f'/faults=[{{"device": "gpu1", "slowdown": {slowdown}}}]'
            self.assertAlmostEqual(self.step(ranks, *PAIR, "--set", fault)["step_ms"], expected, delta=0.05)

    def test_one_file_stands_for_all_ranks_and_data_parallel_ones_for_more(self):
        nodes = [compute(1, 10), collective(2, SIZE, [1])]
        for files in (1, 4):
            result = self.step([nodes] * files, "--nodes", 2)
            self.assertAlmostEqual(result["step_ms"], 10 + self.simulated_ms("--nodes", 2), places=3)

    def test_metadata_lists_the_groups(self):
        nodes = [
            groups(dp=[0, 2], tp=[0, 1], world=[0, 1, 2, 3]),
            collective(1, 4096, pg_name="tp"),
            collective(2, 4096, kind=chakra.ALL_GATHER, pg_name="dp"),
        ]
        ops = self.step([nodes])["ops"]
        self.assertEqual(
            [(op["group"], op["communicators"], op["ranks"], op["bytes"]) for op in ops],
            [("mesh_tp", 4, 2, 4096), ("mesh_dp", 2, 4, 8192)],
        )

    def test_comm_group_names_a_group_too(self):
        ranks = [[collective(1, 4096, comm_group=1 + rank // 2)] for rank in range(4)]
        self.assertEqual(
            [(op["communicators"], op["ranks"]) for op in self.step(ranks, *FOUR)["ops"]], [(2, 2)]
        )

    def test_astra_sims_file_lists_the_groups(self):
        def saved(*ranks):
            path = self.saved(*ranks)
            path.with_name("job.json").write_text('{"1": [0, 1], "2": [2, 3], "3": [0, 1, 2, 3]}')
            return ["step", "dgx-a100", path, *FOUR]

        ops = self.result(*saved([collective(1, 64, pg_name="1"), collective(2, 64, pg_name="0")]))["ops"]
        self.assertEqual([(op["communicators"], op["ranks"]) for op in ops], [(2, 2), (1, 4)])
        whole = [compute(1, 1), collective(2, 64, pg_name="3")]
        self.assert_refused(saved(whole, whole, whole, whole[:1]), "job.3.et may be cut off")
        self.assert_refused(saved(whole, whole), "4 ranks, but only 2 files")

    def test_only_data_parallelism_is_scaled(self):
        nodes = [collective(1, 4096)]
        self.assertEqual(self.step([trace(nodes, input_file="DATA\n1\n")] * 2)["ranks"], 8)
        for ranks in (
            [trace(nodes, input_file="MODEL\n1\n")] * 2,
            [trace(nodes, schema="symbolic_tensor_network")] * 2,
            [[collective(1, 4096, pg_name="tp0")]] * 2,
            [[groups(dp=[0, 1, 2, 3]), *nodes, node(2, chakra.SEND, ms=1)]],
        ):
            self.assert_refused(["step", "dgx-a100", self.saved(*ranks)], "cannot be scaled")

    def test_a_recording_gets_its_waits_from_its_tensors(self):
        def step_of(offset):
            def tensor(first):
                return f"[[5, 6, {first}, 100, 4, 'cuda:0']]"

            host = {"is_cpu_op": True, "rf_id": 1}
            nodes = [
                compute(1, 0, **host),
                compute(2, 10, [1]),
                node(3, chakra.COLLECTIVE, [1], **host),
                collective(4, SIZE, [3], ms=99, inputs=tensor(0)),
                compute(5, 1, [3], inputs=tensor(offset)),
                compute(6, 9, [3]),
            ]
            return self.step([nodes], *PAIR)

        self.assertAlmostEqual(step_of(99)["step_ms"], 20 + self.simulated_ms(*PAIR), places=3)
        self.assertNotIn("trace-unawaited-calls", codes(step_of(99)))
        self.assertAlmostEqual(step_of(100)["step_ms"], 20, places=3)
        self.assertIn("trace-unawaited-calls", codes(step_of(100)))

    def test_compute_is_scaled_to_another_gpu_but_the_host_is_not(self):
        nodes = [compute(1, 100), compute(2, 7, [1], is_cpu_op=True)]
        result = self.step([nodes], "--recorded-on", "dgx-a100", system="dgx-h100")
        by_peak, by_memory = 100 * 312 / 989, 100 * 2039 / 3350
        self.assertAlmostEqual(result["step_ms"], 7 + (by_peak * by_memory) ** 0.5, delta=0.01)
        self.assertTrue(result["interval_ms"][0] < 7 + by_peak and 7 + by_memory < result["interval_ms"][1])

    def test_a_kernel_without_a_duration_is_timed_on_the_roofline(self):
        # Each takes a second at the A100's peak.
        for work in (
            {"num_ops": 312 * 10**12, "tensor_size": 1},
            {"num_ops": 1, "tensor_size": 2039 * 10**9},
        ):
            result = self.step([[compute(1, 0, **work)]])
            self.assertTrue(1000 < result["step_ms"] < 2000, result)
            self.assertLess(result["interval_ms"][0], result["step_ms"])

    def test_packing_integer_widths_and_the_named_rank_change_nothing(self):
        expected = self.step([[collective(1, 4096)]] * 2, *PAIR)
        first = self.saved(*([collective(1, size)] for size in (field(13, 4096), field(15, 8192))))
        for path in list(first.parent.iterdir()):
            path.with_suffix(".et.gz").write_bytes(gzip.compress(path.read_bytes()))
            path.unlink()
        self.assertEqual(self.result("step", "dgx-a100", first.parent / "job.1.et.gz", *PAIR), expected)

    def test_the_timeline_has_every_rank_and_replaces_none_of_their_files(self):
        path = self.saved(*([compute(1, time), collective(2, 8, [1])] for time in (1, 2)))
        self.output("step", "dgx-a100", path, *PAIR, "--trace", self.folder / "timeline.json")
        events = json.loads((self.folder / "timeline.json").read_text())["traceEvents"]
        self.assertEqual(
            [(e["pid"], e["dur"]) for e in events if e.get("cat") == "compute"], [(1, 1000), (2, 2000)]
        )
        self.assertEqual([e["ts"] for e in events if e.get("cat") == "call"], [2000])
        self.assert_refused(["step", "dgx-a100", path, *PAIR, "--trace", path.with_name("job.1.et")])

    def test_what_cannot_run_is_refused_with_its_place(self):
        good = [collective(1, 64)]
        crossed = [[collective(1, 64, [2], pg_name=a), collective(2, 64, pg_name=b)] for a, b in ("ab", "ba")]
        for ranks, *mentions in [
            ([good, trace(good)[:-3]], "job.1.et: byte 8", "cut off"),
            ([good, b""], "job.1.et", "cut off"),
            ([trace(good) + b"\x02\x0f\x00"], f"job.0.et: byte {len(trace(good))}", "no message"),
            ([trace(good) + chakra.varint(2**30)], "limit of 64 MiB"),
            ([good, [collective(1, 64, [7])]], "job.1.et: node 1", "node 7, which is missing"),
            ([[compute(1, 1, [2]), compute(2, 1, [3]), compute(3, 1, [3])]], "node 3", "cycle"),
            (crossed, "job.0.et: node 2", "node 1 of rank 1", "cycle"),
            ([[compute(1, 1, control=[7])]], "node 1", "node 7, which is missing"),
            ([good, gzip.compress(trace(good))[:20]], "job.1.et", "cut off", "byte 20"),
            ([[compute(1, 1), collective(2, 64, pg_name="1")], [compute(1, 1)]], "node 2", "cut off"),
            ([[collective(1, 64, pg_name="0")]] * 2 + [[compute(1, 1)]], "job.2.et may be cut off"),
            ([good * 2], "node 1", "two nodes"),
            ([good, [*good, collective(2, 64)]], "job.1.et: node 2", "no match on rank 0"),
            ([good, [collective(1, 128)]], "job.0.et: node 1", "no match on rank 1"),
            ([[send(4, 64, 1)], [compute(1, 1)]], "job.0.et: node 4", "send", "no match on rank 1"),
            ([[send(4, 64, 1)]], "node 4", "rank 1, whose file"),
            ([[collective(1, -5)]], "node 1", "comm_size"),
            ([[collective(1, 64, kind=10)]], "node 1", "comm_type"),
            ([[collective(1, 64, involved_dim=field(28, field(1, b"\1\0")))]], "involved_dim"),
            ([[groups(dp=[0, 2]), *good], good], "job.0.et", "3 ranks"),
            ([[compute(stream, 1, stream=stream) for stream in range(300)]], "limit of 256 streams"),
            ([good] * 4, "ran on 4 GPUs"),
        ]:
            with self.subTest(mentions):
                self.assert_refused(["step", "dgx-a100", self.saved(*ranks), *PAIR], *mentions)

    def test_a_missing_rank_is_named(self):
        path = self.saved(*[[collective(1, 64)]] * 3)
        path.with_name("job.1.et").unlink()
        self.assert_refused(["step", "dgx-a100", path], "job.1.et: is missing")
