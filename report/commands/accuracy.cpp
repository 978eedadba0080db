#include "report/commands/accuracy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

/// The points of the observations from `first` up to `end`.
Table point_table(const std::vector<Observation>& observations, std::size_t first, std::size_t end,
                  const std::vector<NamedScore>& scores) {
  struct Line {
    std::size_t observation, row;
  };
  std::vector<Line> lines;
  for (std::size_t i = first; i < end; ++i) {
    for (std::size_t k = 0; k < observations[i].points.size(); ++k) lines.push_back({i, k});
  }
  const auto point = [&](Line line) { return observations[line.observation].points[line.row]; };
  TableBuilder table(lines);
  table.add(ColumnKey::csv("name"), [&](Line line) { return observations[line.observation].name; })
      .add(ColumnKey::csv("site"), [&](Line line) { return observations[line.observation].site; })
      .add({"bytes"}, [&](Line line) { return point(line).size; })
      .add({"measured", "us"}, [&](Line line) { return point(line).measured; })
      .add(ColumnKey::json("blocks"),
           [&](Line line) { return point(line).blocks > 0 ? Cell(point(line).blocks) : Cell::LeftOut(); });
  for (const NamedScore& named : scores) {
    const auto interval = [&score = *named.score](Line line) {
      const Interval ends =
          score.intervals.empty() ? Interval() : score.intervals[line.observation][line.row];
      return ends.upper > Duration() ? std::optional(time_range(ends)) : std::nullopt;
    };
    table
        .add({named.key, "us"},
             [&](Line line) {
               const auto time = named.score->times[line.observation][line.row];
               return time ? Cell(time->us()) : Cell::LeftOut();
             })
        .add(ColumnKey::csv("interval", "us"), interval)
        .add(ColumnKey::json(named.key + "_interval", "us"),
             [&](Line line) { return interval(line) ? Cell(interval(line)) : Cell::LeftOut(); });
  }
  return table.finish();
}

ResultJson observation_error_json(const Score& score, std::size_t observation) {
  ResultJson json = {{"all", rounded(score.errors[observation])}};
  for (std::size_t band = 0; band < kSizeBands.size(); ++band) {
    const auto error = score.band_errors[observation].at(band);
    if (error) json[std::string(kSizeBands.at(band).name)] = rounded(*error);
  }
  return json;
}

std::string worst_curves_text(const std::vector<Observation>& observations, const Score& score, int count) {
  std::string text;
  for (std::size_t band = 0; band < kSizeBands.size(); ++band) {
    std::vector<std::pair<double, std::string>> curves;
    for (std::size_t i = 0; i < observations.size(); ++i) {
      if (const auto error = score.band_errors[i].at(band)) curves.emplace_back(*error, observations[i].name);
    }
    std::sort(curves.rbegin(), curves.rend());
    curves.resize(std::min(curves.size(), static_cast<std::size_t>(count)));
    if (!curves.empty()) text += fmt::format("\nWorst at {} sizes:\n", kSizeBands.at(band).name);
    for (const auto& [error, name] : curves)
      text += fmt::format("{:>8}  {}\n", error_percent(error), printable(name));
  }
  return text;
}

std::string errors_text(std::string_view title, Observation::Kind kind,
                        const std::vector<Observation>& observations, const Score& score) {
  std::string text;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    if (observations[i].kind != kind) continue;
    text += fmt::format("{:>8}  {}\n", error_percent(score.errors[i]), printable(observations[i].name));
  }
  return text.empty() ? text : fmt::format("\n{}:\n{}", title, text);
}

std::vector<NamedScore> accuracy_scores(const Score& predicted, const Score& nccl) {
  return {{"predicted", "collsim", &predicted}, {"nccl_estimate", "NCCL's own estimate", &nccl}};
}

std::string accuracy_text(const std::vector<Observation>& observations, const Score& predicted, int worst) {
  const Score nccl = score_nccl_estimates(observations);
  return fmt::format("Measurements: {}. Sites: {}. Mean error: {}.\n\n", observations.size(),
                     sites_of(observations).size(), error_percent(predicted.mean)) +
         bands_table(accuracy_scores(predicted, nccl)) + worst_curves_text(observations, predicted, worst) +
         errors_text("Link tests", Observation::Kind::Link, observations, predicted) +
         errors_text("Training steps", Observation::Kind::Step, observations, predicted);
}

std::string accuracy_json(const std::vector<Observation>& observations, const Score& predicted,
                          const Notes& notes) {
  const Score nccl = score_nccl_estimates(observations);
  ResultJson targets;
  for (const SizeBand& band : kSizeBands) {
    targets[std::string(band.name)] = {{"median", band.median_target}, {"p90", band.tail_target}};
  }
  return json_result("accuracy",
                     {{"bands", bands_json(predicted.bands)},
                      {"nccl_estimate_bands", bands_json(nccl.bands)},
                      {"targets", targets},
                      {"measurements", observations_json(observations, accuracy_scores(predicted, nccl))}},
                     notes);
}

std::string band_error_text(const BandError& band) {
  if (band.curves == 0) return "-";
  return fmt::format("{} / {} ({})", error_percent(band.median), error_percent(band.p90), band.curves);
}

std::string coverage_text(const NamedScore& named) {
  std::vector<std::string> parts;
  for (std::size_t band = 0; band < kSizeBands.size(); ++band) {
    if (const auto& coverage = named.score->bands.at(band).coverage) {
      parts.push_back(fmt::format("{:.0f}% of {} sizes ({:.2f})", 100 * coverage->inside,
                                  kSizeBands.at(band).name, coverage->width));
    }
  }
  if (parts.empty()) return "";
  return fmt::format("Inside the 80% interval, with its upper over lower ({}): {}.\n", named.label,
                     join(parts));
}

bool has_curves(const BandErrors& bands) {
  return std::any_of(bands.begin(), bands.end(), [](const BandError& band) { return band.curves > 0; });
}

}  // namespace

std::string error_percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string bands_table(const std::vector<NamedScore>& scores) {
  if (!has_curves(scores.front().score->bands)) return "";
  std::vector<NamedScore> shown = scores;
  std::erase_if(shown, [](const NamedScore& each) { return !has_curves(each.score->bands); });
  const Table table = TableBuilder(shown)
                          .add(Heading::left("median / p90 error"), &NamedScore::label)
                          .add(Heading::right("up to 256 KiB"),
                               [](const NamedScore& each) { return band_error_text(each.score->bands[0]); })
                          .add(Heading::right("middle"),
                               [](const NamedScore& each) { return band_error_text(each.score->bands[1]); })
                          .add(Heading::right("from 128 MiB"),
                               [](const NamedScore& each) { return band_error_text(each.score->bands[2]); })
                          .finish();
  std::string text = aligned_text(table) + "In brackets: the number of curves.\n";
  for (const NamedScore& named : shown) text += coverage_text(named);
  return text;
}

ResultJson bands_json(const BandErrors& bands) {
  ResultJson json = ResultJson::object();
  for (std::size_t i = 0; i < bands.size(); ++i) {
    const BandError& band = bands.at(i);
    if (band.curves == 0) continue;
    ResultJson& figures = json[std::string(kSizeBands.at(i).name)];
    figures = {{"curves", band.curves},
               {"median", rounded(band.median)},
               {"p90", rounded(band.p90)},
               {"mean", rounded(band.mean)}};
    if (band.coverage)
      figures.update({{"inside", rounded(band.coverage->inside)}, {"width", rounded(band.coverage->width)}});
  }
  return json;
}

ResultJson observations_json(const std::vector<Observation>& observations,
                             const std::vector<NamedScore>& scores) {
  constexpr std::array<std::string_view, 3> kKindNames = {"curve", "link", "step"};
  ResultJson list = ResultJson::array();
  for (std::size_t i = 0; i < observations.size(); ++i) {
    const Observation& each = observations[i];
    ResultJson json = {{"name", each.name},
                       {"kind", kKindNames.at(static_cast<std::size_t>(each.kind))},
                       {"site", each.site},
                       {"source", each.source}};
    if (each.kind == Observation::Kind::Curve) json["pcie_server"] = each.pcie_server;
    for (const auto& named : scores) {
      const auto& times = named.score->times[i];
      if (std::none_of(times.begin(), times.end(), [](const auto& time) { return time.has_value(); }))
        continue;
      json["error"][named.key] = observation_error_json(*named.score, i);
    }
    json["rows"] = rows_json(point_table(observations, i, i + 1, scores));
    list.push_back(std::move(json));
  }
  return list;
}

std::string write_accuracy(const std::vector<Observation>& observations, const Score& predicted, int worst,
                           const Notes& notes, Format format) {
  return write_report(
      format,
      {.text = [&] { return accuracy_text(observations, predicted, worst); },
       .json = [&] { return accuracy_json(observations, predicted, notes); },
       .table =
           [&] {
             return point_table(observations, 0, observations.size(), {{"predicted", "", &predicted}});
           }});
}

std::string write_accuracy_baseline(const BandErrors& bands) {
  return ResultJson{{"version", 1}, {"bands", bands_json(bands)}}.dump(2) + "\n";
}

}  // namespace collsim::detail
