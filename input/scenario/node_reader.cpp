#include "input/scenario/node_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/files.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/fabric/reader.hpp"
#include "input/nccl_log/printed_tree.hpp"
#include "input/node/gpu_signs.hpp"
#include "input/node/graph_log/reader.hpp"
#include "input/node/lspci/functions.hpp"
#include "input/node/lspci/reader.hpp"
#include "input/node/lspci/tree.hpp"
#include "input/node/machine/hwloc_xml.hpp"
#include "input/node/machine/reader.hpp"
#include "input/node/machine/saved.hpp"
#include "input/node/nccl_xml/reader.hpp"
#include "input/node/topo_matrix/reader.hpp"
#include "input/parts/gpu_names.hpp"
#include "input/scenario/sockets_reader.hpp"
#include "input/text/output_prefix.hpp"
#include "spec/limits.hpp"
#include "spec/names.hpp"
#include "spec/numa.hpp"

namespace collsim::detail {
namespace {

/// An imported file states every link, so a default for all of them can only mean to replace them.
void reopen_links(NodeDraft& draft) {
  for_each_item(draft, [](Item& item) {
    if (item.kind != Item::Kind::Numa && !item.link.c2c) item.link = kOpenLink;
  });
}

/// The same for speeds. Management interfaces beside RDMA ports keep theirs.
void reopen_speeds(NodeDraft& draft) {
  for_each_item(draft, [&](Item& item) {
    for (NetPort& port : item.ports) {
      if (port.port > 0 || draft.fabric == FabricSpec::Kind::Tcp) port.speed = {};
    }
  });
}

void read_defaults(const JsonValue& node, NodeDraft& draft) {
  const bool imported = draft.source != NodeDraft::Source::Written;
  if (const auto pcie = node.find("pcie")) {
    draft.pcie = pcie->parsed_by(parse_uplink);
    if (draft.pcie->c2c) pcie->fail("expected a PCIe link such as gen5x16; c2c is a GPU's \"link\"");
    if (imported) reopen_links(draft);
  }
  if (const auto speed = node.find("nic_speed")) {
    draft.nic_speed = speed->as_bandwidth();
    if (imported) reopen_speeds(draft);
  }
}

void read_bios(const JsonValue& value, Bios& bios) {
  value.allow_keys({"numa_per_socket", "relaxed_ordering", "iommu"});
  if (const auto domains = value.find("numa_per_socket"))
    bios.numa_per_socket = domains->as_int(1, kQuadrants);
  if (const auto relaxed = value.find("relaxed_ordering")) bios.relaxed_ordering = relaxed->as_bool();
  if (const auto iommu = value.find("iommu")) bios.iommu = iommu->as_enum<Bios::Iommu>(iommu_names());
}

}  // namespace

SystemFormat format_of(const std::filesystem::path& path, std::string_view text) {
  text = trim(text);
  if (text.starts_with('{') || text.starts_with("//") || text.starts_with("/*"))
    return is_saved_machine(text) ? SystemFormat::Machine : SystemFormat::Scenario;
  const auto has = [&](std::string_view part) { return scan::contains(text, part); };
  // A report may hold several of these. The one that says most decides.
  if (has("<system")) return SystemFormat::NcclXml;
  if (info::starts_tree(text)) return SystemFormat::NcclLog;
  if (has("<topology") && has("<object ")) return SystemFormat::Hwloc;
  const bool has_matrix = has("GPU0");
  if (!has_matrix && !has("Bus: primary=") && is_lspci_tree(text)) return SystemFormat::LspciTree;
  if ((!has_matrix || has("Bus: primary=")) && lspci::lists_functions(text)) return SystemFormat::Lspci;
  if (!has_matrix && has("NCCL INFO ")) return SystemFormat::NcclLog;
  if (text.starts_with('<')) return SystemFormat::NcclXml;
  return to_lower(path.extension().string()) == ".json" ? SystemFormat::Scenario : SystemFormat::Matrix;
}

std::filesystem::path path_named(const JsonValue& name, const std::filesystem::path& folder) {
  return name.is_override() || folder == "." ? std::filesystem::path(name.as_string())
                                             : folder / name.as_string();
}

NodeDraft NodeReader::read(const JsonValue& node, const std::filesystem::path& folder) {
  node.allow_keys({"preset", "file", "gpu", "cpu", "pcie", "nic_speed", "nvlink", "sockets", "p2p", "gdr",
                   "acs", "bios"});
  NodeDraft draft = read_base(node, folder);
  if (const auto cpu = node.find("cpu")) draft.cpu = read_cpu(*cpu);
  read_defaults(node, draft);
  if (const auto sockets = node.find("sockets")) draft.sockets = read_sockets(*sockets);
  if (const auto nvlink = node.find("nvlink")) {
    if (nvlink->find("kind")) draft.nvlinks_from_matrix = false;
    if (nvlink->find("domain_nodes")) draft.states_domain = true;
    read_nvlink_layout(*nvlink, draft.nvlink);
  }
  if (const auto gpu = node.find("gpu")) {
    if (gpu->is_override() && replaced_gpu_ != nullptr) draft.gpu = *replaced_gpu_;
    draft.gpu = read_gpu(*gpu, gpu_signs(draft));
  }
  if (const auto p2p = node.find("p2p")) draft.p2p = p2p->as_bool();
  if (const auto gdr = node.find("gdr")) draft.gdr = gdr->as_bool();
  if (const auto acs = node.find("acs")) {
    draft.acs = acs->as_bool();
    draft.notes.withdraw("acs-on");
    draft.notes.withdraw("acs-unknown");
  }
  for (const std::string_view key : {"sockets", "gdr", "acs", "bios"}) {
    if (node.find(key)) draft.stated_keys.insert(key);
  }
  if (const auto bios = node.find("bios")) read_bios(*bios, draft.bios);
  return draft;
}

NodeDraft NodeReader::read_base(const JsonValue& node, const std::filesystem::path& folder) {
  const auto preset = node.find("preset");
  const auto file = node.find("file");
  if (preset && file) node.fail("give either \"preset\" or \"file\", not both");
  if (file) return read_file(*file, folder);
  if (!preset) return {.place = node.place()};
  const auto scenario = find_preset(preset->as_string());
  if (!scenario) preset->fail(unknown_name("preset", preset->as_string(), preset_names()));
  NodeDraft draft = read_scenario_node(*scenario, folder);
  draft.place = draft.nvlink.place = node.place();
  return draft;
}

NodeDraft NodeReader::read_scenario_node(const JsonValue& scenario, const std::filesystem::path& folder) {
  scenario.check_version();
  NodeDraft draft = read(scenario.at("node"), folder);
  if (const auto kind = scenario.follow("/fabric/kind"))
    draft.fabric = kind->as_enum<FabricSpec::Kind>(fabric_kind_names());
  return draft;
}

void NodeReader::preload(const std::filesystem::path& path, std::string text) {
  if (format_of(path, text) != SystemFormat::Scenario) {
    remove_colours(text);
    replace_no_break_spaces(text);
  }
  texts_[path] = std::move(text);
}

NodeDraft NodeReader::read_file(const JsonValue& name, const std::filesystem::path& folder) {
  const std::filesystem::path path = path_named(name, folder);
  if (!texts_.contains(path)) {
    preload(path, name.parsed_by([&](const std::string& /*name*/) { return read_text_file(path); }));
  }
  const std::string& text = texts_.at(path);
  const SystemFormat format = format_of(path, text);
  if (format == SystemFormat::NcclLog) return read_graph_log(text, path.string());
  if (format != SystemFormat::Scenario) {
    if (text.size() > kMaxTopologyFileBytes) {
      throw Error(path.string(),
                  "a topology is above the limit of " + format_size(Bytes(kMaxTopologyFileBytes)));
    }
    if (text.find("ROCm System Management Interface") != std::string::npos)
      throw Error(path.string(), amd_refusal("this is the output of rocm-smi"));
    if (!scan::contains(text, "GPU0") && format == SystemFormat::Matrix && is_fabric_file(text))
      throw Error(path.string(), "is a fabric, not a server; name a SYSTEM, and this file with --fabric");
    if (format == SystemFormat::Lspci) return read_lspci(text, path.string());
    if (format == SystemFormat::LspciTree) return read_lspci_tree(text, path.string());
    if (format == SystemFormat::Hwloc) return draft_of_machine(read_hwloc_xml(text, path.string()));
    if (format == SystemFormat::Machine) return draft_of_machine(read_saved_machine(text, path.string()));
    return format == SystemFormat::NcclXml ? read_nccl_xml(text, path.string())
                                           : read_topo_matrix(text, path.string());
  }
  const auto is_this_file = [&](const std::filesystem::path& other) {
    std::error_code ignored;
    return std::filesystem::equivalent(path, other, ignored);
  };
  if (std::any_of(chain_.begin(), chain_.end(), is_this_file)) {
    name.fail(fmt::format("files include each other in a cycle: {} is already being read", path.string()));
  }
  if (chain_.size() >= kMaxFileChain)
    name.fail(fmt::format("files nest deeper than the limit of {}", kMaxFileChain));
  chain_.push_back(path);
  NodeDraft draft = read_scenario_node(JsonValue::parse(text, path.string()), path.parent_path());
  chain_.pop_back();
  return draft;
}

}  // namespace collsim::detail
