#include "planner/channels/given_rings.hpp"

#include <algorithm>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "planner/plan_detail.hpp"

namespace collsim::detail {
namespace {

/// Empty unless the text lists each rank once.
std::vector<Rank> parse_ring(std::string_view text, int ranks) {
  std::vector<Rank> ring;
  std::vector<bool> seen(ranks);
  for (const auto word : words(text)) {
    const auto rank = parse_integer(word).value_or(-1);
    if (rank < 0 || rank >= ranks || seen[rank]) return {};
    seen[rank] = true;
    ring.push_back(static_cast<Rank>(rank));
  }
  return std::ssize(ring) == ranks ? ring : std::vector<Rank>();
}

/// The domain's GPUs from where the ring enters it.
std::vector<int> stretch_in_domain(std::vector<Rank> ring, int domain, const Plan& plan,
                                   const PlanDetail& detail) {
  const auto is_outside = [&](Rank rank) { return plan.domain_of_rank[rank] != domain; };
  std::rotate(ring.begin(), std::ranges::find_if(ring, is_outside), ring.end());
  std::erase_if(ring, is_outside);
  return mapped(ring, [&](Rank rank) { return detail.gpu_of_rank[rank]; });
}

}  // namespace

bool ring_order_matters(const Plan& plan) {
  return plan.detail->graph(GraphKind::Ring).limits.type_intra > PathType::NVB;
}

void follow_given_rings(const Job& job, const Plan& plan, PlanDetail& detail) {
  const auto given = job.env.find(std::string(kRingOrderKey));
  if (given == job.env.end()) return;
  std::vector<std::vector<Rank>> rings;
  for (const auto text : split(given->second, '|')) {
    if (rings.emplace_back(parse_ring(text, plan.size())).empty()) return;
  }
  for (int kind = 0; kind < std::ssize(detail.classes); ++kind) {
    auto layout = std::make_shared<DomainLayout>(*detail.classes[kind].layout);
    ChannelGraph& graph = layout->graphs.at(static_cast<std::size_t>(GraphKind::Ring));
    const auto domain = std::ranges::find(detail.class_of_domain, kind) - detail.class_of_domain.begin();
    if (domain == detail.domains()) continue;
    for (int channel = 0; channel < graph.size(); ++channel) {
      graph.channels[channel].gpus =
          stretch_in_domain(rings[channel % rings.size()], static_cast<int>(domain), plan, detail);
    }
    detail.classes[kind].layout = std::move(layout);
  }
}

}  // namespace collsim::detail
