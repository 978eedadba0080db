#include "input/text/output_prefix.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kLongestOutputLabel = 160;

bool is_label_digit(char letter) { return letter >= '0' && letter <= '9'; }

}  // namespace

bool remove_mpirun_tags(std::string& line) {
  bool inside_line = false;
  bool text_seen = false;
  std::string kept;
  std::string_view rest = line;
  for (auto end = rest.find(">:"); end != std::string_view::npos; end = rest.find(">:")) {
    const auto head = rest.substr(0, end + 2);
    const auto start = head.rfind('[');
    const bool is_tag =
        start != std::string_view::npos && (head.ends_with("<stdout>:") || head.ends_with("<stderr>:"));
    const auto text = is_tag ? head.substr(0, start) : head;
    kept += text;
    rest.remove_prefix(head.size());
    text_seen = text_seen || !trim(text).empty();
    inside_line = inside_line || (is_tag && text_seen);
  }
  line = kept.append(rest);
  return inside_line;
}

void remove_colours(std::string& line) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '\x1b' && line[at + 1] == '[') {
      at = std::min(line.find_first_not_of("0123456789;", at + 2), line.size());
    } else {
      line[kept++] = line[at];
    }
  }
  line.resize(kept);
}

void replace_no_break_spaces(std::string& line) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool no_break = line[at] == '\xC2' && line[at + 1] == '\xA0';
    line[kept++] = no_break ? ' ' : line[at];
    if (no_break) ++at;
  }
  line.resize(kept);
}

void OutputPrefix::learn(std::string_view text) {
  const auto label = trim(text);
  if (label.size() > kLongestOutputLabel || label.find_first_of(":]>)=") == std::string_view::npos) return;
  label_ = label;
  blank_follows_ = text.ends_with(' ');
}

void OutputPrefix::remove_between_columns(std::string& line) const { remove(line, false); }

void OutputPrefix::remove_everywhere(std::string& line) const {
  // "0:" is also part of a PCI address.
  constexpr std::size_t kShortestDistinctNumber = 12;
  remove(line, !label_.empty() && (!is_label_digit(label_[0]) || label_.size() >= kShortestDistinctNumber));
}

bool OutputPrefix::starts(std::string_view text) const {
  return std::ranges::equal(label_, text.substr(0, label_.size()), [](char a, char b) {
    return a == b || (is_label_digit(a) && is_label_digit(b));
  });
}

void OutputPrefix::remove(std::string& line, bool inside_words) const {
  if (label_.empty()) return;
  std::string kept;
  std::string_view rest = trim(line);
  if (starts(rest)) rest.remove_prefix(label_.size());
  while (!rest.empty()) {
    if (starts(rest)) {
      const auto after = rest.substr(label_.size());
      const bool at_blank = trim(after.substr(0, 1)).empty();
      if (at_blank || inside_words) {
        rest = after.substr(inside_words && blank_follows_ && after.starts_with(' ') ? 1 : 0);
        continue;
      }
    }
    kept += rest.front();
    rest.remove_prefix(1);
  }
  line = std::move(kept);
}

}  // namespace collsim::detail
