#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace collsim {

/// What a result must tell its reader: what is not modelled, and what was taken for granted.
struct Notes {
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;

  void warn(const std::string& text) { add_once(warnings, text); }
  void assume(const std::string& text) { add_once(assumptions, text); }
  void merge(const Notes& other) {
    for (const auto& text : other.warnings) warn(text);
    for (const auto& text : other.assumptions) assume(text);
  }

 private:
  static void add_once(std::vector<std::string>& list, const std::string& text) {
    if (std::find(list.begin(), list.end(), text) == list.end()) list.push_back(text);
  }
};

}  // namespace collsim
