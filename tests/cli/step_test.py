import csv
import io
import json
import shutil

from tests.support.program import ROOT, ProgramTest

GPT = {"model_type": "gpt2", "n_layer": 8, "n_embd": 2048, "n_head": 16, "vocab_size": 1024}
MIXTRAL = {
    "architectures": ["MixtralForCausalLM"],
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
    "vocab_size": 32000,
}
DEEPSEEK = {
    "model_type": "deepseek_v3",
    "num_hidden_layers": 61,
    "hidden_size": 7168,
    "intermediate_size": 18432,
    "moe_intermediate_size": 2048,
    "num_attention_heads": 128,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "first_k_dense_replace": 3,
    "vocab_size": 129280,
}
QWEN = {
    "model_type": "qwen3_moe",
    "num_hidden_layers": 48,
    "hidden_size": 2048,
    "intermediate_size": 6144,
    "moe_intermediate_size": 768,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "vocab_size": 151936,
    "sliding_window": None,
}
LLAMA = str(ROOT / "scenarios/models/dense_8b.json")
# Of GPT, in bytes: a layer's weights, and the activations of one sequence.
LAYER = 2 * 12 * 2048**2
ACTIVATIONS = 2 * 1024 * 2048


class StepTest(ProgramTest):
    def workload(self, parallel, model=GPT, top=None, **training):
        training = {"global_batch": 16, "sequence": 1024} | training
        return self.file_with(
            "step.json", {"model": model, "parallel": parallel, "training": training} | (top or {})
        )

    def step(self, parallel, *flags, **keys):
        return self.result("step", "dgx-a100", self.workload(parallel, **keys), "--engine", "fast", *flags)

    def calls(self, result, group):
        return {(op["collective"], op["bytes"]): op["count"] for op in result["ops"] if op["group"] == group}

    def note(self, result, code):
        return " ".join(note["text"] for note in result["notes"] if note["code"] == code)


class ModelTest(StepTest):
    def test_configs_have_their_published_sizes(self):
        for model, billions in [(LLAMA, 8.03), (MIXTRAL, 46.7), (DEEPSEEK, 671), (QWEN, 30.5)]:
            result = self.step({}, "--devices", 0, model=model, global_batch=1)
            self.assertAlmostEqual(result["model_parameters"] / 1e9 / billions, 1, delta=0.002)

    def test_tensor_parallel_calls(self):
        # Four to a layer, one for the embedding and one for the head, for each of 16 micro-batches.
        self.assertEqual(self.calls(self.step({"tp": 8}), "tp"), {("all_reduce", ACTIVATIONS): 16 * 34})
        again = self.step({"tp": 8}, recompute="full", sequence_parallel=True, stack="pytorch")
        expected = {(name, ACTIVATIONS): 16 * 50 for name in ("all_gather", "reduce_scatter")}
        self.assertEqual(self.calls(again, "tp"), expected)
        for op in again["ops"]:
            self.assertAlmostEqual(op["exposed_ms"], op["total_ms"], places=2)

    def test_data_parallel_calls(self):
        def of_layers(sharding):
            calls = self.calls(self.step({"dp": 8}, sharding=sharding, gradient_dtype="bfloat16"), "dp")
            return {name: count for (name, size), count in calls.items() if size == LAYER}

        self.assertEqual(of_layers("none"), {"all_reduce": 8})
        self.assertEqual(of_layers("optimizer"), {"all_gather": 8, "reduce_scatter": 8})
        self.assertEqual(of_layers("fsdp"), {"all_gather": 2 * 2 * 8, "reduce_scatter": 2 * 8})

    def test_context_parallel_sends_keys_and_values_and_shares_gradients(self):
        result = self.step({"cp": 4, "dp": 2})
        self.assertEqual(self.calls(result, "cp"), {("sendrecv", 2 * ACTIVATIONS // 4): 8 * 8 * 3 * 3})
        self.assertEqual({op["ranks"] for op in result["ops"] if op["group"] == "dp"}, {8})

    def test_experts_may_be_an_axis_or_be_cut_out_of_dp(self):
        result = self.step({"ep": 4, "dp": 2}, model=MIXTRAL)
        self.assertEqual(self.calls(result, "ep"), {("alltoall", 1024 * 2 * 4096 * 2): 2 * 32 * 4})
        self.assertEqual(self.calls(result, "edp"), {("all_reduce", 2 * 3 * 4096 * 14336 * 4): 32})
        dense = self.step({}, model=LLAMA)
        widths = [each["interval_ms"][1] / each["interval_ms"][0] for each in (dense, result)]
        self.assertGreater(widths[1], widths[0])
        self.assertEqual(self.step({"ep": 4, "dp": 8}, model=MIXTRAL)["step_ms"], result["step_ms"])

    def test_the_bubble_comes_out_of_the_schedule(self):
        for virtual_stages in (1, 2):
            keys = {"top": {"compute_tflops": 1}, "virtual_stages": virtual_stages}
            result = self.step({"pp": 4}, "--devices", "0,1,2,3", model=GPT | {"vocab_size": 1}, **keys)
            self.assertAlmostEqual(
                result["bubble_ms"] / result["compute_ms"], 3 / 16 / virtual_stages, places=3
            )
            parts = result["compute_ms"] + result["bubble_ms"] + sum(result["exposed_ms_by_group"].values())
            self.assertAlmostEqual(parts, result["step_ms"], places=2)

    def test_any_number_of_micro_batches_and_layers_runs(self):
        for batch, layers in [(1, 8), (3, 6), (5, 7), (11, 13)]:
            model = GPT | {"n_layer": layers}
            result = self.step(
                {"pp": 4}, "--devices", "0,1,2,3", model=model, global_batch=batch, virtual_stages=2
            )
            self.assertAlmostEqual(result["model_parameters"], layers * LAYER / 2 + 1024 * 2048)
            self.assertGreater(result["bubble_ms"], 0)

    def test_a_measured_rate_replaces_the_compute_model(self):
        result = self.step({}, "--devices", 0, top={"compute_tflops": 100}, flash_attention=False)
        per_token = 6 * (8 * LAYER / 2 + 1024 * 2048) + 12 * 8 * 1024 * 2048
        self.assertAlmostEqual(result["step_ms"], 16 * 1024 * per_token / 100e9, places=2)
        self.assertEqual(result["interval_ms"], [result["step_ms"]] * 2)

    def test_the_slowest_gpu_sets_the_pace(self):
        profile = self.file_with("profile.json", {"parameters": {"compute.speed_variation": 0.1}})
        flags = (["--devices", 0], [])
        one, eight = (
            self.step({}, "--profile", profile, *f, global_batch=b)
            for f, b in zip(flags, (1, 8), strict=True)
        )
        self.assertAlmostEqual(
            eight["compute_parts_ms"]["matmul"] / one["compute_parts_ms"]["matmul"], 1.204, places=3
        )

    def test_overlap_hides_gradients(self):
        hidden, exposed = (self.step({}, micro_batch=2, overlap_gradients=on) for on in (True, False))
        self.assertLess(hidden["exposed_ms"], 0.3 * exposed["exposed_ms"])
        self.assertAlmostEqual(exposed["exposed_ms"], exposed["ops"][0]["total_ms"], places=3)
        self.assertTrue(exposed["interval_ms"][0] < exposed["step_ms"] < exposed["interval_ms"][1])

    def test_calls_that_meet_on_a_link_slow_each_other(self):
        def stretch(**keys):
            timeline = self.folder / "timeline.json"
            result = self.step({"tp": 4, "dp": 2}, "--trace", timeline, global_batch=8, micro_batch=4, **keys)
            events = json.loads(timeline.read_text())["traceEvents"]
            self.assertAlmostEqual(
                max(e.get("ts", 0) + e.get("dur", 0) for e in events) / 1e3, result["step_ms"], 2
            )
            taken = sum(event["dur"] for event in events if event["name"] == "tp all_reduce")
            return taken / 1e3 / result["ops"][0]["total_ms"]

        self.assertAlmostEqual(stretch(overlap_gradients=False), 1, places=3)
        self.assertGreater(
            stretch(model=GPT | {"n_embd": 8192}, sharding="fsdp", top={"compute_tflops": 1e4}), 1.05
        )

    def test_memory_follows_sharding_and_recompute(self):
        plain = self.step({}, model=LLAMA)
        state = sum(plain["memory_parts_GiB"][part] for part in ("weights", "gradients", "optimizer"))
        self.assertAlmostEqual(state, 18 * plain["model_parameters"] / 2**30, places=2)
        self.assertFalse(plain["fits"])
        self.assertIn("GiB", self.note(plain, "does-not-fit"))
        sharded = self.step({}, model=LLAMA, sharding="fsdp")
        self.assertTrue(sharded["fits"])
        self.assertAlmostEqual(sharded["memory_parts_GiB"]["optimizer"], 12 * state / 18 / 8, places=2)
        again = self.step({}, model=LLAMA, sharding="fsdp", recompute="full")
        self.assertLess(
            again["memory_parts_GiB"]["activations"], sharded["memory_parts_GiB"]["activations"] / 3
        )

    def test_a_slow_node_counts_wherever_it_is(self):
        fault = '/faults=[{"node": 2, "device": "gpu3", "nvlinks": 2}]'
        healthy, faulty = (self.step({"tp": 8}, "--nodes", 4, *flags) for flags in ([], ["--set", fault]))
        self.assertGreater(faulty["exposed_ms_by_group"]["tp"], 1.5 * healthy["exposed_ms_by_group"]["tp"])

    def test_a_layout_that_is_offered_divides_the_experts(self):
        workload = self.workload({"ep": 32}, model=QWEN, global_batch=288)
        result = self.result("step", "gb200-nvl72", workload, "--nodes", 72, "--engine", "fast")
        self.assertIn("make ep 8, or", self.note(result, "group-straddles-domains"))

    def test_slurms_blocks_decide_which_groups_share_nvlink(self):
        blocks = self.file_with("topology.conf", "BlockName=a Nodes=n[1-3]\nBlockName=b Nodes=n[4-8]\n")

        def on(hosts):
            flags = ["--fabric", blocks, "--hosts", hosts, "--engine", "fast"]
            return self.result("step", "gb200-nvl72", self.workload({"tp": 8}), *flags)

        # Only the second communicator straddles.
        inside, across = on("n[1-2,4-5]"), on("n[1-4]")
        self.assertGreater(across["exposed_ms_by_group"]["tp"], 1.2 * inside["exposed_ms_by_group"]["tp"])
        self.assertNotIn("group tp", self.note(inside, "group-straddles-domains"))
        self.assertRegex(
            self.note(across, "group-straddles-domains"), "1 of the 2 .* tp .* a multiple of 2 from each"
        )

    def test_what_cannot_run_is_refused(self):
        for parallel, keys, mention in [
            ({}, {"global_batch": 12}, "global_batch 12 is not a multiple of 8"),
            ({}, {"model": GPT | {"model_type": "mamba"}}, 'unknown architecture "mamba"'),
            ({}, {"model": "nowhere.json"}, "nowhere.json"),
            ({}, {"model": {"model_type": "llama"}}, "num_hidden_layers"),
            ({}, {"top": {"compute_ms": 5}}, "compute_tflops"),
            ({}, {"top": {"dtype": "int8"}}, "not in int8"),
            ({}, {"global_batch": 10**9}, "above the limit"),
            ({"tp": 3}, {}, "does not divide the system's 8 GPUs"),
            ({"tp": 8}, {"model": GPT | {"n_head": 4}}, "4 attention heads"),
            ({"ep": 2}, {}, "no experts"),
            ({"pp": 8}, {"virtual_stages": 2}, "8 layers"),
            ({"dp": 16}, {}, "--nodes 2"),
            ({"xp": 2}, {}, "/parallel/xp"),
        ]:
            with self.subTest(mention):
                self.assert_refused(["step", "dgx-a100", self.workload(parallel, **keys)], mention)

    def test_the_shipped_dense_step_fits_and_is_drawn(self):
        workload = ROOT / "scenarios/workloads/dense_70b.json"
        result = self.result("step", "dgx-h100", workload, "--nodes", 128, "--sharp", "--engine", "fast")
        self.assertTrue(result["fits"])
        self.assertEqual({op["group"] for op in result["ops"] if op["sharp"]}, {"dp"})
        self.assertEqual(result["ops"][0]["time_us"], result["without_sharp"]["ops"][0]["time_us"])
        self.output(
            self.file_with("a.json", result), "-o", self.folder / "a.svg", program=ROOT / "tools/plot.py"
        )
        for text in ("bubble", "exposed: tp", "a, without SHARP"):
            self.assertIn(text, (self.folder / "a.svg").read_text())

    def test_the_refit_finds_the_efficiency_that_made_the_steps(self):
        name = "compute.ampere.matmul_efficiency"
        profile = self.file_with("profile.json", {"parameters": {name: 0.5}})
        for part in ("data", "docs", "measurements/steps"):
            (self.folder / part).mkdir(parents=True)
        page = shutil.copy(ROOT / "docs/training-step.md", self.folder / "docs")
        scenario = {"node": {"preset": "dgx-a100"}, "job": {"devices": [0]}}
        for site, hidden in (("one", 8192), ("two", 16384)):
            keys = {"model": GPT | {"n_embd": hidden}, "micro_batch": 16}
            time = self.step({}, "--devices", 0, "--profile", profile, **keys)["step_ms"]
            case = {
                "scenario": scenario,
                "workload": json.loads(self.workload({}, **keys).read_text()),
                "step_ms": time,
            }
            self.file_with(
                f"measurements/steps/{site}.json", {"site": site, "source": "made up", "cases": [case]}
            )
        self.output("--root", self.folder, program=ROOT / "tools/refit_steps.py")
        fitted = json.loads((self.folder / "data/compute-profile.json").read_text())["parameters"]
        self.assertAlmostEqual(fitted[name]["value"], 0.5, delta=0.03)
        self.assertIn("| [two](made up) | 1 |", (self.folder / page).read_text())


class ListedTest(StepTest):
    def listed(self, parallel, group, collective, **top):
        ops = [{"group": group, "collective": collective, "size": "4M"}]
        return self.file_with("workload.json", {"parallel": parallel, "ops": ops} | top)

    def test_the_table_says_that_compute_is_an_input(self):
        workload = self.listed({"dp": 32}, "dp", "all_reduce", compute_ms=10)
        arguments = ["step", ROOT / "scenarios/a100_hgx_4nodes_sharp.json", workload]
        table = self.output(*arguments)
        for text in ("10.0 ms of compute (an input)", "Without SHARP: ", "communication model"):
            self.assertIn(text, table)
        self.assertEqual(self.output(*arguments[:2], "/dev/stdin", input=workload.read_text()), table)
        self.assert_refused(["step", "dgx-h100", workload], "workload.json: /parallel", "--nodes 4")
        self.assert_refused([*arguments, "--trace", self.folder / "timeline.json"], "needs a model")

    def test_sends_take_as_long_as_in_simulate(self):
        flags = ["--nodes", 4, "--sharp"]
        [op] = self.result("step", "dgx-a100", self.listed({"ep": 32}, "ep", "alltoall"), *flags)["ops"]
        [row] = self.result("simulate", "dgx-a100", *flags, "--collective", "alltoall", "--size", "4M")[
            "results"
        ]
        self.assertEqual(op["time_us"], row["time_us"])

    def test_warnings_are_about_the_calls_that_a_group_makes(self):
        def codes(parallel, group, collective, *flags):
            workload = self.listed(parallel, group, collective)
            result = self.result("step", "dgx-h100", workload, "--nodes", 16, "--engine", "fast", *flags)
            return {note["code"] for note in result["notes"]}

        layout = {"tp": 8, "pp": 16}
        self.assertIn("release-one-channel-per-peer", codes(layout, "pp", "sendrecv"))
        self.assertNotIn("release-one-channel-per-peer", codes(layout, "pp", "all_reduce"))
        self.assertNotIn("sharp-unused", codes(layout, "tp", "all_reduce", "--sharp"))

    def test_groups_that_straddle_racks_get_layouts_that_do_not(self):
        def warning(ep, *flags):
            workload = self.listed({"ep": ep, "dp": 96 // ep}, "ep", "all_gather")
            result = self.result("step", "gb200-nvl72", workload, "--nodes", 24, "--engine", "fast", *flags)
            return self.note(result, "group-straddles-domains")

        for text in ("1 of the 3 communicators", "make ep 24, or", "--set /node/nvlink/domain_nodes=16"):
            self.assertIn(text, warning(32))
        self.assertEqual(warning(24) + warning(32, "--set", "/node/nvlink/domain_nodes=16"), "")

    def test_flags_without_effect_are_refused_and_not_offered(self):
        step = ["step", "dgx-a100", self.listed({"dp": 8}, "dp", "all_reduce")]
        for typed, flag in (("--size", "--size"), ("-b", "--minbytes"), ("--collective", "--collective")):
            self.assert_refused([*step, typed, 8], flag, "from WORKLOAD", "Leave this flag out")
            self.assertNotIn(flag, self.output("step", "--help"))
        self.assert_refused([*step, "--recorded-on", "dgx-a100"], "--recorded-on", "no trace")
        model = ROOT / "scenarios/workloads/fsdp_8b.json"
        self.assert_refused(["step", "dgx-h100", model, "-d", "half"], "--datatype", "its own data type")


class SearchTest(StepTest):
    def study(self, vary, **top):
        self.workload({"dp": 8}, model=LLAMA, sequence=4096)
        measure = {"train": {"workload": "step.json"}}
        return self.file_with("study.json", {"base": "dgx-a100", "vary": vary, "measure": measure} | top)

    def test_layouts_are_ranked_and_dropped_with_a_reason(self):
        study = self.study({"layout": {"layout": {"tp": [1, 3, 8], "sharding": ["none", "fsdp"]}}})
        result = self.result("study", study)
        rows = {(row["settings"]["tp"], row["settings"]["sharding"]): row for row in result["rows"]}
        self.assertIn("does not fit into memory", rows[1, "none"]["reason"])
        self.assertIn("does not divide", rows[3, "fsdp"]["reason"])
        best = result["rows"][0]
        self.assertEqual((best["settings"], best["rank"]), ({"tp": 1, "sharding": "fsdp"}, 1))
        self.assertLess(best["step_ms"]["train"], rows[8, "none"]["step_ms"]["train"])

        files = (
            self.file_with("system.json", best["scenario"]),
            self.file_with("w.json", best["measures"]["train"]["workload"]),
        )
        self.assertEqual(self.result("step", *files)["step_ms"], best["step_ms"]["train"])
        self.assertRegex(self.output("study", study), r"1 +1 +fsdp .* dp 8 .*compute \d+%")
        first = next(csv.DictReader(io.StringIO(self.output("study", study, "--format", "csv"))))
        self.assertAlmostEqual(float(first["train_step_ms"]), best["step_ms"]["train"], places=1)
        self.output(
            self.file_with("a.json", result), "-o", self.folder / "a.svg", program=ROOT / "tools/plot.py"
        )
        self.assertIn("tp: 1, sharding: fsdp", (self.folder / "a.svg").read_text())

    def test_a_dearer_network_wins_only_if_the_step_gains(self):
        vary = {
            "nodes": {"set": ["/nodes", "/workload/training/sharding"], "values": [[2, "fsdp"]]},
            "layout": {"layout": {"tp": [1]}},
            "speed": {
                "set": "/node/nic_speed",
                "values": ["10Gb/s", "200Gb/s", "400Gb/s"],
                "costs": [1, 2, 3],
            },
        }
        rows = self.result(
            "study", self.study(vary, require={"train": {"max_step_ms": 2000}}), "--engine", "fast"
        )["rows"]
        self.assertEqual([(row["cost"], row["status"]) for row in rows], [(2, "ok"), (3, "ok"), (1, "unmet")])

    def test_a_broken_search_is_refused(self):
        layout = {"layout": {"layout": {"tp": [1]}}}
        self.assert_refused(["study", self.study(layout, measure={"ar": {}})], "no measure has")
        self.assert_refused(
            ["study", self.study({"x": {"set": "/workload/trainnig", "values": [1]}})], "training"
        )
