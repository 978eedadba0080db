#include "input/scenario/fabric_reader.hpp"

#include <fmt/format.h>

#include <limits>

#include "core/files.hpp"
#include "core/text.hpp"
#include "input/fabric/reader.hpp"
#include "input/scenario/graph_reader.hpp"
#include "input/scenario/node_reader.hpp"
#include "spec/limits.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace {

/// 2 or "2:1".
double parse_oversubscription(std::string_view text) {
  const auto sides = split(text, ':');
  const double down = parse_number(sides[0]).value_or(0);
  const double up = sides.size() == 1 ? 1 : parse_number(sides[1]).value_or(0);
  if (sides.size() > 2 || up <= 0 || !kOversubscriptionRange.contains(down / up)) {
    throw Error(fmt::format("{} is not an oversubscription from {} to {}, such as 2 or \"2:1\"", quote(text),
                            kOversubscriptionRange.min, kOversubscriptionRange.max));
  }
  return down / up;
}

/// A flag's file takes the place of the scenario's graph.
std::optional<FabricFile> given_graph(const JsonValue& fabric, const std::filesystem::path& folder,
                                      Notes& notes) {
  const auto file = fabric.find("file");
  const auto graph = fabric.find("graph");
  if (file && graph && !file->is_override()) fabric.fail("give either \"file\" or \"graph\", not both");
  if (!file) return graph ? std::optional(FabricFile{read_graph(*graph)}) : std::nullopt;
  const std::filesystem::path path = path_named(*file, folder);
  const std::string text = file->obey([&] { return read_text_file(path); });
  return read_fabric_file(text, path.string(), notes);
}

void warn_of_unused_keys(const FabricSpec& fabric, Notes& notes) {
  const bool has_switches = fabric.graph && !fabric.graph->switches.empty();
  const bool cabled = has_switches && !fabric.graph->placement_only;
  std::vector<std::string> unused;
  if (cabled && fabric.layout != FabricSpec().layout) unused.emplace_back("layout");
  if (has_switches && fabric.radix) unused.emplace_back("radix");
  if (fabric.nodes_per_group && (has_switches || fabric.layout != FabricSpec::Layout::Dragonfly))
    unused.emplace_back("nodes_per_group");
  if (unused.empty()) return;
  notes.warn("fabric-key-unused",
             fmt::format("fabric: {} changes nothing, since {}", join(unused, " or "),
                         has_switches ? "the switches are given" : "this is no dragonfly"));
}

}  // namespace

FabricSpec read_fabric(const JsonValue& value, const std::filesystem::path& folder,
                       std::optional<FabricSpec::Kind> suggested, Notes& notes) {
  value.allow_keys({"kind", "layout", "nodes_per_leaf", "radix", "oversubscription", "routing", "seed",
                    "sharp", "planes", "nodes_per_group", "file", "graph", "congestion_control"});
  FabricSpec fabric;
  if (const auto layout = value.find("layout"))
    fabric.layout = layout->as_enum<FabricSpec::Layout>(fabric_layout_names());
  if (const auto routing = value.find("routing"))
    fabric.routing = routing->as_enum<FabricSpec::Routing>(fabric_routing_names());
  if (const auto nodes = value.find("nodes_per_leaf")) fabric.nodes_per_leaf = nodes->as_int(kNodesRange);
  if (const auto radix = value.find("radix")) fabric.radix = radix->as_int(kRadixRange);
  if (const auto ratio = value.find("oversubscription"))
    fabric.oversubscription = ratio->parsed_by(parse_oversubscription);
  if (const auto seed = value.find("seed"))
    fabric.seed = seed->as_int64(0, std::numeric_limits<std::int64_t>::max());
  if (const auto sharp = value.find("sharp")) fabric.sharp = sharp->as_bool();
  if (const auto nodes = value.find("nodes_per_group")) fabric.nodes_per_group = nodes->as_int(kNodesRange);
  // Slurm's flat topology places no host, which leaves the fabric a planned one.
  if (auto given = given_graph(value, folder, notes);
      given && !(value.find("file") && given->graph == SwitchGraph{.placement_only = true})) {
    fabric.graph = std::make_shared<SwitchGraph>(std::move(given->graph));
    fabric.planes = given->planes;
  }
  if (const auto planes = value.find("planes")) fabric.planes = planes->as_int(kPlanesRange);
  warn_of_unused_keys(fabric, notes);
  const bool from_infiniband_tool = value.find("file") && fabric.graph && !fabric.graph->placement_only;

  if (const auto kind = value.find("kind")) {
    fabric.kind = kind->as_enum<FabricSpec::Kind>(fabric_kind_names());
  } else if (suggested && suggested != fabric.kind && !fabric.sharp && !from_infiniband_tool) {
    fabric.kind = *suggested;
    notes.assume("fabric-kind", fmt::format("fabric: {}, as the NICs suggest; set fabric.kind to change it",
                                            fabric_kind_names()[static_cast<std::size_t>(fabric.kind)]));
  }
  if (fabric.sharp && fabric.kind != FabricSpec::Kind::InfiniBand) {
    notes.warn("sharp-needs-infiniband", "SHARP needs an InfiniBand fabric; simulating without it");
    fabric.sharp = false;
  }
  if (const auto control = value.find("congestion_control")) fabric.congestion_control = control->as_bool();
  if (!fabric.congestion_control &&
      (fabric.kind == FabricSpec::Kind::Tcp || fabric.kind == FabricSpec::Kind::Efa)) {
    notes.warn("fabric-key-unused",
               "fabric: congestion_control changes nothing, since TCP and EFA always have their own");
    fabric.congestion_control = true;
  }
  return fabric;
}

}  // namespace collsim::detail
