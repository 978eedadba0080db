#include "report/commands/catalogue.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "input/parts/catalogue.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

std::string preset_description(const std::string& name) {
  const auto preset = find_preset(name);
  return preset ? preset->at("description").as_string() : "";
}

std::string nvlink_summary(const GpuPart& part) {
  return part.nvlinks == 0 ? "none" : fmt::format("{} x {:g} GB/s", part.nvlinks, part.nvlink_rate.gbytes());
}

Table preset_table() {
  const std::vector<std::string> names = preset_names();
  return TableBuilder(names)
      .add({"name"}, Heading::left("Preset"), std::identity())
      .add({"description"}, Heading::left("System"), &preset_description)
      .finish();
}

Table gpu_table() {
  return TableBuilder(gpu_catalogue())
      .add({"name"}, Heading::left("GPU part"), [](const GpuEntry& gpu) { return gpu.part.name; })
      .add({"family"}, [](const GpuEntry& gpu) { return gpu.part.family; })
      .add({"sm"}, Heading::right("sm"), [](const GpuEntry& gpu) { return gpu.part.sm; })
      .add({"memory", "bytes"}, [](const GpuEntry& gpu) { return gpu.part.memory.count(); })
      .add(Heading::right("GiB", "{:.1f}"), [](const GpuEntry& gpu) { return in_gib(gpu.part.memory); })
      .add({"pcie"}, Heading::left("PCIe"), [](const GpuEntry& gpu) { return name_of(gpu.pcie); })
      .add({"nvlinks"}, [](const GpuEntry& gpu) { return gpu.part.nvlinks; })
      .add({"nvlink", "GBps"}, [](const GpuEntry& gpu) { return gpu.part.nvlink_rate.gbytes(); })
      .add(Heading::left("NVLink, each way"), [](const GpuEntry& gpu) { return nvlink_summary(gpu.part); })
      .add({"p2p"}, Heading::left("P2P"), [](const GpuEntry& gpu) { return gpu.part.p2p; })
      .add({"gdr"}, Heading::left("GDR"), [](const GpuEntry& gpu) { return gpu.part.gdr; })
      .finish();
}

Table cpu_table() {
  return TableBuilder(cpu_catalogue())
      .add({"name"}, Heading::left("CPU part"), &CpuPart::name)
      .add({"arch"}, Heading::left("Architecture"), &CpuPart::arch)
      .finish();
}

std::string catalogue_text() {
  return aligned_text(preset_table()) + "\n" + aligned_text(gpu_table()) + "\n" + aligned_text(cpu_table());
}

std::string catalogue_json() {
  const ResultJson body = {{"presets", rows_json(preset_table())},
                           {"gpus", rows_json(gpu_table())},
                           {"cpus", rows_json(cpu_table())}};
  return json_result("presets", body, {});
}

Table catalogue_rows() {
  struct Line {
    std::string kind, name, description;
  };
  std::vector<Line> lines;
  for (const auto& name : preset_names()) lines.push_back({"preset", name, preset_description(name)});
  for (const GpuEntry& entry : gpu_catalogue()) {
    lines.push_back(
        {"gpu", entry.part.name, fmt::format("sm{}, NVLink {}", entry.part.sm, nvlink_summary(entry.part))});
  }
  for (const CpuPart& part : cpu_catalogue()) lines.push_back({"cpu", part.name, part.arch});
  return TableBuilder(lines)
      .add({"kind"}, &Line::kind)
      .add({"name"}, &Line::name)
      .add({"description"}, &Line::description)
      .finish();
}

}  // namespace

std::string catalogue_report(Format format) {
  return write_report(format, {.text = catalogue_text, .json = catalogue_json, .table = catalogue_rows});
}

}  // namespace collsim::detail
