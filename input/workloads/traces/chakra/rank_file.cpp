#include "input/workloads/traces/chakra/rank_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/workloads/traces/chakra/groups.hpp"
#include "input/workloads/traces/chakra/messages.hpp"
#include "input/workloads/traces/chakra/tensors.hpp"
#include "input/workloads/traces/kernels.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostChakraStreams = 256;
constexpr std::size_t kMostGroupsOfRank = 256;
/// Far beyond any step.
constexpr std::uint64_t kLongestNodeMicros = 1'000'000'000'000;
constexpr double kMostNodeFlops = 1e24;

/// By Chakra's numbers. The first two are an invalid node and metadata, and the last a barrier.
constexpr std::array kChakraKinds = {ChakraNode::Kind::Marker,  ChakraNode::Kind::Marker,
                                     ChakraNode::Kind::Memory,  ChakraNode::Kind::Memory,
                                     ChakraNode::Kind::Kernel,  ChakraNode::Kind::Send,
                                     ChakraNode::Kind::Receive, ChakraNode::Kind::Collective};
constexpr std::array kChakraCollectives = {
    Collective::AllReduce,     Collective::Reduce,    Collective::AllGather, Collective::Gather,
    Collective::Scatter,       Collective::Broadcast, Collective::AllToAll,  Collective::ReduceScatter,
    Collective::ReduceScatter, Collective::AllReduce};

class ChakraRankReader {
 public:
  ChakraRankReader(const std::string& origin, ChakraRoom& room) : rank_{.origin = origin}, room_(room) {}

  void take(const ChakraMessage& message) {
    message_ = &message;
    room_.dependencies -= std::ssize(message.data_deps) + std::ssize(message.ctrl_deps);
    if (--room_.nodes < 0 || room_.dependencies < 0) {
      fail(fmt::format("the ranks have more than the limit of {} nodes or {} dependencies",
                       ChakraRoom::kMostNodes, ChakraRoom::kMostDependencies));
    }
    if (message.type >= kChakraKinds.size()) fail(fmt::format("its type {} is unknown", message.type));
    if (message.duration_micros > kLongestNodeMicros) fail("its duration is impossible");
    ChakraNode node{.id = message.id, .kind = kChakraKinds.at(message.type)};
    for (const std::uint64_t id : message.data_deps) awaited_.push_back({id, rank_.nodes.size(), false});
    for (const std::uint64_t id : message.ctrl_deps) awaited_.push_back({id, rank_.nodes.size(), true});
    if (node.kind == ChakraNode::Kind::Marker) {
      list_recorded_groups(message.inputs, node, rank_);
    } else {
      node.time = Duration::from_us(static_cast<double>(message.duration_micros));
      describe(node);
      follow_tensors(node.kind);
    }
    rank_.nodes.push_back(node);
  }

  ChakraRank finish(const ChakraMessage& metadata) && {
    message_ = &metadata;
    rank_.may_split_model = may_split_model();
    if (rank_.nodes.empty()) throw Error(rank_.origin, "the trace is cut off: it has no nodes");
    resolve_dependencies();
    sort_by_dependencies();
    // Only a recording has kernels whose names tell what they do.
    if (!rank_.is_recorded) {
      for (ChakraNode& node : rank_.nodes) node.bound = KernelBound::Unknown;
    }
    return std::move(rank_);
  }

 private:
  struct Awaited {
    std::uint64_t id = 0;
    std::size_t by_node = 0;
    bool is_control = false;
  };

  [[noreturn]] void fail(const std::string& cause) const {
    throw Error(rank_.place_of({.id = message_->id}), cause);
  }

  [[nodiscard]] const ChakraMessage::Attribute* attribute(std::string_view name) const {
    const auto found = message_->attributes.find(name);
    return found == message_->attributes.end() ? nullptr : &found->second;
  }

  [[nodiscard]] std::optional<double> number(std::string_view name, double least, double most) const {
    const auto* found = attribute(name);
    if (found == nullptr) return std::nullopt;
    const auto value = found->text.empty() ? found->number : parse_number(found->text);
    if (!value || !(*value >= least && *value <= most))
      fail(fmt::format("its {} is no number from {:.0f} to {:.0f}", name, least, most));
    return value;
  }

  [[nodiscard]] Bytes size(std::string_view name) const {
    return Bytes(static_cast<std::int64_t>(number(name, 0, kLargestSize.as_double()).value_or(0)));
  }

  [[nodiscard]] std::optional<std::int64_t> label(std::string_view name) const {
    constexpr double kLargest = 1e18;
    const auto value = number(name, -kLargest, kLargest);
    return value ? std::optional(static_cast<std::int64_t>(*value)) : std::nullopt;
  }

  template <typename Item>
  int index_in(std::vector<Item>& items, const Item& item, std::size_t most, std::string_view what) const {
    const auto index = static_cast<int>(std::ranges::find(items, item) - items.begin());
    if (index == std::ssize(items)) items.push_back(item);
    if (items.size() > most) fail(fmt::format("the rank has more than the limit of {} {}", most, what));
    return index;
  }

  /// Chakra's text converter keeps its input, which begins with the kind of parallelism. ASTRA-sim's STAGE
  /// has data parallelism innermost, and only numbers for its groups.
  [[nodiscard]] bool may_split_model() const {
    if (const auto* input = attribute("input_file"))
      return input->text.starts_with("MODEL") || input->text.starts_with("HYBRID");
    const auto* schema = attribute("schema");
    return schema != nullptr && schema->text == "symbolic_tensor_network";
  }

  void describe(ChakraNode& node) {
    // PyTorch's converter also gives a call's type to the host's operations around it.
    const bool wraps_call = !node.is_call() || attribute("comm_size") == nullptr;
    if (label("is_cpu_op").value_or(0) != 0 && wraps_call) {
      node.kind = ChakraNode::Kind::Host;
    } else if (node.is_call()) {
      describe_call(node);
    } else if (node.kind == ChakraNode::Kind::Kernel) {
      // Early converters have the stream in place of the thread.
      const auto stream = attribute("stream") != nullptr ? label("stream") : label("tid");
      node.stream = index_in(rank_.streams, stream.value_or(0), kMostChakraStreams, "streams");
      node.bound = bound_of_kernel(message_->name);
      node.flops = number("num_ops", 0, kMostNodeFlops).value_or(0);
      node.size = size("tensor_size");
    }
  }

  void follow_tensors(ChakraNode::Kind kind) {
    using enum ChakraNode::Kind;
    rank_.is_recorded = rank_.is_recorded || attribute("rf_id") != nullptr;
    if (!rank_.is_recorded) return;
    const auto index = static_cast<int>(rank_.nodes.size());
    if (kind == Collective || kind == Receive) in_flight_.add(*message_, index);
    if (kind != Kernel) return;
    for (const int call : in_flight_.claim(*message_)) rank_.tensor_uses.emplace_back(index, call);
  }

  void describe_call(ChakraNode& node) {
    std::string group;
    // ASTRA-sim's earlier releases number the group in "comm_group".
    if (const auto* named = attribute(attribute("pg_name") != nullptr ? "pg_name" : "comm_group")) {
      group = named->text.empty() && named->number != 0 ? fmt::format("{:.0f}", named->number) : named->text;
    }
    node.group = index_in(rank_.groups, group.substr(0, kLongestChakraName), kMostGroupsOfRank, "groups");
    node.size = size("comm_size");
    if (node.is_message()) {
      const char* peer = node.kind == ChakraNode::Kind::Send ? "comm_dst" : "comm_src";
      node.peer = static_cast<Rank>(number(peer, 0, kMaxGpus - 1).value_or(ChakraNode::kNoPeer));
      node.tag = label("comm_tag").value_or(0);
      return;
    }
    const auto type = number("comm_type", 0, kChakraCollectives.size() - 1);
    if (!type) fail("a collective needs a comm_type");
    node.collective = kChakraCollectives.at(static_cast<std::size_t>(*type));
    // The text converter writes an empty all_reduce for a layer that has no call.
    if (node.size == Bytes() && message_->name.ends_with("_NONE")) node.kind = ChakraNode::Kind::Marker;
    // NCCL has no barrier, so PyTorch sums one number.
    if (*type == kChakraCollectives.size() - 1) node.size = Bytes(4);
    if (const auto* dimensions = attribute("involved_dim");
        group.empty() && dimensions != nullptr && dimensions->has_false)
      fail(
          "its involved_dim picks dimensions of ASTRA-sim's network, which the trace does not describe; name "
          "its group in pg_name");
  }

  void resolve_dependencies() {
    std::vector<std::pair<std::uint64_t, int>> by_id;
    by_id.reserve(rank_.nodes.size());
    for (const ChakraNode& node : rank_.nodes) by_id.emplace_back(node.id, by_id.size());
    std::ranges::sort(by_id);
    const auto id_of = [](const auto& entry) { return entry.first; };
    if (const auto twice = std::ranges::adjacent_find(by_id, {}, id_of); twice != by_id.end())
      throw Error(rank_.place_of(rank_.nodes[twice->second]), "two nodes have this id");
    rank_.dependencies.reserve(awaited_.size());
    for (const auto& [id, by_node, is_control] : awaited_) {
      // A recording's control dependencies only name the callers.
      if (is_control && rank_.is_recorded) continue;
      ChakraNode& node = rank_.nodes[by_node];
      const auto found = std::ranges::lower_bound(by_id, id, {}, id_of);
      if (found == by_id.end() || found->first != id)
        throw Error(rank_.place_of(node), fmt::format("it depends on node {}, which is missing", id));
      if (node.dependency_count++ == 0)
        node.first_dependency = static_cast<std::uint32_t>(rank_.dependencies.size());
      rank_.dependencies.push_back(found->second);
    }
  }

  void sort_by_dependencies() {
    const std::vector<ChakraNode> nodes = std::exchange(rank_.nodes, {});
    rank_.nodes.reserve(nodes.size());
    // A node's place in the new order, and the nodes that wait for it to get one.
    constexpr int kUnplaced = -1;
    std::vector<int> places(nodes.size(), kUnplaced);
    std::multimap<int, int> blocked;
    std::vector<std::uint32_t> checked(nodes.size());
    const auto obstacle_of = [&](int node) {
      const auto awaited = rank_.awaited_by(nodes[node]);
      while (checked[node] < awaited.size() && places[awaited[checked[node]]] != kUnplaced) ++checked[node];
      return checked[node] < awaited.size() ? awaited[checked[node]] : kUnplaced;
    };
    std::priority_queue<int, std::vector<int>, std::greater<>> candidates;
    for (int next = 0; next < std::ssize(nodes); ++next) {
      for (candidates.push(next); !candidates.empty();) {
        const int node = candidates.top();
        candidates.pop();
        if (const int obstacle = obstacle_of(node); obstacle != kUnplaced) {
          blocked.emplace(obstacle, node);
          continue;
        }
        places[node] = static_cast<int>(rank_.nodes.size());
        rank_.nodes.push_back(nodes[node]);
        while (const auto freed = blocked.extract(node)) candidates.push(freed.mapped());
      }
    }
    if (!blocked.empty()) {
      // Whoever follows obstacles for long enough is in a cycle, and not only behind one.
      int node = blocked.begin()->second;
      for (std::size_t step = 0; step < blocked.size(); ++step) node = obstacle_of(node);
      throw Error(
          rank_.place_of(nodes[node]),
          fmt::format("it depends on node {}, and so in a cycle on itself", nodes[obstacle_of(node)].id));
    }
    for (int& dependency : rank_.dependencies) dependency = places[dependency];
    for (auto& [kernel, call] : rank_.tensor_uses)
      std::tie(kernel, call) = std::pair(places[kernel], places[call]);
    std::erase_if(rank_.tensor_uses, [](const auto& use) { return use.first < use.second; });
    std::ranges::sort(rank_.tensor_uses);
  }

  ChakraRank rank_;
  ChakraRoom& room_;
  const ChakraMessage* message_ = nullptr;
  std::vector<Awaited> awaited_;
  TensorsInFlight in_flight_;
};

}  // namespace

ChakraRank read_chakra_rank(std::streambuf& bytes, const std::string& origin, ChakraRoom& room) {
  ChakraRankReader reader(origin, room);
  const ChakraMessage metadata =
      read_chakra_messages(bytes, origin, [&](const ChakraMessage& message) { reader.take(message); });
  return std::move(reader).finish(metadata);
}

}  // namespace collsim::detail
