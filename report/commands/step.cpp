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

/// Of the milliseconds in a step's text.
int decimals_for(Duration step) { return step > Duration() && step.ms() < 1 ? 3 : 1; }

/// A count is a whole number, unless it is the mean of steps that differ.
Cell whole_or(double count, const Cell& mean) {
  return count == std::floor(count) ? static_cast<std::int64_t>(count) : mean;
}

/// Those that have an operation.
std::vector<std::size_t> called_groups(const StepCalls& calls) {
  std::vector<std::size_t> groups;
  for (std::size_t group = 0; group < calls.groups.size(); ++group) {
    if (std::ranges::count(calls.ops, group, &StepCalls::Op::group) > 0) groups.push_back(group);
  }
  return groups;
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

double tokens_per_second(const ModelFigures& model, Duration step) { return model.tokens / step.ms() * 1e3; }
double tflops_per_gpu(const ModelFigures& model, Duration step) { return model.flops / step.us() / 1e6; }

/// As a workload's "parallel" would have them.
std::vector<std::pair<const char*, int>> stated_sizes(const Layout& layout) {
  std::vector<std::pair<const char*, int>> sizes = {{"tp", layout.tp},
                                                    {"cp", layout.cp},
                                                    {"ep", layout.ep},
                                                    {"dp", layout.dp_beside_ep()},
                                                    {"pp", layout.pp}};
  if (layout.expert_tp != layout.tp) sizes.emplace_back("expert_tp", layout.expert_tp);
  if (layout.shard < layout.cp * layout.dp) sizes.emplace_back("shard", layout.shard);
  return sizes;
}

ResultJson model_figures_json(const ModelFigures& model, Duration step) {
  const Layout& layout = model.layout;
  const GpuMemory& memory = model.memory;
  ResultJson parallel;
  for (const auto& [name, size] : stated_sizes(layout)) parallel[name] = size;
  return {{"parallel", parallel},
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

std::string step_algorithm_text(const StepTiming::Op& timed, int communicators) {
  if (!timed.slowest) return "-";
  std::string text(name_of(timed.slowest->choice.algorithm));
  if (timed.sharp_communicators == communicators) return text + " (SHARP)";
  if (timed.sharp_communicators > 0) text += fmt::format(" (SHARP on {})", timed.sharp_communicators);
  return text;
}

Table call_columns(const StepCalls& calls) {
  using Op = StepCalls::Op;
  const auto group = [&](const Op& op) -> const RankGroup& { return calls.groups[op.group]; };
  return TableBuilder(calls.ops)
      .add({"name"}, &Op::name)
      .add({"group"}, [&](const Op& op) { return group(op).name; })
      .add(Heading::left("group"),
           [&](const Op& op) { return group(op).name + (op.name.empty() ? "" : " " + op.name); })
      .add({"ranks"}, [&](const Op& op) { return group(op).size(); })
      .add(ColumnKey::json("communicators"), [&](const Op& op) { return group(op).communicators.size(); })
      .add(Heading::right("GPUs"),
           [&](const Op& op) {
             return fmt::format("{} x {}", group(op).communicators.size(), group(op).size());
           })
      .add({"collective"}, Heading::left("collective"), &Op::collective)
      .add({"bytes"}, &Op::size)
      .add(Heading::right("size"), [](const Op& op) { return format_size(op.size); })
      .add(ColumnKey::csv("count"), Heading::right("count"),
           [](const Op& op) { return whole_or(op.count, rounded(op.count)); })
      .add(ColumnKey::json("count"), [](const Op& op) { return whole_or(op.count, ResultJson(op.count)); })
      .finish();
}

Table step_rows(const StepResult& result, const StepTiming& timing) {
  using Op = StepTiming::Op;
  const auto index = [&](const Op& op) { return &op - timing.ops.data(); };
  const auto of_slowest = [](auto cell_of) {
    return [cell_of](const Op& op) {
      return op.slowest ? cell_in("", std::invoke(cell_of, *op.slowest)) : Cell::LeftOut();
    };
  };
  const auto algorithm = [&](const Op& op) {
    const RankGroup& group = result.calls.groups[result.calls.ops[index(op)].group];
    return step_algorithm_text(op, static_cast<int>(group.communicators.size()));
  };
  const auto figure = [](const char* title) { return Heading::right(title, "{:.1f}"); };
  const auto part = [&](const char* title) {
    return decimals_for(timing.step) == 1 ? figure(title) : Heading::right(title, "{:.3f}");
  };
  const auto& plain = result.without_sharp;
  const auto if_compared = [&](const char* title) {
    return plain ? std::optional(figure(title)) : std::nullopt;
  };
  return TableBuilder(timing.ops)
      .add(call_columns(result.calls))
      .add({"algorithm"}, of_slowest([](const Row& row) { return row.choice.algorithm; }))
      .add({"protocol"}, of_slowest([](const Row& row) { return row.choice.protocol; }))
      .add(ColumnKey::json("engine"), of_slowest(&Row::engine))
      .add(ColumnKey::json("sharp"), [](const Op& op) { return op.sharp_communicators > 0; })
      .add({"sharp_communicators"}, &Op::sharp_communicators)
      .add(Heading::left("algorithm"), algorithm)
      .add(ColumnKey::json("overlap"), &Op::overlap)
      .add({"time", "us"}, figure("each us"), &time_of_call)
      .add({"total", "ms"}, part("total ms"), &Op::total)
      .add({"exposed", "ms"}, part("exposed ms"), &Op::exposed)
      .add(ColumnKey::csv("without_sharp_time", "us"), if_compared("no SHARP: each us"),
           [&](const Op& op) { return plain ? time_of_call(plain->ops[index(op)]).us() : Cell(); })
      .add(ColumnKey::csv("without_sharp_exposed", "ms"), if_compared("exposed ms"),
           [&](const Op& op) { return plain ? plain->ops[index(op)].exposed.ms() : Cell(); })
      .add(ColumnKey::json("busbw", "GBps"), of_slowest(&Row::busbw))
      .add(ColumnKey::csv("interval", "us"),
           [](const Op& op) { return op.slowest ? time_range(op.slowest->interval) : CellRange(); })
      .add(ColumnKey::json("interval", "us"),
           of_slowest([](const Row& row) { return time_range(row.interval); }))
      .add(ColumnKey::json("interval_busbw", "GBps"), of_slowest(&busbw_range))
      .finish();
}

std::string step_json(const StepResult& result) {
  ResultJson body = step_summary_json(result);
  body["ops"] = rows_json(step_rows(result, result.timing));
  if (result.without_sharp) {
    body["without_sharp"] = step_split_json(result, *result.without_sharp);
    body["without_sharp"]["ops"] = rows_json(step_rows(result, *result.without_sharp));
    body["sharp_difference_holds"] = result.sharp_difference_holds;
  }
  return json_result("step", body, result.notes);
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
  const auto ms = [&](Duration time) { return fmt::format("{:.{}f}", time.ms(), decimals_for(timing.step)); };
  std::string text = fmt::format("Step on {} GPUs: {} ms = {} ms of compute ", result.calls.ranks,
                                 ms(timing.step), ms(timing.compute));
  text += is_listed(result)
              ? "(an input)"
              : fmt::format("+ {} ms {}", ms(timing.bubble), result.trace ? "idle" : "of bubble");
  text += fmt::format(" + {} ms exposed\n", ms(timing.exposed));
  std::vector<std::string> groups;
  for (const std::size_t group : called_groups(result.calls)) {
    groups.push_back(fmt::format("{} {} ms", printable(result.calls.groups[group].name),
                                 ms(result.exposed_by(group, timing))));
  }
  if (groups.size() > 1) text += "Exposed by group: " + join(groups) + ".\n";
  const bool compute_is_exact =
      timing.compute_error.spread == 0 && !(result.trace && result.trace->compute_is_estimated);
  return text + fmt::format("80% interval{}: {} to {} ms.\n",
                            compute_is_exact ? ", with compute taken as exact" : "",
                            ms(timing.interval.lower), ms(timing.interval.upper));
}

std::string step_text(const StepResult& result) {
  const StepTiming& timing = result.timing;
  std::string text = result.calls.ops.empty() ? "" : aligned_text(step_rows(result, timing)) + '\n';
  text += step_sum_text(result);
  if (result.model) text += model_figures_text(*result.model, timing.step);
  if (const auto& trace = result.trace; trace && trace->recorded) {
    text += fmt::format("As recorded{}: {:.1f} ms{}.\n",
                        trace->ranks == result.calls.ranks ? "" : " on " + count_of(trace->ranks, "GPU"),
                        trace->recorded->ms(),
                        trace->steps > 1 ? fmt::format(", the mean of {} steps", trace->steps) : "");
  } else if (trace && trace->traced_ranks < result.calls.ranks) {
    text += fmt::format("From the trace of {}.\n", count_of(trace->traced_ranks, "rank"));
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
  if (const auto& trace = result.trace) {
    json.update({{"steps", trace->steps}, {"recorded_ranks", trace->ranks}});
    if (trace->recorded) json["recorded_ms"] = rounded(trace->recorded->ms());
  }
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
  std::vector<std::string> parts;
  for (const auto& [name, size] : stated_sizes(layout)) {
    if (size > 1 || std::ranges::count(kModelAxes, name) == 0)
      parts.push_back(fmt::format("{} {}", name, size));
  }
  return parts.empty() ? "one GPU" : join(parts);
}

std::string write_step(const StepResult& result, Format format) {
  return write_report(format, {.text = [&] { return step_text(result); },
                               .json = [&] { return step_json(result); },
                               .table = [&] { return step_rows(result, result.timing); }});
}

}  // namespace collsim::detail
