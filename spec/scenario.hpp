// A system and a job as plain values: what every reader produces and every analysis takes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/notes.hpp"
#include "core/units.hpp"
#include "core/vocabulary.hpp"
#include "spec/node.hpp"

namespace collsim {

/// In spec/switch_graph.hpp.
struct SwitchGraph;
namespace detail {
/// In spec/imported_node.hpp.
struct ImportedNode;
}  // namespace detail

struct FabricSpec {
  enum class Kind { InfiniBand, Roce, Slingshot, Efa, Tcp };
  enum class Layout { Rail, TopOfRack, Dragonfly };
  enum class Routing { Adaptive, Static, Ecmp, Spray };
  Kind kind = Kind::InfiniBand;
  Layout layout = Layout::Rail;
  Routing routing = Routing::Adaptive;
  std::optional<int> nodes_per_leaf;
  std::optional<int> radix;
  double oversubscription = 1;
  std::uint64_t seed = 0;
  bool sharp = false;
  /// Parallel fabrics, one per port of a NIC. A NIC with one port is split among them.
  int planes = 1;
  /// Of a dragonfly.
  std::optional<int> nodes_per_group = {};
  /// The fabric that is really there. Null for a planned one, which the other members describe.
  std::shared_ptr<const SwitchGraph> graph = {};
  /// Without it the fabric is lossless by pauses alone, and a jam spreads to those who share its way.
  bool congestion_control = true;

  /// Whether a connection uses all its paths at once.
  [[nodiscard]] bool spreads() const { return routing == Routing::Adaptive || routing == Routing::Spray; }
};

struct Fault {
  /// Absent: every node.
  std::optional<int> node;
  /// "gpuN", "nicN" or a switch's name (the reader turns a NIC's name into "nicN"); empty for the whole node.
  std::string device;
  std::optional<Bandwidth> speed;
  std::optional<Uplink> link;
  std::optional<int> nvlinks;
  bool down = false;
  std::optional<bool> gdr;
  std::optional<double> slowdown;
  std::optional<bool> acs;
  /// In place of `node`. The fault is left out of a job that does not run there.
  std::string host = {};
  /// In place of all these: a switch of the fabric, or with `port` one of its cables.
  std::string fabric_switch = {};
  std::optional<int> port = {};
  bool operator==(const Fault&) const = default;
};

/// nccl-tests' -b, -e, -f and -i.
struct SizeRange {
  Bytes min{8};
  Bytes max = kGiB * 8;
  /// 1 or less steps by `step`.
  std::int64_t factor = 2;
  Bytes step = kMiB;
};

struct DataType {
  std::string name = "float";
  Bytes size{4};
};

struct NcclVersion {
  int major = 2;
  int minor = 27;
  auto operator<=>(const NcclVersion&) const = default;
};

/// How the buffers are made known to NCCL; the values are those of nccl-tests' -R.
enum class Registration {
  None,
  /// Each rank by itself, with ncclCommRegister.
  Local,
  /// All ranks together, as windows at equal offsets.
  Symmetric,
};

/// A layer of a mixture of experts, spread evenly over the ranks of each communicator.
struct Experts {
  /// DeepEP's two sets of kernels.
  enum class Mode { LowLatency, Throughput };
  int count = 0;
  int top_k = 0;
  int hidden = 0;
  /// Per rank; each gives a row. Without any, a list in Job::sizes serves.
  std::vector<int> tokens = {};
  Mode mode = Mode::LowLatency;
  /// The most NVLink domains that a token goes to.
  std::optional<int> node_limit = {};
  /// The busiest rank's load over the mean.
  double skew = 1;
  /// 8, with scales, or 16. A combine always has 16.
  int dispatch_bits = 8;
  /// Of the throughput mode. The other takes the whole GPU.
  int sms = 20;
  bool operator==(const Experts&) const = default;
};

struct Job {
  Collective collective = Collective::AllReduce;
  /// The GPUs used on each node, in rank order. Never empty; CUDA_VISIBLE_DEVICES is already applied.
  std::vector<int> devices;
  int gpus_per_thread = 1;
  int threads_per_process = 1;
  std::variant<SizeRange, std::vector<Bytes>> sizes;
  DataType dtype;
  std::string reduction = "sum";
  Rank root = 0;
  /// nccl-tests' -n, -c and -z.
  int iterations = 20;
  bool check = true;
  bool blocking = false;
  bool cuda_graph = false;
  std::map<std::string, std::string> env;
  NcclVersion nccl;
  /// Consecutive ranks share each of `devices`. `gpus_per_thread` then counts ranks, as nccl-tests does.
  int ranks_per_gpu = 1;
  Registration registration = Registration::None;
  /// The cores to which the launcher binds each process, and so its ranks' proxies. 0 where it does not.
  int cores_per_process = 0;
  /// For dispatch and combine.
  std::optional<Experts> experts = {};

  [[nodiscard]] int ranks_per_node() const { return static_cast<int>(devices.size()) * ranks_per_gpu; }
};

struct Scenario {
  NodeSpec node;
  /// What NCCL is shown, where that differs from the wiring. NCCL_TOPO_FILE is already applied.
  std::optional<NodeSpec> advertised;
  int nodes = 1;
  FabricSpec fabric;
  std::vector<Fault> faults;
  Job job;
  /// What the readers had to assume or leave out.
  Notes notes;
  /// The name of each node; those beyond `nodes` stay idle. Without any, a job takes the fabric's first
  /// hosts.
  std::vector<std::string> hosts = {};
  /// Set if `node` was read from the machine itself. Not part of the promised interface.
  std::shared_ptr<const detail::ImportedNode> imported = {};
};

}  // namespace collsim
