# collsim-probe links only the CUDA runtime. This folder also builds on its own: cmake -S calib/probe -B build
cmake_minimum_required(VERSION 3.22)
project(collsim-probe LANGUAGES CXX)

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(NOTICE "collsim-probe will NOT be built: no working nvcc was found. Nothing else needs CUDA.")
  return()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES OFF)
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
find_package(Threads REQUIRED)
message(STATUS "collsim-probe will be built with CUDA ${CUDAToolkit_VERSION}")

add_executable(collsim-probe
  fifo_kernels.cu hop_kernels.cu transfer_kernels.cu
  fifo_suite.cpp identity.cpp main.cpp rig.cpp samples.cpp suites.cpp
  nccl/child_process.cpp nccl/collectives.cpp nccl/library.cpp nccl/runs.cpp nccl/suite.cpp
  nccl/wire.cpp nccl/wire_plugin.cpp nccl/worker.cpp)
set_target_properties(collsim-probe PROPERTIES CXX_STANDARD 17 CUDA_STANDARD 17 UNITY_BUILD OFF)
target_include_directories(collsim-probe PRIVATE .)
target_compile_options(collsim-probe PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>)
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # The program is meant to be copied to hosts with other GPUs.
  target_compile_options(collsim-probe PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-arch=all-major>)
endif()
target_link_libraries(collsim-probe PRIVATE CUDA::cudart_static Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(collsim-probe PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/nccl/exports.list)
install(TARGETS collsim-probe OPTIONAL)
