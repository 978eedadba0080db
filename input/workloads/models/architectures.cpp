#include "input/workloads/models/architectures.hpp"

#include <fmt/format.h>

#include <array>

#include "core/text.hpp"
#include "input/text/json/lists.hpp"

namespace collsim::detail {
namespace {

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"openai-gpt", false, true},
    {"gpt2", false, true},
    {"gpt_bigcode", false, true},
    {"gpt_neo", false, true},
    {"gpt_neox", false, false},
    {"gptj", false, false},
    {"mpt", false, true},
    {"opt", false, true},
    {"nemotron", false, false},
    {"starcoder2", false, true, "", "mlp_type"},
    {"llama"},
    {"llama4", true, false,
     R"("head_dim": 128, "num_key_value_heads": 8, "intermediate_size_mlp": 16384, "num_local_experts": 16,
        "num_experts_per_tok": 1, "attention_chunk_size": 8192, "no_rope_layer_interval": 4)"},
    {"mistral"},
    {"ministral"},
    {"ministral3"},
    {"mixtral"},
    {"gemma", true, true, R"("head_dim": 256)"},
    {"gemma2", true, true,
     R"("head_dim": 256, "num_key_value_heads": 4, "sliding_window": 4096, "sliding_window_pattern": 2)"},
    {"gemma3", true, true,
     R"("head_dim": 256, "num_attention_heads": 8, "num_key_value_heads": 4, "vocab_size": 262208,
        "sliding_window": 4096, "sliding_window_pattern": 6)"},
    {"gemma4", true, true,
     R"("head_dim": 256, "global_head_dim": 512, "num_key_value_heads": 4, "hidden_size_per_layer_input": 256,
        "sliding_window": 512, "sliding_window_pattern": 6)",
     "vocab_size_per_layer_input"},
    {"phi", false, false},
    {"phi-msft", false, false},
    {"phi3", true, false, "", "full_attn_mod"},
    {"phimoe"},
    {"gpt_oss", true, false,
     R"("head_dim": 64, "num_key_value_heads": 8, "sliding_window": 128, "sliding_window_pattern": 2)"},
    {"qwen"},
    {"qwen2"},
    {"qwen2_moe"},
    {"qwen2_vl"},
    {"qwen2_5_vl"},
    {"qwen3"},
    {"qwen3_moe"},
    {"qwen3_vl"},
    {"qwen3_vl_moe"},
    {"deepseek"},
    {"deepseek_v2"},
    {"deepseek_v3"},
    {"kimi_k2"},
    {"glm4"},
    {"glm4_moe"},
    {"granite"},
    {"granitemoe"},
    {"minimax_m2", true, false, "", "attn_type_list mlp_intermediate_size shared_moe_mode"},
    {"olmo"},
    {"olmo2"},
    {"olmo3", true, false, R"("sliding_window": 4096, "sliding_window_pattern": 4)"},
    {"olmoe"},
});

/// A config that names no architecture has GPT's shape or Llama's.
Architecture architecture_by_activation(const JsonValue& config, Notes& notes) {
  auto key = config.find("hidden_act");
  if (!key) key = config.find("activation_function");
  if (!key) config.fail(R"(unknown architecture: the config has neither "model_type" nor "hidden_act")");
  const std::string activation = fold_name(key->as_string());
  const bool gated = activation == "silu" || activation == "swish" || activation.ends_with("glu");
  if (!gated && activation.find("gelu") == std::string::npos && !activation.starts_with("relu"))
    key->fail(unknown_name("activation", activation, {"gelu", "relu", "silu", "swiglu"}));
  notes.assume("architecture",
               fmt::format("the config names no model_type; by its activation it has {}'s shape",
                           gated ? "Llama" : "GPT"));
  return {"", gated, !gated};
}

Architecture architecture_named(const JsonValue& key) {
  const std::string given = one_or_more(key, 16).front().as_string();
  const std::string folded = fold_name(given);
  for (const Architecture& known : kArchitectures) {
    for (const char* ending : {"", "text", "forcausallm", "lmheadmodel", "forconditionalgeneration"}) {
      if (folded == fold_name(known.name) + ending) return known;
    }
  }
  key.fail(unknown_name("architecture", given, names_of(kArchitectures)) +
           R"(. For any other, give each layer's parameters and FLOPs under "layers")");
}

}  // namespace

Architecture read_architecture(const JsonValue& config, const JsonValue& text, Notes& notes) {
  for (const JsonValue& section : {text, config}) {
    for (const char* key : {"model_type", "architectures"}) {
      if (const auto name = section.find(key)) return architecture_named(*name);
    }
  }
  return architecture_by_activation(text, notes);
}

}  // namespace collsim::detail
