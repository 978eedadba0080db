#include "report/commands/step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

Duration time_of_call(const StepTiming::Op& op) { return op.slowest ? op.slowest->time : Duration(); }

bool is_listed(const StepResult& result) { return !result.model && !result.trace; }

/// A whole number, unless it is the mean of steps that differ.
Cell count_cell(double count) {
  return count == std::floor(count) ? Cell(static_cast<std::int64_t>(count)) : Cell(rounded(count));
}

/// Those that have an operation.
std::vector<std::size_t> called_groups(const StepCalls& calls) {
  std::vector<std::size_t> groups;
  for (std::size_t group = 0; group < calls.groups.size(); ++group) {
    if (std::ranges::count(calls.ops, group, &StepCalls::Op::group) > 0) groups.push_back(group);
  }
  return groups;
}

ResultJson step_op_json(const StepCalls& calls, const StepCalls::Op& op, const StepTiming::Op& timed) {
  const StepCalls::Group& group = calls.groups[op.group];
  const bool whole = op.count == std::floor(op.count);
  ResultJson json = {
      {"name", op.name},
      {"group", group.name},
      {"ranks", group.size()},
      {"communicators", group.communicators.size()},
      {"collective", name_of(op.collective)},
      {"bytes", op.size.count()},
      {"count", whole ? ResultJson(static_cast<std::int64_t>(op.count)) : ResultJson(op.count)},
      {"overlap", rounded(timed.overlap)},
      {"time_us", rounded(time_of_call(timed).us())},
      {"total_ms", rounded(timed.total.ms())},
      {"exposed_ms", rounded(timed.exposed.ms())},
      {"sharp", timed.sharp_communicators > 0},
      {"sharp_communicators", timed.sharp_communicators}};
  if (const auto& row = timed.slowest) {
    json["busbw_GBps"] = rounded(row->busbw.gbytes());
    json["algorithm"] = name_of(row->choice.algorithm);
    json["protocol"] = name_of(row->choice.protocol);
    json["engine"] = name_of(row->engine);
    json["interval_us"] = cell_json(time_range(row->interval));
    json["interval_busbw_GBps"] = cell_json(busbw_range(*row));
  }
  return json;
}

ResultJson step_split_json(const StepResult& result, const StepTiming& timing) {
  // Rounding the sum to six digits would hide a small gain in a long step.
  const Duration rest = timing.compute + timing.bubble;
  const double compute_ms = is_listed(result) ? timing.compute.ms() : rounded(timing.compute.ms());
  const double rest_ms = compute_ms + rounded(timing.bubble.ms());
  const double step_ms = rest_ms + rounded(timing.exposed.ms());
  const auto end_ms = [&](Duration end) {
    return end == timing.step ? step_ms : rest_ms + rounded((end - rest).ms());
  };
  ResultJson groups = ResultJson::object();
  for (const std::size_t group : called_groups(result.calls))
    groups[valid_utf8(result.calls.groups[group].name)] = rounded(result.exposed_by(group, timing).ms());
  return {{"step_ms", step_ms},
          {"interval_ms", {end_ms(timing.interval.lower), end_ms(timing.interval.upper)}},
          {"compute_ms", compute_ms},
          {"bubble_ms", rounded(timing.bubble.ms())},
          {"exposed_ms", rounded(timing.exposed.ms())},
          {"exposed_ms_by_group", groups}};
}

ResultJson step_ops_json(const StepCalls& calls, const StepTiming& timing) {
  ResultJson ops = ResultJson::array();
  for (std::size_t i = 0; i < timing.ops.size(); ++i)
    ops.push_back(step_op_json(calls, calls.ops[i], timing.ops[i]));
  return ops;
}

double tokens_per_second(const ModelFigures& model, Duration step) { return model.tokens / step.ms() * 1e3; }
double tflops_per_gpu(const ModelFigures& model, Duration step) { return model.flops / step.us() / 1e6; }

ResultJson model_figures_json(const ModelFigures& model, Duration step) {
  const Layout& layout = model.layout;
  const GpuMemory& memory = model.memory;
  return {{"parallel",
           {{"tp", layout.tp}, {"cp", layout.cp}, {"ep", layout.ep}, {"dp", layout.dp}, {"pp", layout.pp}}},
          {"micro_batches", layout.micro_batches},
          {"model_parameters", std::llround(std::min(model.parameters, 1e18))},
          {"tokens_per_second", rounded(tokens_per_second(model, step))},
          {"tflops_per_gpu", rounded(tflops_per_gpu(model, step))},
          {"compute_parts_ms",
           {{"matmul", rounded(model.compute.matmul.ms())},
            {"attention", rounded(model.compute.attention.ms())},
            {"memory", rounded(model.compute.memory.ms())},
            {"kernels", rounded(model.compute.kernels.ms())}}},
          {"memory_GiB", rounded(in_gib(memory.total()))},
          {"fits", model.fits()},
          {"memory_parts_GiB",
           {{"weights", rounded(in_gib(memory.weights))},
            {"gradients", rounded(in_gib(memory.gradients))},
            {"optimizer", rounded(in_gib(memory.optimizer))},
            {"activations", rounded(in_gib(memory.activations))},
            {"reserved", rounded(in_gib(memory.reserved))}}}};
}

std::string step_json(const StepResult& result) {
  ResultJson body = step_summary_json(result);
  body["ops"] = step_ops_json(result.calls, result.timing);
  if (result.without_sharp) {
    body["without_sharp"] = step_split_json(result, *result.without_sharp);
    body["without_sharp"]["ops"] = step_ops_json(result.calls, *result.without_sharp);
    body["sharp_difference_holds"] = result.sharp_difference_holds;
  }
  return json_result("step", body, result.notes);
}

std::string step_algorithm_text(const StepTiming::Op& timed, int communicators) {
  if (!timed.slowest) return "-";
  std::string text(name_of(timed.slowest->choice.algorithm));
  if (timed.sharp_communicators == communicators) return text + " (SHARP)";
  if (timed.sharp_communicators > 0) text += fmt::format(" (SHARP on {})", timed.sharp_communicators);
  return text;
}

/// One operation, and its times.
struct StepLine {
  const StepCalls::Op& op;
  const StepCalls::Group& group;
  int communicators = 0;
  const StepTiming::Op& timed;
  const StepTiming::Op* without_sharp = nullptr;
};

std::vector<StepLine> step_lines(const StepResult& result) {
  std::vector<StepLine> lines;
  for (std::size_t i = 0; i < result.calls.ops.size(); ++i) {
    const StepCalls::Op& op = result.calls.ops[i];
    const StepCalls::Group& group = result.calls.groups[op.group];
    lines.push_back({op, group, static_cast<int>(group.communicators.size()), result.timing.ops[i],
                     result.without_sharp ? &result.without_sharp->ops[i] : nullptr});
  }
  return lines;
}

Table step_rows(const StepResult& result) {
  const std::vector<StepLine> lines = step_lines(result);
  const auto figure = [](const char* title) { return Heading::right(title, "{:.1f}"); };
  const auto if_compared = [&](const char* title) {
    return result.without_sharp ? std::optional(figure(title)) : std::nullopt;
  };
  return TableBuilder(lines)
      .add({"name"}, [](const StepLine& line) { return line.op.name; })
      .add({"group"}, [](const StepLine& line) { return line.group.name; })
      .add(Heading::left("group"),
           [](const StepLine& line) {
             return line.op.name.empty() ? line.group.name : line.group.name + " " + line.op.name;
           })
      .add({"ranks"}, [](const StepLine& line) { return line.group.size(); })
      .add(Heading::right("GPUs"),
           [](const StepLine& line) { return fmt::format("{} x {}", line.communicators, line.group.size()); })
      .add({"collective"}, Heading::left("collective"),
           [](const StepLine& line) { return name_of(line.op.collective); })
      .add({"bytes"}, [](const StepLine& line) { return line.op.size.count(); })
      .add(Heading::right("size"), [](const StepLine& line) { return format_size(line.op.size); })
      .add({"count"}, Heading::right("count"), [](const StepLine& line) { return count_cell(line.op.count); })
      .add({"algorithm"},
           [](const StepLine& line) {
             return line.timed.slowest ? name_of(line.timed.slowest->choice.algorithm) : "";
           })
      .add({"protocol"},
           [](const StepLine& line) {
             return line.timed.slowest ? name_of(line.timed.slowest->choice.protocol) : "";
           })
      .add({"sharp_communicators"}, [](const StepLine& line) { return line.timed.sharp_communicators; })
      .add(Heading::left("algorithm"),
           [](const StepLine& line) { return step_algorithm_text(line.timed, line.communicators); })
      .add({"time", "us"}, figure("each us"),
           [](const StepLine& line) { return time_of_call(line.timed).us(); })
      .add({"total", "ms"}, figure("total ms"), [](const StepLine& line) { return line.timed.total.ms(); })
      .add({"exposed", "ms"}, figure("exposed ms"),
           [](const StepLine& line) { return line.timed.exposed.ms(); })
      .add({"without_sharp_time", "us"}, if_compared("no SHARP: each us"),
           [](const StepLine& line) {
             return line.without_sharp != nullptr ? Cell(time_of_call(*line.without_sharp).us()) : Cell();
           })
      .add({"without_sharp_exposed", "ms"}, if_compared("exposed ms"),
           [](const StepLine& line) {
             return line.without_sharp != nullptr ? Cell(line.without_sharp->exposed.ms()) : Cell();
           })
      .add({"interval_lower", "us"},
           [](const StepLine& line) {
             return line.timed.slowest ? line.timed.slowest->interval.lower.us() : 0;
           })
      .add({"interval_upper", "us"},
           [](const StepLine& line) {
             return line.timed.slowest ? line.timed.slowest->interval.upper.us() : 0;
           })
      .finish();
}

std::string model_figures_text(const ModelFigures& model, Duration step) {
  const GpuMemory& memory = model.memory;
  return fmt::format(
      "{:.1f}B parameters; {}; micro-batches: {}. {:.0f} tokens/s, {:.0f} TFLOP/s per GPU.\n"
      "Memory: {:.1f} of {:.1f} GiB, so it {} (weights {:.1f}, gradients {:.1f}, optimizer {:.1f}, "
      "activations {:.1f}, reserved {:.1f}).\n",
      model.parameters / 1e9, layout_text(model.layout), model.layout.micro_batches,
      tokens_per_second(model, step), tflops_per_gpu(model, step), in_gib(memory.total()),
      in_gib(model.capacity), model.fits() ? "fits" : "does not fit", in_gib(memory.weights),
      in_gib(memory.gradients), in_gib(memory.optimizer), in_gib(memory.activations),
      in_gib(memory.reserved));
}

std::string step_sum_text(const StepResult& result) {
  const StepTiming& timing = result.timing;
  std::string text = fmt::format("Step on {} GPUs: {:.1f} ms = {:.1f} ms of compute ", result.calls.ranks,
                                 timing.step.ms(), timing.compute.ms());
  text += is_listed(result)
              ? "(an input)"
              : fmt::format("+ {:.1f} ms {}", timing.bubble.ms(), result.trace ? "idle" : "of bubble");
  text += fmt::format(" + {:.1f} ms exposed\n", timing.exposed.ms());
  std::vector<std::string> groups;
  for (const std::size_t group : called_groups(result.calls)) {
    groups.push_back(fmt::format("{} {:.1f} ms", printable(result.calls.groups[group].name),
                                 result.exposed_by(group, timing).ms()));
  }
  if (groups.size() > 1) text += "Exposed by group: " + join(groups) + ".\n";
  const bool compute_is_exact = timing.compute_error.spread == 0;
  return text + fmt::format("80% interval{}: {:.1f} to {:.1f} ms.\n",
                            compute_is_exact ? ", with compute taken as exact" : "",
                            timing.interval.lower.ms(), timing.interval.upper.ms());
}

std::string step_text(const StepResult& result) {
  const StepTiming& timing = result.timing;
  std::string text = result.calls.ops.empty() ? "" : aligned_text(step_rows(result)) + '\n';
  text += step_sum_text(result);
  if (result.model) text += model_figures_text(*result.model, timing.step);
  if (result.trace) {
    text += fmt::format(
        "As recorded: {:.1f} ms{}.\n", result.trace->recorded.ms(),
        result.trace->steps > 1 ? fmt::format(", the mean of {} steps", result.trace->steps) : "");
  }
  if (const auto& plain = result.without_sharp; plain && plain->step > Duration()) {
    const Duration saved = plain->step - timing.step;
    text += fmt::format(
        "Without SHARP: {:.1f} ms. SHARP {} {:.1f} ms, {:.2f}% of the step{}.\n", plain->step.ms(),
        saved < Duration() ? "costs" : "saves", std::abs(saved.ms()), 100 * std::abs(saved / plain->step),
        result.sharp_difference_holds || saved == Duration() ? "" : ", which is within the model's error");
  }
  return text + assumption_lines(result.notes);
}

}  // namespace

ResultJson step_summary_json(const StepResult& result) {
  ResultJson json = {{"ranks", result.calls.ranks}};
  json.update(step_split_json(result, result.timing));
  if (result.model) json.update(model_figures_json(*result.model, result.timing.step));
  if (result.trace)
    json.update({{"steps", result.trace->steps}, {"recorded_ms", rounded(result.trace->recorded.ms())}});
  return json;
}

std::string step_split_text(const StepResult& result) {
  const StepTiming& timing = result.timing;
  std::vector<std::string> parts;
  const auto add = [&](const std::string& name, Duration time) {
    if (time > timing.step * 0.005)
      parts.push_back(fmt::format("{} {:.0f}%", name, 100 * (time / timing.step)));
  };
  add("compute", timing.compute);
  add("bubble", timing.bubble);
  for (const std::size_t group : called_groups(result.calls))
    add(result.calls.groups[group].name, result.exposed_by(group, timing));
  return join(parts);
}

std::string layout_text(const Layout& layout) {
  const std::array sizes = {layout.tp, layout.cp, layout.ep, layout.dp, layout.pp};
  std::vector<std::string> parts;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes.at(axis) > 1) parts.push_back(fmt::format("{} {}", kModelAxes.at(axis), sizes.at(axis)));
  }
  return parts.empty() ? "one GPU" : join(parts);
}

std::string write_step(const StepResult& result, Format format) {
  return write_report(format, {.text = [&] { return step_text(result); },
                               .json = [&] { return step_json(result); },
                               .table = [&] { return step_rows(result); }});
}

}  // namespace collsim::detail
