#include "core/parameter_table.hpp"

#include <fmt/format.h>

#include <cassert>
#include <nlohmann/json.hpp>

#include "core/embedded.hpp"
#include "core/error.hpp"

namespace collsim::detail {
namespace {

Error no_such_parameter(std::string_view name) {
  return Error(fmt::format("there is no parameter \"{}\"", name));
}

const nlohmann::json& families_of(PartKind kind) {
  static const auto gpus = nlohmann::json::parse(embedded_files().at("parts/gpus.json"));
  static const auto cpus = nlohmann::json::parse(embedded_files().at("parts/cpus.json"));
  if (kind == PartKind::Cpu) return cpus.at("designs");
  return gpus.at(kind == PartKind::Gpu ? "families" : "nvlink");
}

}  // namespace

void ParameterTable::add_row(const Declaration& declared, std::string_view variant, const Prior& prior) {
  const bool has_own_source = !prior.source.empty();
  variants_[declared.handle].emplace_back(variant, rows_.size());
  rows_.push_back({.name = fmt::format(fmt::runtime(declared.name), variant),
                   .value = prior.value,
                   .unit = declared.unit,
                   .source = std::string(has_own_source ? prior.source : declared.source),
                   .meaning = std::string(declared.meaning),
                   .prior = prior.value,
                   .spread = has_own_source ? prior.spread : declared.spread,
                   .maximum = declared.maximum});
  by_name_.emplace(rows_.back().name, rows_.size() - 1);
  assert(by_name_.size() == rows_.size());
}

void ParameterTable::add_part_rows(const Declaration& declared, PartKind kind, double usual) {
  const std::string key(declared.name.substr(declared.name.find('}') + 2));
  const auto add_entry = [&](const nlohmann::json& entry, double otherwise) {
    const std::string name = entry.at("name");
    const auto priors = entry.find("priors");
    if (priors == entry.end() || !priors->contains(key)) {
      if (otherwise > 0) add_row(declared, name, otherwise);
    } else if (const auto& own = priors->at(key); own.is_object()) {
      add_row(declared, name, Prior(own.at("value"), own.at("spread"), own.at("source").get<std::string>()));
    } else {
      add_row(declared, name, own.get<double>());
    }
  };
  for (const auto& family : families_of(kind)) {
    add_entry(family, usual);
    if (kind == PartKind::Nvlink) continue;
    for (const auto& part : family.at("parts")) add_entry(part, 0);
  }
}

void ParameterTable::take_fitted_values() {
  // tools/refit, tools/refit_steps.py and tools/refit_experts.py each write one.
  for (const char* file : {"default-profile.json", "compute-profile.json", "experts-profile.json"}) {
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

double ParameterTable::read(const Parameters& parameters, const void* handle, std::string_view name,
                            std::string_view variant) {
  for (const auto& [known, row] : parameters.table_->variants_.at(handle)) {
    if (known == variant) return parameters.at(row);
  }
  throw no_such_parameter(fmt::format(fmt::runtime(name), variant));
}

}  // namespace collsim::detail
