// NVLink wiring by name, and the bundles that a name stands for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "input/text/json/value.hpp"
#include "spec/nvlinks.hpp"

namespace collsim::detail {

struct NvlinkLayout {
  enum class Kind { None, NvSwitch, Mesh, CubeMesh, Bridge, Custom };
  /// Absent where the source does not show NVLinks.
  std::optional<Kind> kind;
  /// Per GPU; by default the part's.
  std::optional<int> links;
  std::vector<std::vector<int>> groups;
  /// Of a Custom layout.
  std::vector<NvlinkBundle> bundles;
  int domain_nodes = 1;
  /// What errors name.
  std::string place;
};

std::string name_of(NvlinkLayout::Kind kind);

/// Changes `layout` by the keys of a node's "nvlink".
void read_nvlink_layout(const JsonValue& value, NvlinkLayout& layout);

/// The bundles among `gpus`, sorted. Throws Error if the layout does not fit them or their part.
std::vector<NvlinkBundle> expand_layout(const NvlinkLayout& layout, const std::vector<int>& gpus,
                                        const GpuPart& part);

/// The simplest layout that expands to the node's bundles.
NvlinkLayout recognise_layout(const NodeSpec& node);

}  // namespace collsim::detail
