"""What a model's step sends and computes under Megatron and PyTorch, and the flags that change it."""

import json

from tests.cli.step_test import ACTIVATIONS, DEEPSEEK, GPT, LAYER, LLAMA, MIXTRAL, QWEN, StepTest
from tests.support.program import ROOT


class StackTest(StepTest):
    def on(self, system, parallel, *flags, **keys):
        return self.result("step", system, self.workload(parallel, **keys), *flags)

    def sizes(self, result):
        return {op["group"]: op["ranks"] for op in result["ops"]}


class TensorTest(StackTest):
    def test_megatron_gathers_a_layers_input_again_and_pytorch_keeps_it(self):
        megatron, pytorch = (
            self.step({"tp": 8}, sequence_parallel=True, stack=stack) for stack in ("megatron", "pytorch")
        )
        # Six to a layer and three for the embedding and the head; PyTorch has four and two.
        self.assertEqual(self.calls(megatron, "tp")["all_gather", ACTIVATIONS], 16 * (6 * 8 + 3))
        self.assertEqual(self.calls(pytorch, "tp")["all_gather", ACTIVATIONS], 16 * (4 * 8 + 2))
        kept = [each["memory_parts_GiB"]["activations"] for each in (megatron, pytorch)]
        self.assertGreater(kept[1], 1.5 * kept[0])

    def test_overlap_hides_the_calls_that_compute_outlasts(self):
        def hidden(**keys):
            [op] = self.step({"tp": 8}, top={"compute_tflops": 1}, **keys)["ops"]
            return op["overlap"]

        self.assertEqual(hidden(stack="pytorch"), 0)
        # Of 34 calls, Megatron hides the backward 17. Pipelining leaves only the embedding's.
        self.assertAlmostEqual(hidden(), 17 / 34, places=3)
        self.assertAlmostEqual(hidden(overlap_tensor=True), 33 / 34, places=3)

    def test_transformer_engine_gathers_in_8_bits(self):
        result = self.on("dgx-h100", {"tp": 8}, sequence_parallel=True, top={"dtype": "fp8"})
        self.assertEqual(self.calls(result, "tp")["all_gather", ACTIVATIONS // 2], 16 * 6 * 8)

    def test_a_gpu_without_8_bit_products_runs_in_16_bits(self):
        narrow, wide = (
            self.step({"tp": 8}, sequence_parallel=True, top={"dtype": dtype})
            for dtype in ("fp8", "bfloat16")
        )
        for key in ("step_ms", "ops", "memory_GiB"):
            self.assertEqual(narrow[key], wide[key])
        self.assertIn("16 bits", self.note(narrow, "no-fp8"))

    def test_heads_of_keys_and_values_are_whole_or_copied(self):
        model = MIXTRAL | {"hidden_size": 6144, "num_attention_heads": 48}
        workload = self.workload({"tp": 6}, model=model)
        self.assert_refused(
            ["step", "dgx-a100", workload, "--nodes", 3], "tp 6", "8 heads of keys and values"
        )
        self.assertEqual(self.step({"tp": 16}, "--nodes", 2, model=model)["parallel"]["tp"], 16)

    def test_a_stage_sends_its_whole_activation_unless_the_sequence_is_split(self):
        for split, size in ((False, ACTIVATIONS), (True, ACTIVATIONS // 4)):
            result = self.step({"tp": 4, "pp": 2}, sequence_parallel=split)
            self.assertIn(("sendrecv", size), self.calls(result, "pp"))


class DataTest(StackTest):
    def test_gradients_default_to_what_the_stack_sends(self):
        for keys, size in [
            ({}, 2 * LAYER),
            ({"top": {"dtype": "half"}}, LAYER),
            ({"gradient_dtype": "bfloat16"}, LAYER),
            ({"stack": "pytorch"}, 2 * LAYER),
            ({"stack": "pytorch", "sharding": "fsdp"}, LAYER),
        ]:
            with self.subTest(keys):
                ops = self.step({}, **keys)["ops"]
                self.assertEqual(max(op["bytes"] for op in ops if op["name"] == "gradients"), size)

    def test_sharding_within_a_node_sends_only_shards_across(self):
        def step(parallel):
            return self.step(parallel, "--nodes", 4, sharding="fsdp", stack="pytorch", global_batch=64)

        whole, hybrid = step({}), step({"shard": 8})
        self.assertEqual(self.sizes(hybrid), {"dp": 8, "dp-replicas": 4})
        self.assertEqual(self.calls(hybrid, "dp")["reduce_scatter", LAYER], 2 * 8)
        self.assertEqual(self.calls(hybrid, "dp-replicas")["all_reduce", LAYER // 8], 8)
        states = [each["memory_parts_GiB"]["optimizer"] for each in (whole, hybrid)]
        self.assertAlmostEqual(states[1] / states[0], 4, places=3)
        self.assertLess(hybrid["exposed_ms"], whole["exposed_ms"])

    def test_slow_gradients_leave_the_bubble_alone(self):
        keys = {"model": LLAMA, "sequence": 4096, "sharding": "optimizer", "top": {"compute_tflops": 200}}
        fast, slow = (
            self.on(system, {"pp": 2}, "--nodes", nodes, "--devices", devices, **keys)
            for system, nodes, devices in [("dgx-h100", 1, "0,1,2,3"), ("dgx-a100", 4, "0")]
        )
        self.assertAlmostEqual(slow["bubble_ms"] / fast["bubble_ms"], 1, delta=0.01)
        self.assertGreater(slow["exposed_ms"], 5 * fast["exposed_ms"])

    def test_what_sharp_saves_comes_out_of_the_exposed_time(self):
        workload = ROOT / "scenarios/workloads/dense_70b.json"
        sharp = self.result("step", "dgx-h100", workload, "--nodes", 128, "--sharp")
        step, exposed = (sharp["without_sharp"][key] - sharp[key] for key in ("step_ms", "exposed_ms"))
        self.assertAlmostEqual(exposed / step, 1, delta=0.05)


class ExpertTest(StackTest):
    def test_folded_experts_span_more_gpus_than_dp(self):
        keys = {"model": QWEN, "sequence_parallel": True}
        result = self.step({"tp": 2, "cp": 2, "ep": 16, "expert_tp": 1}, "--nodes", 4, **keys)
        self.assertEqual(self.sizes(result), {"tp": 2, "cp": 2, "ep": 16, "dp": 16, "edp": 2})
        self.assertEqual(result["parallel"], {"tp": 2, "cp": 2, "ep": 16, "dp": 8, "pp": 1, "expert_tp": 1})
        # A GPU routes a quarter of a sequence, and holds eight whole experts.
        self.assertEqual(self.calls(result, "ep"), {("alltoall", 256 * 8 * 2048 * 2): 2 * 48 * 4})
        self.assertEqual(self.calls(result, "edp"), {("all_reduce", 8 * 3 * 2048 * 768 * 4): 48})
        self.assertEqual(self.step(result["parallel"], "--nodes", 4, **keys)["step_ms"], result["step_ms"])

    def test_context_parallelism_does_not_push_experts_off_their_node(self):
        def alltoall(parallel, sequence):
            result = self.step(parallel, "--nodes", 2, model=MIXTRAL, sequence=sequence)
            return next(op["time_us"] for op in result["ops"] if op["group"] == "ep")

        self.assertEqual(alltoall({"cp": 2, "ep": 8}, 2048), alltoall({"ep": 8}, 1024))

    def test_experts_have_a_split_of_their_own(self):
        result = self.step({"ep": 4, "expert_tp": 2}, model=MIXTRAL)
        size = 2 * 1024 * 2 * 4096 * 2
        self.assertEqual(
            self.calls(result, "etp"), {(name, size): 2 * 32 * 2 for name in ("all_gather", "reduce_scatter")}
        )

    def test_deepep_takes_what_simulate_gives_with_the_configs_node_limit(self):
        keys = {"model": DEEPSEEK | {"n_group": 8, "topk_group": 4}, "global_batch": 64, "sequence": 4096}
        deepep, alltoall = (
            self.on("dgx-h100", {"ep": 64}, "--nodes", 8, dispatcher=name, **keys)
            for name in ("deepep", "alltoall")
        )
        experts = {"count": 256, "top_k": 8, "hidden": 7168, "tokens": 4096, "mode": "throughput"}
        experts |= {"node_limit": 4, "dispatch_bits": 16}
        ops = [op for op in deepep["ops"] if op["group"] == "ep"]
        self.assertEqual(
            [(op["collective"], op["count"]) for op in ops], [("dispatch", 116), ("combine", 116)]
        )
        for op in ops:
            job = json.dumps({"collective": op["collective"], "experts": experts})
            [row] = self.result("simulate", "dgx-h100", "--nodes", 8, "--set", f"/job={job}")["results"]
            self.assertEqual(op["time_us"], row["time_us"])
        self.assertLess(deepep["exposed_ms_by_group"]["ep"], 0.6 * alltoall["exposed_ms_by_group"]["ep"])

    def test_deepep_sends_16_bits_of_a_wider_model(self):
        result = self.step({"ep": 8}, model=MIXTRAL, dispatcher="deepep", top={"dtype": "float"})
        self.assertIn(("dispatch", 1024 * 4096 * 2), self.calls(result, "ep"))

    def test_overlap_needs_a_second_micro_batch(self):
        def step(batch):
            return self.step({"ep": 8}, model=MIXTRAL, overlap_experts=True, global_batch=batch)

        self.assertEqual(step(16)["exposed_ms_by_group"]["ep"], 0)
        self.assertGreater(step(8)["exposed_ms_by_group"]["ep"], 0)
        self.assertIn("one micro-batch", self.note(step(8), "no-second-micro-batch"))


class ComputeTest(StackTest):
    def parts(self, system, *flags, **keys):
        return self.on(system, {}, "--devices", 0, *flags, model=LLAMA, sequence=8192, **keys)[
            "compute_parts_ms"
        ]

    def test_more_power_and_faster_exponentials_set_gb300_apart(self):
        old, new = (self.parts(system, "--nodes", 1) for system in ("gb200-nvl72", "gb300-nvl72"))
        self.assertAlmostEqual(old["matmul"] / new["matmul"], (1400 / 1200) ** (1 / 3), places=3)
        self.assertGreater(old["attention"] / new["attention"], 1.25)

    def test_pytorchs_attention_is_slower_on_hopper(self):
        megatron, pytorch = (self.parts("dgx-h100", stack=stack) for stack in ("megatron", "pytorch"))
        self.assertEqual(megatron["matmul"], pytorch["matmul"])
        self.assertGreater(pytorch["attention"], 1.3 * megatron["attention"])

    def test_selective_recompute_saves_memory_only_in_pytorch(self):
        def step(stack, recompute):
            return self.step({}, model=LLAMA, stack=stack, recompute=recompute)

        plain, selective = step("pytorch", "none"), step("pytorch", "selective")
        self.assertLess(
            selective["memory_parts_GiB"]["activations"], 0.7 * plain["memory_parts_GiB"]["activations"]
        )
        self.assertEqual(selective["compute_parts_ms"]["attention"], plain["compute_parts_ms"]["attention"])
        self.assertIn("none", self.note(step("megatron", "selective"), "needless-recompute"))

    def test_published_jobs_that_needed_84_gib_do_not_fit_into_80(self):
        cases = json.loads((ROOT / "measurements/steps/torchtitan.json").read_text())["cases"]
        large = [case for case in cases if case["memory_GiB"] > 82]
        self.assertEqual(len(large), 5)
        for case in large:
            result = self.result("step", "dgx-h100", json.dumps(case["workload"]))
            self.assertAlmostEqual(result["memory_GiB"] / case["memory_GiB"], 1, delta=0.03)
            self.assertIn("offload", self.note(result, "does-not-fit"))

    def test_one_measured_step_corrects_the_next(self):
        scenario = {"node": {"preset": "dgx-h100"}}
        keys = {"model": LLAMA, "sharding": "optimizer", "sequence": 4096}
        predicted = self.on("dgx-h100", {}, **keys)["step_ms"]
        case = {"scenario": scenario, "workload": json.loads(self.workload({}, **keys).read_text())}
        steps = self.file_with("steps.json", {"cases": [case | {"step_ms": 1.2 * predicted}]})
        profile = self.folder / "profile.json"
        self.output("calibrate", "--from", steps, "--output", profile)
        keys |= {"sequence": 8192, "global_batch": 64}
        before, after = (
            self.on("dgx-h100", {"tp": 2}, *flags, **keys) for flags in ([], ["--profile", profile])
        )
        self.assertAlmostEqual(after["step_ms"] / before["step_ms"], 1.2, delta=0.04)

    def test_a_slow_step_with_experts_leaves_dense_models_alone(self):
        predicted = self.on("dgx-h100", {"ep": 8}, model=QWEN)["step_ms"]
        workload = json.loads(self.workload({"ep": 8}, model=QWEN).read_text())
        case = {"scenario": {"node": {"preset": "dgx-h100"}}, "workload": workload, "step_ms": 2 * predicted}
        profile = ["--profile", self.folder / "profile.json"]
        self.output(
            "calibrate", "--from", self.file_with("steps.json", {"cases": [case]}), "--output", profile[1]
        )
        self.assertAlmostEqual(
            self.on("dgx-h100", {"ep": 8}, *profile, model=QWEN)["step_ms"] / predicted, 2, delta=0.05
        )
        self.assertEqual(self.on("dgx-h100", {}, *profile)["step_ms"], self.on("dgx-h100", {})["step_ms"])


class NoteTest(StackTest):
    def test_deepep_repeats_no_assumption(self):
        result = self.step({"ep": 8}, model=MIXTRAL, dispatcher="deepep")
        self.assertEqual(sum("releases plan differently" in text for text in result["assumptions"]), 1)

    def test_overlap_that_megatron_lacks_is_named(self):
        keys = {"model": MIXTRAL, "overlap_tensor": True, "overlap_pipeline": True, "overlap_experts": True}
        parallel = {"tp": 2, "ep": 2, "pp": 2}
        note = self.note(self.step(parallel, recompute="full", **keys), "overlap-unavailable")
        self.assertRegex(note, "overlap_tensor.*overlap_pipeline.*in a pipeline.*full recompute")
        for others in ({"sequence_parallel": True, "virtual_stages": 2}, {"stack": "pytorch"}):
            self.assertNotIn("Megatron has no", str(self.step(parallel, **keys, **others)["warnings"]))

    def test_layers_given_as_totals_have_no_attention_to_repeat(self):
        model = {
            "hidden_size": 1024,
            "vocab_size": 1024,
            "layers": [{"parameters": 1e7, "flops_per_token": 2e7}],
        }
        self.assertNotIn(
            "repeats attention", str(self.step({}, model=model, recompute="selective")["warnings"])
        )

    def test_advice_against_straddling_names_only_keys_of_the_workload(self):
        def advice(parallel, **keys):
            result = self.on("gb200-nvl72", parallel, "--nodes", 32, global_batch=128, **keys)
            return [text for text in result["warnings"] if "straddle" in text]

        [of_experts] = advice({"ep": 64}, model=QWEN)
        self.assertIn("group ep ", of_experts)
        [of_shards] = advice({"shard": 64}, sharding="fsdp")
        self.assertIn("make shard 8", of_shards)
        self.assertIn("make expert_tp 8", advice({"expert_tp": 16}, model=MIXTRAL)[0])


class FlagTest(StackTest):
    def test_flags_give_what_an_edited_file_does(self):
        edited = self.step({"tp": 2, "pp": 2}, global_batch=32, micro_batch=2, sequence=512, recompute="full")
        flags = ["--tp", 2, "--pp", 2, "--global-batch", 32, "--micro-batch", 2, "--sequence", 512]
        for dp in ([], ["--dp", 2]):
            self.assertEqual(self.step({"dp": 8}, *dp, *flags, "--training", "recompute=full"), edited)

    def test_what_cannot_be_is_refused_by_its_flag_or_key(self):
        for parallel, flags, keys, mentions in [
            ({}, ["--tp", "two"], {}, ["--tp"]),
            ({}, ["--training", "recompute"], {}, ["--training", "KEY=VALUE"]),
            ({}, ["--training", "recomput=full"], {}, ["--training", "recompute"]),
            ({"shard": 3}, [], {"sharding": "fsdp"}, ["shard 3 does not divide the 8"]),
            ({"shard": 4}, [], {}, ['needs a "sharding"']),
            ({"tp": 2, "ep": 8}, [], {"model": MIXTRAL}, ["expert_tp 2 x ep 8 does not divide the 8"]),
            ({"tp": 2, "ep": 8, "expert_tp": 1}, [], {"model": MIXTRAL}, ["needs sequence_parallel"]),
            ({}, [], {"model": GPT, "stack": "jax"}, ["/training/stack"]),
        ]:
            with self.subTest(mentions):
                self.assert_refused(["step", "dgx-a100", self.workload(parallel, **keys), *flags], *mentions)
        listed = {"parallel": {"dp": 8}, "ops": [{"group": "dp", "collective": "all_reduce", "size": "4M"}]}
        self.assert_refused(["step", "dgx-a100", json.dumps(listed), "--tp", 2], "--tp", "has none")
