#include "input/nccl_tests/launcher/line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/nccl_tests/launcher/commands.hpp"
#include "input/nccl_tests/launcher/hosts.hpp"
#include "input/nccl_tests/launcher/option_values.hpp"
#include "input/nccl_tests/launcher/script.hpp"
#include "input/nccl_tests/launcher/wrappers.hpp"
#include "input/text/scan.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace launch {
namespace {

constexpr std::size_t kLongestLine = std::size_t{1} << 20;
/// An option that is named after one of these is not passed over.
constexpr std::string_view kSubjectsOfLayout = "node task host rank ppn slot socket numa gpus procs";

bool is_script(std::string_view word) {
  return word.starts_with("./") || word.ends_with(".sh") || word.ends_with(".py");
}

/// Whether an argument holds a whole command that runs a test, as that of `bash -c` does.
bool holds_command(std::string_view word) {
  const std::vector<ShellWord> inner = shell_words(word);
  if (inner.size() < 2) return false;
  const auto program = std::ranges::find_if(
      inner, [](const ShellWord& each) { return names_test_program(each.text) || holds_command(each.text); });
  if (program == inner.end()) return false;
  // A path may hold blanks too.
  return program + 1 != inner.end() || !names_test_program(word) ||
         std::ranges::any_of(inner, [](const ShellWord& each) {
           return is_known_command(each.text) || is_assignment(each.text) || each.text.starts_with('-');
         });
}

class LauncherParser {
 public:
  explicit LauncherParser(const std::vector<ShellWord>& words) : rest_(words.rbegin(), words.rend()) {}

  /// Returns whether it came to a test program.
  bool read_to_program() {
    bool found = false;
    while (!rest_.empty() && !found) {
      if (rest_.back().kind == ShellWord::Kind::Plain && (!in_options_ || !next().starts_with('-')) &&
          open_command())
        continue;
      found = is_program_next();
      const ShellWord::Kind kind = rest_.back().kind;
      const std::string word = take();
      if (kind == ShellWord::Kind::Separator) {
        in_options_ = false;
        command_.clear();
      } else if (kind == ShellWord::Kind::Plain && !found) {
        read_word(word);
      }
    }
    return found;
  }

  /// The words after the program, without what a shell would do with its output.
  std::vector<std::string> program_arguments() {
    std::vector<std::string> arguments;
    bool is_own = true;
    bool starts_command = false;
    for (; !rest_.empty(); rest_.pop_back()) {
      const ShellWord& word = rest_.back();
      if (word.kind != ShellWord::Kind::Plain) {
        is_own = word.kind == ShellWord::Kind::End;
      } else if (is_own) {
        if (word.text == ":") refuse_several_programs();
        arguments.push_back(word.text);
      } else if (launcher_named(word.text) != LauncherKind::None ||
                 (starts_command && names_test_program(word.text))) {
        throw Error(quote(word.text), "the line starts a second run; give one at a time");
      }
      starts_command = word.kind == ShellWord::Kind::Separator;
    }
    return arguments;
  }

  [[nodiscard]] const std::vector<ShellWord>& words_read() const { return read_; }
  [[nodiscard]] const std::string& launcher() const { return launcher_; }

  LauncherLine finish() && {
    if (launcher_ == "salloc" || launcher_ == "sbatch")
      throw Error(launcher_, "it only allocates nodes; keep the srun or mpirun that starts the processes");
    if (launcher_.empty() && !command_.empty() && !is_known_command(command_)) refuse_launcher(command_);
    leave_launcher();
    line_.env.merge(line_.shell_env);
    strip_container_prefixes(line_);
    return std::move(line_);
  }

 private:
  [[noreturn]] static void refuse_launcher(const std::string& name) {
    throw Error(
        fmt::format("{} is no launcher that is read (mpirun, mpiexec, srun, aprun); leave it out, and "
                    "give --nodes and --ppn",
                    quote(name)));
  }

  [[noreturn]] void refuse_several_programs() const {
    throw Error(launcher_ + " ... : ...",
                "a colon joins several programs or a heterogeneous job, which is not read; give one program "
                "with all the hosts and processes");
  }

  [[nodiscard]] std::string_view next() const {
    return rest_.empty() || rest_.back().kind != ShellWord::Kind::Plain ? std::string_view()
                                                                        : rest_.back().text;
  }

  std::string take() {
    read_.push_back(std::move(rest_.back()));
    rest_.pop_back();
    return read_.back().text;
  }

  bool open_command() {
    if (!holds_command(next())) return false;
    const std::vector<ShellWord> inner = script_words(next());
    rest_.back() = {"", ShellWord::Kind::End};
    rest_.insert(rest_.end(), inner.rbegin(), inner.rend());
    return true;
  }

  /// A job's name or a folder may end as the program does, but then the program still follows.
  [[nodiscard]] bool is_program_next() const {
    if (!names_test_program(next()) || command_ == "cd") return false;
    for (auto word = rest_.rbegin() + 1; word != rest_.rend(); ++word) {
      if (word->kind != ShellWord::Kind::Plain || word->text == ":") break;
      const std::string& before = (word - 1)->text;
      if (names_test_program(word->text) && before != "-J" && before != "--output_file") return false;
    }
    return true;
  }

  void read_word(const std::string& word) {
    if (word.empty()) return;
    if (word == ":") refuse_several_programs();
    if (word.starts_with("\u2013") || word.starts_with("\u2014"))
      throw Error(quote(word), "an editor has turned the option's hyphens into a dash");
    if (launcher_named(word) != LauncherKind::None) return enter_launcher(word);
    if (is_unread_launcher(word)) refuse_launcher(word);
    if (in_options_ && (word == "=" || (parse_integer(scan::after(word, ":")) && !word.starts_with('-') &&
                                        !is_assignment(word))))
      throw Error(launcher_, fmt::format("{} would be the program; is a blank too many?", quote(word)));
    if (is_assignment(word)) {
      set_variable(word, line_);
      assignments_.push_back(word);
    } else if (word.starts_with('-')) {
      in_options_ ? read_option(word) : pass_over_wrapper_option(word);
    } else if (word.starts_with('#')) {
      line_.hidden_options = word;
    } else if (in_options_ && word.starts_with('$') && !scan::contains(word, "/")) {
      line_.hidden_options = word;
      warn_unread(word, line_);
    } else if (word == "exec" && !command_.empty()) {
      // It is a container tool's verb here, and not the shell's command.
      return;
    } else if (command_.empty() || is_known_command(word) ||
               is_among(command_name(command_), "env exec nohup")) {
      leave_launcher();
      command_ = word;
    }
  }

  void pass_over_wrapper_option(const std::string& word) {
    if (read_wrapper_option(command_name(command_), word, next(), line_)) take();
    if (launcher_.empty() || is_known_command(command_) || is_script(command_) ||
        scan::contains(command_, "/"))
      return;
    const LauncherOption* option = find_option(line_.kind, name_in(word));
    if (option == nullptr || option->role == Role::None) return;
    throw Error(launcher_,
                fmt::format("{} would be the program, and {} an option of that; is a word too many?",
                            quote(command_), quote(word)));
  }

  void enter_launcher(const std::string& word) {
    const LauncherKind kind = launcher_named(word);
    const bool in_allocation = line_.kind == LauncherKind::Slurm;
    const bool runs_once = launcher_ != "srun" || (line_.processes ? line_.processes->value == 1
                                                                   : !line_.nodes || line_.nodes->value == 1);
    if (!launcher_.empty() && (!in_allocation || !runs_once))
      throw Error(launcher_, fmt::format("it would start {} several times; give one launcher", quote(word)));
    if (launcher_ == "srun") line_.processes.reset();
    if (in_allocation && kind != LauncherKind::Slurm) turn_allocation_into_slots();
    line_.kind = kind;
    launcher_ = command_name(word);
    in_options_ = true;
    command_.clear();
    for (auto& [name, value] : std::exchange(line_.env, {})) line_.shell_env[name] = std::move(value);
    // An allocation hands them on to the launcher that runs in it.
    if (launcher_ == "salloc" || launcher_ == "sbatch") return;
    for (const std::string& each : std::exchange(assignments_, {})) {
      const std::string name(scan::until(each, "="));
      if (!each.ends_with('=')) read_setting(name, scan::after(each, "="), name);
    }
  }

  /// MPI's launchers take an allocation as a list of hosts, with a slot for each of its tasks.
  void turn_allocation_into_slots() {
    std::vector<LauncherHost> hosts;
    if (line_.hosts) hosts = merged_hosts(line_.hosts->value);
    std::ranges::sort(hosts, natural_less, &LauncherHost::name);
    if (line_.nodes) hosts.resize(line_.nodes->value);
    if (hosts.empty()) return;
    const int tasks = line_.processes ? line_.processes->value : 0;
    const auto each = static_cast<int>(divide_up(tasks, std::ssize(hosts)));
    for (LauncherHost& host : hosts) host.slots = line_.per_node ? line_.per_node->value : each;
    line_.hosts = {std::move(hosts), launcher_};
    line_.processes = line_.nodes = line_.per_node = std::nullopt;
  }

  /// Slurm sets CUDA_VISIBLE_DEVICES itself in a job that asks for GPUs.
  void leave_launcher() {
    if (!std::exchange(in_options_, false) || line_.kind != LauncherKind::Slurm) return;
    if (line_.gpus || line_.gpus_per_node || line_.gpus_per_process)
      set_variable("CUDA_VISIBLE_DEVICES=", line_);
    if (!line_.bound_gpus.empty()) set_variable("CUDA_VISIBLE_DEVICES=" + line_.bound_gpus, line_);
  }

  void read_setting(std::string_view name, std::string_view value, const std::string& label) {
    apply_option(role_of_variable(line_.kind, name), label, value, line_);
  }

  static std::string_view name_in(std::string_view word) {
    word = scan::until(word, "=");
    return word.substr(std::min(word.find_first_not_of('-'), word.size()));
  }

  void read_option(std::string_view word) {
    if (word == "--") return;
    const bool is_short = !word.starts_with("--");
    const LauncherOption* whole = find_option(line_.kind, name_in(word));
    // Slurm's and aprun's short options may touch their values and each other. MPI's long ones may have one
    // dash.
    if (is_short &&
        (line_.kind == LauncherKind::Slurm || (line_.kind == LauncherKind::Alps && whole == nullptr)))
      return read_letters(word);
    if (whole == nullptr) {
      // Some of them also take a value that touches its option, as in -n16 and -xNCCL_ALGO=Ring.
      const std::string_view start =
          word.substr(0, word.find_first_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", 2));
      const LauncherOption* touched = is_short ? find_option(line_.kind, name_in(start)) : nullptr;
      if (touched == nullptr || touched->values < Values::Maybe) return pass_over_unknown(word);
      return read_values(*touched, start, word.substr(start.size()));
    }
    const bool has_value = scan::contains(word, "=");
    read_values(*whole, scan::until(word, "="),
                has_value ? std::optional(scan::after(word, "=")) : std::nullopt);
  }

  void read_letters(std::string_view word) {
    for (std::size_t at = 1; at < word.size(); ++at) {
      const LauncherOption* option = find_option(line_.kind, word.substr(at, 1));
      if (option == nullptr) return pass_over_unknown(word);
      if (option->values == Values::None) continue;
      const std::string_view touching = word.substr(at + 1);
      return read_values(*option, fmt::format("-{}", word[at]),
                         touching.empty() ? std::nullopt : std::optional(touching));
    }
  }

  void read_values(const LauncherOption& option, std::string_view spelt,
                   std::optional<std::string_view> attached) {
    const std::string label = fmt::format("{} {}", launcher_, spelt);
    const auto take_value = [&] {
      if (rest_.empty() || rest_.back().kind != ShellWord::Kind::Plain) throw Error(label, "needs a value");
      return take();
    };
    line_.kind = option.kind;
    if (option.role == Role::Command) {
      // The command is read next, and its option must not be read again with the words that are kept.
      read_.pop_back();
      if (attached) rest_.push_back({std::string(*attached)});
      return;
    }
    std::string value(attached.value_or(""));
    const bool has_value =
        option.values >= Values::One || (option.values == Values::Maybe && parse_integer(next()));
    if (!attached && has_value) value = take_value();
    if (option.values == Values::Two && !is_assignment(value)) value += "=" + take_value();
    if (option.role == Role::Parameter || option.role == Role::Variable) {
      const std::string_view name = scan::until(value, "=");
      if (is_assignment(value))
        read_setting(name, scan::after(value, "="), fmt::format("{} {}", label, name));
    }
    apply_option(option.role, label, value, line_);
  }

  /// Whether an unknown option has a value can only be told from the word after it.
  void pass_over_unknown(std::string_view word) {
    for (const std::string_view subject : words(kSubjectsOfLayout)) {
      if (!scan::contains(name_in(word), subject)) continue;
      throw Error(fmt::format("{} {}", launcher_, quote(word)),
                  "this option is not known, and may shape the job; leave it out");
    }
    warn_unread(scan::until(word, "="), line_);
    const std::string_view after = next();
    if (scan::contains(word, "=") || after.empty() || after.starts_with('-') || after == ":" ||
        is_known_command(after) || is_assignment(after) || is_program_next() || holds_command(after))
      return;
    const std::string value = take();
    if (!is_script(value) || !next().starts_with('-')) return;
    throw Error(
        fmt::format("{} {}", launcher_, quote(word)),
        fmt::format("this option is not known, so {} may be its value or the program; leave the option out",
                    quote(value)));
  }

  /// In reverse.
  std::vector<ShellWord> rest_;
  std::vector<ShellWord> read_;
  std::string launcher_;
  bool in_options_ = false;
  /// Outside a launcher's options, the command whose words these are.
  std::string command_;
  /// Those before the launcher, which may read some of them itself.
  std::vector<std::string> assignments_;
  LauncherLine line_;
};

bool starts_paste(const std::string& argument) {
  if (argument.starts_with('-') || argument.starts_with('{')) return false;
  const std::string name(scan::until(argument, "="));
  return is_known_command(argument) || (is_assignment(argument) && name == to_upper(name)) ||
         holds_command(argument);
}

void check_length(std::size_t bytes) {
  if (bytes > kLongestLine) throw Error("the launcher's line is above the limit of 1 MiB");
}

/// A whole command as the value of `option` is a paste like any other.
std::vector<std::string> without_option_before_paste(const std::vector<std::string>& arguments,
                                                     const std::string& option) {
  std::vector<std::string> kept;
  for (const std::string& argument : arguments) {
    const bool touches = argument.starts_with(option + "=");
    const bool follows = !kept.empty() && kept.back() == option;
    const std::string value = touches ? argument.substr(option.size() + 1) : argument;
    const bool is_paste = (touches || follows) && LauncherParser(script_words(value)).read_to_program();
    if (is_paste && follows) kept.pop_back();
    kept.push_back(is_paste ? value : argument);
  }
  return kept;
}

}  // namespace
}  // namespace launch

std::string_view test_program_named(std::string_view word) {
  word = launch::command_name(word);
  if (word.ends_with("_perf_mpi")) word.remove_suffix(4);
  return word.ends_with("_perf") ? word : std::string_view();
}

LauncherLine parse_launcher_line(std::string_view line) {
  launch::check_length(line.size());
  launch::LauncherParser parser(launch::script_words(line));
  parser.read_to_program();
  return std::move(parser).finish();
}

std::vector<std::string> fold_launcher_line(const std::vector<std::string>& arguments,
                                            const std::string& option,
                                            const std::vector<std::string>& switches) {
  using namespace launch;
  for (const std::string& argument : arguments) check_length(argument.size());
  std::vector<std::string> all = without_option_before_paste(arguments, option);
  auto first = all.begin();
  for (; first != all.end(); ++first) {
    const bool is_value = first != all.begin() && (first - 1)->starts_with("--") && *(first - 1) != "--" &&
                          std::ranges::count(switches, *(first - 1)) == 0 &&
                          !scan::contains(*(first - 1), "=");
    if (!is_value && starts_paste(*first)) break;
  }
  std::vector<ShellWord> pasted(all.end() - first);
  std::transform(first, all.end(), pasted.begin(),
                 [](const std::string& word) { return ShellWord{std::string(trim(word))}; });
  LauncherParser parser(pasted);
  if (!parser.read_to_program()) {
    if (parser.launcher().empty()) return all;
    throw Error(parser.launcher(),
                "no nccl-tests program follows it; keep that, such as ./build/all_reduce_perf");
  }
  std::vector<std::string> folded(all.begin(), first);
  std::erase(folded, "--");
  std::string line;
  for (const ShellWord& word : parser.words_read()) line.append(shell_spelling(word)).append(" ");
  folded.insert(folded.end(), {option, line, parser.words_read().back().text});
  for (std::string& argument : parser.program_arguments()) folded.push_back(std::move(argument));
  return folded;
}

}  // namespace collsim::detail
