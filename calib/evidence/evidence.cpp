#include "calib/evidence/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "calib/evidence/curve_observation.hpp"
#include "calib/evidence/link_observations.hpp"
#include "calib/evidence/step_observations.hpp"
#include "core/files.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "core/unread_formats.hpp"
#include "input/link_tools/probe_curves.hpp"
#include "input/link_tools/rdma_memory.hpp"
#include "input/text/output_prefix.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kEvidenceFormats =
    "expected samples of collsim-probe, measured curves or steps, or the output of nccl-tests, ib_write_bw, "
    "nvbandwidth or p2pBandwidthLatencyTest (as text)";

std::vector<std::filesystem::path> evidence_in_folder(const std::filesystem::path& folder) {
  const std::set<std::string> extensions = {".json", ".log", ".out", ".txt"};
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && extensions.contains(to_lower(entry.path().extension().string()))) files.push_back(entry);
  }
  if (error) throw Error(folder.string(), error.message());
  if (files.empty()) throw Error(folder.string(), "the folder holds no .json, .log, .out or .txt file");
  std::sort(files.begin(), files.end());
  return files;
}

/// Text pasted from a page has no-break spaces, and runs of blanks where the tool printed one.
std::string with_single_blanks(std::string text) {
  replace_no_break_spaces(text);
  std::ranges::replace(text, '\t', ' ');
  text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
             text.end());
  return text;
}

class EvidenceReader {
 public:
  EvidenceReader(const std::optional<Scenario>& system, const Options& options)
      : system_(system), options_(options) {}

  void read(const EvidenceFile& file) {
    evidence_.files.push_back(file.name);
    const std::string_view start = trim(file.text);
    const bool json = start.starts_with('{') || start.starts_with("//") || start.starts_with("/*");
    if (json ? read_json(file) : read_text(file)) return;
    refuse_unread_format(file.text, file.name);
    throw Error(file.name, std::string(kEvidenceFormats));
  }

  Evidence finish() {
    set_aside_slow_memory(rdma_files_);
    for (const auto& [name, samples] : rdma_files_) add_links(samples, {.name = name});
    std::vector<Observation> observed(curves_.size());
    std::vector<Notes> notes(curves_.size());
    parallel_for(curves_.size(), options_.threads,
                 [&](std::size_t i) { observed[i] = observe_curve(curves_[i], options_, notes[i]); });
    merge_curve_notes(notes);
    evidence_.observations.insert(evidence_.observations.end(), observed.begin(), observed.end());
    if (!passed_over_.empty()) {
      evidence_.notes.warn("curves-unused", "curves with another grade than \"scored\" are not used: " +
                                                in_words(passed_over_, 2));
    }
    if (evidence_.observations.empty()) {
      throw Error("nothing in these files can be used: " + join(texts_of(evidence_.notes.warnings), "; "));
    }
    return std::move(evidence_);
  }

 private:
  /// Among several curves, a warning says which one raised it first.
  void merge_curve_notes(const std::vector<Notes>& notes) {
    std::set<std::string> raised;
    for (std::size_t i = 0; i < notes.size(); ++i) {
      for (const Note& note : notes[i].assumptions) evidence_.notes.add(note);
      for (const auto& [kind, code, text, minor] : notes[i].warnings) {
        if (!raised.insert(text).second) continue;
        evidence_.notes.warn(code, notes.size() == 1 ? text : curves_[i].id + ": " + text);
      }
    }
  }

  bool read_json(const EvidenceFile& file) {
    const JsonValue root = JsonValue::parse(file.text, file.name);
    const auto folder = std::filesystem::path(file.name).parent_path();
    if (root.find("series")) {
      add_links(read_probe_samples(root), file);
      add_probed_curves(root, file);
    } else if (root.find("rows") || root.find("curves")) {
      for (auto& curve : read_curves(root, folder, passed_over_)) curves_.push_back(std::move(curve));
    } else if (root.find("cases")) {
      for (auto& step : observe_steps(root, folder, options_, evidence_.notes))
        evidence_.observations.push_back(std::move(step));
    } else if (looks_like_nccl_log(file.text)) {
      add_runs(file);
    } else {
      return false;
    }
    return true;
  }

  /// One file may hold the output of several tools.
  bool read_text(const EvidenceFile& file) {
    const std::string text = with_single_blanks(file.text);
    const bool perftest = is_perftest_output(text);
    const bool nvbandwidth = is_nvbandwidth_output(text);
    const bool p2p = is_p2p_bandwidth_test_output(text);
    const bool nccl = looks_like_nccl_log(file.text);
    if (perftest) rdma_files_[file.name] = read_ib_write_bw(text, file.name);
    if (nvbandwidth) add_links(read_nvbandwidth(text, file.name), file);
    if (p2p) add_links(read_p2p_bandwidth_test(text, file.name), file);
    if (nccl) add_runs(file);
    return perftest || nvbandwidth || p2p || nccl;
  }

  void add_links(const LinkSamples& samples, const EvidenceFile& file) {
    evidence_.notes.merge(samples.notes);
    evidence_.machines.push_back(
        {samples.tool, samples.gpus.empty() ? "" : samples.gpus.front().name, samples.driver, samples.date});
    for (auto& each : observe_links(samples, file.name, system_, evidence_.notes)) {
      evidence_.observations.push_back(std::move(each));
    }
  }

  /// The user did not choose these runs, so one that cannot be simulated must not cost the others.
  void add_probed_curves(const JsonValue& samples, const EvidenceFile& file) {
    std::map<std::string, std::vector<std::string>> refused;
    for (auto& curve : read_probe_curves(samples, system_, evidence_.notes)) {
      try {
        const Simulator trial(curve.scenario,
                              {.engine = Engine::Fast, .search_cache = options_.search_cache});
        static_cast<void>(trial.run({curve.scenario.job.collective, curve.rows.back().size}));
        curves_.push_back(std::move(curve));
      } catch (const Error& reason) {
        refused[reason.what()].push_back(curve.id);
      }
    }
    for (const auto& [reason, ids] : refused) {
      evidence_.notes.warn(
          "samples-unused",
          fmt::format("{}: NCCL's {}{} cannot be simulated on this system, and is not used: {}", file.name,
                      ids.front(), ids.size() > 1 ? fmt::format(" (and {} more)", ids.size() - 1) : "",
                      reason));
    }
  }

  void add_runs(const EvidenceFile& file) {
    if (!system_) {
      throw Error(file.name,
                  "a log does not say how the machine is wired; name that first, as in "
                  "`collsim calibrate dgx-h100 --from LOG`");
    }
    for (const MeasuredRun& run : parse_nccl_log(file.text, file.name)) {
      if (run.copies > 1) {
        evidence_.notes.warn("run-unused",
                             run.place() + ": not used, for nccl-tests was built without MPI=1");
        continue;
      }
      const bool sized = std::any_of(run.rows.begin(), run.rows.end(),
                                     [](const MeasuredRow& row) { return row.size > Bytes(0); });
      if (!sized || run.wrong_values) {
        evidence_.notes.warn("run-unused",
                             run.place() + (sized ? ": not used, for nccl-tests found wrong values"
                                                  : ": not used, for the run has no rows"));
        continue;
      }
      curves_.push_back({.id = run.place(),
                         .site = std::string(kLocalSite),
                         .source = file.name,
                         .scenario = scenario_for_run(run, *system_, evidence_.notes),
                         .rows = run.rows});
    }
  }

  const std::optional<Scenario>& system_;
  const Options& options_;
  std::vector<MeasuredCurve> curves_;
  /// What ib_write_bw printed, by file. Its runs are judged against each other.
  std::map<std::string, LinkSamples> rdma_files_;
  std::vector<std::string> passed_over_;
  Evidence evidence_;
};

}  // namespace

std::vector<EvidenceFile> read_evidence_files(const std::vector<std::string>& paths) {
  std::vector<EvidenceFile> files;
  std::set<std::filesystem::path> seen;
  for (const std::filesystem::path path : paths) {
    std::error_code ignored;
    for (const auto& file : is_directory(path, ignored) ? evidence_in_folder(path) : std::vector{path}) {
      std::string text = read_text_file(file);
      // A file that is named twice must not count twice.
      if (seen.insert(absolute(file).lexically_normal()).second)
        files.push_back({file.string(), std::move(text)});
    }
  }
  return files;
}

Evidence gather_evidence(const std::vector<EvidenceFile>& files, const std::optional<Scenario>& system,
                         const Options& options) {
  EvidenceReader reader(system, options);
  for (const auto& file : files) reader.read(file);
  return reader.finish();
}

}  // namespace collsim::detail
