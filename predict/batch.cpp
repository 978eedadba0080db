#include "predict/batch.hpp"

#include <algorithm>
#include <map>

#include "core/quantities.hpp"

namespace collsim::detail {

Options for_one_of_many(Options options) {
  options.threads = 1;
  options.progress = nullptr;
  if (!options.search_cache) options.search_cache = make_search_cache();
  return options;
}

TaskProgress::TaskProgress(std::function<void(double)> report, std::size_t tasks)
    : report_(std::move(report)), tasks_(tasks) {}

std::function<void(double)> TaskProgress::of_one_task() {
  return [this, reported = std::make_shared<double>()](double done) {
    add(done - std::exchange(*reported, done));
  };
}

void TaskProgress::add(double tasks) {
  const std::scoped_lock lock(mutex_);
  if (report_) report_(std::min(1.0, (done_ += tasks) / static_cast<double>(tasks_)));
}

void warn_if_above_gpu_memory(const Scenario& scenario, Bytes size, Notes& notes) {
  if (size <= scenario.node.gpu.memory) return;
  notes.warn("size-above-memory", "a buffer of " + format_size(size) + " does not fit into the memory of " +
                                      scenario.node.gpu.name);
}

void warn_if_deep_tree(const Plan& plan, const Row& row, Notes& notes) {
  constexpr std::size_t kDeepTreeNodes = 32;
  const bool tree = row.choice.algorithm == Algorithm::Tree || row.choice.algorithm == Algorithm::NVLSTree;
  if (!tree || row.size < kMiB * 128 || plan.domains.size() < kDeepTreeNodes) return;
  notes.warn("deep-tree",
             "measured trees over this many nodes were up to twice as slow as predicted from 128 MiB up");
}

Notes merge_notes(const std::vector<const Notes*>& sources,
                  const std::function<std::string(const std::vector<std::size_t>&)>& name) {
  Notes distinct;
  std::map<std::pair<Note::Kind, std::string>, std::vector<std::size_t>> holders;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    distinct.merge(*sources[source]);
    for (const Note& note : sources[source]->all()) holders[{note.kind, note.text}].push_back(source);
  }
  Notes merged;
  for (Note& note : distinct.all()) {
    const std::vector<std::size_t>& held_by = holders.at({note.kind, note.text});
    if (held_by.size() < sources.size()) note.text.insert(0, name(held_by) + ": ");
    merged.add(std::move(note));
  }
  return merged;
}

}  // namespace collsim::detail
