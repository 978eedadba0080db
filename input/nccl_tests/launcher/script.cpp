#include "input/nccl_tests/launcher/script.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <span>

#include "core/error.hpp"
#include "input/nccl_tests/launcher/commands.hpp"
#include "input/nccl_tests/launcher/option_values.hpp"
#include "input/text/scan.hpp"

namespace collsim::detail::launch {
namespace {

using ShellCommand = std::span<const ShellWord>;

bool has_word(ShellCommand command, const auto& test) {
  return std::ranges::any_of(command, test, &ShellWord::text);
}

/// Without a prompt such as "[me@login ~]$", and the keywords that open a block.
ShellCommand without_lead_in(ShellCommand command) {
  constexpr std::size_t kLongestPrompt = 3;
  const ShellCommand start = command.first(std::min(command.size(), kLongestPrompt));
  const auto prompt = std::ranges::find_if(start, [](const ShellWord& word) {
    return !is_assignment(word.text) && (word.text.ends_with('$') || word.text.ends_with('#'));
  });
  if (prompt != start.end()) command = command.subspan(prompt - start.begin() + 1);
  while (!command.empty() && is_among(command[0].text, "then else do { +")) command = command.subspan(1);
  return command;
}

bool only_assigns(ShellCommand command) {
  return std::ranges::all_of(command, is_assignment, &ShellWord::text);
}

bool allocates(ShellCommand command) {
  return has_word(command, [](std::string_view word) { return is_among(word, "salloc sbatch --pty"); });
}

bool launches(ShellCommand command) {
  return has_word(command, [](std::string_view word) {
    return launcher_named(word) != LauncherKind::None || is_unread_launcher(word);
  });
}

/// The program may be inside a quoted command.
bool runs_test(ShellCommand command) {
  if (only_assigns(command) ||
      is_among(command[0].text, "export cd echo printf ls ldd which make mkdir if [ #PBS #BSUB"))
    return false;
  const bool is_directive = command[0].text == "sbatch" && !has_word(command, [](std::string_view word) {
                              return word.starts_with("--wrap");
                            });
  return !is_directive && has_word(command, [](std::string_view word) {
    return has_word(shell_words(word), names_test_program);
  });
}

/// The commands before the test's own.
class ScriptPreamble {
 public:
  void read(ShellCommand command) {
    if (command.empty()) return;
    const std::string& verb = command[0].text;
    if (is_among(verb, "if case")) ++open_conditions_;
    if (is_among(verb, "fi esac")) --open_conditions_;
    if (verb.starts_with('#')) keep(command.first(1));
    if (verb == "set" && command.size() > 1) exports_all_ = exports_all_ || command[1].text == "-a";
    if (is_among(verb, "export unset") || only_assigns(command)) {
      for (const ShellWord& word : command) change_variable(verb, word.text);
    } else if (allocates(command) && verb != "echo") {
      keep(command);
    }
  }

  /// `run` is the rest of the script.
  std::vector<ShellWord> finish(ShellCommand run) && {
    for (const ShellWord& word : run) {
      // A launcher passes a variable on by its value, as in -x NCCL_ALGO=$NCCL_ALGO.
      const std::string_view used = scan::after(word.text, "$");
      exported_.emplace(used.starts_with('{') ? scan::until(used.substr(1), "}") : used);
    }
    for (const auto& [name, value] : values_) {
      if (exported_.contains(name)) {
        kept_.push_back({std::string(name).append("=").append(value)});
      } else if (is_job_variable(name)) {
        throw Error(
            name,
            "the script sets it without `export`, so the job may not get it; export it or leave it out");
      }
    }
    kept_.insert(kept_.end(), run.begin(), run.end());
    return std::move(kept_);
  }

 private:
  void keep(ShellCommand command) {
    kept_.insert(kept_.end(), command.begin(), command.end());
    kept_.push_back({";", ShellWord::Kind::Separator});
  }

  void change_variable(std::string_view verb, std::string_view word) {
    const std::string name(scan::until(word, "="));
    if (open_conditions_ > 0 && is_job_variable(name))
      throw Error(name, "the script sets it under a condition, which is not read; keep the branch that ran");
    if (is_assignment(word) || (verb == "unset" && word != verb)) values_[name] = scan::after(word, "=");
    if (exports_all_ || verb == "export" || verb == "unset") exported_.insert(name);
  }

  std::vector<ShellWord> kept_;
  std::map<std::string, std::string> values_;
  std::set<std::string> exported_;
  bool exports_all_ = false;
  int open_conditions_ = 0;
};

}  // namespace

std::vector<ShellWord> script_words(std::string_view text) {
  std::vector<ShellWord> all = shell_words(text);
  std::vector<ShellCommand> commands;
  for (auto start = all.cbegin(); start != all.cend();) {
    const auto end = std::ranges::find(start, all.cend(), ShellWord::Kind::Separator, &ShellWord::kind);
    commands.push_back(without_lead_in({start, end}));
    start = end == all.cend() ? end : end + 1;
  }
  const auto test = std::ranges::find_if(commands, runs_test);
  if (test == commands.end()) return all;
  // A paste may have lost the backslashes between a launcher and its program.
  auto first = test;
  while (!launches(*first) && first != commands.begin() && std::to_address((first - 1)->end())->text == "\n")
    --first;
  if (!launches(*first) || allocates(*first)) first = test;

  ScriptPreamble preamble;
  for (auto command = commands.begin(); command != first; ++command) preamble.read(*command);
  std::vector<ShellWord> run;
  for (auto command = first; command != test; ++command)
    run.insert(run.end(), command->begin(), command->end());
  run.insert(run.end(), all.cbegin() + (test->data() - all.data()), all.cend());
  return std::move(preamble).finish(run);
}

}  // namespace collsim::detail::launch
