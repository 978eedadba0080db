#include "input/sharing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "input/scenario/hosts_reader.hpp"
#include "input/scenario/job_reader.hpp"
#include "input/text/json/inline.hpp"
#include "input/text/json/lists.hpp"
#include "spec/experts.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"
#include "spec/validate.hpp"

namespace collsim::detail {
namespace {

class SharingReader {
 public:
  SharingReader(const Scenario& scenario, Notes& notes)
      : scenario_(scenario), notes_(notes), known_(hosts_to_share(scenario)) {}

  SharingJob read(const JsonValue& value) {
    const bool plain = value.find("flows").has_value();
    value.allow_keys(plain ? std::vector<std::string>{"name", "flows", "repeat"}
                           : std::vector<std::string>{"name", "hosts", "job", "size", "flows"});
    SharingJob entry{.name = read_name(value)};
    plain ? read_flows(value, entry) : read_collective(value, entry);
    return entry;
  }

 private:
  std::string read_name(const JsonValue& value) {
    const auto given = value.find("name");
    std::string name = given ? given->as_text() : fmt::format("job {}", names_.size() + 1);
    if (name.empty() || name.size() > kMaxNameLength)
      value.fail(fmt::format("a name has 1 to {} characters (the limit)", kMaxNameLength));
    if (!names_.insert(name).second) value.fail(fmt::format("two jobs are called {}", quote(name)));
    return name;
  }

  [[nodiscard]] const std::string& known_host(const std::string& name, const JsonValue& where) const {
    if (const auto host = known_.find(name)) return known_.names()[*host];
    if (scenario_.fabric.graph)
      where.fail(fmt::format("the fabric has no host {}{}", quote(name), suggestion(name, known_.names())));
    where.fail(fmt::format("the system has no host {}, only {}; list all of the cluster's with --hosts",
                           quote(name), some_names(known_.names())));
  }

  void read_flows(const JsonValue& value, SharingJob& entry) {
    for (const JsonValue& flow : one_or_more(value.at("flows"), kMaxPlainFlows)) {
      if (++flows_ > kMaxPlainFlows)
        flow.fail(fmt::format("the jobs have more than the limit of {} flows", kMaxPlainFlows));
      const std::vector<JsonValue> parts = flow.is_array() ? flow.items() : std::vector<JsonValue>();
      if (parts.size() != 3) flow.fail(R"(a flow is a list such as ["from", "to", "64M"])");
      const PlainFlow& added =
          entry.flows.emplace_back(PlainFlow{known_host(parts[0].as_text(), parts[0]),
                                             known_host(parts[1].as_text(), parts[1]), parts[2].as_size()});
      if (added.from == added.to) flow.fail(fmt::format("{} sends to itself", quote(added.from)));
    }
    if (const auto repeat = value.find("repeat")) entry.repeat = repeat->as_bool();
  }

  void read_collective(const JsonValue& value, SharingJob& entry) {
    const JsonValue hosts = value.at("hosts");
    std::set<std::string> listed;
    for (const std::string& name : read_host_names(hosts)) {
      if (!listed.insert(entry.hosts.emplace_back(known_host(name, hosts))).second)
        hosts.fail(fmt::format("{} is listed twice", quote(name)));
    }
    const auto settings = value.find("job");
    Job job = scenario_.job;
    if (settings) {
      // The reader takes back notes, which must not be those of another job.
      Notes own;
      job = read_job_over(std::move(job), *settings, scenario_.node, own);
      notes_.merge(own);
      settings->obey([&] { validate_settings(job); });
    }
    gpus_ += std::ssize(entry.hosts) * job.ranks_per_node();
    if (gpus_ > kMaxGpus) hosts.fail(fmt::format("the jobs have more than the limit of {} ranks", kMaxGpus));
    entry.size = read_size(value, job);
    job.sizes = std::vector{entry.size};
    entry.job = std::move(job);
  }

  Bytes read_size(const JsonValue& value, const Job& job) {
    if (moves_tokens(job.collective)) {
      const std::vector<Bytes> sizes = value.obey([&] { return token_sizes(job); });
      if (sizes.size() != 1) value.fail("a job that shares the cluster has one number of tokens, not a list");
      if (value.find("size"))
        notes_.warn("size-ignored", "dispatch and combine go by their tokens, so their \"size\" is not read");
      return sizes.front();
    }
    const auto* sizes = std::get_if<std::vector<Bytes>>(&job.sizes);
    const bool has_one = sizes != nullptr && sizes->size() == 1;
    return has_one && !value.find("size") ? sizes->front() : value.at("size").as_size();
  }

  const Scenario& scenario_;
  Notes& notes_;
  HostIndex known_;
  std::set<std::string> names_;
  int flows_ = 0;
  std::int64_t gpus_ = 0;
};

}  // namespace

std::vector<SharingJob> read_sharing_jobs(const JsonValue& root, const Scenario& scenario, Notes& notes) {
  root.check_version();
  root.allow_keys({"version", "description", "jobs"});
  SharingReader reader(scenario, notes);
  const std::vector<JsonValue> values = one_or_more(root.at("jobs"), kMaxSharingJobs);
  std::vector<SharingJob> jobs = mapped(values, [&](const JsonValue& value) { return reader.read(value); });
  const auto needs_default = [](const JsonValue& value) {
    return !value.find("flows") && !value.follow("/job/nccl");
  };
  if (std::ranges::none_of(values, needs_default)) forget_default_release(notes);
  return jobs;
}

std::vector<SharingJob> load_sharing_jobs(const std::string& source, const Scenario& scenario, Notes& notes) {
  return read_sharing_jobs(
      is_inline_json(source) ? JsonValue::parse(source, "jobs") : JsonValue::read_file(source), scenario,
      notes);
}

}  // namespace collsim::detail
