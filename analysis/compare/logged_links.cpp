#include "analysis/compare/logged_links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/faults/catalog.hpp"
#include "analysis/faults/fabric_design.hpp"
#include "core/text.hpp"
#include "input/parts/catalogue.hpp"
#include "input/text/scan.hpp"
#include "planner/filters.hpp"
#include "spec/nvlinks.hpp"

namespace collsim::detail {
namespace {

using LinkMember = Bandwidth DeviceLinks::*;

/// NCCL's figure for an NVLink is at least this share of its rate, in any release and generation.
constexpr double kLeastNvlinkShare = 0.75;
/// And that for the PCIe link that a port needs is this share of the port's: 48 GB/s for 400 Gb/s.
constexpr double kPcieShareOfPort = 0.96;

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
  /// A GPU may be older than its slot.
  [[nodiscard]] Bandwidth pcie_figure_of(const Item& item) const {
    if (item.is_virtual || item.link.c2c) return {};
    const GpuEntry* gpu = item.kind == Item::Kind::Gpu ? find_gpu(node_.gpu.base) : nullptr;
    const Uplink link = gpu == nullptr ? item.link : gpu->share_of(item.link);
    return Bandwidth::from_gbytes(std::ldexp(12.0 * link.lanes / 16, link.generation - 3));
  }

  void add(const std::vector<Item>& items, Bandwidth above) {
    for (const Item& item : items) {
      DeviceLinks links{.pcie = pcie_figure_of(item), .above = above};
      const bool is_narrowest =
          item.kind == Item::Kind::Switch && (above == Bandwidth() || links.pcie < above);
      add(item.children, is_narrowest ? links.pcie : above);
      for (const NetPort& port : item.ports) {
        if (port.port > 0 && filter_.allows(port))
          links.ports = picks_ports_ ? port.speed : links.ports + port.speed;
      }
      if (links.ports > Bandwidth()) nics.push_back(links);
      if (item.kind != Item::Kind::Gpu) continue;
      links.nvlinks = node_.gpu.nvlink_rate * (kLeastNvlinkShare * nvlinks_of(node_.nvlinks, item.number));
      gpus.push_back(links);
    }
  }

  const NodeSpec& node_;
  PortFilter filter_;
  /// The job may have left out some ports of a card.
  bool picks_ports_;
};

/// The widest links that any host of the job shows at a GPU, and at a NIC with the fastest ports.
struct BestLinks {
  explicit BestLinks(const std::map<std::string, Observed>& hosts) {
    for (const auto& [host, seen] : hosts) {
      for (const auto& [place, links] : seen.devices) {
        DeviceLinks& best = links.is_gpu ? gpu : nic;
        if (links.ports < best.ports) continue;
        if (links.ports > best.ports) best = links;
        best.pcie = std::max(best.pcie, links.pcie);
        best.above = std::max(best.above, links.above);
      }
    }
  }

  DeviceLinks gpu;
  DeviceLinks nic;
};

class LinkChecker {
 public:
  LinkChecker(const Scenario& design, const std::string& host, const Observed& seen, const Observed& job,
              const BestLinks& best)
      : design_(design),
        host_(host),
        seen_(seen),
        job_(job),
        best_(best),
        ordered_(design, job.env.contains("NCCL_IB_HCA")) {}

  std::vector<ShortLink> check() && {
    std::map<std::uint64_t, std::pair<Devices, Devices>> by_system;
    for (const auto& [place, links] : seen_.devices) {
      auto& [gpus, nics] = by_system[place.first];
      (links.is_gpu ? gpus : nics).emplace_back(place.second, links);
    }
    for (auto& [system, devices] : by_system) {
      whose_ = by_system.size() > 1 ? fmt::format(" of host {} in the NVLink domain", system) : "";
      auto& [gpus, nics] = devices;
      is_made_up_ = is_virtual(gpus);
      check_gpus(gpus);
      check_nvlinks(gpus);
      check_nics(nics);
    }
    return std::move(found_);
  }

 private:
  using Device = std::pair<std::uint64_t, DeviceLinks>;
  using Devices = std::vector<Device>;

  /// A topology file, emulated switches, or none where the design has them.
  [[nodiscard]] bool is_virtual(const Devices& gpus) const {
    if (design_.advertised) return false;
    const auto has_switch = [](const DeviceLinks& gpu) { return gpu.above > Bandwidth(); };
    return job_.env.contains("NCCL_TOPO_FILE") ||
           std::ranges::any_of(gpus, &DeviceLinks::is_virtual, &Device::second) ||
           (std::ranges::any_of(ordered_.gpus, has_switch) &&
            std::ranges::none_of(gpus, has_switch, &Device::second));
  }

  /// The least that the design has. Figures that are made up can only be held to each other.
  [[nodiscard]] Bandwidth due_of(LinkMember link, const std::vector<DeviceLinks>& ordered,
                                 const DeviceLinks& best) const {
    const auto [least, most] = std::ranges::minmax(ordered, {}, link);
    if (!is_made_up_) return least.*link;
    if (least.*link != most.*link) return {};
    return std::min(best.*link, least.*link);
  }

  template <typename IsShort>
  void name_short(std::string_view code, std::string_view what, LinkMember link, const Devices& devices,
                  const std::string& due, const IsShort& is_short) {
    std::map<Bandwidth, std::vector<std::string>> by_rate;
    for (const auto& [id, links] : devices) {
      if (is_short(links)) by_rate[links.*link].push_back(scan::bus_id_text(static_cast<std::int64_t>(id)));
    }
    for (const auto& [rate, ids] : by_rate) {
      found_.push_back({host_, code,
                        fmt::format("had {:g} GB/s of {}{} {}{}, where {}", rate.gbytes(), what,
                                    ids.size() > 1 ? "s" : "", in_words(ids), whose_, due)});
    }
  }

  void hold_to(Bandwidth due, std::string_view code, std::string_view what, LinkMember link,
               const Devices& devices) {
    name_short(code, what, link, devices, fmt::format("{:g} are due", due.gbytes()),
               [&](const DeviceLinks& links) {
                 return links.*link > Bandwidth() && is_below_nominal(links.*link, due);
               });
  }

  void check_gpus(const Devices& gpus) {
    const auto due = [&](LinkMember link) { return due_of(link, ordered_.gpus, best_.gpu); };
    hold_to(due(&DeviceLinks::pcie), kGpuLinkCode, "PCIe at the GPU", &DeviceLinks::pcie, gpus);
    hold_to(due(&DeviceLinks::above), kGpuLinkCode, "PCIe at a switch above the GPU", &DeviceLinks::above,
            gpus);
  }

  void check_nvlinks(const Devices& gpus) {
    const Bandwidth least = std::ranges::min(ordered_.gpus, {}, &DeviceLinks::nvlinks).nvlinks;
    if (least == Bandwidth()) return;
    const bool has_switches =
        std::ranges::count(design_.node.nvlinks, NvlinkBundle::kSwitch, &NvlinkBundle::peer) > 0;
    const auto is_short = [&](const DeviceLinks& gpu) {
      // A virtual machine with one GPU gets no NVLinks.
      const bool shows_all = has_switches ? gpu.gpus_in_tree > 1 || gpu.nvlinks > Bandwidth()
                                          : gpu.gpus_in_tree >= std::ssize(ordered_.gpus);
      return shows_all && gpu.nvlinks < least;
    };
    const double links = least / (design_.node.gpu.nvlink_rate * kLeastNvlinkShare);
    name_short(kNvlinksCode, "NVLink at the GPU", &DeviceLinks::nvlinks, gpus,
               fmt::format("{:.0f} links are due", links), is_short);
  }

  void check_nics(Devices nics) {
    if (nics.empty() || ordered_.nics.empty() || seen_.network == "Socket") return;
    // The tree also has the NICs for storage, and that of a job on one node may show no others.
    std::ranges::stable_sort(nics, std::greater<>(),
                             [](const Device& nic) { return std::pair(nic.second.ports, nic.second.pcie); });
    const bool are_used = job_.uses_network() && nics[0].second.ports > Bandwidth();
    if (!are_used && nics.size() < ordered_.nics.size()) return;
    nics.resize(std::min(nics.size(), ordered_.nics.size()));
    const Bandwidth ports = ordered_.nics[0].ports;
    const auto due = [&](LinkMember link) {
      return std::min(due_of(link, ordered_.nics, best_.nic), ports * kPcieShareOfPort);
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
  const std::string& host_;
  const Observed& seen_;
  const Observed& job_;
  const BestLinks& best_;
  OrderedLinks ordered_;
  std::string whose_;
  bool is_made_up_ = false;
  std::vector<ShortLink> found_;
};

}  // namespace

std::vector<ShortLink> short_links(const Scenario& design, const std::map<std::string, Observed>& hosts,
                                   const Observed& job) {
  const BestLinks best(hosts);
  std::vector<ShortLink> found;
  for (const auto& [host, seen] : hosts) {
    if (!seen.devices.empty())
      std::ranges::move(LinkChecker(design, host, seen, job, best).check(), std::back_inserter(found));
  }
  return found;
}

}  // namespace collsim::detail
