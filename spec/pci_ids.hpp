// The PCI ids that more than one layer knows, as vendor and device.
#pragma once

#include <cstdint>

namespace collsim::detail {

/// The old chip that QEMU's PCIe switch imitates.
inline constexpr std::uint64_t kQemuSwitchId = 0x104c8232;

}  // namespace collsim::detail
