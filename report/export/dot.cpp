#include "report/export/dot.hpp"

#include <fmt/ranges.h>

#include <array>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "report/formats/text.hpp"
#include "spec/names.hpp"
#include "topology/cluster.hpp"

namespace collsim::detail {
namespace {

/// Lines as one quoted string. Graphviz would otherwise act on backslashes and on HTML entities.
std::string dot_text(const std::vector<std::string>& lines) {
  std::vector<std::string> escaped;
  for (const auto& line : lines) {
    if (line.empty()) continue;
    std::string& text = escaped.emplace_back();
    for (const char letter : printable(line)) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
      if (letter == '&') text += "amp;";
    }
  }
  return '"' + join(escaped, "\\n") + '"';
}

class DotWriter {
 public:
  DotWriter(const NodeGraph& node, const DotStyler& styler) : node_(node), styler_(styler) {}

  std::string write(const std::string& title) {
    text_ = fmt::format(
        "graph collsim {{\n  graph [label={}, labelloc=t, fontname=Helvetica, nodesep=0.2, ranksep=0.5];\n"
        "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
        "  edge [fontname=Helvetica, fontsize=9];\n",
        dot_text({title}));
    const auto count = static_cast<VertexId>(node_.vertices().size());
    for (VertexId id = 0; id < count; ++id) add_vertex(id);
    for (VertexId id = 0; id < count; ++id) add_host_links(id);
    for (VertexId a = 0; a < count; ++a) {
      for (VertexId b = a + 1; b < count; ++b) add_nvlinks(a, b);
    }
    return text_ + "}\n";
  }

 private:
  [[nodiscard]] DotStyle style(VertexId a, VertexId b, const char* colour, double width) const {
    DotStyle chosen = styler_ ? styler_(a, b) : DotStyle();
    if (chosen.colour.empty()) chosen.colour = colour;
    if (chosen.width <= 0) chosen.width = width;
    return chosen;
  }

  void add_vertex(VertexId id) {
    constexpr std::array<const char*, 5> kFillByKind = {"#dbe4f0", "#eeeeee", "#d5e8c0", "#fbe3c3",
                                                        "#bfe0d6"};
    const Vertex& vertex = node_.vertex(id);
    std::vector<std::string> label = {vertex.name};
    if (vertex.kind == Vertex::Kind::Cpu) label.push_back(fmt::format("socket {}", vertex.socket));
    if (vertex.kind == Vertex::Kind::Nic) label.clear();
    for (const NetPort& port : vertex.ports)
      label.push_back(fmt::format("{} (nic{})", port.name, port.number));
    if (vertex.slowdown != 1) label.push_back(fmt::format("{:g} times slower", vertex.slowdown));
    const DotStyle look = style(id, id, kFillByKind.at(static_cast<std::size_t>(vertex.kind)), 1);
    label.push_back(look.note);
    text_ += fmt::format("  v{} [label={}, fillcolor={}, penwidth={:g}];\n", id, dot_text(label),
                         dot_text({look.colour}), look.width);
  }

  void add_edge(const std::string& ends, const std::string& label, const DotStyle& look) {
    text_ += fmt::format("  {} [label={}, color={}, penwidth={:g}];\n", ends, dot_text({label, look.note}),
                         dot_text({look.colour}), look.width);
  }

  void add_host_links(VertexId id) {
    const Vertex& vertex = node_.vertex(id);
    if (vertex.parent != kNoVertex) {
      add_edge(fmt::format("v{} -- v{}", vertex.parent, id), vertex.is_virtual ? "" : name_of(vertex.uplink),
               style(id, vertex.parent, "#555555", 1));
    } else if (vertex.kind == Vertex::Kind::Cpu) {
      // All CPUs are neighbours; a chain says so without the clutter.
      if (last_cpu_ != kNoVertex) {
        const std::string ends = fmt::format("v{} -- v{}", last_cpu_, id);
        add_edge(ends, "", style(last_cpu_, id, "#5b7aa6", 2));
        text_ += fmt::format("  {{rank=same; v{}; v{}}}\n", last_cpu_, id);
      }
      last_cpu_ = id;
    }
    if (vertex.ports.empty()) return;
    const auto speeds = mapped(vertex.ports, [](const NetPort& port) { return port.speed.gbits(); });
    text_ += fmt::format("  net{} [shape=point];\n", id);
    add_edge(fmt::format("v{} -- net{}", id, id), fmt::format("{:g} Gb/s", fmt::join(speeds, " + ")),
             style(id, kNoVertex, "#c77d1a", 1.5));
  }

  void add_nvlinks(VertexId a, VertexId b) {
    const int links = node_.nvlinks(a, b);
    if (links == 0) return;
    const std::string label = fmt::format("NV{}", links);
    const DotStyle look = style(a, b, "#4c8c2b", 2);
    if (b == node_.nvswitch()) {
      add_edge(fmt::format("v{} -- v{}", a, b), label, look);
      return;
    }
    // A label of its own below the GPUs keeps a mesh clear of the PCIe tree.
    text_ += fmt::format("  nv{}_{} [shape=plain, style=solid, fontsize=9, label={}];\n", a, b,
                         dot_text({label, look.note}));
    for (const VertexId end : {a, b})
      add_edge(fmt::format("v{} -- nv{}_{}", end, a, b), "", {look.colour, look.width});
  }

  const NodeGraph& node_;
  const DotStyler& styler_;
  std::string text_;
  VertexId last_cpu_ = kNoVertex;
};

}  // namespace

std::string node_to_dot(const NodeGraph& node, const DotStyler& styler, const std::string& title) {
  return DotWriter(node, styler).write(title);
}

std::string scenario_to_dot(const Scenario& scenario) {
  const NodeSpec& node = scenario.node;
  std::string title = fmt::format("{} x {}, {}", gpu_numbers(node).size(), node.gpu.name, node.cpu.name);
  if (scenario.nodes > 1) {
    title += fmt::format("; node 0 of {} on {}", scenario.nodes,
                         fabric_kind_names()[static_cast<std::size_t>(scenario.fabric.kind)]);
  }
  return node_to_dot(build_cluster(scenario).wired_node(0), {}, title);
}

}  // namespace collsim::detail
