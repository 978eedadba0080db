// Seeds: scenarios/models
#include <cassert>
#include <cstdint>

#include "input/workloads/model_config.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  try {
    collsim::Notes notes;
    const Transformer model =
        read_model_config(JsonValue::parse(std::string(data, data + size), "config"), notes);
    assert(model.layers > 0 && model.head_size > 0 && model.width > 0 &&
           model.key_value_heads <= model.heads);
    assert(!model.experts || (model.experts->period > 0 && model.experts->active <= model.experts->count));
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
