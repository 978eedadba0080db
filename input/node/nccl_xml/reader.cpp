#include "input/node/nccl_xml/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "core/text.hpp"
#include "input/node/nccl_xml/listing.hpp"
#include "input/node/nccl_xml/nvlinks.hpp"
#include "spec/limits.hpp"
#include "spec/names.hpp"
#include "spec/numa.hpp"

namespace collsim::detail {
namespace {

std::vector<Item*> items_of_kind(std::vector<Item>& items, Item::Kind kind) {
  std::vector<Item*> found;
  for_each_below(items, [&](Item& item) {
    if (item.kind == kind) found.push_back(&item);
  });
  return found;
}

/// Some skeletons give nothing but bus ids. GPUs come in powers of two, and first.
void classify_bare_devices(XmlListing& listing) {
  const std::vector<Item*> bare = items_of_kind(listing.domains, Item::Kind::Slot);
  if (bare.empty()) return;
  const std::size_t gpus = listing.gpus.empty() ? std::bit_floor(bare.size()) : 0;
  for (std::size_t i = 0; i < bare.size(); ++i) {
    bare[i]->kind = i < gpus ? Item::Kind::Gpu : Item::Kind::Nic;
    if (i < gpus) {
      bare[i]->number = kUnnumbered;
      listing.gpus[parse_bus_id(bare[i]->bus_id)] = {};
    } else {
      bare[i]->ports = {{.number = kUnnumbered}};
    }
  }
  listing.notes.warn(
      "device-classes-guessed",
      fmt::format("{} PCI devices have no class; taking the first {} for GPUs and the rest for NICs "
                  "(`collsim export` gives a scenario to correct)",
                  bare.size(), gpus));
}

/// The functions of one RDMA card (0000:3b:00.0 and .1) share its link.
void merge_card_functions(std::vector<Item>& items) {
  const auto is_rdma = [](const Item& item) {
    return !item.ports.empty() && item.ports[0].port > 0 && !item.is_virtual;
  };
  for (auto item = items.begin(); item != items.end();) {
    merge_card_functions(item->children);
    const auto card = !is_rdma(*item) ? item : std::find_if(items.begin(), item, [&](const Item& other) {
      return is_rdma(other) && parse_bus_id(other.bus_id) / 16 == parse_bus_id(item->bus_id) / 16;
    });
    if (card == item) {
      ++item;
      continue;
    }
    for (NetPort port : item->ports) {
      if (!port.guid) port.port = static_cast<int>(card->ports.size()) + 1;
      card->ports.push_back(port);
    }
    item = items.erase(item);
  }
}

/// Devices without a number take the free ones in bus order, as the drivers count them.
void number_in_bus_order(std::vector<std::pair<std::string, int*>> devices) {
  const auto key = [](const auto& device) { return device.first.empty() ? -1 : parse_bus_id(device.first); };
  std::stable_sort(devices.begin(), devices.end(),
                   [&](const auto& a, const auto& b) { return key(a) < key(b); });
  std::set<int> taken;
  for (const auto& device : devices) taken.insert(*device.second);
  int next = 0;
  for (const auto& device : devices) {
    while (taken.contains(next)) ++next;
    if (*device.second == kUnnumbered) *device.second = next++;
  }
}

void number_devices(XmlListing& listing) {
  std::vector<std::pair<std::string, int*>> gpus;
  std::vector<std::pair<std::string, int*>> ports;
  std::vector<std::pair<std::string, int*>> domains;
  bool has_skeleton = false;
  for_each_below(listing.domains, [&](Item& item) {
    if (item.kind == Item::Kind::Gpu) gpus.emplace_back(item.bus_id, &item.number);
    if (item.kind == Item::Kind::Numa) domains.emplace_back("", &item.number);
    for (NetPort& port : item.ports) {
      ports.emplace_back(item.bus_id, &port.number);
      has_skeleton = has_skeleton || (port.number == kUnnumbered && port.name.empty());
    }
  });
  if (has_skeleton)
    listing.notes.assume("nic-names",
                         "each network device of the file is one port; they count from mlx5_0 in bus order");
  for (const auto& devices : {gpus, ports, domains}) number_in_bus_order(devices);
}

/// A GUID that only says "these ports are one card" adds nothing.
void drop_plain_guids(std::vector<Item>& domains) {
  const std::vector<Item*> cards = items_of_kind(domains, Item::Kind::Nic);
  std::map<std::optional<std::uint64_t>, std::size_t> users;
  for (const Item* card : cards) {
    for (const NetPort& port : card->ports) ++users[port.guid];
  }
  for (Item* card : cards) {
    const auto guid = card->ports.front().guid;
    const auto sharing = std::count_if(card->ports.begin(), card->ports.end(),
                                       [&](const NetPort& p) { return p.guid == guid; });
    if (sharing != std::ssize(card->ports) || users[guid] != card->ports.size()) continue;
    for (NetPort& port : card->ports) port.guid.reset();
  }
}

/// Where no GPU or no port has GPUDirect RDMA, it is off for the node, and one key turns it on.
void read_node_gdr(const XmlListing& listing, NodeDraft& draft) {
  bool any_gpu = false;
  bool any_port = false;
  bool has_rdma = false;
  for_each_item(draft, [&](const Item& item) {
    any_gpu = any_gpu || (item.kind == Item::Kind::Gpu && item.gdr);
    for (const NetPort& port : item.ports) {
      has_rdma = has_rdma || port.port > 0;
      any_port = any_port || port.gdr;
    }
  });
  if (!any_gpu || (has_rdma && !any_port)) {
    draft.gdr = false;
    for_each_item(draft, [](Item& item) {
      item.gdr = true;
      for (NetPort& port : item.ports) port.gdr = port.gdr || port.port > 0;
    });
  } else if (listing.gpus.begin()->second.states_gdr) {
    draft.gdr = true;
  }
}

void detect_gpu(const XmlListing& listing, std::size_t rdma_ports, NodeDraft& draft) {
  XmlGpu gpu = listing.gpus.begin()->second;
  for (const auto& [bus_id, other] : listing.gpus) {
    if (other.sm == 0 || (other.sm == gpu.sm && other.pci_device == gpu.pci_device)) continue;
    if (gpu.sm != 0)
      draft.notes.warn("mixed-gpu-models", "the node mixes GPU models; all are simulated as the oldest");
    if (gpu.sm == 0 || other.sm < gpu.sm) gpu = other;
  }
  const auto& bundles = draft.nvlink.bundles;
  draft.nvlinks_unlisted = gpu.nvlinks.empty() && (gpu.sm == 0 || gpu.pci_device == 0);
  const GpuEntry* known = find_gpu_by_pci_device(gpu.pci_device);
  if (known != nullptr && (gpu.sm == 0 || gpu.sm == known->part.sm) &&
      (bundles.empty() || known->part.nvlinks > 0)) {
    draft.detected_gpu = *known;
    draft.detection.assume(
        "gpu-model", fmt::format("GPU model: {}, by its PCI device id; --gpu changes it", known->part.name));
  } else if (gpu.sm != 0) {
    // Without NVLink, eight GPUs could not feed a NIC each.
    const bool is_built_for_nvlink = draft.nvlinks_unlisted && listing.gpus.size() == 8 && rdma_ports >= 8;
    const bool on_board = bundles.size() * 2 > listing.gpus.size() || is_built_for_nvlink;
    draft.detected_gpu = nearest_gpu(gpu.sm, most_nvlinks(bundles), on_board);
    draft.detection.warn(
        "gpu-model-guessed",
        fmt::format("the file does not say which sm{} GPU this is; simulating {}. Name it with --gpu", gpu.sm,
                    draft.detected_gpu->part.name));
  }
  if (draft.detected_gpu && gpu.c2c_rate) draft.detected_gpu->part.c2c_rate = *gpu.c2c_rate;
}

/// What `collsim export` recorded beyond NCCL's own attributes.
void apply_export_hints(const XmlListing& listing, NodeDraft& draft) {
  const auto hint = [&](const std::string& name) {
    return listing.hints.contains(name) ? listing.hints.at(name) : "";
  };
  if (const GpuEntry* named = find_gpu(hint("gpu")); named != nullptr && draft.detected_gpu) {
    if (named->part.sm == draft.detected_gpu->part.sm) {
      const Bandwidth c2c_rate = draft.detected_gpu->part.c2c_rate;
      draft.detected_gpu = *named;
      draft.detected_gpu->part.c2c_rate = c2c_rate;
      draft.detection = {};
    }
  }
  for (const CpuPart& part : cpu_catalogue()) {
    if (part.name == hint("cpu") && draft.cpu && part.model_id == draft.cpu->model_id) draft.cpu = part;
  }
  if (draft.cpu && hint("cpu_guessed") == "1") draft.cpu->guessed = true;
  if (!listing.hints.empty() && !draft.nvlink.kind) draft.nvlink.kind = NvlinkLayout::Kind::None;
  draft.states_domain = !listing.hints.empty();
  if (!hint("p2p").empty()) draft.p2p = hint("p2p") == "1";
  if (!hint("acs").empty()) draft.acs = hint("acs") == "1";
  if (const auto domains = parse_integer(hint("numa_per_socket")); domains > 0 && domains <= kQuadrants)
    draft.bios.numa_per_socket = static_cast<int>(*domains);
  if (!hint("relaxed_ordering").empty()) draft.bios.relaxed_ordering = hint("relaxed_ordering") == "1";
  const auto modes = iommu_names();
  if (const auto mode = std::find(modes.begin(), modes.end(), hint("iommu")); mode != modes.end())
    draft.bios.iommu = static_cast<Bios::Iommu>(mode - modes.begin());
  const auto names = fabric_kind_names();
  if (const auto kind = std::find(names.begin(), names.end(), hint("fabric")); kind != names.end()) {
    draft.fabric = static_cast<FabricSpec::Kind>(kind - names.begin());
  }
  if (const auto nodes = parse_integer(hint("domain_nodes"))) {
    draft.nvlink.domain_nodes = static_cast<int>(std::clamp<std::int64_t>(*nodes, 1, kMaxDomainGpus));
  }
}

void note_doubtful_links(const XmlListing& listing, NodeDraft& draft) {
  if (listing.has_unknown_links) {
    draft.notes.assume("pcie-links",
                       "where the file gives no PCIe speed or width: gen3 and x16, as NCCL takes them");
  }
  for_each_item(draft, [&](const Item& item) {
    if (item.bus_id.empty() || item.kind == Item::Kind::Nic) return;
    // A real GPU sits behind a root port, and so never on bus 0.
    if (item.kind == Item::Kind::Gpu && parse_bus_id(item.bus_id) / 0x1000 % 0x100 == 0)
      draft.looks_virtual = true;
    if (item.link == kOpenLink || item.link.generation > 2) return;
    draft.notes.warn(
        "slow-pcie-links",
        fmt::format("the file shows PCIe links as slow as {}, which idle links and virtual switches often "
                    "report; if they are faster, name this file under \"advertised\"",
                    name_of(item.link)));
  });
}

}  // namespace

NodeDraft read_nccl_xml(std::string_view text, const std::string& origin) {
  return draft_of_listing(list_nccl_xml(text, origin), origin);
}

NodeDraft draft_of_listing(XmlListing listing, const std::string& origin) {
  classify_bare_devices(listing);
  if (listing.gpus.empty())
    throw Error(origin, "the topology has no GPU: no <gpu> element, and no <pci> of class 0x03");
  merge_card_functions(listing.domains);
  number_devices(listing);
  drop_plain_guids(listing.domains);

  NodeDraft draft{.source = NodeDraft::Source::Xml,
                  .place = origin,
                  .cpu = nearest_cpu(listing.cpu_ids),
                  .fabric = listing.fabric,
                  .card_rates = listing.card_rates,
                  .notes = listing.notes};
  std::map<std::int64_t, int> numbers;
  std::size_t ports = 0;
  std::size_t rdma_ports = 0;
  for_each_below(listing.domains, [&](const Item& item) {
    if (item.kind == Item::Kind::Gpu) numbers[parse_bus_id(item.bus_id)] = item.number;
    ports += item.ports.size();
    for (const NetPort& port : item.ports) rdma_ports += port.port > 0 ? 1 : 0;
  });
  if (ports > 0 && rdma_ports == 0) draft.fabric = FabricSpec::Kind::Tcp;
  draft.nvlink.bundles = xml_nvlink_bundles(listing, numbers, draft.notes);
  const auto lists_links = [](const auto& gpu) { return !gpu.second.nvlinks.empty(); };
  if (std::any_of(listing.gpus.begin(), listing.gpus.end(), lists_links))
    draft.nvlink.kind = NvlinkLayout::Kind::Custom;
  if (listing.hosts > 1) {
    draft.nvlink.domain_nodes = std::min(listing.hosts, kMaxDomainGpus);
    draft.notes.assume(
        "nvlink-domain",
        fmt::format("the file's {} hosts are one NVLink domain, and all are wired as the first",
                    listing.hosts));
  }
  detect_gpu(listing, rdma_ports, draft);
  apply_export_hints(listing, draft);
  draft.sockets = group_into_sockets(std::move(listing.domains), listing.sockets, draft.cpu, draft.notes);
  read_node_gdr(listing, draft);
  note_doubtful_links(listing, draft);
  return draft;
}

}  // namespace collsim::detail
