#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "input/node/machine/local.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace nvml {
namespace {

// These are as in nvml.h, which the build does not need.
constexpr int kSuccess = 0;
constexpr int kNotPermitted = 4;
constexpr int kNoSuchFunction = 13;
constexpr int kBlockedBySystem = 17;
constexpr int kGpuEnd = 0;
constexpr int kSwitchEnd = 2;
constexpr int kPeerReads = 0;
constexpr int kPeerStatusUnknown = 6;
constexpr unsigned kMostLinks = 36;
using Handle = void*;
struct PciInfo {
  std::array<char, 16> short_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned ids;
  unsigned subsystem;
  std::array<char, 32> bus_id;
};

class Library {
 public:
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function == nullptr ? kNoSuchFunction : function(arguments...);
  }

  /// For a function whose last argument receives its result.
  template <typename Value, typename... Arguments>
  std::optional<Value> get(const char* name, Arguments... arguments) const {
    Value value{};
    return call(name, arguments..., &value) == kSuccess ? std::optional(value) : std::nullopt;
  }

  template <typename... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, 256> buffer{};
    call(name, arguments..., buffer.data(), static_cast<unsigned>(buffer.size() - 1));
    return buffer.data();
  }

  /// Returns why it does not work, if it does not.
  [[nodiscard]] std::string start() const {
    if (library_ == nullptr) return kNoNvml;
    const int status = call("nvmlInit_v2");
    if (status == kSuccess) return {};
    auto* describe = reinterpret_cast<const char* (*)(int)>(dlsym(library_, "nvmlErrorString"));
    return describe == nullptr ? fmt::format("error {}", status) : describe(status);
  }

 private:
  /// It stays loaded, since it may have started threads.
  void* library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);
};

std::string bus_id_of(const PciInfo& pci) {
  return fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
}

std::optional<std::vector<std::string>> read_nvlinks(const Library& library, Handle gpu) {
  constexpr unsigned kLastDevice = 0x1f;
  std::optional<std::vector<std::string>> ends;
  for (unsigned link = 0; link < kMostLinks; ++link) {
    const auto is_up = library.get<int>("nvmlDeviceGetNvLinkState", gpu, link);
    if (is_up && !ends) ends.emplace();
    // An idle link may sleep, which is a third state.
    if (!ends || is_up.value_or(0) == 0) continue;
    const auto kind = library.get<int>("nvmlDeviceGetNvLinkRemoteDeviceType", gpu, link);
    const auto far = library.get<PciInfo>("nvmlDeviceGetNvLinkRemotePciInfo_v2", gpu, link);
    const bool has_address = far && far->device <= kLastDevice && far->short_bus_id[0] != 0;
    if (!far && kind == kGpuEnd) return std::nullopt;
    // As for NCCL, an end without an address is an NVSwitch that a hypervisor hides.
    ends->push_back(has_address && kind != kSwitchEnd ? bus_id_of(*far) : Machine::kNvswitch);
  }
  return ends;
}

void add_gpu(const Library& library, Handle handle, Machine& machine) {
  const auto pci = library.get<PciInfo>("nvmlDeviceGetPciInfo_v3", handle);
  Machine::Gpu gpu{.bus_id = pci ? bus_id_of(*pci) : "",
                   .name = library.text("nvmlDeviceGetName", handle),
                   .nvlinks = read_nvlinks(library, handle)};
  // A sandbox may hide the address, or give all GPUs the same.
  if (!lspci::address_in(gpu.bus_id) ||
      std::ranges::count(machine.gpus, gpu.bus_id, &Machine::Gpu::bus_id) > 0)
    gpu.bus_id = fmt::format("ffff:{:02x}:00.0", machine.gpus.size() + 1);
  int major = 0;
  if (const auto minor = library.get<int>("nvmlDeviceGetCudaComputeCapability", handle, &major))
    gpu.sm = std::clamp(10 * major + *minor, 0, kSmRange.max);

  auto device = std::ranges::find(machine.devices, gpu.bus_id, &Machine::Device::bus_id);
  if (device == machine.devices.end()) {
    machine.shows_tree = false;
    device = machine.devices.insert(
        device, {.bus_id = gpu.bus_id,
                 .pci_class = "0302",
                 .description = fmt::format("10de:{:04x} NVIDIA", pci ? pci->ids >> 16U : 0)});
  }
  const auto take = [&](const char* name, int most, int& value) {
    if (const int found = library.get<int>(name, handle).value_or(0); found > 0 && found <= most)
      value = found;
  };
  // An idle GPU lowers its link's generation, and some even the one that they advertise.
  take("nvmlDeviceGetMaxPcieLinkGeneration", 6, device->capable.generation);
  if (device->capable.lanes == 0) take("nvmlDeviceGetMaxPcieLinkWidth", 32, device->capable.lanes);
  take("nvmlDeviceGetCurrPcieLinkWidth", 32, device->trained.lanes);

  constexpr unsigned kIdlePercent = 10;
  const auto load = library.get<std::array<unsigned, 2>>("nvmlDeviceGetUtilizationRates", handle);
  // A job that waits for requests shows only in the memory, which is given as total, free and used.
  const auto memory = library.get<std::array<std::uint64_t, 3>>("nvmlDeviceGetMemoryInfo", handle);
  if ((load && load->front() > kIdlePercent) || (memory && memory->back() > memory->front() / 4))
    machine.gpus_are_busy = true;
  machine.gpus.push_back(std::move(gpu));
}

}  // namespace
}  // namespace nvml

void read_nvml(Machine& machine) {
  const nvml::Library library;
  machine.driver_error = library.start();
  if (!machine.driver_error.empty()) return;
  machine.driver = library.text("nvmlSystemGetDriverVersion");
  const int count = std::min(library.get<int>("nvmlDeviceGetCount_v2").value_or(0), kMaxGpusPerNode);
  std::vector<nvml::Handle> handles;
  for (int index = 0; index < count; ++index) {
    nvml::Handle handle = nullptr;
    const int status = library.call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
    if (status == nvml::kSuccess) {
      nvml::add_gpu(library, handles.emplace_back(handle), machine);
    } else if (status != nvml::kNotPermitted && status != nvml::kBlockedBySystem) {
      ++machine.lost_gpus;
    }
  }
  if (handles.size() > 1 && machine.gpus[0].name == machine.gpus[1].name) {
    const auto status = library.get<int>("nvmlDeviceGetP2PStatus", handles[0], handles[1], nvml::kPeerReads);
    if (status && *status < nvml::kPeerStatusUnknown) machine.p2p = *status == 0;
  }
  library.call("nvmlShutdown");
  // Older drivers do not say what kind of device a link leads to.
  for (Machine::Gpu& gpu : machine.gpus) {
    if (!gpu.nvlinks) continue;
    for (std::string& end : *gpu.nvlinks) {
      const Machine::Device* far = machine.device(end);
      if (far != nullptr && far->pci_class == "0680") end = Machine::kNvswitch;
    }
  }
}

}  // namespace collsim::detail
