#include "report/export/step_timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "input/text/json/text.hpp"
#include "report/export/trace_events.hpp"

namespace collsim::detail {
namespace {

/// Some tens of megabytes.
constexpr std::size_t kMostTimelineTasks = 200'000;

std::string task_slice(const StepCalls& calls, const Task& task) {
  constexpr std::array kNames = {"forward", "backward", "optimizer", "kernel", "host"};
  std::string args;
  const auto argument = [&](std::string_view key, std::int64_t value) {
    if (value != Task::kNone) args += fmt::format(R"({}"{}":{})", args.empty() ? "" : ",", key, value);
  };
  argument("micro_batch", task.micro_batch);
  argument("layer", task.layer);
  if (task.kind != Task::Kind::Call)
    return fmt::format(R"("cat":"compute","name":"{}","args":{{{}}})",
                       kNames.at(static_cast<std::size_t>(task.kind)), args);
  const StepCalls::Op& op = calls.ops[task.op];
  argument("bytes", op.size.count());
  argument("calls", task.repeats);
  const std::string name = fmt::format("{} {}", calls.groups[op.group].name, name_of(op.collective));
  return fmt::format(R"("cat":"call","name":{},"args":{{{}}})", json_string(name), args);
}

std::string process_name(const StepResult& result, int stage) {
  if (!result.trace) return fmt::format("stage {}", stage);
  return result.trace->traced_ranks == 1 ? "the traced GPU" : fmt::format("rank {}", stage);
}

/// The start of the first task that the limit leaves out.
Duration end_of_timeline(const GraphRun& run, std::size_t& tasks) {
  std::vector<Duration> starts;
  for (const auto& spans : run.spans) {
    for (const GraphRun::Span& span : spans) starts.push_back(span.start);
  }
  tasks = starts.size();
  if (tasks <= kMostTimelineTasks) return run.end();
  std::ranges::nth_element(starts, starts.begin() + kMostTimelineTasks);
  return starts[kMostTimelineTasks];
}

}  // namespace

std::string step_timeline(const StepResult& result, Notes& notes) {
  std::size_t tasks = 0;
  const Duration until = end_of_timeline(result.run, tasks);
  TraceEvents events;
  std::set<int> named;
  for (int index = 0; index < std::ssize(result.graph.streams); ++index) {
    const TaskStream& stream = result.graph.streams[index];
    if (stream.tasks.empty() || stream.order == TaskStream::Order::None) continue;
    const int process = stream.stage + 1;
    const std::size_t thread = result.graph.streams.size() + index + 1;
    if (named.insert(process).second) events.name("process", process, 0, process_name(result, stream.stage));
    events.name("thread", process, thread, stream.name);
    for (int task = 0; task < std::ssize(stream.tasks); ++task) {
      if (result.run.span({index, task}).start >= until) continue;
      const double start = trace_time(result.run.span({index, task}).start);
      events.add(fmt::format(R"("ph":"X",{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f})",
                             task_slice(result.calls, stream.tasks[task]), process, thread, start,
                             trace_time(result.run.span({index, task}).end) - start));
    }
  }
  if (tasks > kMostTimelineTasks) {
    events.cut(fmt::format("the timeline is capped at {} of {} tasks, which is its first {:.1f} ms",
                           kMostTimelineTasks, tasks, until.ms()),
               notes);
  }
  return events.document(fmt::format(R"("total_tasks":{})", tasks));
}

}  // namespace collsim::detail
