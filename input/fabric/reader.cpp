#include "input/fabric/reader.hpp"

#include <array>

#include "core/unread_formats.hpp"
#include "input/fabric/formats.hpp"
#include "input/text/scan.hpp"
#include "spec/validate.hpp"
#include "spec/validate_fabric.hpp"

namespace collsim::detail {
namespace {

struct FabricFormat {
  bool (*knows)(std::string_view line);
  FabricFile (*read)(std::string_view text, const std::string& origin, Notes& notes);
};

constexpr std::array<FabricFormat, 5> kFabricFormats = {
    {{dump::is_ibnetdiscover_line, dump::read_ibnetdiscover},
     {dump::is_port_list_line, dump::read_port_list},
     {dump::is_iblinkinfo_line, dump::read_iblinkinfo},
     {dump::is_slurm_line, dump::read_slurm_topology},
     {dump::is_slurm_yaml_line, dump::read_slurm_yaml}}};

const FabricFormat* fabric_format_of(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = scan::take_line(text);
    for (const FabricFormat& format : kFabricFormats) {
      if (format.knows(line)) return &format;
    }
  }
  return nullptr;
}

}  // namespace

bool is_fabric_file(std::string_view text) { return fabric_format_of(text) != nullptr; }

FabricFile read_fabric_file(std::string_view text, const std::string& origin, Notes& notes) {
  const FabricFormat* format = fabric_format_of(text);
  if (format == nullptr) {
    refuse_unread_format(text, origin);
    throw Error(origin,
                "holds no output of ibnetdiscover or iblinkinfo, and no line of Slurm's topology.conf or "
                "topology.yaml");
  }
  FabricFile file = format->read(text, origin, notes);
  try {
    validate_graph(file.graph, Member());
  } catch (const InvalidMember& error) {
    throw Error(origin, error.cause());
  }
  return file;
}

}  // namespace collsim::detail
