#include "input/node_spec.hpp"

#include <algorithm>

namespace collsim {

std::vector<int> gpu_numbers(const NodeSpec& node) {
  std::vector<int> numbers;
  for_each_item(node, [&](const Item& item) {
    if (item.kind == Item::Kind::Gpu) numbers.push_back(item.number);
  });
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::vector<NetPort> net_ports(const NodeSpec& node) {
  std::vector<NetPort> ports;
  for_each_item(node,
                [&](const Item& item) { ports.insert(ports.end(), item.ports.begin(), item.ports.end()); });
  std::sort(ports.begin(), ports.end(), [](const auto& a, const auto& b) { return a.number < b.number; });
  return ports;
}

bool is_device(const Item& item, const std::string& device) {
  if (item.kind == Item::Kind::Gpu) return device == "gpu" + std::to_string(item.number);
  if (item.kind == Item::Kind::Switch) return !device.empty() && device == item.name;
  return std::any_of(item.ports.begin(), item.ports.end(),
                     [&](const NetPort& port) { return device == "nic" + std::to_string(port.number); });
}

std::string name_of(Uplink link) {
  return link.c2c ? "c2c" : "gen" + std::to_string(link.generation) + "x" + std::to_string(link.lanes);
}

}  // namespace collsim
