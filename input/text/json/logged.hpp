// Members of the JSON that tools write, where one that is absent or garbled is no error.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "core/text.hpp"

namespace collsim::detail {

using LogJson = nlohmann::json;

inline const LogJson& logged_member(const LogJson& object, const char* key) {
  static const LogJson absent;
  return object.contains(key) ? object[key] : absent;
}

inline std::string logged_text(const LogJson& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

/// nccl-tests writes some numbers as strings, and so do log collectors.
inline std::optional<double> logged_real(const LogJson& object, const char* key) {
  const LogJson& value = logged_member(object, key);
  return value.is_number() ? value.get<double>() : parse_number(logged_text(value));
}

}  // namespace collsim::detail
