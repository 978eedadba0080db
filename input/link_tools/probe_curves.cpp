#include "input/link_tools/probe_curves.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "input/parts/catalogue.hpp"
#include "input/scenario/job_reader.hpp"
#include "input/scenario/reader.hpp"
#include "input/text/json/text.hpp"

namespace collsim::detail {
namespace {

Scenario probed_host(const JsonValue& file, const std::optional<Scenario>& system) {
  const std::string name = file.at("gpus").items().at(0).at("name").as_string();
  const GpuEntry* known = find_gpu(name);
  if (system) {
    if (known != nullptr && known->part.family != system->node.gpu.family) {
      throw Error(fmt::format("they are from {}, but the system has {}", name, system->node.gpu.name));
    }
    Scenario host = *system;
    host.nodes = 1;
    std::erase_if(host.faults, [](const Fault& fault) { return fault.node > 0; });
    return host;
  }
  const auto topology = file.at("nccl").find("topology");
  if (!topology) throw Error("NCCL did not describe the machine; name the SYSTEM");
  std::vector<Override> part;
  if (known != nullptr) part.push_back({"/node/gpu", json_string(known->part.name), file.place()});
  Scenario host =
      read_topology_file("NCCL's topology", topology->as_string(), part, CrossCheck::Later, nullptr);
  // Ranks on one GPU use none of the wiring that these doubt.
  if (file.at("gpus").items().size() == 1 && known != nullptr) host.notes = {};
  return host;
}

/// The node's number for each of the probe's GPUs: by bus id, or if the node lacks one of those, CUDA's.
std::vector<int> probed_gpu_numbers(const JsonValue& file, const NodeSpec& node) {
  std::map<std::int64_t, int> by_bus_id;
  for_each_item(node, [&](const Item& item) {
    if (item.kind == Item::Kind::Gpu && !item.bus_id.empty())
      by_bus_id[parse_bus_id(item.bus_id)] = item.number;
  });
  const auto gpus = file.at("gpus").items();
  std::vector<int> numbers;
  for (const auto& gpu : gpus) {
    const auto id = gpu.find("bus_id");
    const auto found = id ? by_bus_id.find(id->parsed_by(parse_bus_id)) : by_bus_id.end();
    if (found != by_bus_id.end()) numbers.push_back(found->second);
  }
  if (numbers.size() == gpus.size()) return numbers;
  numbers.resize(gpus.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// The nodes that one GPU of `host` played, and the wire between them.
void put_on_wire(const JsonValue& wire, const NodeSpec& host, MeasuredCurve& curve) {
  // No payload crossed PCIe, so its links are as fast as the wire needs.
  const JsonValue one_nic = JsonValue::parse(
      R"({"node": {"gpu": "h100-pcie", "pcie": "gen5x16", "sockets": [[{"switch": ["gpu0", "nic0"]}]]}})",
      wire.place());
  const auto from_wire = [&](const char* pointer, const char* key) {
    return Override{pointer, wire.at(key).dump(), wire.at(key).place()};
  };
  curve.scenario =
      read_scenario(one_nic.with({from_wire("/nodes", "nodes"), from_wire("/node/nic_speed", "speed"),
                                  from_wire("/node/gdr", "gdr")}),
                    {});
  curve.scenario.node.gpu = host.gpu;
  curve.scenario.node.cpu = host.cpu;
  curve.scenario.notes = {};
  // The wire has no headers, but no efficiency may be above 0.995. Its flush returns at once.
  constexpr double kInstantUs = 1e-3;
  curve.emulated = {{"infiniband.efficiency", 0.995},
                    {"infiniband.switch_latency", wire.at("latency_us").as_number(kInstantUs, 1e6)},
                    {"infiniband.flush_latency", kInstantUs}};
}

}  // namespace

std::vector<MeasuredCurve> read_probe_curves(const JsonValue& file, const std::optional<Scenario>& system,
                                             Notes& notes) {
  const auto nccl = file.find("nccl");
  if (!nccl) return {};
  const auto leave_out = [&](const std::string& which, const std::string& reason) {
    notes.warn("samples-unused", fmt::format("{}: {} are not used: {}", file.place(), which, reason));
  };
  Scenario host;
  try {
    host = probed_host(file, system);
  } catch (const Error& reason) {
    leave_out("NCCL's curves", reason.what());
    return {};
  }
  const std::vector<int> numbers = probed_gpu_numbers(file, host.node);
  const std::vector<int> present = gpu_numbers(host.node);
  const JsonValue version = nccl->at("version");
  std::vector<MeasuredCurve> curves;
  for (const auto& entry : nccl->at("curves").items()) {
    const JsonValue job = entry.at("job");
    const int count = job.at("gpus_per_node").as_int(1, static_cast<int>(numbers.size()));
    const auto wire = entry.find("wire");
    const auto devices = wire ? std::vector{0} : std::vector(numbers.begin(), numbers.begin() + count);
    if (!wire &&
        !std::ranges::all_of(devices, [&](int gpu) { return std::ranges::count(present, gpu) > 0; })) {
      leave_out(fmt::format("NCCL's curves on {} GPUs", count), "the system does not have those GPUs");
      continue;
    }
    MeasuredCurve curve{.id = entry.at("id").as_text(),
                        .site = std::string(kLocalSite),
                        .source = file.place(),
                        .scenario = host};
    if (wire) put_on_wire(*wire, host.node, curve);
    curve.scenario.job =
        read_job(job.with({{"/devices", fmt::format("[{}]", fmt::join(devices, ",")), job.place()},
                           {"/nccl", version.dump(), version.place()}}),
                 curve.scenario.node, curve.scenario.notes);
    // The probe always sets it.
    curve.scenario.job.env.try_emplace("NCCL_GRAPH_REGISTER", "0");
    read_curve_rows(entry, curve);
    curves.push_back(std::move(curve));
  }
  return curves;
}

}  // namespace collsim::detail
