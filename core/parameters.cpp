#include "core/parameters.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/parameter_table.hpp"

namespace collsim {

// The default constructor is in models/all_parameters.cpp, which knows every model.
Parameters::Parameters(const detail::ParameterTable& table) : table_(&table) {
  for (const auto& row : table_->rows()) values_.push_back(row.value);
}

std::vector<Parameter> Parameters::all() const {
  auto rows = table_->rows();
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i].value = values_[i];
  for (const std::size_t index : kept_) rows[index].spread = 0;
  return rows;
}

bool Parameters::contains(std::string_view name) const { return table_->contains(name); }

void Parameters::set(std::string_view name, double value) {
  const std::size_t index = table_->index_of(name);
  const double maximum = table_->rows()[index].maximum;
  if (!std::isfinite(value) || value <= 0 || value > maximum) {
    throw Error(fmt::format("parameter {} is {}; it must be above 0{}", name, value,
                            std::isfinite(maximum) ? fmt::format(" and at most {}", maximum) : ""));
  }
  values_[index] = value;
}

void Parameters::keep(std::string_view name) { kept_.push_back(table_->index_of(name)); }

double Parameters::value(std::string_view name) const { return at(table_->index_of(name)); }

double Parameters::at(std::size_t index) const {
  if (reads_) reads_->insert(table_->rows()[index].name);
  return values_[index];
}

std::shared_ptr<const std::set<std::string>> Parameters::record_reads() {
  reads_ = std::make_shared<std::set<std::string>>();
  return reads_;
}

}  // namespace collsim
