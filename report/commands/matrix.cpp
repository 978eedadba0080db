#include "report/commands/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/commands/explanation.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kMatrixCollective = "alltoallv";

/// Its one row, with the columns of any other simulation first.
Table matrix_row_table(const MatrixResult& result) {
  const std::span rows(&result.row, 1);
  return TableBuilder(rows)
      .add(ColumnKey::csv("collective"), [](const Row&) { return kMatrixCollective; })
      .add(ColumnKey::csv("ranks"), [&](const Row&) { return result.ranks.size(); })
      .add(row_columns(rows))
      .add(ColumnKey::json("transfers"), &Row::transfers)
      .add({"method"},
           [](const Row& row) { return row.method == Method::None ? Cell() : Cell(name_of(row.method)); })
      .add({"slowest_rank"}, [&](const Row&) { return result.slowest_rank; })
      .finish();
}

Table matrix_rank_table(const std::vector<MatrixRank>& ranks) {
  return TableBuilder(ranks)
      .add({"rank"}, Heading::right("rank"), &MatrixRank::rank)
      .add({"node"}, Heading::right("node"), [](const MatrixRank& each) { return each.gpu.node; })
      .add({"gpu"}, Heading::right("gpu"), [](const MatrixRank& each) { return each.gpu.gpu; })
      .add({"sent_bytes"}, &MatrixRank::sent)
      .add({"received_bytes"}, &MatrixRank::received)
      .add(Heading::right("sends"), [](const MatrixRank& each) { return format_size(each.sent); })
      .add(Heading::right("receives"), [](const MatrixRank& each) { return format_size(each.received); })
      .add({"end", "us"}, Heading::right("ends at (us)", "{:.1f}"), &MatrixRank::end)
      .finish();
}

ResultJson matrix_job_json(const MatrixResult& result) {
  return {{"collective", kMatrixCollective}, {"ranks", result.ranks.size()}, {"nodes", result.nodes}};
}

std::string matrix_headline(const MatrixResult& result) {
  const Row& row = result.row;
  return fmt::format(
      "{} on {} in {}, with a mean of {} per rank: {:.1f} us ({:.4g} GB/s busbw)\n"
      "Four in five healthy machines should take {} us.\n",
      kMatrixCollective, count_of(result.ranks.size(), "rank"), count_of(result.nodes, "node"),
      format_size(row.size), row.time.us(), row.busbw.gbytes(), cell_text(time_range(row.interval)));
}

std::string matrix_explanation_text(const MatrixResult& result) {
  constexpr std::size_t kRanksListed = 5;
  std::string text = matrix_headline(result) + "\n";
  for (const std::string& finding : result.notes.findings) text += wrapped(finding);
  std::vector<MatrixRank> last = result.ranks;
  std::ranges::stable_sort(last, std::greater<>(), [&](const MatrixRank& each) {
    return std::pair(each.end, each.rank == result.slowest_rank);
  });
  if (!verbose_text()) last.resize(std::min(last.size(), kRanksListed));
  return text + "\nThe ranks that end last:\n" + aligned_text(matrix_rank_table(last), "  ") + "\n" +
         assumption_lines(result.notes);
}

std::string matrix_explanation_json(const MatrixResult& result) {
  constexpr std::size_t kLinksListed = 16;
  ResultJson body = matrix_job_json(result);
  body.update(rows_json(matrix_row_table(result)).front());
  body["bottleneck"] = bottleneck_json(result.accounting.bottleneck);
  body["findings"] = texts_of(result.notes.findings);
  body["links"] = rows_json(busiest_link_table(result.accounting, kLinksListed));
  body["by_rank"] = rows_json(matrix_rank_table(result.ranks));
  return json_result("explain", body, result.notes);
}

}  // namespace

std::string write_matrix_simulation(const MatrixResult& result, Format format) {
  const auto text = [&] {
    return fmt::format("{}The last to end is rank {}; `collsim explain` says why. Engine: {}.\n{}",
                       matrix_headline(result), result.slowest_rank, name_of(result.row.engine),
                       assumption_lines(result.notes));
  };
  const auto json = [&] {
    ResultJson body = matrix_job_json(result);
    body["results"] = rows_json(matrix_row_table(result));
    return json_result("simulate", body, result.notes);
  };
  return write_report(format,
                      {.text = text, .json = json, .table = [&] { return matrix_row_table(result); }});
}

std::string write_matrix_explanation(const MatrixResult& result, Format format) {
  return write_report(format, {.text = [&] { return matrix_explanation_text(result); },
                               .json = [&] { return matrix_explanation_json(result); },
                               .table = [&] { return matrix_rank_table(result.ranks); }});
}

}  // namespace collsim::detail
