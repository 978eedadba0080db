#include "input/node/graph_log/tree_listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/nccl_log/message.hpp"
#include "input/parts/gpu_names.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::info {
namespace {

constexpr std::uint64_t kBusIdMask = 0xfffffffff;

/// NCCL counts 12 GB/s for gen3 x16, and shows only the product of speed and width.
Uplink link_of_figure(Bandwidth figure) {
  const double doublings = std::log2(std::max(figure.gbytes(), 0.1) / 12);
  const int steps = std::clamp(static_cast<int>(std::lround(doublings)), -6, 3);
  if (steps >= 0) return {3 + steps, 16};
  return steps >= -4 ? Uplink{3, 16 >> -steps} : Uplink{7 + steps, 1};
}

/// NCCL's GB/s for one NVLink in some release, and the GPUs that it is for; 0 where those are several.
struct NvlinkFigure {
  double gbytes;
  int sm;
};

std::vector<NvlinkFigure> nvlink_figures() {
  return mapped(part_data("gpu-names", "logged_nvlinks").items(), [](const JsonValue& entry) {
    const auto sm = entry.find("sm");
    return NvlinkFigure{entry.at("GBps").as_number(1, 1e3), sm ? sm->as_int(kSmRange) : 0};
  });
}

class TreeLister {
 public:
  TreeLister(const PrintedTree& tree, const Process& process, const std::string& origin)
      : tree_(tree), process_(process), origin_(origin) {}

  TreeListing list(int sm) {
    choose_host();
    const std::size_t margin = std::ranges::find_if(tree_.lines, &TreeLine::is_gpu)->column;
    is_flat_ = std::ranges::all_of(
        tree_.lines, [&](const TreeLine& line) { return line.link.empty() || line.column == margin; });
    for (const TreeLine& line : tree_.lines) read(line);
    close_down_to(0);
    XmlListing& listing = result_.listing;
    fill_portless_nics();
    for (Item& domain : listing.domains) move_c2c_gpus(domain);
    std::erase_if(listing.domains, [&](const Item& domain) { return domain.children.empty(); });
    count_nvlinks(sm);
    name_cpu();
    listing.notes.assume(
        "pcie-links",
        "PCIe links: the log has only their products of speed and width, so 24 GB/s is taken "
        "as gen4x16, and less than 12 as gen3");
    return std::move(result_);
  }

 private:
  struct OpenItem {
    const TreeLine* line;
    Item item;
  };
  struct PrintedNvlink {
    const TreeLine* line;
    std::int64_t gpu;
  };

  static std::int64_t bus_id_of(const TreeLine& line) {
    return static_cast<std::int64_t>(line.name.id & kBusIdMask);
  }
  [[nodiscard]] std::string place(const TreeLine& line) const {
    return fmt::format("{}:{}", origin_, line.line);
  }

  /// The tree of a multi-node NVLink domain holds all of its hosts.
  void choose_host() {
    std::set<std::optional<std::uint64_t>> hosts;
    for (const TreeLine& line : tree_.lines) {
      if (line.is_gpu()) hosts.insert(line.name.system);
    }
    host_ = *hosts.begin();
    result_.listing.hosts = static_cast<int>(hosts.size());
  }

  void read(const TreeLine& line) {
    if (line.link.empty()) return begin_cpu(line);
    if (result_.listing.domains.empty()) throw Error(place(line), "the tree does not start with a CPU");
    if (line.link == "PCI") {
      close_down_to(line.column);
      if (line.name.system == host_) open(line);
    } else if (!open_.empty()) {
      // GPUs and NICs have no children, so their other links follow them at once.
      add_link(line, open_.back());
    }
  }

  void begin_cpu(const TreeLine& line) {
    close_down_to(0);
    if (cpu_ == nullptr) cpu_ = &line;
    // A kernel without NUMA has the id -1.
    const int id = line.name.id < kMaxDeviceNumber ? static_cast<int>(line.name.id) : kUnnumbered;
    if (line.name.system == host_ && !cpu_ids_.insert(line.name.id).second)
      throw Error(place(line), "this CPU is already in the tree");
    result_.listing.domains.push_back({.kind = Item::Kind::Numa, .number = id});
  }

  void open(const TreeLine& line) {
    if (std::ssize(open_) > kMaxSwitchDepth)
      throw Error(place(line),
                  fmt::format("switches are nested deeper than the limit of {}", kMaxSwitchDepth));
    if (++items_ > kMaxItemsPerNode)
      throw Error(place(line), fmt::format("more than the limit of {} PCI devices", kMaxItemsPerNode));
    if (!open_.empty() && open_.back().item.kind != Item::Kind::Switch)
      throw Error(place(line), "only a PCI switch has devices below it; the tree's indentation is damaged");
    const std::int64_t id = bus_id_of(line);
    Item item{.link = link_of_figure(line.speed), .bus_id = bus_id_text(id)};
    const std::uint64_t pci_id = line.details.empty() ? 0 : hex_number(line.details[0]).value_or(0);
    if (line.is_gpu()) {
      add_gpu(line, pci_id, item);
    } else if (line.name.type == "NIC") {
      item.kind = Item::Kind::Nic;
      if (line.is_unlimited()) item = {.kind = Item::Kind::Nic, .link = kOpenLink, .is_virtual = true};
    } else {
      item.kind = Item::Kind::Switch;
      item.pci_id = pci_id;
    }
    if (!item.is_virtual && !bus_ids_.insert(id).second)
      throw Error(place(line), fmt::format("the bus id {} appears twice", item.bus_id));
    if (open_.empty() && !item.is_virtual)
      root_generation_ = std::max(root_generation_, item.link.generation);
    open_.push_back({&line, std::move(item)});
  }

  void add_gpu(const TreeLine& line, std::uint64_t pci_id, Item& item) {
    if (result_.listing.gpus.size() >= kMaxGpusPerNode)
      throw Error(place(line), fmt::format("more than the limit of {} GPUs", kMaxGpusPerNode));
    item.kind = Item::Kind::Gpu;
    item.number = kUnnumbered;
    gpu_generation_ = std::max(gpu_generation_, item.link.generation);
    XmlGpu& gpu = result_.listing.gpus[bus_id_of(line)];
    if (line.name.type == "DEV") {
      gpu.pci_device = static_cast<int>(pci_id >> 32U & 0xffffU);
    } else if (const auto rank = line.details.empty() ? std::nullopt : parse_integer(line.details[0])) {
      result_.ranks[bus_id_of(line)] = static_cast<int>(std::clamp<std::int64_t>(*rank, 0, kMaxGpus));
    }
  }

  void close_down_to(std::size_t column) {
    while (!open_.empty() && open_.back().line->column >= column) {
      OpenItem done = std::move(open_.back());
      open_.pop_back();
      if (done.item.kind == Item::Kind::Switch && is_flat_) {
        throw Error(place(*done.line),
                    "the tree has lost its indentation, which shows what hangs off each switch; save the log "
                    "as plain text");
      }
      (open_.empty() ? result_.listing.domains.back() : open_.back().item)
          .children.push_back(std::move(done.item));
    }
  }

  void add_link(const TreeLine& line, OpenItem& from) {
    Notes& notes = result_.listing.notes;
    const std::string& to = line.name.type;
    if (from.item.kind == Item::Kind::Nic && to == "NET") add_port(line, from.item);
    if (line.link == "LOC" && to == "PCI")
      notes.warn("switch-links-not-modelled", "direct links between PCIe switches are not modelled");
    // A CPU lists its links to GPUs as well, further left.
    const bool is_own = line.column > from.line->column || (is_flat_ && line.link != "SYS");
    if (from.item.kind != Item::Kind::Gpu || !is_own) return;
    const std::int64_t gpu = bus_id_of(*from.line);
    if (line.link == "LOC" && to == "GPU") {
      result_.ranks_per_gpu = std::max(result_.ranks_per_gpu, ++sharers_[gpu]);
    } else if (to == "CPU" || to == "CXB") {
      if (cpu_id(0) == kPowerArch) {
        notes.warn("cpu-nvlinks-not-modelled",
                   "NVLinks between a GPU and a CPU are not modelled; that traffic takes PCIe");
      } else if (line.speed > Bandwidth()) {
        from.item.link = {.c2c = true};
        result_.listing.gpus[gpu].c2c_rate = line.speed;
      }
    } else if (line.link == "NVL" && (to == "NVS" || line.name.system == host_)) {
      nvlinks_.push_back({&line, gpu});
    }
  }

  [[nodiscard]] NetPort port_numbered(int number) const {
    NetPort port{.number = number, .port = process_.network == "Socket" ? 0 : 1};
    if (const auto known = process_.nets.find(number); known != process_.nets.end()) {
      port.name = known->second.name;
      port.speed = known->second.speed;
      port.gdr = known->second.gdr.value_or(true);
    }
    port.gdr = port.gdr && port.port > 0;
    return port;
  }

  /// "NET/0 (GUID/port/GB/s)", with CollNet support first in newer releases.
  void add_port(const TreeLine& line, Item& nic) {
    const std::vector<std::string>& details = line.details;
    const std::size_t count = details.size();
    const double gbytes = count < 3 ? 0 : parse_number(details[count - 1]).value_or(0);
    if (gbytes < 1e-3 || gbytes > 1e4 || line.name.id > kMaxDeviceNumber)
      throw Error(place(line), "expected a port such as NET/0 (GUID/port/GB/s)");
    if (!port_numbers_.insert(static_cast<int>(line.name.id)).second) return;
    NetPort port = port_numbered(static_cast<int>(line.name.id));
    port.speed = Bandwidth::from_gbytes(gbytes);
    port.guid = hex_number(details[count - 3]);
    port.port = count_after(details[count - 2], "", kMaxDeviceNumber).value_or(1);
    port.gdr = port.gdr && port.port > 0;
    port.coll = count > 3 && details[0] == "1";
    nic.ports.push_back(std::move(port));
  }

  /// NCCL trims the ports from the tree of a job on one node. The plugin's lines may still have them.
  void fill_portless_nics() {
    std::vector<Item*> bare;
    for_each_below(result_.listing.domains, [&](Item& item) {
      if (item.kind == Item::Kind::Nic && !item.is_virtual && port_numbers_.empty()) bare.push_back(&item);
    });
    bool any_found = false;
    for (Item* nic : bare) {
      const auto card = static_cast<std::uint64_t>(parse_bus_id(nic->bus_id)) / 16;
      for (const auto& [number, device] : process_.nets) {
        if (!device.bus_id || *device.bus_id / 16 != card || !port_numbers_.insert(number).second) continue;
        nic->ports.push_back(port_numbered(number));
        nic->ports.back().port = static_cast<int>(nic->ports.size());
        any_found = true;
      }
    }
    for (Item* nic : bare) {
      if (!any_found) nic->ports = {port_numbered(kUnnumbered)};
    }
    const auto drop_bare = [](Item& item) {
      std::erase_if(item.children,
                    [](const Item& child) { return child.kind == Item::Kind::Nic && child.ports.empty(); });
    };
    for_each_below(result_.listing.domains, drop_bare);
  }

  static void move_c2c_gpus(Item& domain) {
    std::vector<Item> moved;
    for_each_below(domain.children, [&](Item& item) {
      const auto has_c2c = [](const Item& child) { return child.link.c2c; };
      std::ranges::copy_if(item.children, std::back_inserter(moved), has_c2c);
      std::erase_if(item.children, has_c2c);
    });
    domain.children.insert(domain.children.end(), moved.begin(), moved.end());
  }

  /// The most links that a GPU has if each counts `figure`; 0 unless that gives whole numbers.
  [[nodiscard]] int most_links(const NvlinkFigure& figure) const {
    std::map<std::int64_t, double> links;
    double most = 0;
    for (const auto& [line, gpu] : nvlinks_) {
      const double count = std::round(line->speed.gbytes() / figure.gbytes);
      if (count < 1 || std::abs(count * figure.gbytes - line->speed.gbytes()) > 0.06) return 0;
      most = std::max(most, links[gpu] += count);
    }
    constexpr int kMostLinksOfAnyGpu = 18;
    return most <= kMostLinksOfAnyGpu ? static_cast<int>(most) : 0;
  }

  void count_nvlinks(int sm) {
    result_.likely_sm = oldest_gpu_with(0, gpu_generation_, 0, false).part.sm;
    if (nvlinks_.empty()) return;
    std::vector<NvlinkFigure> figures = nvlink_figures();
    std::erase_if(figures, [&](const NvlinkFigure& figure) { return most_links(figure) == 0; });
    // Within a generation, later GPUs have the figure of the first.
    const auto figure = std::ranges::max_element(figures, {}, [&](const NvlinkFigure& each) {
      return sm > 0 && each.sm / 10 == sm / 10 && each.sm <= sm;
    });
    if (figure == figures.end())
      throw Error(place(*nvlinks_[0].line),
                  "the NVLinks' GB/s are no multiples of NCCL's figure for any known GPU");
    result_.likely_sm =
        figure->sm > 0 ? figure->sm : oldest_gpu_with(0, gpu_generation_, most_links(*figure), false).part.sm;
    for (const auto& [line, gpu] : nvlinks_) {
      XmlNvlink link{.target_text = bus_id_text(bus_id_of(*line)),
                     .count = static_cast<int>(std::lround(line->speed.gbytes() / figure->gbytes)),
                     .place = place(*line)};
      if (line->name.type != "NVS") link.target = bus_id_of(*line);
      result_.listing.gpus[gpu].nvlinks.push_back(std::move(link));
    }
  }

  /// A CPU's (architecture/vendor/model), in NCCL's own numbers.
  [[nodiscard]] int cpu_id(std::size_t index) const {
    return index < cpu_->details.size() ? count_after(cpu_->details[index], "", 99).value_or(0) : 0;
  }

  void name_cpu() {
    CpuPart& cpu = result_.listing.cpu_ids;
    if (cpu_id(0) == kArmArch) {
      cpu = typical_cpu(CpuVendor::Nvidia);
    } else if (cpu_id(0) == kX86Arch && cpu_id(1) == kAmdVendor) {
      cpu = typical_cpu(CpuVendor::Amd, root_generation_);
    } else if (cpu_id(0) == kX86Arch && cpu_id(1) == kIntelVendor) {
      const auto named = part_data("cpus", "logged_intel").find(std::to_string(cpu_id(2)));
      cpu = named ? cpu_named(named->as_string()) : typical_cpu(CpuVendor::Intel, root_generation_);
    }
  }

  static constexpr int kX86Arch = 1;
  static constexpr int kPowerArch = 2;
  static constexpr int kArmArch = 3;
  static constexpr int kIntelVendor = 1;
  static constexpr int kAmdVendor = 2;

  const PrintedTree& tree_;
  const Process& process_;
  const std::string& origin_;
  TreeListing result_;
  std::optional<std::uint64_t> host_;
  const TreeLine* cpu_ = nullptr;
  /// From the CPU down to the last device read.
  std::vector<OpenItem> open_;
  std::vector<PrintedNvlink> nvlinks_;
  std::set<std::int64_t> bus_ids_;
  std::set<std::uint64_t> cpu_ids_;
  std::set<int> port_numbers_;
  std::map<std::int64_t, int> sharers_;
  int items_ = 0;
  int root_generation_ = 0;
  int gpu_generation_ = 0;
  /// All lines start in one column, as when a web page has dropped the spaces.
  bool is_flat_ = false;
};

}  // namespace

TreeListing list_printed_tree(const PrintedTree& tree, const Process& process, int sm,
                              const std::string& origin) {
  return TreeLister(tree, process, origin).list(sm);
}

}  // namespace collsim::detail::info
