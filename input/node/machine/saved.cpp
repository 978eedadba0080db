#include "input/node/machine/saved.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "input/text/json/document.hpp"
#include "input/text/json/text.hpp"
#include "input/text/json/value.hpp"
#include "spec/limits.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace saved {
namespace {

constexpr const char* kTool = "collsim-doctor";

// Each record's keys, for both reading and writing. A number's last argument is its limit.

void fields(lspci::LinkState& link, auto&& key) {
  key("generation", link.generation, 6);
  key("lanes", link.lanes, 32);
}

void fields(CpuPart& cpu, auto&& key) {
  key("name", cpu.name);
  key("arch", cpu.arch);
  key("vendor", cpu.vendor);
  key("family_id", cpu.family_id, kCpuIdRange.max);
  key("model_id", cpu.model_id, kCpuIdRange.max);
}

void fields(Machine::Device& device, auto&& key) {
  key("bus_id", device.bus_id);
  key("class", device.pci_class);
  key("description", device.description);
  key("subsystem", device.subsystem);
  key("secondary", device.secondary, lspci::kBusesPerDomain - 1);
  key("numa_node", device.numa_node);
  key("capable", device.capable);
  key("trained", device.trained);
  key("acs", device.redirects);
  key("relaxed_ordering", device.relaxed_ordering);
}

void fields(Machine::Gpu& gpu, auto&& key) {
  key("bus_id", gpu.bus_id);
  key("name", gpu.name);
  key("sm", gpu.sm, kSmRange.max);
  key("nvlinks", gpu.nvlinks);
  key("copy_rate", gpu.copy_rate);
}

void fields(Machine::Port& port, auto&& key) {
  key("bus_id", port.bus_id);
  key("name", port.name);
  key("port", port.number);
  key("state", port.state);
  key("layer", port.layer);
  key("speed", port.speed);
}

void fields(Machine::Variable& variable, auto&& key) {
  key("name", variable.name);
  key("value", variable.value);
  key("source", variable.source);
}

void fields(Machine::File& file, auto&& key) {
  key("path", file.path);
  key("text", file.text);
}

void fields(Machine::AllReduce& run, auto&& key) {
  key("gpus", run.gpus);
  key("bytes", run.size);
  key("time_us", run.time);
}

void fields(Machine& machine, auto&& key) {
  key("cpu", machine.cpu);
  key("sockets", machine.sockets);
  key("virtual", machine.is_virtual);
  key("shows_tree", machine.shows_tree);
  key("devices", machine.devices);
  key("iommu", machine.iommu);
  key("driver", machine.driver);
  key("driver_error", machine.driver_error);
  key("gpus", machine.gpus);
  key("lost_gpus", machine.lost_gpus);
  key("p2p", machine.p2p);
  key("ports", machine.ports);
  key("verbs", machine.has_verbs);
  key("gdr", machine.gdr);
  key("nccl_version", machine.nccl_version);
  key("nccl_library", machine.nccl_library);
  key("variables", machine.variables);
  key("topology_file", machine.topology_file);
  key("all_reduce", machine.all_reduce);
  key("unmeasured", machine.unmeasured);
}

std::vector<std::string> names_of(Bios::Iommu /*kind*/) { return iommu_names(); }
std::vector<std::string> names_of(Machine::Port::State /*kind*/) {
  return {"down", "init", "armed", "active"};
}

template <typename Value>
concept Optional = requires(Value value) {
  value.has_value();
};
template <typename Value>
concept List = requires(Value value) {
  value.emplace_back();
};

template <typename Value>
void read(const JsonValue& json, Value& value, int most = kMaxDeviceNumber - 1) {
  if constexpr (std::same_as<Value, std::string>) {
    value = json.as_string();
  } else if constexpr (std::same_as<Value, bool>) {
    value = json.as_bool();
  } else if constexpr (std::same_as<Value, int>) {
    value = json.as_int(0, most);
  } else if constexpr (std::same_as<Value, Bandwidth>) {
    value = json.as_bandwidth();
  } else if constexpr (std::same_as<Value, Bytes>) {
    value = json.as_size();
  } else if constexpr (std::same_as<Value, Duration>) {
    value = Duration::from_us(json.as_number(1e-3, 1e9));
  } else if constexpr (std::is_enum_v<Value>) {
    value = json.as_enum<Value>(names_of(value));
  } else if constexpr (Optional<Value>) {
    read(json, *(value = typename Value::value_type{}), most);
  } else if constexpr (List<Value>) {
    const std::vector<JsonValue> items = json.items();
    if (items.size() > kMostMachineEntries)
      json.fail(fmt::format("more than the limit of {} entries", kMostMachineEntries));
    for (const JsonValue& item : items) read(item, value.emplace_back());
  } else {
    std::vector<std::string> keys;
    if (std::same_as<Value, Machine>) keys = {"version", "tool"};
    fields(value, [&](const char* key, auto& member, auto... limit) {
      keys.emplace_back(key);
      if (const auto found = json.find(key)) read(*found, member, limit...);
    });
    json.allow_keys(keys);
  }
}

/// Null for what is empty.
template <typename Value>
Json write(Value& value) {
  Json json;
  if constexpr (std::same_as<Value, std::string>) {
    if (!value.empty()) json = valid_utf8(value);
  } else if constexpr (std::integral<Value>) {
    json = value;
  } else if constexpr (std::same_as<Value, Bandwidth>) {
    json = fmt::format("{:g}Gb/s", value.gbits());
  } else if constexpr (std::same_as<Value, Bytes>) {
    json = value.count();
  } else if constexpr (std::same_as<Value, Duration>) {
    json = value.us();
  } else if constexpr (std::is_enum_v<Value>) {
    json = names_of(value).at(static_cast<std::size_t>(value));
  } else if constexpr (Optional<Value>) {
    if (value) json = write(*value);
  } else if constexpr (List<Value>) {
    json = Json::array();
    for (auto& item : value) json.push_back(write(item));
  } else {
    fields(value, [&](const char* key, auto& member, auto... /*limit*/) {
      if (Json written = write(member); !written.is_null()) json[key] = std::move(written);
    });
  }
  return json;
}

}  // namespace
}  // namespace saved

bool is_saved_machine(std::string_view text) {
  return scan::contains(text, "\"tool\"") && scan::contains(text, json_string(saved::kTool));
}

Machine read_saved_machine(std::string_view text, const std::string& origin) {
  if (!is_saved_machine(text)) throw Error(origin, "is not a file that `collsim doctor --save` wrote");
  const JsonValue root = JsonValue::parse(text, origin);
  root.check_version();
  Machine machine{.place = origin};
  saved::read(root, machine);
  std::set<std::string> bus_ids;
  for (const JsonValue& device : root.at("devices").items()) {
    const JsonValue id = device.at("bus_id");
    if (!lspci::address_in(id.as_string())) id.fail("is not a bus id such as 0000:3b:00.0");
    if (!bus_ids.insert(id.as_string()).second) id.fail("appears twice");
  }
  for (const char* list : {"gpus", "ports"}) {
    const auto entries = root.find(list);
    for (const JsonValue& entry : entries ? entries->items() : std::vector<JsonValue>()) {
      const JsonValue id = entry.at("bus_id");
      if (!bus_ids.contains(id.as_string())) id.fail("is not among the devices");
    }
  }
  return machine;
}

std::string write_machine(const Machine& machine) {
  Machine copy = machine;
  Json json = {{"version", 1}, {"tool", saved::kTool}};
  json.update(saved::write(copy));
  return tidy_json(json);
}

}  // namespace collsim::detail
