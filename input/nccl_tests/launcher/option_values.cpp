#include "input/nccl_tests/launcher/option_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/nccl_tests/launcher/hosts.hpp"
#include "input/nccl_tests/launcher/shell_words.hpp"
#include "input/text/host_list.hpp"
#include "input/text/scan.hpp"
#include "spec/limits.hpp"
#include "spec/variables.hpp"

namespace collsim::detail::launch {
namespace {

bool is_unexpanded(std::string_view text) { return text.find_first_of("$`") != std::string_view::npos; }

/// Slurm splits at each comma outside quotes, which it then drops.
std::vector<std::string> exported_entries(std::string_view list) {
  std::vector<std::string> entries(1);
  bool in_quotes = false;
  for (const char letter : list) {
    if (letter == '"' || letter == '\'') {
      in_quotes = !in_quotes;
    } else if (letter == ',' && !in_quotes) {
      entries.emplace_back();
    } else {
      entries.back() += letter;
    }
  }
  return entries;
}

/// Its functions throw Error with the cause alone.
class OptionValue {
 public:
  OptionValue(const std::string& option, LauncherLine& line) : option_(option), line_(line) {}

  void apply(Role role, std::string_view value) {
    switch (role) {
      case Role::Processes: line_.processes = count(value); break;
      case Role::Nodes: line_.nodes = node_count(value); break;
      case Role::PerNode: line_.per_node = count(value); break;
      case Role::OnePerNode: line_.per_node = count("1"); break;
      case Role::PerSocket: line_.per_socket = count(value); break;
      case Role::PerNumaDomain: line_.per_numa_domain = count(value); break;
      case Role::PerGpu: line_.per_gpu = count(value); break;
      case Role::Gpus: line_.gpus = gpu_count(value); break;
      case Role::GpusPerNode: line_.gpus_per_node = gpu_count(value); break;
      case Role::GpusPerProcess: line_.gpus_per_process = gpu_count(value); break;
      case Role::ResourcesPerNode: take_gpus_among(value, line_.gpus_per_node); break;
      case Role::ResourcesPerProcess: take_gpus_among(value, line_.gpus_per_process); break;
      case Role::GpuBinding: bind_gpus(value); break;
      case Role::Segment: line_.segment = count(value); break;
      case Role::ByCores: line_.by_cores = option_; break;
      case Role::ByNode: line_.dealt = count("1"); break;
      case Role::MapBy: map_by(to_lower(value)); break;
      case Role::PerResource: map_by("ppr:" + to_lower(value)); break;
      case Role::RankBy: rank_by(to_lower(value)); break;
      case Role::Distribution: distribute(to_lower(value)); break;
      case Role::Hosts: take_hosts(value); break;
      case Role::HostFile: line_.host_file = {std::string(value), option_}; break;
      case Role::ExcludedHosts: exclude_hosts(value); break;
      case Role::Variable: set_variable(value, line_); break;
      case Role::Export: export_variables(exported_entries(value)); break;
      case Role::OnlyVariables: keep_only(exported_entries(value)); break;
      case Role::VariableList:
        for (const std::string_view entry : split(value, ';')) set_variable(entry, line_);
        break;
      case Role::Refused: refuse("it");
      case Role::None:
      case Role::Parameter:
      case Role::Command: break;
    }
  }

 private:
  [[noreturn]] static void refuse(const std::string& what) {
    throw Error(
        fmt::format("{} shapes the job in a way that is not read; leave it out, and describe the job "
                    "with --nodes or --hosts, --ppn, --devices and --env",
                    what));
  }

  [[nodiscard]] Stated<int> count(std::string_view value) const { return {launcher_count(value), option_}; }

  [[nodiscard]] Stated<int> node_count(std::string_view value) const {
    const auto ends = split(value, '-');
    if (ends.size() == 2 && ends[0] != ends[1])
      throw Error(fmt::format("{} leaves the number of nodes to Slurm; give one number", quote(value)));
    return count(ends.size() == 2 ? ends[0] : value);
  }

  /// "8" or "h100:8".
  [[nodiscard]] LauncherLine::Count gpu_count(std::string_view value) const {
    if (scan::contains(value, ",")) refuse("a mix of GPU types");
    if (value == "auto") return {};
    return count(value.substr(value.rfind(':') + 1));
  }

  /// "gpu", "gpu:h100:8,nic:2" or "cpu=4,gres/gpu=1".
  void take_gpus_among(std::string_view resources, LauncherLine::Count& gpus) const {
    for (std::string_view entry : split(resources, ',')) {
      if (entry.starts_with("gres/") || entry.starts_with("gres:"))
        entry = scan::after(entry, entry.substr(0, 5));
      if (scan::until(entry, ":=") != "gpu") continue;
      const std::string_view last = entry.substr(entry.find_last_of(":=") + 1);
      if (last != "0") gpus = count(parse_integer(last) || is_unexpanded(last) ? last : "1");
    }
  }

  /// "closest", "verbose,map_gpu:0,2" or "gres/gpu:per_task:2".
  void bind_gpus(std::string_view value) {
    const auto argument_of = [&](std::string_view kind) {
      return scan::until(scan::after(value, kind), "+");
    };
    const std::string_view list = argument_of("map_gpu:");
    const std::string_view sharing = argument_of("single:");
    if (scan::contains(value, "mask") || scan::contains(value, "list:") || scan::contains(list, "*") ||
        parse_integer(sharing) > 1 || is_unexpanded(value))
      refuse(quote(value));
    if (!list.empty()) line_.bound_gpus = list;
    if (scan::contains(value, "per_task:")) line_.gpus_bound_to_process = count(argument_of("per_task:"));
    if (scan::contains(value, "closest") || !sharing.empty()) line_.bound_by_cores = option_;
  }

  /// "node", "socket:span" or "ppr:2:socket:pe=4".
  void map_by(const std::string& value) {
    const auto parts = split(value, ':');
    const bool by_file = parts[0] == "seq" || parts[0] == "rankfile";
    if (by_file || scan::contains(value, "nolocal") || is_unexpanded(parts[0])) refuse(quote(value));
    if (parts[0] == "node" || scan::contains(value, "span")) line_.dealt = count("1");
    if (parts[0] != "node" && !line_.ranks_alternate) line_.ranks_alternate = {false, option_};
    if (parts[0] != "ppr") return;
    const std::string_view resource = parts.size() > 2 ? scan::until(parts[2], ",") : "";
    if (!is_among(resource, "node socket package numa")) refuse(quote(value));
    (resource == "node"   ? line_.per_node
     : resource == "numa" ? line_.per_numa_domain
                          : line_.per_socket) = count(parts[1]);
  }

  void rank_by(const std::string& value) {
    line_.ranks_alternate = {value.starts_with("node") || scan::contains(value, "span"), option_};
  }

  /// "cyclic", "block:cyclic,pack" or "plane=4". What follows a colon is about sockets and cores.
  void distribute(const std::string& value) {
    const std::string_view over_nodes = scan::until(value, ":,=");
    if (!is_among(over_nodes, "block cyclic plane * pack nopack")) refuse(quote(value));
    if (over_nodes == "cyclic") line_.dealt = count("1");
    if (over_nodes == "plane") line_.dealt = count(scan::until(scan::after(value, "="), ":,"));
    if (scan::contains(value, "pack") && !scan::contains(value, "nopack")) line_.packed_by = option_;
  }

  void take_hosts(std::string_view list) {
    if (is_unexpanded(list) || scan::contains(list, "/")) {
      line_.host_file = {std::string(list), option_};
      return;
    }
    // Open MPI adds up repeated options.
    if (!line_.hosts || line_.hosts->option != option_ || line_.kind == LauncherKind::Slurm)
      line_.hosts = {{}, option_};
    const std::size_t before = line_.hosts->value.size();
    add_listed_hosts(list, line_.hosts->value);
    count_names(line_.hosts->value.size() - before);
  }

  void exclude_hosts(std::string_view list) {
    if (is_unexpanded(list) || scan::contains(list, "/")) return warn_unread(list, line_);
    line_.excluded_hosts = expand_host_list(list, kMaxGpus);
    count_names(line_.excluded_hosts.size());
  }

  void count_names(std::size_t names) {
    line_.names_listed += names;
    if (line_.names_listed > kMaxGpus)
      throw Error(fmt::format("the line lists more than the limit of {} hosts", kMaxGpus));
  }

  void keep_only(const std::vector<std::string>& entries) {
    std::set<std::string_view> names;
    for (const std::string& entry : entries) names.insert(scan::until(entry, "="));
    std::erase_if(line_.shell_env, [&](const auto& variable) { return !names.contains(variable.first); });
    for (const std::string& entry : entries) set_variable(entry, line_);
  }

  void export_variables(const std::vector<std::string>& entries) {
    for (std::size_t i = 1; i < entries.size(); ++i) {
      const std::string& before = entries[i - 1];
      // A variable's name has capitals only, unlike the rest of a list such as mlx5_0,mlx5_1.
      if (!is_job_variable(scan::until(before, "="))) continue;
      const bool is_name = entries[i] == to_upper(entries[i]) && !parse_integer(entries[i]);
      if (!is_assignment(before) || is_assignment(entries[i]) || is_name) continue;
      line_.notes.warn(
          "export-cut-at-comma",
          fmt::format("{} ends a value at a comma, so the job gets {} without {}; set the variable "
                      "before the command instead",
                      option_, quote(before), quote(entries[i])));
    }
    if (std::ranges::none_of(entries, [](const std::string& entry) { return to_upper(entry) == "ALL"; }))
      return keep_only(entries);
    // With ALL, the caller's values come first.
    for (const std::string& entry : entries) {
      if (!line_.shell_env.contains(std::string(scan::until(entry, "=")))) set_variable(entry, line_);
    }
  }

  const std::string& option_;
  LauncherLine& line_;
};

}  // namespace

void apply_option(Role role, const std::string& option, std::string_view value, LauncherLine& line) {
  try {
    OptionValue(option, line).apply(role, value);
  } catch (const Error& error) {
    throw Error(option, error.what());
  }
}

std::string_view name_in_container(std::string_view name) {
  const bool has_prefix = name.starts_with("APPTAINERENV_") || name.starts_with("SINGULARITYENV_");
  return has_prefix ? scan::after(name, "_") : name;
}

bool is_job_variable(std::string_view name) { return steers_job(name_in_container(name)); }

void set_variable(std::string_view text, LauncherLine& line) {
  const std::string name(scan::until(text, "="));
  if (!is_assignment(name + "=") || !is_job_variable(name)) return;
  constexpr std::size_t kMostVariables = 512;
  if (line.env.size() + line.shell_env.size() > kMostVariables)
    throw Error(fmt::format("the line sets more than the limit of {} of NCCL's variables", kMostVariables));
  const std::string_view value = scan::after(text, "=");
  if (name.size() == text.size() || value == "$" + name || value == "${" + name + "}") {
    if (!line.shell_env.contains(name)) line.env.try_emplace(name);
  } else if (value.empty()) {
    line.env.erase(name);
    line.shell_env.erase(name);
  } else {
    line.env[name] = is_unexpanded(value) ? "" : value;
  }
}

void warn_unread(std::string_view word, LauncherLine& line) {
  constexpr std::size_t kMostWarnings = 16;
  if (line.notes.warnings.size() >= kMostWarnings) return;
  line.notes.warn("launcher-word-unread",
                  fmt::format("{} on the launcher's line is not understood, and is taken to change nothing",
                              quote(word)));
}

}  // namespace collsim::detail::launch
