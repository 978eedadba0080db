# The commands, which the program and the Python package both run.
file(GLOB cli_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main.cpp$")
add_library(collsim_cli STATIC ${cli_sources})
target_link_libraries(collsim_cli PUBLIC collsim_report fmt::fmt PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ZLIB::ZLIB)
collsim_compile(collsim_cli output)
add_executable(collsim cli/main.cpp)
target_link_libraries(collsim PRIVATE collsim_cli)
# Reading the arguments takes no time worth the optimiser's.
set_source_files_properties(cli/parser.cpp PROPERTIES
  COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS "COLLSIM_VERSION=\"${PROJECT_VERSION}\";COLLSIM_DESCRIPTION=\"${PROJECT_DESCRIPTION}\""
  SKIP_PRECOMPILE_HEADERS ON
  SKIP_UNITY_BUILD_INCLUSION ON)

# What `collsim calibrate` needs.
add_custom_target(programs DEPENDS collsim)

option(COLLSIM_PROBE "Build collsim-probe, if nvcc is found" ON)
if(COLLSIM_PROBE)
  add_subdirectory(calib/probe)
endif()
if(TARGET collsim-probe)
  add_dependencies(programs collsim-probe)
endif()
