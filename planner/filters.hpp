// The environment variables that hold lists: NCCL_ALGO, NCCL_PROTO and NCCL_IB_HCA.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/vocabulary.hpp"
#include "spec/node.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// Which of `names` each collective may use: "Ring,Tree", "^LL128", "ring;allreduce:tree".
class NameFilter {
 public:
  NameFilter() = default;
  /// Throws Error, naming `variable`, for text that NCCL would refuse. An empty name cannot be selected.
  NameFilter(std::string_view variable, std::string_view text, std::span<const std::string_view> names);

  /// Empty where the variable says nothing about this collective.
  [[nodiscard]] std::optional<bool> allows(Collective collective, std::size_t name) const;
  /// "NCCL_ALGO=Ring"; empty if the variable is not set.
  [[nodiscard]] const std::string& setting() const { return setting_; }

 private:
  std::string setting_;
  /// A bit per name, for each collective that has algorithms.
  std::array<std::optional<unsigned>, 5> masks_;
};

/// NCCL_IB_HCA: "mlx5_0,mlx5_1:1" selects by prefix and port, "=" by exact name, and "^" excludes.
class PortFilter {
 public:
  PortFilter() = default;
  explicit PortFilter(std::string_view text);
  /// That of the job's variable, which allows all ports if it is unset.
  static PortFilter of(const Job& job);

  [[nodiscard]] bool allows(const NetPort& port) const;

 private:
  struct Entry {
    std::string name;
    std::optional<int> port;
  };
  std::vector<Entry> entries_;
  bool excludes_ = false;
  bool exact_ = false;
};

}  // namespace collsim::detail
