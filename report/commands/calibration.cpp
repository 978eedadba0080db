#include "report/commands/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "calib/fit/feeling_sites.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/parts/catalogue.hpp"
#include "report/commands/accuracy.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

/// The table lists the measurements one by one up to this many.
constexpr std::size_t kMostListedMeasurements = 40;

std::string fit_status_name(FitStatus status) {
  constexpr std::array<std::string_view, 6> kNames = {"fitted", "undetermined", "unused",
                                                      "fixed",  "confirmed",    "one-site"};
  return std::string(kNames.at(static_cast<std::size_t>(status)));
}

std::vector<NamedScore> calibration_scores(const Calibration& calibration) {
  std::vector<NamedScore> scores = {{"before", "before", &calibration.before},
                                    {"after", "after", &calibration.after}};
  if (calibration.held_out) scores.push_back({"held_out", "site left out", &*calibration.held_out});
  return scores;
}

/// With those that only the figures by band have.
std::vector<NamedScore> summary_scores(const Calibration& calibration) {
  std::vector<NamedScore> scores = calibration_scores(calibration);
  if (calibration.held_out_on_pcie)
    scores.push_back({"held_out_on_pcie", "PCIe server left out", &*calibration.held_out_on_pcie});
  return scores;
}

Table fit_table(const std::vector<CalibratedParameter>& rows) {
  return TableBuilder(rows)
      .add({"name"}, Heading::left("parameter"),
           [](const CalibratedParameter& row) { return row.parameter.name; })
      .add({"unit"}, [](const CalibratedParameter& row) { return row.parameter.unit; })
      .add({"status"}, [](const CalibratedParameter& row) { return fit_status_name(row.status); })
      .add({"old"}, Heading::right("old", "{:.4g}"), &CalibratedParameter::old_value)
      .add({"new"}, Heading::right("new", "{:.4g}"),
           [](const CalibratedParameter& row) { return row.parameter.value; })
      .add({"uncertainty"}, Heading::right("uncertainty", "+/- {:.2g}"), &CalibratedParameter::uncertainty)
      .add(Heading::left("unit"), [](const CalibratedParameter& row) { return row.parameter.unit; })
      .add({"sites"}, &CalibratedParameter::sites)
      .finish();
}

std::string fitted_parameters_text(const Calibration& calibration) {
  const auto with_status = [&](FitStatus status) {
    std::vector<CalibratedParameter> rows = calibration.table;
    std::erase_if(rows, [&](const CalibratedParameter& row) { return row.status != status; });
    return rows;
  };
  const auto fitted = with_status(FitStatus::Fitted);
  std::string text =
      fitted.empty() ? "These measurements move no parameter.\n" : aligned_text(fit_table(fitted));
  for (const auto& [status, reason] :
       {std::pair{FitStatus::Confirmed, "the data agree with them"},
        {FitStatus::Undetermined, "the data cannot determine them"},
        {FitStatus::OneSite, "they apply to all hardware and one site feels them"}}) {
    const auto rows = with_status(status);
    if (!rows.empty()) text += fmt::format("\nLeft alone, since {}:\n", reason);
    for (const CalibratedParameter& row : rows) text += "  " + row.parameter.name + "\n";
  }
  return text + fmt::format("\nLeft alone, since nothing measured depends on them: {} parameters.\n",
                            with_status(FitStatus::Unused).size());
}

std::string calibration_errors_text(const Calibration& calibration) {
  const auto scores = calibration_scores(calibration);
  const auto& observations = calibration.evidence.observations;
  // Indices of observations; the one past their end stands for all.
  const std::size_t all = observations.size();
  std::vector<std::size_t> lines;
  for (std::size_t i = all <= kMostListedMeasurements ? 0 : all; i <= all; ++i) lines.push_back(i);
  TableBuilder table(lines);
  table.add(Heading::left("mean error"),
            [&](std::size_t i) { return i == all ? fmt::format("all ({})", all) : observations[i].name; });
  for (const NamedScore& named : scores) {
    table.add(Heading::right(named.label), [&](std::size_t i) {
      return error_percent(i == all ? named.score->mean : named.score->errors[i]);
    });
  }
  const std::string bands = bands_table(summary_scores(calibration));
  return aligned_text(table.finish()) + (bands.empty() ? "" : "\n" + bands);
}

Table made_worse_table(const Calibration& calibration) {
  return TableBuilder(calibration.made_worse)
      .add({"name"}, Heading::left("made worse"),
           [&](const Worsening& each) { return calibration.evidence.observations[each.observation].name; })
      .add({"band"}, Heading::left("sizes"),
           [](const Worsening& each) { return each.band ? kSizeBands.at(*each.band).name : "all"; })
      .add({"before"}, Heading::right("before", "{:.1f}%"), &Worsening::before)
      .add({"after"}, Heading::right("after", "{:.1f}%"), &Worsening::after)
      .finish();
}

ResultJson narrowed_paths_json(const Parameters& parameters) {
  ResultJson json = ResultJson::object();
  for (const auto& [path, share] : parameters.narrowed_paths()) json[path] = rounded(share);
  return json;
}

std::string narrowed_paths_text(const Parameters& parameters) {
  std::vector<std::string> paths;
  for (const auto& [path, share] : parameters.narrowed_paths()) {
    if (share < 1) paths.push_back(fmt::format("{} to {:.0f}%", path, 100 * share));
  }
  return paths.empty()
             ? "\nThe profile narrows no interval. That takes different tests of NCCL which predict each "
               "other.\n"
             : fmt::format("\nThe profile narrows the intervals' spread on {}.\n", printable(join(paths)));
}

/// As in data/error-model.json.
ResultJson error_model_json(const ErrorModel& model) {
  ResultJson spreads;
  for (std::size_t source = 0; source < kErrorSources.size(); ++source)
    spreads[std::string(kErrorSources.at(source).name)] = rounded(model.spreads.at(source));
  return {{"spreads", spreads},
          {"unmeasured", rounded(model.unmeasured)},
          {"below", rounded(model.below)},
          {"above", rounded(model.above)},
          {"shared_if_alike", model.shared_if_alike},
          {"shared_otherwise", model.shared_otherwise},
          {"sites", model.sites}};
}

ResultJson calibration_error_json(const Calibration& calibration) {
  ResultJson json;
  for (const auto& named : summary_scores(calibration)) {
    json[named.key] = {{"mean", rounded(named.score->mean)}, {"bands", bands_json(named.score->bands)}};
  }
  return json;
}

std::string calibration_json(const Calibration& calibration) {
  ResultJson body = {
      {"parameters", rows_json(fit_table(calibration.table))},
      {"error", calibration_error_json(calibration)},
      {"rounds", calibration.rounds},
      {"measurements", observations_json(calibration.evidence.observations, calibration_scores(calibration))},
      {"made_worse", rows_json(made_worse_table(calibration))},
      {"narrows", narrowed_paths_json(calibration.parameters)}};
  if (calibration.error_model) body["error_model"] = error_model_json(*calibration.error_model);
  return json_result("calibrate", body, calibration.notes);
}

std::string calibration_text(const Calibration& calibration) {
  // A large set of curves assumes too much to list; the JSON has it all.
  const bool few = calibration.evidence.observations.size() <= kMostListedMeasurements;
  return fitted_parameters_text(calibration) + "\n" + calibration_errors_text(calibration) +
         (calibration.made_worse.empty() ? "" : "\n" + aligned_text(made_worse_table(calibration))) +
         narrowed_paths_text(calibration.parameters) + (few ? assumption_lines(calibration.notes) : "");
}

ResultJson measured_machine_json(const MeasuredMachine& machine) {
  ResultJson json = {{"tool", machine.tool}};
  if (!machine.gpu.empty()) json["gpu"] = machine.gpu;
  if (!machine.driver.empty()) json["driver"] = machine.driver;
  if (!machine.date.empty()) json["date"] = machine.date;
  return json;
}

std::string feeling_sites_text(const Parameter& parameter) {
  const auto sites = built_in_feeling_sites(parameter.name);
  return sites.size() == 1 ? sites.front() : std::to_string(sites.size());
}

}  // namespace

std::string write_calibration(const Calibration& calibration, Format format) {
  return write_report(format, {.text = [&] { return calibration_text(calibration); },
                               .json = [&] { return calibration_json(calibration); },
                               .table = [&] { return fit_table(calibration.table); }});
}

std::string write_profile(const Calibration& calibration) {
  ResultJson profile = {{"version", 1}};
  for (const auto& machine : calibration.evidence.machines)
    profile["measured_on"].push_back(measured_machine_json(machine));
  const auto gpus = mapped(calibration.evidence.machines, &MeasuredMachine::gpu);
  profile["fitted_from"] = calibration.evidence.files;
  profile["error"] = calibration_error_json(calibration);
  profile["parameters"] = ResultJson::object();
  const Parameters built_in;
  for (const auto& [parameter, old_value, uncertainty, status, sites] : calibration.table) {
    if (status != FitStatus::Fitted && parameter.value == built_in.value(parameter.name)) continue;
    ResultJson& entry = profile["parameters"][parameter.name];
    const double scale = profile_scale(parameter.name, gpus);
    entry = {{"value", std::min(rounded(parameter.value * scale), parameter.maximum)},
             {"unit", parameter.unit}};
    if (status == FitStatus::Fitted) entry["uncertainty"] = rounded(uncertainty * scale);
  }
  profile["narrows"] = narrowed_paths_json(calibration.parameters);
  return profile.dump(2, ' ', false, ResultJson::error_handler_t::replace) + "\n";
}

std::string write_parameters(const Parameters& parameters, const Notes& notes, Format format) {
  const std::vector<Parameter> all = parameters.all();
  Table table = TableBuilder(all)
                    .add({"name"}, Heading::left("parameter"), &Parameter::name)
                    .add({"value"}, Heading::right("value", "{:.4g}"), &Parameter::value)
                    .add({"unit"}, Heading::left("unit"), &Parameter::unit)
                    .add(Heading::left("sites"), &feeling_sites_text)
                    .add({"meaning"}, Heading::left("meaning"), &Parameter::meaning)
                    .add({"source"}, &Parameter::source)
                    .add({"prior"}, &Parameter::prior)
                    .add({"spread"}, &Parameter::spread)
                    .add({"sites"}, [](const Parameter& each) { return built_in_feeling_sites(each.name); })
                    .finish();
  return write_report(format,
                      {.text = [&] { return aligned_text(table); },
                       .json =
                           [&] {
                             return json_result("parameters", {{"parameters", rows_json(table)}}, notes);
                           },
                       .table = [&] { return table; }});
}

}  // namespace collsim::detail
