"""Models from configs and from their layers' totals, and slow GPUs."""

from tests.cli.step_test import DEEPSEEK, GPT, QWEN, StepTest


def config(model_type, layers, hidden, width, heads, key_value_heads, vocabulary, **others):
    return {
        "model_type": model_type,
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "intermediate_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": key_value_heads,
        "vocab_size": vocabulary,
    } | others


def small(model_type, **others):
    return config(model_type, 12, 1024, 2048, 8, 8, 1024, head_dim=128) | others


MAVERICK = config(
    "llama4_text", 48, 5120, 8192, 40, 8, 202048, num_local_experts=128, interleave_moe_layer_step=2
)
GEMMA3 = {
    "model_type": "gemma3_text",
    "num_hidden_layers": 34,
    "hidden_size": 2560,
    "intermediate_size": 10240,
}
GEMMA4 = config("gemma4_text", 30, 2816, 2112, 16, 8, 262144, hidden_size_per_layer_input=0) | {
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 2,
    "enable_moe_block": True,
    "num_experts": 128,
    "top_k_experts": 8,
    "moe_intermediate_size": 704,
}
MPT = {"model_type": "mpt", "d_model": 4096, "n_heads": 32, "n_layers": 32, "vocab_size": 50432}
TOTALS = {"hidden_size": 1024, "vocab_size": 1024, "layers": [{"parameters": 1e7, "flops_per_token": 3e7}]}


class ConfigTest(StepTest):
    def alone(self, model, **keys):
        return self.step({}, "--devices", 0, model=model, global_batch=1, **keys)

    def test_configs_have_their_published_sizes(self):
        for model, billions in [
            (config("gemma", 28, 3072, 24576, 16, 16, 256000), 8.54),
            (config("gemma2", 42, 3584, 14336, 16, 8, 256000), 9.24),
            ({"model_type": "gemma3", "text_config": GEMMA3}, 3.88),
            (GEMMA4, 25.2),
            (config("phi", 32, 2560, 10240, 32, 32, 51200), 2.78),
            (config("phi3", 40, 5120, 17920, 40, 10, 100352), 14.66),
            (
                config("gpt_oss", 36, 2880, 2880, 64, 8, 201088, num_local_experts=128, experts_per_token=4),
                116.8,
            ),
            ({"model_type": "llama4", "text_config": MAVERICK}, 400),
            (MPT | {"attn_config": {"attn_type": "multihead_attention", "attn_pdrop": 0.1}}, 6.65),
        ]:
            with self.subTest(billions):
                self.assertAlmostEqual(self.alone(model)["model_parameters"] / 1e9 / billions, 1, delta=0.003)

    def test_each_layer_has_its_own_window(self):
        def attention(model):
            return self.alone(model, sequence=32768)["compute_parts_ms"]["attention"]

        # What a layer with a window of a quarter of the sequence keeps of its scores.
        sliding, chunked = 7 / 16, 1 / 4
        full = attention(small("llama"))
        window = {"sliding_window": 8192}
        for model, local, share in [
            (small("mistral", **window), 12, sliding),
            (small("gemma2", **window), 6, sliding),
            (small("gpt_oss", head_dim=128, num_experts=4, experts_per_token=2, **window), 6, sliding),
            (small("gemma3_text", **window), 10, sliding),
            (small("gemma3_text", sliding_window_pattern=3, **window), 8, sliding),
            (
                small("mistral", layer_types=["sliding_attention"] + 11 * ["full_attention"], **window),
                1,
                sliding,
            ),
            (small("qwen2", use_sliding_window=True, max_window_layers=9, **window), 3, sliding),
            (small("qwen2", use_sliding_window=False, max_window_layers=9, **window), 0, sliding),
            (small("llama4_text", no_rope_layers=[]), 9, chunked),
            (small("llama4_text", no_rope_layers=6 * [1, 0]), 6, chunked),
            (small("llama4_text", attention_chunk_size=None), 0, chunked),
        ]:
            with self.subTest(model):
                self.assertAlmostEqual(attention(model) / full, 1 - local / 12 * (1 - share), places=3)

    def test_each_layer_has_experts_or_none(self):
        for model, layers in [
            (QWEN | {"mlp_only_layers": [0, 1, 2], "decoder_sparse_step": 2}, 23),
            (DEEPSEEK | {"moe_layer_freq": 3}, 20),
            (DEEPSEEK | {"moe_layer_freq": 60 * [0] + [1]}, 1),
            (MAVERICK | {"moe_layers": [0, 5, 7]}, 3),
        ]:
            result = self.step({"ep": 8}, model=model, global_batch=8)
            self.assertEqual(list(self.calls(result, "ep").values()), [4 * layers])

    def test_what_changes_the_shape_and_is_not_understood_is_refused(self):
        for model, mention in [
            (small("llama", intermediate_size_mlp=4096), "/model/intermediate_size_mlp"),
            ({"text_config": small("llama", mamba_d_state=16)}, "/model/text_config/mamba_d_state"),
            (small("mixtral"), "has experts"),
            (small("llama", attn_layer_ids=[3]), "attn_layer_ids"),
            (small("llama", num_experts_per_tok=2), "num_experts_per_tok"),
            (MPT | {"ffn_config": {"moe_num_experts": 8}}, "/ffn_config/moe_num_experts"),
            (GPT | {"add_cross_attention": True}, "add_cross_attention"),
            (GPT | {"num_hidden_layers": 9}, "contradicts"),
            (small("opt", word_embed_proj_dim=512), "another width"),
            (small("qwen3", layer_types=12 * ["linear_attention"]), "/layer_types/0"),
            (small("qwen3", layer_types=["full_attention"]), "each of 12 layers"),
            (TOTALS | {"experts": {}}, "no layer has"),
            (TOTALS | {"layers": [{"parameters": 1e7}]}, "flops_per_token"),
        ]:
            with self.subTest(mention):
                self.assert_refused(["step", "dgx-a100", self.workload({}, model=model)], mention)

    def test_a_gated_activation_adds_a_matrix(self):
        gated, plain = (self.alone(small("gpt_neox", hidden_act=name)) for name in ("swiglu", "gelu"))
        self.assertEqual(gated["model_parameters"] - plain["model_parameters"], 12 * 1024 * 2048)

    def test_other_keys_change_nothing(self):
        harmless = {
            "eos_token_id": [1, 2],
            "attention_dropout": 0.1,
            "rope_scaling": {},
            "n_group": 8,
            "is_encoder_decoder": False,
        }
        plain = self.alone(GPT)
        self.assertEqual(self.alone(GPT | harmless), plain)
        wrapped = self.alone({"text_config": GPT | {"trained_by": "us"}, "vision_config": {"depth": 4}})
        self.assertEqual(wrapped["step_ms"], plain["step_ms"])
        self.assertIn("trained_by", self.note(wrapped, "config-keys-unknown"))
        self.assertIn("text model", self.note(wrapped, "layers-left-out"))

    def test_a_layers_totals_give_the_step_of_its_config(self):
        attention = 4 * 1024**2 + 1024 * 8
        # Both passes of fused attention take 3.5 times its forward FLOPs, where products take 3.
        scores = 2 * 1024**2 * 3.5 / 3
        layer = {
            "count": 12,
            "parameters": attention,
            "flops_per_token": 2 * attention + scores,
            "experts": True,
        }
        totals = TOTALS | {
            "layers": [layer],
            "experts": {"count": 8, "active": 2, "parameters": 3 * 1024 * 2048},
        }
        stated, derived = (
            self.step({"tp": 2, "ep": 4}, model=model, top={"compute_tflops": 10})
            for model in (totals, small("mixtral", num_local_experts=8, num_experts_per_tok=2))
        )
        self.assertEqual(stated["model_parameters"], derived["model_parameters"])
        self.assertAlmostEqual(stated["step_ms"] / derived["step_ms"], 1, places=3)
        for group in ("tp", "ep"):
            self.assertEqual(self.calls(stated, group), self.calls(derived, group))
        self.assert_refused(["step", "dgx-a100", self.workload({"cp": 2}, model=totals)], "cp must be 1")

    def test_sublayers_set_the_tensor_parallel_calls(self):
        model = TOTALS | {"layers": [TOTALS["layers"][0] | {"count": 5, "sublayers": 1}]}
        calls = self.calls(self.step({"tp": 8}, model=model, global_batch=1), "tp")
        self.assertEqual(list(calls.values()), [2 * 5 + 2])


class SlowGpuTest(StepTest):
    def slow(self, gpu):
        return ["--set", f'/faults=[{{"node": 0, "device": "gpu{gpu}", "slowdown": 2}}]']

    def test_it_slows_its_own_stage(self):
        def step(*flags):
            # The head makes the last stage the busier one by far.
            keys = {"model": GPT | {"vocab_size": 2**18}, "top": {"compute_tflops": 1}}
            return self.step({"pp": 2}, "--devices", "0,1,2,3", *flags, **keys)

        healthy, first, last = step(), step(*self.slow(1)), step(*self.slow(3))
        self.assertEqual(first["compute_ms"], healthy["compute_ms"])
        self.assertGreater(first["step_ms"], healthy["step_ms"])
        self.assertAlmostEqual(last["compute_ms"] / healthy["compute_ms"], 2, places=3)
        self.assertIn("slowdown of 2", self.note(last, "slow-gpu"))
        self.assertEqual(step(*self.slow(4))["compute_ms"], healthy["compute_ms"])

    def test_it_slows_a_stated_compute_time(self):
        ops = [{"group": "dp", "collective": "all_reduce", "size": "1M"}]
        workload = self.file_with("listed.json", {"parallel": {"dp": 8}, "compute_ms": 10, "ops": ops})
        self.assertEqual(self.result("step", "dgx-a100", workload, *self.slow(5))["compute_ms"], 20)
