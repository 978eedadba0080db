#include "input/node/topo_matrix/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/text.hpp"
#include "input/node/topo_matrix/table.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

/// Indices into MatrixTable::devices.
using DeviceGroup = std::vector<std::size_t>;

/// Rebuilds a PCIe tree from the distances between its leaves.
class MatrixTree {
 public:
  explicit MatrixTree(const MatrixTable& table) : table_(table), everyone_(table.devices.size()) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
    for (const std::size_t a : everyone_) {
      distances_.emplace_back();
      for (const std::size_t b : everyone_) distances_[a].push_back(distance(a, b));
    }
  }

  /// NCCL goes by the NUMA domain that Linux gives a device, and so do the affinity columns. The cells may
  /// say SYS between two host bridges of one domain, or NODE between two domains.
  std::vector<Item> domains(Notes& notes) {
    const std::vector<DeviceGroup> by_cells = groups(everyone_, PcieDistance::Node);
    std::vector<Item> result;
    std::map<std::string, std::size_t> by_affinity;
    std::vector<DeviceGroup> unplaced;
    const bool all_domains_shown = is_superchip() || has_one_cpu(by_cells);
    for (const DeviceGroup& group : by_cells) {
      if (all_domains_shown && !with_affinity(group)) {
        unplaced.push_back(group);
        continue;
      }
      const std::string own = fmt::format("group of {}", group.front());
      for (const DeviceGroup& tree : groups(group, PcieDistance::Pxb)) {
        const auto member = with_affinity(tree) ? with_affinity(tree) : with_affinity(group);
        const auto [entry, is_new] =
            by_affinity.try_emplace(member ? domain_name(*member) : own, result.size());
        if (is_new) result.push_back({.kind = Item::Kind::Numa, .number = member ? numa_id(*member) : -1});
        result[entry->second].children.push_back(branch(tree));
      }
    }
    // Without the NICs' own rows, nothing tells those of one CPU from the other's.
    const bool has_no_rows =
        unplaced.size() == 1 && !table_.cells[unplaced[0].front()][unplaced[0].back()].distance;
    const std::vector<DeviceGroup> spread = has_no_rows ? groups(unplaced[0], PcieDistance::Pxb) : unplaced;
    for (std::size_t i = 0; i < spread.size(); ++i) {
      for (const DeviceGroup& tree : groups(spread[i], PcieDistance::Pxb))
        result[i * result.size() / spread.size()].children.push_back(branch(tree));
      if (result.size() > 1)
        notes.assume("nic-domains", "NICs that are SYS from every GPU are spread over the CPUs in order");
    }
    if (result.size() != by_cells.size() - (result.size() > 1 ? unplaced.size() : 0)) {
      notes.assume(
          "numa-by-affinity",
          "the NUMA domains are as the matrix's affinity columns say, although its SYS cells differ");
    }
    number_the_rest(result);
    return result;
  }

  /// Only on Grace is a GPU's memory a NUMA domain. Each CPU then has GPUs, and is one domain.
  [[nodiscard]] bool is_superchip() const {
    return std::ranges::any_of(
        everyone_, [&](std::size_t device) { return has_own_domain(device) && numa_id(device) >= 0; });
  }

  /// The NICs that share no switch with a GPU.
  [[nodiscard]] std::vector<std::string> distant_nics() const {
    std::vector<std::string> labels;
    for (const std::size_t nic : everyone_) {
      const auto is_near_gpu = [&](std::size_t other) {
        return table_.devices[other].gpu && distances_[nic][other] <= PcieDistance::Pxb;
      };
      if (std::any_of(everyone_.begin(), everyone_.end(), is_near_gpu)) continue;
      const NetPort port = leaf(nic).ports.front();
      labels.push_back(port.name.empty() ? fmt::format("mlx5_{}", port.number) : port.name);
    }
    return labels;
  }

 private:
  /// Where the matrix hides a distance, two devices are at most as far apart as both are from any third.
  [[nodiscard]] PcieDistance distance(std::size_t a, std::size_t b) const {
    if (a == b) return PcieDistance::Self;
    if (const auto stated = table_.cells[a][b].distance) return *stated;
    PcieDistance bound = PcieDistance::Sys;
    bool told_apart = numa_id(a) != numa_id(b) || first_affinity(a) != first_affinity(b);
    for (const std::size_t third : everyone_) {
      const auto to_a = table_.cells[third][a].distance;
      const auto to_b = table_.cells[third][b].distance;
      if (!to_a || !to_b) continue;
      bound = std::min(bound, std::max(*to_a, *to_b));
      told_apart = told_apart || to_a != to_b;
    }
    return told_apart ? bound : std::min(bound, PcieDistance::Node);
  }

  [[nodiscard]] std::string first_affinity(std::size_t device) const {
    const auto& affinity = table_.devices[device].affinity;
    return affinity.empty() ? "" : affinity.front();
  }

  [[nodiscard]] bool has_own_domain(std::size_t device) const {
    const auto& affinity = table_.devices[device].affinity;
    return affinity.size() > 2 && parse_integer(affinity[2]);
  }

  /// Every GPU has the same unbroken list of CPUs from 0, and either there are no domains, or SYS stands
  /// between GPUs too and so marks none.
  [[nodiscard]] bool has_one_cpu(const std::vector<DeviceGroup>& by_cells) const {
    const auto first = with_affinity(everyone_);
    if (!first) return false;
    const std::string cpus = first_affinity(*first);
    const bool alike = std::ranges::all_of(everyone_, [&](std::size_t device) {
      return !table_.devices[device].gpu || first_affinity(device) == cpus;
    });
    const auto with_gpus = std::ranges::count_if(
        by_cells, [&](const DeviceGroup& group) { return with_affinity(group).has_value(); });
    const auto& affinity = table_.devices[*first].affinity;
    return alike && cpus.starts_with("0-") && cpus.find(',') == std::string::npos &&
           (with_gpus > 1 || (affinity.size() > 1 && affinity[1] == "N/A"));
  }

  /// -1 unless the NUMA affinity is one number. On Grace, the domains of the GPUs' memory follow it.
  [[nodiscard]] int numa_id(std::size_t device) const {
    const auto& affinity = table_.devices[device].affinity;
    if (affinity.size() < 2) return -1;
    const auto end = has_own_domain(device) ? affinity[1].find(',') : std::string::npos;
    const auto id = parse_integer(affinity[1].substr(0, end)).value_or(-1);
    return id >= 0 && id <= kMaxDeviceNumber ? static_cast<int>(id) : -1;
  }

  /// What devices of one NUMA domain have in common: its id or, on a machine without any, their CPUs. Empty
  /// if the matrix does not say.
  [[nodiscard]] std::string domain_name(std::size_t device) const {
    if (numa_id(device) >= 0) return fmt::format("domain {}", numa_id(device));
    const auto& affinity = table_.devices[device].affinity;
    const bool lists_cpus = first_affinity(device).find_first_of(",-") != std::string::npos;
    return lists_cpus && (affinity.size() == 1 || affinity[1] == "N/A") ? affinity.front() : "";
  }

  [[nodiscard]] std::optional<std::size_t> with_affinity(const DeviceGroup& devices) const {
    const auto found =
        std::ranges::find_if(devices, [&](std::size_t device) { return !domain_name(device).empty(); });
    return found == devices.end() ? std::nullopt : std::optional(*found);
  }

  /// Domains without an id take the free ones.
  static void number_the_rest(std::vector<Item>& domains) {
    std::set<int> taken;
    for (const Item& domain : domains) taken.insert(domain.number);
    int next = 0;
    for (Item& domain : domains) {
      while (taken.contains(next)) ++next;
      if (domain.number < 0) domain.number = next++;
    }
  }

  /// The sets of `members` that are joined by steps of at most `limit`.
  [[nodiscard]] std::vector<DeviceGroup> groups(DeviceGroup members, PcieDistance limit) const {
    std::vector<DeviceGroup> result;
    while (!members.empty()) {
      DeviceGroup group = {members.front()};
      members.erase(members.begin());
      for (std::size_t i = 0; i < group.size(); ++i) {
        const auto near = std::stable_partition(members.begin(), members.end(), [&](std::size_t other) {
          return distances_[group[i]][other] > limit;
        });
        group.insert(group.end(), near, members.end());
        members.erase(near, members.end());
      }
      std::sort(group.begin(), group.end());
      result.push_back(std::move(group));
    }
    return result;
  }

  [[nodiscard]] Item leaf(std::size_t index) const {
    const MatrixDevice& device = table_.devices[index];
    if (device.gpu) return {.kind = Item::Kind::Gpu, .number = *device.gpu, .link = kOpenLink};
    const auto first = table_.devices.begin();
    const auto number = std::count_if(first, first + static_cast<std::ptrdiff_t>(index),
                                      [](const auto& other) { return !other.gpu; });
    return {.kind = Item::Kind::Nic,
            .link = kOpenLink,
            .ports = {{.number = static_cast<int>(number), .name = device.name}}};
  }

  Item new_switch() {
    return {.kind = Item::Kind::Switch, .name = fmt::format("sw{}", switches_++), .link = kOpenLink};
  }

  Item switch_over(const DeviceGroup& devices) {
    Item item = new_switch();
    for (const std::size_t device : devices) item.children.push_back(leaf(device));
    return item;
  }

  /// PIX is one switch; PXB is a switch above those.
  Item branch(const DeviceGroup& devices) {
    if (devices.size() == 1) return leaf(devices.front());
    const std::vector<DeviceGroup> inner = groups(devices, PcieDistance::Pix);
    if (inner.size() == 1) return switch_over(devices);
    Item outer = new_switch();
    for (const DeviceGroup& group : inner) outer.children.push_back(switch_over(group));
    return outer;
  }

  const MatrixTable& table_;
  DeviceGroup everyone_;
  std::vector<std::vector<PcieDistance>> distances_;
  int switches_ = 0;
};

void read_matrix_nvlinks(const MatrixTable& table, NodeDraft& draft) {
  draft.nvlink.kind = NvlinkLayout::Kind::Custom;
  draft.nvlinks_from_matrix = true;
  for (std::size_t a = 0; a < table.devices.size(); ++a) {
    for (std::size_t b = 0; b < table.devices.size(); ++b) {
      const int gpu = table.devices[a].gpu.value_or(0);
      const int peer = table.devices[b].gpu.value_or(0);
      if (table.cells[a][b].nvlinks > 0 && gpu < peer)
        draft.nvlink.bundles.push_back({gpu, peer, table.cells[a][b].nvlinks});
    }
  }
}

/// A virtual machine puts all devices on one host bridge.
bool shows_one_host_bridge(const MatrixTable& table) {
  std::set<PcieDistance> shown;
  for (const auto& row : table.cells) {
    for (const MatrixCell& cell : row) shown.insert(cell.distance.value_or(PcieDistance::Self));
  }
  return table.devices.size() >= 4 && shown == std::set{PcieDistance::Self, PcieDistance::Phb};
}

}  // namespace

NodeDraft read_topo_matrix(std::string_view text, const std::string& origin) {
  const MatrixTable table = parse_matrix_table(text, origin);
  NodeDraft draft{
      .source = NodeDraft::Source::Matrix, .place = origin, .looks_virtual = shows_one_host_bridge(table)};
  MatrixTree tree(table);
  const auto cpu = tree.is_superchip() ? std::optional(typical_cpu(CpuVendor::Nvidia)) : std::nullopt;
  draft.sockets = group_into_sockets(tree.domains(draft.notes), {}, cpu, draft.notes);
  if (table.has_p2p_table) {
    draft.notes.assume(
        "p2p-table-unread",
        "the `topo -p2p` table is not read, since it does not name the capability that it shows; "
        "node.p2p says whether peer-to-peer works");
  }
  read_matrix_nvlinks(table, draft);

  std::size_t nics = 0;
  for (const MatrixDevice& device : table.devices) {
    if (device.gpu) continue;
    ++nics;
    if (device.line == 0)
      draft.notes.assume("nic-places",
                         "the matrix lacks the rows of some NICs; they are placed by the GPUs' rows");
    if (device.name.empty())
      draft.notes.assume("nic-names", "NICn is mlx5_n, since the matrix has no NIC legend");
  }
  if (const auto distant = tree.distant_nics(); !distant.empty() && distant.size() < nics) {
    draft.notes.assume(
        "storage-nics",
        fmt::format("NCCL may also use {}, which share no switch with a GPU; if they serve storage, "
                    "leave them out with NCCL_IB_HCA",
                    join(distant)));
  }
  if (!draft.nvlink.bundles.empty()) {
    draft.notes.assume(
        "pcie-switches",
        "GPUs that the matrix joins by NVLink share a PCIe switch only where a third device shows it");
  }
  return draft;
}

}  // namespace collsim::detail
