// The words that members of a scenario may take. Those of an enum are in the order of its values.
#pragma once

#include <string>
#include <vector>

namespace collsim::detail {

inline std::vector<std::string> fabric_kind_names() {
  return {"infiniband", "roce", "slingshot", "efa", "tcp"};
}
inline std::vector<std::string> fabric_layout_names() { return {"rail", "tor", "dragonfly"}; }
inline std::vector<std::string> fabric_routing_names() { return {"adaptive", "static", "ecmp", "spray"}; }
inline std::vector<std::string> iommu_names() { return {"off", "passthrough", "translate"}; }

inline std::vector<std::string> registration_names() { return {"none", "local", "symmetric"}; }

inline std::vector<std::string> reduction_names() { return {"sum", "prod", "max", "min", "avg", "mulsum"}; }

}  // namespace collsim::detail
