// How a model declares its physical numbers, and reads them in their units.
#pragma once

#include <array>
#include <limits>
#include <map>
#include <span>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "core/parameters.hpp"

namespace collsim::detail {

/// What is believed before any fit. Without a source of its own, it has its handle's spread and source.
struct Prior {
  constexpr Prior(double value, double spread = 0, std::string_view source = {})
      : value(value), spread(spread), source(source) {}
  double value;
  double spread;
  std::string_view source;
};

/// A parameter, or one per variant of the hardware. Unit is Duration (in µs), Bandwidth (in GB/s), Bytes
/// (in MiB) or double.
template <typename Unit, std::size_t kVariants = 1>
struct Handle {
  /// As in profiles. "{}" stands for the variant.
  std::string_view name;
  std::array<std::string_view, kVariants> variants{};
  std::string_view meaning;
  std::array<Prior, kVariants> priors;
  /// As in Parameter.
  double spread = 0;
  std::string_view source = "estimate";
  double maximum = std::numeric_limits<double>::infinity();

  [[nodiscard]] Unit in(const Parameters& parameters) const requires(kVariants == 1) {
    return read(parameters, 0);
  }
  [[nodiscard]] Unit in(const Parameters& parameters, std::string_view variant) const;

 private:
  [[nodiscard]] Unit read(const Parameters& parameters, std::size_t variant) const;
};

class ParameterTable {
 public:
  template <typename... Handles>
  void add(const Handles&... handles) {
    (add_one(handles), ...);
  }
  /// Replaces priors by the values in data/default-profile.json.
  void take_fitted_values();

  [[nodiscard]] const std::vector<Parameter>& rows() const { return rows_; }
  [[nodiscard]] bool contains(std::string_view name) const { return by_name_.contains(name); }
  /// Throws Error for an unknown name.
  [[nodiscard]] std::size_t index_of(std::string_view name) const;

  static double read(const Parameters& parameters, const void* handle, std::size_t variant) {
    return parameters.at(parameters.table_->first_rows_.at(handle) + variant);
  }
  /// Throws Error if it is none of them.
  static std::size_t find_variant(std::string_view name, std::span<const std::string_view> variants,
                                  std::string_view variant);

 private:
  template <typename Unit, std::size_t kVariants>
  void add_one(const Handle<Unit, kVariants>& handle) {
    first_rows_.emplace(&handle, rows_.size());
    const char* unit = "ratio";
    if (std::is_same_v<Unit, Duration>) unit = "us";
    if (std::is_same_v<Unit, Bandwidth>) unit = "GB/s";
    if (std::is_same_v<Unit, Bytes>) unit = "MiB";
    for (std::size_t i = 0; i < kVariants; ++i) {
      const Prior& own = handle.priors[i];
      add_row(handle.name, handle.variants[i], unit, handle.meaning,
              own.source.empty() ? Prior(own.value, handle.spread, handle.source) : own, handle.maximum);
    }
  }
  void add_row(std::string_view name, std::string_view variant, const char* unit, std::string_view meaning,
               const Prior& prior, double maximum);

  std::vector<Parameter> rows_;
  std::map<std::string, std::size_t, std::less<>> by_name_;
  std::unordered_map<const void*, std::size_t> first_rows_;
};

template <typename Unit, std::size_t kVariants>
Unit Handle<Unit, kVariants>::in(const Parameters& parameters, std::string_view variant) const {
  return read(parameters, ParameterTable::find_variant(name, variants, variant));
}

template <typename Unit, std::size_t kVariants>
Unit Handle<Unit, kVariants>::read(const Parameters& parameters, std::size_t variant) const {
  const double value = ParameterTable::read(parameters, this, variant);
  if constexpr (std::is_same_v<Unit, Duration>)
    return Duration::from_us(value);
  else if constexpr (std::is_same_v<Unit, Bandwidth>)
    return Bandwidth::from_gbytes(value);
  else if constexpr (std::is_same_v<Unit, Bytes>)
    return Bytes(static_cast<std::int64_t>(value * kMiB.as_double()));
  else
    return value;
}

}  // namespace collsim::detail
