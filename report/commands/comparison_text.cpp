// `compare` for a terminal. The summary comes last, and its length does not grow with the campaign.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "report/commands/comparison.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

/// Beyond these, there is a line for each test instead of the runs' rows.
constexpr std::size_t kMostRunsInFull = 6;
constexpr std::size_t kMostRowsInFull = 40;

std::string observed_text(const Observations& observed) {
  const Observed& seen = observed.job;
  std::vector<std::string> facts;
  if (seen.nccl) facts.push_back("NCCL " + *seen.nccl);
  if (seen.ranks) facts.push_back(fmt::format("{} ranks", *seen.ranks));
  if (seen.network) facts.push_back("network " + printable(*seen.network));
  if (const auto gdr = seen.gdr()) facts.push_back(fmt::format("GPUDirect RDMA: {}", *gdr));
  if (seen.coll_channels) facts.push_back(fmt::format("{} channels", *seen.coll_channels));
  return facts.empty() || !observed.has_info_lines ? "" : fmt::format("Observed: {}\n", join(facts));
}

std::string compared_rows_text(const ComparedRun& run) {
  const Table table = compared_row_table(pointers_to(run.rows));
  return fmt::format("{}\n{}  {}: {}\n\n", printable(run_title(run)),
                     run.rows.empty() ? "" : aligned_text(table, "  "), name_of(run.verdict),
                     printable(run.reason));
}

std::string runs_text(const Comparison& comparison) {
  constexpr std::size_t kMostTestsListed = 8;
  const std::vector<ComparedRun>& runs = comparison.runs;
  std::size_t rows = 0;
  for (const ComparedRun& run : runs) rows += run.rows.size();
  std::string text;
  if (runs.size() <= 1 || (runs.size() <= kMostRunsInFull && rows <= kMostRowsInFull)) {
    for (const ComparedRun& run : runs) text += compared_rows_text(run);
    return text;
  }
  return aligned_text(test_table(comparison, kMostTestsListed)) +
         fmt::format("({}--format csv lists every run, and --report draws them)\n\n",
                     comparison.peer_sets.size() > kMostTestsListed ? "the worst tests; " : "");
}

/// The likeliest few for one subject, or fewer for each of several.
std::string causes_text(const std::vector<Cause>& causes) {
  constexpr std::size_t kMostCausesListed = 4;
  std::set<std::string_view> subjects;
  for (const Cause& cause : causes) subjects.insert(cause.subject);
  std::string text;
  std::size_t listed = 0;
  for (std::size_t at = 0, rank = 0; at < causes.size() && listed < kMostCausesListed; ++at) {
    const Cause& cause = causes[at];
    rank = at > 0 && cause.subject == causes[at - 1].subject ? rank + 1 : 0;
    if (rank > 0 && (rank + 1) * subjects.size() > kMostCausesListed) continue;
    if (rank == 0)
      text += wrapped(subjects.size() > 1 ? "Causes for " + cause.subject + ":" : "Causes, likeliest first:");
    const std::string twins = twin_numbers(cause);
    text += wrapped(fmt::format("{}. {} ({:.0f}%{})", at + 1, cause.cause, 100 * cause.likelihood,
                                twins.empty() ? "" : "; cannot be told from " + twins),
                    "  ");
    text += wrapped("To confirm, " + cause.confirm, "     ");
    ++listed;
  }
  if (listed < causes.size())
    text += fmt::format("({} more causes in --format json and --report)\n", causes.size() - listed);
  return text.empty() ? "" : '\n' + text;
}

std::string names_line(const std::string& label, std::vector<std::string> hosts) {
  constexpr std::size_t kMostHostsListed = 24;
  if (hosts.empty()) return "";
  const std::size_t count = hosts.size();
  hosts.resize(std::min(count, kMostHostsListed));
  return wrapped(label + join(hosts) +
                 (count > hosts.size() ? fmt::format(" and {} more", count - hosts.size()) : ""));
}

}  // namespace

Table test_table(const Comparison& comparison, std::size_t most) {
  const std::vector<ComparedRun>& runs = comparison.runs;
  const auto degraded = [&](const PeerSet& peers) {
    return std::ranges::count_if(peers.runs,
                                 [&](auto index) { return runs[index].verdict == Verdict::Degraded; });
  };
  const auto rate = [&](double share) {
    return [&runs, share](const PeerSet& peers) {
      const auto busbw = [&](std::size_t index) { return runs[index].telling_row().measured_busbw.gbytes(); };
      return quantile_of(mapped(peers.runs, busbw), share);
    };
  };
  std::vector<PeerSet> tests = comparison.peer_sets;
  std::ranges::stable_sort(tests, {}, [&](const PeerSet& peers) { return degraded(peers) == 0; });
  tests.resize(std::min(tests.size(), most));
  return TableBuilder(tests)
      .add(Heading::left("test"), [&](const PeerSet& peers) { return test_title(runs[peers.runs.front()]); })
      .add(Heading::right("runs"), [](const PeerSet& peers) { return peers.runs.size(); })
      .add(Heading::right("degraded"), degraded)
      .add(Heading::right("worst GB/s", "{:.1f}"), rate(0))
      .add(Heading::right("median", "{:.1f}"), rate(0.5))
      .add(Heading::right("best", "{:.1f}"), rate(1))
      .add(Heading::right("predicted", "{:.1f}"),
           [&](const PeerSet& peers) {
             return runs[peers.runs.front()].telling_row().predicted.busbw.gbytes();
           })
      .finish();
}

std::string comparison_text(const Comparison& comparison) {
  constexpr std::size_t kMostFindingsListed = 10;
  std::string text = runs_text(comparison);
  if (!comparison.notes.assumptions.empty()) text += assumption_lines(comparison.notes) + '\n';
  text += observed_text(comparison.observed);
  text += fmt::format("Verdict: {} ({})\n", name_of(comparison.verdict), standard_text(comparison));
  const std::size_t listed = std::min(comparison.notes.findings.size(), kMostFindingsListed);
  for (std::size_t at = 0; at < listed; ++at) text += wrapped(comparison.notes.findings[at].text);
  if (listed < comparison.notes.findings.size())
    text += fmt::format("({} more findings in --format json and --report)\n",
                        comparison.notes.findings.size() - listed);
  text += names_line("Suspect hosts: ", comparison.suspect_hosts) +
          names_line("Failed hosts: ", comparison.failed_hosts) +
          names_line("Suspect switches: ", comparison.suspect_switches);
  if (comparison.verdict != Verdict::Degraded && !comparison.undetected.empty())
    text += wrapped("These runs could not have shown: " + join(comparison.undetected, "; ") +
                    ". `collsim accept` plans tests for such faults.");
  return text + causes_text(comparison.causes);
}

}  // namespace collsim::detail
