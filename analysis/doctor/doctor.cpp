#include "analysis/doctor/doctor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/doctor/nearest_preset.hpp"
#include "analysis/doctor/readings.hpp"
#include "analysis/doctor/repairs.hpp"
#include "analysis/faults/loss.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/node/flaws.hpp"
#include "input/node/machine/reader.hpp"
#include "input/node/machine/saved.hpp"
#include "input/scenario/reader.hpp"

namespace collsim::detail {
namespace {

/// On two, NVLS and trees send so little that they would hide a slow NIC.
constexpr int kNodesAcross = 4;
/// A machine this near to its design meets it.
constexpr double kShortOfDesign = 0.1;
constexpr double kNearTie = 0.005;

using Repairs = std::vector<Repair>;

/// The text of the Error that `work` throws for bad input; empty if it ends well.
template <typename Work>
std::string failure_of(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::BadInput) throw;
    return error.what();
  }
  return {};
}

std::string fault_words(const Repairs& repairs) {
  std::map<std::string, std::vector<std::string>> devices;
  std::vector<std::string> texts;
  for (const Repair& repair : repairs)
    repair.device.empty() ? texts.push_back(repair.text) : devices[repair.text].push_back(repair.device);
  for (const auto& [what, names] : devices) texts.push_back(flaw_text(names, what));
  return in_words(texts, 3);
}

class Doctor {
 public:
  Doctor(const Machine& machine, const std::optional<Scenario>& design, const Options& options)
      : machine_(machine), design_(design), predictor_(options) {}

  Checkup examine() && {
    const Machine whole = machine_;
    Machine plain = machine_;
    plain.variables.clear();
    plain.topology_file.reset();
    const Scenario hardware = load(plain);
    result_.hardware = describe_hardware(machine_, hardware);
    repairs_ = setting_repairs(machine_, hardware.node);
    choose_tests();
    drop_harmless_settings();
    std::ranges::copy(link_repairs(load(mended_machine(repairs_))), std::back_inserter(repairs_));
    add_layout_repairs();
    price_faults();
    predict();
    hold_to_reference();
    judge_measurement();
    for (Check& reading : take_readings(whole, hardware, predictor_.options().parameters)) {
      const auto says_more = [&](const Check& check) {
        return check.code == reading.code && check.status <= reading.status;
      };
      if (std::ranges::none_of(result_.checks, says_more)) result_.checks.push_back(std::move(reading));
    }
    std::ranges::stable_sort(result_.checks, {}, [](const Check& check) {
      // A fault without a cost keeps GPUs from running at all.
      return std::pair(check.status, check.status == Check::Status::Fault ? -check.cost.value_or(1) : 0);
    });
    // The checks say these.
    for (const char* code :
         {"acs-on", "acs-unknown", "check-bios", "default-release", "fabric-kind", "flat-virtual-tree",
          "gpus-missing", "logged-setting", "narrow-pcie-link", "nvlink-missing", "slow-pcie-links"})
      result_.notes.withdraw(code);
    if (result_.tests.empty()) result_.notes.assumptions.clear();
    return std::move(result_);
  }

 private:
  static Scenario load(const Machine& machine) {
    return read_topology_file(machine.place, write_machine(machine), {}, CrossCheck::Now, nullptr);
  }

  [[nodiscard]] Machine mended_machine(const Repairs& repairs) const {
    Machine machine = machine_;
    for (const Repair& repair : repairs) {
      if (repair.of_machine) repair.of_machine(machine);
    }
    return machine;
  }

  [[nodiscard]] Scenario mended(const Repairs& repairs, std::set<std::string> flaws = {}) const {
    const Machine machine = mended_machine(repairs);
    Scenario system = load(machine);
    for (const Repair& repair : repairs) {
      if (!repair.of_machine && !repair.of_scenario) flaws.insert(repair.code);
    }
    system.node = mend_flaws(draft_of_machine(machine), system.node, flaws);
    for (const Repair& repair : repairs) {
      if (repair.of_scenario) repair.of_scenario(system);
    }
    return system;
  }

  /// Trays of a rack are joined by their NICs too, since their NVLinks are tested inside.
  static Scenario scenario_of(const CheckupTest& test, Scenario system) {
    system.job.collective = test.collective;
    system.nodes = test.nodes;
    system.node.domain_nodes = 1;
    if (system.advertised) system.advertised->domain_nodes = 1;
    return system;
  }

  /// Its rate is 0 without the GPUs or the port that it takes. Throws Error if NCCL could not run it.
  Row run(const Scenario& system, const CheckupTest& test, Engine engine = Engine::Fast) {
    if (test.nodes > 1 ? net_ports(system.node).empty() : system.job.devices.size() < 2) return {};
    const Scenario scenario = scenario_of(test, system);
    if (const auto row = predictor_.try_run(scenario, test.size, engine)) return *row;
    // This throws the cause.
    return predictor_.screening_simulator(scenario).run({test.collective, test.size});
  }

  /// Sets the cost of being `faulty` in place of `sound`.
  void weigh(Scenario faulty, Scenario sound, Check& check) {
    const auto compare = [&](const CheckupTest& test) {
      const Bandwidth due = run(sound, test).busbw;
      const double cost = due > Bandwidth() ? std::max(1 - run(faulty, test).busbw / due, 0.0) : 0;
      // The earlier test wins a near tie.
      if (!check.cost || cost > *check.cost + kNearTie)
        std::tie(check.cost, check.cost_in) = std::pair(cost, test.name);
    };
    for (const CheckupTest& test : result_.tests) compare(test);
    // PCIe limits all of a bridged server's GPUs together, so a bridge shows only in its own pair.
    if (is_on_board(sound.node) || gpu_numbers(sound.node) != gpu_numbers(faulty.node)) return;
    for (const NvlinkBundle& bundle : sound.node.nvlinks) {
      if (bundle.peer == NvlinkBundle::kSwitch || std::ranges::count(faulty.node.nvlinks, bundle) > 0)
        continue;
      sound.job.devices = faulty.job.devices = {bundle.gpu, bundle.peer};
      compare({.name = fmt::format("all_reduce on gpu{} and gpu{}", bundle.gpu, bundle.peer), .size = kGiB});
    }
  }

  void choose_tests() {
    const Scenario sound = mended(repairs_);
    const auto& timed = machine_.all_reduce;
    const auto add = [&](const CheckupTest& test) {
      const std::string failure = failure_of([&] {
        if (run(sound, test).busbw > Bandwidth() ||
            (design_ && run(ordered(*design_, sound), test).busbw > Bandwidth()))
          result_.tests.push_back(test);
      });
      if (failure.empty()) return;
      result_.checks.push_back({"prediction", Check::Status::Unknown,
                                fmt::format("{} cannot be simulated: {}", test.name, failure),
                                "correct the scenario that collsim export local --to scenario gives"});
    };
    add({.name = "all_reduce on this machine",
         .size = timed && timed->gpus.size() == sound.job.devices.size() ? timed->size : kGiB});
    // Rings can go round a bad NIC, but in an alltoall each GPU needs its own.
    for (const Collective collective : {Collective::AllReduce, Collective::AllToAll})
      add({fmt::format("{} on {} such machines", name_of(collective), kNodesAcross), collective, kNodesAcross,
           kGiB});
  }

  /// Two faults can hide each other, so each is put back alone into a machine that has none.
  void drop_harmless_settings() {
    // A NIC that took the place of a dead one would make that look harmless.
    const std::set<std::string> links = {"gpu-pcie", "nic-pcie", "nvlinks"};
    for (auto repair = repairs_.begin(); repair != repairs_.end();) {
      Repairs others(repairs_.begin(), repair);
      others.insert(others.end(), repair + 1, repairs_.end());
      Check check{repair->code, Check::Status::Ok, fault_words({*repair}) + ", which costs little here"};
      const std::string failure = repair->least_cost == 0 ? "" : failure_of([&] {
        weigh(mended(others, links), mended(repairs_, links), check);
      });
      if (!failure.empty()) {
        result_.checks.push_back(
            {repair->code, Check::Status::Unknown,
             fmt::format("{}, and cannot be simulated: {}", fault_words({*repair}), failure), repair->fix});
        machine_ = mended_machine({*repair});
      } else if (check.cost.value_or(0) >= repair->least_cost) {
        ++repair;
        continue;
      } else if (repair->code != kVariablesCode && repair->code != "topology-file" &&
                 repair->device.empty()) {
        // The readings list those others.
        result_.checks.push_back(check);
      }
      repair = repairs_.erase(repair);
    }
  }

  /// The wiring is not questioned where it is hidden, or gives what was ordered.
  void add_layout_repairs() {
    Scenario sound = mended(repairs_);
    Check shortfall;
    if (design_) weigh(sound, ordered(*design_, sound), shortfall);
    for (Repair& repair :
         layout_repairs(sound, shows_wiring(machine_) && (!design_ || shortfall.cost >= kShortOfDesign))) {
      Scenario changed = sound;
      repair.of_scenario(changed);
      Check gain;
      Check loss;
      const std::string failure = failure_of([&] {
        weigh(sound, changed, gain);
        weigh(changed, sound, loss);
      });
      if (!failure.empty() || gain.cost < repair.least_cost || loss.cost >= repair.least_cost / 2) continue;
      sound = std::move(changed);
      repairs_.push_back(std::move(repair));
    }
  }

  /// Repairs of one code make one fault, but each variable its own.
  void price_faults() {
    const auto subject = [](const Repair& repair) {
      return repair.code == kVariablesCode ? repair.text : repair.code;
    };
    std::set<std::string> priced;
    for (const Repair& repair : repairs_) {
      if (!priced.insert(subject(repair)).second) continue;
      Repairs others;
      Repairs own;
      Repairs all;
      for (const Repair& each : repairs_) {
        // A change of the layout could work round a broken part, and hide its cost.
        if (each.of_scenario && !repair.of_scenario && each.code != "numa") continue;
        (subject(each) == subject(repair) ? own : others).push_back(each);
        all.push_back(each);
      }
      Check check{repair.code, Check::Status::Fault, fault_words(own), repair.fix};
      failure_of([&] { weigh(mended(others), mended(all), check); });
      std::erase_if(result_.checks, [&](const Check& each) {
        return each.code == check.code && each.status == Check::Status::Ok;
      });
      result_.checks.push_back(std::move(check));
    }
  }

  /// The server of `design` on a full fabric of its kind, with the machine's release of NCCL.
  static Scenario ordered(const Scenario& design, const Scenario& system) {
    const NodeSpec& node = design.imported ? design.imported->designed : design.node;
    Job job{.devices = gpu_numbers(node), .env = design.job.env, .nccl = system.job.nccl};
    // Those that a file only inherited were not ordered.
    std::erase_if(job.env, [&](const auto& variable) {
      return !is_nccl_variable(variable.first) ||
             (design.imported && design.imported->logged_variables.contains(variable.first));
    });
    return {
        .node = node, .advertised = design.advertised, .fabric = {.kind = design.fabric.kind}, .job = job};
  }

  void predict() {
    const Engine engine = confirming_engine(predictor_.options());
    const Scenario found = mended({});
    const Scenario due = design_ ? ordered(*design_, found) : mended(repairs_);
    result_.notes.merge(found.notes);
    for (CheckupTest& test : result_.tests) {
      if (const Row row = run(due, test, engine); row.busbw > Bandwidth()) test.expected = row;
      failure_of([&] {
        test.predicted = run(found, test, engine).busbw;
        if (test.predicted > Bandwidth())
          result_.notes.merge(predictor_.simulator(scenario_of(test, found)).notes());
      });
    }
  }

  /// Faults that all parts share leave nothing inside the machine to hold them to.
  void hold_to_reference() {
    const Scenario sound = mended(repairs_);
    const auto preset = design_ ? std::nullopt : nearest_preset(sound);
    if (!design_ && !preset) return;
    const Scenario reference = ordered(design_ ? *design_ : preset->second, sound);
    const Engine engine = confirming_engine(predictor_.options());
    if (preset) {
      result_.preset = preset->first;
      for (CheckupTest& test : result_.tests) {
        if (const Bandwidth rate = run(reference, test, engine).busbw; rate > Bandwidth())
          test.of_preset = rate;
      }
    }
    const std::string name = design_ ? "the design" : "the preset " + result_.preset;
    Check check{"design", Check::Status::Ok, "built to give what " + name + " gives"};
    weigh(sound, reference, check);
    const std::string parts = gpus_and_ports(reference, reference.node.gpu.name);
    const bool same_gpus = reference.node.gpu.base == sound.node.gpu.base &&
                           reference.job.devices.size() == sound.job.devices.size();
    if (check.cost < kShortOfDesign && same_gpus) {
      result_.checks.push_back({check.code, check.status, check.text});
      return;
    }
    const bool same_parts = parts == gpus_and_ports(sound, sound.node.gpu.name);
    const bool hides_switches = sound.notes.has("flat-virtual-tree") && same_parts;
    check.status = design_ || hides_switches ? Check::Status::Fault : Check::Status::Unknown;
    if (hides_switches) {
      for (CheckupTest& test : result_.tests) test.expected = run(reference, test, engine);
      check.text =
          fmt::format("NCCL sees a flat PCIe tree, and so plans worse than on {} with the same parts", name);
      check.fix = "set NCCL_TOPO_FILE to the provider's topology of this instance type";
    } else {
      check.text = same_parts ? fmt::format("{} gives more with the same GPUs and ports", name)
                              : fmt::format("this machine differs from {}, which has {}", name, parts);
      check.fix = design_
                      ? "collsim export SYSTEM --to dot draws each, and collsim explain local names the limit"
                      : "give --design to say what was ordered";
    }
    result_.checks.push_back(std::move(check));
  }

  void judge_measurement() {
    const auto& timed = machine_.all_reduce;
    if (!timed) {
      if (machine_.unmeasured.empty()) return;
      const bool corrupts = scan::contains(machine_.unmeasured, "WRONG VALUES");
      result_.checks.push_back({"measured", corrupts ? Check::Status::Fault : Check::Status::Unknown,
                                "not measured: " + machine_.unmeasured,
                                machine_.gpus.size() > 1 ? kCompareLog : "collsim-probe --brief"});
      return;
    }
    Scenario found = mended({});
    found.job.devices.clear();
    for (const std::string& bus_id : timed->gpus) {
      for_each_item(found.node, [&](const Item& item) {
        if (item.kind == Item::Kind::Gpu && item.bus_id == bus_id) found.job.devices.push_back(item.number);
      });
    }
    found.job.threads_per_process = static_cast<int>(found.job.devices.size());
    const auto row = found.job.devices.size() < std::max<std::size_t>(timed->gpus.size(), 2)
                         ? std::nullopt
                         : predictor_.try_run(found, timed->size, confirming_engine(predictor_.options()));
    if (!row) {
      result_.checks.push_back({"measured", Check::Status::Unknown,
                                "the probe ran on GPUs that cannot be simulated together", kCompareLog});
      return;
    }
    const Bandwidth measured = row->busbw_at(timed->time);
    if (timed->gpus.size() == gpu_numbers(found.node).size() && !result_.tests.empty() &&
        result_.tests.front().nodes == 1)
      result_.tests.front().measured = measured;
    Check check{"measured", Check::Status::Ok,
                fmt::format("{} GPUs measure {:.1f} GB/s where {:.1f} is predicted as they are",
                            timed->gpus.size(), measured.gbytes(), row->busbw.gbytes())};
    // One healthy machine in ten misses the interval's end, which is too many to call faulty.
    constexpr double kMargin = 0.9;
    if (measured < pass_mark(*row) * kMargin) {
      const bool is_sure = shows_wiring(machine_) || is_on_board(found.node);
      check = {check.code,
               is_sure ? Check::Status::Fault : Check::Status::Unknown,
               check.text,
               kCompareLog,
               1 - measured / row->busbw,
               "the measured all_reduce"};
    } else if (measured * kMargin > row->busbw_at(row->interval.lower)) {
      check = {check.code, Check::Status::Unknown, check.text + ", so the simulated rates are in doubt",
               "collsim calibrate fits the model to this machine"};
    }
    result_.checks.push_back(std::move(check));
  }

  static constexpr const char* kCompareLog = "run nccl-tests, and give its log to collsim compare local";

  /// Without what cannot be simulated.
  Machine machine_;
  const std::optional<Scenario>& design_;
  Predictor predictor_;
  Repairs repairs_;
  Checkup result_;
};

}  // namespace

std::string_view name_of(Check::Status status) {
  constexpr std::array<std::string_view, 3> kNames = {"fault", "unknown", "ok"};
  return kNames.at(static_cast<std::size_t>(status));
}

Checkup doctor(const Machine& machine, const std::optional<Scenario>& design, const Options& options) {
  return Doctor(machine, design, options).examine();
}

}  // namespace collsim::detail
