#include "analysis/compare/logged_links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/faults/catalog.hpp"
#include "analysis/faults/fabric_design.hpp"
#include "core/text.hpp"
#include "input/text/scan.hpp"
#include "planner/filters.hpp"

namespace collsim::detail {
namespace {

using LinkMember = Bandwidth DeviceLinks::*;

/// NCCL's figure for an NVLink is at least this share of its rate, in any release and generation.
constexpr double kLeastNvlinkShare = 0.75;
/// And that for the PCIe link that a port needs is this share of the port's: 48 GB/s for 400 Gb/s.
constexpr double kPcieShareOfPort = 0.96;

Bandwidth pcie_figure_of(Uplink link) {
  return Bandwidth::from_gbytes(link.c2c ? 0 : std::ldexp(12.0 * link.lanes / 16, link.generation - 3));
}

/// The GPUs and the fabric's NICs, as NCCL would print them at least.
class OrderedLinks {
 public:
  OrderedLinks(const Scenario& design, bool picks_ports)
      : node_(design.advertised ? *design.advertised : design.node),
        filter_(PortFilter::of(design.job)),
        picks_ports_(picks_ports) {
    for (const std::vector<Item>& socket : node_.sockets) add(socket, {});
    if (nics.empty()) return;
    // Slower ones serve storage.
    const Bandwidth fastest = std::ranges::max(nics, {}, &DeviceLinks::ports).ports;
    std::erase_if(nics, [&](const DeviceLinks& nic) { return nic.ports < fastest; });
  }

  std::vector<DeviceLinks> gpus;
  std::vector<DeviceLinks> nics;

 private:
  void add(const std::vector<Item>& items, Bandwidth above) {
    for (const Item& item : items) {
      DeviceLinks links{.pcie = item.is_virtual ? Bandwidth() : pcie_figure_of(item.link), .above = above};
      const bool is_narrowest =
          item.kind == Item::Kind::Switch && (above == Bandwidth() || links.pcie < above);
      add(item.children, is_narrowest ? links.pcie : above);
      for (const NetPort& port : item.ports) {
        if (port.port > 0 && filter_.allows(port))
          links.ports = picks_ports_ ? port.speed : links.ports + port.speed;
      }
      if (links.ports > Bandwidth()) nics.push_back(links);
      if (item.kind != Item::Kind::Gpu) continue;
      for (const NvlinkBundle& bundle : node_.nvlinks) {
        if (bundle.gpu != item.number && bundle.peer != item.number) continue;
        links.add_nvlink(bundle.peer == NvlinkBundle::kSwitch,
                         node_.gpu.nvlink_rate * (kLeastNvlinkShare * bundle.count));
      }
      gpus.push_back(links);
    }
  }

  const NodeSpec& node_;
  PortFilter filter_;
  /// The job may have left out some ports of a card.
  bool picks_ports_;
};

class LinkChecker {
 public:
  LinkChecker(const Scenario& design, const Observed& seen, const Observed& job)
      : design_(design), seen_(seen), job_(job), ordered_(design, job.env.contains("NCCL_IB_HCA")) {}

  std::vector<ShortLink> check() && {
    std::map<std::uint64_t, std::pair<Devices, Devices>> by_system;
    for (const auto& [place, links] : seen_.devices) {
      auto& [gpus, nics] = by_system[place.first];
      (links.is_gpu ? gpus : nics).emplace_back(place.second, links);
    }
    for (auto& [system, devices] : by_system) {
      whose_ = by_system.size() > 1 ? fmt::format(" of host {} in the NVLink domain", system) : "";
      auto& [gpus, nics] = devices;
      // A virtual machine makes up its PCIe links, so they can only be held to each other.
      const auto has_switch = [](const DeviceLinks& gpu) { return gpu.above > Bandwidth(); };
      is_made_up_ = !design_.advertised && (job_.env.contains("NCCL_TOPO_FILE") ||
                                            (std::ranges::any_of(ordered_.gpus, has_switch) &&
                                             std::ranges::none_of(gpus, has_switch, &Device::second)));
      check_gpus(gpus);
      check_nics(nics);
    }
    return std::move(found_);
  }

 private:
  using Device = std::pair<std::uint64_t, DeviceLinks>;
  using Devices = std::vector<Device>;

  /// The least that the design has. Where it has the same everywhere, also the best that the host has.
  [[nodiscard]] static Bandwidth due_of(LinkMember link, const std::vector<DeviceLinks>& ordered,
                                        const Devices& devices, bool is_made_up) {
    if (ordered.empty()) return {};
    const auto [least, most] = std::ranges::minmax(ordered, {}, link);
    Bandwidth due = is_made_up ? Bandwidth() : least.*link;
    if (least.*link != most.*link || least.*link == Bandwidth()) return due;
    for (const auto& [id, links] : devices) due = std::max(due, links.*link);
    return due;
  }

  template <typename IsShort>
  void name_short(std::string_view code, std::string_view what, LinkMember link, const Devices& devices,
                  const std::string& due, const IsShort& is_short) {
    std::map<Bandwidth, std::vector<std::string>> by_rate;
    for (const auto& [id, links] : devices) {
      if (is_short(links.*link))
        by_rate[links.*link].push_back(scan::bus_id_text(static_cast<std::int64_t>(id)));
    }
    for (const auto& [rate, ids] : by_rate) {
      found_.push_back({code, fmt::format("had {:g} GB/s of {}{} {}{}, where {}", rate.gbytes(), what,
                                          ids.size() > 1 ? "s" : "", in_words(ids), whose_, due)});
    }
  }

  void hold_to(Bandwidth due, std::string_view code, std::string_view what, LinkMember link,
               const Devices& devices) {
    name_short(code, what, link, devices, fmt::format("{:g} are due", due.gbytes()),
               [&](Bandwidth rate) { return rate > Bandwidth() && is_below_nominal(rate, due); });
  }

  void check_gpus(const Devices& gpus) {
    const auto due = [&](LinkMember link) { return due_of(link, ordered_.gpus, gpus, is_made_up_); };
    hold_to(due(&DeviceLinks::pcie), kGpuLinkCode, "PCIe at the GPU", &DeviceLinks::pcie, gpus);
    hold_to(due(&DeviceLinks::above), kGpuLinkCode, "PCIe at a switch above the GPU", &DeviceLinks::above,
            gpus);
    for (const LinkMember link : {&DeviceLinks::nvswitch, &DeviceLinks::peer}) {
      const Bandwidth least = std::ranges::min(ordered_.gpus, {}, link).*link;
      if (least == Bandwidth()) continue;
      // A tree lacks the peers that the job left out, so only a whole node must show NVLinks between GPUs.
      const bool must_show = gpus.size() >= (link == &DeviceLinks::peer ? ordered_.gpus.size() : 2);
      const double links = least / (design_.node.gpu.nvlink_rate * kLeastNvlinkShare);
      name_short(kNvlinksCode, "NVLink at the GPU", link, gpus, fmt::format("{:.0f} links are due", links),
                 [&](Bandwidth rate) { return rate < least && (must_show || rate > Bandwidth()); });
    }
  }

  void check_nics(Devices nics) {
    if (ordered_.nics.empty() || seen_.network == "Socket") return;
    // The tree also has the NICs for storage, and that of a job on one node may show no others.
    std::ranges::stable_sort(nics, std::greater<>(),
                             [](const Device& nic) { return std::pair(nic.second.ports, nic.second.pcie); });
    if (nics.empty()) return;
    const bool are_used = job_.uses_network() && nics[0].second.ports > Bandwidth();
    if (!are_used && nics.size() < ordered_.nics.size()) return;
    nics.resize(std::min(nics.size(), ordered_.nics.size()));
    const Bandwidth ports = ordered_.nics[0].ports;
    const auto due = [&](LinkMember link) {
      return std::min(due_of(link, ordered_.nics, nics, is_made_up_), ports * kPcieShareOfPort);
    };
    hold_to(due(&DeviceLinks::pcie), kNicLinkCode, "PCIe at the NIC", &DeviceLinks::pcie, nics);
    hold_to(due(&DeviceLinks::above), kNicLinkCode, "PCIe at a switch above the NIC", &DeviceLinks::above,
            nics);
    // Other plugins group their devices. Where the plugin's own lines give the rates, those are checked.
    using enum FabricSpec::Kind;
    const auto has_rate = [](const auto& nic) { return nic.second > Bandwidth(); };
    if ((design_.fabric.kind == InfiniBand || design_.fabric.kind == Roce) &&
        std::ranges::none_of(seen_.nics, has_rate))
      hold_to(ports, kPortRateCode, "network at the NIC", &DeviceLinks::ports, nics);
  }

  const Scenario& design_;
  const Observed& seen_;
  const Observed& job_;
  OrderedLinks ordered_;
  std::string whose_;
  bool is_made_up_ = false;
  std::vector<ShortLink> found_;
};

}  // namespace

std::vector<ShortLink> short_links(const Scenario& design, const Observed& seen, const Observed& job) {
  return LinkChecker(design, seen, job).check();
}

}  // namespace collsim::detail
