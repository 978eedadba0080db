#include "calib/evidence/link_observations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "calib/evidence/link_model.hpp"
#include "calib/interval/narrowing.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/curves.hpp"

namespace collsim::detail {
namespace {

/// How well the model should meet a link's full rate, a latency, and a point on the bend between two limits.
constexpr double kPlateauTolerance = 0.005;
constexpr double kLatencyTolerance = 0.05;
constexpr double kRampTolerance = 0.1;
/// For traffic through host FIFOs, which also shows what else uses the host's memory.
constexpr double kFifoTolerance = 0.05;
/// For a few blocks of a GPU that has no reference of its own.
constexpr double kBorrowedReferenceTolerance = 1;
constexpr int kBlocksThatAddUp = 4;
constexpr int kBlocksThatFillALink = 64;
constexpr Bytes kSizeThatFillsALink = kMiB;
/// A rate may pass the line rate by this factor before the link counts as misdescribed.
constexpr double kLineRateSlack = 1.03;
/// One direction of a host link at less than this share of the other's rate shows the host, not the link.
constexpr double kLopsidedShare = 0.9;
/// A transfer at less than this share of its rate alone shares something with another.
constexpr double kSharingShare = 0.75;

struct LocatedSample {
  LinkSample sample;
  SampledLink link;
};

Bandwidth sampled_rate(const LinkSample& sample) { return sample.size / typical_time(sample); }

std::string link_test_name(const LinkSample& sample, const SampledLink& link) {
  constexpr std::array<std::string_view, 6> kWays = {"",          " (host)",     " (PCIe peers)",
                                                     " (NVLink)", " (NVSwitch)", ""};
  return sample.test + std::string(kWays.at(static_cast<std::size_t>(link.kind)));
}

double link_tolerance(const LocatedSample& located, Bytes largest) {
  const auto& [sample, link] = located;
  if (sample.size == Bytes(0)) return kLatencyTolerance;
  if (sample.uses_fifo()) return kFifoTolerance;
  if (sample.size < std::min(largest, kSizeThatFillsALink)) return kRampTolerance;
  if (sample.blocks == 0 || sample.blocks >= kBlocksThatFillALink) return kPlateauTolerance;
  if (link.parts.gpu.family != kReferenceFamily) return kBorrowedReferenceTolerance;
  return sample.blocks <= kBlocksThatAddUp ? kPlateauTolerance : kRampTolerance;
}

Observation observe_link_test(const std::string& name, const std::string& file,
                              std::vector<LocatedSample> samples) {
  Observation observation{.kind = Observation::Kind::Link,
                          .name = std::filesystem::path(file).filename().string() + ": " + name,
                          .site = std::string(kLocalSite),
                          .source = file};
  Bytes largest;
  for (const auto& each : samples) largest = std::max(largest, each.sample.size);
  for (const auto& each : samples) {
    observation.points.push_back({.size = each.sample.size,
                                  .measured = typical_time(each.sample),
                                  .tolerance = link_tolerance(each, largest),
                                  .weight = 1 / std::sqrt(samples.size()),
                                  .blocks = each.sample.blocks});
  }
  observation.predict = [all = std::move(samples)](const Parameters& parameters, Fidelity,
                                                   const std::vector<std::size_t>& which) {
    return mapped(which, [&](std::size_t i) {
      return Prediction{expected_time(all[i].sample, all[i].link, parameters), static_cast<int>(i),
                        link_errors(all[i].sample, all[i].link, parameters)};
    });
  };
  return observation;
}

/// The direction in which copy engines reach host memory clearly slower than in the other, if there is one.
std::optional<LinkSample::Operation> slow_host_direction(const LinkSamples& samples) {
  using enum LinkSample::Operation;
  std::map<LinkSample::Operation, Bandwidth> best;
  for (const LinkSample& each : samples.samples) {
    if (each.link != LinkSample::Link::Host || each.duplex) continue;
    best[each.operation] = std::max(best[each.operation], sampled_rate(each));
  }
  if (best[EngineRead] < best[EngineWrite] * kLopsidedShare) return EngineRead;
  if (best[EngineWrite] < best[EngineRead] * kLopsidedShare) return EngineWrite;
  return std::nullopt;
}

void check_sample_fits_link(const LinkSample& sample, const SampledLink& link,
                            std::optional<LinkSample::Operation> slow_direction) {
  if (sampled_rate(sample) > line_rate(link) * kLineRateSlack) {
    throw Error(fmt::format("they are faster than the {:.4g} GB/s of the link as it is described",
                            line_rate(link).gbytes()));
  }
  if (link.kind == SampledLink::Kind::Host && sample.operation == slow_direction) {
    throw Error("the other direction is clearly faster, so the host is the limit and not the link");
  }
}

void note_shared_uplinks(const LinkSamples& samples, const std::string& file, Notes& notes) {
  std::map<std::tuple<LinkSample::Link, int, std::optional<int>>, Bandwidth> alone;
  for (const LinkSample& each : samples.samples) {
    if (each.operation != LinkSample::Operation::KernelWrite || !each.alongside.empty()) continue;
    Bandwidth& best = alone[{each.link, each.gpu, each.peer}];
    best = std::max(best, sampled_rate(each));
  }
  std::set<std::string> slowed;
  for (const LinkSample& each : samples.samples) {
    if (each.alongside.empty() || each.alongside.front() == each.gpu) continue;
    if (sampled_rate(each) >= alone[{each.link, each.gpu, each.peer}] * kSharingShare) continue;
    const int other = each.alongside.front();
    if (each.peer) {
      slowed.insert(fmt::format("gpu{} to gpu{} beside other pairs", each.gpu, *each.peer));
    } else if (each.alongside.size() == 1) {
      slowed.insert(
          fmt::format("gpu{} and gpu{} to the host", std::min(each.gpu, other), std::max(each.gpu, other)));
    }
  }
  if (slowed.empty()) return;
  notes.warn(
      "shared-uplink",
      fmt::format(
          "{}: these slow down when they run at once, so the scenario should give them a shared uplink: {}",
          file, join({slowed.begin(), slowed.end()}, "; ")));
}

}  // namespace

std::vector<Observation> observe_links(const LinkSamples& samples, const std::string& file,
                                       const std::optional<Scenario>& system, Notes& notes) {
  const LinkFinder finder(samples, system, notes);
  const auto slow_direction = slow_host_direction(samples);
  std::map<std::string, std::vector<LocatedSample>> tests;
  std::map<std::string, std::set<std::string>> refused;
  std::set<std::string> unmodelled;
  for (const LinkSample& sample : samples.samples) {
    try {
      const SampledLink link = finder.find(sample);
      if (is_modelled(sample, link)) {
        check_sample_fits_link(sample, link, slow_direction);
        tests[link_test_name(sample, link)].push_back({sample, link});
      } else if (sample.alongside.empty()) {
        unmodelled.insert(link.kind == SampledLink::Kind::Self ? "those from a GPU to itself"
                                                               : link_test_name(sample, link));
      }
    } catch (const Error& reason) {
      refused[reason.what()].insert(sample.test);
    }
  }
  for (const auto& [reason, names] : refused) {
    notes.warn("samples-unused", fmt::format("{}: samples of {} are not used: {}", file,
                                             join({names.begin(), names.end()}), reason));
  }
  std::erase_if(unmodelled, [&](const std::string& name) { return tests.contains(name); });
  if (!unmodelled.empty()) {
    notes.assume("samples-not-fitted", fmt::format("{}: no parameter is fitted from these tests: {}", file,
                                                   join({unmodelled.begin(), unmodelled.end()})));
  }
  note_shared_uplinks(samples, file, notes);

  return mapped(tests, [&](const auto& test) { return observe_link_test(test.first, file, test.second); });
}

}  // namespace collsim::detail
