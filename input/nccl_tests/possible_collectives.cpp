// Works out the collective and the rank count from the columns, for logs that name neither.
#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "input/nccl_tests/logged_test.hpp"

namespace collsim::detail::logs {
namespace {

/// The number of parts that the size column sums: the ranks, or 1. Absent if every size is 0.
std::optional<std::int64_t> parts_of_size(const LoggedRow& row) {
  const auto elements = row.size / element_size(row.type).value_or(Bytes(1));
  if (row.count <= 0 || elements < row.count) return std::nullopt;
  return elements / row.count;
}

bool prints_these_columns(Collective collective, const LoggedTest& test, const LoggedRow& row) {
  using enum Collective;
  const bool rooted =
      collective == Broadcast || collective == Reduce || collective == Gather || collective == Scatter;
  if (rooted != (row.root.value_or(-1) >= 0)) return false;

  const bool reduces = collective == AllReduce || collective == Reduce || collective == ReduceScatter;
  const bool shows_operation = !row.redop.empty() && row.redop != "none";
  // Since all programs share one layout, which has a root column, sendrecv shows "sum" too.
  if (shows_operation != (reduces || (collective == SendRecv && row.root))) return false;
  if (!row.root && !reduces && test.has_redop_column && *test.has_redop_column != (collective == AllToAll)) {
    return false;
  }
  const bool skips_in_place_check = collective == AllToAll || collective == SendRecv;
  if (row.checked && row.checked_in_place && *row.checked_in_place == skips_in_place_check) return false;

  const auto parts = parts_of_size(row);
  return !parts || (*parts > 1) == has_part_per_rank(collective);
}

/// The rank counts whose busbw factor the two rounded rates allow.
std::optional<PossibleCollective> ranks_from_factor(Collective collective, const LoggedRow& row) {
  PossibleCollective result{collective};
  if (const auto parts = parts_of_size(row);
      has_part_per_rank(collective) && parts > 1 && parts <= kMaxGpus) {
    result.fewest_ranks = result.most_ranks = static_cast<int>(*parts);
    return result;
  }
  if (!row.busbw || row.algbw <= row.rounding || has_part_per_rank(collective)) return result;
  const double low = (*row.busbw - row.rounding) / (row.algbw + row.rounding);
  const double high = (*row.busbw + row.rounding) / (row.algbw - row.rounding);
  if (collective != Collective::AllReduce)
    return low <= 1 && high >= 1 ? std::optional(result) : std::nullopt;

  // The factor is 2(n - 1) / n.
  const auto ranks_at = [](double factor) {
    return factor < 2 ? std::min<double>(2 / (2 - factor), kMaxGpus) : kMaxGpus;
  };
  result.fewest_ranks = static_cast<int>(std::ceil(ranks_at(low)));
  if (high < 2) result.most_ranks = static_cast<int>(std::floor(ranks_at(high)));
  return result.fewest_ranks <= result.most_ranks ? std::optional(result) : std::nullopt;
}

std::optional<Collective> collective_of_program(const std::string& program) {
  try {
    const Collective collective = parse_collective(program);
    return moves_tokens(collective) ? std::nullopt : std::optional(collective);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<PossibleCollective> possible_collectives(const LoggedTest& test,
                                                     const std::vector<LoggedRow>& rows) {
  // The fastest whole row has the most digits.
  const LoggedRow& row = *std::ranges::max_element(rows, {}, [](const LoggedRow& each) {
    return std::tuple(each.busbw.has_value(), each.algbw, each.size);
  });
  if (!test.run.program.empty()) {
    const auto named = collective_of_program(test.run.program);
    if (!named) return {};
    return {ranks_from_factor(*named, row).value_or(PossibleCollective{*named})};
  }
  std::vector<PossibleCollective> possible;
  for (std::size_t index = 0; index < kCollectiveNames.size(); ++index) {
    const auto collective = static_cast<Collective>(index);
    if (!prints_these_columns(collective, test, row)) continue;
    if (const auto fit = ranks_from_factor(collective, row)) possible.push_back(*fit);
  }
  return possible;
}

}  // namespace collsim::detail::logs
