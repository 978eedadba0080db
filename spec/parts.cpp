#include "spec/parts.hpp"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/embedded.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

struct GpuFamily {
  std::string name;
  std::vector<Datasheet> sheets;
};

struct PartFacts {
  /// By Capability, the first and the last sm that has it.
  std::vector<std::pair<int, int>> capable;
  std::vector<GpuFamily> gpu_families;
  std::vector<std::string> nvlink_names;
  std::vector<CpuDesign> cpu_designs;
};

PartFacts read_part_facts() {
  PartFacts facts;
  const auto gpus = nlohmann::json::parse(embedded_files().at("parts/gpus.json"));
  for (const char* name :
       {"tf32", "fp8", "deep_unrolling", "dependent_launch", "ordered_rdma", "peer_reads"}) {
    const auto& range = gpus.at("capabilities").at(name);
    facts.capable.emplace_back(range.at("from_sm").get<int>(),
                               range.value("to_sm", std::numeric_limits<int>::max()));
  }
  for (const auto& entry : gpus.at("families")) {
    GpuFamily& family = facts.gpu_families.emplace_back(GpuFamily{.name = entry.at("name")});
    for (const auto& part : entry.at("parts")) {
      family.sheets.push_back(
          {.part = part.at("name"),
           .sm = part.at("sm"),
           .tflops = part.at("tflops"),
           .memory_rate = Bandwidth::from_gbytes(part.at("memory_GBps")),
           .multiprocessors = part.at("multiprocessors"),
           .watts = part.at("watts"),
           .flops_per_exponential = part.value("flops_per_exponential", entry.at("flops_per_exponential"))});
    }
  }
  for (const auto& entry : gpus.at("nvlink")) facts.nvlink_names.push_back(entry.at("name"));
  const auto cpus = nlohmann::json::parse(embedded_files().at("parts/cpus.json"));
  for (const auto& entry : cpus.at("designs")) {
    facts.cpu_designs.push_back({.name = entry.at("name"),
                                 .most_numa_domains = entry.at("most_numa_domains"),
                                 .has_quadrants = entry.value("quadrants", false),
                                 .interleaves_slowly = entry.value("interleaves_slowly", false),
                                 .has_bios = entry.value("bios", true)});
    for (const auto& part : entry.at("parts")) facts.cpu_designs.back().parts.push_back(part.at("name"));
  }
  return facts;
}

const PartFacts& part_facts() {
  static const PartFacts facts = read_part_facts();
  return facts;
}

const std::vector<Datasheet>& sheets_of_family(const GpuPart& gpu) {
  const auto& families = part_facts().gpu_families;
  const auto found = std::ranges::find(families, gpu.family, &GpuFamily::name);
  if (found == families.end()) throw Error(unknown_name("GPU family", gpu.family, gpu_family_names()));
  return found->sheets;
}

bool begins_with_words(std::string_view name, std::string_view start) {
  return name.starts_with(start) && (name.size() == start.size() || name[start.size()] == '-');
}

}  // namespace

bool is_capable(const GpuPart& gpu, Capability capability) {
  const auto [first, last] = part_facts().capable.at(static_cast<std::size_t>(capability));
  return first <= gpu.sm && gpu.sm <= last;
}

bool Datasheet::describes(const GpuPart& gpu) const {
  // A model's name ends with its number: "h100", but "rtx-pro-6000".
  return begins_with_words(gpu.name, part.substr(0, part.find('-', part.find_first_of("0123456789"))));
}

std::vector<std::string> gpu_family_names() { return mapped(part_facts().gpu_families, &GpuFamily::name); }

const Datasheet& datasheet_for(const GpuPart& gpu) {
  return *std::ranges::max_element(sheets_of_family(gpu), {}, [&](const Datasheet& sheet) {
    return std::tuple(begins_with_words(gpu.name, sheet.part) ? sheet.part.size() : 0, sheet.part == gpu.base,
                      -std::abs(sheet.sm - gpu.sm));
  });
}

const Datasheet& reference_datasheet(const GpuPart& gpu) { return sheets_of_family(gpu).front(); }

double relative_memory_rate(const GpuPart& gpu) {
  return datasheet_for(gpu).memory_rate / reference_datasheet(gpu).memory_rate;
}

std::string_view nvlink_name(int generation) {
  constexpr int kOldest = 2;
  const auto& names = part_facts().nvlink_names;
  return names[std::clamp(generation - kOldest, 0, static_cast<int>(names.size()) - 1)];
}

std::vector<std::string> cpu_family_names() {
  std::vector<std::string> names;
  for (const CpuDesign& design : part_facts().cpu_designs)
    names.insert(names.end(), design.parts.begin(), design.parts.end());
  return names;
}

const CpuDesign& design_of(const CpuPart& cpu) {
  for (const CpuDesign& design : part_facts().cpu_designs) {
    if (std::ranges::count(design.parts, cpu.family) > 0) return design;
  }
  static const CpuDesign unknown;
  return unknown;
}

}  // namespace collsim::detail

bool collsim::GpuPart::reads_from_peers() const {
  return detail::is_capable(*this, detail::Capability::PeerReads);
}
