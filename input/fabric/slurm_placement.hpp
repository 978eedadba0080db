// What Slurm's files say, in either syntax: which hosts hang below which switch, or share a block.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/notes.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail::dump {

/// Lists are in Slurm's notation. The functions that add throw Error with the cause alone.
class SlurmPlacement {
 public:
  explicit SlurmPlacement(std::string origin) : origin_(std::move(origin)) { graph_.placement_only = true; }

  void add_switch(const std::string& name, std::string_view children, std::string_view nodes, int line);
  void add_block(const std::string& name, std::string_view nodes);
  /// Slurm's union of blocks is no NVLink domain, but shows whether a block is missing above it.
  void check_aggregate(std::string_view nodes);

  [[nodiscard]] SwitchGraph finish(Notes& notes) &&;

 private:
  struct Child {
    std::string name;
    int parent = 0;
    int line = 0;
  };

  std::vector<std::string> expand(std::string_view list);
  SwitchGraph::Host& host_named(const std::string& name);
  SwitchGraph::SwitchPort next_port(int index) { return {index, ++used_ports_[index]}; }

  std::string origin_;
  std::size_t listed_ = 0;
  std::size_t aggregated_ = 0;
  SwitchGraph graph_;
  std::unordered_map<std::string, int> switches_;
  std::unordered_map<std::string, int> hosts_;
  std::vector<int> used_ports_;
  std::vector<Child> children_;
  std::set<std::string> doubled_;
};

}  // namespace collsim::detail::dump
