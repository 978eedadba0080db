#include "input/nccl_tests/launcher/shell_words.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "core/text.hpp"
#include "input/text/output_prefix.hpp"
#include "input/text/scan.hpp"

namespace collsim::detail::launch {
namespace {

class ShellSplitter {
 public:
  explicit ShellSplitter(std::string_view line) : line_(line) { replace_no_break_spaces(line_); }

  std::vector<ShellWord> split() && {
    if (starts_with_root_prompt()) at_ = line_.find('#') + 1;
    for (; at_ < line_.size(); ++at_) {
      const char letter = line_[at_];
      if (letter == '\\' && quote_ != '\'') {
        take_escaped();
      } else if (quote_ != 0 ? letter == quote_ : letter == '"' || letter == '\'') {
        quote_ = quote_ != 0 ? '\0' : letter;
        if (!word_) word_.emplace();
      } else if (quote_ != 0) {
        add(letter);
      } else {
        take_unquoted(letter);
      }
    }
    end_word();
    return std::move(words_);
  }

 private:
  static bool is_blank(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

  /// A comment is not the only line, and is not continued.
  [[nodiscard]] bool starts_with_root_prompt() const {
    const std::string_view text = trim(line_);
    const std::string_view first = scan::until(text, "\n");
    return text.starts_with("# ") && (first == text || trim(first).ends_with('\\'));
  }

  void add(char letter) {
    (word_ ? *word_ : word_.emplace()) += letter;
    is_continued_ = false;
  }

  void end_word() {
    if (!word_) return;
    if (!is_redirected_) words_.push_back({std::move(*word_)});
    is_redirected_ = false;
    word_.reset();
  }

  /// Before a blank it continued a line, whose end a paste may have turned into that blank.
  void take_escaped() {
    if (at_ + 1 < line_.size() && !is_blank(line_[at_ + 1])) return add(line_[++at_]);
    is_continued_ = true;
  }

  /// No command starts as an option or a number does, so such a line was wrapped.
  void take_line_end() {
    end_word();
    at_ = std::min(line_.find_first_not_of(" \t\r\n", at_), line_.size()) - 1;
    const auto next = static_cast<unsigned char>(line_[at_ + 1]);
    if (!is_continued_ && next != '-' && std::isdigit(next) == 0)
      words_.push_back({"\n", ShellWord::Kind::Separator});
    is_continued_ = false;
  }

  /// Batch systems read their options from comments.
  void take_comment() {
    const std::string_view first = scan::until(std::string_view(line_).substr(at_), " \t\n");
    if (is_among(first, "#SBATCH #PBS #BSUB")) {
      words_.push_back({first == "#SBATCH" ? "sbatch" : std::string(first)});
      at_ += first.size() - 1;
    } else {
      at_ = std::min(line_.find('\n', at_), line_.size()) - 1;
    }
  }

  void take_unquoted(char letter) {
    // What a substitution holds is no part of this command.
    if (letter == '`') in_backquotes_ = !in_backquotes_;
    if (letter == '(' && (open_brackets_ > 0 || (word_ && word_->ends_with('$')))) ++open_brackets_;
    if (open_brackets_ > 0 || in_backquotes_) {
      if (letter == ')' && open_brackets_ > 0) --open_brackets_;
      return add(letter);
    }
    if (letter == '\n') {
      take_line_end();
    } else if (letter == '#' && !word_) {
      take_comment();
    } else if (letter == '>' || letter == '<' || (letter == '&' && line_[at_ + 1] == '>')) {
      if (word_ && word_->size() == 1 && parse_integer(*word_)) word_.reset();
      end_word();
      is_redirected_ = true;
      if (line_[at_ + 1] == '&') ++at_;
    } else if (letter == '|' || letter == '&' || letter == ';') {
      end_word();
      words_.push_back({";", ShellWord::Kind::Separator});
    } else {
      is_blank(letter) ? end_word() : add(letter);
    }
  }

  std::string line_;
  std::size_t at_ = 0;
  char quote_ = 0;
  int open_brackets_ = 0;
  bool in_backquotes_ = false;
  /// Only blanks have followed a backslash.
  bool is_continued_ = false;
  /// The next word names a file or a descriptor.
  bool is_redirected_ = false;
  std::optional<std::string> word_;
  std::vector<ShellWord> words_;
};

}  // namespace

std::vector<ShellWord> shell_words(std::string_view line) { return ShellSplitter(line).split(); }

std::string shell_spelling(const ShellWord& word) {
  if (word.kind != ShellWord::Kind::Plain) return word.text;
  std::string escaped = "\"";
  for (const char letter : word.text) escaped.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
  return escaped + '"';
}

std::string_view command_name(std::string_view word) { return word.substr(word.find_last_of('/') + 1); }

bool is_assignment(std::string_view word) {
  const std::string_view name = scan::until(word, "=");
  const auto fits = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && name.size() < word.size() && std::ranges::all_of(name, fits);
}

bool is_among(std::string_view word, std::string_view names) {
  return std::ranges::count(words(names), word) > 0;
}

}  // namespace collsim::detail::launch
