#include "input/workloads/model_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "core/text.hpp"
#include "input/text/json/lists.hpp"

namespace collsim::detail {
namespace {

constexpr int kMaxModelLayers = 4096;
constexpr int kMaxModelHeads = 4096;
constexpr int kMaxModelExperts = 65536;
constexpr int kMaxModelWidth = 1 << 22;

struct Architecture {
  /// As "model_type" spells it.
  std::string_view name;
  bool gated = true;
  /// Unless the config says otherwise.
  bool tied = false;
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"openai-gpt", false, true},
    {"gpt2", false, true},
    {"gpt_bigcode", false, true},
    {"gpt_neo", false, true},
    {"gpt_neox", false, false},
    {"gptj", false, false},
    {"mpt", false, true},
    {"opt", false, true},
    {"llama"},
    {"mistral"},
    {"mixtral"},
    {"qwen"},
    {"qwen2"},
    {"qwen2_moe"},
    {"qwen3"},
    {"qwen3_moe"},
    {"deepseek"},
    {"deepseek_v2"},
    {"deepseek_v3"},
    {"kimi_k2"},
});

using ConfigKeys = std::initializer_list<std::string_view>;

/// Architectures have their own names for one thing.
std::optional<JsonValue> find_any(const JsonValue& config, ConfigKeys keys) {
  for (const std::string_view key : keys) {
    if (auto value = config.find(key)) return value;
  }
  return std::nullopt;
}

int required_count(const JsonValue& config, ConfigKeys keys, int most) {
  const auto value = find_any(config, keys);
  return (value ? *value : config.at(*keys.begin())).as_int(1, most);
}

int count_or(const JsonValue& config, ConfigKeys keys, int otherwise, ValueRange<int> range) {
  const auto value = find_any(config, keys);
  return value ? value->as_int(range) : otherwise;
}

bool is_set(const JsonValue& config, std::string_view key, bool otherwise) {
  const auto value = config.find(key);
  return value ? value->as_bool() : otherwise;
}

/// A config that names no architecture has GPT's shape or Llama's.
Architecture architecture_by_activation(const JsonValue& config, Notes& notes) {
  const auto key = find_any(config, {"hidden_act", "activation_function"});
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

Architecture read_architecture(const JsonValue& config, Notes& notes) {
  const auto key = find_any(config, {"model_type", "architectures"});
  if (!key) return architecture_by_activation(config, notes);
  const std::string given = one_or_more(*key, 16).front().as_string();
  const std::string folded = fold_name(given);
  std::vector<std::string> names;
  for (const Architecture& known : kArchitectures) {
    const std::string name = fold_name(known.name);
    if (folded == name || folded == name + "forcausallm" || folded == name + "lmheadmodel") return known;
    names.emplace_back(known.name);
  }
  key->fail(unknown_name("architecture", given, names));
}

void read_attention(const JsonValue& config, Transformer& model) {
  model.heads =
      required_count(config, {"num_attention_heads", "n_head", "n_heads", "num_heads"}, kMaxModelHeads);
  model.key_value_heads = count_or(config, {"num_key_value_heads"},
                                   is_set(config, "multi_query", false) ? 1 : model.heads, {1, model.heads});
  if (const auto rank = config.find("kv_lora_rank")) {
    const int rotary = required_count(config, {"qk_rope_head_dim"}, kMaxModelHeads);
    model.latent = {.query_rank = count_or(config, {"q_lora_rank"}, 0, {0, kMaxModelWidth}),
                    .key_value_rank = rank->as_int(1, kMaxModelWidth),
                    .rotary_size = rotary};
    model.head_size = required_count(config, {"qk_nope_head_dim"}, kMaxModelHeads) + rotary;
    model.value_size = required_count(config, {"v_head_dim"}, kMaxModelHeads);
    model.key_value_heads = model.heads;
    return;
  }
  if (!config.find("head_dim") && model.hidden % model.heads != 0)
    config.fail(fmt::format("{} heads do not divide the hidden size {}", model.heads, model.hidden));
  model.head_size = count_or(config, {"head_dim"}, model.hidden / model.heads, {1, kMaxModelWidth});
  model.value_size = model.head_size;
  if (const auto window = config.find("sliding_window"); window && is_set(config, "use_sliding_window", true))
    model.window = window->as_int(1, 1 << 30);
}

int read_feed_forward_width(const JsonValue& config, const Architecture& architecture, int hidden) {
  const ConfigKeys keys = {"intermediate_size", "n_inner", "ffn_dim"};
  if (architecture.gated || find_any(config, keys)) {
    const int width = required_count(config, keys, kMaxModelWidth);
    // The first Qwen counts the gate in.
    return architecture.name == "qwen" ? std::max(1, width / 2) : width;
  }
  const auto ratio = config.find("expansion_ratio");
  return static_cast<int>(hidden * (ratio ? ratio->as_number(1, 64) : 4));
}

std::optional<Transformer::Experts> read_experts(const JsonValue& config, const Transformer& model) {
  const int count =
      count_or(config, {"num_local_experts", "n_routed_experts", "num_experts"}, 0, {0, kMaxModelExperts});
  if (count < 2) return std::nullopt;
  const int width = count_or(config, {"moe_intermediate_size"}, model.width, {1, kMaxModelWidth});
  const int shared = count_or(config, {"n_shared_experts"}, 0, {0, 64});
  return Transformer::Experts{
      .count = count,
      .active = required_count(config, {"num_experts_per_tok"}, count),
      .width = width,
      .shared_width =
          count_or(config, {"shared_expert_intermediate_size"}, shared * width, {0, kMaxModelWidth}),
      .dense_layers = count_or(config, {"first_k_dense_replace"}, 0, {0, kMaxModelLayers}),
      .period = count_or(config, {"decoder_sparse_step", "moe_layer_freq"}, 1, {1, kMaxModelLayers})};
}

}  // namespace

Transformer read_model_config(const JsonValue& config, Notes& notes) {
  const Architecture architecture = read_architecture(config, notes);
  Transformer model{.layers = required_count(
                        config, {"num_hidden_layers", "n_layer", "n_layers", "num_layers"}, kMaxModelLayers),
                    .hidden = required_count(config, {"hidden_size", "n_embd", "d_model"}, kMaxModelWidth),
                    .vocabulary = required_count(config, {"vocab_size"}, kMaxModelWidth),
                    .gated = architecture.gated,
                    .tied = is_set(config, "tie_word_embeddings", architecture.tied)};
  read_attention(config, model);
  model.width = read_feed_forward_width(config, architecture, model.hidden);
  model.experts = read_experts(config, model);
  if (count_or(config, {"num_nextn_predict_layers"}, 0, {0, kMaxModelLayers}) > 0)
    notes.warn("layers-left-out", "the layers for multi-token prediction are left out");
  if (const auto dense = config.find("mlp_only_layers"); dense && !dense->items().empty())
    notes.warn("layers-left-out", "mlp_only_layers is not modelled: those layers are timed with experts");
  return model;
}

}  // namespace collsim::detail
