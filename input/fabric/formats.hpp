// Per format: whether a line is its own, and a reader. Each passes over lines that are not.
#pragma once

#include <string>
#include <string_view>

#include "input/fabric/fabric_file.hpp"

namespace collsim::detail::dump {

bool is_ibnetdiscover_line(std::string_view line);
FabricFile read_ibnetdiscover(std::string_view text, const std::string& origin, Notes& notes);

/// `ibnetdiscover -p`.
bool is_port_list_line(std::string_view line);
FabricFile read_port_list(std::string_view text, const std::string& origin, Notes& notes);

/// With or without -l.
bool is_iblinkinfo_line(std::string_view line);
FabricFile read_iblinkinfo(std::string_view text, const std::string& origin, Notes& notes);

/// topology.conf, or the output of `scontrol show topology`.
bool is_slurm_line(std::string_view line);
FabricFile read_slurm_topology(std::string_view text, const std::string& origin, Notes& notes);

/// topology.yaml.
bool is_slurm_yaml_line(std::string_view line);
FabricFile read_slurm_yaml(std::string_view text, const std::string& origin, Notes& notes);

}  // namespace collsim::detail::dump
