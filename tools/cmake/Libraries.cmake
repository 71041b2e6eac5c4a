# Each folder is one library that links only what it may use, with its tests beside it.

set(CORDON_COMMON_HEADERS
  <algorithm> <array> <chrono> <cstdint> <filesystem> <functional> <map> <memory> <optional> <set>
  <span> <string> <string_view> <variant> <vector> <llvm/ADT/StringExtras.h> <llvm/Support/Error.h>)

# Parsing these headers is a third of the build. `kind` is "source" or "test", whose flags differ.
function(cordon_precompile target kind)
  if(kind STREQUAL "test")
    # Optimising Catch2's macros takes far longer than running them.
    target_compile_options(${target} PRIVATE -O0 -U_FORTIFY_SOURCE)
  endif()
  if(NOT CORDON_PRECOMPILE OR target STREQUAL "${kind}_headers")
    return()
  endif()
  if(NOT TARGET ${kind}_headers)
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/${kind}_headers.cpp" CONTENT "")
    add_library(${kind}_headers OBJECT "${PROJECT_BINARY_DIR}/${kind}_headers.cpp")
    target_link_libraries(${kind}_headers PRIVATE LLVM::Support)
    target_precompile_headers(${kind}_headers PRIVATE ${CORDON_COMMON_HEADERS})
    if(kind STREQUAL "test")
      target_link_libraries(test_headers PRIVATE Catch2::Catch2)
      target_precompile_headers(test_headers PRIVATE ${CORDON_CATCH_HEADER})
    endif()
    cordon_precompile(${kind}_headers ${kind})
  endif()
  target_link_libraries(${target} PRIVATE LLVM::Support)
  target_precompile_headers(${target} REUSE_FROM ${kind}_headers)
endfunction()

# Most of a file's compile time goes to templates that its neighbours use too. A unity build shares
# that work, but a file-local name must be unique in its target. tools/lint checks each file alone.
function(cordon_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CORDON_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# cordon_library(NAME SOURCES file... [PUBLIC library...] [PRIVATE library...])
# Defines cordon_NAME, also known as cordon::NAME.
function(cordon_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(cordon_${name} STATIC ${arg_SOURCES})
  add_library(cordon::${name} ALIAS cordon_${name})
  target_include_directories(cordon_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(cordon_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  if(name STREQUAL "testing")  # Catch2's own main must come before its header.
    target_compile_options(cordon_${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  elseif(name MATCHES "testing$" OR folder MATCHES "/testing(/|$)")
    cordon_precompile(cordon_${name} test)
  else()
    if(NOT folder MATCHES "/confined/")  # Only a confined program and its tests link these.
      set_property(GLOBAL APPEND PROPERTY CORDON_LIBRARIES cordon::${name})
    endif()
    if(NOT name STREQUAL "grammar")  # Its generated code needs flags of its own.
      cordon_precompile(cordon_${name} source)
      cordon_unite(cordon_${name})
    endif()
  endif()
endfunction()

# cordon_program(TARGET [DYNAMIC [SHARED_OPENSSL]] SOURCES file... [LINK library...])
# A program is static, so that it starts at once, and runs where the host's libraries are absent. A
# DYNAMIC one may use shared libraries. SHARED_OPENSSL is for one that speaks TLS, so that it gets
# the host's security updates. In a release, every program is static.
function(cordon_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DYNAMIC;SHARED_OPENSSL" "" "SOURCES;LINK")
  add_executable(${target} ${arg_SOURCES})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE ${arg_LINK})
  # The sanitizers' run-time libraries need a loader.
  if((CORDON_STATIC OR NOT arg_DYNAMIC) AND NOT CORDON_SANITIZE)
    target_link_options(${target} PRIVATE -static-pie)
    if(NOT arg_DYNAMIC)
      set_target_properties(${target} PROPERTIES CORDON_IS_STATIC ON)
    endif()
  else()
    set_target_properties(${target} PROPERTIES CORDON_SHARED_OPENSSL ${arg_SHARED_OPENSSL})
  endif()
  if(arg_LINK)
    cordon_precompile(${target} source)
  endif()
  cordon_unite(${target})
endfunction()

# cordon_helper(NAME ...), with the arguments of cordon_program.
# Defines NAME_helper, which is built with `cordon` and installed as libexec/cordon/NAME, where
# FindHelper("NAME") finds it.
add_custom_target(helpers)
function(cordon_helper name)
  cordon_program(${name}_helper ${ARGN})
  set_target_properties(${name}_helper PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec/cordon")
  add_dependencies(helpers ${name}_helper)
  install(TARGETS ${name}_helper RUNTIME DESTINATION libexec/cordon COMPONENT runtime)
endfunction()

# cordon_filter(TARGET POLICY FUNCTION)
# Compiles and proves the seccomp filter of POLICY, and gives TARGET a function that returns it.
function(cordon_filter target policy function)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${policy}.cpp")
  add_custom_command(OUTPUT "${source}"
    COMMAND embed_filter "${CMAKE_CURRENT_SOURCE_DIR}/${policy}" ${function} "${source}"
    DEPENDS embed_filter ${policy}
    COMMENT "Proving the filter of ${policy}")
  target_sources(${target} PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Adds each folder below this one that has a CMakeLists.txt; `testing` only with the tests.
function(cordon_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    if(CORDON_TESTS OR NOT folder STREQUAL "testing")
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()

# cordon_bench(NAME SOURCES file... [LINK library...])
# Defines the program NAME_bench, which `tools/bench NAME` builds and runs. It finds the built
# `cordon` as CORDON_PROGRAM, and the tree as CORDON_SOURCE_DIR.
function(cordon_bench name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name}_bench EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_link_libraries(${name}_bench PRIVATE cordon::support ${arg_LINK})
  target_compile_definitions(${name}_bench PRIVATE
    "CORDON_PROGRAM=\"$<TARGET_FILE:cordon>\"" "CORDON_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
  set_target_properties(${name}_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  cordon_precompile(${name}_bench source)
  add_dependencies(${name}_bench cordon)
endfunction()

# cordon_test(NAME [END_TO_END] SOURCES file... [LINK library...])
# Defines the program NAME_test, and one CTest test for each of its cases. END_TO_END tests drive
# the built `cordon` and have the label "e2e"; the others have "unit" and also run under sanitizers.
function(cordon_test name)
  if(NOT CORDON_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "END_TO_END" "" "SOURCES;LINK")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE cordon::testing ${arg_LINK})
  cordon_precompile(${name}_test test)
  set(label unit)
  if(arg_END_TO_END)
    set(label e2e)
    add_dependencies(${name}_test cordon)
  endif()
  add_dependencies(${label}_tests ${name}_test)
  set(seconds 300)
  if(CORDON_SANITIZE)
    set(seconds 900)
  endif()
  catch_discover_tests(${name}_test ${CORDON_CATCH_OPTIONS} TEST_PREFIX "${name}: "
                       PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT ${seconds})
endfunction()

if(CORDON_TESTS)
  add_custom_target(unit_tests)
  add_custom_target(e2e_tests)
endif()
