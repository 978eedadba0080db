#include "report/commands/share.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/export/share_dot.hpp"
#include "report/formats/html/graphviz.hpp"
#include "report/formats/html/markup.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

Table shared_link_table(const std::vector<SharedLink>& links) {
  return TableBuilder(links)
      .add({"kind"}, &SharedLink::kind)
      .add({"where"}, Heading::page("link"), &SharedLink::place)
      .add({"host"}, [](const SharedLink& link) { return link.host.empty() ? Cell() : Cell(link.host); })
      .add({"utilization"}, Heading::page("busy", "{:.0f}%"), &SharedLink::utilization)
      .add({"jobs"}, Heading::page("jobs"), &SharedLink::jobs)
      .finish();
}

/// More would not be read.
Table fullest_link_table(const ShareResult& result) {
  constexpr std::ptrdiff_t kMostLinks = 50;
  return shared_link_table(
      {result.links.begin(), result.links.begin() + std::min(kMostLinks, std::ssize(result.links))});
}

std::string meeting_text(const JobShare& job) {
  if (!job.bottleneck) return "";
  std::vector<std::string> others = job.bottleneck->jobs;
  std::erase(others, job.name);
  std::string place = job.bottleneck->place();
  if (others.empty()) return place;
  return job.paused ? fmt::format("pauses from {} at {}", in_words(others, 2), place)
                    : fmt::format("{} at {}", in_words(others, 2), place);
}

Table sharing_job_table(const std::vector<JobShare>& jobs) {
  const auto of_row = [](auto cell_of) {
    return [=](const JobShare& job) { return job.row ? Cell(cell_of(job, *job.row)) : Cell(); };
  };
  const auto of_bottleneck = [](auto cell_of) {
    return [=](const JobShare& job) { return job.bottleneck ? Cell(cell_of(*job.bottleneck)) : Cell(); };
  };
  return TableBuilder(jobs)
      .add({"name"}, Heading::left("job").and_page("job"), &JobShare::name)
      .add({"host_count"}, Heading::right("hosts").and_page("hosts"), &JobShare::hosts)
      .add({"collective"},
           [](const JobShare& job) { return job.collective ? Cell(name_of(*job.collective)) : Cell(); })
      .add({"size", "bytes"}, of_row([](const JobShare&, const Row& row) { return row.size.count(); }))
      .add({"algorithm"},
           of_row([](const JobShare&, const Row& row) { return name_of(row.choice.algorithm); }))
      .add({"sharp"}, of_row([](const JobShare&, const Row& row) { return row.sharp; }))
      .add({"time", "us"}, Heading::right("time (us)", "{:.1f}").and_page("time (us)"), &JobShare::time)
      .add({"interval", "us"}, Heading::right("80% interval", "{:.0f}").and_page("80% interval"),
           [](const JobShare& job) {
             return CellRange{job.interval.lower.us(), job.interval.upper.us()};
           })
      .add({"alone", "us"}, Heading::right("alone", "{:.1f}").and_page("alone"), &JobShare::alone)
      .add({"slowdown"}, Heading::right("slowdown", "{:.2f}").and_page("slowdown"), &JobShare::slowdown)
      .add({"busbw", "GBps"},
           of_row([](const JobShare& job, const Row& row) { return row.busbw_at(job.time).gbytes(); }))
      .add(ColumnKey::json("bottleneck"),
           of_bottleneck([](const SharedLink& link) { return rows_json(shared_link_table({link})).front(); }))
      .add(ColumnKey::csv("bottleneck_kind"),
           of_bottleneck([](const SharedLink& link) { return name_of(link.kind); }))
      .add(ColumnKey::csv("bottleneck_where"), of_bottleneck(std::mem_fn(&SharedLink::place)))
      .add({"paused"}, &JobShare::paused)
      .add({"lost_sharp"}, &JobShare::lost_sharp)
      .add(Heading::left("slowed by").and_page("slowed by"), meeting_text)
      .finish();
}

std::string share_headline(const ShareResult& result) {
  const JobShare& worst = *std::ranges::max_element(result.jobs, {}, &JobShare::slowdown);
  if (!worst.bottleneck) return "No job slows another";
  return fmt::format("{} takes {:.2f} times as long as alone", worst.name, worst.slowdown());
}

}  // namespace

std::string write_share(const ShareResult& result, Format format) {
  const auto table = [&] { return sharing_job_table(result.jobs); };
  const auto text = [&] {
    const std::string assumed = assumption_lines(result.notes);
    return aligned_text(table()) + (assumed.empty() ? "" : "\n") + assumed;
  };
  const auto json = [&] {
    return json_result("share",
                       {{"jobs", rows_json(table())}, {"links", rows_json(fullest_link_table(result))}},
                       result.notes);
  };
  return write_report(format, {.text = text, .json = json, .table = table});
}

std::string share_page(const ShareResult& result, Notes& notes) {
  const std::string headline = share_headline(result);
  const std::string drawing = html::drawing(
      share_to_dot(result),
      "Jobs, and the leaf switches that they hang on. Shared links are orange, and red if they are full.",
      notes);
  return html::page(headline,
                    html::element("h1", headline) +
                        html::element("p", "Simulated by collsim, not measured.", "aside") +
                        html::section("Jobs", html::table(sharing_job_table(result.jobs))) +
                        html::section("Where they meet", drawing + html::table(fullest_link_table(result))) +
                        html::note_sections(result.notes));
}

}  // namespace collsim::detail
