#include "input/nccl_tests/launcher_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/text/host_list.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, word) != names.end();
}

std::string_view command_name(std::string_view word) { return word.substr(word.find_last_of('/') + 1); }

/// Distributions add a suffix, as in mpiexec.hydra.
bool is_launcher(std::string_view word) {
  const auto name = command_name(word);
  return is_among(name,
                  {"mpirun", "mpiexec", "orterun", "prterun", "srun", "salloc", "aprun", "mpiexec.hydra",
                   "mpirun.openmpi", "mpiexec.openmpi", "mpirun.mpich", "mpiexec.mpich"});
}

bool is_assignment(std::string_view word) {
  const auto end = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  return end > 0 && end != std::string_view::npos && word[end] == '=';
}

bool names_test_program(std::string_view word) {
  return !is_assignment(word) && !test_program_named(word).empty();
}

/// Splits as a shell does, but expands nothing.
std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> found(1);
  char open_quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == '\\' && open_quote != '\'' && at + 1 < line.size()) {
      if (std::isspace(static_cast<unsigned char>(line[at + 1])) == 0) found.back() += line[++at];
    } else if (open_quote != 0 ? letter == open_quote : letter == '"' || letter == '\'') {
      open_quote = open_quote != 0 ? '\0' : letter;
    } else if (open_quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      found.emplace_back();
    } else {
      found.back() += letter;
    }
  }
  std::erase(found, "");
  return found;
}

std::string shell_escaped(std::string_view word) {
  std::string escaped = "\"";
  for (const char letter : word) escaped.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
  return escaped + '"';
}

/// Opens an argument that holds a whole command, as that of `bash -c` does. Its redirections are dropped.
std::vector<std::string> with_commands_opened(const std::vector<std::string>& arguments) {
  std::vector<std::string> opened;
  for (const std::string& argument : arguments) {
    const auto inner = shell_words(argument);
    const auto program = std::ranges::find_if(inner, names_test_program);
    // A path may hold blanks too.
    const bool is_command = inner.size() > 1 && program != inner.end() &&
                            (program + 1 != inner.end() || is_launcher(inner[0]) || is_assignment(inner[0]));
    if (!is_command) {
      opened.push_back(argument);
      continue;
    }
    opened.insert(opened.end(), inner.begin(),
                  std::find_if(program, inner.end(),
                               [](const std::string& word) { return word.find_first_of("|>&") <= 1; }));
  }
  return opened;
}

class LauncherParser {
 public:
  explicit LauncherParser(std::string_view line) : words_(shell_words(line)) {}

  LauncherLine parse() {
    for (at_ = 0; at_ < words_.size(); ++at_) {
      const std::string& word = words_[at_];
      if (is_launcher(word)) {
        launcher_ = command_name(word);
      } else if (is_among(command_name(word),
                          {"numactl", "taskset", "bash", "sh", "singularity", "apptainer", "nsys"})) {
        // The options that follow are this wrapper's.
        launcher_ = {};
      } else if (is_assignment(word)) {
        take_variable(word);
      } else if (word.starts_with('-') && !launcher_.empty()) {
        read_option(word);
      }
    }
    place_on_hosts();
    std::erase_if(line_.inherited, [&](const std::string& name) { return line_.env.contains(name); });
    return std::move(line_);
  }

 private:
  [[nodiscard]] bool is_slurm() const { return launcher_ == "srun" || launcher_ == "salloc"; }

  void read_option(std::string_view word) {
    // Slurm's short options may touch their values, and MPI's long ones may have one dash.
    const bool touches = is_slurm() && word.size() > 2 && word[1] != '-';
    const auto end = touches ? 2 : std::min(word.find('='), word.size());
    option_ = word.substr(0, end);
    const bool has_value = end < word.size();
    const std::string_view next = at_ + 1 < words_.size() ? std::string_view(words_[at_ + 1]) : "";
    const auto value = has_value ? word.substr(touches ? end : end + 1) : next;
    const auto name = option_.substr(std::min(option_.find_first_not_of('-'), option_.size()));
    if (is_slurm()) return read_slurm_option(name, value);
    read_mpi_option(name, value);
  }

  void read_slurm_option(std::string_view name, std::string_view value) {
    if (is_among(name, {"n", "ntasks"})) line_.processes = count(value);
    if (is_among(name, {"N", "nodes"})) line_.nodes = count(value.substr(0, value.find('-')));
    if (is_among(name, {"ntasks-per-node", "tasks-per-node"})) line_.processes_per_node = count(value);
    if (is_among(name, {"m", "distribution"})) line_.round_robin = value.starts_with("cyclic");
    if (is_among(name, {"w", "nodelist"})) take_slurm_hosts(value);
    if (name == "export") take_exports(value);
  }

  void read_mpi_option(std::string_view name, std::string_view value) {
    if (is_among(name, {"n", "np", "c"})) line_.processes = count(value);
    if (is_among(name, {"N", "npernode", "ppn", "perhost"})) line_.processes_per_node = count(value);
    if (name == "pernode") line_.processes_per_node = 1;
    if (is_among(name, {"H", "host", "hosts"})) take_hosts(value);
    if (name == "bynode") line_.round_robin = true;
    if (name == "map-by") {
      const auto parts = split(value, ':');
      line_.round_robin = parts[0] == "node";
      if (parts.size() > 2 && parts[0] == "ppr" && parts[2] == "node")
        line_.processes_per_node = count(parts[1]);
    }
    if (name == "x") take_variable(value);
    if (is_among(name, {"genv", "env"})) {
      const bool apart = !is_assignment(value) && at_ + 2 < words_.size();
      take_variable(apart ? fmt::format("{}={}", value, words_[at_ + 2]) : std::string(value));
    }
  }

  [[nodiscard]] int count(std::string_view value) const {
    const auto number = parse_integer(value);
    if (number >= 1 && number <= kMaxGpus) return static_cast<int>(*number);
    throw Error(fmt::format("{} {}", launcher_, option_),
                fmt::format("expected a whole number from 1 to {}, not {}", kMaxGpus, quote(value)));
  }

  /// "a,gpu[01-04,07]", but not a file or a shell's variable. Slurm ranks its hosts in its own order.
  void take_slurm_hosts(std::string_view list) {
    if (list.find_first_of("/$") != std::string_view::npos) return;
    try {
      line_.hosts = expand_host_list(list, kMaxGpus);
    } catch (const Error& error) {
      throw Error(fmt::format("{} {}", launcher_, option_), error.what());
    }
    std::ranges::sort(line_.hosts, natural_less);
  }

  /// "a:8,b:8"; a host that is named again has more slots.
  void take_hosts(std::string_view list) {
    if (list.find('$') != std::string_view::npos) return;
    for (const auto entry : split(list, ',')) {
      const auto parts = split(entry, ':');
      if (parts[0].empty()) continue;
      if (!slots_.contains(parts[0])) line_.hosts.emplace_back(parts[0]);
      int& slots = slots_[parts[0]];
      slots = std::min(kMaxGpus, slots + (parts.size() > 1 ? count(parts.back()) : 1));
    }
  }

  void place_on_hosts() {
    if (!line_.nodes && slots_.empty() && !line_.hosts.empty()) line_.nodes = line_.hosts.size();
    if (slots_.empty()) return;
    const int slots = slots_.begin()->second;
    const int hosts = static_cast<int>(slots_.size());
    const bool equal = std::ranges::all_of(slots_, [&](const auto& host) { return host.second == slots; });
    if (!line_.processes_per_node && !equal) {
      throw Error("the launcher",
                  "its hosts have different numbers of slots; only equal ones can be simulated");
    }
    const bool fills_slots =
        slots > 1 && !line_.round_robin && line_.processes <= std::int64_t{slots} * hosts;
    if (!line_.processes_per_node && (fills_slots || !line_.processes)) line_.processes_per_node = slots;
    // Hosts that the processes do not reach stay idle.
    if (!line_.processes || !line_.processes_per_node)
      line_.nodes = std::min(hosts, line_.processes.value_or(hosts));
  }

  /// "ALL,A=1,NCCL_IB_HCA=mlx5_0,mlx5_1".
  void take_exports(std::string_view list) {
    std::vector<std::string> entries;
    for (const auto piece : split(list, ',')) {
      const bool is_name = !piece.empty() && std::isupper(static_cast<unsigned char>(piece[0])) != 0 &&
                           (is_assignment(piece) || piece == "ALL" || piece.starts_with("NCCL_"));
      if (is_name || entries.empty()) {
        entries.emplace_back(piece);
      } else {
        entries.back().append(",").append(piece);
      }
    }
    for (const std::string& entry : entries) take_variable(entry);
  }

  void take_variable(std::string_view text) {
    const std::string name(text.substr(0, text.find('=')));
    if (!is_assignment(name + "=") || (!name.starts_with("NCCL_") && name != "CUDA_VISIBLE_DEVICES")) return;
    if (name.size() == text.size() || text.find('$') != std::string_view::npos) {
      line_.inherited.push_back(name);
    } else if (name.size() + 1 < text.size()) {
      line_.env[name] = text.substr(name.size() + 1);
    }
  }

  std::vector<std::string> words_;
  std::size_t at_ = 0;
  std::string_view launcher_;
  std::string_view option_;
  std::map<std::string_view, int> slots_;
  LauncherLine line_;
};

}  // namespace

std::string_view test_program_named(std::string_view word) {
  word = command_name(word);
  if (word.ends_with("_perf_mpi")) word.remove_suffix(4);
  return word.ends_with("_perf") ? word : std::string_view();
}

LauncherLine parse_launcher_line(std::string_view line) { return LauncherParser(line).parse(); }

std::vector<std::string> fold_launcher_line(const std::vector<std::string>& arguments,
                                            const std::string& option) {
  std::vector<std::string> all = with_commands_opened(arguments);
  auto first = all.begin();
  for (; first != all.end(); ++first) {
    const bool is_value = first != all.begin() && (first - 1)->starts_with("--") &&
                          !is_among(*(first - 1), {"--", "--sharp", "--no-sharp"}) &&
                          (first - 1)->find('=') == std::string::npos;
    if (!is_value && (is_launcher(*first) || is_assignment(*first) || *first == "env")) break;
  }
  // A job's name or a folder may end as the program does; the program's own flags follow it.
  const auto last = std::find_if(all.rbegin(), std::make_reverse_iterator(first), names_test_program);
  if (last.base() == first) {
    const auto launcher = std::find_if(first, all.end(), is_launcher);
    if (launcher == all.end()) return all;
    throw Error(*launcher, "no nccl-tests program follows it; keep that, such as ./build/all_reduce_perf");
  }
  const auto program = last.base() - 1;
  std::vector<std::string> folded(all.begin(), first);
  std::erase(folded, "--");
  std::string line;
  for (auto word = first; word != program; ++word) line += shell_escaped(*word) + " ";
  folded.insert(folded.end(), {option, line});
  folded.insert(folded.end(), program, all.end());
  return folded;
}

}  // namespace collsim::detail
