// The signs that need no comparing of hosts: those of the system's own files, and of single runs.
#include <fmt/format.h>

#include <set>

#include "analysis/compare/logged_signs.hpp"
#include "core/text.hpp"
#include "input/nccl_log/variables.hpp"

namespace collsim::detail {
namespace {

std::vector<std::string> hosts_of_campaign(const Scenario& design, const Comparison& result) {
  std::set<std::string> hosts;
  for (const auto& [host, seen] : result.observed.hosts) hosts.insert(host);
  for (const ComparedRun& run : result.runs) {
    const bool unnamed = run.scenario && run.hosts.empty();
    std::ranges::copy(unnamed ? job_hosts(*run.scenario) : run.hosts, std::inserter(hosts, hosts.end()));
  }
  const std::vector<std::string> ran(hosts.begin(), hosts.end());
  return result.pass_marks ? with_stranded_hosts(design, ran) : ran;
}

/// How many nodes the adapters without a name may belong to.
std::int64_t unnamed_nodes(const SwitchGraph& graph) {
  std::int64_t unnamed = 0;
  std::int64_t of_node = 1;
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (host.name.empty()) unnamed += std::ssize(host.cables);
    of_node = std::max<std::int64_t>(of_node, std::ssize(host.cables));
  }
  return divide_up(unnamed, of_node);
}

/// A host that is named like its partners should be in their dump. Where the dump names them all otherwise,
/// only what every node of it suffers from is known to be theirs.
void check_hosts_against_dump(const Design& design, std::vector<std::string>& hosts, LoggedSigns& logged) {
  const auto& graph = design.system.fabric.graph;
  if (!graph || graph->placement_only) return;
  const HostIndex index(*graph);
  const auto shape = [](const std::string& host) {
    return shape_of_name(to_lower(host.substr(0, host.find('.'))));
  };
  std::set<std::string> shapes;
  for (const std::string& host : hosts) {
    if (index.find(host)) shapes.insert(shape(host));
  }
  const std::vector<std::string> nodes = fabric_hosts(design.system).nodes;
  const auto suffers = [&](const std::string& node) {
    return design.cabled.flaw(node) || !design.cabled.thin_leaves({node}).empty();
  };
  if (shapes.empty() && std::ranges::all_of(nodes, suffers)) hosts = nodes;
  const auto is_named_otherwise = [&](const std::string& host) { return !shapes.contains(shape(host)); };
  std::vector<std::string> missing = hosts;
  std::erase_if(missing,
                [&](const std::string& host) { return index.find(host) || is_named_otherwise(host); });
  if (missing.empty()) return;
  // A node that is named otherwise may have an old name.
  const auto unknown = std::ranges::count_if(nodes, is_named_otherwise) + unnamed_nodes(*graph);
  const std::string text = fmt::format("has no cable of {}", in_words(missing));
  if (std::ssize(missing) <= unknown) {
    return logged.notes.warn("host-maybe-renamed",
                             "the fabric's file " + text + ", unless under another name or none; check that");
  }
  if (unknown == 0) {
    for (const std::string& host : missing) logged.lacking.push_back({host, "no cable in the fabric's file"});
  }
  logged.add_shortfall(
      "host-not-cabled",
      fmt::format("The fabric's file {}{}. Check those links, and dump again.", text,
                  unknown == 0 ? "" : fmt::format(", and other names explain only {}", unknown)));
}

bool logs_sharp(const MeasuredRun& measured, int nodes) {
  return measured.decisions.connected_sharp ||
         std::ranges::any_of(measured.decisions.choices, [&](const auto& entry) {
           return traits_of(entry.second.algorithm).uses_sharp(nodes);
         });
}

/// No rate proves as much, since a good Ring comes within the model's error of SHARP.
bool cannot_run_without_sharp(const ComparedRun& run, Predictor& predictor) {
  Scenario without = *run.scenario;
  without.fabric.sharp = false;
  return !predictor.try_run(without, run.telling_row().size, Engine::Fast);
}

bool asks_for_sharp_alone(const MeasuredRun& measured) {
  const auto algorithms = measured.launch.env.find("NCCL_ALGO");
  return algorithms != measured.launch.env.end() && to_lower(algorithms->second).starts_with("collnet");
}

void add_no_ring_sign(const Scenario& design, const std::vector<InfoLog>& logs, LoggedSigns& logged) {
  const auto log =
      std::ranges::find_if(logs, [](const InfoLog& each) { return each.decisions.found_no_ring; });
  if (log == logs.end()) return;
  const std::string cure = design.node.nvlinks.empty()
                               ? "run again with `NCCL_P2P_LEVEL=SYS`, which lets GPUs far apart use P2P"
                               : "run again without `NCCL_P2P_LEVEL`, `NCCL_IB_HCA` and `NCCL_TOPO_FILE`, "
                                 "and check `nvidia-smi topo -m`";
  logged.signs.push_back({.code = "no-ring",
                          .cause = "NCCL's search found no ring, and fell back to one channel in PCI order",
                          .confirm = cure + ": the line 'Could not find a path' goes"});
  logged.notes.conclude(
      "no-ring",
      fmt::format("In {}, NCCL's search found no ring and fell back to one channel; {}.", log->file, cure));
}

/// For a log without times, by what they cost a large operation on one or two of its nodes.
void name_variables_of_job(const Design& design, const Observed& job, Predictor& predictor, Notes& notes) {
  Scenario scenario = design.system;
  scenario.nodes = job.uses_network() ? 2 : 1;
  std::vector<std::string> names;
  for (const auto& [name, value] : effective_variables(job.env)) {
    // The system may name its ports otherwise, and no file is read.
    if (name == "NCCL_IB_HCA" || name.ends_with("_FILE")) continue;
    if (scenario.job.env.try_emplace(name, value).second || design.imported.logged_variables.contains(name))
      names.push_back(name);
  }
  if (const auto costly = costly_variables(names, {&scenario, kGiB}, predictor))
    notes.conclude("costly-variable",
                   fmt::format("In a large {}, {}.", name_of(scenario.job.collective), costly->text));
}

}  // namespace

void add_design_signs(const Design& design, const Comparison& result, LoggedSigns& logged) {
  std::vector<std::string> hosts = hosts_of_campaign(design.system, result);
  check_hosts_against_dump(design, hosts, logged);
  for (const std::string& host : hosts) {
    const auto flaw = design.cabled.flaw(host);
    if (!flaw) continue;
    logged.signs.push_back({flaw->code, host});
    if (flaw->code == kPortRateCode && flaw->faults.size() > 1)
      logged.signs.push_back({kAllPortsRateCode, host});
    if (!design.cabled.shares_flaw(host)) logged.lacking.push_back({host, flaw->text});
  }
  const std::vector<std::string> thin = design.cabled.thin_leaves(hosts);
  const bool all_thin = !thin.empty() && thin == design.cabled.leaves(hosts);
  if (!thin.empty()) logged.signs.push_back({all_thin ? kThinUplinksCode : kLeafUplinksCode, ""});
  if (const auto flaws = design.cabled.flaws_in_words(hosts); !flaws.empty()) {
    logged.add_shortfall("cable-flaw",
                         fmt::format("The fabric's file falls short of the system: {}.{}", join(flaws, "; "),
                                     all_thin ? " If it was ordered so, state fabric.oversubscription (1000 "
                                                "for no uplinks) and fabric.nodes_per_leaf."
                                              : ""));
  }
  const auto is_networked = [](const ComparedRun& run) { return run.scenario && run.scenario->nodes > 1; };
  for (const NodeFlaw& flaw : design.imported.flaws) {
    if (flaw.code == kGdrOffCode && design.system.nodes == 1 &&
        std::ranges::none_of(result.runs, is_networked))
      continue;
    logged.signs.push_back({flaw.code, ""});
    logged.add_shortfall("node-flaw", fmt::format("The system's own file shows a flaw: {}.", flaw.text));
  }
}

void add_run_signs(const Design& design, const JobLogs& logs, const Comparison& result, Predictor& predictor,
                   LoggedSigns& logged) {
  add_no_ring_sign(design.system, logs.info, logged);
  if (logs.runs.empty()) name_variables_of_job(design, result.observed.job, predictor, logged.notes);
  const std::vector<MeasuredRun>& measured = logs.runs;
  std::set<std::string_view> said;
  for (std::size_t index = 0; index < measured.size(); ++index) {
    const LoggedDecisions& decisions = measured[index].decisions;
    const ComparedRun& run = result.runs[index];
    if (!run.ratio) continue;
    const bool expects_nvls = traits_of(run.telling_row().predicted.choice.algorithm).nvswitch;
    if (decisions.has_no_nvls && expects_nvls && said.insert(kNvlsUnusedCode).second) {
      logged.signs.push_back({kNvlsUnusedCode, ""});
      logged.add_shortfall("nvls-missing",
                           fmt::format("In {}, NCCL had no NVLS, which this system should use; check the "
                                       "fabric manager and the driver.",
                                       measured[index].place()));
    }
    const std::string& gpu = run.scenario->node.gpu.name;
    if (result.pass_marks && gpu != design.system.node.gpu.name && said.insert("other-gpu").second) {
      logged.add_shortfall("other-gpu",
                           fmt::format("{} lists {} among its GPUs, where the system has {}.",
                                       measured[index].place(), gpu, design.system.node.gpu.name));
    }
    if (!run.costly_variables.empty() && said.insert("variables").second) {
      logged.signs.push_back(
          {.code = "variables",
           .cause = "a variable that the plan does not set: " + in_words(run.costly_variables),
           .confirm = "look in the command, `env` and `/etc/nccl.conf`, and run again without it"});
    }
  }
}

void check_sharp(const Scenario& design, const JobLogs& logs, Predictor& predictor, Comparison& result,
                 LoggedSigns& logged) {
  if (!design.fabric.sharp) return;
  std::vector<ComparedRun*> unproven;
  bool proven = false;
  for (std::size_t index = 0; index < logs.runs.size(); ++index) {
    const MeasuredRun& measured = logs.runs[index];
    ComparedRun& run = result.runs[index];
    const bool expects_sharp = run.ratio && run.telling_row().predicted.sharp;
    const bool shown = expects_sharp && logs_sharp(measured, run.scenario->nodes);
    const bool lists_connections = measured.network.gdr.has_value();
    const bool passed_over =
        expects_sharp && !shown && (!measured.decisions.choices.empty() || lists_connections);
    if (passed_over || (run.refused && asks_for_sharp_alone(measured))) {
      logged.signs.push_back({kSharpUnusedCode, ""});
      return logged.add_shortfall(
          "sharp-unused",
          fmt::format("In {}, NCCL {} SHARP, which the system has. Check that sharp_am runs, and "
                      "that NCCL finds its plugin.",
                      measured.place(), passed_over ? "did not use" : "could not run on"));
    }
    if (!expects_sharp || proven) continue;
    proven = shown || cannot_run_without_sharp(run, predictor);
    unproven.push_back(&run);
  }
  if (proven || !result.pass_marks) return;
  for (ComparedRun* run : unproven) {
    run->doubt =
        "nothing shows that it used SHARP; run with NCCL_DEBUG=INFO, or with "
        "NCCL_ALGO=CollNetChain,CollNetDirect";
  }
}

}  // namespace collsim::detail
