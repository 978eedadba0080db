include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(Protobuf)
find_dependency(pugixml)
find_dependency(Threads)
find_dependency(yaml-cpp)
find_dependency(ZLIB)

include(${CMAKE_CURRENT_LIST_DIR}/collsimTargets.cmake)
