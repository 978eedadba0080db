# Only this module links SimGrid. sim/rates/simgrid.cpp loads it through the program's library search path.
add_library(collsim_simgrid MODULE sim/rates/simgrid_module/module.cpp)
set_target_properties(collsim_simgrid PROPERTIES UNITY_BUILD OFF)
target_include_directories(collsim_simgrid PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(collsim_simgrid PRIVATE -Wall -Wextra)
target_link_libraries(collsim_simgrid PRIVATE PkgConfig::SimGrid)
add_dependencies(collsim_sim collsim_simgrid)

set(module_folder ${CMAKE_INSTALL_LIBDIR}/collsim)
install(TARGETS collsim_simgrid DESTINATION ${module_folder})

# That path: in the build tree, in the installed program, and in programs that use the installed library.
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR})
file(RELATIVE_PATH from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/collsim)
set(CMAKE_INSTALL_RPATH $ORIGIN/${from_program})
target_link_options(collsim_sim INTERFACE "$<INSTALL_INTERFACE:LINKER:-rpath=$<INSTALL_PREFIX>/${module_folder}>")
# A sanitizer's dlopen sees the program's RPATH, but not its RUNPATH.
set(CMAKE_EXE_LINKER_FLAGS_SANITIZE -Wl,--disable-new-dtags)
