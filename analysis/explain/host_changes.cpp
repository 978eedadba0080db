#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/explain/changes.hpp"
#include "analysis/faults/cabled_hosts.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// Of the rate that its cables were ordered with.
double cabled_share(const CabledHosts& cabled, const std::string& host) {
  const auto flaw = cabled.flaw(host);
  return flaw ? flaw->share : 1;
}

/// The hosts outside the job that no fault names: the best cabled first, and then those on the job's own
/// leaves.
std::vector<std::string> spare_hosts(const Scenario& scenario, const CabledHosts& cabled,
                                     const std::vector<std::string>& job) {
  const SwitchGraph& graph = *scenario.fabric.graph;
  const HostIndex index(graph);
  std::set<std::optional<int>> taken;
  for (const std::string& host : job) taken.insert(index.find(host));
  for (const Fault& fault : scenario.faults) taken.insert(index.find(fault.host));
  const std::vector<std::string> leaves = cabled.leaves(job);
  const std::set<std::string> near(leaves.begin(), leaves.end());
  std::multimap<std::pair<double, std::ptrdiff_t>, std::string> ranked;
  for (int at = 0; at < std::ssize(graph.hosts); ++at) {
    const std::string& name = graph.hosts[at].name;
    if (name.empty() || taken.contains(at)) continue;
    const auto far = std::ranges::count_if(cabled.leaves({name}),
                                           [&](const std::string& leaf) { return !near.contains(leaf); });
    ranked.emplace(std::pair(-cabled_share(cabled, name), far), name);
  }
  return mapped(ranked, [](const auto& entry) { return entry.second; });
}

}  // namespace

void propose_other_hosts(ChangeList& list) {
  const Scenario& base = list.base();
  if (!base.fabric.graph || base.fabric.graph->placement_only) return;
  const CabledHosts cabled(base);
  const std::vector<std::string> hosts = job_hosts(base);
  const std::vector<std::string> spares = spare_hosts(base, cabled, hosts);
  const auto share_of = [&](const std::string& host) { return cabled_share(cabled, host); };
  // The job is as fast as its worst host, so a change must do away with all below some level.
  std::set<double> levels;
  for (const std::string& host : hosts) levels.insert(share_of(host));
  if (!spares.empty() && share_of(spares.front()) > *levels.rbegin()) levels.insert(share_of(spares.front()));
  for (auto level = std::next(levels.begin()); level != levels.end(); ++level) {
    std::vector<std::string> flawed;
    std::vector<std::string> sound;
    std::vector<std::string> replaced = hosts;
    for (std::string& host : replaced) {
      const bool is_flawed = share_of(host) < *level;
      (is_flawed ? flawed : sound).push_back(host);
      if (is_flawed && flawed.size() <= spares.size()) host = spares[flawed.size() - 1];
    }
    const std::string subject = in_words(flawed) + ", whose cables fall short";
    if (flawed.size() <= spares.size() && share_of(spares[flawed.size() - 1]) >= *level) {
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
}

}  // namespace collsim::detail
