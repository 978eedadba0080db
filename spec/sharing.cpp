#include "spec/sharing.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "spec/hosts.hpp"

namespace collsim::detail {

std::vector<std::string> SharingJob::used_hosts() const {
  std::vector<std::string> used = hosts;
  std::unordered_set<std::string> seen;
  for (const PlainFlow& flow : flows) {
    for (const std::string* host : {&flow.from, &flow.to}) {
      if (seen.insert(*host).second) used.push_back(*host);
    }
  }
  return used;
}

std::vector<std::string> hosts_to_share(const Scenario& scenario) {
  if (scenario.fabric.graph) return HostIndex(*scenario.fabric.graph).names();
  std::vector<std::string> names = scenario.hosts;
  for (auto node = std::ssize(names); node < scenario.nodes; ++node)
    names.push_back(fmt::format("node{}", node));
  return names;
}

}  // namespace collsim::detail
