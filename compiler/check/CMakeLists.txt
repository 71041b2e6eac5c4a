# The standard library is built into the program, as one raw string for each file.
file(GLOB std_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/policies/std/*.cordon")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${std_files})
set(std_entries "")
foreach(std_file IN LISTS std_files)
  cmake_path(GET std_file STEM LAST_ONLY stem)
  file(READ "${std_file}" text)
  string(APPEND std_entries "StdPolicy{\"std.${stem}\", R\"cordon(${text})cordon\"},\n")
endforeach()
file(CONFIGURE OUTPUT std_library.inc CONTENT "@std_entries@" @ONLY)

cordon_library(check
  SOURCES
    audit_section.cpp
    block_lines.cpp
    bundle.cpp
    ceilings.cpp
    conditions.cpp
    host_pattern.cpp
    identity.cpp
    inherit.cpp
    layer.cpp
    lints.cpp
    load.cpp
    mount_section.cpp
    network_section.cpp
    network_attempt.cpp
    numbers.cpp
    params.cpp
    runtime_sections.cpp
    scope.cpp
    source_set.cpp
    syscall_section.cpp
    test_block.cpp
  PUBLIC cordon::policy cordon::syntax
  PRIVATE cordon::analysis ${CORDON_SIMDJSON})
target_include_directories(cordon_check PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

cordon_test(check SOURCES golden_test.cpp load_test.cpp rules_test.cpp
            LINK cordon::check nlohmann_json::nlohmann_json)
