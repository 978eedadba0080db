#include "topology/fabric/graph/detours.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hash.hpp"
#include "topology/fabric/graph/bundles.hpp"

namespace collsim::detail {
namespace {

/// A run starts at a multiple of its length, so 2 × start + length names it.
std::uint64_t run_key(int member, int order, int length) {
  return pack(member, 2 * (order - order % length) + length);
}

}  // namespace

DetourLinks::DetourLinks(const SwitchNetwork& network, const std::vector<int>& groups) {
  const BundleGraph cables(groups.size(), network.trunks);
  const std::vector<int> islands = cables.islands();
  std::map<std::pair<int, int>, int> cliques;
  const auto clique = [&](int index, int group) {
    return cliques.try_emplace({islands[index], group}, cliques.size()).first->second;
  };
  for (int index = 0; index < cables.switches(); ++index)
    add_member(network.names[index], clique(index, groups[index]));
  std::map<int, int> group_of_clique;
  for (int index = 0; index < cables.switches(); ++index) {
    const std::string& name = network.names[index];
    const auto [group, is_new] = group_of_clique.try_emplace(members_[index].clique);
    if (is_new) group->second = add_member(name.substr(0, name.rfind('/')), clique(index, -1));
    group_of_switch_.push_back(group->second);
    members_[index].hosts = network.job_rates[index];
    members_[group->second].hosts += network.job_rates[index];
  }
  for (const Bundle& bundle : cables.all()) {
    const auto [from, to] = peers_of(bundle.from, bundle.to);
    members_[from].cables[to] += bundle.rate;
  }
  for (int member = 0; member < std::ssize(members_); ++member) add_bounds(member);
}

int DetourLinks::add_member(std::string name, int clique) {
  if (clique == std::ssize(cliques_)) cliques_.emplace_back();
  members_.push_back({std::move(name), clique, static_cast<int>(cliques_[clique].size())});
  return cliques_[clique].emplace_back(members_.size() - 1);
}

void DetourLinks::add_bounds(int from) {
  const Member& member = members_[from];
  std::vector<int> peers(cliques_[member.clique].size() - 1);
  for (const int to : cliques_[member.clique]) {
    if (to != from) peers[order_of(from, to)] = to;
  }
  Bandwidth all;
  for (const auto& cable : member.cables) all += cable.second;
  const auto count = static_cast<int>(peers.size());
  for (int length = 1; length < count; length *= 2) {
    for (int start = 0; start < count; start += length) {
      const int end = std::min(start + length, count);
      Bandwidth direct;
      for (int order = start; order < end; ++order) {
        if (const auto cable = member.cables.find(peers[order]); cable != member.cables.end())
          direct += cable->second;
      }
      const Bandwidth rate = (all + direct) / 2;
      if (rate >= member.hosts || all == Bandwidth()) continue;
      links_[run_key(from, start, length)] = static_cast<int>(bounds_.size());
      bounds_.push_back({from, peers[start], end - start, rate});
    }
  }
}

std::pair<int, int> DetourLinks::peers_of(int source, int target) const {
  const std::pair groups(group_of_switch_[source], group_of_switch_[target]);
  return groups.first == groups.second ? std::pair(source, target) : groups;
}

int DetourLinks::order_of(int from, int to) const {
  const auto size = static_cast<int>(cliques_[members_[from].clique].size());
  const int ahead = (members_[to].place - members_[from].place + size) % size;
  return 2 * ahead <= size ? 2 * ahead - 2 : 2 * (size - ahead) - 1;
}

std::vector<int> DetourLinks::between(int source, int target) const {
  std::vector<int> links;
  if (bounds_.empty()) return links;
  const auto [from, to] = peers_of(source, target);
  const int order = order_of(from, to);
  for (int length = 1; length < std::ssize(cliques_[members_[from].clique]) - 1; length *= 2) {
    if (const auto link = links_.find(run_key(from, order, length)); link != links_.end())
      links.push_back(link->second);
  }
  return links;
}

int DetourLinks::extra_switches(int source, int target) const {
  if (source == target) return 0;
  const auto [from, to] = peers_of(source, target);
  if (members_[from].cables.contains(to)) return 0;
  // A path enters a third group at one switch and leaves it at another.
  return from == source ? 1 : 2;
}

std::string DetourLinks::link_name(int link) const {
  const Bound& bound = bounds_[link];
  return fmt::format("the cables and detours from {} to {}{}", members_[bound.from].name,
                     members_[bound.to].name,
                     bound.peers > 1 ? fmt::format(" and {} more", bound.peers - 1) : "");
}

}  // namespace collsim::detail
