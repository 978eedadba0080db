#include "planner/aws_plugin.hpp"

namespace collsim::detail {

AwsPlugin aws_plugin_on(const NodeSpec& node) {
  const int sm = node.gpu.sm;
  const bool p3dn = sm == 70;
  const bool p4 = sm == 80;
  const bool from_p5 = sm >= 90;
  // p5 and p5e have AMD CPUs and the older EFA; p5en has Intel's.
  const bool from_p5en = sm >= 100 || (from_p5 && node.cpu.vendor == "GenuineIntel");
  AwsPlugin plugin{.latency = Duration::from_us(p3dn ? 150 : (from_p5en ? 35 : 75))};
  if (sm == 90) plugin.tuned_instance = from_p5en ? "p5en" : "p5";
  if (sm == 100) plugin.tuned_instance = "p6-b200";
  if (sm == 103) plugin.tuned_instance = "p6-b300";
  if (node.cpu.arch == "arm64") plugin.tuned_instance = {};
  if (p4 || from_p5) plugin.variables = {{"NCCL_BUFFSIZE", "8388608"}, {"NCCL_P2P_NET_CHUNKSIZE", "524288"}};
  if (from_p5) {
    plugin.variables.emplace_back("NCCL_NVLS_CHUNKSIZE", "524288");
    plugin.variables.emplace_back("NCCL_NVLSTREE_MAX_CHUNKSIZE", "524288");
  }
  return plugin;
}

}  // namespace collsim::detail
