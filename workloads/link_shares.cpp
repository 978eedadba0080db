#include "workloads/link_shares.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

namespace collsim::detail {

std::vector<std::vector<float>> link_shares(const ClusterLinks& cluster_links,
                                            const std::vector<CallOnLinks>& calls) {
  std::map<std::tuple<LinkRole, VertexId, VertexId, sim::LinkId>, std::vector<float>> by_link;
  for (std::size_t call = 0; call < calls.size(); ++call) {
    for (const auto& [link, busy] : calls[call].links) {
      const LinkInfo* in_node = cluster_links.in_node(link);
      const auto key = in_node != nullptr
                           ? std::tuple(in_node->role, in_node->from, in_node->to, sim::LinkId{0})
                           : std::tuple(LinkRole::BetweenSwitches, kNoVertex, kNoVertex, link);
      float& share = by_link.try_emplace(key, calls.size()).first->second[call];
      share = std::max(share, std::min(1.0F, static_cast<float>(busy / calls[call].time)));
    }
  }
  std::set<std::vector<float>> distinct;
  for (auto& [key, shares] : by_link) {
    if (std::reduce(shares.begin(), shares.end()) > 1) distinct.insert(std::move(shares));
  }
  return {distinct.begin(), distinct.end()};
}

}  // namespace collsim::detail
