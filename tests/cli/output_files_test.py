"""No command loses a file by writing its output."""

import fcntl
import json
import os
import shutil
import signal
import subprocess

from tests.support.program import COLLSIM, ROOT, ProgramTest, run

LOG = ROOT / "tests/data/logs/labelled.log"
LINKS = ROOT / "tests/data/links/ib_write_bw.txt"
WRITERS = [
    ["explain", "dgx-1v", "--size", "1M", "--engine", "fast", "--report"],
    ["compare", "dgx-h100", LOG, "--engine", "fast", "--tolerance", "0.9", "--report"],
    ["simulate", "dgx-1v", "--size", "1K", "--trace"],
    ["export", "dgx-1v", "--output"],
    ["export", "dgx-1v", "--to", "nccl-xml", "--output"],
    ["export", "dgx-1v", "--to", "dot", "--output"],
    ["calibrate", "--from", LINKS, "--output"],
    ["accuracy", "--from", LINKS, "--save-baseline"],
    ["fabric", "dgx-1v", "--nodes", "2", "--drawing"],
    ["tune", "dgx-1v", "--size", "1K", "--collective", "reduce", "--output"],
]
# For each of WRITERS, a file of the same format that someone else wrote.
LOOKALIKES = [
    '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>Notes on collsim</title>',
    "<html><body>My own notes</body></html>",
    '{"displayTimeUnit":"ns","otherData":{"version":"2.4"},"traceEvents":[]}',
    '{"node": "gpu01", "owner": "me"}',
    '<system version="1">\n  <cpu numaid="0"/>\n</system>\n',
    "graph fabric {\n  a -- b;\n}\n",
    json.dumps({"version": 1, "parameters": {"host.launch": {"value": 3}}}, indent=2),
    '{"bands": ["small", "large"]}',
    '<svg xmlns="http://www.w3.org/2000/svg"><title>fabric</title></svg>',
    "# Mine\nallreduce,0,1024,tree,ll,1,-1,-1\n",
]


class OutputFilesTest(ProgramTest):
    def assert_kept(self, command, path, cause):
        before = path.read_bytes()
        self.assert_refused([*command, path], cause)
        self.assertEqual(path.read_bytes(), before)

    def test_a_file_is_replaced_only_by_one_of_its_kind(self):
        log = self.folder / "measured"
        shutil.copy(LOG, log)
        written = [self.folder / f"output{index}" for index in range(len(WRITERS))]
        for command, path in zip(WRITERS, written, strict=True):
            path.touch()
            self.output(*command, path)
            self.output(*command, path)
        for index, command in enumerate(WRITERS):
            with self.subTest(command):
                self.assert_kept(command, log, "exists and is not")
                self.assert_kept(command, written[index - 2], "exists and is not")
        for command, path in zip(WRITERS, written, strict=True):
            path.chmod(0o444)
            self.assert_kept(command, path, "read-only")

    def test_only_force_replaces_what_collsim_did_not_write(self):
        path = self.folder / "mine"
        for command, text in zip(WRITERS, LOOKALIKES, strict=True):
            with self.subTest(command):
                path.write_text(text)
                self.assert_kept(command, path, "--force")
                self.output(*command, path, "--force")
                self.assertNotEqual(path.read_text(), text)

    def test_a_scenario_or_topology_that_only_began_as_an_export_is_kept(self):
        path = self.folder / "mine"
        exported = self.output("export", "dgx-1v")
        edited = [
            json.dumps(json.loads(exported), indent=2) + "\n",
            exported.replace('"nodes": 1,', '"nodes": 1, // so far'),
        ]
        for text in [*edited, *(each.read_text() for each in (ROOT / "scenarios").glob("*.json"))]:
            path.write_text(text)
            self.assert_kept(["export", "dgx-1v", "--output"], path, "exists and is not")
        # As NCCL dumps it after a run with NCCL_TOPO_FILE.
        path.write_text(self.output("export", "dgx-1v", "--to", "nccl-xml").replace('" />', '"/>'))
        self.assert_kept(["export", "dgx-1v", "--to", "nccl-xml", "--output"], path, "exists and is not")

    def test_an_output_that_was_edited_in_place_is_kept(self):
        for index, old, new in (
            (3, '"nodes": 1', '"nodes": 2'),
            (4, "mlx5_0", "mlx5_9"),
            (5, "gpu0", "first"),
            (6, '"value": ', '"value": 1'),
            (9, "simple,0", "simple,4"),
        ):
            path = self.folder / f"edited{index}"
            self.output(*WRITERS[index], path)
            path.write_text(path.read_text().replace(old, new, 1))
            self.assert_kept(WRITERS[index], path, "--force")

    def test_files_of_the_released_version_are_replaced(self):
        for command, file in (
            (WRITERS[3], "released/v1/scenario-saved.json"),
            (WRITERS[7], "released/v1/baseline.json"),
            (WRITERS[9], "data/tuner/released.conf"),
        ):
            self.output(*command, shutil.copy(ROOT / "tests" / file, self.folder))

    def test_a_signal_in_the_midst_of_writing_leaves_no_temporary_file(self):
        result = self.file_with(
            "result.json", self.output("simulate", "dgx-1v", "--size", "1K", "--format", "json")
        )
        for command in ([COLLSIM, "export", "dgx-1v", "--output"], [ROOT / "tools/plot.py", result, "-o"]):
            for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                folder = self.folder / f"{len(list(self.folder.iterdir()))}"
                folder.mkdir()

                def stop_at_the_first_new_file(folder=folder, stop=stop):
                    signal.signal(stop, signal.SIG_DFL)
                    watch = os.open(folder, os.O_RDONLY)
                    os.set_inheritable(watch, True)
                    fcntl.fcntl(watch, fcntl.F_SETSIG, stop)
                    fcntl.fcntl(watch, fcntl.F_NOTIFY, fcntl.DN_CREATE)

                options = {"preexec_fn": stop_at_the_first_new_file, "close_fds": False}
                done = run(*command[1:], folder / "out.svg", program=command[0], **options)
                with self.subTest(program=command[0], signal=stop):
                    self.assertIn(done.returncode, (-stop, 128 + stop), done.stderr)
                    self.assertLessEqual({each.name for each in folder.iterdir()}, {"out.svg"})

    def test_an_input_is_kept_under_any_name_and_however_it_was_reached(self):
        inner, outer, link = (self.folder / name for name in ("inner.json", "outer.json", "link.json"))
        self.output("export", "dgx-1v", "--output", inner)
        outer.write_text('{"node": {"file": "inner.json"}}')
        os.link(inner, link)
        for path in (inner, outer, link):
            self.assert_kept(["export", outer, "--output"], path, "also an input")
            self.assert_kept(["export", outer, "--force", "--output"], path, "also an input")
        profile = self.folder / "profile.json"
        self.output("calibrate", "--from", LINKS, "--output", profile)
        self.assert_kept(
            ["calibrate", "--from", LINKS, "--profile", profile, "--output"], profile, "also an input"
        )

    def test_standard_output_is_written_where_the_shell_left_it(self):
        scenario = self.output("export", "dgx-1v")
        path = self.folder / "all.txt"
        for name in ("/dev/stdout", "/dev/fd/1", path):
            with self.subTest(name), path.open("w") as stream:
                print("before", file=stream, flush=True)
                subprocess.run([COLLSIM, "export", "dgx-1v", "--output", name], stdout=stream, check=True)
                print("after", file=stream, flush=True)
                self.assertEqual(path.read_text(), f"before\n{scenario}after\n")
        self.assertEqual(self.output("export", "dgx-1v", "--output", "/dev/stdout"), scenario)

    def test_a_link_stays_a_link(self):
        link = self.folder / "link"
        link.symlink_to("target")
        self.output("export", "dgx-1v", "--output", link)
        self.assertEqual((self.folder / "target").read_text(), self.output("export", "dgx-1v"))
        self.assert_refused(["export", "dgx-1v", "--output", self.folder], "folder")
