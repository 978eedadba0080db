#pragma once

#include <string>
#include <string_view>

#include "analysis/tune/tune.hpp"

namespace collsim::detail {

inline constexpr std::string_view kTunerFileStart = "# Written by collsim tune";

/// For the plugin of tuner/, and for NCCL's example plugin. It is named in NCCL_TUNER_CONFIG_FILE.
std::string tuner_file(const Tuned& tuned);

/// What makes NCCL load the plugin that came with this program, and the plugin read `file`.
std::map<std::string, std::string> tuner_variables(const std::string& file, Notes& notes);

}  // namespace collsim::detail
