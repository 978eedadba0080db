#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/explain/changes.hpp"
#include "core/in_words.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

Bandwidth cabled_rate(const SwitchGraph::Host& host) {
  Bandwidth rate;
  for (const SwitchGraph::HostCable& cable : host.cables) rate += cable.rate;
  return rate;
}

/// The hosts outside the job that are cabled as well as its best, those on most of its leaves first.
std::vector<std::string> spare_hosts(const Scenario& scenario, const std::vector<int>& in_job,
                                     Bandwidth rate) {
  const SwitchGraph& graph = *scenario.fabric.graph;
  const HostIndex index(graph);
  std::set<int> taken(in_job.begin(), in_job.end());
  for (const Fault& fault : scenario.faults) taken.insert(index.find(fault.host).value_or(-1));
  std::set<int> leaves;
  for (const int host : in_job) {
    for (const SwitchGraph::HostCable& cable : graph.hosts[host].cables) leaves.insert(cable.to.index);
  }
  std::multimap<std::ptrdiff_t, std::string> by_distance;
  for (int at = 0; at < std::ssize(graph.hosts); ++at) {
    const SwitchGraph::Host& host = graph.hosts[at];
    if (host.name.empty() || taken.contains(at) || cabled_rate(host) != rate) continue;
    const auto is_far = [&](const SwitchGraph::HostCable& cable) { return !leaves.contains(cable.to.index); };
    by_distance.emplace(std::ranges::count_if(host.cables, is_far), host.name);
  }
  std::vector<std::string> spares;
  spares.reserve(by_distance.size());
  for (const auto& [distance, name] : by_distance) spares.push_back(name);
  return spares;
}

}  // namespace

void propose_other_hosts(ChangeList& list) {
  const Scenario& base = list.base();
  if (!base.fabric.graph || base.fabric.graph->placement_only) return;
  const SwitchGraph& graph = *base.fabric.graph;
  const HostIndex index(graph);
  const std::vector<std::string> hosts = job_hosts(base);
  std::vector<int> in_job;
  Bandwidth best;
  for (const std::string& host : hosts) {
    in_job.push_back(index.find(host).value_or(0));
    best = std::max(best, cabled_rate(graph.hosts[in_job.back()]));
  }
  const std::vector<std::string> spares = spare_hosts(base, in_job, best);
  std::vector<std::string> flawed;
  std::vector<std::string> sound;
  std::vector<std::string> replaced = hosts;
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    const bool is_flawed = cabled_rate(graph.hosts[in_job[at]]) < best;
    if (is_flawed && flawed.size() < spares.size()) replaced[at] = spares[flawed.size()];
    (is_flawed ? flawed : sound).push_back(hosts[at]);
  }
  if (flawed.empty()) return;
  const std::string subject = fmt::format("{}, which {} cabled worse than the rest", in_words(flawed),
                                          flawed.size() == 1 ? "is" : "are");
  if (flawed.size() <= spares.size()) {
    const std::vector<std::string> taken(spares.begin(), spares.begin() + std::ssize(flawed));
    list.add("hosts", fmt::format("run on {} in place of {}", in_words(taken), subject),
             [=](Scenario& scenario) { scenario.hosts = replaced; });
  } else if (sound.size() > 1) {
    list.add("hosts", fmt::format("run on {} nodes, without {}", sound.size(), subject),
             [=](Scenario& scenario) {
               scenario.hosts = sound;
               scenario.nodes = static_cast<int>(sound.size());
             });
  }
}

}  // namespace collsim::detail
