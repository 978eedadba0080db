include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(pugixml)
find_dependency(Threads)

include(${CMAKE_CURRENT_LIST_DIR}/collsimTargets.cmake)
