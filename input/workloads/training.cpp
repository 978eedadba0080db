#include "input/workloads/training.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "input/scenario/job_reader.hpp"
#include "input/workloads/models/model_config.hpp"

namespace collsim::detail {
namespace {

constexpr std::int64_t kMaxGlobalBatch = 1'000'000'000;
constexpr int kMaxMicroBatch = 65536;
constexpr int kMaxSequence = 1 << 24;
constexpr int kMaxVirtualStages = 4096;

/// Reads settings that have a default, and remembers which were left to it.
class DefaultedSettings {
 public:
  explicit DefaultedSettings(JsonValue json) : json_(std::move(json)) {}

  void read(std::string_view key, bool& target) {
    if (const auto value = find(key, target ? "true" : "false")) target = value->as_bool();
  }
  void read(std::string_view key, int& target, int most) {
    if (const auto value = find(key, std::to_string(target))) target = value->as_int(1, most);
  }
  template <typename Enum, std::size_t Count>
  void read(std::string_view key, Enum& target, const std::array<std::string_view, Count>& names) {
    if (const auto value = find(key, names.at(static_cast<std::size_t>(target))))
      target = value->template as_enum<Enum>({names.begin(), names.end()});
  }
  void list_defaults(Notes& notes) const {
    if (!defaults_.empty()) notes.assume("training-defaults", "the training has " + join(defaults_));
  }
  std::optional<JsonValue> find(std::string_view key, std::string_view otherwise) {
    auto value = json_.find(key);
    if (!value) defaults_.push_back(fmt::format("{} {}", key, otherwise));
    return value;
  }

 private:
  JsonValue json_;
  std::vector<std::string> defaults_;
};

void require_training_dtype(const JsonValue& place, const DataType& dtype) {
  if (dtype.name.find("int") == std::string::npos && dtype.size <= Bytes(4)) return;
  place.fail(fmt::format("a model is trained in bfloat16, half, float or fp8, not in {}", dtype.name));
}

/// Megatron sums bfloat16 in 32 bits. PyTorch's FSDP sends what it computes in, and its DDP what it holds.
Bytes usual_gradient_element(const Training& training, const DataType& dtype) {
  const bool widens =
      training.stack == Stack::Megatron ? dtype.name != "half" : training.sharding != Sharding::Fsdp;
  return widens ? Bytes(4) : training.element;
}

}  // namespace

JsonValue model_config_of(const JsonValue& model, const std::filesystem::path& folder) {
  if (model.is_object()) return model;
  if (!model.is_string()) model.fail("expected a Hugging Face config.json: its path, or its content");
  std::filesystem::path path = folder / model.as_string();
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) path /= "config.json";
  return model.obey([&] { return JsonValue::read_file(path); });
}

Training read_training(const JsonValue& workload, const std::filesystem::path& folder, const DataType& dtype,
                       Notes& notes) {
  require_training_dtype(workload.find("dtype").value_or(workload), dtype);
  const JsonValue json = workload.at("training");
  json.allow_keys({"global_batch", "micro_batch", "sequence", "recompute", "sharding", "sequence_parallel",
                   "virtual_stages", "flash_attention", "overlap_gradients", "overlap_pipeline",
                   "gradient_dtype", "stack", "overlap_tensor", "overlap_experts", "dispatcher"});
  Training training{.place = json.place(),
                    .model = read_model_config(model_config_of(workload.at("model"), folder), notes),
                    .global_batch = json.at("global_batch").as_int64(1, kMaxGlobalBatch),
                    .sequence = json.at("sequence").as_int(1, kMaxSequence),
                    .element = std::max(dtype.size, Bytes(2)),
                    .fp8 = dtype.size == Bytes(1)};
  DefaultedSettings settings(json);
  settings.read("stack", training.stack, kStackNames);
  settings.read("micro_batch", training.micro_batch, kMaxMicroBatch);
  settings.read("recompute", training.recompute, kRecomputeNames);
  settings.read("sharding", training.sharding, kShardingNames);
  settings.read("sequence_parallel", training.sequence_parallel);
  settings.read("virtual_stages", training.virtual_stages, kMaxVirtualStages);
  settings.read("flash_attention", training.flash_attention);
  settings.read("overlap_gradients", training.overlap_gradients);
  settings.read("overlap_pipeline", training.overlap_pipeline);
  settings.read("overlap_tensor", training.overlap_tensor);
  if (training.model.experts || json.find("overlap_experts"))
    settings.read("overlap_experts", training.overlap_experts);
  if (training.model.experts || json.find("dispatcher"))
    settings.read("dispatcher", training.dispatcher, kDispatcherNames);
  training.gradient_element = usual_gradient_element(training, dtype);
  if (const auto value =
          settings.find("gradient_dtype", training.gradient_element == Bytes(4) ? "float" : "as dtype")) {
    const DataType gradients = value->parsed_by(parse_dtype);
    require_training_dtype(*value, gradients);
    training.gradient_element = gradients.size;
  }
  settings.list_defaults(notes);
  if (const auto rate = workload.find("compute_tflops")) training.measured_tflops = rate->as_number(0.1, 1e6);
  return training;
}

}  // namespace collsim::detail
