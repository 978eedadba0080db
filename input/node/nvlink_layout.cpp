#include "input/node/nvlink_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "core/text.hpp"
#include "spec/limits.hpp"
#include "spec/rules.hpp"

namespace collsim::detail {
namespace {

using LayoutKind = NvlinkLayout::Kind;

std::vector<std::string> layout_names() {
  return {"none", "nvswitch", "mesh", "cube-mesh", "bridge", "custom"};
}

/// The DGX-1 with V100s, by position. With the four links of a P100, every bundle is single.
constexpr std::array<NvlinkBundle, 16> kCubeMesh = {{{0, 1, 1},
                                                     {0, 2, 1},
                                                     {0, 3, 2},
                                                     {0, 4, 2},
                                                     {1, 2, 2},
                                                     {1, 3, 1},
                                                     {1, 5, 2},
                                                     {2, 3, 2},
                                                     {2, 6, 1},
                                                     {3, 7, 1},
                                                     {4, 5, 1},
                                                     {4, 6, 1},
                                                     {4, 7, 2},
                                                     {5, 6, 2},
                                                     {5, 7, 1},
                                                     {6, 7, 2}}};

NvlinkBundle read_bundle(const JsonValue& value) {
  const auto fields = value.items();
  if (fields.size() != 3) value.fail("expected [GPU, GPU or \"nvswitch\", number of links]");
  const int gpu = fields[0].as_int(kDeviceNumberRange);
  const int count = fields[2].as_int(1, kMaxNvlinksPerGpu);
  if (fold_name(fields[1].as_text()) == "nvswitch") return {gpu, NvlinkBundle::kSwitch, count};
  const int peer = fields[1].as_int(kDeviceNumberRange);
  if (peer == gpu) value.fail("an NVLink joins two different GPUs");
  return {std::min(gpu, peer), std::max(gpu, peer), count};
}

std::vector<std::vector<int>> read_groups(const JsonValue& value) {
  std::vector<std::vector<int>> groups;
  std::set<int> taken;
  for (const auto& group : value.items()) {
    groups.emplace_back();
    for (const auto& member : group.items()) {
      const int gpu = groups.back().emplace_back(member.as_int(kDeviceNumberRange));
      if (!taken.insert(gpu).second) member.fail(fmt::format("gpu{} is already in a group", gpu));
    }
    if (groups.back().size() < 2) group.fail("a bridge joins at least two GPUs");
  }
  return groups;
}

/// Each GPU spreads its links evenly over the others.
void add_mesh(std::vector<NvlinkBundle>& bundles, const std::vector<int>& gpus, int links) {
  const int others = static_cast<int>(gpus.size()) - 1;
  if (others > links)
    throw Error(fmt::format("{} links per GPU cannot reach {} other GPUs directly", links, others));
  for (const int gpu : gpus) {
    for (const int peer : gpus) {
      if (gpu < peer) bundles.push_back({gpu, peer, links / others});
    }
  }
}

void add_cube_mesh(std::vector<NvlinkBundle>& bundles, const std::vector<int>& gpus, int links) {
  if (gpus.size() > 8 || (links != 4 && links != 6)) {
    throw Error(
        fmt::format("a cube mesh joins up to 8 GPUs of 4 or 6 links, not {} of {}", gpus.size(), links));
  }
  for (const auto& [a, b, count] : kCubeMesh) {
    if (b < std::ssize(gpus)) bundles.push_back({gpus[a], gpus[b], links == 6 ? count : 1});
  }
}

std::vector<NvlinkBundle> scaled_bundles(const NvlinkLayout& layout) {
  std::vector<NvlinkBundle> bundles = layout.bundles;
  const int most = most_nvlinks(bundles);
  for (auto& bundle : bundles) bundle.count = std::max(1, bundle.count * layout.links.value_or(most) / most);
  return bundles;
}

std::vector<NvlinkBundle> layout_bundles(const NvlinkLayout& layout, const std::vector<int>& gpus,
                                         int links) {
  std::vector<NvlinkBundle> bundles;
  switch (layout.kind.value_or(LayoutKind::None)) {
    case LayoutKind::None: break;
    case LayoutKind::NvSwitch:
      for (const int gpu : gpus) bundles.push_back({gpu, NvlinkBundle::kSwitch, links});
      break;
    case LayoutKind::Mesh: add_mesh(bundles, gpus, links); break;
    case LayoutKind::CubeMesh: add_cube_mesh(bundles, gpus, links); break;
    case LayoutKind::Bridge:
      for (const auto& group : layout.groups) add_mesh(bundles, group, links);
      break;
    case LayoutKind::Custom: bundles = scaled_bundles(layout); break;
  }
  std::sort(bundles.begin(), bundles.end(),
            [](const auto& a, const auto& b) { return std::tie(a.gpu, a.peer) < std::tie(b.gpu, b.peer); });
  return bundles;
}

}  // namespace

std::string name_of(NvlinkLayout::Kind kind) { return layout_names()[static_cast<std::size_t>(kind)]; }

void read_nvlink_layout(const JsonValue& value, NvlinkLayout& layout) {
  layout.place = value.place();
  value.allow_keys({"kind", "links", "groups", "bundles", "domain_nodes"});
  if (const auto name = value.find("kind")) {
    const auto kind = name->as_enum<LayoutKind>(layout_names());
    if (kind != layout.kind) layout = {.kind = kind, .place = layout.place};
  }
  if (const auto links = value.find("links")) layout.links = links->as_int(1, kMaxNvlinksPerGpu);
  if (const auto nodes = value.find("domain_nodes")) layout.domain_nodes = nodes->as_int(kDomainNodesRange);
  if (const auto groups = value.find("groups")) {
    if (layout.kind != LayoutKind::Bridge) groups->fail("\"groups\" goes with the kind bridge");
    layout.groups = read_groups(*groups);
  }
  if (const auto bundles = value.find("bundles")) {
    if (layout.kind != LayoutKind::Custom) bundles->fail("\"bundles\" goes with the kind custom");
    layout.bundles.clear();
    for (const auto& bundle : bundles->items()) layout.bundles.push_back(read_bundle(bundle));
  }
  if (layout.kind == LayoutKind::Bridge && layout.groups.empty()) {
    value.fail("the kind bridge needs \"groups\", such as [[0, 1], [2, 3]]");
  }
  if (layout.kind == LayoutKind::None && layout.links)
    value.fail("\"links\" needs a \"kind\" other than none");
}

std::vector<NvlinkBundle> expand_layout(const NvlinkLayout& layout, const std::vector<int>& gpus,
                                        const GpuPart& part) {
  const bool has_links = layout.kind == LayoutKind::Custom
                             ? !layout.bundles.empty()
                             : layout.kind.value_or(LayoutKind::None) != LayoutKind::None;
  try {
    if (has_links && part.nvlinks == 0) {
      throw Error(
          fmt::format("the node has NVLinks, but the part {} has none; choose another part, or set "
                      "/node/nvlink/kind to none",
                      part.name));
    }
    auto bundles = layout_bundles(layout, gpus, layout.links.value_or(part.nvlinks));
    check_bundles(bundles, gpus, layout.domain_nodes);
    return bundles;
  } catch (const Error& error) {
    throw Error(layout.place, error.what());
  }
}

NvlinkLayout recognise_layout(const NodeSpec& node) {
  const std::vector<int> gpus = gpu_numbers(node);
  const int links = most_nvlinks(node.nvlinks);
  NvlinkLayout layout{.links = links, .domain_nodes = node.domain_nodes};
  for (const auto& bundle : node.nvlinks) layout.groups.push_back({bundle.gpu, bundle.peer});

  std::vector<LayoutKind> candidates = {LayoutKind::None, LayoutKind::NvSwitch};
  const auto is_sole = [&](const NvlinkBundle& b) {
    return b.peer != NvlinkBundle::kSwitch && b.count == links;
  };
  if (std::all_of(node.nvlinks.begin(), node.nvlinks.end(), is_sole))
    candidates.push_back(LayoutKind::Bridge);
  if (links + 1 >= std::ssize(gpus)) candidates.push_back(LayoutKind::Mesh);
  if (gpus.size() == 8 && links == 6) candidates.push_back(LayoutKind::CubeMesh);
  for (const LayoutKind kind : candidates) {
    layout.kind = kind;
    if (layout_bundles(layout, gpus, links) != node.nvlinks) continue;
    if (kind != LayoutKind::Bridge) layout.groups.clear();
    if (kind == LayoutKind::None || links == node.gpu.nvlinks) layout.links.reset();
    return layout;
  }
  return {.kind = LayoutKind::Custom, .bundles = node.nvlinks, .domain_nodes = node.domain_nodes};
}

}  // namespace collsim::detail
