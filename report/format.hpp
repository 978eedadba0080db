#pragma once

#include <array>
#include <string_view>

namespace collsim {

enum class Format { Table, Json, Csv };
inline constexpr std::array<std::string_view, 3> kFormatNames = {"table", "json", "csv"};

}  // namespace collsim
