#include "input/workloads/models/model_config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/workloads/models/config_keys.hpp"
#include "input/workloads/models/layer_totals.hpp"
#include "input/workloads/models/limits.hpp"

namespace collsim::detail {
namespace {

constexpr int kMaxAttentionWindow = 1 << 30;

/// A list may be longer, as in a config whose layers were cut for a trial.
std::vector<JsonValue> entries_by_layer(const JsonValue& list, int layers) {
  std::vector<JsonValue> entries = list.items();
  if (std::ssize(entries) < layers)
    list.fail(fmt::format("expected an entry for each of {} layers, found {}", layers, entries.size()));
  entries.erase(entries.begin() + layers, entries.end());
  return entries;
}

bool lists_layer(const std::vector<int>& numbers, int layer) {
  return std::ranges::count(numbers, layer) > 0;
}

std::vector<int> layer_numbers(const JsonValue& list) {
  return mapped(list.items(), [](const JsonValue& number) { return number.as_int(0, kMaxModelLayers); });
}

int read_key_value_heads(ConfigKeys& keys, int heads) {
  bool one = keys.is_set("multi_query", false);
  if (const auto type = keys.find({"attn_type"})) {
    const std::size_t choice =
        type->as_choice({"multihead_attention", "multiquery_attention", "grouped_query_attention"});
    if (choice == 2) return keys.count({"kv_n_heads"}, heads);
    keys.pass_over({"kv_n_heads"});
    one = choice == 1;
  }
  return keys.count_or({"num_key_value_heads", "num_kv_heads", "n_head_kv"}, one ? 1 : heads, {1, heads});
}

/// Without any window.
Transformer::Attention read_attention(ConfigKeys& keys, const Transformer& model) {
  if (const auto rank = keys.find({"kv_lora_rank"})) {
    keys.pass_over({"num_key_value_heads", "head_dim", "qk_head_dim"});
    const int rotary = keys.count({"qk_rope_head_dim"}, kMaxModelHeads);
    return {
        .key_value_heads = model.heads,
        .head_size = keys.count({"qk_nope_head_dim"}, kMaxModelHeads) + rotary,
        .value_size = keys.count({"v_head_dim"}, kMaxModelHeads),
        .latent = Transformer::Latent{.query_rank = keys.count_or({"q_lora_rank"}, 0, {0, kMaxModelWidth}),
                                      .key_value_rank = rank->as_int(1, kMaxModelWidth),
                                      .rotary_size = rotary}};
  }
  const auto stated = keys.find({"head_dim", "kv_channels"});
  if (!stated && model.hidden % model.heads != 0)
    keys.text().fail(fmt::format("{} heads do not divide the hidden size {}", model.heads, model.hidden));
  const int size = stated ? stated->as_int(1, kMaxModelWidth) : model.hidden / model.heads;
  return {.key_value_heads = read_key_value_heads(keys, model.heads), .head_size = size, .value_size = size};
}

/// Gemma 4's layers without a window have heads of their own kind.
Transformer::Attention read_full_attention(ConfigKeys& keys, Transformer::Attention attention, int heads) {
  if (keys.architecture().name != "gemma4") return attention;
  attention.head_size = attention.value_size = keys.count({"global_head_dim"}, kMaxModelWidth);
  attention.keys_are_values = keys.is_set("attention_k_eq_v", false);
  const int fewer = keys.count_or({"num_global_key_value_heads"}, attention.key_value_heads, {1, heads});
  if (attention.keys_are_values) attention.key_value_heads = fewer;
  return attention;
}

std::optional<int> read_window(ConfigKeys& keys, bool chunked) {
  const auto window = chunked ? keys.find({"attention_chunk_size"})
                              : keys.find({"sliding_window", "sliding_window_size", "window_size"});
  if (!keys.is_set("use_sliding_window", true) || !window) return std::nullopt;
  // MPT writes -1 for none, and Qwen 0.
  const int size = window->as_int(-1, kMaxAttentionWindow);
  return size > 0 ? std::optional(size) : std::nullopt;
}

/// Which layers attend within the window, if there is one.
std::vector<bool> read_window_pattern(ConfigKeys& keys, int layers, bool chunked) {
  const int period = keys.count_or(
      {chunked ? "no_rope_layer_interval" : "sliding_window_pattern", "_sliding_window_pattern"}, 0,
      {1, kMaxModelLayers});
  const int first = keys.count_or({"max_window_layers"}, 0, {0, kMaxModelLayers});
  if (const auto types = keys.find({"layer_types", "attention_layers"})) {
    keys.pass_over({"attention_types"});
    return mapped(entries_by_layer(*types, layers), [&](const JsonValue& type) {
      const bool local = type.as_choice({"full_attention", "global",
                                         chunked ? "chunked_attention" : "sliding_attention", "local"}) > 1;
      if (local && !chunked && !read_window(keys, false))
        type.fail("the config has no sliding_window in use");
      return local;
    });
  }
  // Despite its name, this has a 1 for each layer with rotary positions. Those attend in chunks.
  if (const auto rotary = keys.find({"no_rope_layers"}); chunked && rotary && !rotary->items().empty())
    return mapped(entries_by_layer(*rotary, layers), &JsonValue::as_bool);
  const std::string_view name = keys.architecture().name;
  std::vector<bool> local(layers);
  for (int layer = 0; layer < layers; ++layer) {
    if (name == "qwen2_moe") {
      local[layer] = layer < first && layer % 2 == 0;
    } else {
      local[layer] = (layer >= first || name == "qwen3_moe") && (period == 0 || (layer + 1) % period != 0);
    }
  }
  return local;
}

std::vector<Transformer::Layer> read_layers(ConfigKeys& keys, const Transformer& model, int layers) {
  Transformer::Attention local = read_attention(keys, model);
  const Transformer::Attention full = read_full_attention(keys, local, model.heads);
  local.chunked = keys.architecture().name == "llama4";
  local.window = read_window(keys, local.chunked);
  return mapped(read_window_pattern(keys, layers, local.chunked),
                [&](bool is_local) { return Transformer::Layer{.attention = is_local ? local : full}; });
}

/// An activation such as SwiGLU brings its gate, whatever the architecture.
bool read_gating(ConfigKeys& keys) {
  for (const char* name : {"hidden_act", "activation_function"}) {
    if (const auto activation = keys.find({name}); activation && activation->is_string()) {
      if (fold_name(activation->as_string()).ends_with("glu")) return true;
    }
  }
  const auto type = keys.find({"ffn_type"});
  return type ? type->as_choice({"mptglu", "mptmlp", "te_ln_mlp"}) == 0 : keys.architecture().gated;
}

int read_feed_forward_width(ConfigKeys& keys, int hidden) {
  const ConfigKeys::Names names = {"intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"};
  const auto ratio = keys.find({"expansion_ratio"});
  if (!keys.architecture().gated && !keys.find(names))
    return static_cast<int>(hidden * (ratio ? ratio->as_number(1, 64) : 4));
  const int width = keys.count(names, kMaxModelWidth);
  // The first Qwen counts the gate in.
  return keys.architecture().name == "qwen" ? std::max(1, width / 2) : width;
}

/// Each of these keys can take the experts from some layers.
void place_experts(ConfigKeys& keys, Transformer& model) {
  const auto keep = [&](const auto& has_experts) {
    for (int layer = 0; layer < model.depth(); ++layer) model.layers[layer].has_experts &= has_experts(layer);
  };
  const auto period = [&](ConfigKeys::Names names) { return keys.count_or(names, 1, {1, kMaxModelLayers}); };
  for (Transformer::Layer& layer : model.layers) layer.has_experts = true;
  // These two lists say all.
  if (const auto list = keys.find({"moe_layers"}))
    return keep([numbers = layer_numbers(*list)](int layer) { return lists_layer(numbers, layer); });
  if (const auto list = keys.find({"mlp_layer_types"})) {
    return keep([types = entries_by_layer(*list, model.depth())](int layer) {
      return types[layer].as_choice({"dense", "sparse"}) == 1;
    });
  }
  keep([first = keys.count_or({"first_k_dense_replace"}, 0, {0, kMaxModelLayers})](int layer) {
    return layer >= first;
  });
  keep([step = period({"decoder_sparse_step", "interleave_moe_layer_step"})](int layer) {
    return (layer + 1) % step == 0;
  });
  if (const auto list = keys.find({"mlp_only_layers"}))
    keep([numbers = layer_numbers(*list)](int layer) { return !lists_layer(numbers, layer); });
  if (const auto list = keys.find({"moe_layer_freq"}); list && list->is_array()) {
    keep([flags = entries_by_layer(*list, model.depth())](int layer) { return flags[layer].as_bool(); });
  } else {
    keep([step = period({"moe_layer_freq"})](int layer) { return layer % step == 0; });
  }
}

void read_experts(ConfigKeys& keys, Transformer& model) {
  const auto stated = keys.find({"num_local_experts", "n_routed_experts", "num_experts"});
  const std::string_view name = keys.architecture().name;
  const bool in_use = name != "gemma4" || keys.is_set("enable_moe_block", false);
  if (!stated && (name.ends_with("moe") || name == "mixtral" || name == "gpt_oss"))
    keys.text().fail(fmt::format(R"({} has experts, so the key "num_experts" is required)", name));
  if (!stated) return;
  const ConfigKeys::Names active = {"num_experts_per_tok", "num_experts_per_token", "experts_per_token",
                                    "top_k_experts"};
  keys.pass_over(active);
  keys.pass_over({"moe_layers", "mlp_layer_types", "first_k_dense_replace", "decoder_sparse_step",
                  "interleave_moe_layer_step", "mlp_only_layers", "moe_layer_freq"});
  const int width =
      keys.count_or({"moe_intermediate_size", "expert_intermediate_size"}, model.width, {1, kMaxModelWidth});
  // Beside the routed experts, Llama 4 and Gemma 4 have a feed-forward that no key counts.
  const int implied = name == "llama4" || name == "gemma4" ? model.width : 0;
  const int shared = keys.count_or({"n_shared_experts", "num_shared_experts"}, 0, {0, 64});
  const int shared_width = keys.count_or({"shared_expert_intermediate_size", "shared_intermediate_size"},
                                         shared > 0 ? shared * width : implied, {0, kMaxModelWidth});
  const int count = stated->as_int(0, kMaxModelExperts);
  const int groups = keys.count_or({"n_group"}, 1, {1, kMaxModelExperts});
  const int active_groups = keys.count_or({"topk_group"}, groups, {1, groups});
  if (count < 2 || !in_use) return;
  place_experts(keys, model);
  if (std::ranges::none_of(model.layers, &Transformer::Layer::has_experts)) return;
  model.experts = Transformer::Experts{.count = count,
                                       .active = keys.count(active, count),
                                       .width = 1.0 * width,
                                       .shared_width = shared_width,
                                       .groups = groups,
                                       .active_groups = active_groups};
}

/// Of keys whose meaning is known, and which are modelled only at one value.
void check_unmodelled_parts(ConfigKeys& keys, int hidden, Notes& notes) {
  const auto require = [&](std::string_view name, const std::string& allowed, std::string_view what) {
    const auto value = keys.find({name});
    if (!value || std::ranges::count(words(allowed), value->as_text()) > 0) return;
    value->fail(
        fmt::format(R"({} not modelled; give each layer's parameters and FLOPs under "layers")", what));
  };
  require("word_embed_proj_dim", std::to_string(hidden), "an embedding of another width than the layers is");
  require("hidden_size_per_layer_input", "0", "embeddings for each layer are");
  require("use_bidirectional_attention", "0 vision", "attention without a causal mask is");
  keys.pass_over({"use_mtp", "mtp_transformer_layers"});
  if (keys.count_or({"num_nextn_predict_layers", "num_mtp_layers", "num_mtp_modules"}, 0,
                    {0, kMaxModelLayers}) > 0)
    notes.warn("layers-left-out", "the layers for multi-token prediction are left out");
}

}  // namespace

Transformer read_model_config(const JsonValue& config, Notes& notes) {
  if (const auto layers = config.find("layers"); layers && layers->is_array())
    return read_layer_totals(config, notes);
  ConfigKeys keys(config, notes);
  const int depth = keys.count({"num_hidden_layers", "n_layer", "n_layers", "num_layers"}, kMaxModelLayers);
  Transformer model{
      .hidden = keys.count({"hidden_size", "n_embd", "d_model"}, kMaxModelWidth),
      .heads = keys.count({"num_attention_heads", "n_head", "n_heads", "num_heads"}, kMaxModelHeads),
      .vocabulary = keys.count({"vocab_size"}, kMaxModelWidth),
      .gated = read_gating(keys),
      .tied = keys.is_set("tie_word_embeddings", keys.architecture().tied)};
  model.layers = read_layers(keys, model, depth);
  model.width = read_feed_forward_width(keys, model.hidden);
  read_experts(keys, model);
  // Llama 4's "intermediate_size" is that of its experts.
  if (keys.architecture().name == "llama4")
    model.width = keys.count({"intermediate_size_mlp"}, kMaxModelWidth);
  check_unmodelled_parts(keys, model.hidden, notes);
  keys.judge_the_rest(notes);
  return model;
}

}  // namespace collsim::detail
