# How the sources are batched and optimised, which decides how long a build takes.

# Assertions guard invariants of the model and stay on in every build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_DEVELOP "-g1")
# Undefined behaviour traps, since calls to its handlers keep Clang from inlining and double the time of this build.
# Two checks need their handlers to compare types: as traps, vptr is dropped and function refuses calls into a module.
set(CMAKE_CXX_FLAGS_SANITIZE "-g1 -fsanitize=address,undefined -fsanitize-trap=undefined \
-fno-sanitize-trap=function,vptr -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")
set(CMAKE_C_FLAGS_SANITIZE "${CMAKE_CXX_FLAGS_SANITIZE}")

# Templates take most of a file's time, and a batch instantiates each of them once.
option(CMAKE_UNITY_BUILD "Compile the sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Code is optimised by how often it runs: for a release, and then for development.
set(COLLSIM_LEVELS_transfer -O3 -O2)
set(COLLSIM_LEVELS_simulation -O2 -O1)
set(COLLSIM_LEVELS_command -O1 -O0)
set(COLLSIM_LEVELS_output -Og -O0)
set(COLLSIM_LEVELS_test -O0 -O0)

# Sets up a target whose code runs once `per` transfer, simulation, command, output or test. ARGN adds headers to
# precompile.
function(collsim_compile target per)
  list(GET COLLSIM_LEVELS_${per} 0 release)
  list(GET COLLSIM_LEVELS_${per} 1 develop)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
    $<$<CONFIG:Release>:${release}> $<$<CONFIG:Develop,Sanitize>:${develop}>)
  # Other builds take a whole target as one batch. clang-tidy, which reads one of them, takes no precompiled headers.
  if(NOT CMAKE_BUILD_TYPE STREQUAL "Develop")
    return()
  endif()

  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER "${folder}" batch)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()

  get_property(first GLOBAL PROPERTY COLLSIM_PRECOMPILED_${per})
  if(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
  else()
    set_property(GLOBAL PROPERTY COLLSIM_PRECOMPILED_${per} ${target})
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory>
      <numeric> <optional> <set> <span> <string> <variant> <vector> <fmt/format.h> <nlohmann/json.hpp> ${ARGN})
  endif()
endfunction()
