#include "input/node/nccl_xml/nvlinks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// Links by the GPU that lists them and their far end.
using ListedLinks = std::map<std::pair<int, int>, int>;

/// A job on some of a node's GPUs dumps their links to the others too. Its own links are then listed at both
/// ends, and either several GPUs name the same absent one or the device numbers have gaps.
bool is_dump_of_some_gpus(const ListedLinks& listed, const std::vector<const XmlNvlink*>& loose,
                          const std::map<std::int64_t, int>& numbers) {
  for (const auto& [ends, count] : listed) {
    if (ends.second != NvlinkBundle::kSwitch && !listed.contains({ends.second, ends.first})) return false;
  }
  std::map<std::optional<std::int64_t>, int> mentions;
  for (const XmlNvlink* link : loose) ++mentions[link->target];
  return mentions.size() < loose.size() || std::any_of(numbers.begin(), numbers.end(), [&](const auto& gpu) {
           return gpu.second >= std::ssize(numbers);
         });
}

std::vector<NvlinkBundle> pair_up_links(const ListedLinks& listed, Notes& notes) {
  std::vector<NvlinkBundle> bundles;
  for (const auto& [ends, count] : listed) {
    const auto [gpu, peer] = ends;
    if (peer == NvlinkBundle::kSwitch) {
      bundles.push_back({gpu, peer, count});
      continue;
    }
    const auto back = listed.find({peer, gpu});
    if (back != listed.end() && gpu > peer) continue;
    const int agreed = back == listed.end() ? count : std::min(count, back->second);
    if (back == listed.end() || back->second != count) {
      notes.warn(
          "nvlinks-disagree",
          fmt::format("gpu{} and gpu{} disagree on the NVLinks between them; taking {}", gpu, peer, agreed));
    }
    bundles.push_back({std::min(gpu, peer), std::max(gpu, peer), agreed});
  }
  return bundles;
}

}  // namespace

std::vector<NvlinkBundle> xml_nvlink_bundles(const XmlListing& listing,
                                             const std::map<std::int64_t, int>& numbers, Notes& notes) {
  ListedLinks listed;
  std::vector<const XmlNvlink*> loose;
  for (const auto& [bus_id, gpu] : numbers) {
    for (const XmlNvlink& link : listing.gpus.at(bus_id).nvlinks) {
      if (link.target == bus_id) {
        notes.warn("nvlinks-loop-back",
                   "the file's NVLinks lead from a GPU back to itself, so NCCL cannot use them; "
                   "set node.nvlink to see what correct ones would give");
      } else if (link.target && !numbers.contains(*link.target)) {
        loose.push_back(&link);
      } else {
        listed[{gpu, link.target ? numbers.at(*link.target) : NvlinkBundle::kSwitch}] += link.count;
      }
    }
  }
  if (!loose.empty() && !is_dump_of_some_gpus(listed, loose, numbers)) {
    throw Error(
        loose.front()->place,
        fmt::format(
            "an NVLink leads to {}, which is no GPU of this file; correct or remove the <nvlink>, or dump "
            "the topology from a job on all GPUs",
            quote(loose.front()->target_text)));
  }
  if (!loose.empty())
    notes.warn("nvlinks-left-out",
               "the file holds only some of the node's GPUs; NVLinks to the others are left out");
  return pair_up_links(listed, notes);
}

}  // namespace collsim::detail
