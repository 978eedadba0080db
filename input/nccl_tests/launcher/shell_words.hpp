#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace collsim::detail::launch {

struct ShellWord {
  enum class Kind {
    Plain,
    /// A pipe, a semicolon, a line's end or the like, which ends a command.
    Separator,
    /// The end of a command line that was one word of another.
    End,
  };
  std::string text;
  Kind kind = Kind::Plain;
};

/// Splits as a shell does, but expands nothing. Comments and redirections are dropped, and a script's
/// #SBATCH becomes the command sbatch. #PBS and #BSUB stay, as commands of those names.
std::vector<ShellWord> shell_words(std::string_view line);

/// The reverse, for one word.
std::string shell_spelling(const ShellWord& word);

/// "mpirun" for "/usr/bin/mpirun".
std::string_view command_name(std::string_view word);

/// Whether the word is NAME=VALUE.
bool is_assignment(std::string_view word);

/// Whether `word` is one of `names`, which blanks separate.
bool is_among(std::string_view word, std::string_view names);

}  // namespace collsim::detail::launch
