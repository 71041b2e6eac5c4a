marks     Makefile GNUmakefile makefile CMakeLists.txt meson.build configure *.c *.cc *.cpp
policy    std.build
programs  cc make cmake ninja
others    c++ gcc g++ clang clang++
