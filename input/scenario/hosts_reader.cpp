#include "input/scenario/hosts_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "input/text/host_list.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {

std::vector<std::string> read_host_names(const JsonValue& value) {
  std::vector<std::string> hosts;
  for (const JsonValue& item : value.is_array() ? value.items() : std::vector{value}) {
    const auto expand = [&](const std::string& list) {
      return expand_host_list(list, kMaxGpus - hosts.size());
    };
    for (std::string& name : item.parsed_by(expand)) {
      if (name.find_first_of("/=") != std::string::npos)
        item.fail(quote(name) + " is not a host's name; expected a list such as gpu[001-064,070]");
      // mpirun's lists give each host's slots.
      if (const auto colon = name.rfind(':');
          colon != std::string::npos && parse_integer(name.substr(colon + 1)))
        name.resize(colon);
      hosts.push_back(std::move(name));
    }
  }
  if (hosts.empty()) value.fail("expected at least one host, as in gpu[001-064,070]");
  return hosts;
}

void read_hosts_and_nodes(const JsonValue& root, Scenario& scenario) {
  const auto nodes = root.find("nodes");
  const auto hosts = root.find("hosts");
  if (nodes) scenario.nodes = nodes->as_int(kNodesRange);
  if (!hosts) {
    if (nodes || !scenario.fabric.graph) return;
    scenario.nodes = std::max(1, static_cast<int>(fabric_hosts(scenario).nodes.size()));
    return;
  }
  scenario.hosts = read_host_names(*hosts);
  const auto count = static_cast<int>(scenario.hosts.size());
  if (!nodes || (hosts->is_override() && !nodes->is_override())) scenario.nodes = count;
  if (scenario.nodes == count) return;
  if (scenario.nodes > count || hosts->is_override() || !nodes->is_override()) {
    nodes->fail(fmt::format("{} nodes do not fit the {} that \"hosts\" names; leave one of the two out",
                            scenario.nodes, count));
  }
  scenario.notes.assume("job-hosts",
                        fmt::format("the job runs on the first {} of its {} hosts", scenario.nodes, count));
}

}  // namespace collsim::detail
