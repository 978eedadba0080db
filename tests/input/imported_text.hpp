// Imports a fixture after changing its text.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using Replacements = std::vector<std::pair<std::string, std::string>>;

/// Each text to replace must be there, and is replaced everywhere.
inline std::string replaced(std::string text, const Replacements& edits) {
  for (const auto& [from, to] : edits) {
    REQUIRE(text.find(from) != std::string::npos);
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
  }
  return text;
}

inline collsim::Scenario imported(const std::string& text,
                                  const std::vector<collsim::Override>& overrides = {}) {
  ScratchFolder folder;
  return collsim::load_scenario(folder.write("saved", text), overrides);
}
