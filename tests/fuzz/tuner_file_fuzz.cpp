// Seeds: tests/data/tuner
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string>

extern "C" {
#include "tuner/rules.h"
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string text(data, data + size);
  std::FILE* file = fmemopen(text.data(), text.size(), "r");
  assert(file != nullptr);
  static Rules kept;
  RulesError error{};
  if (read_rules(file, 2, 16, &kept, &error)) {
    for (const Rule& rule : std::span(kept.rules, kept.count)) {
      // They index NCCL's table of costs.
      assert(rule.algorithm >= 0 && rule.algorithm < 7 && rule.protocol >= 0 && rule.protocol < 3);
      assert(rule.channels >= 0 && rule.min_bytes >= 0 && rule.min_bytes <= rule.max_bytes);
    }
  } else {
    assert(error.line > 0 && error.cause[0] != '\0');
  }
  return std::fclose(file);
}
