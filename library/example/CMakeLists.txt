# A project of its own, which uses an installed Cordon.
cmake_minimum_required(VERSION 3.22)
project(Gate LANGUAGES CXX)

find_package(Cordon 0.1 REQUIRED)
add_executable(gate gate.cpp)
target_link_libraries(gate PRIVATE Cordon::Cordon)
