#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "input/nccl_tests/logged_test.hpp"
#include "input/nccl_tests/rank_order.hpp"
#include "input/nccl_tests/run_layout.hpp"
#include "input/parts/catalogue.hpp"
#include "input/parts/gpu_names.hpp"
#include "input/scenario/job_reader.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace {

PossibleCollective collective_of_run(const MeasuredRun& run, Collective given, Notes& placed) {
  if (run.possible.empty() && !run.program.empty()) {
    throw Error(fmt::format("{} is not a collective that can be simulated", quote(run.program)));
  }
  if (run.possible.empty()) {
    placed.warn("collective-unclear",
                fmt::format("{}: its columns fit no collective; {} was taken (--collective says otherwise)",
                            run.place(), name_of(given)));
    return {given};
  }
  const int listed = logs::listed_communicator_size(run);
  auto left = run.possible;
  std::erase_if(left,
                [&](const auto& each) { return listed < each.fewest_ranks || listed > each.most_ranks; });
  if (left.empty()) left = run.possible;
  if (left.size() == 1) return left[0];

  std::vector<std::string> names;
  names.reserve(left.size());
  for (const auto& each : left) names.emplace_back(name_of(each.collective));
  const auto chosen = std::ranges::find(left, given, &PossibleCollective::collective);
  if (chosen == left.end()) {
    throw Error(fmt::format("the log does not name its test, and its columns fit {}; give --collective",
                            join(names, " and ")));
  }
  placed.assume("collective",
                fmt::format("{}: its columns fit {}; {} was taken (--collective says otherwise)", run.place(),
                            join(names, " and "), name_of(given)));
  return *chosen;
}

/// Whether every device that NCCL_IB_HCA names is a port of this node. If not, the system numbers its ports
/// otherwise than the machine did, and the list would pick the wrong ones.
bool names_known_ports(std::string_view list, const NodeSpec& node) {
  list.remove_prefix(std::min(list.find_first_not_of("^="), list.size()));
  const auto ports = net_ports(node);
  return std::ranges::all_of(split(list, ','), [&](std::string_view entry) {
    const auto name = entry.substr(0, entry.find(':'));
    return std::ranges::any_of(ports, [&](const NetPort& port) { return port.name.starts_with(name); });
  });
}

void apply_logged_variables(const MeasuredRun& run, Scenario& scenario) {
  for (const auto& [name, value] : run.launch.env) {
    if (name == "CUDA_VISIBLE_DEVICES") continue;
    if (name.ends_with("_FILE")) {
      scenario.notes.warn(
          "topology-file-unread",
          fmt::format("the run set {}, and that file is not read; the system must describe it", name));
    } else if (name == "NCCL_IB_HCA" && !names_known_ports(value, scenario.node)) {
      scenario.notes.assume(
          "logged-setting-left-out",
          fmt::format("the run's NCCL_IB_HCA={} names ports that the system lacks, and is left out", value));
    } else {
      scenario.job.env[name] = value;
      scenario.notes.assume("logged-setting", fmt::format("{}={} as the log shows", name, value));
    }
  }
}

void apply_logged_launch(const MeasuredRun& run, Job& job) {
  const LoggedLaunch& launch = run.launch;
  job.threads_per_process = launch.threads_per_process.value_or(job.threads_per_process);
  job.gpus_per_thread = launch.gpus_per_thread.value_or(job.gpus_per_thread);
  const int ranks = job.ranks_per_node();
  if (ranks % (job.threads_per_process * job.gpus_per_thread) != 0) {
    job.threads_per_process = 1;
    job.gpus_per_thread = job.gpus_per_thread > 1 ? ranks : 1;
  }
  job.iterations = std::min(launch.iterations.value_or(job.iterations), kIterationsRange.max);
  job.check = launch.check.value_or(job.check);
  job.blocking = launch.blocking.value_or(job.blocking);
  job.cuda_graph = launch.cuda_graph.value_or(job.cuda_graph);
  job.registration = launch.registration.value_or(job.registration);
  job.nccl = launch.nccl.value_or(job.nccl);
  job.dtype = run.dtype;
  if (std::ranges::count(reduction_names(), run.reduction) > 0) job.reduction = run.reduction;
  job.root = run.root.value_or(0);
}

void warn_of_other_gpu(const MeasuredRun& run, Scenario& scenario) {
  if (run.ranks.empty() || run.ranks[0].gpu.empty()) return;
  const GpuPart& own = scenario.node.gpu;
  const GpuEntry* logged = find_gpu(run.ranks[0].gpu);
  const auto text =
      fmt::format("the log's GPU, {}, is simulated as the system's {}", quote(run.ranks[0].gpu), own.name);
  if (logged == nullptr) {
    scenario.notes.assume("gpu-model", text);
  } else if (logged->part.sm != own.sm || logged->part.nvlinks != own.nvlinks) {
    scenario.notes.warn("gpu-model-differs",
                        fmt::format("{}; --gpu {} would match it", text, logged->part.name));
  }
}

/// Every GPU becomes this part, with no more links than it has.
void put_in_gpu(const GpuEntry& gpu, NodeSpec& node) {
  const int had = std::max(1, node.gpu.nvlinks);
  for (NvlinkBundle& bundle : node.nvlinks)
    bundle.count = bundle.count * std::min(gpu.part.nvlinks, had) / had;
  std::erase_if(node.nvlinks, [](const NvlinkBundle& bundle) { return bundle.count == 0; });
  if (node.nvlinks.empty()) node.domain_nodes = 1;
  for_each_item(node, [&](Item& item) {
    if (item.kind == Item::Kind::Gpu && !item.link.c2c) item.link = gpu.share_of(item.link);
  });
  node.p2p = node.p2p && gpu.part.p2p;
  node.gdr = node.gdr && gpu.part.gdr;
  node.gpu = gpu.part;
}

/// By the links that the node uses, and then by age.
void take_slowest_gpu(const std::vector<const GpuEntry*>& models, Scenario& scenario) {
  const GpuEntry& slowest = *std::ranges::min(models, {}, [&](const GpuEntry* gpu) {
    const double nvlinks =
        scenario.node.nvlinks.empty() ? 0 : gpu->part.nvlink_rate.gbytes() * gpu->part.nvlinks;
    return std::tuple(nvlinks, gpu->pcie.lanes << gpu->pcie.generation, gpu->part.sm, gpu->part.memory);
  });
  if (slowest.part.name == scenario.node.gpu.name) return;
  put_in_gpu(slowest, scenario.node);
  if (scenario.advertised) put_in_gpu(slowest, *scenario.advertised);
}

/// False unless the run has several models.
bool apply_mixed_gpus(const MeasuredRun& run, Scenario& scenario, Notes& placed) {
  constexpr std::size_t kMostNamed = 4;
  std::map<std::string_view, const LoggedRank*> first_ranks;
  for (const LoggedRank& rank : run.ranks) {
    // Other output may have run into a name, or cut it short.
    if (!rank.gpu.empty() && rank.gpu.find_first_of(":[") == std::string::npos)
      first_ranks.emplace(rank.gpu, &rank);
  }
  std::vector<std::string> models;
  std::vector<const GpuEntry*> known;
  for (auto entry = first_ranks.begin(); entry != first_ranks.end() && models.size() < kMostNamed; ++entry) {
    const auto& [name, rank] = *entry;
    const auto next = std::next(entry);
    if (next != first_ranks.end() && next->first.starts_with(name) && find_gpu(name) == nullptr) continue;
    models.push_back(fmt::format("{} (rank {} on {})", quote(name), rank->rank, quote(rank->host)));
    const auto stand_in = find_gpu(name) != nullptr ? std::nullopt : stand_in_for_product(name);
    if (const GpuEntry* entry = find_gpu(stand_in ? stand_in->at("base").as_string() : std::string(name)))
      known.push_back(entry);
  }
  if (models.size() < 2) return false;
  if (!known.empty()) take_slowest_gpu(known, scenario);
  placed.warn(
      "gpu-models-mixed",
      fmt::format(
          "{}: the job mixes GPU models: {}. It goes at the pace of the slowest, so all are simulated as {}",
          run.place(), join(models), scenario.node.gpu.name));
  return true;
}

}  // namespace

Scenario scenario_for_run(const MeasuredRun& run, const Scenario& base) {
  Notes placed;
  Scenario scenario = scenario_for_run(run, base, placed);
  scenario.notes.merge(placed);
  return scenario;
}

Scenario scenario_for_run(const MeasuredRun& run, const Scenario& base, Notes& placed) {
  placed.merge(run.notes);
  if (run.copies > 1) {
    throw Error(run.place(), fmt::format("{} copies of the test ran at once, each by itself: {}", run.copies,
                                         logs::kWithoutMpiAdvice));
  }
  if (run.rows.empty()) throw Error(run.place(), "the run has no rows; it may have died before its first");
  Scenario scenario = base;
  forget_default_release(scenario.notes);
  if (run.launch.blocking.has_value()) note_timed_barrier(false, scenario.notes);
  try {
    if (!run.ranks.empty()) refuse_amd_gpu(run.ranks[0].gpu);
    apply_logged_variables(run, scenario);
    const PossibleCollective fit = collective_of_run(run, scenario.job.collective, placed);
    scenario.job.collective = fit.collective;
    logs::apply_layout(run, fit, scenario, placed);
    apply_logged_launch(run, scenario.job);
    if (logs::has_dealt_ranks(run)) refuse_if_rank_order_counts(scenario.job, "its list of ranks");
    if (scenario.job.root >= std::int64_t{scenario.nodes} * scenario.job.ranks_per_node()) {
      throw Error(
          fmt::format("its root is rank {}, which the run does not have; give --nodes", scenario.job.root));
    }
  } catch (const Error& error) {
    throw Error(run.place(), error.what());
  }
  if (!apply_mixed_gpus(run, scenario, placed)) warn_of_other_gpu(run, scenario);
  if (!run.launch.nccl) {
    scenario.notes.assume(
        "release", fmt::format("a log that does not give NCCL's version is of 2.{} (--nccl says otherwise)",
                               scenario.job.nccl.minor));
  }
  std::set<Bytes> sizes;
  for (const MeasuredRow& row : run.rows) sizes.insert(row.size);
  // A sweep by -i can have more rows than a job may list. The run keeps them all.
  while (sizes.size() > kMaxSweepSizes) sizes.erase(sizes.begin());
  scenario.job.sizes = std::vector<Bytes>(sizes.begin(), sizes.end());
  return scenario;
}

}  // namespace collsim::detail
