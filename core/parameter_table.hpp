// How a model declares its physical numbers, and reads them in their units.
#pragma once

#include <array>
#include <limits>
#include <map>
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

/// Unit is Duration (in µs), Bandwidth (in GB/s), Bytes (in MiB) or double.
template <typename Unit>
Unit in_unit(double value) {
  if constexpr (std::is_same_v<Unit, Duration>)
    return Duration::from_us(value);
  else if constexpr (std::is_same_v<Unit, Bandwidth>)
    return Bandwidth::from_gbytes(value);
  else if constexpr (std::is_same_v<Unit, Bytes>)
    return Bytes(static_cast<std::int64_t>(value * kMiB.as_double()));
  else
    return value;
}

/// A parameter, or one per variant, such as a protocol or a kind of network.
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
    return in(parameters, {});
  }
  [[nodiscard]] Unit in(const Parameters& parameters, std::string_view variant) const;
};

enum class PartKind { Gpu, Cpu, Nvlink };

/// A parameter for each family, design, part or NVLink generation whose "priors" in data/parts/ name it.
template <typename Unit, PartKind kKind>
struct PartHandle {
  /// "{}" stands for the entry's name. The key among its priors is what follows, after one separator.
  std::string_view name;
  std::string_view meaning;
  /// The prior of a family that states none; 0 if it then has no such parameter.
  double usual = 0;
  double spread = 0;
  std::string_view source = "estimate";
  double maximum = std::numeric_limits<double>::infinity();

  [[nodiscard]] Unit in(const Parameters& parameters, std::string_view entry) const;
};
template <typename Unit>
using GpuHandle = PartHandle<Unit, PartKind::Gpu>;
template <typename Unit>
using CpuHandle = PartHandle<Unit, PartKind::Cpu>;
using NvlinkHandle = PartHandle<double, PartKind::Nvlink>;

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

  /// Throws Error if the handle, which is called `name`, has no such variant.
  static double read(const Parameters& parameters, const void* handle, std::string_view name,
                     std::string_view variant);

 private:
  /// What all rows of a handle have in common.
  struct Declaration {
    const void* handle;
    std::string_view name;
    const char* unit;
    std::string_view meaning;
    double spread;
    std::string_view source;
    double maximum;
  };

  template <typename Unit>
  static Declaration declaration_of(const auto& handle) {
    const char* unit = "ratio";
    if (std::is_same_v<Unit, Duration>) unit = "us";
    if (std::is_same_v<Unit, Bandwidth>) unit = "GB/s";
    if (std::is_same_v<Unit, Bytes>) unit = "MiB";
    return {&handle, handle.name, unit, handle.meaning, handle.spread, handle.source, handle.maximum};
  }
  template <typename Unit, std::size_t kVariants>
  void add_one(const Handle<Unit, kVariants>& handle) {
    for (std::size_t i = 0; i < kVariants; ++i)
      add_row(declaration_of<Unit>(handle), handle.variants[i], handle.priors[i]);
  }
  template <typename Unit, PartKind kKind>
  void add_one(const PartHandle<Unit, kKind>& handle) {
    add_part_rows(declaration_of<Unit>(handle), kKind, handle.usual);
  }
  void add_row(const Declaration& declared, std::string_view variant, const Prior& prior);
  void add_part_rows(const Declaration& declared, PartKind kind, double usual);

  std::vector<Parameter> rows_;
  std::map<std::string, std::size_t, std::less<>> by_name_;
  /// Each handle's variants, with their rows.
  std::unordered_map<const void*, std::vector<std::pair<std::string, std::size_t>>> variants_;
};

template <typename Unit, std::size_t kVariants>
Unit Handle<Unit, kVariants>::in(const Parameters& parameters, std::string_view variant) const {
  return in_unit<Unit>(ParameterTable::read(parameters, this, name, variant));
}

template <typename Unit, PartKind kKind>
Unit PartHandle<Unit, kKind>::in(const Parameters& parameters, std::string_view entry) const {
  return in_unit<Unit>(ParameterTable::read(parameters, this, name, entry));
}

}  // namespace collsim::detail
