#include "analysis/predictor.hpp"

#include "core/error.hpp"
#include "core/hash.hpp"
#include "input/scenario/writer.hpp"
#include "spec/hosts.hpp"
#include "spec/validate.hpp"

namespace collsim::detail {

namespace {

std::uint64_t fingerprint(const SwitchGraph& graph) {
  const std::hash<std::string> text;
  const auto port = [](SwitchGraph::SwitchPort end) { return pack(end.index, end.port); };
  const auto rate = [](Bandwidth each) { return std::hash<double>()(each.gbytes()); };
  std::uint64_t hash = graph.placement_only ? 1 : 0;
  for (const std::string& name : graph.switches) hash = hash_with(hash, text(name));
  for (const SwitchGraph::Trunk& trunk : graph.trunks)
    hash = hash_of({hash, port(trunk.a), port(trunk.b), rate(trunk.rate)});
  for (const SwitchGraph::Host& host : graph.hosts) {
    hash = hash_of({hash, text(host.name), text(host.block)});
    for (const SwitchGraph::HostCable& cable : host.cables)
      hash = hash_of({hash, text(cable.adapter), port(cable.to), rate(cable.rate)});
  }
  return hash;
}

}  // namespace

struct Predictor::Variant {
  std::mutex mutex;
  std::optional<Simulator> simulator;
  std::map<std::pair<std::vector<Bytes>, Engine>, std::vector<Row>> sweeps;

  const Simulator& planned(const Scenario& scenario, const Options& options) {
    if (!simulator) {
      // Scenarios that differ only in sizes and notes share this variant, so it keeps none of their notes.
      Scenario bare = scenario;
      bare.notes = {};
      simulator.emplace(bare, options);
    }
    return *simulator;
  }
};

Predictor::Predictor(Options options) : options_(std::move(options)) {
  if (!options_.search_cache) options_.search_cache = make_search_cache();
}

std::string Predictor::identity(const Scenario& scenario) {
  Scenario any_size = scenario;
  any_size.job.sizes = SizeRange{};
  if (!scenario.fabric.graph) return write_scenario(any_size);
  // Written out, a large fabric would make each key megabytes long.
  any_size.hosts = job_hosts(scenario);
  any_size.fabric.graph.reset();
  return write_scenario(any_size) + std::to_string(fingerprint(*scenario.fabric.graph));
}

Predictor::Variant& Predictor::variant(const Scenario& scenario) {
  std::string key = identity(scenario);
  const std::lock_guard lock(mutex_);
  auto& found = variants_[std::move(key)];
  if (!found) found = std::make_shared<Variant>();
  return *found;
}

Simulator Predictor::simulator(const Scenario& scenario) {
  Variant& found = variant(scenario);
  const std::lock_guard lock(found.mutex);
  return found.planned(scenario, options_);
}

Simulator Predictor::screening_simulator(const Scenario& scenario) {
  return simulator(scenario).with_options(side_options(options_));
}

std::vector<Row> Predictor::try_sweep(const Scenario& scenario, const std::vector<Bytes>& sizes,
                                      Engine engine) {
  Variant& found = variant(scenario);
  const std::lock_guard lock(found.mutex);
  if (const auto known = found.sweeps.find({sizes, engine}); known != found.sweeps.end())
    return known->second;
  std::vector<Row> rows;
  try {
    validate(scenario);
    rows = found.planned(scenario, options_)
               .with_options(side_options(options_, engine))
               .sweep(scenario.job.collective, sizes);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::BadInput) throw;
  }
  return found.sweeps[{sizes, engine}] = rows;
}

std::optional<Row> Predictor::try_run(const Scenario& scenario, Bytes size, Engine engine) {
  const std::vector<Row> rows = try_sweep(scenario, {size}, engine);
  return rows.empty() ? std::nullopt : std::optional(rows.front());
}

std::optional<RowPair> Predictor::try_both(const Scenario& before, const Scenario& after, Bytes size,
                                           Engine engine) {
  const auto old_row = try_run(before, size, engine);
  if (!old_row) return std::nullopt;
  const auto new_row = try_run(after, size, old_row->engine == Engine::Fast ? Engine::Fast : engine);
  if (!new_row) return std::nullopt;
  if (new_row->engine == old_row->engine) return RowPair{*old_row, *new_row};
  return try_both(before, after, size, Engine::Fast);
}

}  // namespace collsim::detail
