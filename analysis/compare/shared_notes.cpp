#include "analysis/compare/shared_notes.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace collsim::detail {

void SharedNotes::add(const std::string& file, const Notes& notes) {
  const auto target = [&](const std::string& text) -> Notes& {
    if (!text.starts_with(file + ":")) return general_;
    Kind& kind = by_code_[std::string(notes.code_of(text))];
    kind.files.insert(file);
    return kind.notes;
  };
  for (const std::string& text : notes.warnings) target(text).warn(notes.code_of(text), text);
  for (const std::string& text : notes.assumptions) target(text).assume(notes.code_of(text), text);
}

Notes SharedNotes::each_once() const {
  Notes all = general_;
  for (const auto& [code, kind] : by_code_) {
    constexpr std::size_t kMostOfOneLog = 8;
    const std::size_t texts = kind.notes.warnings.size() + kind.notes.assumptions.size();
    const bool one_log = kind.files.size() == 1;
    if (one_log && texts <= kMostOfOneLog) {
      all.merge(kind.notes);
      continue;
    }
    const std::string rest =
        fmt::format(" (likewise in {})", one_log ? count_of(texts - 1, "more place")
                                                 : count_of(kind.files.size() - 1, "more log"));
    if (!kind.notes.warnings.empty()) all.warn(code, kind.notes.warnings.front() + rest);
    if (!kind.notes.assumptions.empty()) all.assume(code, kind.notes.assumptions.front() + rest);
  }
  return all;
}

}  // namespace collsim::detail
