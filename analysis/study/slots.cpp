#include "analysis/study/slots.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

std::string study_slot_name(const Item& item) {
  return item.kind == Item::Kind::Slot ? item.name : fmt::format("nic{}", item.ports.front().number);
}

bool slot_matches(const std::string& pattern, const Item& item) {
  const auto matches = [&](const std::string& name) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  };
  // A name with brackets in it must be able to name itself.
  const std::string name = study_slot_name(item);
  return name == pattern || matches(name) || std::ranges::any_of(item.ports, matches, &NetPort::name);
}

/// Indices into `places`.
std::vector<std::size_t> slots_matching(const std::string& pattern, const std::vector<const Item*>& places) {
  std::vector<std::size_t> found;
  for (const Item::Kind kind : {Item::Kind::Slot, Item::Kind::Nic}) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i]->kind == kind && slot_matches(pattern, *places[i])) found.push_back(i);
    }
    if (!found.empty()) break;
  }
  return found;
}

[[noreturn]] void fail_without_slot(const PlaceAxis& axis, const std::string& pattern,
                                    const std::vector<StudySlot>& slots) {
  std::vector<std::string> names;
  names.reserve(slots.size());
  for (const StudySlot& slot : slots) names.push_back(slot.name);
  const std::string known = names.empty() ? R"(add {"slot": "s1"} to node.sockets where a NIC could go)"
                                          : "the node has " + join(names) + suggestion(pattern, names);
  throw Error(axis.place + "/slots", fmt::format("{} matches no slot or NIC; {}", quote(pattern), known));
}

/// In the wiring, and then in what is advertised if that has it.
std::vector<Item*> slot_in_each_view(Scenario& scenario, const StudySlot& slot) {
  std::vector<Item*> items;
  const auto collect = [&](Item& item) {
    if (slot.is(item)) items.push_back(&item);
  };
  for_each_item(scenario.node, collect);
  if (scenario.advertised) for_each_item(*scenario.advertised, collect);
  return items;
}

NetPort first_free_port(const std::vector<NetPort>& taken, Bandwidth speed) {
  for (int number = 0;; ++number) {
    const std::string name = fmt::format("mlx5_{}", number);
    const auto clashes = [&](const NetPort& port) { return port.number == number || port.name == name; };
    if (std::ranges::none_of(taken, clashes))
      return {.number = number, .name = name, .speed = speed, .name_made_up = true};
  }
}

}  // namespace

bool StudySlot::is(const Item& item) const {
  return (item.kind == Item::Kind::Slot || item.kind == Item::Kind::Nic) && study_slot_name(item) == name;
}

std::vector<StudySlot> find_study_slots(const NodeSpec& node, const std::vector<PlaceAxis>& axes) {
  std::vector<const Item*> places;
  std::vector<StudySlot> slots;
  for_each_item(node, [&](const Item& item) {
    if (item.kind != Item::Kind::Slot && item.kind != Item::Kind::Nic) return;
    places.push_back(&item);
    slots.push_back({study_slot_name(item)});
  });
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    for (const std::string& pattern : axes[axis].slots) {
      const std::vector<std::size_t> found = slots_matching(pattern, places);
      if (found.empty()) fail_without_slot(axes[axis], pattern, slots);
      for (const std::size_t i : found) {
        if (std::ranges::count(slots, slots[i].name, &StudySlot::name) > 1) {
          throw Error(axes[axis].place + "/slots", "the node has two places named " + quote(slots[i].name));
        }
        slots[i].axes |= 1U << axis;
      }
    }
  }
  std::erase_if(slots, [](const StudySlot& slot) { return slot.axes == 0; });
  return slots;
}

void fill_study_slots(Scenario& scenario, const std::vector<StudySlot>& slots, const SlotCards& cards,
                      Bandwidth default_speed) {
  std::vector<NetPort> taken = net_ports(scenario.node);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const PlaceAxis::Card* card = cards[i];
    const std::vector<Item*> items = slot_in_each_view(scenario, slots[i]);
    if (items.front()->kind == Item::Kind::Nic) {
      for (Item* nic : items) {
        if (card == nullptr) {
          *nic = {.name = "slot of " + slots[i].name, .link = nic->link};
        } else {
          for (NetPort& port : nic->ports) port.speed = card->speed.value_or(port.speed);
        }
      }
    } else if (card != nullptr) {
      if (scenario.advertised && items.size() < 2) {
        throw Error("/advertised", fmt::format("it has no slot {}, so NCCL would not see a NIC there",
                                               quote(slots[i].name)));
      }
      if (!card->speed)
        scenario.notes.assume("nic-speed", fmt::format("placed NICs run at {:g} Gb/s, the node's nic_speed",
                                                       default_speed.gbits()));
      taken.push_back(first_free_port(taken, card->speed.value_or(default_speed)));
      for (Item* slot : items) *slot = {.kind = Item::Kind::Nic, .link = slot->link, .ports = {taken.back()}};
    }
  }
}

}  // namespace collsim::detail
