// Slurm's topology.conf: which hosts hang below which switch, or share a block.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/fabric/formats.hpp"
#include "input/text/host_list.hpp"
#include "input/text/json/text.hpp"
#include "input/text/scan.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::dump {
namespace {

/// By key in lower case.
using SlurmFields = std::map<std::string, std::string>;

std::string first_slurm_key(std::string_view line) { return to_lower(trim(scan::until(line, "=#"))); }

/// Such a line is meant to define a switch or a block, so passing over it would lose hosts.
bool lists_members(std::string_view line) {
  const std::string lower = to_lower(line);
  return scan::contains(lower, "nodes=") || scan::contains(lower, "switches=");
}

SlurmFields slurm_fields(std::string_view line) {
  SlurmFields fields;
  for (line = trim(line); !line.empty(); line = trim(line)) {
    const std::string_view key = trim(scan::until(line, "="));
    if (key.size() == line.size() || words(key).size() != 1) {
      throw Error(fmt::format("expected KEY=VALUE, not {}; a list has commas and no blanks",
                              quote(scan::until(line, " \t"))));
    }
    line = scan::after(line, "=");
    if (!scan::contains(scan::until(trim(line), " \t"), "=")) line = trim(line);
    const bool in_quotes = line.starts_with('"');
    const std::string_view value = in_quotes ? scan::until(line.substr(1), "\"") : scan::until(line, " \t");
    line.remove_prefix(std::min(line.size(), value.size() + (in_quotes ? 2 : 0)));
    if (!fields.emplace(to_lower(key), value == "(null)" ? "" : valid_utf8(value)).second)
      throw Error(fmt::format("{} appears twice on the line", quote(key)));
  }
  return fields;
}

class SlurmReader {
 public:
  explicit SlurmReader(const std::string& origin) : origin_(origin) { graph_.placement_only = true; }

  SwitchGraph read(std::string_view text, Notes& notes) && {
    for (int number = 1; !text.empty(); ++number) {
      line_ = number;
      std::string line(trim(scan::until(scan::take_line(text), "#")));
      for (; line.ends_with('\\') && !text.empty(); ++number) {
        line.pop_back();
        const std::string_view more = scan::until(scan::take_line(text), "#");
        line.append(line.ends_with(',') || more.starts_with(',') ? "" : " ").append(trim(more));
      }
      try {
        take(line);
      } catch (const Error& error) {
        throw Error(fmt::format("{}:{}", origin_, line_), error.what());
      }
    }
    join_switches();
    if (!doubled_.empty()) {
      notes.warn("host-listed-twice",
                 fmt::format("{} lists {} under several switches or blocks; the first one counts", origin_,
                             some_names({doubled_.begin(), doubled_.end()})));
    }
    return std::move(graph_);
  }

 private:
  struct Child {
    std::string name;
    int parent = 0;
    int line = 0;
  };

  void take(std::string_view line) {
    if (to_lower(scan::until(line, " \t")) == "include")
      throw Error("Include is not followed; give the output of `scontrol show topology`");
    if (!is_slurm_line(line)) {
      if (!lists_members(line)) return;
      throw Error(unknown_name("key", trim(scan::until(line, "=")), {"SwitchName", "BlockName"}));
    }
    SlurmFields fields = slurm_fields(line);
    constexpr std::array<std::string_view, 8> kKeys = {"switchname", "blockname", "nodes",      "switches",
                                                       "linkspeed",  "level",     "blockindex", "blocksize"};
    for (const auto& field : fields) {
      if (std::ranges::count(kKeys, field.first) == 0)
        throw Error(unknown_name("key", field.first, {"Nodes", "Switches", "LinkSpeed"}));
    }
    const bool is_block = fields.contains("blockname");
    const std::string& name = fields[is_block ? "blockname" : "switchname"];
    if (name.empty() || name.size() > kMaxNameLength)
      throw Error(fmt::format("a name has 1 to {} characters (the limit)", kMaxNameLength));
    if (scan::contains(name, "="))
      throw Error(fmt::format("{} is no name; a plain blank must end it", quote(name)));
    is_block ? add_block(name, fields["nodes"]) : add_switch(name, fields);
  }

  std::vector<std::string> expand(const std::string& list) {
    std::vector<std::string> names = expand_host_list(list, kMaxCables);
    listed_ += names.size();
    if (listed_ > kMaxCables)
      throw Error(fmt::format("the file lists more than the limit of {} names", kMaxCables));
    return names;
  }

  SwitchGraph::Host& host_named(const std::string& name) {
    const auto [known, is_new] = hosts_.try_emplace(to_lower(name), graph_.hosts.size());
    if (is_new) graph_.hosts.push_back({.name = name});
    return graph_.hosts[known->second];
  }

  void add_block(const std::string& block, const std::string& nodes) {
    for (const std::string& name : expand(nodes)) {
      SwitchGraph::Host& host = host_named(name);
      if (host.block.empty()) host.block = block;
      if (host.block != block) doubled_.insert(name);
    }
  }

  void add_switch(const std::string& name, SlurmFields& fields) {
    const auto index = static_cast<int>(graph_.switches.size());
    if (!switches_.try_emplace(name, index).second)
      throw Error(fmt::format("the switch {} is defined twice", quote(name)));
    if (index == kMaxSwitches) throw Error(fmt::format("more than the limit of {} switches", kMaxSwitches));
    graph_.switches.push_back(name);
    used_ports_.push_back(0);
    for (std::string& child : expand(fields["switches"]))
      children_.push_back({std::move(child), index, line_});
    // Beside its switches, scontrol lists all the nodes below them.
    if (!fields["switches"].empty()) return;
    for (const std::string& node : expand(fields["nodes"])) {
      SwitchGraph::Host& host = host_named(node);
      if (host.cables.empty()) host.cables.push_back({.to = next_port(index)});
      if (host.cables.front().to.index != index) doubled_.insert(node);
    }
  }

  SwitchGraph::SwitchPort next_port(int index) { return {index, ++used_ports_[index]}; }

  void join_switches() {
    for (const Child& child : children_) {
      const auto found = switches_.find(child.name);
      if (found == switches_.end()) {
        throw Error(fmt::format("{}:{}", origin_, child.line),
                    fmt::format("no line defines the switch {}; the file may be cut off", quote(child.name)));
      }
      graph_.trunks.push_back({next_port(found->second), next_port(child.parent), {}});
    }
  }

  const std::string& origin_;
  int line_ = 0;
  std::size_t listed_ = 0;
  SwitchGraph graph_;
  std::unordered_map<std::string, int> switches_;
  std::unordered_map<std::string, int> hosts_;
  std::vector<int> used_ports_;
  std::vector<Child> children_;
  std::set<std::string> doubled_;
};

}  // namespace

bool is_slurm_line(std::string_view line) {
  const std::string key = first_slurm_key(line);
  return (key == "switchname" || key == "blockname") && scan::contains(line, "=");
}

SwitchGraph read_slurm_topology(std::string_view text, const std::string& origin, Notes& notes) {
  return SlurmReader(origin).read(text, notes);
}

}  // namespace collsim::detail::dump
