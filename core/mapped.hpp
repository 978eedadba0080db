#pragma once

#include <functional>
#include <type_traits>
#include <vector>

namespace collsim::detail {

/// The values of a function or a member for all of `items`, in order.
template <typename Items, typename ValueOf>
auto mapped(const Items& items, const ValueOf& value_of) {
  std::vector<std::decay_t<std::invoke_result_t<const ValueOf&, decltype(*std::begin(items))>>> values;
  values.reserve(std::size(items));
  for (const auto& item : items) values.push_back(std::invoke(value_of, item));
  return values;
}

template <typename Item>
std::vector<const Item*> pointers_to(const std::vector<Item>& items) {
  return mapped(items, [](const Item& item) { return &item; });
}

}  // namespace collsim::detail
