#include <nlohmann/json.hpp>

#include "report/formats/html/markup.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

std::string csv_of(const Table& table) {
  return write_report(Format::Csv, {.table = [&] { return table; }});
}

std::string csv_column(const std::vector<Cell>& cells) {
  return csv_of(TableBuilder(cells).add({"x"}, std::identity()).finish());
}

struct Timed {
  std::string name;
  double time = 0;
};

Table timed_table(const std::vector<Timed>& items) {
  return TableBuilder(items)
      .add({"name"}, Heading::left("name"), &Timed::name)
      .add({"time", "us"}, Heading::right("µs", "{:.0f}"), &Timed::time)
      .add({"slow"}, [](const Timed& item) { return item.time > 1; })
      .add(Heading::left("note"), [](const Timed&) { return Cell(); })
      .finish();
}

}  // namespace

TEST_CASE("text shows the columns with a heading, and CSV those with a key") {
  const Table table = timed_table({{"a", 1000.25}, {"b", 1}});
  CHECK(aligned_text(table) == "name    µs  note\na     1000\nb        1\n");
  CHECK(csv_of(table) == "name,time_us,slow\na,1000.25,true\nb,1,false\n");
  CHECK(csv_of(timed_table({})) == "name,time_us,slow\n");
}

TEST_CASE("one list of columns feeds every format, and a null item's cells are left out") {
  const Timed timed{"a<b", 0.25};
  const std::vector<const Timed*> items = {&timed, nullptr};
  const Table table =
      TableBuilder(items)
          .add(ColumnKey::json("name"), Heading::page("Name"), &Timed::name)
          .add(ColumnKey::csv("share"), Heading::right("share", "{:.0f}%").and_page("Share"), &Timed::time)
          .add({"range", "us"}, Heading::left("range"),
               [](const Timed& item) {
                 return CellRange{item.time, 1234.5678};
               })
          .finish();
  CHECK(aligned_text(table) == "share  range\n  25%  0.25 to 1235\n    -  -\n");
  CHECK(csv_of(table) == "share,range_lower_us,range_upper_us\n0.25,0.25,1234.57\n,,\n");
  CHECK(rows_json(table).dump() == R"([{"name":"a<b","range_us":[0.25,1234.57]},{}])");
  CHECK(html::table(table) ==
        "<table>\n<tr><th>Name</th><th>Share</th></tr>\n<tr><td>a&lt;b</td><td>25%</td></tr>\n<tr><td>-</"
        "td><td>-</td></tr>\n</table>\n");
}

TEST_CASE("a text table keeps control characters out") {
  CHECK(aligned_text(timed_table({{"a\x1b[2J\nb", 1000}}), "# ") ==
        "# name       µs  note\n# a [2J b  1000\n");
}

TEST_CASE("CSV text never becomes a formula, and numbers stay numbers") {
  CHECK(csv_column({"=1+1", " @x", "-s1", "a-b", -1.5, 2, true, {}}) ==
        "x\n'=1+1\n' @x\n'-s1\na-b\n-1.5\n2\ntrue\n\n");
  CHECK(csv_column({"a,b", "say \"x\"", "x;=1"}) == "x\n\"a,b\"\n\"say \"\"x\"\"\"\n\"x;=1\"\n");
  CHECK(csv_column({1.0 / 3, std::int64_t{8589934592}}) == "x\n0.333333\n8589934592\n");
  CHECK(csv_of({.columns = {{ColumnKey{"=sum", "us"}}}}) == "'=sum_us\n");
}
