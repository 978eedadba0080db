"""The installed Python package. .ci/wheel-test runs this in a fresh environment outside the checkout."""

import contextlib
import inspect
import io
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import warnings
from pathlib import Path

import matplotlib
import numpy

import collsim
from collsim import _native

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.executable).with_name("collsim")
HOURS_LONG = {
    "nodes": 16,
    "engine": "replay",
    "jobs": 1,
    "minbytes": "1G",
    "maxbytes": "2G",
    "stepbytes": "1M",
}


def printed(*arguments):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


class PackageTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings(action="ignore", category=collsim.ModelWarning))

    def log(self, **flags):
        file = self.folder / "run.log"
        file.write_text(collsim.simulate("dgx-a100", nodes=2, minbytes="64M", maxbytes="1G", **flags).text)
        return file

    def test_a_function_gives_what_its_command_prints(self):
        result = collsim.simulate("dgx-a100", nodes=4, size="4G", sharp=True, env={"NCCL_PROTO": "Simple"})
        line = ["simulate", "dgx-a100", "--nodes", 4, "--size", "4G", "--sharp", "--env", "NCCL_PROTO=Simple"]
        self.assertEqual(result.to_dict(), json.loads(printed(*line, "--format", "json")))
        self.assertEqual(repr(result), printed(*line))
        self.assertEqual(list(result.to_pandas()["bytes"]), [4 << 30])

    def test_place_and_a_changed_step_give_what_their_commands_print(self):
        placed = collsim.place("dgx-h100", hosts="gpu[1-8]", free="gpu[3-8]", nodes=2)
        line = ["place", "dgx-h100", "--hosts", "gpu[1-8]", "--free", "gpu[3-8]", "--nodes", 2]
        self.assertEqual(repr(placed), printed(*line))
        workload = ROOT / "scenarios/workloads/fsdp_8b.json"
        step = collsim.step("dgx-h100", workload, tp=2, global_batch=8, training={"sequence_parallel": True})
        flags = ["--tp", 2, "--global-batch", 8, "--training", "sequence_parallel=true"]
        self.assertEqual(repr(step), printed("step", "dgx-h100", workload, *flags))

    def test_a_schedule_goes_in_without_a_file(self):
        swap = collsim.Schedule("all_gather", 2, 2)
        for rank in (0, 1):
            swap.send(swap.input(rank, 0), swap.output(1 - rank, rank))
        result = collsim.simulate("dgx-a100", devices=[0, 1], size="1M", schedule=swap)
        self.assertEqual(result.to_dict()["results"][0]["algorithm"], "Schedule")

    def test_it_loads_none_of_our_libraries_from_the_system(self):
        loaded = [line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
        for name in ("libfmt", "libhwloc", "libprotobuf-lite", "libpugixml", "libudev", "libyaml-cpp"):
            [folder] = {Path(file).parent for file in loaded if name in file}
            self.assertEqual(folder, Path(collsim.__file__).parent / "lib")

    def test_every_command_has_a_function_that_shows_its_flags(self):
        for command in _native.declarations():
            with self.subTest(command):
                function = getattr(collsim, command)
                flags = set(re.findall(r"^ +(?:-\w,)?--([\w-]+)", printed(command, "--help"), re.M)) - {
                    "help"
                }
                parameters = inspect.signature(function).parameters.values()
                keywords = {each.name for each in parameters if each.kind == each.KEYWORD_ONLY}
                self.assertEqual(
                    {name.rstrip("_") for name in keywords}, {flag.replace("-", "_") for flag in flags}
                )
                for keyword in keywords:
                    self.assertIn(f"\n{keyword} (", function.__doc__)

    def test_keywords_may_be_short_and_must_be_known(self):
        self.assertEqual(
            collsim.plan("dgx-a100", b="1M", e="1M").text, collsim.plan("dgx-a100", size="1M").text
        )
        self.assertRaisesRegex(
            TypeError, "no keyword node .did you mean nodes", collsim.plan, "dgx-a100", node=2
        )
        self.assertRaisesRegex(collsim.Error, "--size: accept chooses", collsim.accept, "dgx-a100", size="1M")

    def test_a_system_is_a_name_a_path_or_a_dict(self):
        scenario = collsim.export("dgx-h100", nodes=2).to_dict()
        file = self.folder / "system.json"
        file.write_text(json.dumps(scenario))
        times = {
            collsim.simulate(system, nodes=numpy.int64(2), size=2.0**30, devices=range(4)).to_pandas()[
                "time_us"
            ][0]
            for system in ("dgx-h100", file, scenario)
        }
        self.assertEqual(len(times), 1)

    def test_a_matrix_is_an_array_a_list_or_a_file(self):
        matrix = numpy.arange(64).reshape(8, 8) * 65536
        numpy.save(self.folder / "bytes.npy", matrix.T.copy().T)
        forms = (matrix, matrix.astype(float), matrix.tolist(), self.folder / "bytes.npy")
        self.assertEqual(len({collsim.simulate("dgx-h100", matrix=form).text for form in forms}), 1)
        self.assertRaisesRegex(collsim.Error, "two axes", collsim.simulate, "dgx-h100", matrix=matrix[0])
        self.assertRaisesRegex(
            collsim.Error, "rank 0 sends to rank 1", collsim.simulate, "dgx-h100", matrix=-matrix
        )

    def test_false_switches_off_and_set_takes_values(self):
        with_sharp = collsim.export("dgx-a100", nodes=2, set={"/fabric/sharp": True}).to_dict()
        self.assertTrue(with_sharp["fabric"]["sharp"])
        self.assertFalse(collsim.export(with_sharp, sharp=False).to_dict()["fabric"]["sharp"])

    def test_results_have_tables_and_charts_and_leave_matplotlib_alone(self):
        settings = dict(matplotlib.rcParams)
        study = {
            "base": "dgx-a100",
            "vary": {"nodes": {"set": "/nodes", "values": [2, 4]}},
            "measure": {"ar": {}},
        }
        workload = json.loads((ROOT / "scenarios/workloads/fsdp_8b.json").read_text())
        workload["model"] = ROOT / "scenarios/models/dense_8b.json"
        for result in (
            collsim.simulate("dgx-a100"),
            collsim.study(study),
            collsim.compare("dgx-a100", [self.log()], nodes=2),
            collsim.step("dgx-h100", workload, nodes=8),
            collsim.tune("dgx-a100", size="1M"),
            collsim.share("dgx-a100", {"jobs": [{"flows": [["node0", "node1", "1M"]]}]}, nodes=2),
        ):
            with self.subTest(result.command):
                self.assertGreater(len(result.to_pandas()), 0)
                self.assertTrue(result.plot().axes)
                self.assertTrue(result._repr_png_().startswith(b"\x89PNG"))
        self.assertEqual(dict(matplotlib.rcParams), settings)
        self.assertIsNone(collsim.presets()._repr_png_())
        self.assertRaises(collsim.Error, collsim.export("dgx-a100", to="dot").to_dict)

    def test_a_degraded_run_is_a_result_and_an_unread_log_an_error_that_keeps_it(self):
        slow = self.log(set={"/node/gdr": False})
        result = collsim.compare("dgx-a100", slow, nodes=2)
        self.assertEqual((result.exit_status, result.to_dict()["verdict"]), (1, "degraded"))
        (self.folder / "empty.log").write_text("no run\n")
        with self.assertRaisesRegex(collsim.Error, "empty.log") as caught:
            collsim.compare("dgx-a100", self.folder, nodes=2)
        self.assertEqual(caught.exception.result.to_dict()["verdict"], "degraded")

    def test_bad_input_raises_an_error_that_names_it(self):
        for system, flags, mention in (
            ("dgx-h10", {}, "dgx-h100"),
            ("dgx-h100", {"nodes": 0}, "--nodes"),
            ("dgx-h100", {"node": 2}, "did you mean"),
            ("dgx-h100", {"nodes": [1, 2]}, "one value"),
            ("dgx-h100", {"size": float("nan")}, "--size"),
            ("dgx-h100", {"sharp": "no"}, "True or False"),
            ("dgx-h100\0", {}, "null"),
            ({"node": {"preset": "dgx-h100"}, "fabric": {"nodes_per_leaf": 0}}, {}, "nodes_per_leaf"),
            ({"node": object()}, {}, "SYSTEM"),
            (None, {}, "SYSTEM is required"),
        ):
            with self.subTest(mention), self.assertRaisesRegex(collsim.Error, mention):
                collsim.simulate(system, **flags)

    def test_what_is_not_modelled_is_a_warning(self):
        with warnings.catch_warnings(action="always"), self.assertWarnsRegex(collsim.ModelWarning, "SHARP"):
            collsim.simulate("dgx-a100", sharp=True, size="1M")

    def test_a_file_that_one_call_read_can_be_written_by_the_next(self):
        file = self.folder / "system.json"
        collsim.export("dgx-a100", output=file)
        self.assertRaisesRegex(collsim.Error, "also an input", collsim.export, file, output=file)
        collsim.export("dgx-h100", output=file)
        self.assertIn("h100", file.read_text())

    def test_other_threads_run_during_a_long_call_and_ctrl_c_stops_it(self):
        def interrupt():
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGINT)

        # A shell starts background jobs with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        self.assertRaises(KeyboardInterrupt, collsim.simulate, "dgx-a100", **HOURS_LONG)
        self.assertEqual(collsim.simulate("dgx-a100", size="1M").exit_status, 0)

    def test_the_example_in_the_manual_runs(self):
        blocks = re.findall(r"^```python\n(.*?)^```$", (ROOT / "docs/python.md").read_text(), re.S | re.M)
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as output:
            exec("".join(blocks), {})
        self.assertIn("busbw_GBps", output.getvalue())
        self.assertTrue(list(self.folder.glob("*.png")))

    def test_the_tuner_plugin_comes_with_it(self):
        tuned = collsim.tune("dgx-h100", nodes=2, size="1M", output=self.folder / "tuner.conf")
        plugin = Path(tuned.to_dict()["env"]["NCCL_TUNER_PLUGIN"])
        self.assertTrue(plugin.is_file())
        self.assertTrue(plugin.is_relative_to(Path(collsim.__file__).resolve().parent))

    def test_the_commands_come_with_it(self):
        result = self.folder / "result.json"
        result.write_text(printed("simulate", ROOT / "scenarios/a100_hgx.json", "--format", "json"))
        subprocess.run([PROGRAM.with_name("collsim-plot"), result, "-o", self.folder / "a.png"], check=True)
        self.assertGreater((self.folder / "a.png").stat().st_size, 0)
        self.assertEqual(subprocess.run([PROGRAM, "simulate", "none"], capture_output=True).returncode, 2)
        self.assertEqual(printed("--version").split(), ["collsim", collsim.__version__])


if __name__ == "__main__":
    unittest.main()
