// A node as far as its sources describe it. Each source adds to the draft; `complete_node` fills the rest.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <set>
#include "core/notes.hpp"
#include "input/nccl_log/logged_plan.hpp"
#include "input/node/nvlink_layout.hpp"
#include "input/parts/catalogue.hpp"
#include "spec/override.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// A link that the source leaves open. An open port has no speed or no name.
inline constexpr Uplink kOpenLink{0, 0};

/// What a log shows beyond the node. It holds where the scenario and the flags are silent.
struct LoggedDefault {
  Override change;
  std::string assumption;
};

/// A PCIe link as it came up, and what both of its ends can do.
struct TrainedLink {
  Uplink found;
  Uplink capable;
};

struct NodeDraft {
  /// Xml stands for every file that shows the PCIe tree itself.
  enum class Source { Written, Xml, Matrix };
  Source source = Source::Written;
  /// What errors name.
  std::string place;
  std::vector<std::vector<Item>> sockets;
  /// The part that the user named, and the one that the file points to.
  std::optional<GpuEntry> gpu;
  std::optional<GpuEntry> detected_gpu;
  /// How the part was detected; void once the user names one.
  Notes detection;
  /// The file does not even show the GPUs' generation.
  bool gpu_generation_guessed = false;
  std::optional<CpuPart> cpu;
  std::optional<Uplink> pcie;
  std::optional<Bandwidth> nic_speed;
  NvlinkLayout nvlink;
  /// The layout holds a matrix's cells, which read the same for direct links and for NVSwitch.
  bool nvlinks_from_matrix = false;
  /// The file lists no NVLinks, but was written by hand, so NCCL would still look for them.
  bool nvlinks_unlisted = false;
  /// The input says how far the NVLink domain reaches, and not only that it reaches the hosts it shows.
  bool states_domain = false;
  /// It is only shown to NCCL, so its links need not be real.
  bool is_advertised = false;
  std::optional<bool> p2p;
  std::optional<bool> gdr;
  /// Of every port. Without it, the items say.
  std::optional<bool> acs;
  Bios bios;
  /// What the NICs suggest.
  std::optional<FabricSpec::Kind> fabric;
  bool looks_virtual = false;
  /// By bus id, where the file tells.
  std::map<std::string, TrainedLink> trained_links;
  /// By bus id, the top rate of each card's chip, where the file names that.
  std::map<std::string, Bandwidth> card_rates;
  /// The settings that the user gave beside the file, by their keys. They are meant, and so no flaws.
  std::set<std::string_view> stated_keys;
  Notes notes;
  std::vector<LoggedDefault> defaults;
  std::optional<LoggedPlan> logged_plan;
  /// The topology file that NCCL reads on this machine, if any.
  std::shared_ptr<const NodeDraft> topology_file;
};

/// The fastest common NIC that a link carries: 100 Gb/s on gen3 x16.
Bandwidth nic_speed_for(Uplink link);

/// Fills in what is open, and adds each assumption to `notes`.
NodeSpec complete_node(NodeDraft draft, Notes& notes);

/// Whether the GPUs hang straight off the CPUs where real servers have switches, as in a virtual machine.
bool is_flat_virtual_tree(const NodeDraft& draft, const NodeSpec& node);

/// Groups NUMA domains into sockets, which neither NCCL nor nvidia-smi shows. `known` gives the socket of
/// some NUMA ids; the others are guessed.
std::vector<std::vector<Item>> group_into_sockets(std::vector<Item> domains, const std::map<int, int>& known,
                                                  const std::optional<CpuPart>& cpu, Notes& notes);

}  // namespace collsim::detail
