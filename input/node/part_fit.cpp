#include "input/node/part_fit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "spec/nvlinks.hpp"

namespace collsim::detail {
namespace {

void warn_of_misfit(const NodeDraft& draft, std::string_view code, const std::string& shown,
                    const std::string& own, bool follows_part, Notes& notes) {
  notes.warn(code,
             fmt::format("{} shows {}, but {}; {}", draft.place, shown, own,
                         follows_part ? "simulating the part's"
                                      : "simulating the file's, though either may be wrong (see --gpu)"));
}

void fit_uplinks(NodeDraft& draft, const GpuEntry& gpu, Notes& notes) {
  for_each_item(draft, [&](Item& item) {
    if (item.kind != Item::Kind::Gpu) return;
    const Uplink possible = gpu.share_of(item.link);
    if (item.link.c2c ? gpu.c2c : item.link == possible) return;
    warn_of_misfit(draft, "gpu-link-differs", fmt::format("a GPU's link as {}", name_of(item.link)),
                   fmt::format("{} has {}", gpu.part.name, name_of(gpu.pcie)), draft.gpu.has_value(), notes);
    if (draft.gpu) item.link = item.link.c2c ? gpu.pcie : possible;
  });
}

void fit_nvlinks(NodeDraft& draft, const GpuEntry& gpu, Notes& notes) {
  NvlinkLayout& layout = draft.nvlink;
  // NVLinks on a part without any are refused when they are laid.
  if (gpu.part.nvlinks == 0) return;
  if (const int shown = most_nvlinks(layout.bundles); !layout.links && shown > gpu.part.nvlinks) {
    warn_of_misfit(draft, "nvlink-count-differs", fmt::format("{} NVLinks per GPU", shown),
                   fmt::format("{} has {}", gpu.part.name, gpu.part.nvlinks), draft.gpu.has_value(), notes);
    if (draft.gpu) layout.links = gpu.part.nvlinks;
  }
  if (gpu.board == GpuEntry::Board::None &&
      std::ranges::count(layout.bundles, NvlinkBundle::kSwitch, &NvlinkBundle::peer) > 0) {
    warn_of_misfit(draft, "nvlink-layout-differs", "NVLinks to NVSwitches",
                   gpu.part.name + " is a card that only takes bridges", false, notes);
  }
}

}  // namespace

void fit_links_to_part(NodeDraft& draft, const GpuEntry& gpu, Notes& notes) {
  if (draft.source == NodeDraft::Source::Written) return;
  if (!draft.is_advertised) fit_uplinks(draft, gpu, notes);
  fit_nvlinks(draft, gpu, notes);
}

}  // namespace collsim::detail
