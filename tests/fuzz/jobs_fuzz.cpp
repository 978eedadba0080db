// Seeds: examples/guides/neighbours.json examples/guides/checkpoint.json
#include <cassert>
#include <cstdint>

#include "input/scenario/load.hpp"
#include "input/sharing.hpp"
#include "spec/hosts.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  static const collsim::Scenario scenario =
      collsim::parse_scenario(R"({"node": {"preset": "dgx-h100"}, "hosts": "gpu[01-24]"})");
  static const HostIndex hosts(scenario.hosts);
  try {
    collsim::Notes notes;
    for (const SharingJob& job :
         read_sharing_jobs(JsonValue::parse(std::string(data, data + size), "jobs"), scenario, notes)) {
      assert(job.job ? !job.hosts.empty() && job.size > collsim::Bytes() : !job.flows.empty());
      for (const std::string& host : job.used_hosts()) assert(hosts.find(host));
    }
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
