#include "input/scenario/job_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "spec/experts.hpp"
#include "spec/limits.hpp"
#include "spec/names.hpp"
#include "spec/rules.hpp"

namespace collsim::detail {
namespace {

struct DataTypeName {
  std::string_view name;
  int bytes;
  /// Other spellings, between spaces.
  std::string_view aliases;
};

constexpr std::string_view kDefaultRelease = "default-release";

constexpr std::array<DataTypeName, 12> kDataTypeNames = {{
    {"int8", 1, "char"},
    {"uint8", 1, ""},
    {"int32", 4, "int"},
    {"uint32", 4, ""},
    {"int64", 8, ""},
    {"uint64", 8, ""},
    {"half", 2, "float16 fp16"},
    {"float", 4, "float32 fp32"},
    {"double", 8, "float64 fp64"},
    {"bfloat16", 2, "bf16"},
    {"f8e4m3", 1, "fp8 fp8e4m3 float8e4m3"},
    {"f8e5m2", 1, "fp8e5m2 float8e5m2"},
}};

std::vector<Bytes> read_size_list(const JsonValue& value) {
  const std::vector<JsonValue> items = value.is_array() ? value.items() : std::vector{value};
  value.obey([&] { check_size_count(items.size()); });
  return mapped(items, &JsonValue::as_size);
}

SizeRange read_size_range(const JsonValue& value) {
  value.allow_keys({"min", "max", "factor", "step"});
  SizeRange range;
  if (const auto min = value.find("min")) range.min = min->as_size();
  if (const auto max = value.find("max")) range.max = max->as_size();
  if (const auto step = value.find("step")) {
    range.step = step->as_size();
    range.factor = 1;
  }
  if (const auto factor = value.find("factor")) range.factor = factor->as_int(1, 1 << 30);
  value.obey([&] { check_size_order(range); });
  if (const auto count = (range.max - range.min) / range.step + 1;
      range.factor == 1 && count > kMaxSweepSizes) {
    value.fail(fmt::format("{} sizes are above the limit of {}; raise \"step\" or \"factor\"", count,
                           kMaxSweepSizes));
  }
  return range;
}

/// [0, 1, 4] or "0,1,4"; "gpu4" stands for 4.
std::vector<int> read_gpu_list(const JsonValue& value) {
  std::vector<int> gpus;
  const auto add = [&](std::string_view text, const JsonValue& where) {
    const std::string lower = to_lower(trim(text));
    const auto number = parse_integer(lower.starts_with("gpu") ? lower.substr(3) : lower).value_or(-1);
    if (number < 0 || number > kMaxDeviceNumber) {
      where.fail(fmt::format("{} is not a GPU's number from 0 to {}", quote(text), kMaxDeviceNumber));
    }
    if (std::count(gpus.begin(), gpus.end(), number) > 0)
      where.fail(fmt::format("gpu{} is listed twice", number));
    gpus.push_back(static_cast<int>(number));
  };
  if (value.is_array()) {
    for (const auto& item : value.items()) {
      add(item.is_number() ? std::to_string(item.as_int(kDeviceNumberRange)) : item.as_text(), item);
    }
  } else {
    const std::string text = value.as_text();
    for (const auto field : split(text, ',')) add(field, value);
  }
  if (gpus.empty()) value.fail("a job needs at least one GPU");
  return gpus;
}

void require_gpus(const std::vector<int>& wanted, const NodeSpec& node, const JsonValue& where) {
  std::vector<std::string> names;
  for (const int gpu : gpu_numbers(node)) names.push_back(std::to_string(gpu));
  for (const int gpu : wanted) {
    if (std::count(names.begin(), names.end(), std::to_string(gpu)) == 0) {
      where.fail(fmt::format("gpu{} does not exist; the node has GPUs {}", gpu, join(names)));
    }
  }
}

/// CUDA numbers the visible GPUs from 0. A list that cannot mean that names the GPUs themselves.
std::vector<int> among_visible(const JsonValue& devices, std::vector<int> visible, Notes& notes) {
  std::vector<int> gpus = read_gpu_list(devices);
  if (*std::max_element(gpus.begin(), gpus.end()) < std::ssize(visible)) {
    notes.assume("visible-devices",
                 "job.devices counts the GPUs of CUDA_VISIBLE_DEVICES from 0, as CUDA does");
    for (int& gpu : gpus) gpu = visible[gpu];
    return gpus;
  }
  std::erase_if(visible, [&](int gpu) { return std::count(gpus.begin(), gpus.end(), gpu) == 0; });
  if (visible.empty()) devices.fail("CUDA_VISIBLE_DEVICES hides all of these GPUs");
  if (visible.size() < gpus.size())
    notes.warn("devices-hidden", "CUDA_VISIBLE_DEVICES hides some of job.devices; using the others");
  return visible;
}

std::vector<int> read_devices(const JsonValue& job, std::vector<int> gpus, const NodeSpec& node,
                              Notes& notes) {
  const auto devices = job.find("devices");
  const auto visible = job.follow("/env/CUDA_VISIBLE_DEVICES");
  if (const auto& list = visible ? visible : devices) {
    gpus = read_gpu_list(*list);
    require_gpus(gpus, node, *list);
  }
  if (visible && devices) gpus = among_visible(*devices, gpus, notes);
  if (const auto count = job.find("gpus_per_node")) {
    const std::vector<int> usable = visible || devices ? gpus : gpu_numbers(node);
    const auto wanted = static_cast<std::size_t>(count->as_int(1, static_cast<int>(usable.size())));
    if (wanted > gpus.size()) gpus = usable;
    gpus.resize(wanted);
  }
  return gpus;
}

void read_launch(const JsonValue& value, Job& job, Notes& notes) {
  if (const auto count = value.find("ranks_per_gpu")) job.ranks_per_gpu = count->as_int(kRanksPerGpuRange);
  if (const auto count = value.find("cores_per_process")) job.cores_per_process = count->as_int(kCoresRange);
  const int ranks = job.ranks_per_node();
  if (const auto count = value.find("gpus_per_thread")) job.gpus_per_thread = count->as_int(kPerProcessRange);
  if (const auto count = value.find("threads_per_process"))
    job.threads_per_process = count->as_int(kPerProcessRange);
  // --devices may have narrowed a job that was written for the whole node.
  if (job.gpus_per_thread * job.threads_per_process > ranks) {
    notes.warn("gpus-per-process",
               fmt::format("a process is to drive {} {}, but the job has {} per node; it drives those",
                           job.gpus_per_thread * job.threads_per_process,
                           job.ranks_per_gpu > 1 ? "ranks" : "GPUs", ranks));
  }
  job.gpus_per_thread = std::min(job.gpus_per_thread, ranks);
  job.threads_per_process = std::min(job.threads_per_process, ranks / job.gpus_per_thread);
  if (const auto count = value.find("iterations")) job.iterations = count->as_int(kIterationsRange);
  if (const auto check = value.find("check")) job.check = check->as_bool();
  if (const auto blocking = value.find("blocking")) job.blocking = blocking->as_bool();
  note_timed_barrier(job.blocking, notes);
  if (const auto graph = value.find("cuda_graph")) job.cuda_graph = graph->as_bool();
  if (const auto how = value.find("register")) {
    const std::vector<std::string> names = registration_names();
    job.registration =
        static_cast<Registration>(how->is_number() ? how->as_int(0, static_cast<int>(names.size()) - 1)
                                                   : static_cast<int>(how->as_choice(names)));
  }
}

Experts read_job_experts(const JsonValue& value, Notes& notes) {
  value.allow_keys(
      {"count", "top_k", "hidden", "tokens", "mode", "node_limit", "skew", "dispatch_bits", "sms"});
  Experts experts{.count = value.at("count").as_int(kExpertCountRange),
                  .top_k = value.at("top_k").as_int(kTopKRange),
                  .hidden = value.at("hidden").as_int(kHiddenRange)};
  if (const auto tokens = value.find("tokens")) {
    const std::vector<JsonValue> items = tokens->is_array() ? tokens->items() : std::vector{*tokens};
    tokens->obey([&] { check_size_count(items.size()); });
    experts.tokens = mapped(items, [](const JsonValue& item) { return item.as_int(kTokensRange); });
  }
  if (const auto mode = value.find("mode")) {
    experts.mode = mode->as_enum<Experts::Mode>(expert_mode_names());
  } else {
    notes.assume("experts-mode",
                 "tokens are sent in the low-latency mode; for training and prefill, set "
                 "job.experts.mode to throughput");
  }
  if (const auto limit = value.find("node_limit")) experts.node_limit = limit->as_int(kNodeLimitRange);
  if (const auto skew = value.find("skew")) experts.skew = skew->as_number(kSkewRange);
  if (const auto bits = value.find("dispatch_bits")) experts.dispatch_bits = bits->as_int(8, 16);
  if (const auto sms = value.find("sms")) experts.sms = sms->as_int(kExpertSmsRange);
  return experts;
}

}  // namespace

NcclVersion parse_nccl_version(std::string_view text) {
  std::string_view number = trim(text);
  if (number.starts_with('v') || number.starts_with('V')) number.remove_prefix(1);
  const auto parts = split(number.substr(0, number.find_first_of("+- ")), '.');
  const auto first = parse_integer(parts[0]).value_or(0);
  // NCCL_VERSION_CODE gave the minor version one digit until 2.8, and two since.
  std::int64_t minor = -1;
  if (parts.size() == 1 && first / 10000 == 2) minor = first / 100 % 100;
  if (parts.size() == 1 && first / 1000 == 2) minor = first / 100 % 10;
  if (parts.size() > 1 && first == 2) minor = parse_integer(parts[1]).value_or(-1);
  if (minor < kNcclMinorRange.min || minor > kNcclMinorRange.max)
    throw Error(quote(text) + " is not a version of NCCL 2, such as 2.27 or 2.21.5");
  return {2, static_cast<int>(minor)};
}

DataType parse_dtype(std::string_view text) {
  const std::string folded = fold_name(text);
  std::vector<std::string> names;
  for (const auto& [name, bytes, aliases] : kDataTypeNames) {
    const auto others = words(aliases);
    if (folded == name || std::count(others.begin(), others.end(), folded) > 0)
      return {std::string(name), Bytes(bytes)};
    names.emplace_back(name);
  }
  throw Error(unknown_name("data type", text, names));
}

std::optional<Bytes> element_size(std::string_view type) {
  for (const auto& [name, bytes, aliases] : kDataTypeNames) {
    if (type == name) return Bytes(bytes);
  }
  return std::nullopt;
}

void note_timed_barrier(bool is_timed, Notes& notes) {
  notes.withdraw("barrier-not-modelled");
  if (!is_timed) return;
  notes.warn(
      "barrier-not-modelled",
      "with -z 1, nccl-tests also times a barrier between its processes after each iteration, which is "
      "left out");
}

void forget_default_release(Notes& notes) { notes.withdraw(kDefaultRelease); }

Job read_job(const JsonValue& value, const NodeSpec& node, Notes& notes) {
  if (const Job job; !value.find("nccl")) {
    notes.assume(kDefaultRelease,
                 fmt::format("NCCL {}.{}; releases plan differently, so name yours with --nccl or job.nccl",
                             job.nccl.major, job.nccl.minor));
  }
  return read_job_over({.devices = gpu_numbers(node)}, value, node, notes);
}

Job read_job_over(Job base, const JsonValue& value, const NodeSpec& node, Notes& notes) {
  value.allow_keys({"collective", "devices", "gpus_per_node", "gpus_per_thread", "threads_per_process",
                    "sizes", "dtype", "reduction", "root", "iterations", "check", "blocking", "cuda_graph",
                    "env", "nccl", "ranks_per_gpu", "register", "cores_per_process", "experts"});
  Job job = std::move(base);
  if (const auto collective = value.find("collective"))
    job.collective = collective->parsed_by(parse_collective);
  if (const auto sizes = value.find("sizes")) {
    if (sizes->is_object()) {
      job.sizes = read_size_range(*sizes);
    } else {
      job.sizes = read_size_list(*sizes);
    }
  }
  if (const auto experts = value.find("experts")) job.experts = read_job_experts(*experts, notes);
  if (const auto dtype = value.find("dtype")) job.dtype = dtype->parsed_by(parse_dtype);
  if (const auto reduction = value.find("reduction")) {
    const std::vector<std::string> names = reduction_names();
    job.reduction = names[reduction->as_choice(names)];
  }
  if (const auto root = value.find("root")) job.root = root->as_int(kIndexRange);
  if (const auto nccl = value.find("nccl")) job.nccl = nccl->parsed_by(parse_nccl_version);
  if (const auto env = value.find("env")) {
    for (const auto& [name, setting] : env->members()) job.env[to_upper(trim(name))] = setting.as_text();
    job.env.erase("CUDA_VISIBLE_DEVICES");
  }
  job.devices = read_devices(value, job.devices, node, notes);
  read_launch(value, job, notes);
  return job;
}

}  // namespace collsim::detail
