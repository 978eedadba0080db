import gzip
import json

from tests.support.program import ROOT, ProgramTest

SLOW = ["--env", "NCCL_P2P_DISABLE=1"]
ELEMENTS = 2**22


def reduction(ranks="[0, 1]", size=2, name="0", elements=ELEMENTS):
    return {
        "Collective name": "allreduce",
        "In msg nelems": elements,
        "Out msg nelems": elements,
        "dtype": "Float",
        "Group size": size,
        "Process Group Name": name,
        "Process Group Ranks": ranks,
    }


def message(kind, peer, world, elements=ELEMENTS):
    peers = {"Collective name": kind, "Dst Rank" if kind == "send" else "Src Rank": peer}
    return reduction("[0, 1, ...]", world, elements=elements) | peers


def alltoall(sent, received):
    """Rows of 1,024 numbers."""
    return reduction("[0, 1, ...]", len(sent)) | {
        "Collective name": "all_to_allv",
        "In msg nelems": 1024 * sum(sent),
        "Out msg nelems": 1024 * sum(received),
        "In split size": str(sent),
        "Out split size": str(received),
    }


class Recording:
    """A host that queues everything in the first microseconds. Times are in milliseconds."""

    def __init__(self, *steps, world=2):
        self.world, self.host = world, 0
        self.events = [
            {
                "cat": "user_annotation",
                "name": f"ProfilerStep#{i}",
                "ts": 1e3 * sum(steps[:i]),
                "dur": 1e3 * time,
            }
            for i, time in enumerate(steps)
        ]

    def call(self, name, **args):
        self.host += 1
        self.events.append(
            {"cat": "cuda_runtime", "name": name, "tid": 1, "ts": self.host, "dur": 0.5, "args": args}
        )
        return self

    def kernel(self, start, time, stream=7, name="gemm", **args):
        args |= {"stream": stream, "correlation": len(self.events)}
        self.events.append(
            {"cat": "kernel", "name": name, "ts": 1e3 * start, "dur": 1e3 * time, "args": args}
        )
        return self.call("cudaLaunchKernel", correlation=args["correlation"])

    def nccl(self, start, time, stream=20, args=None):
        return self.kernel(
            start, time, stream, "ncclDevKernel_AllReduce", **(reduction() if args is None else args)
        )

    def note(self, name, time=0.5, **args):
        self.host += 1
        self.events.append(
            {"cat": "cpu_op", "name": name, "tid": 1, "ts": self.host, "dur": time, "args": args}
        )
        return self

    def wait(self):
        return self.call("cudaStreamWaitEvent")

    def text(self):
        return json.dumps(
            {"distributedInfo": {"rank": 0, "world_size": self.world}, "traceEvents": self.events}
        )


def blocking():
    return Recording(30).kernel(1, 9).nccl(10, 8).wait().kernel(18, 10)


class TraceTest(ProgramTest):
    def saved(self, content):
        return self.file_with("trace.json", content if isinstance(content, bytes) else content.text())

    def step(self, content, *flags, devices="0,1"):
        return self.result("step", "dgx-a100", self.saved(content), "--devices", devices, *flags)

    def slower(self, recording):
        """The step on a slower link, and by how much each call's prediction grows."""
        result = self.step(recording, *SLOW, "--recorded-on", "dgx-a100")
        return result, (result["ops"][0]["time_us"] - self.step(recording)["ops"][0]["time_us"]) / 1e3

    def test_on_its_own_system_the_step_is_as_recorded(self):
        result = self.step(blocking(), *SLOW)
        self.assertEqual(
            [result[f"{key}_ms"] for key in ("step", "compute", "exposed", "bubble")], [30, 19, 8, 3]
        )
        self.assertEqual(result["interval_ms"], [30, 30])
        self.assertEqual([(op["bytes"], op["count"]) for op in result["ops"]], [(4 * ELEMENTS, 1)])

    def test_a_call_changes_by_the_difference_of_its_predictions(self):
        result, growth = self.slower(blocking())
        self.assertGreater(growth, 0.5)
        self.assertAlmostEqual(result["step_ms"], 30 + growth, places=3)
        self.assertTrue(30 < result["interval_ms"][0] < result["step_ms"] < result["interval_ms"][1])
        slow = self.file_with("slow.json", self.output("export", "dgx-a100", *SLOW))
        self.assertAlmostEqual(self.step(blocking(), "--recorded-on", slow)["step_ms"], 30 - growth, places=3)

    def test_a_slow_gpu_stretches_kernels_unless_the_recording_had_it(self):
        slow = ["--set", '/faults=[{"device": "gpu1", "slowdown": 2}]']
        self.assertEqual(self.step(blocking(), *slow, "--recorded-on", "dgx-a100")["compute_ms"], 2 * 19)
        self.assertEqual(self.step(blocking(), *slow)["step_ms"], 30)

    def test_a_call_is_no_faster_than_its_own_interval_allows(self):
        slow = self.file_with("slow.json", self.output("export", "dgx-a100", *SLOW))
        recording = Recording(900).kernel(1, 9).nccl(10, 800, args=reduction(elements=2**28))
        result = self.step(recording.wait().kernel(810, 10), "--recorded-on", slow)
        [op] = result["ops"]
        most_gain = (op["time_us"] - op["interval_us"][0]) / 1e3
        self.assertLess(result["step_ms"] - result["interval_ms"][0], most_gain + 0.002)

    def test_order_alone_shows_a_wait_where_the_host_is_not_recorded(self):
        recording = blocking()
        recording.events = [event for event in recording.events if event["cat"] != "cuda_runtime"]
        result, growth = self.slower(recording)
        self.assertAlmostEqual(result["step_ms"], 30 + growth, places=3)

    def test_compute_hides_a_call_until_something_waits_for_it(self):
        def overlapped(slack):
            recording = Recording(30).kernel(1, 9).nccl(10, 1).kernel(10, 1.1).kernel(11.1, slack - 0.1)
            return recording.wait().kernel(11 + slack, 1)

        self.assertAlmostEqual(self.slower(overlapped(15))[0]["step_ms"], 30, places=3)
        result, growth = self.slower(overlapped(0.2))
        self.assertAlmostEqual(result["step_ms"], 30 + growth - 0.2, places=3)

    def test_waiting_for_one_group_is_not_waiting_for_another(self):
        for start in (11, 11.5):
            recording = Recording(40).kernel(1, 9).nccl(10, 1).kernel(10, start - 10)
            recording.nccl(start, 0.1, stream=21, args=reduction(name="1", elements=1))
            recording.wait().kernel(start + 0.1, 25)
            self.assertAlmostEqual(self.slower(recording)[0]["step_ms"], 40, delta=0.05)

    def test_the_step_is_the_mean_of_the_steps(self):
        result = self.step(Recording(20, 30).kernel(1, 9).nccl(10, 1).nccl(22, 1).nccl(24, 1))
        self.assertEqual((result["step_ms"], result["steps"], result["ops"][0]["count"]), (25, 2, 1.5))

    def test_an_old_trace_has_sizes_on_its_annotations_and_no_groups(self):
        result = self.step((ROOT / "tests/fuzz/seeds/trace.json").read_bytes(), devices="0,1,2,3")
        self.assertEqual(
            [(op["collective"], op["bytes"], op["communicators"], op["ranks"]) for op in result["ops"]],
            [("alltoall", 64 * 32 * 8, 1, 4), ("all_gather", 8192 * 2, 2, 2)],
        )
        self.assertIn("all ranks", " ".join(result["assumptions"]))
        self.assertIn("trace-even-alltoall", [note["code"] for note in result["notes"]])

    def test_a_shortened_list_of_ranks_is_continued(self):
        recording = Recording(9, world=8).nccl(1, 1, args=reduction("[0, 2, ..., 6]", 4))
        [op] = self.step(recording, devices="0,1,2,3,4,5,6,7")["ops"]
        self.assertEqual((op["communicators"], op["ranks"]), (2, 4))

    def on_nodes(self, recording, nodes, *flags):
        return self.result("step", "dgx-a100", self.saved(recording), "--nodes", nodes, *flags)

    def simulated(self, *flags):
        return self.result("simulate", "dgx-a100", *flags)["results"][0]["time_us"]

    def test_an_uneven_alltoall_takes_as_long_as_its_matrix(self):
        [op] = self.step(Recording(9).nccl(1, 1, args=alltoall([64, 8192], [64, 512])))["ops"]
        matrix = self.file_with("matrix.csv", f"{64 * 4096},{8192 * 4096}\n{512 * 4096},{8192 * 4096}\n")
        self.assertAlmostEqual(
            op["time_us"] / self.simulated("--devices", "0,1", "--matrix", matrix), 1, delta=0.01
        )

    def test_an_alltoall_in_which_the_rank_only_receives_is_timed(self):
        for received in ([0, 512], [512, 0]):
            [op] = self.step(Recording(9).nccl(1, 1, args=alltoall([0, 0], received)))["ops"]
            self.assertGreater(op["time_us"], 1)

    def test_many_alltoalls_with_the_same_largest_part_are_timed_as_one(self):
        recording = Recording(99)
        for index in range(40):
            recording.nccl(index, 1, args=alltoall([index, 512 << index % 2], [index, 64]))
        self.assertEqual([op["count"] for op in self.step(recording)["ops"]], [20, 20])

    def test_a_rank_that_gets_much_from_the_traced_one_gets_much_from_all(self):
        def time_of(sent):
            recording = Recording(9, world=16).nccl(1, 1, args=alltoall(sent, [sent[0]] * 16))
            return self.on_nodes(recording, 2)["ops"][0]["time_us"]

        # Rank 9's NIC takes in 8.5 times as much as with even parts.
        self.assertAlmostEqual(time_of([512] * 9 + [8704] + [512] * 6) / time_of([1024] * 16), 8, delta=1.5)

    def test_a_send_takes_the_way_to_its_peer(self):
        recording = Recording(9, world=16)
        for start, (kind, peer) in enumerate([("send", 1), ("send", 8), ("recv", 8)]):
            recording.nccl(start, 1, args=message(kind, peer, 16, 2**26))
        ops = self.on_nodes(recording, 2)["ops"]
        self.assertEqual([op["name"] for op in ops], ["to 1", "to 8", "from 8"])
        near, far, back = (op["busbw_GBps"] for op in ops)
        self.assertGreater(near, 2 * far)
        self.assertTrue(15 < far < 25 and 15 < back < 25, ops)

    def test_a_batch_of_sends_is_one_kernel(self):
        recording = Recording(9, world=4)
        for kind, peer in [("send", 1), ("recv", 3)]:
            recording.note("record_param_comms", **message(kind, peer, 4))
        recording.note("nccl:coalesced", 1.9).kernel(1, 1, 20, "ncclDevKernel_SendRecv")
        [op] = self.step(recording, devices="0,1,2,3")["ops"]
        self.assertEqual((op["name"], op["bytes"]), ("to 1, from 3", 4 * ELEMENTS))

    def test_sizes_are_those_of_nccl_tests(self):
        for name, elements_in, elements_out, dtype, size in [
            ("scatter", 4096, 1024, "Float", 16384),
            ("scatter", 1024, 4096, "Float", 16384),
            ("gather", 1024, 4096, "Float", 16384),
            ("all_gather", 1024, 4096, "Float4_e2m1fn_x2", 4096),
            ("allreduce", 1024, 1024, "ComplexFloat", 8192),
        ]:
            args = {
                "Collective name": name,
                "In msg nelems": elements_in,
                "Out msg nelems": elements_out,
                "dtype": dtype,
            }
            recording = Recording(9, world=4).nccl(1, 1, args=reduction("[0, 1, 2, 3]", 4) | args)
            self.assertEqual(self.step(recording, devices="0,1,2,3")["ops"][0]["bytes"], size, args)

    def test_work_that_ends_after_the_last_mark_fills_the_next_steps_idle_time(self):
        result = self.step(Recording(100).kernel(5, 40).nccl(70, 5).wait().kernel(75, 45))
        self.assertEqual((result["step_ms"], result["recorded_ms"]), (100, 100))

    def test_a_gpu_that_is_busy_for_longer_than_the_marks_sets_the_step(self):
        result = self.step(Recording(10).kernel(1, 40).nccl(41, 5).wait().kernel(46, 45))
        self.assertEqual((result["step_ms"], result["recorded_ms"]), (90, 90))
        self.assertIn("trace-beyond-marks", [note["code"] for note in result["notes"]])

    def test_a_data_parallel_trace_is_scaled_to_more_ranks(self):
        size = ["-b", 4 * ELEMENTS, "-e", 4 * ELEMENTS]
        growth = (self.simulated("--nodes", 4, *size) - self.simulated("--devices", "0,1", *size)) / 1e3
        for flags in ([], ["--recorded-on", "dgx-a100"]):
            result = self.on_nodes(blocking(), 4, *flags)
            self.assertEqual((result["ranks"], result["recorded_ranks"], result["recorded_ms"]), (32, 2, 30))
            self.assertAlmostEqual(result["step_ms"], 30 + growth, places=3)

    def test_inner_groups_repeat_when_a_trace_is_scaled(self):
        recording = Recording(9, world=4).nccl(1, 1).nccl(2, 1, args=reduction("[0, 2]", name="1"))
        ops = self.on_nodes(recording, 2)["ops"]
        self.assertEqual([(op["communicators"], op["ranks"]) for op in ops], [(8, 2), (2, 8)])

    def test_only_data_parallelism_is_scaled(self):
        for args in (
            message("send", 1, 2),
            alltoall([1, 1], [1, 1]),
            reduction() | {"Process Group Description": "mesh_tp"},
        ):
            self.assert_refused(
                ["step", "dgx-a100", self.saved(Recording(9).nccl(1, 1, args=args))], "cannot be scaled"
            )

    def test_sends_without_a_size_are_not_scaled_either(self):
        recording = blocking().kernel(29, 1, 21, "ncclDevKernel_SendRecv")
        self.assert_refused(["step", "dgx-a100", self.saved(recording)], "it has sends")

    def test_compute_is_scaled_within_a_family(self):
        recording = Recording(20).kernel(0, 10, name="elementwise").nccl(10, 1)
        named = json.loads(recording.text()) | {"deviceProperties": [{"name": "NVIDIA H200"}]}
        result = self.result("step", "dgx-h100", self.file_with("named.json", named), "--devices", "0,1")
        self.assertAlmostEqual(result["compute_ms"], 10 * 4800 / 3350, delta=0.01)

    def test_compute_is_scaled_to_another_gpu(self):
        recording = Recording(40).kernel(0, 20).kernel(20, 10, name="elementwise").nccl(30, 1)
        recording.wait().kernel(31, 9, name="Memcpy HtoD (Pinned -> Device)")
        expected = 20 * 312 / 989 + 10 * 2039 / 3350 + 9
        on_h100 = ["step", "dgx-h100", "--devices", "0,1"]
        named = json.loads(recording.text()) | {"deviceProperties": [{"name": "NVIDIA A100-SXM4-80GB"}]}
        for result in (
            self.result(*on_h100, self.saved(recording), "--recorded-on", "dgx-a100"),
            self.result(*on_h100, self.file_with("named.json", named)),
        ):
            self.assertAlmostEqual(result["compute_ms"], expected, delta=0.01)
            lower, upper = result["interval_ms"]
            self.assertTrue(lower < 0.9 * result["step_ms"] and 1.1 * result["step_ms"] < upper)
            self.assertIn("trace-compute-scaled", [note["code"] for note in result["notes"]])

    def test_a_faster_gpu_still_waits_for_its_host(self):
        recording = Recording(100)
        for start in range(99):
            recording.host = 1e3 * start - 1
            recording.kernel(start, 0.9)
        recording.nccl(99, 1)
        result = self.result(
            "step", "dgx-b200", self.saved(recording), "--devices", "0,1", "--recorded-on", "dgx-a100"
        )
        self.assertLess(result["compute_ms"], 15)
        self.assertAlmostEqual(result["step_ms"], 98, delta=0.5)

    def test_packing_and_saving_change_nothing(self):
        text = json.dumps(json.loads(blocking().text()), indent=1)
        pasted = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() + b"\r\n$ "
        for content in (gzip.compress(text.encode()), pasted):
            self.assertEqual(self.step(content), self.step(blocking()))

    def test_the_timeline_never_replaces_a_recording(self):
        self.step(blocking(), "--trace", self.folder / "timeline.json")
        events = json.loads((self.folder / "timeline.json").read_text())["traceEvents"]
        self.assertEqual([(e["ts"], e["dur"]) for e in events if e.get("cat") == "call"], [(10000, 8000)])
        trace = self.folder / "trace.json"
        self.assert_refused(["step", "dgx-a100", trace, "--devices", "0,1", "--trace", trace], "name another")

    def test_what_cannot_be_replayed_is_refused(self):
        whole = blocking().text().encode()
        for content, mention in [
            (whole[:-30], "cut off"),
            (gzip.compress(whole)[:-30], "cut off"),
            (whole.replace(b'"gemm"', b"gemm"), "not valid JSON at byte"),
            (b'{"traceEvents":' + b"[" * 100, "nested"),
            (Recording(9).kernel(1, 1), "no NCCL kernel"),
            (Recording(9).nccl(1, 1, args={}), "record_shapes"),
            (Recording(9).nccl(1, 1, args=reduction("[0, 5]")), "does not fit"),
            (Recording(9, world=16).nccl(1, 1), "ran on 16 GPUs"),
        ]:
            with self.subTest(mention):
                self.assert_refused(["step", "dgx-a100", self.saved(content), "--devices", "0,1"], mention)
