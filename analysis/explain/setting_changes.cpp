#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/explain/changes.hpp"
#include "analysis/explain/devices.hpp"
#include "analysis/simulate/job_checks.hpp"
#include "analysis/variables/site_variables.hpp"
#include "planner/releases/defects.hpp"
#include "planner/releases/release.hpp"
#include "planner/settings.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {
namespace {

Change& propose_variable(const std::string& name, const std::string& value, ChangeList& list) {
  return list.add(subject_of_variable(name), fmt::format("set {}={}", name, value),
                  [=](Scenario& scenario) { scenario.job.env[name] = value; });
}

void propose_unsetting(ChangeList& list) {
  for (const auto& [name, value] : list.base().job.env) {
    // These say what the job is, or have been turned into its devices and advertised node.
    if (!name.starts_with("NCCL_") || name.starts_with("NCCL_TESTS_") || name == "NCCL_TOPO_FILE") continue;
    list.add("unset " + name, fmt::format("unset {} (now {})", name, value),
             [unset = name](Scenario& scenario) { scenario.job.env.erase(unset); })
        .long_shot = true;
  }
}

void propose_sharp_variable(const NodeLoad& load, ChangeList& list) {
  const Scenario& base = list.base();
  if (!base.fabric.sharp || base.nodes == 1 || requests_sharp(base.job)) return;
  propose_variable("NCCL_COLLNET_ENABLE", "1", list);
  if (is_point_to_point(base.job.collective) || load.row.sharp) return;
  for (const Algorithm algorithm : kAlgorithms) {
    if (traits_of(algorithm).sharp == SharpUse::Never) continue;
    list.add("NCCL_COLLNET_ENABLE",
             fmt::format("set NCCL_COLLNET_ENABLE=1 and NCCL_ALGO={}", name_of(algorithm)),
             [=](Scenario& scenario) {
               scenario.job.env["NCCL_COLLNET_ENABLE"] = "1";
               scenario.job.env["NCCL_ALGO"] = name_of(algorithm);
             });
  }
}

/// Only for the defects that the prediction includes; of the others, the warning is all that can be said.
void propose_avoiding_defects(const Plan& plan, ChangeList& list) {
  for (const Defect* defect : defects_met(plan, list.base().job)) {
    if (defect->reported_busbw) continue;
    list.add("release", fmt::format("use NCCL {} or later", version_text(defect->mended)),
             [=](Scenario& scenario) { scenario.job.nccl = defect->mended; });
    list.add(subject_of_variable(defect->way_round.begin()->first), "set " + way_round_text(*defect),
             [=](Scenario& scenario) {
               for (const auto& [name, value] : defect->way_round) scenario.job.env[name] = value;
             });
  }
}

/// Later releases tune and search otherwise. One that mends a defect came before, and wins a tie.
void propose_latest_release(ChangeList& list) {
  const NcclVersion latest = modelled_releases().back().version;
  if (list.base().job.nccl >= latest) return;
  list.add("release", "use NCCL " + version_text(latest),
           [=](Scenario& scenario) { scenario.job.nccl = latest; })
      .long_shot = true;
}

void propose_site_variables(const Simulator& simulator, const NodeLoad& load, ChangeList& list) {
  if (runs_at_link_rate(load)) return;
  const bool by_blocks = load.accounting.bottleneck.kind == ResourceKind::Gpu;
  for (const auto& [name, value, likely] : site_variables(simulator, list.base().job.collective, load))
    propose_variable(name, value, list).long_shot = !(likely && by_blocks);
}

void propose_quicker_launches(const NodeLoad& load, ChangeList& list) {
  if (load.accounting.bottleneck.kind != ResourceKind::Latency) return;
  const Job& job = list.base().job;
  if (job.gpus_per_thread > 1) {
    list.add("launch", "launch from one process per GPU (-g 1)",
             [](Scenario& scenario) { scenario.job.gpus_per_thread = scenario.job.threads_per_process = 1; });
  }
  if (!job.cuda_graph) {
    list.add("graph", "launch with CUDA graphs (-G)",
             [](Scenario& scenario) { scenario.job.cuda_graph = true; });
  }
}

/// Other GPUs of the node: each run of neighbours, and an even spread.
void propose_other_gpus(const NodeLoad& load, ChangeList& list) {
  constexpr std::size_t kMostSets = 9;
  const std::vector<int>& now = list.base().job.devices;
  const std::vector<int> all = gpu_numbers(load.graph.spec());
  std::vector<std::vector<int>> sets(1);
  for (std::size_t at = 0; at < now.size() && now.size() < all.size(); ++at)
    sets[0].push_back(all[at * all.size() / now.size()]);
  for (auto first = all.begin(); all.end() - first >= std::ssize(now) && sets.size() < kMostSets;
       first += std::ssize(now)) {
    sets.emplace_back(first, first + std::ssize(now));
  }
  const auto use = [&](const std::string& purpose, const std::string& text, const std::vector<int>& devices) {
    list.add(purpose, text,
             [=](Scenario& scenario) {
               scenario.job.devices = devices;
               scenario.job.env.erase("CUDA_VISIBLE_DEVICES");
               if (devices.size() != now.size())
                 scenario.job.gpus_per_thread = scenario.job.threads_per_process = 1;
               if (devices.size() != now.size()) scenario.job.root = 0;
             })
        .long_shot = true;
  };
  for (const auto& devices : sets) {
    if (!devices.empty() && !std::ranges::is_permutation(devices, now))
      use("gpus", "run on " + gpus_in_words(devices) + " instead", devices);
  }
  const auto islands = nvlink_islands(load.graph, now);
  if (list.base().nodes == 1 && islands.size() > 1 && islands[0].size() > 1) {
    use("island",
        fmt::format("keep the communicator to {}, which NVLink joins ({} ranks instead of {})",
                    gpus_in_words(islands[0]), islands[0].size() * list.base().job.ranks_per_gpu,
                    list.base().job.ranks_per_node()),
        islands[0]);
  }
}

void propose_expert_settings(const NodeLoad& load, ChangeList& list) {
  const auto propose = [&](const std::string& purpose, const std::string& text, const Experts& experts) {
    list.add(purpose, text, [=](Scenario& scenario) { scenario.job.experts = experts; });
  };
  const Experts& now = experts_of(list.base().job);
  const bool pipelined = now.mode == Experts::Mode::Throughput;
  Experts other = now;
  other.mode = pipelined ? Experts::Mode::LowLatency : Experts::Mode::Throughput;
  const GpuPart& gpu = list.base().node.gpu;
  if (token_buffers_fit(other, load.row.size, gpu) && !is_decoding_batch(now, load.row.size)) {
    propose("mode",
            fmt::format("use the {} mode{}", mode_name(other), pipelined ? ", which takes every SM" : ""),
            other);
  }
  if (pipelined && load.accounting.bottleneck.kind == ResourceKind::Gpu) {
    for (const int factor : {2, 3}) {
      other = now;
      other.sms = std::min(now.sms * factor, kExpertSmsRange.max);
      propose("sms", fmt::format("give the kernels {} SMs instead of {}", other.sms, now.sms), other);
    }
  }
  if (now.skew == 1) return;
  other = now;
  other.skew = 1;
  propose("skew", "even out the experts' load", other);
}

}  // namespace

Scenario forcing(Scenario scenario, const Choice& choice) {
  scenario.job.env["NCCL_ALGO"] = name_of(choice.algorithm);
  scenario.job.env["NCCL_PROTO"] = name_of(choice.protocol);
  return scenario;
}

void propose_settings(const Simulator& simulator, const NodeLoad& load, ChangeList& list) {
  const Scenario& base = list.base();
  if (base.advertised && *base.advertised != base.node) {
    list.add(kTopologyFilePurpose, "point NCCL_TOPO_FILE at a corrected topology that shows the real wiring",
             [](Scenario& scenario) {
               scenario.advertised.reset();
               scenario.job.env.erase("NCCL_TOPO_FILE");
             });
  }
  if (moves_tokens(base.job.collective)) {
    propose_unsetting(list);
    propose_expert_settings(load, list);
    return;
  }
  propose_avoiding_defects(simulator.plans().front(), list);
  propose_latest_release(list);
  propose_unsetting(list);
  propose_sharp_variable(load, list);
  propose_site_variables(simulator, load, list);
  propose_quicker_launches(load, list);
  propose_other_gpus(load, list);
}

}  // namespace collsim::detail
