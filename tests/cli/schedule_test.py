"""simulate --schedule: the reader, the proof, the timing and the Python builder."""

import csv
import gzip
import io
import json
import random
import sys

from tests.support.program import ROOT, ProgramTest

sys.path.extend([str(ROOT / "python"), str(ROOT / "examples/schedules")])
from halving_doubling import halving_doubling
from hierarchical import hierarchical

from collsim_schedule import Schedule

SEED = (ROOT / "tests/fuzz/seeds/schedule.xml").read_text()
THREE = ("dgx-h100", "--devices", "0,1,2", "--size", "1M")
TWO = ("dgx-h100", "--devices", "0,1", "--size", "64K")


def step(kind, source="i0", destination="o0", count=1, awaited=(-1, -1), signals=0):
    return (
        f'type="{kind}" srcbuf="{source[0]}" srcoff="{source[1:]}" dstbuf="{destination[0]}" '
        f'dstoff="{destination[1:]}" cnt="{count}" '
        f'depid="{awaited[0]}" deps="{awaited[1]}" hasdep="{signals}"'
    )


def pair(first, second=None, **algo):
    """Two ranks, each a list of blocks, each a list of steps. Block n is on channel n."""
    algo = {"coll": "allreduce", "proto": "LL", "nchunksperloop": 1, "inplace": 0, "maxBytes": 0} | algo
    xml = (
        "<algo ngpus='2' nchannels='2' " + " ".join(f'{key}="{value}"' for key, value in algo.items()) + ">\n"
    )
    for rank, blocks in enumerate((first, second or first)):
        xml += f'<gpu id="{rank}" i_chunks="16" o_chunks="16" s_chunks="16">\n'
        for number, steps in enumerate(blocks):
            xml += f'<tb id="{number}" send="{1 - rank}" recv="{1 - rank}" chan="{number}">\n'
            xml += "".join(f'<step s="{index}" {each}/>\n' for index, each in enumerate(steps)) + "</tb>\n"
        xml += "</gpu>\n"
    return xml + "</algo>\n"


EXCHANGE = [step("s"), step("rrc")]


class ScheduleTest(ProgramTest):
    def command(self, xml, *system):
        return ["simulate", *system, "--schedule", self.file_with("own.xml", xml)]

    def rows(self, xml, *system):
        return self.result(*self.command(xml, *system))["results"]

    def codes(self, xml, *system):
        return {note["code"] for note in self.result(*self.command(xml, *system))["notes"]}


class ReadingTest(ScheduleTest):
    def test_each_form_of_a_file_gives_the_same(self):
        older = SEED.replace(' outofplace="1" minBytes="0" maxBytes="0"', ' nthreads="512"')
        plain = self.rows(SEED, *THREE)
        for form in (
            gzip.compress(SEED.encode()),
            "\ufeff" + SEED.replace("\n", "\r\n"),
            SEED.encode("utf-16"),
            older,
        ):
            self.assertEqual(self.rows(form, *THREE), plain)
        self.assertEqual(self.result("simulate", *THREE, "--schedule", SEED)["results"], plain)

    def test_a_bad_file_is_refused_at_its_line(self):
        for old, new, message in (
            ('"rcs"', '"rsc"', 'own.xml:23: rank 2, block 0, step 0: unknown type "rsc"'),
            ('dstoff="2"', 'dstoff="3"', "rank 1, block 1, step 0: scratch chunk 4 is beyond the end"),
            ('cnt="2"', 'cnt="72"', 'cnt="72" is not a whole number from 1 to 71'),
            ('ngpus="3"', 'ngpus="1025"', "from 2 to 1024"),
            ('ngpus="3"', 'ngpus="4"', "no <gpu> with id 3"),
            ('<tb id="1"', '<tb id="2"', "from 0 and without gaps"),
            ('send="1" recv="2"', 'send="-1" recv="2"', 'it sends, but its block has send="-1"'),
            (' proto="Simple"', "", "<algo> lacks proto"),
            ("</algo>", "", "not valid XML, or cut off"),
            (SEED, "{}", "not an MSCCL schedule"),
        ):
            with self.subTest(new):
                self.assert_refused(self.command(SEED.replace(old, new, 1), *THREE), message)
        self.assert_refused(self.command(gzip.compress(b'"' * (65 << 20), 1), *THREE), "limit of 64 MiB")

    def test_what_msccl_would_not_run_as_written_is_named(self):
        signalled = [step("s"), step("rrc", signals=1)]
        for steps, code in (
            ([step("nop", awaited=(0, 1)), step("cpy", "i0", "s0")], "schedule-nop"),
            ([step("re", "s0", "s4", 2), step("re", "s2", "s4")], "schedule-fused-counts"),
            ([step("cpy", "i0", "s0")] * 65, "schedule-too-long"),
        ):
            self.assertIn(code, self.codes(pair([signalled, steps]), *TWO))
            self.assertNotIn(code, self.codes(pair([signalled, steps[1:]]), *TWO))
        self.assert_refused(
            self.command(pair([[step("nop"), *signalled]]), *TWO), "step 0 is a nop that waits for nothing"
        )
        for channels in (1, 2):
            star = Schedule("broadcast", 34, 1)
            for rank in range(1, 34):
                star.send(star.input(0, 0), star.input(rank, 0), rank % channels)
            codes = self.codes(star.to_xml(), "dgx-h100", "--nodes", 34, "--devices", 0, "--size", "1K")
            self.assertEqual("schedule-too-many-peers" in codes, channels == 1)

    def test_a_job_that_the_schedule_does_not_fit_is_refused(self):
        self.assert_refused(self.command(SEED, "dgx-h100"), "for 3 ranks, but the job has 8")
        self.assert_refused(self.command(SEED, *THREE, "--collective", "alltoall"), "sets the collective")
        self.assert_refused(self.command(SEED, *THREE, "--engine", "simgrid"), "simgrid cannot run")
        idle = "".join(f'<tb id="{number}" send="-1" recv="-1" chan="0"/>' for number in range(1, 133))
        self.assert_refused(
            self.command(SEED.replace("</gpu>", idle + "</gpu>", 1), *THREE),
            "rank 0 has 133 blocks, but only",
        )


class ProofTest(ScheduleTest):
    def test_a_wrong_result_names_the_step_that_made_it(self):
        for steps, message in (
            (
                [step("s"), step("r")],
                "rank 0, block 0, step 1 leaves output chunk 0 with nothing from rank 0",
            ),
            ([*EXCHANGE, step("re")], "rank 0, block 0, step 2 adds rank 0's input chunk 0 a second time"),
            ([step("s", "s3"), step("rrc")], "rank 1, block 0, step 0 reads scratch chunk 3 before anything"),
            (
                [step("s"), step("rrc", "i0", "s0")],
                "rank 0 has no block with a step that writes its output chunk 0",
            ),
            ([*EXCHANGE, step("s")], "rank 0, block 0, step 2 sends what no step of rank 1 receives"),
            (
                [step("s", "s0", count=2), step("rrc")],
                "receives 1 chunk, but rank 0, block 0, step 0 sends 2",
            ),
            ([*EXCHANGE, step("cpy", "s0", "s1", 2)], "step 2 has a source and a destination that overlap"),
        ):
            with self.subTest(message):
                self.assert_refused(self.command(pair([steps]), *TWO), message)
        crossed = pair([[step("s", "i1"), step("rrc")]], nchunksperloop=2)
        self.assert_refused(self.command(crossed, *TWO), "step 1 adds input chunk 0 to input chunk 1")

    def test_a_result_that_depends_on_timing_is_refused(self):
        def reduce_after(awaited):
            return pair([[step("s"), step("r", "i0", "o0", signals=1)], [step("re", awaited=awaited)]])

        self.rows(reduce_after((0, 1)), *TWO)
        self.assert_refused(
            self.command(reduce_after((-1, -1)), *TWO), "block 1, step 0", "neither waits for the other"
        )

    def test_both_placements_are_proven(self):
        apart = [[step("s")], [step("rrc")]], [[step("rrc")], [step("s")]]
        self.rows(pair(*apart), *TWO)
        self.assert_refused(
            self.command(pair(*apart, inplace=1, outofplace=1), *TWO), "when it runs in place"
        )

    def test_a_message_orders_only_the_chunk_that_it_carries(self):
        def echo(destination):
            there = [[step("s", count=2)], [step("r", "i0", destination, 2)]]
            xml = pair(there, [[step("rcs", count=2)]], coll="custom")
            return xml.replace('recv="1" chan="0"', 'recv="-1" chan="0"').replace('chan="1"', 'chan="0"')

        self.rows(echo("i0"), *TWO)
        self.assert_refused(self.command(echo("i1"), *TWO), "writes input chunk 1", "neither waits")

    def test_only_simple_reads_its_source_after_its_message(self):
        def ordered_by_an_echo(protocol):
            there = [[step("cpy", "i0", "s0"), step("s")], [step("rrc", "s0")]]
            xml = pair(there, [[step("rcs")]], coll="custom", proto=protocol)
            return xml.replace('recv="1" chan="0"', 'recv="-1" chan="0"').replace('chan="1"', 'chan="0"')

        self.rows(ordered_by_an_echo("Simple"), *TWO)
        for protocol in ("LL", "LL128"):
            self.assert_refused(
                self.command(ordered_by_an_echo(protocol), *TWO), "reads scratch chunk 0 before its message"
            )

    def test_what_the_proof_does_not_cover_is_named(self):
        xml = pair([EXCHANGE], proto="LL128")
        self.assertIn("schedule-ll128", self.codes(xml, "l40s-x8", *TWO[1:]))
        self.assertNotIn("schedule-ll128", self.codes(xml, *TWO, "--env", "NCCL_PROTO=Simple"))
        self.assertIn("schedule-placement", self.codes(xml, *TWO))
        self.assertNotIn("schedule-placement", self.codes(SEED, *THREE))

    def test_a_deadlock_names_its_circle(self):
        self.assert_refused(
            self.command(pair([EXCHANGE[::-1]]), *TWO),
            "rank 0, block 0, step 0 deadlocks: it waits for data from rank 1, block 0, step 0, which waits",
        )
        silent = pair([EXCHANGE, [step("cpy", "o0", "s0", awaited=(0, 1))]])
        self.assert_refused(self.command(silent, *TWO), "rank 0, block 1, step 0 deadlocks", 'hasdep="1"')

    def test_buffers_are_finite(self):
        def sends_first(count, protocol):
            steps = [step(kind, f"i{n}", f"o{n}") for kind in ("s", "rrc") for n in range(count)]
            return pair([steps], proto=protocol, nchunksperloop=count)

        for protocol, held in (("LL", 8), ("LL128", 8), ("Simple", 2)):
            self.rows(sends_first(held, protocol), *TWO)
            self.assert_refused(
                self.command(sends_first(held + 1, protocol), *TWO), f"step {held} deadlocks", "room"
            )

    def test_a_deadlock_counts_at_any_size_that_is_claimed_or_asked_for(self):
        def wide(largest):
            return pair([[step("s", count=9), step("rrc", count=9)]], nchunksperloop=9, maxBytes=largest)

        self.rows(wide(100_000), *TWO)
        self.assert_refused(self.command(wide(0), *TWO), f"deadlocks at {9 * 16384 + 1} bytes")
        self.assert_refused(self.command(wide(100_000), *TWO, "--size", "1M"), "deadlocks at 1048576 bytes")


class TimingTest(ScheduleTest):
    def test_rows_stand_beside_those_of_nccl(self):
        job = ("dgx-a100", "--nodes", 2, "-b", 8, "-e", "8M", "-f", 32)
        xml = halving_doubling(16, 1, "LL").to_xml()
        rows, nccl = self.rows(xml, *job), self.result("simulate", *job)["results"]
        self.assertEqual([row["nccl_time_us"] for row in rows], [row["time_us"] for row in nccl])
        self.assertEqual([row["selected"] for row in rows], [False, True, True, True, True])
        self.assertEqual((rows[-1]["algorithm"], rows[-1]["faster"]), ("Schedule", "NCCL"))
        for row in rows:
            self.assertLess(row["interval_us"][0], row["time_us"])
            self.assertGreater(row["interval_us"][1], row["time_us"])
        table = csv.DictReader(io.StringIO(self.output(*self.command(xml, *job), "--format", "csv")))
        self.assertAlmostEqual(float(next(table)["nccl_time_us"]), nccl[0]["time_us"], 3)
        self.assertIn("schedule-not-selected", self.codes(xml, *job))

    def test_slow_nics_bound_the_time(self):
        job = ("dgx-h100", "--nodes", 2, "--size", "1G", "--set", "/node/nic_speed=10Gb/s")
        [row] = self.rows(hierarchical(2, 8, 2, "Simple").to_xml(), *job)
        at_line_rate = 2**30 / 8 / 1250
        self.assertLess(at_line_rate, row["interval_us"][0])
        self.assertLess(row["time_us"], 1.25 * at_line_rate)

    def test_a_fast_forward_is_no_faster_than_the_links(self):
        job = (hierarchical(2, 8, 2, "Simple").to_xml(), "dgx-h100", "--nodes", 2, "--size", "16G")
        [row], [replayed] = (self.rows(*job, "--engine", engine) for engine in ("auto", "replay"))
        self.assertEqual(row["method"], "fast-forward")
        self.assertAlmostEqual(row["time_us"] / replayed["time_us"], 1, delta=0.03)

    def test_msccl_leaves_scaled_sums_to_nccl(self):
        for reduction, selected in (("max", True), ("avg", False), ("mulsum", False)):
            self.assertEqual(self.rows(SEED, *THREE, "-o", reduction)[0]["selected"], selected)

    def test_a_signal_takes_time(self):
        def time(awaited):
            blocks = [[step("s"), step("rrc", signals=1)], [step("cpy", "i0", "s0", awaited=awaited)]]
            return self.rows(pair(blocks), *TWO)[0]["time_us"]

        self.assertGreater(time((0, 1)), time((-1, -1)) + 1)

    def test_the_timeline_has_a_track_per_block(self):
        trace = self.folder / "trace.json"
        [row] = self.rows(SEED, *THREE, "--trace", trace)
        events = json.loads(trace.read_text())["traceEvents"]
        slices = [event for event in events if event["ph"] == "X"]
        self.assertEqual(len(slices), row["transfers"])
        self.assertIn("step 0: rcs from rank 1 to rank 0", {event["name"] for event in slices})
        self.assertIn("block 1", {event["args"].get("name") for event in events if event["ph"] == "M"})
        self.assertAlmostEqual(
            max(event["ts"] + event["dur"] for event in slices) / row["time_us"], 1, delta=0.02
        )


class BuilderTest(ScheduleTest):
    def test_the_examples_are_right(self):
        for schedule, nodes, gpus in (
            (hierarchical(3, 3, 2, "Simple"), 3, 3),
            (hierarchical(1, 4, 1, "LL"), 1, 4),
            (halving_doubling(8, 2, "LL128"), 4, 2),
        ):
            self.rows(schedule.to_xml(), "dgx-h100", "--nodes", nodes, "--ppn", gpus, "--size", "1M")

    def test_each_collective_is_built_in_place_and_out_of_place(self):
        for collective in ("all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce"):
            for in_place in (True, False):
                with self.subTest(collective, in_place=in_place):
                    result = self.result(*self.command(direct(collective, in_place).to_xml(), *THREE))
                    self.assertEqual(result["collective"], collective)
        self.assert_refused(
            self.command(direct("broadcast", True).to_xml(), *THREE, "-r", 1),
            "input chunk 0 before",
            "root is rank 1",
        )

    def test_whatever_is_built_neither_deadlocks_nor_races(self):
        for seed in range(20):
            with self.subTest(seed):
                xml = random_schedule(random.Random(seed)).to_xml().replace("allreduce", "custom")
                self.assertIn("schedule-custom", self.codes(xml, *THREE))

    def test_bad_arguments_are_refused_where_they_are_given(self):
        own = Schedule("all_gather", 2, 4)
        self.assertRaisesRegex(ValueError, "input has no chunks 1 to 2", own.input, 0, 1, 2)
        self.assertRaisesRegex(ValueError, "use copy", own.send, own.input(0, 0), own.output(0, 2))
        self.assertRaisesRegex(ValueError, "overlap", own.reduce, own.input(1, 0), own.output(1, 2))
        self.assertRaisesRegex(ValueError, "multiple of 3", Schedule, "alltoall", 3, 4)


def direct(collective, in_place):
    """Each term goes straight to the scratch of the rank that wants it. The root is rank 0."""
    own = Schedule(collective, 3, 3, in_place=in_place)
    pairs = [(a, b) for a in range(3) for b in range(3)]
    terms = {
        "all_gather": [(a, 0, b, a) for a, b in pairs],
        "reduce_scatter": [(a, b, b, 0) for a, b in pairs],
        "alltoall": [(a, b, b, a) for a, b in pairs],
        "broadcast": [(0, a, b, a) for a, b in pairs],
        "reduce": [(a, b, 0, b) for a, b in pairs],
    }[collective]
    for index, (source, chunk, rank, _) in enumerate(terms):
        (own.copy if source == rank else own.send)(own.input(source, chunk), own.scratch(rank, index))
    for index, (source, _, rank, chunk) in enumerate(terms):
        adds = "reduce" in collective and source > 0
        (own.reduce if adds else own.copy)(own.scratch(rank, index), own.output(rank, chunk))
    return own


def random_schedule(draw):
    """Chunks walk from rank to rank, so that some blocks pass them on."""
    own, widest = Schedule("all_reduce", 3, 12), draw.choice([1, 4])
    for _ in range(12):
        count, channel = draw.randint(1, widest), draw.randrange(2)
        here = own.input(draw.randrange(3), 4 * draw.randrange(3), count)
        for _ in range(4):
            there = own.input((here.rank + draw.choice([0, 1, 1, 1, 2])) % 3, 4 * draw.randrange(3), count)
            if there != here:
                draw.choice([own.reduce, own.copy if there.rank == here.rank else own.send])(
                    here, there, channel
                )
            here = there
    return own
