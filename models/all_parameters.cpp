// The built-in parameters: those of every model, with the fitted values.
#include "models/gpu/compute.hpp"
#include "models/gpu/expert_kernels.hpp"
#include "models/gpu/kernel.hpp"
#include "models/gpu/memory.hpp"
#include "models/gpu/thread_block.hpp"
#include "models/host/launches.hpp"
#include "models/infiniband/nic.hpp"
#include "models/infiniband/proxy.hpp"
#include "models/infiniband/sharp.hpp"
#include "models/link_tools.hpp"
#include "models/nvlink/links.hpp"
#include "models/nvlink/nvls.hpp"
#include "models/pcie/cpu.hpp"
#include "models/pcie/links.hpp"
#include "models/pcie/root_port.hpp"

namespace collsim {
using namespace detail;

namespace {

const ParameterTable& all_parameters() {
  static const ParameterTable all = [] {
    ParameterTable table;
    declare_host_parameters(table);
    declare_kernel_parameters(table);
    declare_copy_parameters(table);
    declare_thread_block_parameters(table);
    declare_gpu_memory_parameters(table);
    declare_compute_parameters(table);
    declare_expert_parameters(table);
    declare_nvlink_parameters(table);
    declare_nvls_parameters(table);
    declare_pcie_parameters(table);
    declare_root_port_parameters(table);
    declare_cpu_parameters(table);
    declare_nic_parameters(table);
    declare_proxy_parameters(table);
    declare_sharp_parameters(table);
    declare_link_tool_parameters(table);
    table.take_fitted_values();
    return table;
  }();
  return all;
}

}  // namespace

Parameters::Parameters() : Parameters(all_parameters()) {}

}  // namespace collsim
