# What `pip install` builds: the extension module, with copies of the shared libraries that it links.
set(PYBIND11_FINDPYTHON ON)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_native NO_EXTRAS python/native/module.cpp python/native/call.cpp)
target_link_libraries(_native PRIVATE collsim_cli)
target_compile_options(_native PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
# Unlike a RUNPATH, an RPATH also serves the libraries that these copies need.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL LINKER:--disable-new-dtags)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
add_custom_target(wheel_contents DEPENDS _native)

install(TARGETS _native RUNTIME_DEPENDENCY_SET linked LIBRARY DESTINATION collsim COMPONENT wheel)
# Every Linux has the C and C++ runtimes.
install(RUNTIME_DEPENDENCY_SET linked PRE_EXCLUDE_REGEXES "^(ld-|lib(c|m|dl|pthread|gcc_s|stdc\\+\\+)\\.)"
        LIBRARY DESTINATION collsim/lib COMPONENT wheel)
foreach(package IN ITEMS libfmt-dev libhwloc-dev libprotobuf-dev libpugixml-dev libudev1 libyaml-cpp-dev zlib1g-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION collsim/lib RENAME ${package}.copyright
          COMPONENT wheel OPTIONAL)
endforeach()
# SimGrid itself stays out: it brings 30 MB of libraries, some under the GPL. The module uses the system's.
install(TARGETS collsim_simgrid DESTINATION collsim/lib COMPONENT wheel)
install(TARGETS nccl-tuner-collsim DESTINATION collsim/lib COMPONENT wheel)
install(FILES ${tuner_sources} DESTINATION collsim/tuner COMPONENT wheel)

if(TARGET collsim-probe)
  add_dependencies(wheel_contents collsim-probe)
  install(TARGETS collsim-probe DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
