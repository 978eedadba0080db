#include "input/nccl_tests/flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/nccl_tests/launcher/layout.hpp"
#include "input/nccl_tests/rank_order.hpp"
#include "input/scenario/job_reader.hpp"
#include "input/scenario/reader.hpp"
#include "input/text/json/text.hpp"
#include "spec/experts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kNoEffect = "No effect on the prediction";
constexpr std::string_view kOnlyWarns = "Not modelled: warns";

constexpr auto kNcclTestsFlagList = std::to_array<NcclTestsFlag>({
    {'b', "minbytes", "SIZE", "The first size (default 8)"},
    {'e', "maxbytes", "SIZE", "The last size (default 8G)"},
    {'f', "stepfactor", "N", "The factor between sizes (default 2); 1 or less steps by -i"},
    {'i', "stepbytes", "SIZE", "The step between sizes (default 1M)"},
    {0, "ppn", "N", "Processes per node; a node uses --ppn x -t x -g GPUs"},
    {'t', "nthreads", "N", "Threads per process"},
    {'g', "ngpus", "N", "GPUs per thread; -g 1 alone means a process on every GPU"},
    {'n', "iters", "N", "Iterations queued back to back (default 20)"},
    {'c', "check", "N", "0 leaves more GPU memory for large sizes"},
    {'o', "op", "NAME", "sum (default), prod, min, max, avg or mulsum"},
    {'d', "datatype", "NAME", "float (default), half, bfloat16, double, int8, ..."},
    {'r', "root", "RANK", "The root of broadcast, reduce, gather and scatter"},
    {'z', "blocking", "N", "Not 0: wait after each iteration"},
    {'G', "cudagraph", "N", "Not 0: launch from a CUDA graph"},
    {'R', "local_register", "N", "Register the buffers: 0 no (default), 1 locally, 2 as symmetric windows"},
    {'m', "agg_iters", "N", kOnlyWarns},
    {'w', "warmup_iters", "N", "No effect on the prediction; 0 warns"},
    {'a', "average", "N", kOnlyWarns},
    {'y', "stream_null", "N", kOnlyWarns},
    {'C', "report_cputime", "N", kOnlyWarns},
    {'x', "cta_policy", "N", kOnlyWarns},
    {'D', "device_implementation", "N", kOnlyWarns},
    {'u', "unalign", "N", kOnlyWarns},
    {'I', "per_iter_timing", "N", kOnlyWarns},
    {'J', "output_file", "FILE", "Not written: use --format json"},
    {'V', "device_cta_count", "N", kNoEffect},
    {'K', "per_iter_skip", "N", kNoEffect},
    {'N', "run_cycles", "N", kNoEffect},
    {'p', "parallel_init", "N", kNoEffect},
    {'T', "timeout", "N", kNoEffect},
    {'S', "report_timestamps", "N", kNoEffect},
    {'M', "memory", "N", kNoEffect},
    {0, "memory_report", "N", kNoEffect},
});

/// A flag that changes the measured time unless it has its usual value.
struct UnmodelledFlag {
  std::string_view name;
  std::int64_t usual;
  std::string_view effect;
};

constexpr auto kUnmodelledFlags = std::to_array<UnmodelledFlag>({
    {"agg_iters", 1, "grouping several operations into one launch"},
    {"average", 1, "a time other than the mean over ranks"},
    {"stream_null", 0, "launching on the null stream"},
    {"report_cputime", 0, "reporting the CPU's time"},
    {"cta_policy", 0, "a CTA policy"},
    {"device_implementation", 0, "a device-API kernel"},
    {"unalign", 0, "a misaligned buffer"},
    {"per_iter_timing", 0, "timing each iteration with CUDA events"},
});

constexpr std::int64_t kLargestFlagValue = 1'000'000'000;

/// "-b/--minbytes".
std::string flag_label(std::string_view name) {
  const auto* flag = std::ranges::find(kNcclTestsFlagList, name, &NcclTestsFlag::name);
  return flag->letter != 0 ? fmt::format("-{}/--{}", flag->letter, name) : fmt::format("--{}", name);
}

std::vector<Override> launcher_variables(const LauncherLine& line, Notes& notes) {
  std::vector<Override> overrides;
  for (const auto& [name, value] : line.env) {
    std::error_code ignored;
    if (value.empty()) {
      notes.warn("variable-without-value",
                 fmt::format("the launcher takes {0} from its shell, which is not read; give --env {0}=VALUE",
                             name));
    } else if (name == "CUDA_VISIBLE_DEVICES") {
      overrides.push_back({"/job/devices", json_string(value), name});
    } else if (name == "NCCL_TOPO_FILE" && !std::filesystem::exists(value, ignored)) {
      notes.warn("topology-file-unread",
                 fmt::format("NCCL_TOPO_FILE is left out: {} is not here", quote(value)));
    } else {
      overrides.push_back({"/job/env/" + name, json_string(value), name});
    }
  }
  return overrides;
}

}  // namespace

std::span<const NcclTestsFlag> nccl_tests_flag_list() { return kNcclTestsFlagList; }

Scenario NcclTestsFlags::load(const std::string& system, std::vector<Override> overrides,
                              LoggedPlan* logged) const {
  Notes notes = launcher_.notes;
  const auto variables = launcher_variables(launcher_, notes);
  overrides.insert(overrides.begin(), variables.begin(), variables.end());
  NcclTestsFlags placed = *this;
  const std::string dealt_by = placed.place_processes(system, overrides, notes);
  Scenario scenario = placed.load_placed(system, std::move(overrides), std::move(notes), logged);
  if (!dealt_by.empty() && scenario.nodes > 1) refuse_if_rank_order_counts(scenario.job, dealt_by);
  return scenario;
}

std::string NcclTestsFlags::place_processes(const std::string& system, std::vector<Override>& overrides,
                                            Notes& notes) {
  if (launcher_.kind == LauncherKind::None) return "";
  const Scenario unplaced = load_scenario(system, overrides, CrossCheck::Later);
  OwnLayout own{.ranks_per_process = static_cast<int>(
                    std::min<std::int64_t>(integer("nthreads", 1, 1) * integer("ngpus", 1, 1), kMaxGpus))};
  if (has("ppn")) own.per_node = static_cast<int>(integer("ppn", 1, 1));
  for (const Override& change : overrides) {
    if (change.pointer == "/nodes" || change.pointer == "/hosts") own.nodes = unplaced.nodes;
  }
  const LaunchLayout layout = lay_out(launcher_, unplaced, own, notes);
  if (layout.per_node > 0) set("ppn", std::to_string(layout.per_node));
  if (layout.nodes == 0 || own.nodes) return layout.dealt_by;
  overrides.push_back({"/nodes", std::to_string(layout.nodes), "the launcher's nodes"});
  if (!layout.hosts.empty())
    overrides.push_back({"/hosts", json_string(join(layout.hosts)), "the launcher's hosts"});
  return layout.dealt_by;
}

Scenario NcclTestsFlags::load_placed(const std::string& system, std::vector<Override> overrides, Notes notes,
                                     LoggedPlan* logged) const {
  for (const auto& [name, pointer] :
       {std::pair{"datatype", "/job/dtype"}, std::pair{"op", "/job/reduction"}}) {
    const auto found = values_.find(name);
    if (found == values_.end()) continue;
    if (to_lower(found->second) == "all") {
      notes.warn("flag-narrowed", fmt::format("{} all: only the scenario's is simulated", flag_label(name)));
    } else {
      overrides.push_back({pointer, found->second, flag_label(name)});
    }
  }
  Scenario scenario = load_system(system, overrides, CrossCheck::Now, logged);
  scenario.notes.merge(notes);
  apply_launch(scenario);
  apply_sizes(scenario);
  apply_loop(scenario);
  warn_of_unmodelled(scenario.notes);
  return scenario;
}

std::int64_t NcclTestsFlags::integer(std::string_view name, std::int64_t otherwise,
                                     std::int64_t least) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return otherwise;
  const std::string& text = found->second;
  char* end = nullptr;
  // nccl-tests drops a fraction, so that `-f 1.5` steps by -i.
  const double value = std::trunc(std::strtod(text.c_str(), &end));
  const bool in_range = value >= static_cast<double>(least) && value <= kLargestFlagValue;
  if (text.empty() || *end != '\0' || !in_range) {
    const char* hint = text.find('=') != std::string::npos
                           ? "; pass variables with --env, or paste the whole mpirun line"
                           : "";
    throw Error(flag_label(name), fmt::format("expected a whole number from {} to {}, not \"{}\"{}", least,
                                              kLargestFlagValue, text, hint));
  }
  return static_cast<std::int64_t>(value);
}

Bytes NcclTestsFlags::size(std::string_view name, Bytes otherwise) const {
  const auto found = values_.find(name);
  try {
    return found == values_.end() ? otherwise : parse_size(found->second);
  } catch (const Error& error) {
    throw Error(flag_label(name), error.what());
  }
}

void NcclTestsFlags::apply_launch(Scenario& scenario) const {
  if (!has("ppn") && !has("nthreads") && !has("ngpus")) return;
  Job& job = scenario.job;
  job.threads_per_process = static_cast<int>(integer("nthreads", 1, 1));
  job.gpus_per_thread = static_cast<int>(integer("ngpus", 1, 1));
  if (!has("ppn") && !has("nthreads") && job.gpus_per_thread == 1) return;

  const std::int64_t processes = integer("ppn", 1, 1);
  const double wanted = static_cast<double>(processes) * job.threads_per_process * job.gpus_per_thread;
  const std::string asked =
      fmt::format("--ppn {} x -t {} x -g {} needs {:.0f} {} per node", processes, job.threads_per_process,
                  job.gpus_per_thread, wanted, job.ranks_per_gpu > 1 ? "ranks" : "GPUs");
  if (wanted > job.ranks_per_node())
    throw Error(fmt::format("{}, but the job has {}", asked, job.ranks_per_node()));
  if (static_cast<int>(wanted) % job.ranks_per_gpu != 0)
    throw Error(fmt::format("{}, which is no multiple of job.ranks_per_gpu ({})", asked, job.ranks_per_gpu));
  const auto gpus = static_cast<std::size_t>(wanted) / job.ranks_per_gpu;
  if (!has("ppn") && gpus < job.devices.size()) {
    scenario.notes.assume("gpus-per-process",
                          fmt::format("one process per node, so {} of {} GPUs are used; --ppn sets more",
                                      gpus, job.devices.size()));
  }
  job.devices.resize(gpus);
}

void NcclTestsFlags::apply_sizes(Scenario& scenario) const {
  if (!has("minbytes") && !has("maxbytes") && !has("stepfactor") && !has("stepbytes")) return;
  refuse_tokens(scenario.job.collective, "it has no sizes in bytes; give --tokens");
  const auto* given = std::get_if<SizeRange>(&scenario.job.sizes);
  SizeRange range = given != nullptr ? *given : SizeRange();
  range.min = size("minbytes", range.min);
  range.max = size("maxbytes", range.max);
  range.step = size("stepbytes", range.step);
  range.factor = integer("stepfactor", has("stepbytes") ? 1 : range.factor, -kLargestFlagValue);
  if (range.min > range.max) {
    throw Error(fmt::format("the first size (-b, {}) is above the last (-e, {})", format_size(range.min),
                            format_size(range.max)));
  }
  if (!has("stepfactor") && range.factor > 1 && range.min < range.max) {
    scenario.notes.assume(
        "size-factor", fmt::format("sizes grow by a factor of {}; -f 1 steps by -i instead", range.factor));
  }
  scenario.job.sizes = range;
}

void NcclTestsFlags::apply_loop(Scenario& scenario) const {
  Job& job = scenario.job;
  const auto is_on = [this](std::string_view name, bool otherwise) {
    return has(name) ? integer(name, 0, 0) != 0 : otherwise;
  };
  job.iterations = static_cast<int>(integer("iters", job.iterations, 1));
  job.check = is_on("check", job.check);
  job.blocking = is_on("blocking", job.blocking);
  job.cuda_graph = is_on("cudagraph", job.cuda_graph);
  if (has("blocking")) {
    const std::int64_t mode = integer("blocking", 0, 0);
    note_timed_barrier(mode == 1, scenario.notes);
    // nccl-tests cannot leave the barrier out of a graph's time, and so does not wait at all.
    if (mode == 3 && job.cuda_graph) job.blocking = false;
  }
  const std::int64_t registration = integer("local_register", static_cast<int>(job.registration), 0);
  if (registration > static_cast<int>(Registration::Symmetric)) {
    throw Error(flag_label("local_register"),
                fmt::format("expected 0 (none), 1 (local) or 2 (symmetric), not {}", registration));
  }
  job.registration = static_cast<Registration>(registration);

  const bool every_root = has("root") && (values_.at("root") == "all" || integer("root", 0, -1) == -1);
  if (every_root)
    scenario.notes.warn("flag-narrowed", fmt::format("-r/--root: only root {} is simulated", job.root));
  if (!every_root) job.root = static_cast<Rank>(integer("root", job.root, 0));
  const std::int64_t ranks = std::int64_t{scenario.nodes} * job.ranks_per_node();
  if (job.root >= ranks) {
    throw Error(flag_label("root"),
                fmt::format("there is no rank {}; ranks are 0 to {}", job.root, ranks - 1));
  }
}

void NcclTestsFlags::warn_of_unmodelled(Notes& notes) const {
  for (const auto& flag : kUnmodelledFlags) {
    const std::int64_t value = integer(flag.name, flag.usual, -1);
    if (value == flag.usual) continue;
    notes.warn("flag-not-modelled", fmt::format("{} {}: {} is not modelled, so real times may differ",
                                                flag_label(flag.name), value, flag.effect));
  }
  if (integer("warmup_iters", 1, 0) == 0) {
    notes.warn(
        "flag-not-modelled",
        "-w/--warmup_iters 0: the cost of first connections is not modelled, so real times may be longer");
  }
  if (has("output_file"))
    notes.warn("flag-ignored", "-J/--output_file: no file is written; use --format json");
}

}  // namespace collsim::detail
