// Chakra's execution traces: for each rank, operations and what they wait for.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "core/vocabulary.hpp"
#include "spec/kernel_bound.hpp"

namespace collsim::detail {

struct ChakraNode {
  /// A marker takes no time. `Memory` is a load from or a store to remote memory.
  enum class Kind : std::uint8_t { Marker, Host, Kernel, Memory, Send, Receive, Collective };
  static constexpr Rank kNoPeer = -1;

  std::uint64_t id = 0;
  Kind kind = Kind::Marker;
  KernelBound bound = KernelBound::Unknown;
  Collective collective = Collective::AllReduce;
  /// Indices into its rank's `groups` and `streams`.
  int group = 0;
  int stream = 0;
  Rank peer = kNoPeer;
  std::int64_t tag = 0;
  /// What a call puts in, or what a kernel loads and stores. 0 where the trace does not say, as for the rest.
  Bytes size;
  Duration time;
  double flops = 0;
  /// Its part of its rank's `dependencies`.
  std::uint32_t first_dependency = 0;
  std::uint32_t dependency_count = 0;

  [[nodiscard]] bool is_message() const { return kind == Kind::Send || kind == Kind::Receive; }
  [[nodiscard]] bool is_call() const { return is_message() || kind == Kind::Collective; }
};

struct ChakraRank {
  struct ListedGroup {
    std::string description;
    /// Rising. Empty for all ranks.
    std::vector<Rank> ranks;
  };

  /// The file, for errors.
  std::string origin;
  /// Each comes after those that it depends on, and otherwise as in the file.
  std::vector<ChakraNode> nodes;
  /// Indices into `nodes`.
  std::vector<int> dependencies;
  /// Whether it was converted from a recording of PyTorch.
  bool is_recorded = false;
  /// Whether its generator says that it splits the model, or may have put that in the outermost group.
  bool may_split_model = false;
  /// Of a recording, by rising kernel: a kernel, and an earlier call whose tensor it uses.
  std::vector<std::pair<int, int>> tensor_uses;
  /// The process groups' names, which are empty for calls that name none.
  std::vector<std::string> groups;
  std::vector<std::int64_t> streams;
  /// By name, the groups whose ranks are known, and the number of ranks that this shows. 0 without any. Those
  /// of the first rank hold for all.
  std::map<std::string, ListedGroup> listed_groups;
  int world_size = 0;

  [[nodiscard]] std::span<const int> awaited_by(const ChakraNode& node) const {
    return std::span(dependencies).subspan(node.first_dependency, node.dependency_count);
  }
  [[nodiscard]] std::string place_of(const ChakraNode& node) const {
    return origin + ": node " + std::to_string(node.id);
  }
};

/// Every rank in order, or one that stands for all.
struct ChakraTrace {
  std::vector<ChakraRank> ranks;
};

}  // namespace collsim::detail
