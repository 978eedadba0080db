#pragma once

#include "core/notes.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {

struct FabricFile {
  SwitchGraph graph;
  /// Above 1, an adapter's cables are the lanes of one port, each into a plane of its own.
  int planes = 1;
};

}  // namespace collsim::detail
