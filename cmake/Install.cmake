include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(shared_files ${CMAKE_INSTALL_DATADIR}/collsim)

# The program, with its examples and manual. Presets and the default profile are built in.
install(TARGETS collsim)
install(DIRECTORY profiles scenarios schemas DESTINATION ${shared_files})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The plot tool. The script finds its modules from where the link leads.
install(PROGRAMS tools/plot.py DESTINATION ${shared_files}/tools)
install(DIRECTORY python/collsim_plot python/collsim_schedule DESTINATION ${shared_files}/python
        PATTERN __pycache__ EXCLUDE)
file(RELATIVE_PATH plot_script ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/collsim/tools/plot.py)
file(CREATE_LINK ${plot_script} ${generated}/collsim-plot SYMBOLIC)
install(FILES ${generated}/collsim-plot TYPE BIN)

# The library, as collsim::collsim.
get_property(layers GLOBAL PROPERTY COLLSIM_LAYERS)
include(cmake/PublicHeaders.cmake)
add_custom_command(OUTPUT ${generated}/include/collsim/collsim.hpp
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${generated}/include/collsim
          -P ${PROJECT_SOURCE_DIR}/cmake/PublicHeaders.cmake
  DEPENDS ${public_headers} cmake/PublicHeaders.cmake
  COMMENT "Collecting the public headers"
  VERBATIM)
add_custom_target(public_headers ALL DEPENDS ${generated}/include/collsim/collsim.hpp)
add_dependencies(collsim public_headers)
install(DIRECTORY ${generated}/include/collsim TYPE INCLUDE)

add_library(collsim_library INTERFACE)
set_target_properties(collsim_library PROPERTIES EXPORT_NAME collsim)
target_link_libraries(collsim_library INTERFACE collsim_report)
target_include_directories(collsim_library INTERFACE
  $<BUILD_INTERFACE:${generated}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
list(TRANSFORM layers PREPEND collsim_)
install(TARGETS collsim_library ${layers} EXPORT collsimTargets ARCHIVE DESTINATION ${module_folder})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/collsim)
write_basic_package_version_file(${generated}/collsimConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT collsimTargets NAMESPACE collsim:: DESTINATION ${package_folder})
install(FILES cmake/collsimConfig.cmake ${generated}/collsimConfigVersion.cmake DESTINATION ${package_folder})

# The Debian package. dpkg-shlibdeps adds the shared libraries to its dependencies.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The collsim project" CACHE STRING "The package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "A discrete-event simulator that plans collectives as NCCL would\nand predicts what nccl-tests would print.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "graphviz, python3 (>= 3.11), python3-matplotlib (>= 3.6)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, libfmt-dev, libhwloc-dev, libprotobuf-dev, libpugixml-dev, libyaml-cpp-dev, zlib1g-dev")
include(CPack)
