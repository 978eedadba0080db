// Which hardware a PCI function is. lspci prints names, numbers or both, as its flags and its pci.ids allow.
#pragma once

#include <cstdint>
#include <optional>

#include "input/node/lspci/functions.hpp"
#include "input/parts/catalogue.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail::lspci {

bool is_nvidia_gpu(const Function& function);
bool is_amd_gpu(const Function& function);
bool is_nvswitch(const Function& function);
bool is_network_port(const Function& function);
bool is_virtual_function(const Function& function);
bool is_host_bridge(const Function& function);
/// Each root complex of a Xeon has one since Ice Lake, whose own devices also fill the last two buses.
bool is_xeon_memory_map(const Function& function);

/// As Item::pci_id.
std::uint64_t pci_id_of(const Function& function);

/// Null unless the catalogue has its id or its name.
const GpuEntry* known_gpu(const Function& gpu);
/// From the chip's name or the range of its id; 0 if neither tells.
int likely_sm(const Function& gpu);

/// What `Function::kind` must be, for a listing that has only the description. Empty for other hardware.
std::string_view kind_by_name(const Function& function);

/// The fabric that such a port serves: Tcp unless it is known to do RDMA.
FabricSpec::Kind fabric_of(const Function& port);
/// The fastest that the card's name and its PCIe link allow; 0 if neither tells.
Bandwidth top_speed(const Function& port);

/// Absent where the root ports do not tell, as in a virtual machine.
std::optional<CpuPart> cpu_of(const Functions& functions);
/// An EPYC shows each socket's Data Fabric as a device; 0 for other CPUs.
int epyc_sockets(const Functions& functions);

}  // namespace collsim::detail::lspci
