#include "workloads/trace/trace_ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "spec/validate.hpp"
#include "spec/workload.hpp"
#include "workloads/placement.hpp"

namespace collsim::detail {
namespace {

int stride_of(const std::vector<Rank>& members) { return members.size() > 1 ? members[1] - members[0] : 1; }

/// Empty unless such groups tile the job.
std::vector<std::vector<Rank>> groups_of_pattern(int size, int stride, int ranks) {
  if (ranks % (std::int64_t{size} * stride) != 0) return {};
  const Workload world{.axes = {{"ranks", ranks}}};
  return world.communicators({.within = {0}, .size = size, .stride = stride});
}

/// As PyTorch's device meshes and Megatron name their groups.
bool is_named_as_splitting_the_model(const RankGroup& group) {
  constexpr std::array kWords = {"meshtp", "meshpp",   "meshcp",  "meshep",
                                 "tensor", "pipeline", "context", "model"};
  // A name may also begin with the mesh's dimension, as "tp0" does.
  const std::string name = "mesh" + fold_name(group.name);
  return name.find("data") == std::string::npos &&
         std::ranges::any_of(kWords, [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// Why the job cannot get more ranks; empty if it can.
std::string obstacle_to_scaling(const StepCalls& calls, int ranks) {
  bool grows = false;
  for (const StepCalls::Op& op : calls.ops) {
    const RankGroup& group = calls.groups[op.group];
    const int stride = stride_of(group.communicators.front());
    if (group.size() == 1 && calls.ranks > 1) continue;
    const bool reaches_across = group.size() * stride == calls.ranks;
    if (op.collective == Collective::SendRecv || (reaches_across && is_point_to_point(op.collective)))
      return fmt::format("its group {} calls {}", quote(group.name), name_of(op.collective));
    if (reaches_across && is_named_as_splitting_the_model(group))
      return fmt::format("its group {} splits the model", quote(group.name));
    if (group.communicators != groups_of_pattern(group.size(), stride, calls.ranks) ||
        ranks % (reaches_across ? stride : group.size() * stride) != 0)
      return fmt::format("its group {} would not tile them", quote(group.name));
    grows = grows || reaches_across;
  }
  return grows ? "" : "none of its groups reaches across the job";
}

}  // namespace

std::vector<std::vector<Rank>> with_siblings(const std::vector<Rank>& members, int ranks, Notes& notes) {
  auto all = groups_of_pattern(static_cast<int>(members.size()), stride_of(members), ranks);
  if (std::ranges::find(all, members) == all.end()) return {members};
  if (all.size() > 1)
    notes.assume("trace-siblings",
                 "the other ranks make the same calls at the same time, in groups of their own");
  return all;
}

StepCalls scaled_to(const Scenario& scenario, StepCalls calls, std::string_view obstacle,
                    const std::string& origin, Notes& notes) {
  const int ranks = ranks_of(scenario);
  if (ranks <= calls.ranks) {
    require_rank_per_gpu(scenario, calls.ranks, origin, "the trace ran on");
    return calls;
  }
  if (const std::string reason = obstacle.empty() ? obstacle_to_scaling(calls, ranks) : std::string(obstacle);
      !reason.empty()) {
    require_rank_per_gpu(
        scenario, calls.ranks, origin,
        fmt::format("the trace cannot be scaled as a data-parallel one, since {}. It ran on", reason));
  }
  std::vector<std::string> grown;
  for (RankGroup& group : calls.groups) {
    const int stride = stride_of(group.communicators.front());
    const bool grows = group.size() * stride == calls.ranks;
    if (grows) grown.push_back(quote(group.name));
    group.communicators = groups_of_pattern(grows ? ranks / stride : group.size(), stride, ranks);
  }
  notes.assume(
      "trace-scaled",
      fmt::format("the trace's {} are scaled to {} by data parallelism in {}: each GPU keeps its batch and "
                  "its compute, and each call its size",
                  count_of(calls.ranks, "rank"), ranks, in_words(grown, 3)));
  calls.ranks = ranks;
  return calls;
}

Scenario cut_to(Scenario system, int ranks, const std::string& origin) {
  const int per_node = system.job.ranks_per_node();
  if (ranks < per_node && ranks % system.job.ranks_per_gpu == 0) {
    system.nodes = 1;
    system.job.devices.resize(ranks / system.job.ranks_per_gpu);
  } else if (ranks % per_node == 0) {
    system.nodes = ranks / per_node;
  }
  require_rank_per_gpu(system, ranks, origin, "the trace ran on");
  std::erase_if(system.faults, [&](const Fault& fault) { return fault.node >= system.nodes; });
  try {
    validate(system);
  } catch (const Error& error) {
    throw Error(origin, fmt::format("with the trace's {}: {}", count_of(ranks, "rank"), error.what()));
  }
  return system;
}

}  // namespace collsim::detail
