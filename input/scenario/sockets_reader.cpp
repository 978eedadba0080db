#include <fmt/format.h>

#include <set>

#include "core/text.hpp"
#include "input/node/draft.hpp"
#include "input/scenario/sockets_reader.hpp"
#include "input/text/scan.hpp"
#include "spec/device_number.hpp"
#include "spec/limits.hpp"
#include "spec/rules.hpp"

namespace collsim::detail {
namespace {

std::vector<std::string> with_port_keys(std::vector<std::string> keys) {
  keys.insert(keys.end(),
              {"device", "speed", "name", "gdr", "guid", "port", "latency_us", "max_connections", "coll"});
  return keys;
}

std::uint64_t parse_hex_id(std::string_view text) {
  std::string digits = to_lower(trim(text));
  if (digits.starts_with("0x")) digits.erase(0, 2);
  std::erase(digits, ':');
  if (const auto value = scan::hex_number(digits)) return *value;
  throw Error(quote(text) + " is not an id of up to 16 hexadecimal digits, such as 1000:c010:1000:a096");
}

JsonValue device_name(const JsonValue& value) { return value.is_object() ? value.at("device") : value; }

class SocketsReader {
 public:
  std::vector<std::vector<Item>> read(const JsonValue& value) {
    NodeSpec node;
    for (const auto& socket : value.items()) node.sockets.push_back(read_children(socket, 0, true));
    int next = 0;
    for_each_item(node, [&](Item& item) {
      if (item.kind != Item::Kind::Numa || item.number >= 0) return;
      while (taken_.contains(fmt::format("NUMA id {}", next))) ++next;
      item.number = next++;
    });
    return std::move(node.sockets);
  }

 private:
  void claim(const std::string& name, const JsonValue& where) {
    if (!taken_.insert(name).second) where.fail(name + " appears twice in the node");
  }

  std::vector<Item> read_children(const JsonValue& list, int switches_above, bool in_socket) {
    list.obey([&] { check_switch_depth(switches_above); });
    std::vector<Item> items;
    for (const auto& value : list.items()) {
      const Item& item = items.emplace_back(read_item(value, switches_above));
      if (item.kind == Item::Kind::Numa && !in_socket)
        value.fail("a NUMA domain stands directly in a socket");
      if (item.link.c2c && (item.kind != Item::Kind::Gpu || switches_above > 0)) {
        value.fail("only a GPU that hangs directly off its CPU can have a c2c link");
      }
      if (item.is_virtual && switches_above > 0) value.fail("a virtual NIC hangs directly off a CPU");
    }
    return items;
  }

  Item read_item(const JsonValue& value, int switches_above) {
    if (value.is_string()) return read_device(value);
    if (!value.is_object())
      value.fail("expected \"gpuN\", \"nicN\", or an object with device, switch, numa, card or slot");
    if (value.find("numa")) return read_numa(value, switches_above);
    Item item = read_attached(value, switches_above);
    if (const auto link = value.find("link")) item.link = link->parsed_by(parse_uplink);
    if (const auto acs = value.find("acs")) item.acs = acs->as_bool();
    if (const auto is_virtual = value.find("virtual")) item.is_virtual = is_virtual->as_bool();
    if (const auto bus_id = value.find("bus_id")) {
      claim(fmt::format("the bus id {:x}", bus_id->parsed_by(parse_bus_id)), *bus_id);
      item.bus_id = to_lower(trim(bus_id->as_string()));
    }
    return item;
  }

  Item read_attached(const JsonValue& value, int switches_above) {
    if (value.find("switch")) return read_switch(value, switches_above);
    if (value.find("card")) return read_card(value);
    if (value.find("device")) return read_device(value);
    if (const auto name = value.find("slot")) {
      value.allow_keys({"slot", "link"});
      claim("the slot " + quote(name->as_text()), *name);
      return {.kind = Item::Kind::Slot, .name = name->as_text(), .link = kOpenLink};
    }
    value.allow_keys(with_port_keys(
        {"switch", "numa", "card", "slot", "link", "bus_id", "pci_id", "id", "virtual", "acs"}));
    value.fail("an item needs one of the keys device, switch, numa, card and slot");
  }

  Item read_numa(const JsonValue& value, int switches_above) {
    value.allow_keys({"numa", "id"});
    Item item{.kind = Item::Kind::Numa, .number = -1};
    if (const auto id = value.find("id")) {
      item.number = id->as_int(kDeviceNumberRange);
      claim(fmt::format("NUMA id {}", item.number), *id);
    }
    item.children = read_children(value.at("numa"), switches_above, false);
    return item;
  }

  Item read_switch(const JsonValue& value, int switches_above) {
    value.allow_keys({"switch", "name", "link", "bus_id", "pci_id", "acs"});
    Item item{.kind = Item::Kind::Switch, .link = kOpenLink};
    if (const auto name = value.find("name")) {
      item.name = name->as_text();
      name->obey([&] { check_switch_name(item.name); });
      claim("the switch " + quote(item.name), *name);
    }
    if (const auto id = value.find("pci_id")) item.pci_id = id->parsed_by(parse_hex_id);
    item.children = read_children(value.at("switch"), switches_above + 1, false);
    return item;
  }

  Item read_card(const JsonValue& value) {
    value.allow_keys({"card", "link", "bus_id", "virtual", "acs"});
    Item item{.kind = Item::Kind::Nic, .link = kOpenLink};
    for (const auto& port : value.at("card").items()) {
      if (port.is_object()) port.allow_keys(with_port_keys({}));
      item.ports.push_back(read_port(port, static_cast<int>(item.ports.size()) + 1));
    }
    if (item.ports.empty()) value.fail("a card has at least one port, such as \"nic0\"");
    return item;
  }

  Item read_device(const JsonValue& value) {
    const JsonValue name = device_name(value);
    const auto number = device_number(name.as_string(), "gpu");
    if (!number) {
      if (value.is_object()) value.allow_keys(with_port_keys({"link", "bus_id", "virtual", "acs"}));
      return {.kind = Item::Kind::Nic, .link = kOpenLink, .ports = {read_port(value, 1)}};
    }
    claim(fmt::format("gpu{}", *number), name);
    Item item{.kind = Item::Kind::Gpu, .number = *number, .link = kOpenLink};
    if (!value.is_object()) return item;
    value.allow_keys({"device", "link", "bus_id", "gdr", "acs"});
    if (const auto gdr = value.find("gdr")) item.gdr = gdr->as_bool();
    return item;
  }

  NetPort read_port(const JsonValue& value, int position) {
    const JsonValue name = device_name(value);
    const auto number = device_number(name.as_string(), "nic");
    if (!number) {
      name.fail(fmt::format(
          "{} does not fit here; a device is gpuN or nicN, and a card's port nicN, with N from 0 to {}",
          quote(name.as_string()), kMaxDeviceNumber));
    }
    claim(fmt::format("nic{}", *number), name);
    NetPort port{.number = *number, .port = position};
    if (!value.is_object()) return port;
    if (const auto text = value.find("name")) port.name = text->as_string();
    if (const auto speed = value.find("speed")) port.speed = speed->as_bandwidth();
    if (const auto gdr = value.find("gdr")) port.gdr = gdr->as_bool();
    if (const auto guid = value.find("guid")) port.guid = guid->parsed_by(parse_hex_id);
    if (const auto index = value.find("port")) port.port = index->as_int(kDeviceNumberRange);
    if (const auto latency = value.find("latency_us"))
      port.latency = Duration::from_us(latency->as_number(kPortLatencyUsRange));
    if (const auto most = value.find("max_connections"))
      port.max_connections = most->as_int(kConnectionsRange);
    if (const auto coll = value.find("coll")) port.coll = coll->as_bool();
    return port;
  }

  std::set<std::string> taken_;
};

}  // namespace

std::vector<std::vector<Item>> read_sockets(const JsonValue& value) { return SocketsReader().read(value); }

}  // namespace collsim::detail
