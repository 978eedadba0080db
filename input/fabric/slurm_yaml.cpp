// Slurm's topology.yaml: a list of named topologies, each a tree, blocks, or a kind that places no host.
#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/fabric/formats.hpp"
#include "input/fabric/slurm_placement.hpp"
#include "input/text/json/text.hpp"
#include "input/text/output_prefix.hpp"
#include "input/text/scan.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::dump {
namespace {

constexpr std::size_t kMostTopologies = 256;

/// Empties the lines around the list, such as a shell's prompts, so that line numbers stay.
std::string without_surroundings(std::string_view text) {
  std::string kept;
  std::size_t margin = std::string_view::npos;
  std::optional<std::size_t> flow_end;
  while (!text.empty()) {
    std::string line(scan::take_line(text));
    replace_no_break_spaces(line);
    const std::string_view content = trim(line);
    const std::size_t indent = line.find_first_not_of(" \t");
    // A list in flow style ends with the last line that closes one. A prompt may start with a bracket too.
    const bool opens_flow =
        content.starts_with('[') && (content == "[" || trim(content.substr(1)).starts_with('{'));
    if (flow_end || (opens_flow && margin == std::string_view::npos)) {
      kept.append(line).push_back('\n');
      if (!flow_end || trim(scan::until(content, " #")).ends_with(']')) flow_end = kept.size();
      continue;
    }
    const bool is_item = content == "-" || content.starts_with("- ");
    if (margin == std::string_view::npos && is_item) margin = indent;
    const bool is_inside = margin != std::string_view::npos && !content.empty() && !content.starts_with('#');
    const bool is_list = is_inside && (indent > margin || is_item || content == "}");
    // A key that has lost its indentation is left for the parser to refuse.
    if (is_list || (is_inside && scan::until(content, " ").ends_with(':'))) kept += line;
    kept += '\n';
  }
  return kept.substr(0, flow_end.value_or(kept.size()));
}

class SlurmYamlReader {
 public:
  explicit SlurmYamlReader(const std::string& origin) : origin_(origin) {}

  SwitchGraph read(const YAML::Node& root, Notes& notes) {
    if (!root.IsSequence() || root.size() == 0 || root.size() > kMostTopologies)
      throw Error(origin_, fmt::format("expected a list of up to {} topologies, each `- topology: NAME`",
                                       kMostTopologies));
    std::vector<Topology> all;
    all.reserve(root.size());
    for (const YAML::Node& entry : root) all.push_back(topology_of(entry));
    if (std::ranges::count(all, "flat", &Topology::kind) == std::ssize(all)) {
      notes.warn("flat-topology", origin_ + " is a flat topology, which names no hosts and no switches");
      return {.placement_only = true};
    }
    const Topology& main = main_topology(all);
    std::vector<const Topology*> used = {&main};
    // A site describes the same hosts once by their switches and once by their NVLink domains.
    const auto other = std::ranges::find(all, main.kind == "tree" ? "block" : "tree", &Topology::kind);
    if (other != all.end() && hosts_of(*other) == hosts_of(main)) used.push_back(&*other);
    if (all.size() > 1) {
      notes.assume("slurm-topology",
                   fmt::format("of the {} topologies in {}, {}{} used; cluster_default chooses another",
                               all.size(), origin_, quote(main.name),
                               used.size() > 1 ? " and " + quote(other->name) + " are" : " is"));
    }
    return graph_of(used, notes);
  }

 private:
  using Fields = std::map<std::string, YAML::Node>;

  struct Topology {
    std::string name;
    std::string kind;
    bool is_default = false;
    YAML::Node entry;
  };

  [[noreturn]] void fail(const YAML::Node& node, const std::string& cause) const {
    throw Error(fmt::format("{}:{}", origin_, node.Mark().line + 1), cause);
  }

  /// Aliases let a small file stand for a large one, so all that is read counts against the limit.
  void charge(const YAML::Node& node) {
    read_bytes_ += 1 + (node.IsScalar() ? node.Scalar().size() : 0);
    if (read_bytes_ > 2 * std::size_t{kMaxTopologyFileBytes})
      fail(node, "with its aliases written out, the file is above the limit of " +
                     format_size(Bytes(kMaxTopologyFileBytes)));
  }

  /// A list counts as its items with commas between them.
  std::string text_of(const YAML::Node& node) {
    charge(node);
    if (node.IsMap()) fail(node, "expected a name, or a list such as gpu[01-16]");
    if (!node.IsSequence()) return node.IsScalar() ? valid_utf8(node.Scalar()) : "";
    std::vector<std::string> parts;
    parts.reserve(node.size());
    for (const YAML::Node& item : node) {
      if (!item.IsScalar()) fail(node, "expected a list of names");
      parts.push_back(text_of(item));
    }
    return join(parts, ",");
  }

  /// Passing over a mistyped key would lose hosts. Without `keys`, any key will do.
  Fields fields_of(const YAML::Node& node, const std::vector<std::string>& keys) {
    if (!node.IsMap()) fail(node, "expected lines of `key: value` here; the file may be cut off");
    Fields fields;
    for (const auto& field : node) {
      const std::string key = text_of(field.first);
      if (!keys.empty() && std::ranges::count(keys, key) == 0)
        fail(field.first, unknown_name("key", key, keys));
      if (!fields.emplace(key, field.second).second)
        fail(field.first, fmt::format("{} appears twice; each item starts with a dash", quote(key)));
    }
    return fields;
  }

  Topology topology_of(const YAML::Node& entry) {
    Fields fields = fields_of(entry, {});
    const auto is_true = [&](const char* key) { return fields.contains(key) && fields[key].as<bool>(false); };
    Topology topology{text_of(fields["topology"]), "", is_true("cluster_default"), entry};
    for (const char* kind : {"tree", "block", "flat", "ring", "torus3d"}) {
      if (!fields.contains(kind) || (fields[kind].IsScalar() && !is_true(kind))) continue;
      if (!topology.kind.empty())
        fail(entry, fmt::format("{} is both {} and {}", quote(topology.name), topology.kind, kind));
      topology.kind = kind;
    }
    if (topology.kind.empty())
      fail(entry, fmt::format("{} needs one of the keys tree, block and flat", quote(topology.name)));
    return topology;
  }

  /// The cluster's default, unless that is flat and so says nothing.
  [[nodiscard]] const Topology& main_topology(const std::vector<Topology>& all) const {
    const auto places_hosts = [](const Topology& each) {
      return each.kind == "tree" || each.kind == "block";
    };
    auto chosen = std::ranges::find_if(all, &Topology::is_default);
    if (chosen == all.end() || chosen->kind == "flat") chosen = std::ranges::find_if(all, places_hosts);
    if (chosen == all.end())
      chosen = std::ranges::find_if(all, [](const Topology& each) { return each.kind != "flat"; });
    if (!places_hosts(*chosen)) {
      fail(chosen->entry, fmt::format("{} is a {}, which is not modelled; only tree and block are",
                                      quote(chosen->name), chosen->kind));
    }
    return *chosen;
  }

  void add(const Topology& topology, SlurmPlacement& placement) {
    const bool is_tree = topology.kind == "tree";
    const std::string list_key = is_tree ? "switches" : "blocks";
    const YAML::Node body = topology.entry[topology.kind];
    const YAML::Node list =
        body.IsMap() ? fields_of(body, {list_key, "block_sizes"})[list_key] : YAML::Node();
    if (!list.IsSequence() || list.size() == 0)
      fail(topology.entry, fmt::format("{} lists no {}", quote(topology.name), list_key));
    const std::vector<std::string> keys = is_tree ? std::vector<std::string>{"switch", "children", "nodes"}
                                                  : std::vector<std::string>{"block", "nodes"};
    for (const YAML::Node& item : list) {
      Fields fields = fields_of(item, keys);
      const std::string name = text_of(fields[keys.front()]);
      const std::string children = text_of(fields["children"]);
      const std::string nodes = text_of(fields["nodes"]);
      if (is_tree && !fields["nodes"].IsScalar() && nodes.empty() && children.empty())
        fail(item, fmt::format("{} has neither nodes nor children; the file may be cut off", quote(name)));
      try {
        is_tree ? placement.add_switch(name, children, nodes, item.Mark().line + 1)
                : placement.add_block(name, nodes);
      } catch (const Error& error) {
        fail(item, error.what());
      }
    }
  }

  SwitchGraph graph_of(const std::vector<const Topology*>& topologies, Notes& notes) {
    SlurmPlacement placement(origin_);
    for (const Topology* topology : topologies) add(*topology, placement);
    return std::move(placement).finish(notes);
  }

  std::set<std::string> hosts_of(const Topology& topology) {
    Notes said_later;
    std::set<std::string> names;
    for (const SwitchGraph::Host& host : graph_of({&topology}, said_later).hosts)
      names.insert(to_lower(host.name));
    return names;
  }

  const std::string& origin_;
  std::size_t read_bytes_ = 0;
};

}  // namespace

bool is_slurm_yaml_line(std::string_view line) {
  constexpr std::string_view kKey = "topology";
  // In flow style, the key may follow others on its line.
  for (const std::string_view part : split(line, ',')) {
    std::string_view rest = part.substr(std::min(part.find_first_not_of(" \t-[{\"'"), part.size()));
    if (!rest.starts_with(kKey)) continue;
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\"'", kKey.size()), rest.size()));
    if (rest.starts_with(':')) return true;
  }
  return false;
}

FabricFile read_slurm_yaml(std::string_view text, const std::string& origin, Notes& notes) {
  if (text.size() > kMaxTopologyFileBytes)
    throw Error(origin, "a topology.yaml is above the limit of " + format_size(Bytes(kMaxTopologyFileBytes)));
  try {
    return {SlurmYamlReader(origin).read(YAML::Load(without_surroundings(text)), notes)};
  } catch (const YAML::Exception& error) {
    // That is all that yaml-cpp says when its limit of nesting is passed.
    if (error.msg == YAML::ErrorMsg::BAD_FILE)
      throw Error(origin, "lists are nested far too deeply for a topology");
    throw Error(fmt::format("{}:{}", origin, error.mark.line + 1),
                "not valid YAML: " + valid_utf8(error.msg));
  }
}

}  // namespace collsim::detail::dump
