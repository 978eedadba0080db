#include "input/node/gpu_signs.hpp"

#include <algorithm>

namespace collsim::detail {
namespace {

/// Empty where the NVLinks do not tell. Two joined GPUs may be bridged cards or a part of a board.
std::optional<bool> sits_on_board(const NodeDraft& draft, std::size_t gpus) {
  using enum NvlinkLayout::Kind;
  const NvlinkLayout& layout = draft.nvlink;
  if (gpus == 1 || (!layout.kind && draft.nvlinks_unlisted)) return std::nullopt;
  if (!layout.kind) return false;
  if (layout.kind != Custom) return layout.kind != None && layout.kind != Bridge;
  if (std::ranges::count(layout.bundles, NvlinkBundle::kSwitch, &NvlinkBundle::peer) > 0) return true;
  if (gpus == 2 && !layout.bundles.empty()) return std::nullopt;
  return layout.bundles.size() * 2 > gpus;
}

}  // namespace

std::vector<GpuSign> gpu_signs(const NodeDraft& draft) {
  std::size_t gpus = 0;
  bool c2c = false;
  int generation = draft.pcie ? draft.pcie->generation : 0;
  for_each_item(draft, [&](const Item& item) {
    if (item.kind != Item::Kind::Gpu) return;
    ++gpus;
    c2c = c2c || item.link.c2c;
    generation = std::max(generation, item.link.generation);
  });
  int links = draft.nvlink.links.value_or(0);
  for (const NvlinkBundle& bundle : draft.nvlink.bundles) links = std::max(links, bundle.count);

  std::vector<GpuSign> signs;
  if (const auto& shown = draft.gpu ? draft.gpu : draft.detected_gpu;
      shown && (draft.gpu || !draft.gpu_generation_guessed)) {
    if (!shown->guessed)
      signs.emplace_back([base = shown->part.base](const GpuEntry& gpu) { return gpu.part.name == base; });
    signs.emplace_back([sm = shown->part.sm](const GpuEntry& gpu) { return gpu.part.sm == sm; });
  }
  if (c2c) signs.emplace_back([](const GpuEntry& gpu) { return gpu.c2c; });
  if (const auto on_board = sits_on_board(draft, gpus))
    signs.emplace_back([=](const GpuEntry& gpu) { return (gpu.board != GpuEntry::Board::None) == on_board; });
  signs.emplace_back([=](const GpuEntry& gpu) { return gpu.pcie.generation >= generation; });
  signs.emplace_back([=](const GpuEntry& gpu) { return gpu.part.nvlinks >= links; });
  if (links > 0) signs.emplace_back([=](const GpuEntry& gpu) { return gpu.part.nvlinks == links; });
  return signs;
}

}  // namespace collsim::detail
