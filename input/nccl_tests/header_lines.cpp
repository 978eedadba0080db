#include "input/nccl_tests/header_lines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/nccl_log/variables.hpp"
#include "input/nccl_tests/launcher/line.hpp"

namespace collsim::detail::logs {
namespace {

/// The word after `key`, where the word before `key` is none of `not_after`.
std::string_view word_after(Words words, std::string_view key,
                            std::initializer_list<std::string_view> not_after = {}) {
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    if (words[at] != key) continue;
    if (at == 0 || std::ranges::find(not_after, words[at - 1]) == not_after.end()) return words[at + 1];
  }
  return {};
}

std::optional<int> logged_int(std::string_view word, int least, int most) {
  const auto value = parse_integer(word);
  return value && *value >= least && *value <= most ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

bool line_has(std::string_view line, std::string_view part) {
  return line.find(part) != std::string_view::npos;
}

/// "NCCL_ALGO set by environment to Ring." and "NCCL_IB_HCA set to mlx5_2".
void read_variable_message(Words words, MeasuredRun& run) {
  const auto name = word_after(words, "INFO");
  if (word_after(words, name) != "set") return;
  auto value = word_after(words, "to");
  if (value.ends_with('.')) value.remove_suffix(1);
  if (!run.launch.env.contains(std::string(name))) run.decisions.inherited_variables.emplace(name);
  note_variable(fmt::format("{}={}", name, value), run.launch.env);
}

}  // namespace

bool read_settings(Words words, MeasuredRun& run) {
  const auto threads = logged_int(word_after(words, "nThread"), 1, kMaxGpusPerNode);
  const auto gpus = logged_int(word_after(words, "nGpus"), 1, kMaxGpusPerNode);
  if (!threads || !gpus) return false;
  constexpr int kAny = std::numeric_limits<int>::max();
  LoggedLaunch& launch = run.launch;
  launch.threads_per_process = threads;
  launch.gpus_per_thread = gpus;
  launch.iterations = logged_int(word_after(words, "iters:", {"warmup", "agg"}), 1, kAny);
  if (const auto check = logged_int(word_after(words, "validation:"), 0, kAny)) launch.check = *check > 0;
  if (const auto graph = logged_int(word_after(words, "graph:"), 0, kAny)) launch.cuda_graph = *graph > 0;
  if (logged_int(word_after(words.subspan(std::ranges::find(words, "agg") - words.begin()), "iters:"), 2,
                 kAny)) {
    run.notes.warn("aggregation-not-modelled", std::string(kAggregationWarning));
  }
  if (logged_int(word_after(words, "unalign:"), 1, kAny))
    run.notes.warn("flag-not-modelled", "the run's buffers are misaligned (-u), which is not modelled");
  return true;
}

std::optional<LoggedRank> read_rank(Words words) {
  const auto rank = logged_int(word_after(words, "Rank"), 0, kMaxGpus - 1);
  const auto device = logged_int(word_after(words, "device"), 0, kMaxGpusPerNode);
  const auto host = word_after(words, "on");
  if (!rank || !device || host.empty()) return std::nullopt;
  LoggedRank result{.rank = *rank,
                    .group = logged_int(word_after(words, "Group"), 0, kMaxGpus).value_or(0),
                    .host = std::string(host),
                    .device = *device};
  auto rest = std::find_if(std::ranges::find(words, "device"), words.end(),
                           [](auto word) { return word.starts_with('[') && word.ends_with(']'); });
  if (rest == words.end()) return result;
  result.bus_id = to_lower(rest->substr(1, rest->size() - 2));
  while (++rest != words.end()) result.gpu += fmt::format("{}{}", result.gpu.empty() ? "" : " ", *rest);
  return result;
}

std::string_view program_in(Words words) {
  for (const auto word : words) {
    if (const auto program = test_program_named(word); !program.empty()) return program;
  }
  return {};
}

int read_launcher(std::string_view line, LoggedLaunch& launch) {
  try {
    std::string command(line);
    // A prompt may end so.
    std::ranges::replace(command, '>', ' ');
    const LauncherLine launcher = parse_launcher_line(command);
    for (const auto& [name, value] : launcher.env)
      note_variable(fmt::format("{}={}", name, value), launch.env);
    if (launcher.processes) return launcher.processes->value;
    return std::max(launcher.nodes ? launcher.nodes->value : 0,
                    launcher.per_node ? launcher.per_node->value : 0);
  } catch (const Error&) {
    return 0;
  }
}

std::optional<std::size_t> start_of_heading(std::string_view line) {
  const auto mark = line.find('#');
  if (mark == std::string_view::npos) return std::nullopt;
  const auto text = trim(line.substr(mark + 1));
  for (const std::string_view first : {"nThread", "Collective test", "Using devices", "Rank ", "size "}) {
    if (text.starts_with(first)) return mark;
  }
  return std::nullopt;
}

std::optional<int> mode_in(Words words, std::string_view letter, std::string_view name) {
  constexpr int kMostModes = 9;
  std::optional<int> last;
  const std::string with_value = std::string(name) + "=";
  // What comes before the program is the launcher's.
  while (!words.empty() && program_in(words.first(1)).empty()) words = words.subspan(1);
  for (; !words.empty(); words = words.subspan(1)) {
    for (const std::string_view flag : {letter, std::string_view(with_value)}) {
      if (words[0].starts_with(flag)) last = logged_int(words[0].substr(flag.size()), 0, kMostModes);
    }
    if (words.size() > 1 && (words[0] == letter || words[0] == name))
      last = logged_int(words[1], 0, kMostModes);
  }
  return last;
}

std::optional<Registration> registration_in(Words words) {
  const auto mode = mode_in(words, "-R", "--local_register");
  if (!mode || *mode > static_cast<int>(Registration::Symmetric)) return std::nullopt;
  return static_cast<Registration>(*mode);
}

void read_nccl_message(std::string_view line, Words words, MeasuredRun& run) {
  if (line_has(line, "NCCL version")) {
    const auto parts = split(word_after(words, "version"), '.');
    if (parts.size() >= 2 && parts[0] == "2") {
      if (const auto minor = logged_int(parts[1], 0, 99)) run.launch.nccl = NcclVersion{2, *minor};
    }
  }
  read_variable_message(words, run);
  run.decisions.read(line);
  if (line_has(line, "Using network ")) run.network.sockets = word_after(words, "network") == "Socket";
  if (line_has(line, "via NET/")) {
    run.network.sockets = line_has(line, "via NET/Socket");
    run.network.gdr = run.network.gdr.value_or(false) || line_has(line, "GDRDMA");
  }
}

}  // namespace collsim::detail::logs
