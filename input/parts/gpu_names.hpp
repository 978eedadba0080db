// GPUs by the names that tools print, where the catalogue has no such part.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {

/// A member of a file in data/parts/: `part_data("cpus", "designs")`.
JsonValue part_data(const std::string& file, std::string_view key);

/// The entry of parts/gpu-names.json for a name as nvidia-smi prints it: a "base" and changes to it.
/// Empty for other text, such as a mistyped part.
std::optional<JsonValue> stand_in_for_product(std::string_view name);

/// Whether each word of `typed` begins a word of `name`, and cuts no number short.
bool abbreviates(std::string_view typed, std::string_view name);

/// From "A100-SXM-64GB"; empty if the name gives none.
std::optional<Bytes> memory_in_product(std::string_view name);

/// Why `what`, which is AMD's, is refused.
std::string amd_refusal(std::string_view what);

/// Throws Error for the name of an AMD GPU.
void refuse_amd_gpu(std::string_view name);

}  // namespace collsim::detail
