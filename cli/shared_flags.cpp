#include "cli/shared_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analysis/plan/logged_plan_check.hpp"
#include "cli/console.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/profile.hpp"
#include "report/formats/json.hpp"
#include "report/formats/text.hpp"
#include "spec/experts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::cli {
namespace {

constexpr int kMostJobs = 1024;
constexpr const char* kEngineHeading = "Engine and output";

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view form) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw Error(fmt::format("expected {}, not {}", form, quote(text)));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Override env_override(const std::string& text) {
  const auto [name, value] = split_assignment(text, "NAME=VALUE, such as NCCL_ALGO=Ring");
  if (name.find_first_of("/~ ") != std::string::npos) {
    throw Error(quote(name) + " is not the name of a variable");
  }
  return {"/job/env/" + name, json_string(value), "--env " + name};
}

Override pointer_override(const std::string& text) {
  const auto [pointer, value] = split_assignment(text, "/json/pointer=VALUE, such as /fabric/routing=ecmp");
  return {pointer, value, "--set " + pointer};
}

}  // namespace

void SystemFlags::declare(Flags& flags, Flags::Need system) {
  flags.argument("SYSTEM",
                 "A scenario, a preset, `local`, NCCL's XML or GRAPH log, or what `nvidia-smi topo -m`, "
                 "`lspci`, `lstopo` or `doctor --save` wrote",
                 system_, system);
  declare_overrides(flags);
  declare_nccl_tests(flags);
}

void SystemFlags::declare_overrides(Flags& flags) {
  const auto text_at = [this](const char* pointer, const char* origin) {
    return [this, pointer, origin](const std::string& text) {
      overrides_.push_back({pointer, json_string(text), origin});
    };
  };
  flags.heading("Changes to the scenario");
  run_option(flags,
             {0, "collective", "NAME", "all_reduce, all_gather, reduce_scatter, broadcast, alltoall, ..."},
             text_at("/job/collective", "--collective"));
  flags.option("--nodes", "N", "The number of nodes", [this](const std::string& text) {
    overrides_.push_back({"/nodes", text, "--nodes"});
  });
  flags.option("--hosts", "LIST", "Their names in rank order, as in gpu[001-064,070]",
               text_at("/hosts", "--hosts"), Flags::Several::Commas);
  flags.option("--fabric", "FILE", "Saved `ibnetdiscover` or `iblinkinfo`, or Slurm's topology.conf or .yaml",
               text_at("/fabric/file", "--fabric"));
  flags.option("--devices", "0,1,4", "The GPUs used on each node, in rank order",
               text_at("/job/devices", "--devices"), Flags::Several::Commas);
  flags.option("--gpu", "PART", "The GPU model; `collsim presets` lists them", text_at("/node/gpu", "--gpu"));
  flags.option(
      "--env", "NAME=VALUE", "An NCCL_* variable; repeatable",
      [this](const std::string& text) { overrides_.push_back(env_override(text)); },
      Flags::Several::Repeated);
  flags.option("--nccl", "VERSION", "NCCL's version, such as 2.27", text_at("/job/nccl", "--nccl"));
  flags.toggle("--sharp", "The switches can reduce, and NCCL_COLLNET_ENABLE=1", [this] { set_sharp(true); });
  flags.toggle("--no-sharp", "They cannot, and NCCL_COLLNET_ENABLE=0", [this] { set_sharp(false); });
  flags.option(
      "--set", "/POINTER=VALUE", "Any key of the scenario; repeatable",
      [this](const std::string& text) { overrides_.push_back(pointer_override(text)); },
      Flags::Several::Repeated);
  flags.heading("Options");
}

void SystemFlags::declare_program(Flags& flags) {
  const auto take = [this](const std::string& path) {
    const std::string_view program = test_program_named(path);
    const Collective collective = parse_collective(
        program.empty() ? std::filesystem::path(path).filename().string() : std::string(program));
    overrides_.push_back({"/job/collective", json_string(name_of(collective)), path});
  };
  flags.argument("PROGRAM", "The nccl-tests program, such as all_gather_perf; sets the collective", take,
                 Flags::Need::Optional);
  flags.option(std::string(kLauncherOption), "LINE", "An mpirun or srun line; or paste it whole after SYSTEM",
               [this](const std::string& line) {
                 if (trim(line).empty()) throw Error("the line is empty");
                 nccl_tests_.set_launcher(parse_launcher_line(line));
               });
}

void SystemFlags::declare_nccl_tests(Flags& flags) {
  flags.heading("The run, as in nccl-tests");
  run_option(flags, {0, "size", "SIZE", "One size: the same as -b SIZE -e SIZE"},
             [this](const std::string& text) {
               // A bad size is reported under the flag that was typed.
               static_cast<void>(parse_size(text));
               nccl_tests_.set("minbytes", text);
               nccl_tests_.set("maxbytes", text);
             });
  if (why_not_.empty()) {
    flags.option(
        "--tokens", "LIST", "Of dispatch and combine, per rank",
        [this](const std::string& text) {
          const auto counts = mapped(split(text, ','), [](std::string_view count) {
            return std::to_string(integer_between(std::string(count), kTokensRange.min, kTokensRange.max));
          });
          overrides_.push_back({"/job/experts/tokens", "[" + join(counts) + "]", "--tokens"});
        },
        Flags::Several::Commas);
  }
  for (const NcclTestsFlag& flag : nccl_tests_flag_list())
    run_option(flags, flag, [this, flag](const std::string& text) { nccl_tests_.set(flag.name, text); });
  flags.heading("Options");
}

void SystemFlags::run_option(Flags& flags, const NcclTestsFlag& flag, Flags::Handler take) const {
  const std::string names =
      fmt::format("{}--{}", flag.letter != 0 ? fmt::format("-{},", flag.letter) : "", flag.name);
  if (why_not_.empty() || std::ranges::count(words(taken_), flag.name) > 0) {
    flags.option(names, std::string(flag.value_name), std::string(flag.help), std::move(take));
  } else {
    flags.refuse(names, std::string(why_not_));
  }
}

void SystemFlags::set_sharp(bool on) {
  const char* origin = on ? "--sharp" : "--no-sharp";
  overrides_.push_back({"/fabric/sharp", on ? "true" : "false", origin});
  overrides_.push_back({"/job/env/NCCL_COLLNET_ENABLE", json_string(on ? "1" : "0"), origin});
}

std::optional<int> SystemFlags::take_nodes() {
  const auto is_nodes = [](const Override& change) { return change.origin == "--nodes"; };
  const auto last = std::find_if(overrides_.rbegin(), overrides_.rend(), is_nodes);
  if (last == overrides_.rend()) return std::nullopt;
  const std::string text = last->value;
  std::erase_if(overrides_, is_nodes);
  try {
    return integer_between(text, kNodesRange.min, kNodesRange.max);
  } catch (const Error& error) {
    throw Error("--nodes", error.what());
  }
}

Scenario SystemFlags::load() const {
  LoggedPlan logged;
  Scenario scenario = nccl_tests_.load(system_, overrides_, &logged);
  if (std::ranges::count(overrides_, "--tokens", &Override::origin) > 0 &&
      !moves_tokens(scenario.job.collective))
    throw Error("--tokens", "only dispatch and combine have tokens");
  scenario.notes.merge(check_logged_plan(scenario, logged));
  return scenario;
}

std::optional<Scenario> SystemFlags::load_if_named() const {
  if (!system_.empty()) return load();
  if (!overrides_.empty()) throw Error(overrides_.front().origin, "it changes a SYSTEM, but none was named");
  return std::nullopt;
}

void EngineFlags::declare(Flags& flags) {
  flags.heading(kEngineHeading);
  flags.option("--engine", "NAME", "auto (default), replay, fast or simgrid",
               [this](const std::string& text) {
                 engine_ = static_cast<Engine>(one_of(text, {kEngineNames.begin(), kEngineNames.end()}));
               });
  flags.option("-j,--jobs", "N", "Threads to use (default 0: one per core)",
               [this](const std::string& text) { jobs_ = integer_between(text, 0, kMostJobs); });
  declare_profile(flags);
}

void EngineFlags::declare_profile(Flags& flags) {
  flags.heading(kEngineHeading);
  flags.option(
      "--profile", "FILE", "Link parameters from `collsim calibrate`; repeatable",
      [this](const std::string& path) { profiles_.push_back(path); }, Flags::Several::Repeated);
  flags.heading("Options");
}

Options EngineFlags::options(Notes& notes) const {
  Options options{
      .engine = engine_, .threads = jobs_, .progress = progress_meter(), .announce = print_notice};
  for (const auto& path : profiles_) apply_profile(path, options.parameters, notes);
  return options;
}

void declare_format(Flags& flags, Format& format) {
  const std::string help =
      fmt::format("table (default), {} or {}", join({kFormatNames.begin() + 1, kFormatNames.end() - 1}),
                  kFormatNames.back());
  flags.heading(kEngineHeading);
  flags.option("--format", "NAME", help, [&format](const std::string& text) {
    format = static_cast<Format>(one_of(text, {kFormatNames.begin(), kFormatNames.end()}));
  });
  flags.toggle("--verbose", "Spell out the notes and rows that the table folds",
               [] { verbose_text() = true; });
  flags.heading("Options");
}

}  // namespace collsim::detail::cli
