#include "workloads/call_times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/mapped.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "predict/batch.hpp"
#include "predict/interval/error_model.hpp"
#include "workloads/placement.hpp"
#include "workloads/uneven_call.hpp"

namespace collsim::detail {
namespace {

void naming_group(const RankGroup& group, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(fmt::format("group {}: {}", group.name, error.what()), error.kind());
  }
}

/// A plan's notes are about its job's operation, so that must be one of the group's: the one that moves most.
Job with_main_call(Job job, const StepCalls& calls, std::size_t group) {
  const StepCalls::Op& main = *std::ranges::max_element(calls.ops, {}, [&](const StepCalls::Op& op) {
    return std::pair(op.group == group, op.size.as_double() * op.count);
  });
  job.collective = main.collective;
  job.sizes = std::vector{main.size};
  return job;
}

bool stays_in_domain_of_larger_job(const Simulator& simulator) {
  return simulator.scenario().nodes > simulator.scenario().node.domain_nodes &&
         std::ranges::all_of(simulator.plans(), [](const Plan& plan) { return plan.domains.size() == 1; });
}

}  // namespace

CallTimes::CallTimes(const Scenario& scenario, const StepCalls& calls, const Options& options, Scope scope)
    : system_(std::make_shared<System>(scenario, options.parameters)),
      calls_(calls),
      groups_(calls.groups.size()),
      ops_(calls.ops.size()),
      alone_(calls.ops.size()),
      times_(calls.ops.size()),
      by_sender_(calls.ops.size()) {
  const Options each = for_one_of_many(options);
  parallel_for(groups_.size(), options.threads, [&](std::size_t group) {
    if (calls.groups[group].size() == 1 || std::ranges::count(calls.ops, group, &StepCalls::Op::group) == 0)
      return;
    naming_group(calls.groups[group], [&] { plan_group(group, each, scope); });
  });

  std::map<std::tuple<std::size_t, Collective, Bytes>, std::size_t> first_alike;
  std::vector<std::size_t> timed_as;
  for (const StepCalls::Op& op : calls.ops) {
    const std::size_t own = timed_as.size();
    timed_as.push_back(
        op.matrix ? own : first_alike.try_emplace({op.group, op.collective, op.size}, own).first->second);
  }
  TaskProgress progress(options.progress, ops_.size());
  parallel_for(ops_.size(), options.threads, [&](std::size_t op) {
    const std::size_t group = calls.ops[op].group;
    Options reporting = each;
    reporting.progress = progress.of_one_task();
    if (const auto& simulator = groups_[group].simulator; timed_as[op] == op && simulator) {
      // New options build the links anew, which only a run that shows its progress needs.
      naming_group(calls.groups[group], [&, &planned = *simulator] {
        time_op(op, options.progress ? planned.with_options(reporting) : planned);
      });
    }
    reporting.progress(1);
  });
  for (std::size_t op = 0; op < ops_.size(); ++op) {
    StepTiming::Op& timed = ops_[op] = StepTiming::Op(ops_[timed_as[op]]);
    if (timed_as[op] != op)
      std::tie(alone_[op], times_[op]) = std::tie(alone_[timed_as[op]], times_[timed_as[op]]);
    if (timed.slowest) timed.total = timed.slowest->time * calls.ops[op].count;
  }
}

void CallTimes::plan_group(std::size_t group, const Options& options, Scope scope) {
  const Scenario& scenario = system_->scenario();
  std::vector<Communicator> communicators = gpus_of_group(scenario, calls_.groups[group]);
  groups_[group].copies = scope == Scope::Distinct ? keep_distinct(scenario, communicators)
                                                   : std::vector(communicators.size(), 1);
  const PlacedJob placed{with_main_call(scenario.job, calls_, group), std::move(communicators)};
  groups_[group].simulator.emplace(system_, std::vector{placed}, options);
}

/// The step waits for the slowest communicator.
void CallTimes::time_op(std::size_t op, const Simulator& simulator) {
  const StepCalls::Op& call = calls_.ops[op];
  if (call.matrix) return time_matrix(op, simulator);
  const std::vector<int>& copies = groups_[call.group].copies;
  auto [rows, links, per_flow] =
      simulator.run_on_links(std::vector(copies.size(), Operation{call.collective, call.size}));
  const Row& slowest = ops_[op].slowest.emplace(*std::ranges::max_element(rows, {}, &Row::time));
  alone_[op] = {slowest.time, std::move(links), std::max(per_flow, Bytes(1)) / slowest.time};
  times_[op] = mapped(rows, &Row::time);
  for (std::size_t i = 0; i < rows.size(); ++i) ops_[op].sharp_communicators += rows[i].sharp ? copies[i] : 0;
}

void CallTimes::time_matrix(std::size_t op, const Simulator& simulator) {
  const StepCalls::Op& call = calls_.ops[op];
  const PlannedSystem planned = simulator.planned();
  const TrafficMatrix matrix = call.matrix();
  const auto time_among = [&](std::span<const Plan> plans) {
    auto [row, on_links] = time_uneven_call(planned, plans, matrix, call.seen_from);
    times_[op].insert(times_[op].end(), plans.size(), row.time);
    if (auto& slowest = ops_[op].slowest; !slowest || row.time > slowest->time) slowest = std::move(row);
    return on_links;
  };
  if (call.senders.empty()) alone_[op] = time_among(planned.plans);
  for (const int sender : call.senders) by_sender_[op].push_back(time_among({&planned.plans[sender], 1}));
}

CallCosts CallTimes::costs(sim::BlockPool gpu) const {
  return {.time = [times = mapped(alone_, &CallOnLinks::time)](
                      const Task& task) { return times[task.op] * task.repeats; },
          .blocks = mapped(
              ops_, [](const StepTiming::Op& op) { return op.slowest ? op.slowest->choice.channels : 0; }),
          .gpu = gpu,
          .flow_rates = mapped(alone_, &CallOnLinks::rate),
          // Links have the same numbers and ends whether NCCL uses RDMA or sockets.
          .link_shares = link_shares(links(), alone_)};
}

Notes CallTimes::notes_of_group(std::size_t group, const Simulator& simulator) const {
  // The scenario's notes hold for the whole step, even if one group has no use for them.
  Notes notes = system_->scenario().notes;
  notes.merge(simulator.notes());
  if (!simulator.scenario().fabric.congestion_control) {
    notes.warn(
        "pauses-between-calls",
        "pauses spread within each call; calls that overlap share their links as with congestion control");
  }
  std::vector<ErrorTerm> errors;
  bool only_sends = true;
  for (std::size_t op = 0; op < ops_.size(); ++op) {
    const auto& row = ops_[op].slowest;
    if (calls_.ops[op].group != group || !row) continue;
    errors.insert(errors.end(), row->errors.begin(), row->errors.end());
    warn_if_deep_tree(simulator.plans().front(), *row, notes);
    only_sends = only_sends && is_point_to_point(calls_.ops[op].collective);
  }
  warn_of_unmeasured_paths(errors, notes);
  // Nobody expects these to use SHARP.
  if (only_sends || stays_in_domain_of_larger_job(simulator)) {
    for (const char* code :
         {"sharp-unused", "sharp-data-type", "sharp-trees-taken", "sharp-needs-infiniband"})
      notes.withdraw(code);
  }
  return notes;
}

Notes CallTimes::notes() const {
  std::vector<Notes> notes;
  std::vector<std::string> names;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const auto& simulator = groups_[group].simulator;
    if (!simulator) continue;
    notes.push_back(notes_of_group(group, *simulator));
    names.push_back(calls_.groups[group].name);
  }
  return merge_notes(pointers_to(notes), [&](const std::vector<std::size_t>& holders) {
    return "group " + join(mapped(holders, [&](std::size_t i) { return names[i]; }));
  });
}

}  // namespace collsim::detail
