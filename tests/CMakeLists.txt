find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(collsim_test_main STATIC support/main.cpp)
  target_link_libraries(collsim_test_main PUBLIC Catch2::Catch2)
  target_compile_options(collsim_test_main PRIVATE -O0)
else()
  add_library(collsim_test_main INTERFACE)
  target_link_libraries(collsim_test_main INTERFACE Catch2::Catch2WithMain)
endif()

# One test program per layer, and one that loads the tuner plugin.
add_custom_target(test_programs)
get_property(layers GLOBAL PROPERTY COLLSIM_LAYERS)
foreach(layer IN LISTS layers ITEMS tuner)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(test_${layer} ${sources})
    # Tests of any layer describe their systems as users do, and take the built-in parameters.
    target_link_libraries(test_${layer}
      PRIVATE $<TARGET_NAME_IF_EXISTS:collsim_${layer}> collsim_input collsim_models collsim_test_main fmt::fmt
              nlohmann_json::nlohmann_json)
    collsim_compile(test_${layer} test ${PROJECT_SOURCE_DIR}/tests/support/catch.hpp)
    add_test(NAME ${layer} COMMAND test_${layer} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${layer} PROPERTIES LABELS unit)
    add_dependencies(test_programs test_${layer})
  endif()
endforeach()
add_dependencies(test_tuner nccl-tuner-collsim)

if(NOT COLLSIM_FUZZ)
  add_subdirectory(fuzz)
endif()

# The part of the probe that needs no CUDA.
set(probe_sources samples.cpp nccl/child_process.cpp nccl/runs.cpp nccl/suite.cpp nccl/wire.cpp)
list(TRANSFORM probe_sources PREPEND ${PROJECT_SOURCE_DIR}/calib/probe/)
target_sources(test_calib PRIVATE ${probe_sources})
target_include_directories(test_calib PRIVATE ${PROJECT_SOURCE_DIR}/calib/probe)

# NVML for the made-up machines on which `doctor` is tested.
add_library(mock_nvml MODULE support/mock_nvml.c)
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock)
add_dependencies(test_programs mock_nvml)

# Tests that use the programs as a user does. The system's Python is the one that has the system's packages.
find_program(COLLSIM_PYTHON python3 HINTS /usr/bin)
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "_test.py$" "" name ${script})
  add_test(NAME ${name} COMMAND ${COLLSIM_PYTHON} -B -m unittest tests/${script}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS end-to-end ENVIRONMENT COLLSIM=$<TARGET_FILE:collsim>)
endforeach()
