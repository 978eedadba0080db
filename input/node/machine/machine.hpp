// What a server says of itself, before any of it is judged. What it did not say is empty.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "input/node/lspci/functions.hpp"
#include "spec/node.hpp"

namespace collsim::detail {

inline constexpr const char* kNoNvml = "libnvidia-ml.so.1 was not found";
/// Of each list in a Machine.
inline constexpr std::size_t kMostMachineEntries = 4096;

struct Machine {
  /// A bridge, a GPU, an NVSwitch or a network function.
  struct Device {
    std::string bus_id;
    /// "0302".
    std::string pci_class;
    /// "10de:2330", and then any name.
    std::string description;
    std::string subsystem;
    /// Of a bridge: the bus below it.
    std::optional<int> secondary;
    std::optional<int> numa_node;
    lspci::LinkState capable;
    lspci::LinkState trained;
    /// Only root can read these two: ACS sends peer traffic to the CPU, and a NIC's writes may pass each
    /// other.
    std::optional<bool> redirects;
    std::optional<bool> relaxed_ordering;
  };

  /// One that the driver shows.
  struct Gpu {
    std::string bus_id;
    std::string name;
    int sm = 0;
    /// The far end of each NVLink that is up: a bus id, or kNvswitch.
    std::optional<std::vector<std::string>> nvlinks;
    /// What the probe measured between it and host memory, in the faster direction.
    std::optional<Bandwidth> copy_rate;
  };

  struct Port {
    /// As in the kernel's numbers, less one. Init has a link, but no subnet manager has set it up.
    enum class State { Down, Init, Armed, Active };
    std::string bus_id;
    std::string name;
    /// On its chip. An interface without RDMA has 0.
    int number = 1;
    State state = State::Active;
    /// "InfiniBand" or "Ethernet".
    std::string layer;
    std::optional<Bandwidth> speed;
  };

  struct Variable {
    std::string name;
    std::string value;
    /// A file, or kShell.
    std::string source;
  };

  struct File {
    std::string path;
    /// Empty if it cannot be read.
    std::string text;
  };

  /// What the probe timed.
  struct AllReduce {
    /// By bus id, in rank order.
    std::vector<std::string> gpus;
    Bytes size;
    Duration time;
  };

  static constexpr const char* kNvswitch = "nvswitch";
  static constexpr const char* kShell = "the shell";

  /// What errors name.
  std::string place;
  /// Its name is the maker's.
  CpuPart cpu;
  /// For each socket, the NUMA domains that have cores.
  std::vector<std::vector<int>> sockets;
  bool is_virtual = false;
  /// The devices came from the bus, and not from the drivers alone.
  bool shows_tree = false;
  std::vector<Device> devices;
  std::optional<Bios::Iommu> iommu;

  std::string driver;
  /// Why NVML did not answer.
  std::string driver_error;
  std::vector<Gpu> gpus;
  /// The GPUs that the driver counts, but cannot reach.
  int lost_gpus = 0;
  bool gpus_are_busy = false;
  std::optional<bool> p2p;

  /// Absent where the source shows only the cards.
  std::optional<std::vector<Port>> ports;
  /// /dev/infiniband, which a container may lack.
  bool has_verbs = true;
  std::optional<bool> gdr;

  std::string nccl_version;
  std::string nccl_library;
  std::vector<Variable> variables;
  std::optional<File> topology_file;

  std::optional<AllReduce> all_reduce;
  /// Why the probe did not time it.
  std::string unmeasured;

  /// Null if there is none.
  [[nodiscard]] const Device* device(const std::string& bus_id) const {
    for (const Device& each : devices) {
      if (each.bus_id == bus_id) return &each;
    }
    return nullptr;
  }

  [[nodiscard]] bool shows_nvlinks() const {
    return std::ranges::any_of(gpus, [](const Gpu& gpu) { return gpu.nvlinks.has_value(); });
  }
};

/// Whether a Machine keeps it among its variables. NCCL_TESTS_* are a benchmark's, and not the machine's.
inline bool is_nccl_variable(std::string_view name) {
  return (name.starts_with("NCCL_") || name.starts_with("OFI_NCCL_")) && !name.starts_with("NCCL_TESTS_") &&
         name != "NCCL_TOPO_FILE" &&
         name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string_view::npos;
}

}  // namespace collsim::detail
