#include "input/nccl_log/observed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "spec/pci_ids.hpp"

namespace collsim::detail {
namespace {

bool is_emulated_switch(const info::TreeLine& line) {
  // The vendors Red Hat, Amazon and VMware.
  constexpr std::array kHypervisors = {"1b36", "1d0f", "15ad"};
  const auto is = [&](std::string_view id) {
    return !line.details.empty() && line.details[0].starts_with(id);
  };
  // A real PEX 8796 is a gen3 chip, so a faster one is made up too.
  return std::ranges::any_of(kHypervisors, is) || is(fmt::format("{:08x}", kQemuSwitchId)) ||
         (is("10b58796") && line.speed > Bandwidth::from_gbytes(12));
}

decltype(Observed::devices) devices_of_tree(const info::PrintedTree& tree) {
  decltype(Observed::devices) devices;
  std::map<std::uint64_t, int> gpus_by_system;
  // From the CPU down, each switch's column and what the devices below it inherit.
  std::vector<std::pair<std::size_t, DeviceLinks>> switches;
  DeviceLinks* last = nullptr;
  for (const info::TreeLine& line : tree.lines) {
    if (line.link == "NVL" && last != nullptr && line.name.type != "CPU") last->nvlinks += line.speed;
    if (line.link == "NET" && last != nullptr) last->ports += line.speed;
    if (line.link != "PCI" && !line.link.empty()) continue;
    while (!switches.empty() && switches.back().first >= line.column) switches.pop_back();
    DeviceLinks links = switches.empty() ? DeviceLinks() : switches.back().second;
    links.is_gpu = line.is_gpu();
    links.pcie = line.is_unlimited() ? Bandwidth() : line.speed;
    last = nullptr;
    if (links.is_gpu || line.name.type == "NIC") {
      const std::uint64_t system = line.name.system.value_or(0);
      last = &(devices[{system, line.name.id}] = links);
      gpus_by_system[system] += links.is_gpu ? 1 : 0;
    } else if (!line.link.empty()) {
      links.above = switches.empty() ? links.pcie : std::min(links.above, line.speed);
      links.is_virtual = links.is_virtual || is_emulated_switch(line);
      switches.emplace_back(line.column, links);
    }
  }
  for (auto& [place, links] : devices) links.gpus_in_tree = gpus_by_system[place.first];
  return devices;
}

class ObservedTally {
 public:
  ObservedTally() = default;
  explicit ObservedTally(bool keeps_first_channels) : keeps_first_channels_(keeps_first_channels) {}

  void add(const info::Process& process) {
    if (!process.nccl.empty()) ++releases_[process.nccl];
    if (!process.network.empty()) ++networks_[process.network];
    facts_.cores.insert(process.cores.begin(), process.cores.end());
    facts_.env.insert(process.env.begin(), process.env.end());
    facts_.connections += process.connections;
    facts_.gdr_connections += process.gdr_connections;
    for (const auto& [number, device] : process.nets) {
      if (!device.name.empty()) facts_.nics[device.name] = std::max(facts_.nics[device.name], device.speed);
    }
  }

  void add(const info::Membership& member) {
    if (member.tree && member.tree->state == info::PrintedTree::State::Whole) add_devices(*member.tree);
    if (member.ranks < facts_.ranks) return;
    if (member.ranks > facts_.ranks) {
      facts_.ranks = member.ranks;
      facts_.nodes = facts_.coll_channels = std::nullopt;
    }
    if (!facts_.nodes) facts_.nodes = member.nodes;
    if (!facts_.coll_channels || !keeps_first_channels_)
      facts_.coll_channels = std::max(facts_.coll_channels, member.coll_channels);
  }

  [[nodiscard]] Observed result() const {
    Observed facts = facts_;
    facts.nccl = commonest(releases_);
    facts.network = commonest(networks_);
    return facts;
  }

 private:
  using Votes = std::map<std::string, int>;

  /// A tree may have lost a line to other output, so a device keeps the best that any shows.
  void add_devices(const info::PrintedTree& tree) {
    for (const auto& [place, links] : devices_of_tree(tree)) {
      DeviceLinks& known = facts_.devices.try_emplace(place, links).first->second;
      known.nvlinks = std::max(known.nvlinks, links.nvlinks);
      known.ports = std::max(known.ports, links.ports);
      known.gpus_in_tree = std::max(known.gpus_in_tree, links.gpus_in_tree);
    }
  }

  static std::optional<std::string> commonest(const Votes& votes) {
    if (votes.empty()) return std::nullopt;
    return std::ranges::max_element(votes, {}, &Votes::value_type::second)->first;
  }

  bool keeps_first_channels_ = false;
  Observed facts_;
  Votes releases_;
  Votes networks_;
};

/// The host of each process. Output that lands in a host's name makes a rare spelling beside the usual one.
std::vector<std::string_view> mended_hosts(const std::vector<info::Process>& processes) {
  constexpr int kRarer = 5;
  std::map<std::string_view, const info::Process*> busiest;
  std::map<std::string_view, int> messages;
  for (const info::Process& process : processes) {
    const info::Process*& known = busiest[process.pid];
    if (known == nullptr || known->messages < process.messages) known = &process;
    messages[process.host] += process.messages;
  }
  std::vector<std::string_view> hosts;
  for (const info::Process& process : processes) {
    const std::string& usual = busiest[process.pid]->host;
    const bool is_torn = process.messages <= kRarer && messages[process.host] * kRarer <= messages[usual];
    hosts.emplace_back(is_torn ? usual : process.host);
  }
  return hosts;
}

}  // namespace

std::optional<std::string_view> Observed::gdr() const {
  if (connections == 0) return uses_network() && network == "Socket" ? std::optional("none") : std::nullopt;
  if (gdr_connections == 0) return "none";
  return gdr_connections == connections ? "all" : "partial";
}

Observations observe(std::span<const InfoLog> logs) {
  ObservedTally job(true);
  std::map<std::string_view, ObservedTally> by_host;
  for (const InfoLog& log : logs) {
    const std::vector<std::string_view> hosts = mended_hosts(log.processes);
    for (std::size_t index = 0; index < hosts.size(); ++index) {
      job.add(log.processes[index]);
      by_host[hosts[index]].add(log.processes[index]);
    }
    for (const info::Membership& member : log.memberships) {
      job.add(member);
      by_host[hosts[member.process]].add(member);
    }
  }
  Observations result{.job = job.result()};
  for (const InfoLog& log : logs) {
    if (!result.job.nccl && !log.nccl.empty()) result.job.nccl = log.nccl;
    result.has_info_lines = result.has_info_lines || !log.processes.empty();
  }
  for (const auto& [host, tally] : by_host) {
    if (!host.empty()) result.hosts.emplace(host, tally.result());
  }
  return result;
}

}  // namespace collsim::detail
