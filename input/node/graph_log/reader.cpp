#include "input/node/graph_log/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/text.hpp"
#include "input/nccl_log/message.hpp"
#include "input/nccl_log/variables.hpp"
#include "input/node/graph_log/tree_listing.hpp"
#include "input/node/nccl_xml/reader.hpp"
#include "input/text/json/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace info {
namespace {

/// That of the largest communicator. A tree that lost lines to other output is shorter than its twins.
const Membership& fullest_tree(const InfoLog& log) {
  const Membership* best = nullptr;
  const Membership* damaged = nullptr;
  std::tuple<std::ptrdiff_t, int, std::size_t, bool> best_merit;
  for (const Membership& member : log.memberships) {
    if (!member.tree) continue;
    const PrintedTree& tree = *member.tree;
    const auto gpus = std::ranges::count_if(tree.lines, &TreeLine::is_gpu);
    const std::tuple merit(gpus, member.ranks.value_or(0), tree.lines.size(), !tree.graphs.empty());
    if (tree.state != PrintedTree::State::Whole || gpus == 0) {
      if (damaged == nullptr) damaged = &member;
    } else if (best == nullptr || merit > best_merit) {
      best = &member;
      best_merit = merit;
    }
  }
  if (best != nullptr) return *best;
  if (damaged != nullptr) {
    throw Error(fmt::format("{}:{}", log.file, damaged->tree->line),
                "the tree that starts here is cut off or torn by other output, and the log has no whole one; "
                "NCCL_DEBUG_FILE=nccl.%h.%p.log keeps the processes apart");
  }
  throw Error(
      log.file,
      "this NCCL log has no \"=== System\" tree to take the node from; run again with NCCL_DEBUG=INFO "
      "NCCL_DEBUG_SUBSYS=INIT,ENV,GRAPH,NET, or give the log to `collsim compare SYSTEM LOG`");
}

class GraphLogReader {
 public:
  explicit GraphLogReader(const InfoLog& log)
      : log_(log),
        member_(fullest_tree(log)),
        tree_(member_.tree.value()),
        process_(log.processes[member_.process]),
        place_(fmt::format("{}:{}", log.file, tree_.line)) {
    for (const Membership& other : log.memberships) {
      const bool is_peer = member_.communicator.empty() ? other.ranks == member_.ranks
                                                        : other.communicator == member_.communicator;
      if (is_peer) peers_.push_back(&other);
    }
  }

  NodeDraft read() {
    const std::string name = gpu_name();
    const GpuEntry* named = find_gpu(name);
    TreeListing listed = list_printed_tree(tree_, process_, named != nullptr ? named->part.sm : 0, log_.file);
    ranks_ = listed.ranks;
    number_gpus(listed.listing);
    listed.listing.fabric = process_.fabric;
    const std::optional<Bandwidth> c2c_rate = listed.listing.gpus.begin()->second.c2c_rate;
    const int hosts = listed.listing.hosts;
    draft_ = draft_of_listing(std::move(listed.listing), log_.file);
    if (!draft_.detected_gpu) detect_gpu(name, named, listed.likely_sm, c2c_rate.has_value());
    if (c2c_rate) draft_.detected_gpu->part.c2c_rate = *c2c_rate;
    if (draft_.cpu) draft_.cpu->guessed = true;
    draft_.nvlinks_unlisted = false;
    if (!draft_.nvlink.kind) draft_.nvlink.kind = NvlinkLayout::Kind::None;
    read_transports();
    describe_source();
    add_job_defaults(hosts, listed.ranks_per_gpu);
    add_variables();
    add_plan();
    return std::move(draft_);
  }

 private:
  [[nodiscard]] std::string gpu_name() const {
    if (log_.gpu_names.empty()) return {};
    const auto own = log_.gpu_names.find(process_.host);
    return (own != log_.gpu_names.end() ? own : log_.gpu_names.begin())->second;
  }

  /// As nvidia-smi does, where the log tells for each of them. Otherwise in bus order.
  void number_gpus(XmlListing& listing) {
    std::set<int> distinct;
    for (const Membership* peer : peers_) {
      const auto id = static_cast<std::int64_t>(peer->bus_id.value_or(0));
      if (log_.processes[peer->process].host != process_.host || !listing.gpus.contains(id)) continue;
      if (peer->rank) ranks_.try_emplace(id, *peer->rank);
      if (peer->device && numbers_.try_emplace(id, *peer->device).second) distinct.insert(*peer->device);
    }
    if (distinct.size() < listing.gpus.size()) {
      for (int next = 0; const auto& [id, gpu] : listing.gpus) numbers_[id] = next++;
    }
    for_each_below(listing.domains, [&](Item& item) {
      if (item.kind == Item::Kind::Gpu) item.number = numbers_.at(parse_bus_id(item.bus_id));
    });
  }

  void detect_gpu(const std::string& name, const GpuEntry* named, int likely_sm, bool c2c) {
    if (named != nullptr) {
      draft_.detected_gpu = *named;
      draft_.detection.assume(
          "gpu-model", fmt::format("GPU model: {}, as the log names it; --gpu changes it", named->part.name));
      return;
    }
    const auto& bundles = draft_.nvlink.bundles;
    const bool on_board = bundles.size() * 2 > numbers_.size();
    draft_.detected_gpu = c2c ? oldest_gpu_with(likely_sm, 0, 0, true)
                              : nearest_gpu(likely_sm, most_nvlinks(bundles), on_board);
    draft_.gpu_generation_guessed = true;
    draft_.detection.warn(
        "gpu-model-guessed",
        fmt::format("{}; simulating {}, which fits its links. Name the part with --gpu",
                    name.empty() ? "the log does not name the GPU" : quote(name) + " is no known GPU",
                    draft_.detected_gpu->part.name));
  }

  [[nodiscard]] bool has_nic_beside_gpu() const {
    bool found = false;
    for_each_item(draft_, [&](const Item& item) {
      std::set<Item::Kind> below;
      for_each_below(item.children, [&](const Item& child) { below.insert(child.kind); });
      found = found || (item.kind == Item::Kind::Switch && below.contains(Item::Kind::Gpu) &&
                        below.contains(Item::Kind::Nic));
    });
    return found;
  }

  /// The tree does not say what the drivers allow, but the paths and the connections do.
  void read_transports() {
    if (draft_.nvlink.bundles.empty()) draft_.p2p = process_.p2p;
    if (draft_.fabric == FabricSpec::Kind::Tcp) return;
    if (process_.gdr_connections > 0 || process_.weighed_gdr) {
      draft_.gdr = true;
    } else if (tree_.has_direct_nic_path == false && has_nic_beside_gpu()) {
      draft_.gdr = false;
    }
    if (draft_.gdr == false)
      draft_.notes.assume("logged-gdr", "GPUDirect RDMA is off, as the log shows; set node.gdr to change it");
  }

  void describe_source() {
    const auto summary = [](const TreeLine& line) { return std::tie(line.link, line.speed, line.column); };
    const auto differs = std::ranges::find_if(peers_, [&](const Membership* peer) {
      return peer->tree && peer->tree->state == PrintedTree::State::Whole &&
             log_.processes[peer->process].host != process_.host &&
             !std::ranges::equal(peer->tree->lines, tree_.lines, {}, summary, summary);
    });
    if (differs != peers_.end()) {
      draft_.notes.warn("hosts-differ",
                        fmt::format("{}:{}: {} shows another tree; all nodes are wired as in {}", log_.file,
                                    (*differs)->tree.value().line,
                                    quote(log_.processes[(*differs)->process].host), place_));
    }
    draft_.notes.assume(
        "logged-tree",
        fmt::format("the node is the tree at {}, which has only the job's GPUs and NICs", place_));
  }

  void suggest(const std::string& pointer, const std::string& json, const std::string& what) {
    draft_.defaults.push_back({{pointer, json, place_}, what + ", as the log shows"});
  }

  void add_job_defaults(int hosts, int ranks_per_gpu) {
    const std::string& release = process_.nccl.empty() ? log_.nccl : process_.nccl;
    if (!release.empty()) suggest("/job/nccl", json_string(release), "NCCL " + release);
    const int per_node = static_cast<int>(numbers_.size()) * ranks_per_gpu;
    // Without the size, the highest rank is a bound, and a graph through NICs means a second node.
    int least = per_node * hosts;
    for (const auto& [id, rank] : ranks_) least = std::max(least, rank + 1);
    if (!tree_.graphs.empty() && tree_.graphs[0].crosses_network)
      least = std::max(least, 2 * per_node * hosts);
    const int ranks = std::max(member_.ranks.value_or(least), per_node);
    const int nodes = (ranks + per_node - 1) / per_node;
    // A job that reaches beyond the hosts of its tree has left their domain.
    draft_.states_domain = nodes > hosts;
    if (nodes > 1) {
      suggest("/nodes", std::to_string(nodes),
              fmt::format("{} nodes{}", nodes, member_.ranks ? "" : " at least"));
    }
    if (member_.ranks && ranks % per_node != 0) {
      draft_.notes.warn(
          "uneven-hosts",
          fmt::format("the log's {} ranks are not {} on each host, which is not modelled", ranks, per_node));
    }
    plan_ranks_ = nodes * per_node;
    if (ranks_per_gpu > 1) {
      suggest("/job/ranks_per_gpu", std::to_string(ranks_per_gpu),
              fmt::format("{} ranks per GPU", ranks_per_gpu));
    }
    std::map<int, int> by_rank;
    for (const auto& [id, rank] : ranks_) by_rank[rank] = numbers_.at(id);
    if (by_rank.size() < numbers_.size() ||
        std::ranges::is_sorted(by_rank, {}, [](auto& gpu) { return gpu.second; }))
      return;
    std::vector<std::string> order;
    order.reserve(by_rank.size());
    for (const auto& [rank, gpu] : by_rank) order.push_back(std::to_string(gpu));
    suggest("/job/devices", "[" + join(order) + "]", "the GPUs are in the order " + join(order));
  }

  void add_variables() {
    // Only the first rank reports some of them.
    std::set<std::size_t> processes;
    for (const Membership* peer : peers_) {
      if (!member_.communicator.empty() && peer->process != member_.process) processes.insert(peer->process);
    }
    std::map<std::string, std::string> env = process_.env;
    for (const std::size_t index : processes)
      env.insert(log_.processes[index].env.begin(), log_.processes[index].env.end());
    constexpr std::size_t kMostVariables = 256;
    if (env.size() > kMostVariables)
      throw Error(log_.file, fmt::format("more than the limit of {} variables", kMostVariables));
    for (const auto& [name, value] : effective_variables(env)) {
      // The tree is what these two left.
      if (name == "NCCL_IB_HCA" || name == "NCCL_TOPO_FILE") continue;
      if (name.ends_with("_FILE")) {
        draft_.notes.warn("topology-file-unread",
                          fmt::format("the run set {}, and that file is not read", name));
      } else {
        suggest("/job/env/" + name, json_string(value), fmt::format("{}={}", name, value));
      }
    }
    bool offers_sharp = false;
    for_each_item(draft_, [&](const Item& item) {
      offers_sharp = offers_sharp || std::ranges::any_of(item.ports, &NetPort::coll);
    });
    if (offers_sharp && env["NCCL_COLLNET_ENABLE"] == "1")
      suggest("/fabric/sharp", "true", "the NICs offer SHARP");
  }

  /// "gpu3" for "GPU/0-4e000" or for the rank in "GPU/11"; empty for a GPU of another host.
  [[nodiscard]] std::string gpu_of(const std::string& word) const {
    const auto name = tree_name(word);
    if (name && name->system) {
      const auto known = numbers_.find(static_cast<std::int64_t>(name->id));
      return known != numbers_.end() ? fmt::format("gpu{}", known->second) : "";
    }
    const auto rank = parse_integer(after(word, "/"));
    const auto known = std::ranges::find_if(ranks_, [&](const auto& gpu) { return gpu.second == rank; });
    return known != ranks_.end() ? fmt::format("gpu{}", numbers_.at(known->first)) : "";
  }

  [[nodiscard]] LoggedGraph graph_of(const PrintedGraph& printed) const {
    LoggedGraph graph = printed.summary;
    if (std::ssize(printed.order) != graph.channels) return graph;
    for (const auto& channel : printed.order) {
      if (channel.size() != numbers_.size()) return printed.summary;
      auto& gpus = graph.gpus.emplace_back();
      for (const std::string& word : channel) gpus.push_back(gpu_of(word));
      if (std::ranges::count(gpus, "") > 0) return printed.summary;
    }
    return graph;
  }

  void add_plan() {
    constexpr int kRingPattern = 4;
    constexpr int kNvlsPattern = 5;
    LoggedPlan plan{.place = place_, .ranks = plan_ranks_, .coll_channels = member_.coll_channels};
    const std::vector<PrintedGraph>& graphs = tree_.graphs;
    if (!graphs.empty() && graphs[0].pattern == kRingPattern) plan.ring = graph_of(graphs[0]);
    if (graphs.size() > 1 && graphs[1].pattern > 0 && graphs[1].pattern < kRingPattern)
      plan.tree = graph_of(graphs[1]);
    const auto nvls = std::ranges::find(graphs, kNvlsPattern, &PrintedGraph::pattern);
    if (nvls != graphs.end()) plan.nvls = nvls->summary;
    draft_.logged_plan = std::move(plan);
  }

  const InfoLog& log_;
  const Membership& member_;
  const PrintedTree& tree_;
  const Process& process_;
  std::string place_;
  /// The communicator's ranks that the log shows.
  std::vector<const Membership*> peers_;
  /// By bus id.
  std::map<std::int64_t, int> numbers_;
  std::map<std::int64_t, int> ranks_;
  int plan_ranks_ = 0;
  NodeDraft draft_;
};

}  // namespace
}  // namespace info

NodeDraft read_graph_log(std::string_view text, const std::string& origin) {
  const InfoLog log = parse_info_log(text, origin);
  return info::GraphLogReader(log).read();
}

}  // namespace collsim::detail
