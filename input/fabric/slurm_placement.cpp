#include "input/fabric/slurm_placement.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/text/host_list.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::dump {
namespace {

void check_slurm_name(const std::string& name) {
  if (name.empty() || name.size() > kMaxNameLength)
    throw Error(fmt::format("a name has 1 to {} characters (the limit)", kMaxNameLength));
}

}  // namespace

std::vector<std::string> SlurmPlacement::expand(std::string_view list) {
  std::vector<std::string> names = expand_host_list(list, kMaxCables);
  listed_ += names.size();
  if (listed_ > kMaxCables)
    throw Error(fmt::format("the file lists more than the limit of {} names", kMaxCables));
  return names;
}

SwitchGraph::Host& SlurmPlacement::host_named(const std::string& name) {
  const auto [known, is_new] = hosts_.try_emplace(to_lower(name), graph_.hosts.size());
  if (is_new) graph_.hosts.push_back({.name = name});
  return graph_.hosts[known->second];
}

void SlurmPlacement::add_switch(const std::string& name, std::string_view children, std::string_view nodes,
                                int line) {
  check_slurm_name(name);
  const auto index = static_cast<int>(graph_.switches.size());
  if (!switches_.try_emplace(name, index).second)
    throw Error(fmt::format("the switch {} is defined twice", quote(name)));
  if (index == kMaxSwitches) throw Error(fmt::format("more than the limit of {} switches", kMaxSwitches));
  graph_.switches.push_back(name);
  used_ports_.push_back(0);
  for (std::string& child : expand(children)) children_.push_back({std::move(child), index, line});
  // Beside its switches, scontrol lists all the nodes below them.
  if (!children.empty()) return;
  for (const std::string& node : expand(nodes)) {
    SwitchGraph::Host& host = host_named(node);
    if (host.cables.empty()) host.cables.push_back({.to = next_port(index)});
    if (host.cables.front().to.index != index) doubled_.insert(node);
  }
}

void SlurmPlacement::add_block(const std::string& name, std::string_view nodes) {
  check_slurm_name(name);
  for (const std::string& node : expand(nodes)) {
    SwitchGraph::Host& host = host_named(node);
    if (host.block.empty()) host.block = name;
    if (host.block != name) doubled_.insert(node);
  }
}

void SlurmPlacement::check_aggregate(std::string_view nodes) {
  // Each level lists every host again, and has blocks of at least twice the size.
  constexpr std::size_t kMostLevels = 17;
  for (const std::string& node : expand_host_list(nodes, kMaxCables)) {
    if (++aggregated_ > kMostLevels * kMaxCables)
      throw Error(
          fmt::format("the blocks are aggregated over more than the limit of {} levels", kMostLevels));
    if (!hosts_.contains(to_lower(node)))
      throw Error(fmt::format("no block above has the host {}; the file may be cut off", quote(node)));
  }
}

SwitchGraph SlurmPlacement::finish(Notes& notes) && {
  for (const Child& child : children_) {
    const auto found = switches_.find(child.name);
    if (found == switches_.end()) {
      throw Error(fmt::format("{}:{}", origin_, child.line),
                  fmt::format("no line defines the switch {}; the file may be cut off", quote(child.name)));
    }
    graph_.trunks.push_back({next_port(found->second), next_port(child.parent), {}});
  }
  if (!doubled_.empty()) {
    notes.warn("host-listed-twice",
               fmt::format("{} lists {} under several switches or blocks; the first one counts", origin_,
                           some_names({doubled_.begin(), doubled_.end()})));
  }
  return std::move(graph_);
}

}  // namespace collsim::detail::dump
