// The keys of a workload that describe a model and its training.
#pragma once

#include <filesystem>

#include "input/text/json/value.hpp"
#include "spec/scenario.hpp"
#include "spec/training.hpp"

namespace collsim::detail {

/// What a workload's "model" holds or names: a file, or a folder with config.json.
JsonValue model_config_of(const JsonValue& model, const std::filesystem::path& folder);

/// From "model", "training" and "compute_tflops".
Training read_training(const JsonValue& workload, const std::filesystem::path& folder, const DataType& dtype,
                       Notes& notes);

}  // namespace collsim::detail
