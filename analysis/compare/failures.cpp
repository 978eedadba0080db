#include "analysis/compare/failures.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

using HostNames = std::set<std::string>;

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

/// Finds hosts in file names such as "gpu07_gpu12.log". One that died in all its runs is in no device list,
/// so a name also counts if it differs from a known one only in its numbers.
class HostNameFinder {
 public:
  void learn(const std::string& host) {
    const std::string shape = shape_of_name(host);
    const bool has_letter = std::ranges::any_of(shape, is_word_letter);
    (has_letter ? shapes_ : names_).insert(has_letter ? shape : host);
  }

  [[nodiscard]] HostNames in_name_of(const std::string& file) const {
    const std::string name = std::filesystem::path(file).filename().string();
    HostNames found;
    for (std::size_t start = 0; start < name.size(); ++start) {
      if (start > 0 && is_word_letter(name[start - 1])) continue;
      for (std::size_t end = name.size(); end > start; --end) {
        if (end < name.size() && is_word_letter(name[end])) continue;
        const std::string part = name.substr(start, end - start);
        if (!names_.contains(part) && !shapes_.contains(shape_of_name(part))) continue;
        found.insert(part);
        start = end;
      }
    }
    return found;
  }

 private:
  HostNames shapes_;
  HostNames names_;
};

/// What the rest of a file says about a run without a device list.
struct FileClues {
  const LogTrouble* trouble = nullptr;
  const InfoLog* info = nullptr;
  std::set<std::vector<std::string>> listed;
  std::set<int> starts;

  /// Those between the run's start and the next one's.
  [[nodiscard]] std::vector<LoggedFailure> failures_from(int line) const {
    if (trouble == nullptr) return {};
    const auto next = starts.upper_bound(line);
    const auto from = [&](int first) {
      return std::ranges::lower_bound(trouble->failures, first, {}, &LoggedFailure::line);
    };
    return {from(line), next == starts.end() ? trouble->failures.end() : from(*next)};
  }
};

std::vector<std::string> hosts_of_dead_run(const ComparedRun& run, const FileClues& clues,
                                           const HostNameFinder& finder) {
  if (clues.trouble != nullptr && !clues.trouble->hosts.empty()) return clues.trouble->hosts;
  HostNames hosts = finder.in_name_of(run.file);
  if (clues.listed.size() == 1) hosts.insert(clues.listed.begin()->begin(), clues.listed.begin()->end());
  if (clues.listed.size() > 1) hosts.clear();
  if (clues.info != nullptr && clues.starts.size() == 1 && hosts.empty()) {
    for (const auto& [host, seen] : observe({clues.info, 1}).hosts) hosts.insert(host);
  }
  const std::vector<LoggedFailure> failures = clues.failures_from(run.line);
  for (const LoggedFailure& failure : failures) {
    if (!failure.host.empty()) hosts.insert(failure.host);
  }
  // A host that saw its peer go away, and no other, leaves the culprit unknown.
  if (hosts.size() == 1 && std::ranges::any_of(failures, &LoggedFailure::remote)) return {};
  return {hosts.begin(), hosts.end()};
}

struct FailureRecord {
  std::set<std::size_t> died;
  /// Those of `died` that no host accounts for yet.
  std::set<std::size_t> open;
  std::size_t survived = 0;
  bool saw_peer_go = false;

  [[nodiscard]] auto weight() const { return std::tuple(open.size(), survived == 0, !saw_peer_go); }
};
using FailureRecords = std::map<std::string, FailureRecord>;

FailureRecords failure_records(const JobLogs& logs, const std::vector<ComparedRun>& runs) {
  FailureRecords records;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    for (const std::string& host : runs[index].hosts) {
      FailureRecord& record = records[host];
      if (runs[index].died && !runs[index].refused) record.died.insert(index);
      if (!runs[index].died && runs[index].scenario && runs[index].scenario->nodes > 1) ++record.survived;
    }
  }
  for (const LogTrouble& trouble : logs.troubles) {
    for (const LoggedFailure& failure : trouble.failures) {
      if (failure.remote && records.contains(failure.host)) records.at(failure.host).saw_peer_go = true;
    }
  }
  std::erase_if(records, [](const auto& entry) { return entry.second.died.empty(); });
  for (auto& [host, record] : records) record.open = record.died;
  return records;
}

/// The greedy choice may have taken a host whose runs later ones all cover.
void drop_needless_hosts(std::vector<FailedHost>& failed, const FailureRecords& records) {
  std::map<std::size_t, int> covers;
  for (const FailedHost& each : failed) {
    for (const std::size_t run : records.at(each.host).died) ++covers[run];
  }
  std::erase_if(failed, [&](const FailedHost& each) {
    const std::set<std::size_t>& died = records.at(each.host).died;
    if (std::ranges::any_of(died, [&](std::size_t run) { return covers[run] == 1; })) return false;
    for (const std::size_t run : died) --covers[run];
    return true;
  });
}

}  // namespace

void note_failures(const Scenario& system, const JobLogs& logs, Comparison& result) {
  std::map<std::string, FileClues> files;
  HostNameFinder finder;
  for (const std::string& host : job_hosts(system)) finder.learn(host);
  for (const InfoLog& info : logs.info) files[info.file].info = &info;
  for (const LogTrouble& trouble : logs.troubles) files[trouble.file].trouble = &trouble;
  for (const ComparedRun& run : result.runs) {
    files[run.file].starts.insert(run.line);
    if (!run.hosts.empty()) files[run.file].listed.insert(run.hosts);
    for (const std::string& host : run.hosts) finder.learn(host);
  }
  // Where no log has its closing lines, they were cut off in pasting.
  const bool some_closed = std::ranges::count(logs.runs, false, &MeasuredRun::cut_short) > 0;
  for (std::size_t index = 0; index < logs.runs.size(); ++index) {
    const MeasuredRun& measured = logs.runs[index];
    ComparedRun& run = result.runs[index];
    const std::vector<LoggedFailure> failures = files[run.file].failures_from(run.line);
    run.refused = std::ranges::any_of(failures, &LoggedFailure::refused);
    run.died = measured.copies == 1 &&
               (measured.rows.empty() || (measured.cut_short && (!failures.empty() || some_closed)));
    const bool cut_early = measured.cut_short && run.ratio && !is_large_size(run.telling_row().size);
    if (run.verdict != Verdict::Healthy || !(run.died || cut_early)) continue;
    run.verdict = Verdict::Inconclusive;
    run.reason += ", but its output ends early";
  }
  for (const UnreadLog& log : logs.unread) {
    result.runs.push_back({.file = log.file, .died = true, .reason = log.error});
  }
  for (ComparedRun& run : result.runs) {
    if (run.died && run.hosts.empty()) run.hosts = hosts_of_dead_run(run, files[run.file], finder);
  }
}

std::vector<FailedHost> find_failed_hosts(const JobLogs& logs, const std::vector<ComparedRun>& runs) {
  FailureRecords records = failure_records(logs, runs);
  std::vector<FailedHost> failed;
  while (!records.empty()) {
    const auto worst =
        std::ranges::max_element(records, {}, [](auto& entry) { return entry.second.weight(); });
    const FailureRecord chosen = worst->second;
    if (chosen.open.empty()) break;
    std::vector<std::string> equals;
    for (auto& [host, record] : records) {
      if (record.open == chosen.open && record.weight() == chosen.weight()) equals.push_back(host);
      std::erase_if(record.open, [&](std::size_t run) { return chosen.open.contains(run); });
    }
    if (equals.size() <= 2)
      failed.push_back({equals[0], chosen.died.size(), equals.size() == 2 ? equals[1] : ""});
  }
  drop_needless_hosts(failed, records);
  std::ranges::sort(failed, natural_less, &FailedHost::host);
  return failed;
}

}  // namespace collsim::detail
