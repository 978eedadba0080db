"""`simulate --matrix` and `explain --matrix`: an alltoallv from a file."""

import random
import struct

from tests.support.dumps import codes
from tests.support.program import ProgramTest

MIB = 1 << 20


def matrix_of(ranks, entry):
    return [[entry(row, column) for column in range(ranks)] for row in range(ranks)]


def csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def npy(rows, kind="<i8", code="<q", by_column=False):
    header = (
        f"{{'descr': '{kind}', 'fortran_order': {by_column}, 'shape': ({len(rows)}, {len(rows[0])}), }}\n"
    )
    lines = zip(*rows, strict=True) if by_column else rows
    values = b"".join(struct.pack(code, value) for line in lines for value in line)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + values


class MatrixCase(ProgramTest):
    def arguments(self, content, *flags, command="simulate"):
        file = self.file_with("bytes.csv", csv(content) if isinstance(content, list) else content)
        return [command, *flags, "--matrix", file]

    def row(self, content, *flags):
        (row,) = self.result(*self.arguments(content, *flags))["results"]
        return row

    def collective(self, name, size, *flags):
        return self.result("simulate", *flags, "--collective", name, "--size", size)["results"][0]["time_us"]


class TimingTest(MatrixCase):
    def test_an_even_matrix_is_an_alltoall_and_a_nearly_even_one_comes_close(self):
        for ranks, entry, *system in [
            (8, 2048, "dgx-h100"),
            (8, 4 * MIB, "dgx-a100"),
            (8, MIB, "l40s-x8"),
            (32, 4096, "dgx-h100", "--nodes", 4),
            (32, 2 * MIB, "dgx-h100", "--nodes", 4),
        ]:
            with self.subTest(system=system, entry=entry):
                alltoall = self.collective("alltoall", ranks * entry, *system)
                rows = [[entry] * ranks for _ in range(ranks)]
                self.assertEqual(self.row(rows, *system)["time_us"], alltoall)
                rows[1][2] -= 16
                self.assertAlmostEqual(self.row(rows, *system)["time_us"] / alltoall, 1, delta=0.03)

    def test_more_bytes_than_an_alltoall_take_no_less(self):
        for ranks, entry, *system in [
            (32, 10**6, "aws-p5", "--nodes", 4),
            (16, 10**6, "dgx-h100", "--nodes", 2, "--engine", "fast"),
            (160, 3072, "dgx-a100", "--nodes", 20),
        ]:
            with self.subTest(system=system):
                even = self.row([[entry] * ranks] * ranks, *system)["time_us"]
                for diagonal in (0, entry):
                    rows = [[entry if to != row else diagonal for to in range(ranks)] for row in range(ranks)]
                    rows[1][2] += 16
                    self.assertTrue(even <= self.row(rows, *system)["time_us"] <= 1.001 * even)

    def test_one_column_is_a_gather(self):
        system = ["dgx-h100", "--nodes", 4]
        row = self.row(matrix_of(32, lambda _, to: 8 * MIB * (to == 0)), *system)
        self.assertAlmostEqual(row["time_us"] / self.collective("gather", "256M", *system), 1, delta=0.03)
        self.assertEqual(row["slowest_rank"], 0)

    def test_the_short_cut_is_close_to_a_replay(self):
        draw = random.Random(0)
        ecmp = ["--set", "/fabric/routing=ecmp", "--set", "/fabric/nodes_per_leaf=2"]
        for ranks, most, error, *system in [
            (8, 2 * MIB, 0.03, "l40s-x8"),
            (32, 64 << 10, 0.03, "dgx-h100", "--nodes", 4),
            (32, 2 * MIB, 0.03, "dgx-a100", "--nodes", 4, *ecmp),
            # Batches follow each other. So few connections keep in step, which is why `auto` replays them.
            (40, MIB // 4, 0.04, "dgx-h100", "--nodes", 5, "--env", "NCCL_MAX_P2P_NCHANNELS=4"),
            # With one step to each transfer, the short cut leaves nothing out.
            (64, 32 << 10, 0.002, "dgx-h100", "--nodes", 8),
            # The first steps queue at the NICs, and the steps that need their slots are as late.
            (64, 256 << 10, 0.03, "dgx-h100", "--nodes", 8),
        ]:
            with self.subTest(system=system):
                rows = [[draw.randrange(most) for _ in range(ranks)] for _ in range(ranks)]
                fast, auto = (self.row(rows, *system, "--engine", name) for name in ("fast", "auto"))
                self.assertEqual((fast["method"], auto["method"]), ("fluid", None))
                self.assertAlmostEqual(fast["time_us"] / auto["time_us"], 1, delta=error)

    def test_long_transfers_on_few_connections_are_anchored(self):
        rows = matrix_of(16, lambda sender, receiver: (64 + sender + receiver) * MIB)
        auto, replay = (
            self.row(rows, "dgx-a100", "--nodes", 2, "--engine", name) for name in ("auto", "replay")
        )
        self.assertEqual(auto["method"], "anchoring")
        self.assertAlmostEqual(auto["time_us"] / replay["time_us"], 1, delta=0.03)

    def test_explain_names_who_ends_last(self):
        def explained(entry, *flags):
            rows = matrix_of(32, entry)
            return self.result(*self.arguments(rows, "dgx-h100", "--nodes", 4, *flags, command="explain"))

        receiver = explained(lambda _, to: MIB * (8 if to == 21 else 1))
        self.assertEqual(receiver["slowest_rank"], 21)
        self.assertEqual((receiver["bottleneck"]["kind"], receiver["bottleneck"]["node"]), ("nic", 2))
        self.assertGreater(receiver["time_us"], 24 * 8 * MIB / 50e3)
        self.assertIn("rank 21", receiver["findings"][0])
        self.assertEqual(explained(lambda sender, _: MIB * (40 if sender == 9 else 1))["slowest_rank"], 9)
        slow = explained(lambda *_: MIB, "--set", '/faults=[{"node": 1, "device": "nic3", "slowdown": 4}]')
        self.assertEqual((slow["bottleneck"]["node"], slow["slowest_rank"] // 8), (1, 1))


class FileTest(MatrixCase):
    SYSTEM = ("dgx-h100", "--devices", "0,1,2,3")
    ROWS = matrix_of(4, lambda sender, receiver: (sender != receiver) * (1 + sender + 5 * receiver) * MIB)

    def test_every_spelling_gives_the_same_result(self):
        def labelled(label, corner=""):
            return [[corner, *map(label, range(4))], *([label(n), *row] for n, row in enumerate(self.ROWS))]

        def spelt(spell):
            return [list(map(spell, row)) for row in self.ROWS]

        plain = self.row(self.ROWS, *self.SYSTEM)
        for name, content in {
            "labels": csv(labelled("rank {}".format, "from/to")),
            "pandas": csv(labelled(str)),
            "pandas without its index": csv([range(4), *self.ROWS]),
            "row labels": csv(labelled("gpu{}".format)[1:]),
            "Excel": "\ufeffsep=;\nBytes;;;;\n;;;;\n"
            + csv(labelled("r{}".format), ";").replace("\n", ";\r\n"),
            "German": csv(spelt(lambda n: f"{n:,},00".replace(",", ".", 2) if n else ""), ";"),
            "thousands": csv(spelt('"{:,}"'.format)),
            "savetxt": "# bytes\n" + csv(spelt("{:.18e}".format), " "),
            "tabs and units": csv(spelt(lambda n: f"{n // MIB} MiB"), "\t"),
            "npy": npy(self.ROWS),
            "npy by column": npy(self.ROWS, ">f4", ">f", by_column=True),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.row(content, *self.SYSTEM), plain)
        self.assertIn(
            "matrix-rounded", codes(self.result(*self.arguments(spelt("{}.25".format), *self.SYSTEM)))
        )

    def test_a_rank_that_sends_or_receives_nothing_may_be_left_blank(self):
        for idle in (0, 2, 3):
            rows = [[n * (idle not in (i, j)) for j, n in enumerate(row)] for i, row in enumerate(self.ROWS)]
            blank = [[n or "" for n in row] for row in rows]
            plain = self.row(rows, *self.SYSTEM)
            for content in (
                blank,
                [range(4), *blank],
                [["", *range(4)], *([n, *row] for n, row in enumerate(blank))],
                [["", *"abcd"], *([n, *row] for n, row in zip("abcd", blank, strict=True))],
            ):
                with self.subTest(csv(content)):
                    self.assertEqual(self.row(content, *self.SYSTEM), plain)

    def test_labels_that_were_sorted_as_text_get_a_warning(self):
        for numbers, warned in [((10, 11, 8, 9), True), ((8, 9, 10, 11), False), ((3, 1, 2, 0), False)]:
            rows = [[f"gpu{n}", *row] for n, row in zip(numbers, self.ROWS, strict=True)]
            result = self.result(*self.arguments(rows, *self.SYSTEM))
            self.assertEqual("matrix-label-order" in codes(result), warned)

    def test_mistakes_name_their_cell(self):
        def changed(value):
            return matrix_of(4, lambda *cell: value if cell == (1, 2) else 64)

        for content, *mentions in [
            (changed(-5), "cell C2", "rank 1 sends to rank 2", "negative"),
            (changed("lots"), "cell C2", "lots"),
            (changed("nan"), "cell C2"),
            ([range(4), self.ROWS[0], ["#N/A", 1, 2, 3], *self.ROWS[2:]], "cell A3", "#N/A"),
            (changed("1e30"), "cell C2", "limit"),
            (csv(changed("1.024"), ";"), "cell C2", "thousands or decimals"),
            ([*self.ROWS[:2], [1, 2, 3], self.ROWS[3]], "cell D3", "3 values"),
            (self.ROWS[:3], "cell A4", "3 rows and 4 columns"),
            (matrix_of(8, lambda *_: 64), "cell E1", "--nodes 2 would fit"),
            (",a,b,c,d\n" + csv([name, 1, 2, 3, 4] for name in "acbd"), "cell A3", "order"),
            (npy(changed(-5)), "rank 1 sends to rank 2", "negative"),
            (npy(self.ROWS[:3]), "3 rows and 4 columns"),
            (npy(self.ROWS)[:-1], "cut off"),
            (matrix_of(4, lambda *_: 0), "nothing is sent"),
            ("", "empty"),
        ]:
            with self.subTest(mentions):
                self.assert_refused(self.arguments(content, *self.SYSTEM), *mentions)

    def test_limits_and_flags_that_would_be_ignored(self):
        self.assert_refused(self.arguments(self.ROWS, "dgx-h100", "--nodes", 513), "4096")
        for flag, value in [
            ("--size", "1M"),
            ("--collective", "gather"),
            ("--trace", self.folder / "t.json"),
        ]:
            self.assert_refused(self.arguments(self.ROWS, *self.SYSTEM, flag, value), flag, "--matrix")
