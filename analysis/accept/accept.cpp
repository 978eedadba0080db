#include "analysis/accept/accept.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/accept/candidates.hpp"
#include "analysis/faults/design.hpp"
#include "analysis/sizes.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "predict/interval/error_model.hpp"

namespace collsim::detail {
namespace {

/// A fault must take a run this far beyond the mark, since runs scatter.
constexpr double kDetectionMargin = 0.02;

/// A candidate, and the loss from each fault.
struct WeighedTest {
  AcceptanceTest test;
  bool chosen = false;
  bool proves_sharp = false;
  Bytes size;
  std::vector<double> losses;

  [[nodiscard]] TestPoint point() const { return {&test.scenario, size}; }
  [[nodiscard]] double allowed_loss() const {
    return std::log(test.expected.interval.upper / test.expected.time);
  }
  [[nodiscard]] bool detects(std::size_t fault) const {
    return losses[fault] > allowed_loss() + kDetectionMargin;
  }
};

class TestChooser {
 public:
  TestChooser(const Scenario& system, Predictor& predictor) : predictor_(predictor) {
    for (CandidateTest& candidate : candidate_tests(system)) add_candidate(std::move(candidate));
    std::vector<TestPoint> points(tests_.size());
    std::ranges::transform(tests_, points.begin(), &WeighedTest::point);
    faults_ = named_faults(points, predictor_);
    for (WeighedTest& each : tests_) each.losses.resize(faults_.size());
  }

  void choose() {
    for (WeighedTest& each : tests_) {
      if (each.chosen) confirm(each);
    }
    for (WeighedTest& each : tests_) {
      if (!each.chosen) screen(each);
    }
    while (WeighedTest* best = most_telling()) {
      confirm(*best);
      best->chosen = newly_detected(*best) > 0;
    }
  }

  void fill(AcceptancePlan& plan) {
    for (std::size_t fault = 0; fault < faults_.size(); ++fault) {
      if (!is_detected(fault, kAnySize)) plan.undetected.push_back(why_undetected(fault));
    }
    for (WeighedTest& each : tests_) {
      if (!each.chosen) continue;
      for (std::size_t fault = 0; fault < faults_.size(); ++fault) {
        if (each.detects(fault)) each.test.detects.push_back(faults_[fault].name);
      }
      plan.notes.merge(predictor_.simulator(each.test.scenario).notes());
      add_errors(errors_, each.test.expected.errors, 1);
      plan.tests.push_back(each.test);
    }
    warn_of_unmeasured_paths(errors_, plan.notes);
  }

 private:
  static constexpr int kAnySize = std::numeric_limits<int>::max();

  /// One that NCCL could not run is left out, unless every plan has it.
  void add_candidate(CandidateTest candidate) {
    WeighedTest each{std::move(candidate.test), candidate.need != CandidateTest::Need::Optional,
                     candidate.proves_sharp};
    const Scenario& scenario = each.test.scenario;
    try {
      const Simulator simulator = predictor_.simulator(scenario);
      each.size = sweep_sizes(scenario, simulator.plans().front().size()).sizes.back();
      each.test.expected = simulator.run({scenario.job.collective, each.size});
    } catch (const Error& error) {
      if (candidate.need == CandidateTest::Need::Required || error.kind() != Error::Kind::BadInput) throw;
      return;
    }
    if (each.proves_sharp && !each.test.expected.sharp) return;
    each.test.least = pass_mark(each.test.expected);
    tests_.push_back(std::move(each));
  }

  void for_each_fault(const std::function<void(std::size_t)>& task) {
    parallel_for(faults_.size(), predictor_.options().threads, task);
  }

  /// A rate cannot prove SHARP, since a good Ring comes close to it.
  double loss_in(const WeighedTest& each, const FaultFamily& family, const FaultPlace& place, Engine engine) {
    if (family.code == kSharpUnusedCode)
      return each.proves_sharp ? std::numeric_limits<double>::infinity() : 0;
    return named_loss(family, place, each.point(), engine, predictor_);
  }

  void screen(WeighedTest& each) {
    for_each_fault([&](std::size_t fault) {
      if (!is_detected(fault, each.test.scenario.nodes))
        each.losses[fault] = loss_in(each, faults_[fault], {each.point().inner_node()}, Engine::Fast);
    });
  }

  /// Keeps the least loss over the fault's places: on one host and on all, and on every device in the small
  /// tests and the outer two in the others.
  void confirm(WeighedTest& each) {
    const bool small = each.test.scenario.nodes <= 2;
    const Engine engine = small ? confirming_engine(predictor_.options()) : Engine::Fast;
    for_each_fault([&](std::size_t fault) {
      const FaultFamily& family = faults_[fault];
      double& loss = each.losses[fault];
      const int node = each.point().inner_node();
      loss = loss_in(each, family, {node}, engine);
      if (each.detects(fault) && is_of_one_host(family.scope) && each.test.scenario.nodes > 1)
        loss = std::min(loss, loss_in(each, family, {}, Engine::Fast));
      for (int device = small ? 1 : std::max(1, family.devices - 1);
           device < family.devices && each.detects(fault); ++device)
        loss = std::min(loss, loss_in(each, family, {node, device}, Engine::Fast));
    });
  }

  /// A host's fault that only a larger test shows is still worth a small one, which names the host.
  [[nodiscard]] bool is_detected(std::size_t fault, int nodes) const {
    const int most_nodes = is_of_one_host(faults_[fault].scope) ? std::max(nodes, 2) : kAnySize;
    return std::ranges::any_of(tests_, [&](const WeighedTest& each) {
      return each.chosen && each.test.scenario.nodes <= most_nodes && each.detects(fault);
    });
  }

  [[nodiscard]] int newly_detected(const WeighedTest& each) const {
    int count = 0;
    for (std::size_t fault = 0; fault < faults_.size(); ++fault) {
      if (each.detects(fault) && !is_detected(fault, each.test.scenario.nodes)) ++count;
    }
    return count;
  }

  WeighedTest* most_telling() {
    const auto best =
        std::ranges::max_element(tests_, {}, [&](const WeighedTest& each) { return newly_detected(each); });
    return newly_detected(*best) > 0 ? &*best : nullptr;
  }

  [[nodiscard]] std::string why_undetected(std::size_t fault) const {
    const WeighedTest& nearest = *std::ranges::max_element(
        tests_, {}, [&](const WeighedTest& each) { return each.losses[fault] / each.allowed_loss(); });
    const double cost = -100 * std::expm1(-nearest.losses[fault]);
    if (cost < 1) return faults_[fault].name + ": it slows no test";
    return fmt::format("{}: it costs {:.0f}% in \"{}\", where a healthy machine may lack {:.0f}%",
                       faults_[fault].name, cost, nearest.test.name,
                       -100 * std::expm1(-nearest.allowed_loss()));
  }

  Predictor& predictor_;
  std::vector<WeighedTest> tests_;
  std::vector<FaultFamily> faults_;
  std::vector<ErrorTerm> errors_;
};

/// A log as the system brings its variables, and one that was forgotten there must lower no mark.
void drop_costly_variables(const std::set<std::string>& logged, Scenario& system, Predictor& predictor,
                           Notes& notes) {
  std::vector<std::string> names(logged.begin(), logged.end());
  std::erase_if(names, [&](const std::string& name) { return !system.job.env.contains(name); });
  const auto costly =
      costly_variables(names, {&system, std::get<SizeRange>(system.job.sizes).max}, predictor);
  if (!costly) return;
  for (const std::string& name : costly->names) system.job.env.erase(name);
  notes.warn("costly-variable",
             fmt::format("the log's {} costs bandwidth, so the tests leave it out; --env keeps it",
                         costly->settings));
}

void warn_of_flaws(const Scenario& found, const Design& design, Notes& notes) {
  const std::vector<std::string> hosts = with_stranded_hosts(found, job_hosts(found));
  if (const std::vector<std::string> flaws = design.cabled.flaws_in_words(hosts); !flaws.empty()) {
    notes.warn(
        "cabling-flawed",
        fmt::format("the fabric's file falls short of the system: {}. The marks do not allow for that, and "
                    "it fails the verdict: mend it and dump again",
                    join(flaws, "; ")));
  }
  for (const NodeFlaw& flaw : design.imported.flaws) {
    notes.warn(
        "node-flaw",
        fmt::format("the system's own file shows a flaw, for which the marks do not allow: {}", flaw.text));
  }
}

}  // namespace

AcceptancePlan plan_acceptance(const Scenario& system, const Options& options) {
  if (system.nodes == 1 && system.job.devices.size() == 1)
    throw Error("one GPU has no links to test; give --nodes, or more --devices");
  const Design design(system, {});
  AcceptancePlan plan{.system = with_plain_job(design.system), .notes = design.system.notes};
  Predictor predictor(options);
  drop_costly_variables(design.imported.logged_variables, plan.system, predictor, plan.notes);
  TestChooser chooser(plan.system, predictor);
  chooser.choose();
  chooser.fill(plan);
  plan.system.fabric.graph = system.fabric.graph;
  std::ranges::copy(design.unseen, std::back_inserter(plan.undetected));
  if (system.nodes == 1 && !net_ports(system.node).empty())
    plan.undetected.emplace_back(
        "any fault of a NIC or of the fabric: the system has one node; give --nodes");
  warn_of_flaws(system, design, plan.notes);
  if (!system.faults.empty())
    plan.notes.warn("faults-accepted", "the system lists faults, and the pass marks allow for them");
  return plan;
}

}  // namespace collsim::detail
