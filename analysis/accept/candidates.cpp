#include "analysis/accept/candidates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "analysis/sizes.hpp"
#include "planner/settings.hpp"
#include "spec/hosts.hpp"
#include "topology/fabric/cabling.hpp"

namespace collsim::detail {
namespace {

using enum CandidateTest::Need;
using Variables = std::map<std::string, std::string>;

using Setting = std::pair<const char*, const char*>;

constexpr Setting kWithSharp{"NCCL_COLLNET_ENABLE", "1"};
constexpr Setting kWithoutSharp{"NCCL_COLLNET_ENABLE", "0"};
constexpr Setting kSharpAlone{"NCCL_ALGO", "CollNetChain,CollNetDirect"};
constexpr Setting kWithoutMnnvl{"NCCL_MNNVL_ENABLE", "0"};
constexpr Setting kWithoutPxn{"NCCL_PXN_DISABLE", "1"};
constexpr Setting kSimpleAlone{"NCCL_PROTO", "Simple"};

std::string size_argument(Bytes size) {
  return size >= kGiB ? fmt::format("{}G", size / kGiB) : fmt::format("{}M", size / kMiB);
}

class CandidateList {
 public:
  explicit CandidateList(const Scenario& system) : system_(system), hosts_(job_hosts(system)) {}

  std::vector<CandidateTest> list() && {
    const std::vector<NodeList> leaves = nodes_by_leaf(system_);
    if (gpus() > 1 || system_.nodes == 1) add_node_tests();
    if (system_.nodes > 1) add_pair_tests(leaves);
    if (leaves.size() > 1) add_leaf_tests(leaves);
    if (leaves.size() == 1 && rails_meet_at_spine(system_)) add_rail_tests();
    if (system_.nodes > 1) add_full_tests();
    return std::move(candidates_);
  }

 private:
  [[nodiscard]] int gpus() const { return system_.job.ranks_per_node(); }

  void begin_stage(const std::string& name, Rounds rounds, Variables variables) {
    stage_ = name;
    rounds_ = std::move(rounds);
    variables_ = std::move(variables);
  }

  /// Runs side by side would compete for SHARP's trees.
  [[nodiscard]] Variables without_sharp() const {
    return requests_sharp(system_.job) ? Variables{kWithoutSharp} : Variables{};
  }

  /// Within an NVLink domain, runs would miss the NICs.
  [[nodiscard]] Variables on_plain_network() const {
    Variables variables = without_sharp();
    if (system_.node.domain_nodes > 1 && !net_ports(system_.node).empty()) variables.emplace(kWithoutMnnvl);
    return variables;
  }

  [[nodiscard]] std::vector<std::string> names_of(const NodeList& nodes) const {
    std::vector<std::string> names;
    for (const int node : nodes) {
      if (node < std::ssize(hosts_)) names.push_back(hosts_[node]);
    }
    return names;
  }

  CandidateTest& add(Collective collective, const std::string& variant = "", Variables variables = {}) {
    const NodeList& nodes = rounds_.front().front();
    Scenario scenario = system_;
    scenario.nodes = static_cast<int>(nodes.size());
    scenario.hosts = names_of(nodes);
    std::erase_if(scenario.faults, [&](const Fault& fault) { return fault.node >= scenario.nodes; });
    scenario.job.collective = collective;
    variables.insert(variables_.begin(), variables_.end());
    for (const auto& [name, value] : variables) scenario.job.env[name] = value;
    const auto range = std::get<SizeRange>(scenario.job.sizes);
    const std::string program = fmt::format("{}_perf", name_of(collective));
    return candidates_.emplace_back(CandidateTest{
        {.name = fmt::format("{}, {}{}", stage_, name_of(collective), variant),
         .command = {program, "-b", size_argument(range.min), "-e", size_argument(range.max), "-f", "2"},
         .scenario = std::move(scenario),
         .rounds = rounds_}});
  }

  void add_node_tests() {
    begin_stage("each node", each_node_alone(system_.nodes), without_sharp());
    add(Collective::AllReduce).need = Required;
    add(Collective::AllGather);
    add(Collective::SendRecv);
  }

  void add_pair_tests(const std::vector<NodeList>& leaves) {
    begin_stage("pairs", pairs_within(leaves), on_plain_network());
    add(Collective::AllGather).need = Required;
    add(Collective::AllGather, " with Simple", {kSimpleAlone});
    add(Collective::AllToAll);
    if (gpus() == 1) return;
    // Each GPU has only its twin on the other node, so NVLink cannot stand in for its NIC or its PCIe link.
    const Variables by_rail = {{"NCCL_TESTS_SPLIT", fmt::format("MOD {}", gpus())}};
    add(Collective::AllReduce, " by rail", by_rail);
    add(Collective::SendRecv, " by rail", by_rail);
  }

  /// Rings leave a leaf once per channel. Between two equal sets of nodes, every byte of a pair of GPUs does.
  void add_leaf_tests(const std::vector<NodeList>& leaves) {
    std::vector<NodeList> equal = cut_to_usual_size(leaves);
    const std::size_t size = equal.front().size();
    // A planned fabric cannot tell a run on parts of two leaves from one on the first nodes.
    if (!has_switches(system_.fabric) && size < leaves.front().size()) equal.clear();
    if (!equal.empty()) {
      begin_stage("across leaves", pairs_of_leaves(equal), on_plain_network());
      add(Collective::AllReduce, " of GPU pairs",
          {{"NCCL_TESTS_SPLIT", fmt::format("MOD {}", size * gpus())}})
          .need = Required;
    }
    begin_stage("across leaves", pairs_of_leaves(leaves), on_plain_network());
    add(Collective::AllToAll).need = equal.size() < leaves.size() ? Required : Optional;
  }

  /// NCCL keeps traffic on its rail, and so off the spine, unless it may not pass through a neighbouring GPU.
  void add_rail_tests() {
    begin_stage("across rails", all_nodes_together(system_.nodes), on_plain_network());
    add(Collective::AllToAll, "", {kWithoutPxn}).need = Wanted;
    // Half an odd number of nodes ends in mid-node, so each GPU's partner is on another rail.
    const int nodes = system_.nodes - 1 + system_.nodes % 2;
    if (nodes == 1 || gpus() % 2 != 0) return;
    begin_stage("across rails", all_nodes_together(nodes), on_plain_network());
    add(Collective::AllReduce, " of GPU pairs",
        {{"NCCL_TESTS_SPLIT", fmt::format("MOD {}", nodes * gpus() / 2)}});
  }

  void add_full_tests() {
    const bool sharp = system_.fabric.sharp;
    begin_stage("full size", all_nodes_together(system_.nodes), sharp ? Variables{kWithSharp} : Variables{});
    add(Collective::AllReduce).need = Required;
    if (!sharp) return;
    // Before 2.24, NCCL takes Ring where it cannot obey NCCL_ALGO, and then only its INFO lines tell.
    Variables alone = {kWithSharp, kSharpAlone};
    alone.merge(on_plain_network());
    alone["NCCL_DEBUG"] = "INFO";
    CandidateTest& proof = add(Collective::AllReduce, " on SHARP alone", alone);
    proof.need = Wanted;
    proof.proves_sharp = true;
  }

  const Scenario& system_;
  std::vector<std::string> hosts_;
  std::string stage_;
  Rounds rounds_;
  Variables variables_;
  std::vector<CandidateTest> candidates_;
};

}  // namespace

Scenario with_plain_job(Scenario system) {
  Job job{.devices = system.job.devices, .env = system.job.env, .nccl = system.job.nccl};
  std::erase_if(job.env, [](const auto& entry) { return entry.first.starts_with("NCCL_TESTS_SPLIT"); });
  system.job = job;
  const auto fits = static_cast<std::uint64_t>(std::max(memory_limit(system), kMiB * 4).count());
  const Bytes largest = std::min(kGiB * 8, Bytes(static_cast<std::int64_t>(std::bit_floor(fits))));
  system.job.sizes = SizeRange{.min = largest / 4, .max = largest};
  return system;
}

bool is_setting_of_a_test(const std::string& name, const std::string& value) {
  return std::ranges::any_of(
      std::array{kWithSharp, kWithoutSharp, kSharpAlone, kWithoutMnnvl, kWithoutPxn, kSimpleAlone},
      [&](const Setting& setting) { return name == setting.first && value == setting.second; });
}

std::vector<CandidateTest> candidate_tests(const Scenario& system) { return CandidateList(system).list(); }

}  // namespace collsim::detail
