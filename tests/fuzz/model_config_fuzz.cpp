// Seeds: scenarios/models
#include <cassert>
#include <cstdint>

#include "input/workloads/models/model_config.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  try {
    collsim::Notes notes;
    const Transformer model =
        read_model_config(JsonValue::parse(std::string(data, data + size), "config"), notes);
    assert(model.depth() > 0);
    for (const Transformer::Layer& layer : model.layers) {
      assert(layer.totals || (layer.attention.head_size > 0 && model.width > 0));
      assert(layer.attention.key_value_heads <= model.heads && (model.experts || !layer.has_experts));
    }
    assert(!model.experts || (model.experts->width > 0 && model.experts->active <= model.experts->count));
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
