#include "core/parameter_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <nlohmann/json.hpp>

#include "core/embedded.hpp"
#include "core/error.hpp"

namespace collsim::detail {
namespace {

Error no_such_parameter(std::string_view name) {
  return Error(fmt::format("there is no parameter \"{}\"", name));
}

}  // namespace

void ParameterTable::add_row(std::string_view name, std::string_view variant, const char* unit,
                             std::string_view meaning, const Prior& prior, double maximum) {
  rows_.push_back({.name = fmt::format(fmt::runtime(name), variant),
                   .value = prior.value,
                   .unit = unit,
                   .source = std::string(prior.source),
                   .meaning = std::string(meaning),
                   .prior = prior.value,
                   .spread = prior.spread,
                   .maximum = maximum});
  by_name_.emplace(rows_.back().name, rows_.size() - 1);
  assert(by_name_.size() == rows_.size());
}

void ParameterTable::take_fitted_values() {
  // tools/refit writes the first, and tools/refit_steps.py the second.
  for (const char* file : {"default-profile.json", "compute-profile.json"}) {
    const auto profile = nlohmann::json::parse(embedded_files().at(file));
    for (const auto& [name, entry] : profile.at("parameters").items()) {
      Parameter& row = rows_[index_of(name)];
      row.value = entry.at("value");
      row.source = "fitted, starting from: " + row.source;
    }
  }
}

std::size_t ParameterTable::index_of(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) throw no_such_parameter(name);
  return found->second;
}

std::size_t ParameterTable::find_variant(std::string_view name, std::span<const std::string_view> variants,
                                         std::string_view variant) {
  const auto found = std::ranges::find(variants, variant);
  if (found == variants.end()) throw no_such_parameter(fmt::format(fmt::runtime(name), variant));
  return found - variants.begin();
}

}  // namespace collsim::detail
