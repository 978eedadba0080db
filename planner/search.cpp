#include "planner/search.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace collsim {
namespace {

constexpr int kStepsWithSameOrder = 1 << 8;
constexpr int kStepsPerAttempt = 1 << 14;
/// Once spent, the search settles for what it has.
constexpr int kStepsPerSearch = 1 << 19;
/// Slower channels are not worth trying below this share of the speed already found.
constexpr double kSlowestShare = 0.49;

/// The path types that occur, best first.
class TypeRange {
 public:
  void add(PathType type) { present_ |= 1U << static_cast<unsigned>(type); }
  [[nodiscard]] PathType best(PathType if_empty) const {
    return present_ == 0 ? if_empty
                         : std::min(static_cast<PathType>(std::countr_zero(present_)), PathType::SYS);
  }
  [[nodiscard]] PathType worst() const { return worst_within(PathType::DIS); }
  /// Two limits with the same answer admit the same paths.
  [[nodiscard]] PathType worst_within(PathType limit) const {
    const unsigned admitted = present_ & ((2U << static_cast<unsigned>(limit)) - 1);
    return static_cast<PathType>(std::bit_width(admitted | 1U) - 1);
  }

 private:
  unsigned present_ = 0;
};

PathType one_worse(PathType type) { return static_cast<PathType>(static_cast<int>(type) + 1); }

class ChannelSearch {
 public:
  ChannelSearch(const SearchSpace& space, const SearchGoal& goal)
      : space_(space),
        paths_(space.paths),
        rules_(paths_.settings().release->search),
        generation_(paths_.settings().release->generation(paths_.graph().sm)),
        goal_(goal) {
    survey();
    strictest_ = strictest_limits();
    limits_ = strictest_;
    best_.limits.pattern = goal.pattern;
  }

  ChannelGraph run() {
    do {
      attempt(limits_);
    } while (!is_good_enough() && relax());
    if (best_.channels.empty()) return best_;
    if (rules_.splits_first) split_fast_channels();
    speed_up();
    if (!rules_.splits_first) split_fast_channels();
    return best_;
  }

 private:
  // Each relaxation loosens one limit by a notch and returns true, or restores it and returns false. They are
  // listed cheapest first, and turn like the wheels of an odometer.
  bool relax() {
    if (let_orders_differ()) return true;
    if (steps_spent_ > kStepsPerSearch && found()) return false;
    return use_plain_tree() || admit_farther_gpus() || admit_farther_nics() || cross_nics() || slow_down();
  }

  bool let_orders_differ() {
    // AMD's socket links do best when all channels cross them between the same GPUs.
    const bool across_amd =
        paths_.graph().cpu == DeviceGraph::Cpu::Amd && limits_.type_intra == PathType::SYS;
    const bool loosens = limits_.same_order && !(across_amd && rules_.same_order_across_amd);
    limits_.same_order = !loosens && strictest_.same_order;
    return loosens;
  }

  bool use_plain_tree() {
    const bool loosens = limits_.pattern == Pattern::BalancedTree && generation_ >= Generation::Hopper;
    // Once a plain tree is the best, balanced ones are not tried again.
    limits_.pattern = loosens ? Pattern::PlainTree : best_.limits.pattern;
    return loosens;
  }

  bool admit_farther_gpus() {
    const PathType worst = networked() ? limits_.type_inter : intra_types_.worst();
    const bool loosens = limits_.type_intra < std::min(worst, PathType::NET) &&
                         (!found() || limits_.type_intra < best_.limits.type_intra);
    limits_.type_intra = loosens ? one_worse(limits_.type_intra) : strictest_.type_intra;
    return loosens;
  }

  bool admit_farther_nics() {
    // A balanced tree may need a way back from the NIC that is worse than any way to it.
    const bool looks_beyond = generation_ < Generation::Hopper && !rules_.tree_search_bug;
    const PathType worst = looks_beyond ? PathType::SYS : std::min(send_types_.worst(), PathType::NET);
    const bool loosens = networked() && limits_.type_inter < worst &&
                         (!found() || limits_.type_inter < std::max(best_.limits.type_inter, PathType::PXN));
    limits_.type_inter = loosens ? one_worse(limits_.type_inter) : strictest_.type_inter;
    return loosens;
  }

  bool cross_nics() {
    const bool loosens = limits_.crossing == Crossing::None && can_cross(best_.limits.pattern) &&
                         paths_.settings().cross_nic == CrossNic::IfFaster;
    const Crossing crossing = rules_.pairs_crossings ? Crossing::Paired : Crossing::Any;
    limits_.crossing = loosens ? crossing : strictest_.crossing;
    return loosens;
  }

  bool slow_down() {
    const auto slower = std::ranges::upper_bound(speeds_, limits_.speed_inter, std::greater{});
    if (slower == speeds_.end() || (found() && *slower / best_.limits.speed_inter <= kSlowestShare))
      return false;
    limits_.speed_intra = limits_.speed_inter = *slower;
    return true;
  }

  [[nodiscard]] bool networked() const { return paths_.nets() > 0; }
  [[nodiscard]] bool found() const { return !best_.channels.empty(); }
  [[nodiscard]] bool can_cross(Pattern pattern) const {
    return paths_.nets() > 1 && (pattern == Pattern::Ring || pattern == Pattern::BalancedTree);
  }
  [[nodiscard]] bool is_good_enough() const {
    return best_.size() == goal_.most_channels ||
           best_.size() * whole_mbps(best_.limits.speed_inter) >= whole_mbps(gpu_total_);
  }

  void survey() {
    const SpeedLadder& ladder = rules_.speeds.at(static_cast<std::size_t>(generation_));
    for (const double speed : networked() ? ladder.several_nodes : ladder.one_node) {
      speeds_.push_back(Bandwidth::from_gbytes(speed));
    }
    for (int gpu = 0; gpu < paths_.gpus(); ++gpu) {
      gpu_total_ = std::max(gpu_total_, paths_.total_width(gpu));
      for (int peer = 0; peer < paths_.gpus(); ++peer) {
        if (peer == gpu) continue;
        intra_types_.add(paths_.between(gpu, peer).path.type);
        if (!networked()) widest_path_ = std::max(widest_path_, paths_.between(gpu, peer).path.width);
      }
      for (int net = 0; net < paths_.nets(); ++net) {
        const PathTable::NetPaths& both = paths_.with_net(gpu, net);
        send_types_.add(both.send.type);
        inter_types_.add(both.send.type);
        inter_types_.add(both.receive.type);
        widest_path_ = std::max(widest_path_, both.send.width);
      }
    }
    if (paths_.gpus() == 1 && !networked()) widest_path_ = gpu_total_ = Bandwidth::from_gbytes(5000);
  }

  [[nodiscard]] GraphLimits strictest_limits() const {
    // A chain has one link fewer than a ring.
    const int gpus = paths_.gpus();
    const Bandwidth total =
        gpus > 1 && goal_.pattern != Pattern::Ring ? gpu_total_ * gpus / (gpus - 1) : gpu_total_;
    const auto speed = std::find_if(speeds_.begin(), speeds_.end() - 1, [&](Bandwidth each) {
      return whole_mbps(each) <= whole_mbps(widest_path_) &&
             whole_mbps(each) * goal_.fewest_channels <= whole_mbps(total);
    });
    const bool crosses = can_cross(goal_.pattern) && paths_.settings().cross_nic == CrossNic::Always;
    return {.pattern = goal_.pattern,
            .speed_intra = *speed,
            .speed_inter = *speed,
            .type_intra = intra_types_.best(PathType::LOC),
            .type_inter = send_types_.best(PathType::PIX),
            .crossing = crosses ? Crossing::Any : Crossing::None,
            .same_order = goal_.pattern != Pattern::Nvls};
  }

  /// Limits that admit the same paths pack alike, so each such attempt is made once.
  const Packing& attempt(const GraphLimits& limits) {
    GraphLimits key = limits;
    key.type_intra = intra_types_.worst_within(limits.type_intra);
    key.type_inter = inter_types_.worst_within(limits.type_inter);
    const auto [known, is_new] = attempts_.try_emplace(key);
    Packing& packing = known->second;
    const int steps = limits.same_order ? kStepsWithSameOrder : kStepsPerAttempt;
    if (is_new) packing = pack_channels(space_, limits, goal_.most_channels, steps);
    steps_spent_ += limits.same_order ? steps : packing.steps;
    if (beats_best(packing.graph)) {
      best_ = packing.graph;
      best_.limits = limits;
    }
    return packing;
  }

  [[nodiscard]] bool beats_best(const ChannelGraph& graph) const {
    if (graph.size() < goal_.fewest_channels) return false;
    const GraphLimits& mine = graph.limits;
    const GraphLimits& theirs = best_.limits;
    if (goal_.pattern == Pattern::Nvls) {
      return graph.size() > best_.size() ||
             graph.size() * whole_mbps(mine.speed_inter) > best_.size() * whole_mbps(theirs.speed_inter);
    }
    const int more_crossed =
        (mine.crossing != Crossing::None ? 1 : 0) - (theirs.crossing != Crossing::None ? 1 : 0);
    const std::int64_t total = graph.size() * whole_mbps(mine.speed_intra);
    const std::int64_t to_beat =
        whole_mbps(theirs.speed_intra * best_.size() * (1 + more_crossed * rules_.crossing_handicap));
    if (total != to_beat) return total > to_beat;
    return mine.pattern == theirs.pattern && mine.crossing == theirs.crossing && graph.hops < best_.hops;
  }

  /// One thread block cannot drive a fast channel, so each becomes two of half the speed.
  void split_fast_channels() {
    const double speed = best_.limits.speed_intra.gbytes();
    const int before = best_.size();
    const bool enough_blocks = paths_.graph().sm > 80 && rules_.splits_sparingly && speed < 50 && before > 4;
    if (goal_.pattern == Pattern::Nvls || speed < 25 || enough_blocks) return;
    const int after = std::min(2 * before, goal_.most_channels);
    if (after == before) return;
    for (int i = before; i < after; ++i) best_.channels.push_back(GraphChannel(best_.channels[i - before]));
    best_.limits.speed_intra = best_.limits.speed_intra / 2;
    best_.limits.speed_inter = best_.limits.speed_inter / 2;
  }

  /// With the channel count fixed, climbs the speeds again. Rings raise both speeds. The others raise the
  /// side that has room to spare, to at most twice the other, for as long as that works.
  void speed_up() {
    const bool ring = goal_.pattern == Pattern::Ring;
    const bool nvls = goal_.pattern == Pattern::Nvls;
    if ((ring || nvls) && !rules_.splits_first) return;
    GraphLimits limits = best_.limits;
    auto rung = std::find_if(speeds_.begin(), speeds_.end() - 1,
                             [&](Bandwidth speed) { return speed <= limits.speed_inter; });
    limits.speed_intra = limits.speed_inter = *rung;
    Bandwidth GraphLimits::*const raised = nvls ? &GraphLimits::speed_inter : &GraphLimits::speed_intra;
    const Bandwidth ceiling = *rung * 2;
    goal_.fewest_channels = best_.size();
    // From here on only more bandwidth counts.
    best_.hops = 0;
    while (rung != speeds_.begin() && (ring || (best_.limits.*raised == *rung && *rung < ceiling))) {
      limits.*raised = *--rung;
      if (ring) limits.speed_inter = *rung;
      if (attempt(limits).cut_short) break;
    }
  }

  const SearchSpace& space_;
  const PathTable& paths_;
  const SearchRules& rules_;
  Generation generation_;
  SearchGoal goal_;
  std::vector<Bandwidth> speeds_;
  TypeRange intra_types_;
  TypeRange send_types_;
  TypeRange inter_types_;
  Bandwidth widest_path_;
  Bandwidth gpu_total_;
  GraphLimits strictest_;
  GraphLimits limits_;
  ChannelGraph best_;
  std::map<GraphLimits, Packing> attempts_;
  int steps_spent_ = 0;
};

}  // namespace

ChannelGraph search_channels(const SearchSpace& space, const SearchGoal& goal) {
  return ChannelSearch(space, goal).run();
}

}  // namespace collsim
