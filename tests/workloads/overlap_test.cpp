// A step treats each call as one flow that needs a share of each link. This holds that against a replay of
// every transfer of every call.
#include <map>

#include "predict/communicators.hpp"
#include "predict/planned_system.hpp"
#include "sim/rates/max_min.hpp"
#include "sim/scheduler.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"
#include "workloads/call_times.hpp"
#include "workloads/placement.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

namespace {

struct RealCalls {
  Flows flows;
  sim::GraphWork works;
  /// The groups of operation i run from first_groups[i] up to first_groups[i + 1].
  std::vector<sim::GroupId> first_groups;
};

/// Each operation is a job of its own on the one system.
RealCalls flows_of_calls(const Scenario& scenario, const StepCalls& calls) {
  const Options options;
  const System system(scenario, options.parameters);
  std::vector<PlacedJob> placed;
  std::vector<Operation> operations;
  std::vector<std::size_t> first_communicators{0};
  for (const StepCalls::Op& op : calls.ops) {
    placed.push_back({scenario.job, gpus_of_group(scenario, calls.groups[op.group])});
    operations.insert(operations.end(), placed.back().communicators.size(), {op.collective, op.size});
    first_communicators.push_back(operations.size());
  }
  const std::vector<Plan> plans = plan_together(system.cluster(), placed, options);
  const std::vector<const Job*> jobs(plans.size(), &scenario.job);
  const PlannedSystem planned{scenario, plans, jobs, system.links(scenario.fabric.kind), options};
  const Launch launch(planned, operations);
  const Schedules schedules(plans, launch.shapes);
  RealCalls real{schedules.flows(planned.cluster_links, 0, {})};
  real.works = real.flows.works(schedules.works(planned, launch, 0));
  for (const std::size_t first : first_communicators)
    real.first_groups.push_back(real.flows.first_groups[first]);
  return real;
}

/// Of a step with one stage. Each task lies between two marks, which the others wait for.
Duration replayed_step(const RealCalls& real, const StepGraph& graph, const CallCosts& costs) {
  sim::TaskGraph tasks{.works = real.works, .gpus = {costs.gpu}};
  std::map<std::pair<int, int>, std::pair<sim::TaskId, sim::TaskId>> marks;
  for (int stream = 0; stream < std::ssize(graph.streams); ++stream) {
    for (int index = 0; index < std::ssize(graph.streams[stream].tasks); ++index) {
      const Task& task = graph.task({stream, index});
      const sim::TaskId first = tasks.add({});
      if (index > 0) tasks.precedences.push_back({first, marks.at({stream, index - 1}).second});
      sim::TaskId last = first;
      for (int repeat = 0; repeat < task.repeats; ++repeat) {
        const sim::TaskId begin = std::exchange(last, tasks.add({}));
        const auto add_between = [&](const sim::Task& part) {
          const sim::TaskId id = tasks.add(part);
          tasks.precedences.insert(tasks.precedences.end(), {{id, begin}, {last, id}});
        };
        if (task.kind != Task::Kind::Call) {
          add_between({.time = task.time, .gpu = 0});
          continue;
        }
        for (sim::GroupId g = real.first_groups[task.op]; g < real.first_groups[task.op + 1]; ++g)
          add_between({.group = g,
                       .work = g,
                       .gpu = 0,
                       .blocks = g == real.first_groups[task.op] ? costs.blocks[task.op] : 0});
      }
      marks[{stream, index}] = {first, last};
    }
  }
  for (int stream = 0; stream < std::ssize(graph.streams); ++stream) {
    for (const TaskStream::Wait& wait : graph.streams[stream].waits)
      tasks.precedences.push_back(
          {marks.at({stream, wait.index}).first, marks.at({wait.on.stream, wait.on.index}).second, wait.lag});
  }
  sim::MaxMinRates rates(real.flows.graph);
  return std::ranges::max(sim::run_tasks(real.flows.graph, tasks, rates), {}, &sim::TaskSpan::end).end;
}

/// A stream per operation, which makes it three times. The first waits for a computation before each call.
StepGraph calls_side_by_side(const StepCalls& calls) {
  StepGraph graph{std::vector<TaskStream>(calls.ops.size())};
  for (int op = 0; op < std::ssize(calls.ops); ++op) {
    for (int call = 0; call < 3; ++call) {
      if (op == 0) graph.add(op, {.time = Duration::from_ms(0.5)});
      graph.add(op, {.kind = Task::Kind::Call, .op = op});
    }
  }
  return graph;
}

/// Communicators of ranks that are `stride` apart.
RankGroup strided_group(int ranks, int size, int stride) {
  RankGroup group;
  for (Rank first = 0; first < ranks; ++first) {
    if (first / stride % size != 0) continue;
    std::vector<Rank>& members = group.communicators.emplace_back(size);
    for (int place = 0; place < size; ++place) members[place] = first + place * stride;
  }
  return group;
}

}  // namespace

TEST_CASE("calls that overlap take as long by their shares of links as in a replay", "[step]") {
  const char* fabric = GENERATE("{}", R"({"layout": "tor", "nodes_per_leaf": 2, "oversubscription": 4})",
                                R"({"nodes_per_leaf": 2, "routing": "static", "oversubscription": 2})",
                                R"({"layout": "tor", "nodes_per_leaf": 1, "routing": "ecmp"})");
  const char* preset = GENERATE("dgx-a100", "dgx-h100");
  const Scenario scenario = preset_with(preset, 4, {{"/fabric", fabric}, {"/job/devices", "[0, 2, 4, 6]"}});
  // Inside a node, between neighbouring nodes, between leaves, and over all ranks.
  StepCalls calls{
      16,
      {strided_group(16, 4, 1), strided_group(16, 2, 4), strided_group(16, 2, 8), strided_group(16, 16, 1)}};
  using enum Collective;
  using Ops = std::vector<StepCalls::Op>;
  calls.ops = GENERATE(
      Ops{{"", 0, AllGather, kMiB * 128}, {"", 2, ReduceScatter, kMiB * 64}},
      Ops{{"", 1, AllGather, kMiB * 64}, {"", 2, AllReduce, kMiB * 32}},
      Ops{{"", 2, SendRecv, kMiB * 16}, {"", 3, AllGather, kMiB * 128}},
      Ops{{"", 3, AllToAll, kMiB * 16}, {"", 2, ReduceScatter, kMiB * 64}, {"", 1, AllGather, kMiB * 32}});
  CAPTURE(preset, fabric, calls.ops.front().collective, calls.ops.front().group);

  const CallTimes times(scenario, calls, {}, CallTimes::Scope::Distinct);
  const CallCosts costs = times.costs({.blocks = 108, .least_share = 0.5});
  const StepGraph graph = calls_side_by_side(calls);
  const Duration replayed = replayed_step(flows_of_calls(scenario, calls), graph, costs);
  CHECK(run_graph(graph, costs).end().us() == Approx(replayed.us()).epsilon(0.05));
}
