// What one thread prints under NCCL_DEBUG_SUBSYS=GRAPH, line by line: the tree, the paths and the graphs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/nccl_log/logged_plan.hpp"

namespace collsim::detail::info {

/// "GPU/0-1b000".
struct TreeName {
  std::string type;
  /// Which host of an NVLink domain; absent before NCCL 2.21.
  std::optional<std::uint64_t> system;
  std::uint64_t id = 0;
};

/// "+ PCI[24.0] - GPU/0-1b000 (3)", or a CPU at the top, which has no link.
struct TreeLine {
  int line = 0;
  /// Of the "+".
  std::size_t column = 0;
  std::string link;
  /// NCCL's figure for the link, and not its rate.
  Bandwidth speed;
  TreeName name;
  /// What the parentheses hold, between slashes.
  std::vector<std::string> details;

  [[nodiscard]] bool is_gpu() const;
  /// NCCL's figure for a link that is local or unknown.
  [[nodiscard]] bool is_unlimited() const { return speed >= Bandwidth::from_gbytes(5000); }
};

struct PrintedGraph {
  int pattern = 0;
  /// Without its `gpus`.
  LoggedGraph summary;
  /// Each channel's GPUs, by rank in older releases and by bus id in newer ones.
  std::vector<std::vector<std::string>> order;
  bool crosses_network = false;
};

struct PrintedTree {
  enum class State { Open, Whole, Torn };
  int line = 0;
  State state = State::Open;
  std::vector<TreeLine> lines;
  /// Whether any GPU's path to a NIC avoids the CPU; absent without such paths.
  std::optional<bool> has_direct_nic_path;
  std::vector<PrintedGraph> graphs;

  /// Takes the thread's next message, if it is one of these.
  void read(std::string_view text, int number);
};

bool starts_tree(std::string_view text);
std::optional<TreeName> tree_name(std::string_view word);

}  // namespace collsim::detail::info
