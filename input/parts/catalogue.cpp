#include "input/parts/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>

#include "core/embedded.hpp"
#include "core/text.hpp"
#include "input/parts/gpu_names.hpp"
#include "input/text/json/lists.hpp"
#include "spec/limits.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kPresetFolder = "presets/";

void read_gpu_fields(const JsonValue& value, GpuPart& part) {
  const std::vector<std::string> families = gpu_family_names();
  if (const auto name = value.find("name")) part.name = name->as_string();
  if (const auto family = value.find("family")) part.family = families[family->as_choice(families)];
  if (const auto sm = value.find("sm")) part.sm = sm->as_int(kSmRange);
  if (const auto memory = value.find("memory")) {
    part.memory = memory->as_size();
    if (part.memory < kMinGpuMemory)
      memory->fail("a GPU has at least 3G of memory; write a unit, as in \"80G\"");
  }
  if (const auto generation = value.find("nvlink_generation"))
    part.nvlink_generation = generation->as_int(kNvlinkGenerationRange);
  if (const auto links = value.find("nvlinks")) part.nvlinks = links->as_int(kNvlinksRange);
  if (const auto rate = value.find("nvlink_rate")) part.nvlink_rate = rate->as_bandwidth();
  if (const auto rate = value.find("c2c_rate")) part.c2c_rate = rate->as_bandwidth();
  if (const auto p2p = value.find("p2p")) part.p2p = p2p->as_bool();
  if (const auto gdr = value.find("gdr")) part.gdr = gdr->as_bool();
  if (part.nvlinks > 0 && (part.nvlink_generation == 0 || part.nvlink_rate == Bandwidth())) {
    value.fail("the base part has no NVLink, so \"nvlinks\" needs \"nvlink_generation\" and \"nvlink_rate\"");
  }
}

GpuEntry built_in_gpu(const JsonValue& family, const JsonValue& value) {
  GpuEntry entry{.part = {.family = family.at("name").as_string(), .base = value.at("name").as_string()},
                 .pcie = (value.find("pcie") ? value : family).at("pcie").parsed_by(parse_uplink),
                 .c2c = value.find("c2c").has_value()};
  read_gpu_fields(value, entry.part);
  if (const auto board = value.find("board")) {
    entry.board = board->as_enum<GpuEntry::Board>({"none", "hgx", "nvswitch", "mesh", "cube-mesh"});
  }
  for (const auto& device : value.at("pci_devices").items()) {
    entry.pci_devices.push_back(static_cast<int>(parse_integer(device.as_string(), 16).value_or(0)));
  }
  for (const auto& product : value.at("products").items()) entry.products.push_back(product.as_string());
  return entry;
}

void read_cpu_fields(const JsonValue& value, CpuPart& part) {
  if (const auto name = value.find("name")) part.name = name->as_string();
  if (const auto family = value.find("family_id")) part.family_id = family->as_int(kCpuIdRange);
  if (const auto model = value.find("model_id")) part.model_id = model->as_int(kCpuIdRange);
  if (const auto guessed = value.find("guessed")) part.guessed = guessed->as_bool();
}

CpuPart built_in_cpu(const JsonValue& value) {
  CpuPart part{.family = value.at("name").as_string(), .arch = value.at("arch").as_string()};
  if (const auto vendor = value.find("vendor")) part.vendor = vendor->as_string();
  read_cpu_fields(value, part);
  return part;
}

/// The parts that a short name may mean, narrowed by each sign that some of them show.
std::vector<GpuEntry> gpus_meant_by(std::string_view name, const std::vector<GpuSign>& signs) {
  std::vector<GpuEntry> parts = gpu_catalogue();
  std::erase_if(parts, [&](const GpuEntry& gpu) {
    return !abbreviates(name, fmt::format("nvidia {} {}", gpu.part.name, gpu.part.family));
  });
  // A product that the catalogue lacks keeps its stand-in, even if its name abbreviates one part.
  if (parts.size() == 1 && stand_in_for_product(name)) return {};
  for (const GpuSign& shows : signs) {
    if (std::ranges::any_of(parts, shows)) std::erase_if(parts, std::not_fn(shows));
  }
  return parts;
}

GpuEntry gpu_named(std::string_view name, const std::vector<GpuSign>& signs) {
  if (const GpuEntry* entry = find_gpu(name)) return *entry;
  refuse_amd_gpu(name);
  std::vector<GpuEntry> meant = gpus_meant_by(name, signs);
  if (meant.size() == 1) {
    meant.front().chosen_for = name;
    return meant.front();
  }
  if (auto entry = gpu_of_product(name)) return *entry;
  std::vector<std::string> names;
  for (const auto& entry : meant.empty() ? gpu_catalogue() : meant) names.push_back(entry.part.name);
  if (meant.empty()) throw Error(unknown_name("GPU part", name, names));
  throw Error(fmt::format("{} fits several GPU parts; name one of {}", quote(name), join(names)));
}

}  // namespace

const std::vector<GpuEntry>& gpu_catalogue() {
  static const auto entries = [] {
    std::vector<GpuEntry> result;
    for (const auto& family : part_data("gpus", "families").items()) {
      for (const auto& value : family.at("parts").items()) result.push_back(built_in_gpu(family, value));
    }
    return result;
  }();
  return entries;
}

const std::vector<CpuPart>& cpu_catalogue() {
  static const auto parts = [] {
    std::vector<CpuPart> result;
    for (const auto& design : part_data("cpus", "designs").items()) {
      for (const auto& value : design.at("parts").items()) result.push_back(built_in_cpu(value));
    }
    return result;
  }();
  return parts;
}

const GpuEntry* find_gpu(std::string_view name) {
  std::string folded = fold_name(name);
  if (folded.starts_with("nvidia")) folded.erase(0, 6);
  const auto matches = [&](const std::string& known) { return fold_name(known) == folded; };
  for (const auto& entry : gpu_catalogue()) {
    if (matches(entry.part.name) || std::any_of(entry.products.begin(), entry.products.end(), matches)) {
      return &entry;
    }
  }
  return nullptr;
}

std::optional<GpuEntry> gpu_of_product(std::string_view name) {
  if (const GpuEntry* known = find_gpu(name)) return *known;
  const auto changes = stand_in_for_product(name);
  if (!changes) return std::nullopt;
  GpuEntry entry = *find_gpu(changes->at("base").as_string());
  read_gpu_fields(*changes, entry.part);
  // A superchip is named for its CPU's memory.
  if (!entry.c2c) entry.part.memory = memory_in_product(name).value_or(entry.part.memory);
  entry.stands_in_for = name;
  return entry;
}

const GpuEntry* find_gpu_by_pci_device(int device) {
  for (const auto& entry : gpu_catalogue()) {
    if (std::count(entry.pci_devices.begin(), entry.pci_devices.end(), device) > 0) return &entry;
  }
  return nullptr;
}

GpuEntry nearest_gpu(int sm, int nvlinks, bool on_board) {
  const auto distance = [&](const GpuEntry& entry) {
    return std::tuple(nvlinks > 0 && entry.part.nvlinks == 0, std::abs(entry.part.sm - sm),
                      (entry.board != GpuEntry::Board::None) != on_board, (entry.part.nvlinks < nvlinks),
                      nvlinks > 0 && entry.part.nvlinks != nvlinks);
  };
  GpuEntry entry = *std::min_element(gpu_catalogue().begin(), gpu_catalogue().end(),
                                     [&](const auto& a, const auto& b) { return distance(a) < distance(b); });
  entry.part.sm = sm;
  entry.guessed = true;
  return entry;
}

const GpuEntry& oldest_gpu_with(int sm, int pcie_generation, int nvlinks, bool c2c) {
  return *std::ranges::min_element(gpu_catalogue(), {}, [&](const GpuEntry& gpu) {
    const bool has_all =
        gpu.part.sm >= sm && gpu.pcie.generation >= pcie_generation && gpu.part.nvlinks >= nvlinks;
    return std::tuple(gpu.board == GpuEntry::Board::None || gpu.c2c != c2c, !has_all,
                      has_all ? gpu.part.sm : -gpu.part.sm);
  });
}

Bandwidth top_rate_of_nic(std::string_view chip) {
  static const auto entries = part_data("nics", "chips").items();
  const auto fits = [&](const JsonValue& mark) {
    return chip.find(mark.as_string()) != std::string_view::npos;
  };
  for (const JsonValue& entry : entries) {
    if (fits(entry.at("name")) || std::ranges::any_of(entry.at("pci_devices").items(), fits))
      return Bandwidth::from_gbits(entry.at("gbits").as_number(1, 1e4));
  }
  return {};
}

const CpuPart& cpu_named(std::string_view name) {
  for (const auto& part : cpu_catalogue()) {
    if (fold_name(part.name) == fold_name(name)) return part;
  }
  throw Error(unknown_name("CPU part", name, names_of(cpu_catalogue())));
}

const CpuPart& typical_cpu(CpuVendor vendor, int pcie_generation) {
  constexpr std::array kVendors = {"intel", "amd", "nvidia"};
  const auto parts = part_data("cpus", "typical").at(kVendors.at(static_cast<std::size_t>(vendor))).items();
  constexpr int kOldestPcie = 3;
  return cpu_named(
      parts[std::clamp(pcie_generation - kOldestPcie, 0, static_cast<int>(parts.size()) - 1)].as_string());
}

std::optional<CpuPart> nearest_cpu(const CpuPart& ids) {
  // Linux counts AMD's families 23, 25 and 26 where NCCL has 143, 175 and 191.
  const bool is_amd = ids.vendor == "AuthenticAMD";
  const int family =
      is_amd && ids.family_id > 15 && ids.family_id < 32 ? 15 + 16 * (ids.family_id - 15) : ids.family_id;
  std::optional<CpuPart> nearest;
  for (const auto& part : cpu_catalogue()) {
    if (ids.arch == "arm64" ? part.arch != ids.arch : part.vendor.empty() || part.vendor != ids.vendor)
      continue;
    const std::pair own(part.family_id, part.model_id);
    const bool is_closer = nearest && own > std::pair(nearest->family_id, nearest->model_id) &&
                           own <= std::pair(family, ids.model_id);
    if (!nearest || is_closer) nearest = part;
  }
  if (!nearest) return std::nullopt;
  nearest->guessed = ids.guessed;
  // NCCL rates Intel's socket link by these.
  if (nearest->vendor == "GenuineIntel")
    std::tie(nearest->family_id, nearest->model_id) = std::pair(family, ids.model_id);
  return nearest;
}

GpuEntry read_gpu(const JsonValue& value, const std::vector<GpuSign>& signs) {
  const auto named = [&](std::string_view name) { return gpu_named(name, signs); };
  if (!value.is_object()) return value.parsed_by(named);
  value.allow_keys({"base", "name", "family", "sm", "memory", "nvlink_generation", "nvlinks", "nvlink_rate",
                    "c2c_rate", "p2p", "gdr"});
  GpuEntry entry = value.at("base").parsed_by(named);
  read_gpu_fields(value, entry.part);
  return entry;
}

CpuPart read_cpu(const JsonValue& value) {
  if (!value.is_object()) return value.parsed_by(cpu_named);
  value.allow_keys({"base", "name", "family_id", "model_id", "guessed"});
  CpuPart part = value.at("base").parsed_by(cpu_named);
  read_cpu_fields(value, part);
  return part;
}

double profile_scale(std::string_view parameter, const std::vector<std::string>& measured_gpus) {
  for (const std::string& name : measured_gpus) {
    const auto gpu = gpu_of_product(name);
    if (gpu && parameter == fmt::format("gpu.{}.memory_copy_rate", gpu->part.family))
      return relative_memory_rate(gpu->part);
  }
  return 1;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const auto& [path, text] : embedded_files()) {
    if (path.starts_with(kPresetFolder)) names.push_back(std::filesystem::path(path).stem().string());
  }
  return names;
}

std::optional<JsonValue> find_preset(std::string_view name) {
  for (const auto& known : preset_names()) {
    if (fold_name(known) != fold_name(name)) continue;
    return JsonValue::parse(embedded_files().at(std::string(kPresetFolder) + known + ".json"), known);
  }
  return std::nullopt;
}

}  // namespace collsim::detail
