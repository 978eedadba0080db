#include "spec/acs.hpp"

namespace collsim::detail {

bool has_acs_by_port(const NodeSpec& node) {
  bool marked = false;
  for_each_item(node, [&](const Item& item) { marked = marked || item.acs; });
  return node.acs && marked;
}

void set_acs(NodeSpec& node, bool on) {
  node.acs = on;
  for_each_item(node, [](Item& item) { item.acs = false; });
}

}  // namespace collsim::detail
