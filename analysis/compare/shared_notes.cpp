#include "analysis/compare/shared_notes.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace collsim::detail {

void SharedNotes::add(const std::string& file, const Notes& notes) {
  for (const Note& note : notes.all()) {
    by_code_[note.code].files.insert(file);
    by_code_[note.code].notes.add(note);
  }
}

Notes SharedNotes::each_once() const {
  Notes all;
  for (const auto& [code, kind] : by_code_) {
    constexpr std::size_t kMostOfOneLog = 8;
    const std::size_t texts = kind.notes.all().size();
    const bool one_log = kind.files.size() == 1;
    if (texts <= (one_log ? kMostOfOneLog : 1)) {
      all.merge(kind.notes);
      continue;
    }
    const std::string rest =
        fmt::format(" (likewise in {})", one_log ? count_of(texts - 1, "more place")
                                                 : count_of(kind.files.size() - 1, "more log"));
    const Note first = kind.notes.all().front();
    all.add({first.kind, code, first.text + rest});
  }
  return all;
}

}  // namespace collsim::detail
