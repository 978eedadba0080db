// The built-in parts and presets, and parts that a scenario derives from them.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/text/json/value.hpp"
#include "spec/node.hpp"

namespace collsim::detail {

/// A GPU part, with what helps to recognise it and to fill in a file that says little.
struct GpuEntry {
  /// How such GPUs are usually joined. An Hgx board is a mesh of four, or else has NVSwitches.
  enum class Board { None, Hgx, NvSwitch, Mesh, CubeMesh };
  GpuPart part;
  Uplink pcie;
  /// It hangs off its CPU by NVLink-C2C.
  bool c2c = false;
  Board board = Board::None;
  std::vector<int> pci_devices;
  /// As nvidia-smi names it, without "NVIDIA".
  std::vector<std::string> products;
  /// The product that was asked for, if this is only the nearest part.
  std::string stands_in_for;
  /// The short name that was asked for, such as "h100", if this is the one part that it can mean.
  std::string chosen_for;
  /// Only its sm and its links are known.
  bool guessed = false;

  /// As much of a PCIe link as this part can use.
  [[nodiscard]] Uplink share_of(Uplink link) const {
    return {std::min(link.generation, pcie.generation), std::min(link.lanes, pcie.lanes)};
  }
};

/// Whether a part agrees with one thing that the input shows of its GPUs.
using GpuSign = std::function<bool(const GpuEntry&)>;

const std::vector<GpuEntry>& gpu_catalogue();
const std::vector<CpuPart>& cpu_catalogue();

/// By part name or by product name ("NVIDIA H100 80GB HBM3"); null if there is none.
const GpuEntry* find_gpu(std::string_view name);
/// The same, or else the stand-in for a product that the catalogue lacks.
std::optional<GpuEntry> gpu_of_product(std::string_view name);
const GpuEntry* find_gpu_by_pci_device(int device);
/// The part that stands in for an unknown GPU. It has NVLinks if `nvlinks` is above 0.
GpuEntry nearest_gpu(int sm, int nvlinks, bool on_board);

/// The oldest part on a board that has so much: `sm`, PCIe generation and NVLinks. Else the newest.
const GpuEntry& oldest_gpu_with(int sm, int pcie_generation, int nvlinks, bool c2c);

/// The fastest port of a network chip, by its ids ("15b3:1021") or lspci's description. Zero if it is
/// unknown.
Bandwidth top_rate_of_nic(std::string_view chip);

/// Throws Error for an unknown name.
const CpuPart& cpu_named(std::string_view name);
enum class CpuVendor { Intel, Amd, Nvidia };
/// The vendor's usual server CPU with PCIe of that generation.
const CpuPart& typical_cpu(CpuVendor vendor, int pcie_generation = 0);
/// The part nearest to a CPU of NCCL's XML; empty for an unknown vendor.
std::optional<CpuPart> nearest_cpu(const CpuPart& ids);

/// A part's or a product's name, or an object that changes the part named by its "base". The signs, the
/// surest first, choose among the parts that a short name fits.
GpuEntry read_gpu(const JsonValue& value, const std::vector<GpuSign>& signs);
CpuPart read_cpu(const JsonValue& value);

/// A profile's value over the parameter's. A profile states the copy rate of the GPU that it was measured on,
/// and the parameter that of the family's first part.
double profile_scale(std::string_view parameter, const std::vector<std::string>& measured_gpus);

std::vector<std::string> preset_names();
/// The preset's scenario; empty if there is none of that name.
std::optional<JsonValue> find_preset(std::string_view name);

}  // namespace collsim::detail
