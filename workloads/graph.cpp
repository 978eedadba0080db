#include "workloads/graph.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <map>

#include "sim/rates/max_min.hpp"
#include "sim/scheduler.hpp"

namespace collsim::detail {
namespace {

/// Rates are multiplied by this, so that the smallest call still has many bytes.
constexpr double kRateScale = 1000;
constexpr Bandwidth kLinkRate = Bandwidth::from_gbytes(kRateScale);

/// A flow for each operation of each stream, on links of the stream's stage.
class CallFlows {
 public:
  explicit CallFlows(const CallCosts& costs) : costs_(costs) {}

  sim::GroupId group_of(int stream, int stage, int op) {
    const auto [found, is_new] = groups_.try_emplace({stream, op});
    if (!is_new) return found->second;
    const std::size_t links = costs_.link_shares.size();
    while (graph_.capacities().size() < (stage + 1) * links) graph_.add_link(kLinkRate);
    const Bandwidth rate = rate_of(op);
    std::vector<sim::LinkUse> route;
    for (std::size_t link = 0; link < links; ++link) {
      if (const float share = costs_.link_shares[link][op]; share > 0)
        route.push_back(
            {static_cast<sim::LinkId>(stage * links + link), static_cast<float>(share * (kLinkRate / rate))});
    }
    graph_.add_flow(graph_.add_route(route, graph_.add_pace({.cap = rate})));
    return found->second = graph_.close_group();
  }
  [[nodiscard]] Bandwidth rate_of(int op) const { return costs_.flow_rates[op] * kRateScale; }
  [[nodiscard]] const sim::FlowGraph& graph() const { return graph_; }

 private:
  const CallCosts& costs_;
  sim::FlowGraph graph_;
  std::map<std::pair<int, int>, sim::GroupId> groups_;
};

sim::Task scheduled_task(const StepGraph& graph, TaskRef ref, const CallCosts& costs, CallFlows& flows) {
  const Task& task = graph.task(ref);
  const bool is_call = task.kind == Task::Kind::Call;
  const Duration time = is_call ? costs.time(task) : task.time;
  if (costs.blocks.empty()) return {.time = time};
  const int stage = graph.streams[ref.stream].stage;
  if (!is_call) return {.time = time, .gpu = stage};
  return {.group = flows.group_of(ref.stream, stage, task.op),
          .bytes = Bytes(std::llround(time.us() * flows.rate_of(task.op).bytes_per_us())),
          .gpu = stage,
          .blocks = costs.blocks[task.op]};
}

/// The tasks are numbered stream after stream. Returns where each stream's begin, and where the last one's
/// end.
std::vector<sim::TaskId> first_tasks(const StepGraph& graph) {
  std::vector<sim::TaskId> firsts{0};
  for (const TaskStream& stream : graph.streams)
    firsts.push_back(firsts.back() + static_cast<sim::TaskId>(stream.tasks.size()));
  return firsts;
}

std::vector<sim::TaskSpan> scheduled_spans(const StepGraph& graph, const std::vector<sim::TaskId>& firsts,
                                           const CallCosts& costs) {
  CallFlows flows(costs);
  sim::TaskGraph tasks;
  std::size_t waits = 0;
  for (const TaskStream& stream : graph.streams) waits += stream.waits.size();
  tasks.tasks.reserve(firsts.back());
  tasks.precedences.reserve(firsts.back() + waits);
  for (int index = 0; index < std::ssize(graph.streams); ++index) {
    const TaskStream& stream = graph.streams[index];
    tasks.gpus.resize(std::max<std::size_t>(tasks.gpus.size(), stream.stage + 1), costs.gpu);
    for (int task = 0; task < std::ssize(stream.tasks); ++task) {
      const sim::TaskId id = tasks.add(scheduled_task(graph, {index, task}, costs, flows));
      if (task > 0) tasks.precedences.push_back({id, id - 1});
    }
    for (const TaskStream::Wait& wait : stream.waits)
      tasks.precedences.push_back(
          {firsts[index] + wait.index, firsts[wait.on.stream] + wait.on.index, wait.lag});
  }
  sim::MaxMinRates rates(flows.graph());
  return sim::run_tasks(flows.graph(), tasks, rates);
}

}  // namespace

TaskRef StepGraph::add(int stream, const Task& task) {
  streams[stream].tasks.push_back(task);
  return {stream, static_cast<int>(streams[stream].tasks.size()) - 1};
}

void StepGraph::add_wait(TaskRef task, TaskRef on, Duration lag) {
  if (task.exists() && on.exists()) streams[task.stream].waits.push_back({task.index, on, lag});
}

GraphRun run_graph(const StepGraph& graph, const CallCosts& costs) {
  const std::vector<sim::TaskId> firsts = first_tasks(graph);
  const std::vector<sim::TaskSpan> spans = scheduled_spans(graph, firsts, costs);
  const auto ref_of = [&](sim::TaskId task) {
    if (task == sim::kNone) return TaskRef();
    const auto stream = static_cast<int>(std::ranges::upper_bound(firsts, task) - firsts.begin()) - 1;
    return TaskRef{stream, task - firsts[stream]};
  };
  GraphRun run;
  sim::TaskId last = 0;
  for (std::size_t stream = 0; stream < graph.streams.size(); ++stream) {
    std::vector<GraphRun::Span>& own = run.spans.emplace_back();
    own.reserve(graph.streams[stream].tasks.size());
    for (sim::TaskId task = firsts[stream]; task < firsts[stream + 1]; ++task) {
      own.push_back({spans[task].start, spans[task].end, ref_of(spans[task].cause)});
      if (spans[task].end >= spans[last].end) last = task;
    }
  }
  run.last = ref_of(last);
  assert(run.end() < sim::kNever);
  return run;
}

}  // namespace collsim::detail
