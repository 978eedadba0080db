#include "input/scenario/reader.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "input/node/flaws.hpp"
#include "input/scenario/advertised.hpp"
#include "input/scenario/fabric_reader.hpp"
#include "input/scenario/fault_reader.hpp"
#include "input/scenario/hosts_reader.hpp"
#include "input/scenario/job_reader.hpp"
#include "input/scenario/node_reader.hpp"
#include "input/scenario/racks.hpp"
#include "input/scenario/writer.hpp"
#include "input/text/json/text.hpp"
#include "input/text/scan.hpp"
#include "spec/validate.hpp"

namespace collsim::detail {
namespace {

class ScenarioReader {
 public:
  ScenarioReader(JsonValue root, std::filesystem::path folder)
      : root_(std::move(root)), folder_(std::move(folder)) {}

  NodeReader& nodes() { return nodes_; }

  Scenario read(const std::vector<Override>& overrides, CrossCheck check, LoggedPlan* logged) {
    // Changes to single items come last, since they may need the wiring that the others decide.
    for (const bool to_items : {false, true}) {
      for (const auto& change : overrides) {
        if (changes_item(change) == to_items) apply(change);
      }
    }
    Scenario scenario = read_document(logged);
    try {
      if (check == CrossCheck::Now) validate(scenario);
    } catch (const InvalidMember& error) {
      root_.follow(error.pointer()).value_or(root_).fail(error.cause());
    }
    return scenario;
  }

 private:
  static bool changes_item(const Override& change) {
    return to_lower(change.pointer).starts_with("/node/sockets/");
  }

  void set(const std::string& pointer, const std::string& json, const Override& cause) {
    root_ = root_.with({{pointer, json, cause.origin}});
  }

  /// Spells out whatever short form stands in the override's way, then applies it.
  void apply(const Override& change) {
    const auto node = root_.follow("/node");
    if (changes_item(change) && node && !node->find("sockets")) {
      Notes repeated_later;
      const NodeSpec wired = complete_node(nodes_.read(*node, folder_), repeated_later);
      set("/node/sockets", sockets_to_json(wired, kOpenLink, {}), change);
    }
    if (const auto old = root_.follow("/node/gpu"); old && old->is_string() && change.pointer == "/node/gpu")
      nodes_.replaces_gpu(old->as_string());
    const std::string parent = change.pointer.substr(0, change.pointer.rfind('/'));
    const std::string lower = to_lower(parent);
    if (const auto holder = root_.follow(parent); holder && !holder->is_object()) {
      const bool is_part = lower == "/node/gpu" || lower == "/node/cpu";
      if (holder->is_string() && is_part) set(parent, "{\"base\": " + holder->dump() + "}", change);
      if (holder->is_string() && changes_item(change))
        set(parent, "{\"device\": " + holder->dump() + "}", change);
      const std::string key = change.pointer.substr(parent.size());
      if (lower == "/job/sizes" && key != "/-" && !parse_integer(key.substr(1))) set(parent, "{}", change);
    }
    root_ = root_.with({change});
  }

  [[nodiscard]] JsonValue section(std::string_view key) const {
    const auto value = root_.find(key);
    return value ? *value : JsonValue::parse("{}", root_.place());
  }

  void take_logged_defaults(const NodeDraft& draft, Notes& notes) {
    const bool picks_gpus = root_.follow("/job/gpus_per_node") ||
                            root_.follow("/job/env/CUDA_VISIBLE_DEVICES") || root_.follow("/node/sockets");
    for (const auto& [change, assumption] : draft.defaults) {
      if (root_.follow(change.pointer) || (picks_gpus && change.pointer == "/job/devices")) continue;
      root_ = root_.with({change});
      notes.assume("logged-setting", assumption);
      if (const auto name = scan::after(change.pointer, "/job/env/"); !name.empty())
        logged_variables_.emplace(name);
    }
  }

  Scenario read_document(LoggedPlan* logged) {
    root_.check_version();
    root_.allow_keys(
        {"version", "description", "node", "advertised", "nodes", "hosts", "fabric", "faults", "job"});
    Scenario scenario;
    const NodeDraft draft = nodes_.read(root_.at("node"), folder_);
    scenario.node = complete_node(draft, scenario.notes);
    take_logged_defaults(draft, scenario.notes);
    if (logged != nullptr && draft.logged_plan) *logged = *draft.logged_plan;
    scenario.fabric = read_fabric(section("fabric"), folder_, draft.fabric, scenario.notes);
    read_hosts_and_nodes(root_, scenario);
    place_in_rack(draft, scenario);
    if (const auto faults = root_.find("faults")) scenario.faults = read_faults(*faults, scenario);
    scenario.job = read_job(section("job"), scenario.node, scenario.notes);
    read_advertised(draft, scenario);
    if (draft.source != NodeDraft::Source::Written) {
      auto imported = std::make_shared<ImportedNode>(find_flaws(draft, scenario.node));
      imported->logged_variables = logged_variables_;
      scenario.imported = std::move(imported);
    }
    if (is_flat_virtual_tree(draft, scenario.node)) {
      scenario.notes.warn(
          "flat-virtual-tree",
          fmt::format("{} shows a flat PCIe tree, as a virtual machine does, which is rarely the real "
                      "wiring; describe the server "
                      "under \"node\" and name this file under \"advertised\"",
                      draft.place));
    }
    return scenario;
  }

  void read_advertised(const NodeDraft& wired, Scenario& scenario) {
    const auto advertised = root_.find("advertised");
    const auto file = root_.follow("/job/env/NCCL_TOPO_FILE");
    scenario.job.env.erase("NCCL_TOPO_FILE");
    if (file && !file->as_text().empty()) {
      if (advertised)
        scenario.notes.warn("advertised-replaced",
                            "NCCL_TOPO_FILE takes the place of the scenario's \"advertised\"");
      scenario.advertised =
          complete_advertised(nodes_.read_file(*file, folder_), wired, scenario.node, true, scenario.notes);
    } else if (advertised) {
      scenario.advertised =
          complete_advertised(nodes_.read(*advertised, folder_), wired, scenario.node, false, scenario.notes);
    } else if (wired.topology_file && !file) {
      scenario.advertised =
          complete_advertised(*wired.topology_file, wired, scenario.node, true, scenario.notes);
      if (!wired.looks_virtual) return;
      scenario.node = *std::exchange(scenario.advertised, std::nullopt);
      scenario.notes.assume("guest-topology",
                            "the virtual machine's host is wired as " + wired.topology_file->place + " says");
    }
  }

  JsonValue root_;
  std::filesystem::path folder_;
  NodeReader nodes_;
  std::set<std::string> logged_variables_;
};

}  // namespace

Scenario read_scenario(const JsonValue& root, const std::filesystem::path& folder,
                       const std::vector<Override>& overrides, CrossCheck check, LoggedPlan* logged) {
  return ScenarioReader(root, folder).read(overrides, check, logged);
}

Scenario read_topology_file(const std::string& path, std::string text, const std::vector<Override>& overrides,
                            CrossCheck check, LoggedPlan* logged) {
  // JSON holds only valid UTF-8, which a file's name need not be.
  const std::string alias = valid_utf8(path);
  ScenarioReader reader(JsonValue::parse("{\"node\": {\"file\": " + json_string(alias) + "}}", path), ".");
  reader.nodes().preload(alias, std::move(text));
  return reader.read(overrides, check, logged);
}

}  // namespace collsim::detail
