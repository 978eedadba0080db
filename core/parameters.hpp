#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/notes.hpp"
#include "core/units.hpp"

namespace collsim {

namespace detail {
class ParameterTable;
}

/// One physical number of the models. All are positive.
struct Parameter {
  std::string name;
  double value = 0;
  /// "us", "GB/s", "MiB" or "ratio".
  std::string unit;
  std::string source;
  std::string meaning;
  /// What was believed before any fit, and the standard deviation of its logarithm. 0 forbids fitting.
  double prior = 0;
  double spread = 0;
  /// A physical ceiling, such as 1 for an efficiency.
  double maximum = std::numeric_limits<double>::infinity();
};

/// The parameters of all models, with any overrides. Cheap to copy.
class Parameters {
 public:
  /// The built-in values.
  Parameters();

  /// Every parameter with its current value, in the table's order.
  [[nodiscard]] std::vector<Parameter> all() const;
  [[nodiscard]] bool contains(std::string_view name) const;
  /// Throws Error for an unknown name, or a value that is not in (0, maximum].
  void set(std::string_view name, double value);

  /// No fit may change it: all() gives it a spread of 0. Throws Error for an unknown name.
  void keep(std::string_view name);

  [[nodiscard]] double value(std::string_view name) const;

  /// By the path of an ErrorTerm, the share of its built-in spread that calibration has left.
  [[nodiscard]] const std::map<std::string, double>& narrowed_paths() const { return narrowed_paths_; }
  void narrow(const std::string& path, double share) { narrowed_paths_[path] = share; }

  /// From now on this table and its copies add each name that is read to the returned set, which tells a
  /// fit what a prediction can depend on. Such a table must stay on one thread.
  std::shared_ptr<const std::set<std::string>> record_reads();

 private:
  friend class detail::ParameterTable;
  explicit Parameters(const detail::ParameterTable& table);
  [[nodiscard]] double at(std::size_t index) const;

  const detail::ParameterTable* table_;
  std::vector<double> values_;
  std::vector<std::size_t> kept_;
  std::map<std::string, double> narrowed_paths_;
  std::shared_ptr<std::set<std::string>> reads_;
};

}  // namespace collsim
