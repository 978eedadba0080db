#include "report/commands/host_placement.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/text/host_list.hpp"
#include "report/commands/row_json.hpp"
#include "report/export/slurm.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

Table host_flaw_table(const std::vector<FlawedHost>& hosts) {
  return TableBuilder(hosts)
      .add({"host"}, Heading::left("host"), &FlawedHost::name)
      .add({"reason"}, Heading::left("has"), &FlawedHost::reason)
      .add({"cost"}, Heading::right("costs", "{:.0f}%"), &FlawedHost::cost)
      .finish();
}

Table neighbour_table(const std::vector<NeighbourTimes>& jobs) {
  return TableBuilder(jobs)
      .add({"name"}, Heading::left("running job"), &NeighbourTimes::name)
      .add({"before", "us"}, Heading::right("now (us)", "{:.1f}"), &NeighbourTimes::before)
      .add({"time", "us"}, Heading::right("with this job", "{:.1f}"), &NeighbourTimes::after)
      .add({"slowdown"}, Heading::right("slowdown", "{:.2f}"),
           [](const NeighbourTimes& job) { return job.after / job.before; })
      .finish();
}

/// Its one row.
Table placed_job_table(const HostPlacement& placement) {
  const auto busbw = [](const std::optional<Row>& row) { return row ? Cell(row->busbw.gbytes()) : Cell(); };
  const std::span one(&placement, 1);
  return TableBuilder(one)
      .add({"hosts"}, [](const auto& each) { return compress_host_list(each.hosts); })
      .add({"nodes"}, [](const auto& each) { return each.hosts.size(); })
      .add({"collective"}, [](const auto& each) { return each.job.collective; })
      .add(row_columns({&placement.row, 1}))
      .add({"order_matters"}, [](const auto& each) { return each.sorted.has_value(); })
      .add({"sorted_busbw", "GBps"}, [&](const auto& each) { return busbw(each.sorted.value_or(each.row)); })
      .add({"alone_busbw", "GBps"}, [&](const auto& each) { return busbw(each.alone.value_or(each.row)); })
      .add({"first_free_busbw", "GBps"}, [&](const auto& each) { return busbw(each.first_free); })
      .add({"ideal_busbw", "GBps"}, [&](const auto& each) { return busbw(each.ideal); })
      .add({"free_hosts"}, &HostPlacement::free_hosts)
      .add({"trials"}, &HostPlacement::trials)
      .add({"complete"}, &HostPlacement::complete)
      .add(ColumnKey::csv("avoided"),
           [](const auto& each) {
             return mapped(each.avoided,
                           [](const FlawedHost& host) { return host.name + ": " + host.reason; });
           })
      .finish();
}

std::string placed_job_json(const HostPlacement& placement) {
  ResultJson body = rows_json(placed_job_table(placement)).front();
  body["avoided"] = rows_json(host_flaw_table(placement.avoided));
  body["flawed"] = rows_json(host_flaw_table(placement.flawed));
  body["neighbours"] = rows_json(neighbour_table(placement.neighbours));
  body["findings"] = texts_of(placement.notes.findings);
  return json_result("place", body, placement.notes);
}

std::string alternatives_text(const HostPlacement& placement) {
  using Line = std::pair<std::string_view, Row>;
  std::vector<Line> lines{{"these hosts", placement.row}};
  if (placement.sorted) lines.emplace_back("the same, sorted by name", *placement.sorted);
  if (placement.alone) lines.emplace_back("the same, without other jobs", *placement.alone);
  if (placement.first_free) lines.emplace_back("the first free hosts", *placement.first_free);
  if (placement.ideal) lines.emplace_back("sound hosts on one leaf", *placement.ideal);
  return aligned_text(
      TableBuilder(lines)
          .add(Heading::left(
                   fmt::format("{} of {}", name_of(placement.job.collective), size_text(placement.row))),
               &Line::first)
          .add(Heading::right("time (us)", "{:.1f}"), [](const Line& line) { return line.second.time; })
          .add(Heading::right("busbw (GB/s)", "{:.1f}"), [](const Line& line) { return line.second.busbw; })
          .add(Heading::right("80% interval"),
               [](const Line& line) { return busbw_interval_text(line.second); })
          .finish());
}

std::string host_flaws_text(std::string_view title, std::vector<FlawedHost> hosts) {
  constexpr std::size_t kMostListed = 20;
  const std::size_t count = hosts.size();
  if (count == 0) return "";
  if (!verbose_text()) hosts.resize(std::min(count, kMostListed));
  return fmt::format("\n{} ({}), by the busbw that each costs an all_gather with a sound host:\n{}{}", title,
                     count, aligned_text(host_flaw_table(hosts), "  "),
                     count > hosts.size() ? "  (the rest with --verbose)\n" : "");
}

std::string placed_job_text(const HostPlacement& placement) {
  const std::string list = printable(shell_word(compress_host_list(placement.hosts)));
  std::string text = fmt::format("sbatch -N {} -w {}\n\n", placement.hosts.size(), list);
  if (placement.sorted) {
    const Job& job = placement.job;
    text += fmt::format(
        "Slurm sorts that list. To keep its order, start the job's tasks like this:\n"
        "  scontrol show hostnames {} | awk '{{for (i = 0; i < {}; i++) print}}' > hostfile\n"
        "  SLURM_HOSTFILE=hostfile srun --distribution=arbitrary ...\n\n",
        list, job.ranks_per_node() / (job.gpus_per_thread * job.threads_per_process));
  }
  text += alternatives_text(placement);
  if (!placement.neighbours.empty()) text += "\n" + aligned_text(neighbour_table(placement.neighbours));
  text += host_flaws_text("Avoided", placement.avoided) +
          host_flaws_text("Taken though flawed", placement.flawed) + "\n";
  for (const std::string& finding : placement.notes.findings) text += wrapped(finding);
  text += fmt::format("{} of the {} free hosts simulated. {}\n", count_of(placement.trials, "choice"),
                      placement.free_hosts,
                      placement.complete ? "No other set should be faster." : "Another set may be faster.");
  return text + assumption_lines(placement.notes);
}

}  // namespace

std::string write_host_placement(const HostPlacement& placement, Format format) {
  return write_report(format, {.text = [&] { return placed_job_text(placement); },
                               .json = [&] { return placed_job_json(placement); },
                               .table = [&] { return placed_job_table(placement); }});
}

}  // namespace collsim::detail
