#include "input/nccl_tests/launcher/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "input/nccl_tests/launcher/hosts.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"
#include "spec/numa.hpp"

namespace collsim::detail {
namespace launch {
namespace {

std::int64_t count_or_zero(const LauncherLine::Count& count) { return count ? count->value : 0; }

/// Its counts are 0 while they are unknown.
class LayoutSolver {
 public:
  LayoutSolver(const LauncherLine& line, const Scenario& system, const OwnLayout& own, Notes& notes)
      : line_(line), system_(system), own_(own), notes_(notes) {}

  LaunchLayout solve() {
    find_hosts();
    check_hidden_options();
    total_ = count_or_zero(line_.processes);
    per_node_ = own_.per_node ? *own_.per_node : stated_per_node();
    if (line_.kind == LauncherKind::Slurm) count_from_gpus();
    if (own_.per_node) {
      nodes_ = line_.nodes ? line_.nodes->value : std::ssize(hosts_);
    } else if (line_.kind == LauncherKind::Slurm) {
      place_tasks();
    } else if (!hosts_.empty()) {
      deal_to_hosts();
    }
    total_ > 0 ? divide_total() : check_open_counts();
    check_gpus();
    check_binding();
    check_segments();
    return {static_cast<int>(nodes_), static_cast<int>(per_node_), host_names(), dealt_by()};
  }

 private:
  void find_hosts() {
    if (line_.hosts) take_hosts(line_.hosts->value, line_.hosts->option);
    std::error_code ignored;
    if (line_.host_file && std::filesystem::is_regular_file(line_.host_file->value, ignored)) {
      const std::string& path = line_.host_file->value;
      take_host_file(parse_host_file(read_text_file(path), path));
    }
    // Slurm ranks its hosts in its own order.
    if (line_.kind == LauncherKind::Slurm) std::ranges::sort(hosts_, natural_less, &LauncherHost::name);
  }

  void take_hosts(std::vector<LauncherHost> listed, const std::string& option) {
    hosts_ = merged_hosts(listed);
    hosts_option_ = option;
    const auto runs_end = std::unique(listed.begin(), listed.end(),
                                      [](const auto& a, const auto& b) { return a.name == b.name; });
    returns_to_host_ = line_.kind == LauncherKind::Hydra && runs_end - listed.begin() > std::ssize(hosts_);
  }

  /// Hosts on the line choose among the file's.
  void take_host_file(std::vector<LauncherHost> listed) {
    from_file_ = true;
    if (hosts_.empty() || hosts_.front().name.empty())
      return take_hosts(std::move(listed), line_.host_file->option);
    listed = merged_hosts(listed);
    std::unordered_map<std::string_view, int> slots;
    for (const LauncherHost& host : listed) slots[host.name] = host.slots;
    for (LauncherHost& host : hosts_) {
      if (host.slots == 0 && slots.contains(host.name)) host.slots = slots.at(host.name);
    }
  }

  [[nodiscard]] bool lacks_host_file() const { return line_.host_file && hosts_.empty(); }

  void check_hidden_options() const {
    if (line_.hidden_options.empty()) return;
    const bool has_nodes = line_.nodes || own_.nodes || !hosts_.empty();
    const bool has_per_node = line_.per_node || line_.per_socket || line_.per_numa_domain || own_.per_node;
    if (line_.processes ? has_nodes || has_per_node : has_nodes && has_per_node) return;
    throw Error(line_.hidden_options, "it is not read, and may decide the layout; give --nodes and --ppn");
  }

  std::int64_t stated_per_node() {
    const LauncherLine::Count& per_part = line_.per_numa_domain ? line_.per_numa_domain : line_.per_socket;
    if (line_.per_node || !per_part) return count_or_zero(line_.per_node);
    if (line_.per_numa_domain && is_epyc(system_.node.cpu) && !system_.node.bios.numa_per_socket &&
        numa_per_socket(system_.node) == 1) {
      throw Error(
          per_part->option,
          "the system does not state its NUMA domains; give --ppn, or --set /node/bios/numa_per_socket=N");
    }
    const std::int64_t parts =
        std::ssize(system_.node.sockets) * (line_.per_numa_domain ? numa_per_socket(system_.node) : 1);
    notes_.assume(
        "processes-per-node",
        fmt::format("{}: a node has {}, as the system shows; --ppn says otherwise", per_part->option,
                    count_of(parts, line_.per_numa_domain ? "NUMA domain" : "socket")));
    return std::min<std::int64_t>(parts * per_part->value, kMaxGpus);
  }

  /// Without a count of tasks, Slurm derives one from the GPUs.
  void count_from_gpus() {
    if (total_ > 0 || line_.per_node || (!line_.per_gpu && !line_.gpus_per_process)) return;
    const auto tasks_on = [&](const LauncherLine::Count& gpus) {
      return line_.per_gpu ? count_or_zero(gpus) * line_.per_gpu->value
                           : count_or_zero(gpus) / line_.gpus_per_process->value;
    };
    total_ = std::min<std::int64_t>(tasks_on(line_.gpus), kMaxGpus);
    if (own_.per_node) return;
    per_node_ = std::min<std::int64_t>(tasks_on(line_.gpus_per_node), kMaxGpus);
    if (total_ > 0 || per_node_ > 0 || !line_.per_gpu) return;
    per_node_ = processes_that_fill_a_node();
  }

  /// Slurm spreads the tasks over the nodes, and takes a count per node as the most.
  void place_tasks() {
    nodes_ = line_.nodes ? line_.nodes->value : std::ssize(hosts_);
    if (!line_.nodes && total_ > 0 && per_node_ > 0) nodes_ = std::max(nodes_, divide_up(total_, per_node_));
    if (nodes_ == 0 && line_.gpus && line_.gpus_per_node)
      nodes_ = divide_up(line_.gpus->value, line_.gpus_per_node->value);
    const std::string& by_cores = line_.per_socket ? line_.per_socket->option : line_.by_cores;
    if (total_ == 0 && !line_.per_node && !line_.per_gpu && !by_cores.empty())
      throw Error(by_cores, "the number of tasks is left to the node's cores; add --ntasks-per-node");
    if (!line_.packed_by.empty() && total_ > 0 && total_ != nodes_ * per_node_)
      throw Error(line_.packed_by,
                  "Pack fills each node's cores first; give -N and --ntasks-per-node instead");
    if (total_ == 0 && per_node_ == 0 && (nodes_ > 0 || line_.gpus)) {
      per_node_ = 1;
      if (nodes_ == 0) nodes_ = divide_up(line_.gpus->value, std::ssize(system_.job.devices));
      notes_.assume(
          "processes-per-node",
          "srun starts one task on each node, unless its allocation has more; --ppn says otherwise");
    }
    if (total_ == 0 || nodes_ == 0) return;
    nodes_ = std::min(nodes_, total_);
    const std::int64_t each = total_ / nodes_;
    const std::string& option = line_.processes ? line_.processes->option : line_.gpus->option;
    if (total_ % nodes_ != 0)
      throw Error(option, fmt::format("{} tasks do not make {} equal nodes; give --ppn", total_, nodes_));
    if (per_node_ > 0 && each > per_node_)
      throw Error(option, fmt::format("{} tasks do not fit {} nodes of {}", total_, nodes_, per_node_));
    if (line_.dealt && nodes_ > 1 && each % line_.dealt->value != 0) {
      throw Error(line_.dealt->option,
                  fmt::format("planes of {} do not make equal nodes of {} tasks", line_.dealt->value, each));
    }
    if (per_node_ == 0 && nodes_ > 1 && each > 1) {
      notes_.assume("processes-per-node",
                    fmt::format("each node gets {} of the tasks; on nodes that jobs share, Slurm needs "
                                "--ntasks-per-node for that",
                                each));
    }
    per_node_ = each;
  }

  /// Each host takes its share in turn, and the launcher starts over until no process is left.
  void deal_to_hosts() {
    const bool has_slots =
        std::ranges::any_of(hosts_, [](const LauncherHost& host) { return host.slots > 0; });
    // Open MPI gives a host of a file as many slots as it has cores, which no system states.
    const bool by_cores = from_file_ && line_.kind == LauncherKind::OpenMpi && !has_slots && per_node_ == 0;
    const std::int64_t usual_slots = by_cores && (total_ == 0 || !line_.dealt) ? fill_nodes() : 1;
    const auto slots_of = [&](const LauncherHost& host) {
      return per_node_ > 0 ? per_node_ : host.slots > 0 ? host.slots : usual_slots;
    };
    std::int64_t slots = 0;
    for (const LauncherHost& host : hosts_) slots += slots_of(host);
    if (total_ == 0) total_ = slots;
    if (total_ > kMaxGpus)
      throw Error(hosts_option_, fmt::format("more than the limit of {} processes", kMaxGpus));
    if (total_ > slots && per_node_ > 0 && line_.kind != LauncherKind::Hydra) {
      throw Error(hosts_option_, fmt::format("{} processes do not fit {} of {} each", total_,
                                             count_of(hosts_.size(), "host"), per_node_));
    }
    // Hydra follows its list as it is written, where Open MPI adds up the slots of each host.
    const bool is_interleaved = returns_to_host_ && per_node_ == 0;
    if (is_interleaved && total_ % slots != 0)
      throw Error(hosts_option_, "the list comes back to a host, and is used in part; name each host once");
    goes_round_ = is_interleaved || (total_ > slots && line_.kind == LauncherKind::Hydra);
    const bool one_by_one = line_.dealt && per_node_ == 0;
    const std::int64_t round = one_by_one ? std::ssize(hosts_) : slots;
    std::int64_t left = total_ % round;
    std::int64_t first = 0;
    for (const LauncherHost& host : hosts_) {
      const std::int64_t share = one_by_one ? 1 : slots_of(host);
      const std::int64_t count = total_ / round * share + std::min(left, share);
      left -= std::min(left, share);
      if (count == 0) break;
      if (first == 0) first = count;
      if (count != first || (total_ <= slots && count > slots_of(host))) refuse_unequal_hosts(has_slots);
      ++nodes_;
    }
    per_node_ = first;
  }

  [[noreturn]] void refuse_unequal_hosts(bool has_slots) const {
    throw Error(hosts_option_,
                fmt::format("{} processes do not make equal nodes of these hosts{}; give --ppn", total_,
                            has_slots ? ", which fill different numbers of slots" : ""));
  }

  [[nodiscard]] std::int64_t processes_that_fill_a_node() const {
    std::int64_t ranks = system_.job.ranks_per_node();
    if (line_.gpus_per_node)
      ranks = std::min(ranks, count_or_zero(line_.gpus_per_node) * system_.job.ranks_per_gpu);
    return std::max<std::int64_t>(ranks / own_.ranks_per_process, 1);
  }

  std::int64_t fill_nodes() {
    const std::int64_t each =
        std::min<std::int64_t>(processes_that_fill_a_node(), total_ > 0 ? total_ : kMaxGpus);
    notes_.assume(
        "processes-per-node",
        fmt::format("{}the launcher's processes fill the GPUs of a node, {} to each; --ppn says otherwise",
                    lacks_host_file() ? quote(line_.host_file->value) + " is not here, so " : "", each));
    return each;
  }

  void divide_total() {
    if (per_node_ == 0 && own_.nodes) {
      per_node_ = divide_up(total_, *own_.nodes);
      if (total_ % *own_.nodes != 0)
        throw Error(
            fmt::format("the launcher's {} processes do not make {} equal nodes", total_, *own_.nodes));
    }
    if (per_node_ == 0) {
      per_node_ = fill_nodes();
      if (line_.dealt && per_node_ > line_.dealt->value && line_.kind != LauncherKind::Slurm) {
        throw Error(line_.dealt->option,
                    "it spreads the processes over all hosts, which the line does not list; give --nodes");
      }
    }
    per_node_ = std::min(per_node_, total_);
    if (total_ % per_node_ != 0) {
      throw Error(fmt::format("the launcher's {} processes do not make equal nodes of {}; give --ppn", total_,
                              per_node_));
    }
    nodes_ = total_ / per_node_;
  }

  void check_open_counts() const {
    if (nodes_ > 0 || own_.nodes || !lacks_host_file()) return;
    const std::string cause = quote(line_.host_file->value) + " decides the number of nodes, but is not here";
    if (system_.nodes == 1) throw Error(line_.host_file->option, cause + "; give --nodes");
    notes_.assume("job-hosts", fmt::format("{}; the job has the system's {}", cause, system_.nodes));
  }

  void check_gpus() const {
    const std::int64_t sharing = system_.job.ranks_per_gpu;
    if (line_.per_gpu && line_.per_gpu->value != sharing) {
      throw Error(line_.per_gpu->option,
                  fmt::format("{} tasks would share a GPU; NCCL allows that only with job.ranks_per_gpu",
                              line_.per_gpu->value));
    }
    const std::int64_t ranks = per_node_ * own_.ranks_per_process;
    for (const auto& [gpus, needed] :
         {std::pair(line_.gpus_per_node, ranks), std::pair(line_.gpus, ranks * nodes_)}) {
      if (!gpus || gpus->value * sharing >= needed || own_.per_node) continue;
      throw Error(gpus->option,
                  fmt::format("{} are too few for {} ranks", count_of(gpus->value, "GPU"), needed));
    }
  }

  void check_binding() const {
    for (const LauncherLine::Count& gpus : {line_.gpus_per_process, line_.gpus_bound_to_process}) {
      const std::int64_t each = count_or_zero(gpus);
      if (each == 0 || each == own_.ranks_per_process || (each > own_.ranks_per_process && per_node_ == 1))
        continue;
      throw Error(
          gpus->option,
          fmt::format("each process gets {}, but -t x -g drives {}; make them equal, or leave this out and "
                      "give --devices",
                      count_of(each, "GPU"), own_.ranks_per_process));
    }
    if (line_.bound_by_cores.empty() || line_.gpus_per_process || per_node_ == 0 ||
        per_node_ >= processes_that_fill_a_node())
      return;
    throw Error(line_.bound_by_cores,
                "the cores decide which of a node's GPUs the job uses; leave this out, and give --devices");
  }

  [[nodiscard]] std::string dealt_by() const {
    if (nodes_ == 1 || per_node_ == 1) return "";
    if (line_.ranks_alternate) return line_.ranks_alternate->value ? line_.ranks_alternate->option : "";
    if (line_.dealt) return per_node_ > line_.dealt->value ? line_.dealt->option : "";
    return goes_round_ && nodes_ > 1 ? hosts_option_ : "";
  }

  void check_segments() const {
    const int domain = system_.node.domain_nodes;
    if (!line_.segment || domain == 1 || nodes_ <= domain || domain % line_.segment->value == 0 ||
        !hosts_.empty())
      return;
    throw Error(
        line_.segment->option,
        fmt::format("the job takes only a part of each NVLink domain; add --set /node/nvlink/domain_nodes={}",
                    std::max(1, domain - domain % line_.segment->value)));
  }

  [[nodiscard]] std::vector<std::string> host_names() const {
    if (nodes_ == 0 || (!system_.fabric.graph && system_.hosts.empty())) return {};
    std::vector<std::string> names;
    for (const LauncherHost& host : hosts_) {
      if (!host.name.empty()) names.push_back(host.name);
    }
    // Slurm adds hosts of its own choice to those that are named.
    if (std::ssize(names) < nodes_ && (!names.empty() || !line_.excluded_hosts.empty())) {
      std::vector<std::string> taken = line_.excluded_hosts;
      taken.insert(taken.end(), names.begin(), names.end());
      const HostIndex unavailable(std::move(taken));
      Scenario whole = system_;
      whole.nodes = kMaxGpus;
      for (std::string& name : job_hosts(whole)) {
        if (!unavailable.find(name)) names.push_back(std::move(name));
      }
      if (std::ssize(names) < nodes_)
        throw Error(fmt::format("the launcher needs {} hosts, but only {} are left", nodes_, names.size()));
    }
    if (!names.empty()) names.resize(nodes_);
    return names;
  }

  const LauncherLine& line_;
  const Scenario& system_;
  const OwnLayout& own_;
  Notes& notes_;
  bool returns_to_host_ = false;
  /// A host gets more processes after the next one got some.
  bool goes_round_ = false;
  std::vector<LauncherHost> hosts_;
  std::string hosts_option_;
  bool from_file_ = false;
  std::int64_t total_ = 0;
  std::int64_t per_node_ = 0;
  std::int64_t nodes_ = 0;
};

}  // namespace
}  // namespace launch

LaunchLayout lay_out(const LauncherLine& line, const Scenario& system, const OwnLayout& own, Notes& notes) {
  return launch::LayoutSolver(line, system, own, notes).solve();
}

}  // namespace collsim::detail
