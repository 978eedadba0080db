// What an NCCL topology XML says, element by element, before any of it is interpreted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/node/draft.hpp"

namespace collsim::detail {

struct XmlNvlink {
  /// Absent if the link leads to an NVSwitch.
  std::optional<std::int64_t> target;
  std::string target_text;
  int count = 0;
  std::string place;
};

/// What a GPU's elements say beyond its Item.
struct XmlGpu {
  /// 0 where the file gives none.
  int sm = 0;
  int pci_device = 0;
  bool states_gdr = false;
  std::optional<Bandwidth> c2c_rate;
  std::vector<XmlNvlink> nvlinks;
};

/// The number of a GPU or port that the file shows only as a PCI device.
inline constexpr int kUnnumbered = -1;

struct XmlListing {
  /// One Numa item per <cpu> of the first host. A PCI device without a class is a Slot.
  std::vector<Item> domains;
  /// The socket of each NUMA id, in a file that collsim wrote.
  std::map<int, int> sockets;
  /// The attributes of <system> that collsim wrote, without their prefix.
  std::map<std::string, std::string> hints;
  CpuPart cpu_ids;
  int hosts = 1;
  /// By bus id.
  std::map<std::int64_t, XmlGpu> gpus;
  /// What the NICs' PCI classes and ids point to.
  std::optional<FabricSpec::Kind> fabric;
  /// As in NodeDraft.
  std::map<std::string, Bandwidth> card_rates;
  bool has_unknown_links = false;
  Notes notes;
};

XmlListing list_nccl_xml(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
