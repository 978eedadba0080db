// What input may ask for. Each limit is far above real use, and is refused at once when passed.
#pragma once

#include "core/ranges.hpp"

namespace collsim::detail {

inline constexpr int kMaxGpus = 1 << 20;
inline constexpr int kMaxGpusPerNode = 128;
inline constexpr int kMaxPortsPerNode = 256;
/// Switches, devices and slots together.
inline constexpr int kMaxItemsPerNode = 1024;
/// The N of `gpuN` and `nicN`, and NUMA ids.
inline constexpr int kMaxDeviceNumber = 1023;
inline constexpr int kMaxNumaDomains = 64;
inline constexpr int kMaxSwitchDepth = 16;
inline constexpr int kMaxNvlinksPerGpu = 144;
inline constexpr int kMaxDomainGpus = 1152;
inline constexpr int kMaxFaults = 4096;
inline constexpr int kMaxSweepSizes = 10000;
/// Files that name each other through `file`.
inline constexpr int kMaxFileChain = 8;
inline constexpr int kMaxJsonDepth = 64;
inline constexpr int kMaxJsonValues = 1000000;
inline constexpr int kMaxJsonKeys = 10000;
inline constexpr int kMaxTopologyFileBytes = 8 << 20;
/// Of a fabric that is held as a graph. A scenario's JSON can hold this many cables.
inline constexpr int kMaxSwitches = 16384;
inline constexpr int kMaxCables = 1 << 17;
/// Of a file of jobs that share a cluster: its entries, and the plain flows of all of them.
inline constexpr int kMaxSharingJobs = 1024;
inline constexpr int kMaxPlainFlows = 65536;
/// Of a host, a switch or an adapter.
inline constexpr int kMaxNameLength = 255;

// The members of a Scenario in a file. `validate` shares most of these ranges, and widens the others.
inline constexpr ValueRange<int> kNodesRange{1, kMaxGpus};
/// Of a rank or a node.
inline constexpr ValueRange<int> kIndexRange{0, kMaxGpus - 1};
inline constexpr ValueRange<int> kDeviceNumberRange{0, kMaxDeviceNumber};
inline constexpr ValueRange<int> kSmRange{30, 200};
inline constexpr ValueRange<int> kNvlinkGenerationRange{2, 5};
inline constexpr ValueRange<int> kNvlinksRange{0, kMaxNvlinksPerGpu};
inline constexpr ValueRange<int> kDomainNodesRange{1, kMaxDomainGpus};
inline constexpr ValueRange<int> kCpuIdRange{0, 4095};
inline constexpr ValueRange<double> kPortLatencyUsRange{0, 1e6};
inline constexpr ValueRange<int> kConnectionsRange{1, 1 << 30};
inline constexpr ValueRange<int> kRadixRange{2, 65536};
inline constexpr ValueRange<int> kSwitchPortRange{0, 1 << 20};
inline constexpr ValueRange<int> kPlanesRange{1, 16};
inline constexpr ValueRange<double> kOversubscriptionRange{1, 1000};
/// Threads of a process, and GPUs of a thread.
inline constexpr ValueRange<int> kPerProcessRange{1, kMaxGpusPerNode};
inline constexpr ValueRange<int> kCoresRange{0, 4096};
inline constexpr ValueRange<int> kRanksPerGpuRange{1, kMaxGpusPerNode};
inline constexpr ValueRange<int> kIterationsRange{1, 1000000000};
inline constexpr ValueRange<int> kNcclMinorRange{0, 999};
inline constexpr Bytes kMinGpuMemory = kGiB * 3;

}  // namespace collsim::detail
