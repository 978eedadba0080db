#include "workloads/split.hpp"

#include <algorithm>

namespace collsim::detail {
namespace {

/// In the order in which they start.
std::vector<TaskRef> computations_of(const StepGraph& graph, const GraphRun& run, int stage) {
  std::vector<TaskRef> found;
  for (int stream = 0; stream < std::ssize(graph.streams); ++stream) {
    if (graph.streams[stream].stage != stage) continue;
    const auto known = std::ssize(found);
    for (int index = 0; index < std::ssize(graph.streams[stream].tasks); ++index) {
      const Task::Kind kind = graph.task({stream, index}).kind;
      if (kind != Task::Kind::Call && kind != Task::Kind::Host) found.push_back({stream, index});
    }
    const auto start_of = [&](TaskRef ref) { return run.span(ref).start; };
    if (graph.streams[stream].order != TaskStream::Order::Listed)
      std::ranges::stable_sort(found.begin() + known, found.end(), {}, start_of);
    std::ranges::inplace_merge(found, found.begin() + known, {}, start_of);
  }
  return found;
}

/// `spans` follow each other.
Duration busy_between(const std::vector<GraphRun::Span>& spans, Duration from, Duration to) {
  Duration busy;
  auto span = std::ranges::upper_bound(spans, from, {}, &GraphRun::Span::end);
  for (; span != spans.end() && span->start < to; ++span)
    busy += std::min(span->end, to) - std::max(span->start, from);
  return busy;
}

}  // namespace

void split_step(const StepGraph& graph, const GraphRun& run, int stage, int steps, StepTiming& timing) {
  Duration computed_until;
  const auto blame = [&](TaskRef ref) {
    for (; ref.exists() && run.span(ref).end > computed_until; ref = run.span(ref).cause) {
      const TaskStream& stream = graph.streams[ref.stream];
      const Task& task = graph.task(ref);
      if (task.kind != Task::Kind::Call || (stream.in_passes && stream.stage != stage)) continue;
      const GraphRun::Span& span = run.span(ref);
      const Duration from = std::max(span.start, computed_until);
      Duration waited = span.end - from;
      if (stream.hidden_by && stream.stage != stage)
        waited = waited - std::min(waited, busy_between(run.spans[*stream.hidden_by], from, span.end));
      timing.ops[task.op].exposed += waited / steps;
    }
  };
  for (const TaskRef ref : computations_of(graph, run, stage)) {
    const GraphRun::Span& span = run.span(ref);
    if (graph.task(ref).kind == Task::Kind::Optimizer && graph.streams[run.last.stream].stage != stage) {
      // Another stage ends the step, so nothing waits for this one's gradients.
      timing.compute += (span.end - span.start) / steps;
      computed_until += span.end - span.start;
      continue;
    }
    blame(span.cause);
    if (span.end <= computed_until) continue;
    timing.compute += (span.end - std::max(span.start, computed_until)) / steps;
    computed_until = span.end;
  }
  blame(run.last);

  for (StepTiming::Op& op : timing.ops) {
    timing.exposed += op.exposed;
    op.overlap = op.total > op.exposed * (1 + 1e-9) ? 1 - op.exposed / op.total : 0;
  }
  timing.step = run.end() / steps;
  const Duration rest = timing.step - timing.compute - timing.exposed;
  // What is left below this is rounding.
  if (rest > timing.step * 1e-9) timing.bubble = rest;
}

}  // namespace collsim::detail
