// Typed cells in named columns. One list of columns feeds the text, CSV, JSON and the HTML page.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/mapped.hpp"
#include "core/units.hpp"

namespace collsim::detail {

/// Keeps keys in the order in which they were written.
using ResultJson = nlohmann::ordered_json;

/// [lower, upper] in JSON, two columns in CSV, and "221 to 263" for people.
struct CellRange {
  double lower = 0;
  double upper = 0;
};

struct Cell {
  /// JSON leaves out its key and people see "-", whereas an empty cell is null or blank.
  struct LeftOut {};
  /// JSON has it as it is, and CSV has its text.
  using Nested = std::shared_ptr<const ResultJson>;

  Cell() = default;
  Cell(LeftOut none) : value(none) {}
  Cell(std::string text) : value(std::move(text)) {}
  Cell(std::string_view text) : value(std::string(text)) {}
  Cell(const char* text) : value(std::string(text)) {}
  Cell(double number) : value(number) {}
  Cell(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
  Cell(bool flag) : value(flag) {}
  Cell(CellRange range) : value(range) {}
  Cell(std::vector<std::string> texts) : value(std::move(texts)) {}
  template <typename Value>
  Cell(const std::optional<Value>& maybe) : Cell(maybe ? Cell(*maybe) : Cell()) {}
  template <std::same_as<ResultJson> Json>
  Cell(Json json) : value(std::make_shared<const Json>(std::move(json))) {}

  std::variant<std::monostate, LeftOut, std::string, std::int64_t, double, bool, CellRange,
               std::vector<std::string>, Nested>
      value;
};

/// What programs call a column.
struct ColumnKey {
  static ColumnKey json(std::string name, std::string unit = "") {
    return {.name = std::move(name), .unit = std::move(unit), .in_csv = false};
  }
  static ColumnKey csv(std::string name, std::string unit = "") {
    return {.name = std::move(name), .unit = std::move(unit), .in_json = false};
  }

  std::string name;
  /// A Duration is in "us" unless this is "ms", and a Bandwidth in "GBps" unless this is "Gbps".
  std::string unit;
  bool in_json = true;
  bool in_csv = true;
  /// What CSV puts between the texts of a list.
  std::string_view separator = "; ";

  /// "time_us", or "time_lower_us" for the part "_lower".
  [[nodiscard]] std::string text(std::string_view part = "") const {
    return name + std::string(part) + (unit.empty() ? "" : "_" + unit);
  }
};

/// How people see a column: in the text, on the HTML page, or in both.
class Heading {
 public:
  static Heading left(std::string title = "") { return Heading(std::move(title), false, "{}"); }
  static Heading right(std::string title = "", std::string_view pattern = "{}") {
    return Heading(std::move(title), true, pattern);
  }
  static Heading page(std::string title, std::string_view pattern = "{}") {
    return Heading(std::nullopt, false, pattern).and_page(std::move(title));
  }
  [[nodiscard]] Heading and_page(std::string text) && {
    page_title = std::move(text);
    return std::move(*this);
  }

  std::optional<std::string> title;
  std::optional<std::string> page_title;
  bool right_aligned;
  /// fmt's pattern for cells that hold a double. One that ends in "%" shows a share as a percentage.
  std::string_view pattern;

 private:
  explicit Heading(std::optional<std::string> text, bool right, std::string_view number)
      : title(std::move(text)), right_aligned(right), pattern(number) {}
};

/// People see the columns that have a heading, and programs those that have a key.
struct Column {
  std::optional<ColumnKey> key;
  std::optional<Heading> heading;
  std::vector<Cell> cells;
  bool holds_ranges = false;
};

struct Table {
  std::size_t rows = 0;
  std::vector<Column> columns;

  /// Takes a cell for each column, such as those of a sum.
  void add_row(const std::vector<Cell>& cells) {
    for (std::size_t at = 0; at < columns.size(); ++at) columns[at].cells.push_back(cells.at(at));
    ++rows;
  }
};

inline double in_gib(Bytes size) { return size.as_double() / kGiB.as_double(); }

/// Also takes quantities, and enumerators that have a `name_of`.
template <typename Value>
Cell cell_in(std::string_view unit, const Value& value) {
  if constexpr (std::same_as<Value, Duration>) {
    return unit == "ms" ? value.ms() : value.us();
  } else if constexpr (std::same_as<Value, Bandwidth>) {
    return unit == "Gbps" ? value.gbits() : value.gbytes();
  } else if constexpr (std::same_as<Value, Bytes>) {
    return value.count();
  } else if constexpr (std::is_enum_v<Value>) {
    return name_of(value);
  } else {
    return value;
  }
}

/// Makes a table with a row per item, a column at a time. `cell_of` is a function or a member of an item.
/// Items may be pointers, and the cells of a null one are left out.
template <typename Items>
class TableBuilder {
 public:
  /// `items` must outlive the builder.
  explicit TableBuilder(const Items& items) : items_(items), table_{std::size(items)} {}

  TableBuilder& add(ColumnKey key, const auto& cell_of) { return fill({std::move(key)}, cell_of); }
  TableBuilder& add(Heading heading, const auto& cell_of) { return fill({{}, std::move(heading)}, cell_of); }
  TableBuilder& add(ColumnKey key, std::optional<Heading> heading, const auto& cell_of) {
    return fill({std::move(key), std::move(heading)}, cell_of);
  }
  /// Takes the columns of a table with as many rows.
  TableBuilder& add(Table other) {
    for (Column& column : other.columns) table_.columns.push_back(std::move(column));
    return *this;
  }

  [[nodiscard]] Table finish() { return std::move(table_); }

 private:
  TableBuilder& fill(Column column, const auto& cell_of) {
    const std::string unit = column.key ? column.key->unit : "";
    const auto value_of = [&](const auto& item) { return std::invoke(cell_of, item); };
    using Item = typename Items::value_type;
    using Value = std::invoke_result_t<decltype(value_of), const std::remove_pointer_t<Item>&>;
    column.holds_ranges = std::same_as<Value, CellRange> || std::same_as<Value, std::optional<CellRange>>;
    for (const Item& item : items_) {
      if constexpr (std::is_pointer_v<Item>) {
        column.cells.push_back(item != nullptr ? cell_in(unit, value_of(*item)) : Cell::LeftOut());
      } else {
        column.cells.push_back(cell_in(unit, value_of(item)));
      }
    }
    table_.columns.push_back(std::move(column));
    return *this;
  }

  const Items& items_;
  Table table_;
};

}  // namespace collsim::detail
