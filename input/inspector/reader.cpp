#include "input/inspector/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/text/json/logged.hpp"
#include "input/text/output_prefix.hpp"
#include "input/text/scan.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

/// Removes the first object from `text`, with all before it, and returns it. It may span lines, as after jq.
/// One that is cut off ends where a line begins with the next.
std::string_view take_object(std::string_view& text) {
  text.remove_prefix(std::min(text.find('{'), text.size()));
  std::size_t end = 0;
  bool in_string = false;
  for (int depth = 0; end < text.size() && (end == 0 || depth > 0); ++end) {
    const char letter = text[end];
    if (letter == '\n' && text.substr(end + 1).starts_with('{')) break;
    if (letter == '"' || letter == '\n') in_string = !in_string && letter == '"';
    if (in_string && letter == '\\' && end + 1 < text.size()) ++end;
    if (!in_string && (letter == '{' || letter == '}')) depth += letter == '{' ? 1 : -1;
  }
  const std::string_view object = text.substr(0, end);
  text.remove_prefix(end);
  return object;
}

std::optional<Collective> inspected_collective(std::string_view name) {
  using enum Collective;
  for (const Collective collective : {AllReduce, AllGather, ReduceScatter, Broadcast, Reduce}) {
    if (fold_name(name_of(collective)) == fold_name(name)) return collective;
  }
  return std::nullopt;
}

}  // namespace

class InspectedJob::RecordReader {
 public:
  RecordReader(const std::string& origin, InspectedJob& job) : origin_(origin), job_(job) {}

  /// False if it is no whole record.
  bool read(std::string_view text, int line) {
    record_ = LogJson::parse(text, nullptr, false);
    const auto ranks = number("header", "n_ranks", 1, kMaxGpus);
    const auto rank = number("header", "rank", 0, ranks.value_or(0) - 1);
    const auto nodes = number("header", "nnodes", 1, ranks.value_or(0));
    if (!ranks || !rank || !nodes) return false;
    const auto collective = inspected_collective(word("coll_perf", "coll"));
    if (!collective) {
      job_.notes_.assume("sends-left-out",
                         "the Inspector's sends and uneven gathers are left out: it does "
                         "not record which ran together");
      return record_.contains("p2p_perf") || record_.contains("coll_perf");
    }
    const std::int64_t parts = has_part_per_rank(*collective) ? *ranks : 1;
    const auto bytes = number("coll_perf", "coll_msg_size_bytes", 0, (kGiB * 4096).count() / parts);
    const auto us = number("coll_perf", "coll_exec_time_us", 0, kMostMicroseconds);
    const auto call = number("coll_perf", "coll_sn", 0, std::numeric_limits<std::int64_t>::max());
    if (!bytes || !us || !call) return false;
    if (word("coll_perf", "coll_timing_source") == "collective_cpu") {
      job_.notes_.warn("host-timed-calls",
                       "calls that the Inspector timed by `collective_cpu` are left out: "
                       "that is the time to enqueue them");
      return true;
    }
    if (*ranks == 1 || *us == 0 || *bytes == 0) return true;
    Communicator part{word("header", "id"), origin_, line, static_cast<int>(*ranks),
                      static_cast<int>(*nodes)};
    part.members[static_cast<int>(*rank)] = {
        word("metadata", "hostname").substr(0, kMaxNameLength),
        number("metadata", "pid", 0, std::numeric_limits<std::int64_t>::max()).value_or(0)};
    part.calls[*collective][Bytes(*bytes * parts)][*call] = {Duration::from_us(static_cast<double>(*us)), 1};
    job_.add(std::move(part));
    return true;
  }

 private:
  static constexpr std::int64_t kMostMicroseconds = 1'000'000'000'000;

  [[nodiscard]] std::optional<std::int64_t> number(const char* section, const char* key, std::int64_t least,
                                                   std::int64_t most) const {
    const double amount = logged_real(logged_member(record_, section), key).value_or(-1);
    if (amount < static_cast<double>(least) || amount >= static_cast<double>(most) + 1) return std::nullopt;
    return static_cast<std::int64_t>(amount);
  }

  [[nodiscard]] std::string word(const char* section, const char* key) const {
    return logged_text(logged_member(logged_member(record_, section), key));
  }

  const std::string& origin_;
  InspectedJob& job_;
  LogJson record_;
};

bool is_inspector_log(std::string_view text) {
  return scan::contains(text, "\"coll_perf\"") || scan::contains(text, "\"p2p_perf\"");
}

InspectedJob InspectedJob::parse(std::string_view text, const std::string& origin) {
  std::string plain(text);
  remove_colours(plain);
  replace_no_break_spaces(plain);
  InspectedJob job;
  job.has_files_ = true;
  RecordReader reader(origin, job);
  std::vector<int> unread;
  bool any_read = false;
  int line = 1;
  const char* counted = plain.data();
  for (std::string_view rest = plain; scan::contains(rest, "{");) {
    const std::string_view record = take_object(rest);
    line += static_cast<int>(std::count(counted, record.data(), '\n'));
    counted = record.data();
    if (record.size() > kLongestInspectorRecord) {
      throw Error(fmt::format("{}:{}", origin, line),
                  "a record is above the limit of " + format_size(Bytes(kLongestInspectorRecord)));
    }
    if (reader.read(record, line)) {
      any_read = true;
    } else {
      unread.push_back(line);
    }
  }
  if (!any_read) {
    throw Error(origin,
                "no record of NCCL's Inspector here is whole; each needs the rank, n_ranks and nnodes "
                "of its \"header\", and the size, time and number of its \"coll_perf\"");
  }
  if (!unread.empty()) {
    job.notes_.warn("unreadable-row",
                    fmt::format("{}:{}: left out: the record is cut off or garbled ({} in all)", origin,
                                unread.front(), unread.size()));
  }
  return job;
}

void InspectedJob::Call::add(const Call& other) {
  shortest = ranks == 0 ? other.shortest : std::min(shortest, other.shortest);
  ranks += other.ranks;
}

void InspectedJob::add(Communicator part) {
  const auto continues = [&](const Communicator& known) {
    return known.ranks == part.ranks && std::ranges::all_of(part.members, [&](const auto& member) {
             const auto same_rank = known.members.find(member.first);
             return same_rank == known.members.end() || same_rank->second == member.second;
           });
  };
  const auto [last, is_new] = by_id_.try_emplace(part.id);
  if (is_new || !continues(communicators_[last->second])) {
    last->second = communicators_.size();
    return communicators_.push_back(std::move(part));
  }
  Communicator& known = communicators_[last->second];
  known.members.merge(part.members);
  for (const auto& [collective, sizes] : part.calls) {
    for (const auto& [size, calls] : sizes) {
      for (const auto& [number, call] : calls) known.calls[collective][size][number].add(call);
    }
  }
}

void InspectedJob::merge(InspectedJob other) {
  for (Communicator& part : other.communicators_) add(std::move(part));
  notes_.merge(other.notes_);
  has_files_ = has_files_ || other.has_files_;
}

MeasuredRun InspectedJob::run_of(const Communicator& communicator, Collective collective) {
  MeasuredRun run{.file = communicator.file,
                  .line = communicator.line,
                  .possible = {{collective, communicator.ranks, communicator.ranks}}};
  std::map<std::string_view, int> devices;
  for (const auto& [rank, process] : communicator.members)
    run.ranks.push_back({.rank = rank, .host = process.host, .device = devices[process.host]++});
  if (std::ssize(run.ranks) < communicator.ranks || devices.contains("")) run.nodes = communicator.nodes;
  std::erase_if(run.ranks, [](const LoggedRank& rank) { return rank.host.empty(); });
  const auto& sizes = communicator.calls.at(collective);
  for (auto size = sizes.rbegin(); size != sizes.rend() && run.rows.size() < kMostInspectedSizes; ++size) {
    std::vector<Duration> times;
    times.reserve(size->second.size());
    std::size_t whole = 0;
    for (const auto& [number, call] : size->second) {
      times.push_back(call.shortest);
      if (call.ranks >= communicator.ranks) ++whole;
    }
    if (2 * whole <= times.size()) {
      run.notes.warn("ranks-missing", run.place() +
                                          ": the Inspector's records lack some ranks of most calls, "
                                          "so the times may include waiting; give all processes' files");
    }
    // Waiting and overlap only add time, so the fastest tenth shows what the links can do.
    constexpr double kSteady = 1.1;
    std::ranges::sort(times);
    const Duration fast = times[times.size() / 10];
    run.rows.push_back(
        {.size = size->first, .time = fast, .disturbed = times[times.size() / 2] > fast * kSteady});
  }
  std::ranges::reverse(run.rows);
  run.notes.assume(
      "inspected-job",
      "the Inspector's calls are simulated on floats, beside only their like on the same hosts; in a real "
      "job they may share the GPU with computation, and the links with other calls");
  return run;
}

std::vector<MeasuredRun> InspectedJob::runs() const {
  std::vector<MeasuredRun> runs;
  // By the hosts, the ranks and the collective: the runs, and all their processes.
  using Likeness = std::tuple<std::vector<std::string>, int, Collective>;
  std::map<Likeness, std::pair<std::vector<std::size_t>, std::set<Process>>> alike;
  for (const Communicator& communicator : communicators_) {
    for (const auto& [collective, sizes] : communicator.calls) {
      runs.push_back(run_of(communicator, collective));
      auto& [members, processes] = alike[{runs.back().hosts(), communicator.ranks, collective}];
      members.push_back(runs.size() - 1);
      for (const auto& [rank, process] : communicator.members) processes.insert(process);
    }
  }
  for (const auto& [likeness, group] : alike) {
    const auto& [members, processes] = group;
    for (const std::size_t index : members)
      runs[index].side_by_side = std::max(1, static_cast<int>(processes.size()) / std::get<int>(likeness));
  }
  // A job's barriers and scalars time its hosts' jitter, and not its links.
  const auto is_small = [](const MeasuredRun& run) { return run.rows.back().size < kMiB; };
  if (!std::ranges::all_of(runs, is_small)) std::erase_if(runs, is_small);
  return runs;
}

}  // namespace collsim::detail
