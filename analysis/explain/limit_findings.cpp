#include <fmt/format.h>

#include <algorithm>

#include "analysis/explain/devices.hpp"
#include "analysis/explain/findings.hpp"
#include "models/nvlink/links.hpp"

namespace collsim::detail {
namespace {

/// The end of an uplink or port that is further from the CPU: parents have lower ids than their children.
VertexId lower_end(const LinkInfo& link) { return std::max(link.from, link.to); }

bool is_uplink(const NodeGraph& graph, const LinkInfo& link) {
  if (link.from == kNoVertex || link.to == kNoVertex) return false;
  return graph.vertex(link.from).parent == link.to || graph.vertex(link.to).parent == link.from;
}

void describe_sharers(const NodeLoad& load, const LinkLoad& limit, Notes& notes) {
  std::vector<std::string> busy;
  std::vector<std::string> idle_nics;
  for (VertexId id = 0; is_uplink(load.graph, limit.link) && id < std::ssize(load.graph.vertices()); ++id) {
    const Vertex& vertex = load.graph.vertex(id);
    if (vertex.kind == Vertex::Kind::PcieSwitch || !load.graph.is_below(id, lower_end(limit.link))) continue;
    if (load.is_used(id)) busy.push_back(device_label(vertex));
    if (!load.is_used(id) && vertex.kind == Vertex::Kind::Nic) idle_nics.push_back(device_label(vertex));
  }
  if (!idle_nics.empty() && !load.used_ports().empty()) {
    notes.conclude("link-filled",
                   fmt::format("It is filled by {}, so NCCL gains nothing from {}, which would share it.",
                               in_words(busy), in_words(idle_nics)));
  } else if (busy.size() > 1) {
    notes.conclude("link-shared", fmt::format("{} share that link.", in_words(busy)));
  } else if (limit.user_count > 1 && !limit.users.empty() && limit.link.kind != ResourceKind::Nvlink) {
    notes.conclude("link-shared",
                   fmt::format("{} connections share it, such as {}.", limit.user_count, limit.users[0]));
  }
}

void describe_weakness(const Scenario& scenario, const NodeLoad& load, const LinkInfo& link, Notes& notes) {
  if (link.node != load.node || lower_end(link) == kNoVertex) return;
  const Vertex& device = load.graph.vertex(lower_end(link));
  const std::string name =
      device_label(device) + (scenario.nodes > 1 ? fmt::format(" on node {}", load.node) : "");
  if (device.slowdown > 1) {
    notes.conclude(
        "slow-device",
        fmt::format(
            "{} is {:g} times slower than it reports. NCCL cannot see that and gives it a full share, "
            "so every rank waits for it.",
            name, device.slowdown));
  }
  if (is_uplink(load.graph, link) && !device.uplink.c2c && device.uplink.lanes < Uplink{}.lanes) {
    notes.conclude("narrow-link", fmt::format("The link of {} is only x{} wide ({}).", name,
                                              device.uplink.lanes, name_of(device.uplink)));
  }
}

void describe_link_limit(const Scenario& scenario, const NodeLoad& load, const LinkLoad& limit,
                         Notes& notes) {
  const LinkInfo& link = limit.link;
  const int equals = load.equal_limits();
  const bool name_node = scenario.nodes > 1 && link.node >= 0 && !scenario.faults.empty();
  notes.conclude("link-limit",
                 fmt::format("Limit: {}{}, busy {:.0f}% of the time at {:.1f} GB/s{}.", link.where,
                             name_node ? fmt::format(" on node {}", link.node) : "", 100 * limit.utilization,
                             link.capacity.gbytes(),
                             equals > 1 ? fmt::format("; it is one of {} that are as busy", equals) : ""));
  describe_sharers(load, limit, notes);
  describe_weakness(scenario, load, link, notes);
}

std::string latency_sentence(const NodeLoad& load) {
  if (load.accounting.launch_bound) {
    return "Limit: latency. The host cannot launch operations as fast as the GPUs finish them.";
  }
  return fmt::format(
      "Limit: latency. Launch and hop delays take {:.0f}% of the {:.1f} us, and moving the data the rest.",
      100 * load.accounting.latency_share, load.row.time.us());
}

/// Brochures quote a rate for NVLink that no payload reaches.
void describe_nvlink_rate(const NodeLoad& load, const Parameters& parameters, Notes& notes) {
  const auto links = load.links(ResourceKind::Nvlink);
  if (links.empty() ||
      (links[0].utilization < kSaturated && load.accounting.bottleneck.kind != ResourceKind::Nvlink))
    return;
  const LinkInfo& link = links[0].link;
  if (load.graph.vertex(link.from).slowdown > 1 || load.graph.vertex(link.to).slowdown > 1) return;
  const GpuPart& gpu = load.graph.spec().gpu;
  const int count = load.graph.nvlinks(link.from, link.to);
  const bool switched = lower_end(link) == load.graph.nvswitch();
  const Bandwidth payload = switched ? nvlink_switched_rate(parameters, gpu, count) : link.capacity;
  if (switched && count < gpu.nvlinks) {
    notes.conclude("nvlinks-missing",
                   fmt::format("That GPU has only {} of its {} NVLinks.", count, gpu.nvlinks));
  } else {
    notes.conclude(
        "nvlink-overhead",
        fmt::format("The brochure's {:.0f} GB/s per direction includes packet overhead; a healthy machine "
                    "moves {:.0f} GB/s of data "
                    "over these NVLinks.",
                    link.nominal.gbytes(), payload.gbytes()));
  }
  if (load.row.busbw > payload && traits_of(load.row.choice.algorithm).nvswitch) {
    notes.conclude(
        "above-nvlink-rate",
        "busbw is above NVLink's data rate because the NVSwitch reduces: that traffic is slower, but each "
        "GPU sends about half of what the busbw formula counts.");
  }
}

void describe_busbw_above_nics(const Scenario& scenario, const NodeLoad& load, Notes& notes) {
  Bandwidth line_rate;
  for (const NetPort& port : load.used_ports()) line_rate += port.speed;
  Bytes sent;
  for (const LinkLoad& port : load.links(ResourceKind::Nic)) {
    if (port.link.to == kNoVertex) sent = sent + port.carried;
  }
  if (sent == Bytes(0) || load.row.busbw <= line_rate) return;
  notes.conclude(
      "above-nic-rate",
      fmt::format(
          "busbw is above the {:.0f} GB/s of the node's NICs, as expected: with {} on {} nodes a node "
          "sends {:.2f} times the "
          "buffer over the network, where the busbw formula counts {:.2f}. The NICs carry {:.1f} GB/s.",
          line_rate.gbytes(), name_of(load.row.choice.algorithm), scenario.nodes,
          sent.as_double() / load.row.size.as_double(), load.row.busbw / load.row.algbw,
          (sent / load.row.time).gbytes()));
}

}  // namespace

Notes limit_findings(const Scenario& scenario, const NodeLoad& load, const Parameters& parameters) {
  Notes notes;
  const Accounting& accounting = load.accounting;
  if (const LinkLoad* limit = load.limiting_link()) {
    describe_link_limit(scenario, load, *limit, notes);
  } else if (accounting.bottleneck.kind == ResourceKind::Latency) {
    notes.conclude("latency-limit", latency_sentence(load));
  } else {
    notes.conclude("block-limit",
                   fmt::format("Limit: {}. The busiest is at work {:.0f}% of the time.",
                               accounting.bottleneck.where, 100 * accounting.block_utilization));
    if (!accounting.links.empty()) {
      notes.conclude("busiest-link",
                     fmt::format("The busiest link ({}) is at {:.0f}%.", accounting.links[0].link.where,
                                 100 * accounting.links[0].utilization));
    }
  }
  describe_nvlink_rate(load, parameters, notes);
  if (!load.row.tokens) describe_busbw_above_nics(scenario, load, notes);
  return notes;
}

}  // namespace collsim::detail
