#include "analysis/study/bill.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/fabric/parts.hpp"
#include "analysis/study/hardware.hpp"

namespace collsim::detail {
namespace {

/// A part that was left at no cost would win every comparison, so a list by rate must be whole.
std::optional<double> price_at(const PartPrice& price, Bandwidth rate) {
  if (price.by_rate.empty()) return price.at_any_rate;
  const auto listed = price.by_rate.find(rate);
  if (listed == price.by_rate.end())
    throw Error(price.place, fmt::format("there is no price for {:g}Gb/s", rate.gbits()));
  return listed->second;
}

void add_other_nics(const Study& study, const StudyRow& row, std::vector<BillLine>& bill) {
  std::multiset<Bandwidth> cards;
  for_each_item(row.scenario->node, [&](const Item& item) {
    if (item.kind == Item::Kind::Nic) cards.insert(card_rate(item));
  });
  bool any_placed = false;
  for (const StudyRow::Purchase& purchase : row.purchases) {
    for (int card = 0; purchase.nic_rate && card < purchase.per_node; ++card) {
      // A card that stands in for one of the node's keeps that one's ports.
      const auto same = cards.find(*purchase.nic_rate);
      cards.erase(same != cards.end() ? same : std::prev(cards.end()));
      any_placed = true;
    }
  }
  for (auto rate = cards.begin(); rate != cards.end(); rate = cards.upper_bound(*rate)) {
    bill.push_back({fmt::format("{} of {:g} Gb/s", any_placed ? "Other NICs" : "NICs", rate->gbits()),
                    static_cast<std::int64_t>(cards.count(*rate)) * row.scenario->nodes,
                    price_at(study.prices.nic, *rate)});
  }
}

void add_fabric_parts(const Study& study, const Scenario& scenario, std::vector<BillLine>& bill,
                      Notes& notes) {
  // A fabric that was read from a file is already there.
  if (scenario.nodes == 1 || has_switches(scenario.fabric) || net_ports(scenario.node).empty()) return;
  const FabricParts parts = parts_to_buy(cabling_of(scenario), notes);
  const Bandwidth port_rate = std::ranges::max(parts.cables, {}, &FabricParts::Cables::rate).rate;
  for (const FabricParts::Switches& kind : parts.switches) {
    bill.push_back({fmt::format("Switches of {} ports ({})", kind.ports, kind.role), kind.count,
                    price_at(study.prices.network_switch, port_rate)});
  }
  for (const FabricParts::Cables& kind : parts.cables) {
    bill.push_back({fmt::format("Cables of {:g} Gb/s ({})", kind.rate.gbits(), kind.role), kind.count,
                    price_at(study.prices.cable, kind.rate)});
  }
}

}  // namespace

std::vector<BillLine> bill_of(const Study& study, const StudyRow& row, Notes& notes) {
  std::vector<BillLine> bill;
  bill.reserve(row.purchases.size());
  for (const StudyRow::Purchase& purchase : row.purchases)
    bill.push_back({purchase.item, std::int64_t{purchase.per_node} * row.scenario->nodes, purchase.price});
  add_other_nics(study, row, bill);
  add_fabric_parts(study, *row.scenario, bill, notes);
  return bill;
}

double total_of(const std::vector<BillLine>& bill) {
  double total = 0;
  for (const BillLine& line : bill) total += line.total();
  return total;
}

}  // namespace collsim::detail
