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
