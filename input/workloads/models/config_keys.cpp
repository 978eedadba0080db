#include "input/workloads/models/config_keys.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

// A key that nothing asks for is judged by the first of these lists that has it, or one of its words.

/// They describe files, text generation, routing or the longest sequence.
constexpr std::string_view kHarmlessConfigKeys =
    "model_type architectures comment $schema text_config attn_config ffn_config auto_map name_or_path "
    "task_specific_params id2label label2id num_labels problem_type finetuning_task prefix tokenizer_class "
    "return_dict return_dict_in_generate output_attentions output_hidden_states output_scores output_past "
    "torchscript is_decoder do_sample early_stopping max_length min_length num_beams num_beam_groups "
    "num_return_sequences top_k top_p typical_p no_repeat_ngram_size encoder_no_repeat_ngram_size "
    "remove_invalid_values suppress_tokens begin_suppress_tokens num_logits_to_keep ignore_index "
    "n_ctx n_positions n_special predict_special_tokens seq_length max_seq_len max_sequence_length "
    "max_position_embeddings original_max_position_embeddings model_max_length initial_context_length "
    "context_length context_window_size prefill_chunk_size chunk_size_feed_forward pretraining_tp ep_size "
    "n_group topk_group topk_method scoring_func seq_aux output_router_logits "
    "hidden_act hidden_activation activation_function swiglu_limit swiglu_alpha use_parallel_residual "
    "attention_multiplier embedding_multiplier residual_multiplier embedding_fraction query_pre_attn_scalar "
    "reorder_and_upcast_attn use_logn_attn use_dynamic_ntk learned_pos_emb afn fc_type verbose fused_dense "
    "compression_config bad_words_ids forced_decoder_ids is_llama_config for_llm_compressor "
    "interpolate_factor attention_sink_size attn_uses_sequence_id fused_qkv qk_gn use_pad_tok_in_ffn "
    "tokenizer_name tp_size tensor_parallel_size gpt_j_residual";
/// Norms and biases have a thousandth of the parameters at most, and are not counted.
constexpr std::string_view kHarmlessConfigWords =
    "dropout pdrop layerdrop eps epsilon norm layernorm rmsnorm ln bias loss penalty temperature "
    "init initializer dtype bf16 fp16 fp32 bfloat16 quantization version cache checkpointing "
    "rope rotary theta alibi scale scaling softmax softcapping clip jitter impl implementation flash "
    "summary unsloth js batch vision visual image img video audio media mm multimodal projector spatial";
constexpr std::string_view kShapeConfigWords =
    "layer layers block blocks depth pattern interval freq hybrid head heads kv qk qkv attn attention window "
    "sliding chunk sparse dense expert experts moe topk shared share sharing mlp ffn ff glu gated gate "
    "hidden "
    "intermediate inner dim dims size sizes width rank lora latent channels vocab embed embedding embeddings "
    "embd "
    "tie tied num n d mult multiplier ratio ratios expand expansion mamba ssm conv linear encoder decoder";
/// Hugging Face writes these into any config, switched off.
constexpr std::string_view kConfigKeysUsuallyOff =
    "add_cross_attention is_encoder_decoder tie_encoder_decoder pruned_heads prefix_lm num_kv_shared_layers "
    "use_double_wide_mlp";

bool is_listed_in(std::string_view list, std::string_view word) {
  return std::ranges::count(words(list), word) > 0;
}

bool has_word_of(std::string_view list, std::string key) {
  std::ranges::replace_if(
      key, [](char letter) { return letter == '_' || letter == '.' || letter == '-'; }, ' ');
  return std::ranges::any_of(words(key), [&](std::string_view word) { return is_listed_in(list, word); });
}

bool is_switched_off(const JsonValue& value) { return is_listed_in("false 0 0.0 [] {}", value.dump()); }

/// JsonValue takes a null for an absent key.
bool has_null(const JsonValue& object, std::string_view key) {
  return fold_name(object.dump()).find(fold_name(fmt::format(R"("{}":null)", key))) != std::string::npos;
}

bool is_harmless(const std::string& key, const JsonValue& value) {
  return key.starts_with('_') || key.find("token_id") != std::string::npos || key.ends_with("token_index") ||
         is_listed_in(kHarmlessConfigKeys, key) || has_word_of(kHarmlessConfigWords, key) ||
         (is_listed_in(kConfigKeysUsuallyOff, key) && is_switched_off(value));
}

}  // namespace

ConfigKeys::ConfigKeys(const JsonValue& config, Notes& notes)
    : sections_{config.find("text_config").value_or(config)},
      architecture_(read_architecture(config, text(), notes)),
      defaults_(JsonValue::parse(fmt::format("{{{}}}", architecture_.defaults),
                                 fmt::format("{}: the defaults of {}", text().place(), architecture_.name))) {
  if (config.find("text_config")) wrapper_ = config;
  for (const char* part : {"attn_config", "ffn_config"}) {
    if (const auto section = text().find(part)) sections_.push_back(*section);
  }
  for (const std::string_view key : words(architecture_.unused_keys)) asked_.emplace(key);
}

std::optional<JsonValue> ConfigKeys::find(Names names) {
  pass_over(names);
  std::optional<JsonValue> found;
  for (const std::string_view name : names) {
    for (const JsonValue& section : sections_) {
      const auto value = section.find(name);
      if (value && found && value->dump() != found->dump()) value->fail("contradicts " + found->place());
      if (!found) found = value;
    }
  }
  if (found) return found;
  const std::string_view name = *names.begin();
  if (auto outer = wrapper_ ? wrapper_->find(name) : std::nullopt; outer && name == "tie_word_embeddings")
    return outer;
  // A null switches off what the architecture would have.
  const auto usual = defaults_.find(name);
  return usual && !has_null(text(), name) ? usual : std::nullopt;
}

int ConfigKeys::count(Names names, int most) {
  const auto value = find(names);
  return (value ? *value : text().at(*names.begin())).as_int(1, most);
}

int ConfigKeys::count_or(Names names, int otherwise, ValueRange<int> range) {
  const auto value = find(names);
  return value ? value->as_int(range) : otherwise;
}

bool ConfigKeys::is_set(std::string_view name, bool otherwise) {
  const auto value = find({name});
  return value ? value->as_bool() : otherwise;
}

void ConfigKeys::pass_over(Names names) {
  for (const std::string_view name : names) asked_.emplace(name);
}

void ConfigKeys::judge_the_rest(Notes& notes) const {
  std::vector<JsonValue> sections = sections_;
  if (wrapper_) sections.push_back(*wrapper_);
  std::vector<std::string> unknown;
  for (const JsonValue& section : sections) {
    for (const auto& [name, value] : section.members()) {
      const std::string key = to_lower(name);
      if (key == "vision_config" || key == "audio_config")
        notes.warn("layers-left-out",
                   "only the text model is timed, without its encoders of images or sound");
      if (asked_.contains(key) || is_harmless(key, value)) continue;
      if (has_word_of(kShapeConfigWords, key) && !is_switched_off(value)) {
        value.fail(
            R"(this key seems to change the model's shape, and is not understood here. Delete it if it )"
            R"(does not, or give each layer's parameters and FLOPs under "layers")");
      }
      unknown.push_back(quote(name));
    }
  }
  if (!unknown.empty())
    notes.warn("config-keys-unknown", "the model's shape is taken not to depend on " + in_words(unknown, 10));
}

}  // namespace collsim::detail
