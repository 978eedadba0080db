#include "analysis/study/hardware.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/predictor.hpp"
#include "core/parallel.hpp"
#include "input/node/draft.hpp"
#include "planner/settings.hpp"

namespace collsim::detail {
namespace {

bool is_nic_or_slot(const Item& item) {
  return item.kind == Item::Kind::Nic || item.kind == Item::Kind::Slot;
}

/// Equal for designs that differ only in what DesignHardware counts.
std::string design_kind(Scenario scenario, const std::vector<Override>& workload_changes) {
  for (auto& socket : scenario.node.sockets) std::erase_if(socket, is_nic_or_slot);
  for_each_item(scenario.node, [](Item& item) {
    std::erase_if(item.children, is_nic_or_slot);
    if (!item.link.c2c) item.link = {};
  });
  scenario.fabric.oversubscription = 1;
  scenario.fabric.sharp = false;
  scenario.job.env.erase("NCCL_COLLNET_ENABLE");
  std::string kind = Predictor::identity(scenario);
  for (const Override& change : workload_changes) kind.append(change.pointer).append(change.value);
  return kind;
}

}  // namespace

Bandwidth card_rate(const Item& nic) {
  Bandwidth rate;
  for (const NetPort& port : nic.ports) rate += port.speed;
  return rate;
}

DesignHardware::DesignHardware(const Scenario& scenario)
    : amounts_{1 / scenario.fabric.oversubscription, scenario.fabric.sharp ? 1.0 : 0,
               requests_sharp(scenario.job) ? 1.0 : 0} {
  for (const auto& socket : scenario.node.sockets) add_level(socket);
}

void DesignHardware::add_level(const std::vector<Item>& items) {
  std::vector<Card> cards;
  for (const Item& item : items) {
    if (item.kind == Item::Kind::Nic) {
      Card& card = cards.emplace_back(Card{card_rate(item), nic_speed_for(item.link)});
      for (const NetPort& port : item.ports) card.ports.push_back(port.name);
    } else if (item.kind != Item::Kind::Slot) {
      amounts_.push_back(nic_speed_for(item.link).gbytes());
      if (item.kind != Item::Kind::Gpu) add_level(item.children);
    }
  }
  std::ranges::stable_sort(cards, std::greater<>(),
                           [](const Card& card) { return std::pair(card.rate, card.slot); });
  cards_.push_back(std::move(cards));
}

bool DesignHardware::includes(const DesignHardware& other) const {
  const auto has_all = [](const std::vector<Card>& own, const std::vector<Card>& others) {
    return own.size() >= others.size() &&
           std::equal(others.begin(), others.end(), own.begin(), [](const Card& less, const Card& more) {
             return less.rate <= more.rate && less.slot <= more.slot;
           });
  };
  return std::ranges::equal(cards_, other.cards_, has_all) &&
         std::ranges::equal(amounts_, other.amounts_, std::greater_equal<>());
}

double DesignHardware::amount() const {
  double sum = std::accumulate(amounts_.begin(), amounts_.end(), 0.0);
  for (const auto& level : cards_) {
    for (const Card& card : level) sum += card.rate.gbytes();
  }
  return sum;
}

std::vector<std::string> DesignHardware::ports_shared_with(const DesignHardware& other) const {
  std::vector<std::string> names;
  bool leaves_any = false;
  for (std::size_t level = 0; level < cards_.size(); ++level) {
    const std::size_t shared = std::min(cards_[level].size(), other.cards_.at(level).size());
    leaves_any = leaves_any || shared < cards_[level].size();
    for (std::size_t card = 0; card < shared; ++card)
      names.insert(names.end(), cards_[level][card].ports.begin(), cards_[level][card].ports.end());
  }
  return leaves_any ? names : std::vector<std::string>();
}

void link_included_designs(std::vector<StudyRow>& rows, int threads) {
  std::map<std::string, std::vector<std::pair<std::size_t, DesignHardware>>> by_kind;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    if (const auto& scenario = rows[at].scenario)
      by_kind[design_kind(*scenario, rows[at].workload_changes)].emplace_back(at, DesignHardware(*scenario));
  }
  for (const auto& kind : by_kind) {
    const auto& designs = kind.second;
    parallel_for(designs.size(), threads, [&](std::size_t at) {
      const auto& [row, hardware] = designs[at];
      for (const auto& [other_row, other] : designs) {
        if (other_row != row && hardware.includes(other)) rows[row].includes.push_back(other_row);
      }
    });
  }
}

}  // namespace collsim::detail
