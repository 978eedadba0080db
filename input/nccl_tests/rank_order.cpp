#include "input/nccl_tests/rank_order.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace collsim::detail {
namespace {

std::string_view what_rank_order_changes(const Job& job) {
  using enum Collective;
  if (job.collective == SendRecv) return "the peers of sendrecv";
  if (job.env.contains("NCCL_TESTS_SPLIT") || job.env.contains("NCCL_TESTS_SPLIT_MASK"))
    return "the groups of NCCL_TESTS_SPLIT";
  if (job.registration == Registration::Symmetric) return "which ranks share symmetric windows";
  const bool has_root = job.collective == Broadcast || job.collective == Reduce || job.collective == Gather ||
                        job.collective == Scatter;
  return has_root && job.root != 0 ? "the root's place" : "";
}

}  // namespace

void refuse_if_rank_order_counts(const Job& job, const std::string& place) {
  const std::string_view changed = what_rank_order_changes(job);
  if (changed.empty()) return;
  throw Error(place, fmt::format("the ranks are dealt to the hosts in turn, which changes {} and is not "
                                 "modelled; fill one host after another",
                                 changed));
}

}  // namespace collsim::detail
