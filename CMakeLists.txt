cmake_minimum_required(VERSION 3.22)
project(Cordon VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/tools/cmake")
include(Settings)
include(Dependencies)
include(Libraries)

add_subdirectory(support)
add_subdirectory(grammar)
add_subdirectory(compiler)
add_subdirectory(audit)
add_subdirectory(runtime-enforcer)
add_subdirectory(cli)
