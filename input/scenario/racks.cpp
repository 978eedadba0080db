#include "input/scenario/racks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "spec/limits.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {
namespace {

constexpr int kTraysOfNvl72 = 18;
constexpr int kNvlinkOfNvl72 = 5;
constexpr std::size_t kGpusOfTray = 4;

/// The hosts of Slurm's largest block; 0 without blocks.
int largest_block(const FabricSpec& fabric) {
  if (!fabric.graph) return 0;
  std::map<std::string_view, int> sizes;
  int largest = 0;
  for (const SwitchGraph::Host& host : fabric.graph->hosts) {
    if (!host.block.empty()) largest = std::max(largest, ++sizes[host.block]);
  }
  return largest;
}

}  // namespace

bool is_rack_tray(const NodeSpec& node) {
  const GpuEntry* base = find_gpu(node.gpu.base);
  bool has_c2c = base != nullptr && base->c2c;
  for_each_item(node, [&](const Item& item) { has_c2c = has_c2c || item.link.c2c; });
  return has_c2c && std::ranges::count(node.nvlinks, NvlinkBundle::kSwitch, &NvlinkBundle::peer) > 0;
}

void place_in_rack(const NodeDraft& draft, Scenario& scenario) {
  NodeSpec& node = scenario.node;
  const bool is_written = draft.source == NodeDraft::Source::Written;
  if (draft.states_domain || !is_rack_tray(node)) return;
  // A preset of eight GPUs is no tray, whatever part is put in.
  if (is_written && (node.gpu.nvlink_generation < kNvlinkOfNvl72 || gpu_numbers(node).size() > kGpusOfTray))
    return;
  if (const int block = largest_block(scenario.fabric)) {
    node.domain_nodes = std::max(node.domain_nodes, block);
  } else if (node.gpu.nvlink_generation >= kNvlinkOfNvl72) {
    if (node.domain_nodes >= kTraysOfNvl72 || kTraysOfNvl72 * gpu_numbers(node).size() > kMaxDomainGpus)
      return;
    node.domain_nodes = kTraysOfNvl72;
    scenario.notes.withdraw("nvlink-domain");
    scenario.notes.assume("nvlink-domain",
                          fmt::format("each {} trays are an NVL72 rack and share an NVLink domain; --set "
                                      "/node/nvlink/domain_nodes=1 joins them by their NICs alone",
                                      kTraysOfNvl72));
  } else if (node.domain_nodes == 1 && scenario.nodes > 1) {
    scenario.notes.warn("nvlink-domain-unknown",
                        fmt::format("{} shows one tray, so the nodes are joined by their NICs alone; if they "
                                    "share an NVLink domain, set /node/nvlink/domain_nodes",
                                    draft.place));
  }
}

}  // namespace collsim::detail
