#include "analysis/simulate/less_is_faster.hpp"

#include <fmt/format.h>

#include "analysis/explain/changes.hpp"
#include "analysis/explain/nic_moves.hpp"
#include "analysis/predictor.hpp"
#include "analysis/variables/site_variables.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/node/draft.hpp"

namespace collsim::detail {
namespace {

/// The engines differ by as much, so a smaller lead counts only where NCCL chooses otherwise.
constexpr double kNoticeablyFaster = 1.02;
constexpr double kVisiblyFaster = 1.005;

Bandwidth network_rate(const NodeSpec& node) {
  Bandwidth rate;
  for (const NetPort& port : net_ports(node)) rate += port.speed;
  return rate;
}

/// The systems of which this one is a part.
void propose_fuller_systems(const Cluster& cluster, ChangeList& list) {
  const Scenario& base = list.base();
  if (!base.faults.empty())
    list.add("", "without its faults", [](Scenario& scenario) { scenario.faults.clear(); });
  if (base.nodes <= base.node.domain_nodes || net_ports(base.node).empty()) return;
  if (base.job.env.contains("NCCL_IB_HCA"))
    list.add("", "without NCCL_IB_HCA", [](Scenario& scenario) { scenario.job.env.erase("NCCL_IB_HCA"); });
  if (base.advertised) return;
  if (base.fabric.graph) {
    const auto lacks_cables = [&](const NodeGraph& node) {
      return network_rate(node.spec()) < network_rate(base.node);
    };
    if (std::ranges::any_of(cluster.wired, lacks_cables))
      list.add("", "with all its cables", [](Scenario& scenario) { scenario.fabric.graph.reset(); });
    return;
  }
  if (const auto more = add_nics(base.node, base.job.devices)) {
    list.add("", fmt::format("with {} NICs", net_ports(more->node).size()),
             [=](Scenario& scenario) { scenario.node = more->node; });
  }
  NodeSpec faster = base.node;
  for_each_item(faster, [](Item& item) {
    if (item.ports.size() == 1 && !item.is_virtual)
      item.ports[0].speed = std::max(item.ports[0].speed, nic_speed_for(item.link));
  });
  if (faster != base.node)
    list.add("", "with NICs as fast as their slots", [=](Scenario& scenario) { scenario.node = faster; });
}

/// Empty if there is none.
std::string choice_difference(const Choice& less, const Choice& full) {
  if (less.algorithm != full.algorithm || less.protocol != full.protocol) {
    return fmt::format("NCCL chooses {} with {} here, and {} with {} there", name_of(less.algorithm),
                       name_of(less.protocol), name_of(full.algorithm), name_of(full.protocol));
  }
  if (less.channels != full.channels)
    return fmt::format("NCCL runs {} channels here, and {} there", less.channels, full.channels);
  return "";
}

/// The site's variables, or else those that force the lesser system's choice.
std::string remedy_for(const Scenario& full, const Row& less, double scale, Predictor& predictor) {
  const Simulator simulator = predictor.screening_simulator(full);
  const Collective collective = full.job.collective;
  std::vector<Variables> remedies;
  for (const SiteVariable& each :
       site_variables(simulator, collective, NodeLoad(simulator, {collective, less.size})))
    remedies.push_back({{each.name, each.value}});
  remedies.push_back({{"NCCL_ALGO", std::string(name_of(less.choice.algorithm))},
                      {"NCCL_PROTO", std::string(name_of(less.choice.protocol))}});
  const Engine engine = less.engine == Engine::Fast ? Engine::Fast : confirming_engine(predictor.options());
  std::string text;
  Bandwidth best = less.busbw / kNoticeablyFaster / kNoticeablyFaster;
  for (const Variables& remedy : remedies) {
    const auto row = predictor.try_run(with_variables(full, remedy), less.size, engine);
    if (!row || row->busbw <= best * kNoticeablyFaster) continue;
    best = row->busbw;
    text = fmt::format("; with {} that one gives {:.4g} GB/s", in_words(assignments(remedy)),
                       best.gbytes() * scale);
  }
  return text;
}

}  // namespace

void warn_if_less_is_faster(const Simulator& simulator, const Row& row, const Options& options,
                            Notes& notes) {
  const Scenario& scenario = simulator.scenario();
  ChangeList list(scenario);
  propose_fuller_systems(simulator.cluster(), list);
  Predictor predictor(options);
  const Engine engine = row.engine == Engine::Fast ? Engine::Fast : confirming_engine(options);
  for (const Change& fuller : list.changes) {
    const auto screened = predictor.try_run(fuller.scenario, row.size, Engine::Fast);
    if (!screened || row.busbw * kNoticeablyFaster <= screened->busbw) continue;
    const auto both = predictor.try_both(scenario, fuller.scenario, row.size, engine);
    if (!both) continue;
    const std::string other_choice = choice_difference(both->before.choice, both->after.choice);
    if (both->before.busbw <= both->after.busbw * (other_choice.empty() ? kNoticeablyFaster : kVisiblyFaster))
      continue;
    // Estimates share their error, so they are brought to the scale of the row.
    const double scale = row.busbw / both->before.busbw;
    notes.warn("less-is-faster",
               fmt::format(
                   "at {} this system is faster than it would be {} ({:.4g} against {:.4g} GB/s), as real "
                   "NCCL may be: {}{}",
                   format_size(row.size), fuller.text, row.busbw.gbytes(), both->after.busbw.gbytes() * scale,
                   other_choice.empty() ? "NCCL's search finds better paths here" : other_choice,
                   remedy_for(fuller.scenario, both->before, scale, predictor)));
    return;
  }
}

}  // namespace collsim::detail
