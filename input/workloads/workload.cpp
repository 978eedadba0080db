#include "input/workloads/workload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/scenario/job_reader.hpp"
#include "input/text/json/lists.hpp"
#include "input/workloads/training.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMaxWorkloadGroups = 32;
constexpr std::size_t kMaxWorkloadOps = 1000;
constexpr std::int64_t kMaxOpCount = 1'000'000'000;
constexpr double kMaxComputeMs = 1e9;

std::vector<Workload::Axis> read_parallel_axes(const JsonValue& parallel) {
  std::vector<Workload::Axis> axes;
  std::int64_t ranks = 1;
  for (const auto& [name, size] : named_entries(parallel, 1, kMaxWorkloadGroups)) {
    axes.push_back({name, size.as_int(1, kMaxGpus)});
    ranks *= axes.back().size;
    if (ranks > kMaxGpus)
      parallel.fail(fmt::format("these multiply to more than the limit of {} GPUs", kMaxGpus));
  }
  return axes;
}

/// Indices into `axes`, in the order in which `list` names them.
std::vector<std::size_t> read_axis_names(const JsonValue& list, const std::vector<Workload::Axis>& axes) {
  std::vector<std::size_t> indices;
  for (const JsonValue& name : one_or_more(list, kMaxWorkloadGroups)) {
    const std::size_t index = name.as_choice(names_of(axes));
    if (std::ranges::count(indices, index) > 0) name.fail(quote(axes[index].name) + " is listed twice");
    indices.push_back(index);
  }
  return indices;
}

std::vector<Workload::Axis> in_given_order(const std::vector<Workload::Axis>& axes, const JsonValue& order) {
  const std::vector<std::size_t> listed = read_axis_names(order, axes);
  std::vector<Workload::Axis> ordered;
  ordered.reserve(axes.size());
  for (const std::size_t index : listed) ordered.push_back(axes[index]);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (std::ranges::count(listed, index) > 0) continue;
    if (axes[index].size != 1) order.fail(fmt::format("the axis {} is missing", quote(axes[index].name)));
    ordered.push_back(axes[index]);
  }
  return ordered;
}

/// The axes that talk most go innermost. The order of keys in a JSON object must not matter.
std::vector<Workload::Axis> in_usual_order(std::vector<Workload::Axis> axes) {
  std::ranges::sort(axes, {}, [](const Workload::Axis& axis) {
    return std::pair(std::ranges::find(kModelAxes, to_lower(axis.name)) - kModelAxes.begin(), axis.name);
  });
  return axes;
}

Workload::Group read_workload_group(const std::string& name, const JsonValue& value,
                                    const std::vector<Workload::Axis>& axes) {
  value.allow_keys({"within", "size", "stride"});
  const auto has_this_name = [&](const Workload::Axis& axis) {
    return fold_name(axis.name) == fold_name(name);
  };
  if (std::ranges::any_of(axes, has_this_name)) value.fail("an axis of \"parallel\" already has this name");

  Workload::Group group{.name = name, .within = read_axis_names(value.at("within"), axes)};
  std::ranges::sort(group.within);
  int span = 1;
  for (const std::size_t axis : group.within) span *= axes[axis].size;
  if (const auto stride = value.find("stride")) group.stride = stride->as_int(1, span);
  const auto size = value.find("size");
  group.size = size ? size->as_int(1, span) : span / group.stride;
  if (span % (std::int64_t{group.size} * group.stride) != 0) {
    value.fail(fmt::format("size {} times stride {} must divide the {} ranks that it lies within", group.size,
                           group.stride, span));
  }
  return group;
}

Workload::Op read_workload_op(const JsonValue& value, const std::vector<Workload::Group>& groups) {
  value.allow_keys({"name", "group", "collective", "size", "count", "overlap"});
  Workload::Op op{.group = value.at("group").as_choice(names_of(groups)),
                  .collective = value.at("collective").parsed_by(parse_collective),
                  .size = value.at("size").as_size()};
  if (const auto name = value.find("name")) op.name = name->as_string();
  if (const auto count = value.find("count")) op.count = count->as_int64(1, kMaxOpCount);
  if (const auto overlap = value.find("overlap")) op.overlap = overlap->as_number(0, 1);
  return op;
}

void order_axes(const JsonValue& document, const std::vector<Workload::Axis>& axes, Workload& workload) {
  const auto order = document.find("order");
  workload.axes = order ? in_given_order(axes, *order) : in_usual_order(axes);
  std::vector<Workload::Axis> named = workload.axes;
  if (workload.training) std::erase_if(named, [](const Workload::Axis& axis) { return axis.size == 1; });
  if (order || named.size() < 2) return;
  workload.notes.assume("rank-order",
                        "ranks are laid out in the order " + join(names_of(named)) + ", fastest first");
}

Workload read_model_workload(const JsonValue& document, const std::filesystem::path& folder) {
  for (const char* key : {"ops", "groups", "compute_ms"}) {
    if (const auto value = document.find(key))
      value->fail(R"(a workload with "model" derives this; "compute_tflops" gives it a measured rate)");
  }
  document.allow_keys({"version", "model", "training", "parallel", "order", "dtype", "compute_tflops"});
  const auto parallel = document.find("parallel");
  Workload workload{.place = parallel.value_or(document).place()};
  if (const auto dtype = document.find("dtype")) {
    workload.dtype = dtype->parsed_by(parse_dtype);
  } else {
    workload.dtype = parse_dtype("bfloat16");
    workload.notes.assume("training-dtype", "the model is trained in bfloat16");
  }
  workload.training = read_training(document, folder, *workload.dtype, workload.notes);
  // Only the multiplications have 8 bits; what is sent does not.
  if (workload.training->fp8) workload.dtype = parse_dtype("bfloat16");

  if (parallel) {
    parallel->allow_keys({"tp", "cp", "ep", "dp", "pp", "expert_tp", "shard"});
    if (const auto size = parallel->find("expert_tp"))
      workload.training->expert_tp = size->as_int(1, kMaxGpus);
    if (const auto size = parallel->find("shard")) workload.training->shard = size->as_int(1, kMaxGpus);
  }
  std::vector<Workload::Axis> axes;
  for (const std::string_view name : kModelAxes) {
    const auto size = parallel ? parallel->find(name) : std::nullopt;
    const int otherwise = name == "dp" ? Workload::Axis::kRest : 1;
    axes.push_back({std::string(name), size ? size->as_int(1, kMaxGpus) : otherwise});
  }
  order_axes(document, axes, workload);
  return workload;
}

}  // namespace

Workload read_workload(const JsonValue& document, const std::filesystem::path& folder) {
  document.check_version();
  if (document.find("model") || document.find("training")) return read_model_workload(document, folder);
  if (document.find("model_type") || document.find("hidden_size") || document.find("text_config"))
    document.fail(R"(this is a model's config; name it under "model" in a workload, beside "training")");
  document.allow_keys({"version", "parallel", "order", "groups", "dtype", "compute_ms", "ops", "model"});
  const JsonValue parallel = document.at("parallel");
  Workload workload{.place = parallel.place()};
  order_axes(document, read_parallel_axes(parallel), workload);

  for (std::size_t axis = 0; axis < workload.axes.size(); ++axis) {
    workload.groups.push_back({workload.axes[axis].name, {axis}, workload.axes[axis].size});
  }
  if (const auto groups = document.find("groups")) {
    for (const auto& [name, value] : named_entries(*groups, 0, kMaxWorkloadGroups)) {
      workload.groups.push_back(read_workload_group(name, value, workload.axes));
    }
  }
  for (const JsonValue& op : one_or_more(document.at("ops"), kMaxWorkloadOps)) {
    workload.ops.push_back(read_workload_op(op, workload.groups));
  }

  if (const auto dtype = document.find("dtype")) workload.dtype = dtype->parsed_by(parse_dtype);
  if (const auto compute = document.find("compute_ms")) {
    workload.compute = Duration::from_ms(compute->as_number(0, kMaxComputeMs));
  } else {
    workload.notes.assume(
        "no-compute-time",
        "the workload has no compute_ms, so the step is communication alone and nothing hides");
  }
  return workload;
}

}  // namespace collsim::detail
