#include "analysis/place/place.hpp"

#include "cli/command.hpp"
#include "core/error.hpp"
#include "input/sharing.hpp"
#include "input/text/host_list.hpp"
#include "report/commands/host_placement.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::cli {
namespace {

class PlaceCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {
        "place", "Which of the free hosts should a job get, and in which order?",
        "collsim place dgx-h100 --fabric dump.txt --free 'gpu[001-120]' --nodes 8\n"
        "collsim place cluster.json --free \"$(sinfo -h -t idle -o %N)\" --nodes 16 --collective alltoall"};
  }

  void declare(Flags& flags) override {
    flags.option(
        "--free", "LIST", "The hosts to choose from, as in gpu[001-120] (default: all)",
        [this](const std::string& list) {
          request_.free = expand_host_list(list, kMaxCables);
          if (request_.free.empty()) throw Error("the list is empty, so no host is free");
        },
        Flags::Several::Commas);
    flags.option("--beside", "JOBS", "The jobs that are running, as for `collsim share`", beside_);
    system_.declare(flags);
    engine_.declare(flags);
    declare_format(flags, format_);
  }

  Exit run() override {
    SystemFlags cluster = system_;
    const auto nodes = cluster.take_nodes();
    Scenario system = load_cluster(cluster);
    request_.nodes = nodes.value_or(system.nodes);
    if (!beside_.empty()) request_.beside = load_sharing_jobs(beside_, system, system.notes);
    const Options options = engine_.options(system.notes);
    const HostPlacement placement = place(system, request_, options);
    print([&](Format format) { return write_host_placement(placement, format); }, placement.notes);
    return Exit::Done;
  }

 private:
  /// A rack's preset has nodes of its own, and a fabric may have fewer. Then the job's will do.
  [[nodiscard]] Scenario load_cluster(const SystemFlags& cluster) const {
    try {
      return cluster.load();
    } catch (const Error& of_cluster) {
      try {
        return system_.load();
      } catch (const Error&) {
        throw Error(of_cluster);
      }
    }
  }

  PlacementRequest request_;
  std::string beside_;
};

}  // namespace

std::unique_ptr<Command> place_command() { return std::make_unique<PlaceCommand>(); }

}  // namespace collsim::detail::cli
