#include "planner/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "planner/channels/given_rings.hpp"
#include "planner/plan_detail.hpp"
#include "planner/registration.hpp"
#include "planner/releases/defects.hpp"
#include "planner/shared_gpu.hpp"
#include "planner/tuning/aws_tuner.hpp"
#include "planner/tuning/eligibility.hpp"
#include "planner/without_sharp.hpp"

namespace collsim {
using namespace detail;

namespace {

void check_rank_places(const Cluster& cluster, const std::vector<GpuRef>& ranks) {
  if (ranks.empty()) throw Error("a communicator needs at least one rank");
  for (const GpuRef& place : ranks) {
    if (place.node < 0 || place.node >= cluster.nodes()) {
      throw Error(
          fmt::format("a rank runs on node {}, but the nodes are 0 to {}", place.node, cluster.nodes() - 1));
    }
  }
}

/// NCCL turns to sockets when NCCL_IB_HCA leaves it no device.
void check_port_filter(const NodeGraph& node, Settings& settings, Notes& notes) {
  std::vector<std::string> names;
  for (const Vertex& vertex : node.vertices()) {
    for (const NetPort& port : vertex.ports) {
      if (settings.ports.allows(port)) return;
      names.push_back(port.name);
    }
  }
  if (names.empty()) return;
  use_sockets(settings, "NCCL_IB_HCA selects no NIC");
  notes.warn("no-nic-selected",
             "NCCL_IB_HCA selects none of the NICs (" + join(names) + "), so NCCL falls back to TCP sockets");
}

void note_release(const Job& job, const NodeSpec& node, const Release& release, Notes& notes) {
  const std::string asked = version_text(job.nccl);
  if (job.nccl > modelled_releases().back().version) {
    notes.assume("release-stand-in", fmt::format("NCCL {} is modelled as {}, the newest release known here",
                                                 asked, version_text(release.version)));
  } else if (release.version != job.nccl) {
    notes.assume("release-stand-in",
                 fmt::format("NCCL {} is modelled as {}", asked, version_text(release.version)));
  }
  if (generation_of(node.gpu.sm) > release.newest_gpu) {
    notes.warn(
        "release-older-than-gpu",
        fmt::format("NCCL {} is older than {} and plans for it as for an earlier GPU", asked, node.gpu.name));
  }
  if (node.domain_nodes > 1 && !release.topology.multi_node_nvlink) {
    notes.warn("release-without-rack-nvlink",
               fmt::format("NCCL {} does not use NVLink between nodes", asked));
  }
}

void warn_of_failed_searches(const PlanDetail& detail, Notes& notes) {
  for (const DomainClass& kind : detail.classes) {
    const DomainLayout& layout = *kind.layout;
    if (layout.graph(GraphKind::Ring).made_up) {
      notes.warn("no-ring-found",
                 "NCCL finds no ring on this topology, and falls back to one channel in PCI order");
    } else if (layout.graph(GraphKind::Tree).made_up && !hits_tree_search_bug(detail)) {
      notes.warn("no-tree-found",
                 "NCCL finds no tree on this topology, and falls back to one channel for rings and trees");
    }
  }
}

void note_sharp(const Job& job, const PlanDetail& detail, Notes& notes) {
  if (!detail.settings.sharp_requested) return;
  const std::string& type = job.dtype.name;
  const bool reduces = job.collective == Collective::AllReduce || job.collective == Collective::ReduceScatter;
  if (const std::string why = sharp_hindrance(detail, job.collective, job.dtype); !why.empty()) {
    notes.warn("sharp-unused", "NCCL_COLLNET_ENABLE is 1, but SHARP is not used: " + why);
  } else if (reduces && (type == "bfloat16" || job.dtype.size == Bytes(1))) {
    notes.assume(
        "sharp-data-type",
        fmt::format("the switches offer SHARP for {}; its plugin skips that type where they do not", type));
  }
}

void note_aws_plugin(const PlanDetail& detail, Notes& notes) {
  const Settings& settings = detail.settings;
  if (!settings.groups_rails || detail.domains() == 1) return;
  std::vector<std::string> effects = settings.plugin_variables;
  effects.push_back(fmt::format("a declared latency of {:g} us", settings.plugin_latency.us()));
  if (!settings.aws_tuner.empty() && detail.domains() >= kFewestAwsTunedNodes)
    effects.push_back(fmt::format("the choices of its tuner for {}", settings.aws_tuner));
  notes.assume("aws-plugin", "EFA runs through AWS's plugin, with " + join(effects));
}

/// Grace has no PCIe Gen6, so such a NIC beside it shares a switch with its GPU. The data then comes over
/// PCIe, and the proxy's flag could overtake it over C2C.
bool flushes_beside_c2c(const NodeGraph& node, const PlanDetail& detail) {
  const PathTable& paths = detail.first_paths();
  if (!detail.settings.release().topology.flushes_beside_c2c || paths.own_nets(0).empty()) return false;
  const bool on_switch = std::ranges::any_of(node.vertices(), [](const Vertex& vertex) {
    return vertex.kind == Vertex::Kind::Nic && vertex.uplink.generation >= 6;
  });
  return on_switch && paths.to_cpu(0).type == PathType::C2C &&
         paths.with_net(0, paths.own_nets(0).front()).gdr_receive;
}

void warn_of_ring_fallback(const Job& job, const PlanDetail& detail, Notes& notes) {
  if (!is_point_to_point(job.collective) && falls_back_to_ring(detail, job.collective, job.dtype)) {
    notes.warn("no-algorithm-left", fmt::format("{} leaves {} no algorithm, so NCCL {} uses Ring",
                                                detail.settings.algorithms.setting(), name_of(job.collective),
                                                version_text(job.nccl)));
  }
}

Plan build_plan(const Cluster& cluster, const Job& job, std::vector<GpuRef> ranks, SearchCache* cache,
                const std::optional<std::string>& sharp_denial) {
  check_rank_places(cluster, ranks);
  Plan plan;
  plan.ranks = std::move(ranks);
  auto detail = std::make_shared<PlanDetail>();
  Settings& settings = detail->settings;
  const NodeGraph& first_node = cluster.seen_node(plan.ranks.front().node);
  settings = read_settings(job, first_node.spec(), cluster.fabric, plan.notes);
  if (sharp_denial) {
    settings.layout.collnet = false;
    settings.no_collnet = *sharp_denial;
  }
  check_port_filter(first_node, settings, plan.notes);
  note_release(job, first_node.spec(), settings.release(), plan.notes);
  plan.nccl = settings.release().version;
  plan.sockets = settings.sockets;
  plan.queue_pairs = settings.queue_pairs;
  plan.sharp_requested = settings.sharp_requested;

  place_domains(cluster, cache, plan, *detail);
  agree_on_channels(plan, *detail);
  follow_given_rings(job, plan, *detail);
  settle_p2p(plan, *detail);
  plan.flushes_beside_c2c = flushes_beside_c2c(first_node, *detail);
  plan.detail = detail;
  // A dispatch or a combine takes only its paths from the plan.
  if (moves_tokens(job.collective)) return plan;
  warn_of_failed_searches(*detail, plan.notes);
  if (!sharp_denial) note_sharp(job, *detail, plan.notes);
  note_aws_plugin(*detail, plan.notes);
  warn_of_ring_fallback(job, *detail, plan.notes);
  note_shared_gpus(job, plan, first_node.spec().gpu, plan.notes);
  note_registration(job, *detail, plan.notes);
  for (const Defect* defect : defects_met(plan, job)) plan.notes.warn(defect->code, describe(*defect));
  return plan;
}

}  // namespace

Plan make_plan(const Cluster& cluster, const Job& job, std::vector<GpuRef> ranks, SearchCache* cache) {
  return build_plan(cluster, job, std::move(ranks), cache, std::nullopt);
}

Plan detail::make_plan_without_sharp(const Cluster& cluster, const Job& job, std::vector<GpuRef> ranks,
                                     SearchCache* cache, const std::string& cause) {
  return build_plan(cluster, job, std::move(ranks), cache, cause);
}

}  // namespace collsim
