// Lists and named entries of bounded length, as studies and workloads have them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/mapped.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {

/// The items of a list of 1 to `most`. Any other value stands for a list of itself.
std::vector<JsonValue> one_or_more(const JsonValue& value, std::size_t most);

/// The members of an object whose keys the user chooses, without "comment".
std::vector<std::pair<std::string, JsonValue>> named_entries(const JsonValue& object, std::size_t least,
                                                             std::size_t most);

std::vector<std::string> names_of(const auto& entries) {
  return mapped(entries, [](const auto& entry) { return std::string(entry.name); });
}

}  // namespace collsim::detail
