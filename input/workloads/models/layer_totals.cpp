#include "input/workloads/models/layer_totals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "input/text/json/lists.hpp"
#include "input/workloads/models/limits.hpp"

namespace collsim::detail {
namespace {

constexpr double kMaxLayerTotal = 1e13;
constexpr int kMaxSublayers = 16;

void append_stated_layers(const JsonValue& json, std::vector<Transformer::Layer>& layers) {
  json.allow_keys({"count", "parameters", "flops_per_token", "sublayers", "experts"});
  Transformer::Totals totals{.parameters = json.at("parameters").as_number(1, kMaxLayerTotal),
                             .flops = json.at("flops_per_token").as_number(1, kMaxLayerTotal)};
  if (const auto sublayers = json.find("sublayers")) totals.sublayers = sublayers->as_int(1, kMaxSublayers);
  const auto experts = json.find("experts");
  const auto count = json.find("count");
  layers.insert(layers.end(), count ? count->as_int(1, kMaxModelLayers) : 1,
                {.has_experts = experts && experts->as_bool(), .totals = totals});
  if (std::ssize(layers) > kMaxModelLayers)
    json.fail(fmt::format("a model has at most {} layers", kMaxModelLayers));
}

/// Each is taken for a gated feed-forward.
Transformer::Experts read_stated_experts(const JsonValue& json, int hidden) {
  json.allow_keys({"count", "active", "parameters"});
  const int count = json.at("count").as_int(2, kMaxModelExperts);
  return {.count = count,
          .active = json.at("active").as_int(1, count),
          .width = json.at("parameters").as_number(1, kMaxLayerTotal) / 3 / hidden};
}

}  // namespace

Transformer read_layer_totals(const JsonValue& json, Notes& notes) {
  json.allow_keys({"layers", "experts", "hidden_size", "vocab_size", "tie_word_embeddings"});
  const auto tied = json.find("tie_word_embeddings");
  Transformer model{.hidden = json.at("hidden_size").as_int(1, kMaxModelWidth),
                    .vocabulary = json.at("vocab_size").as_int(1, kMaxModelWidth),
                    .gated = true,
                    .tied = tied && tied->as_bool()};
  for (const JsonValue& layer : one_or_more(json.at("layers"), kMaxModelLayers))
    append_stated_layers(layer, model.layers);
  if (std::ranges::any_of(model.layers, &Transformer::Layer::has_experts)) {
    model.experts = read_stated_experts(json.at("experts"), model.hidden);
  } else if (const auto experts = json.find("experts")) {
    experts->fail(R"(no layer has "experts": true)");
  }
  notes.assume("layer-totals",
               "a layer's FLOPs run as matrix products, and it moves and keeps the activations of a gated "
               "feed-forward of its size; flash_attention and Megatron's selective recompute have no effect");
  return model;
}

}  // namespace collsim::detail
