#include "planner/releases/defects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/embedded.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "planner/choice.hpp"
#include "planner/plan_detail.hpp"
#include "planner/tuning/eligibility.hpp"

namespace collsim::detail {
namespace {

constexpr std::array<std::string_view, 4> kSignNames = {"none", "no-tree", "one-channel-per-peer",
                                                        "aws-plugin"};

template <typename Names, typename Projection = std::identity>
std::size_t place_of_name(const Names& names, const std::string& name, Projection project = {}) {
  const auto found = std::ranges::find(names, name, project);
  if (found == names.end()) throw Error("release-defects.json", "unknown name " + quote(name));
  return found - names.begin();
}

Defect::Conditions read_conditions(const nlohmann::json& when) {
  Defect::Conditions result{
      .min_nodes = when.value("min_nodes", 1),
      .sign = static_cast<Defect::Sign>(place_of_name(kSignNames, when.value("sign", "none")))};
  if (when.contains("collective"))
    result.collective = static_cast<Collective>(place_of_name(kCollectiveNames, when.at("collective")));
  if (when.contains("algorithm")) {
    result.algorithm =
        static_cast<Algorithm>(place_of_name(kAlgorithmTraits, when.at("algorithm"), &AlgorithmTraits::name));
  }
  if (when.contains("sm")) result.sm = when.at("sm").get<int>();
  return result;
}

Defect read_defect(const nlohmann::json& value) {
  Defect defect{.code = value.at("code"),
                .since = {2, value.at("since").get<int>()},
                .mended = {2, value.at("mended").get<int>()},
                .when = read_conditions(value.at("when")),
                .effect = value.at("effect"),
                .way_round = value.at("way_round"),
                .source = value.at("source")};
  if (value.contains("reported_busbw_GBps"))
    defect.reported_busbw = Bandwidth::from_gbytes(value.at("reported_busbw_GBps").get<double>());
  return defect;
}

bool shows_sign(const Plan& plan, Defect::Sign sign) {
  const Settings& settings = plan.detail->settings;
  switch (sign) {
    case Defect::Sign::NoTree: return hits_tree_search_bug(*plan.detail);
    case Defect::Sign::AwsPlugin: return settings.groups_rails;
    case Defect::Sign::OneChannelPerPeer:
      return plan.p2p_channels_per_peer == 1 && plan.p2p_channels > 1 && !settings.channels_per_net_peer &&
             !settings.sockets && plan.size() > 2 * plan.p2p_channels;
    case Defect::Sign::None: break;
  }
  return true;
}

bool chooses_at_largest(const Plan& plan, const Job& job, Algorithm algorithm) {
  // If it may run, choose() has something to return.
  if (!serves(algorithm, job.collective) ||
      !hindrance(*plan.detail, algorithm, job.collective, job.dtype).empty())
    return false;
  const auto* listed = std::get_if<std::vector<Bytes>>(&job.sizes);
  if (listed != nullptr && listed->empty()) return false;
  const Bytes largest = listed != nullptr ? std::ranges::max(*listed) : std::get<SizeRange>(job.sizes).max;
  return choose(plan, job.collective, largest, job.dtype).algorithm == algorithm;
}

bool meets_defect(const Plan& plan, const Job& job, const Defect& defect) {
  const Defect::Conditions& when = defect.when;
  return job.nccl >= defect.since && job.nccl < defect.mended && plan.detail->domains() >= when.min_nodes &&
         when.collective.value_or(job.collective) == job.collective &&
         when.sm.value_or(plan.detail->sm()) == plan.detail->sm() && shows_sign(plan, when.sign) &&
         (!when.algorithm || chooses_at_largest(plan, job, *when.algorithm));
}

}  // namespace

const std::vector<Defect>& known_defects() {
  static const auto defects = [] {
    const auto file = nlohmann::json::parse(embedded_files().at("release-defects.json"));
    return mapped(file.at("defects"), read_defect);
  }();
  return defects;
}

std::vector<const Defect*> defects_met(const Plan& plan, const Job& job) {
  std::vector<const Defect*> met;
  for (const Defect& defect : known_defects()) {
    if (meets_defect(plan, job, defect)) met.push_back(&defect);
  }
  return met;
}

std::string way_round_text(const Defect& defect) {
  const auto assignment = [](const auto& setting) { return setting.first + "=" + setting.second; };
  return join(mapped(defect.way_round, assignment), " and ");
}

std::string describe(const Defect& defect) {
  const NcclVersion last{defect.mended.major, defect.mended.minor - 1};
  const std::string releases =
      last == defect.since ? version_text(last) : version_text(defect.since) + " to " + version_text(last);
  const std::string prediction = defect.reported_busbw
                                     ? fmt::format("The prediction leaves this out; {:g} GB/s was reported",
                                                   defect.reported_busbw->gbytes())
                                     : "The prediction includes this";
  return fmt::format("a known defect of NCCL {}: {}. {}. Use {} or later, or set {} ({})", releases,
                     defect.effect, prediction, version_text(defect.mended), way_round_text(defect),
                     defect.source);
}

bool hits_tree_search_bug(const PlanDetail& detail) {
  return detail.settings.release().search.tree_search_bug && detail.generation() < Generation::Hopper &&
         std::ranges::any_of(detail.classes, [](const DomainClass& kind) {
           return kind.layout->graph(GraphKind::Tree).made_up && !kind.layout->graph(GraphKind::Ring).made_up;
         });
}

}  // namespace collsim::detail
