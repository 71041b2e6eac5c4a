# Finds the distribution's libraries. tools/packages.sh names the packages that hold them.

find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(simdjson REQUIRED)
# It has no archive. A static helper goes without, and fails to link if it would call it.
set(CORDON_SIMDJSON "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:CORDON_STATIC>>>:simdjson::simdjson>")
pkg_check_modules(Seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(Sodium REQUIRED IMPORTED_TARGET libsodium)

# Has `target` link the library's archive, where there is one.
function(cordon_prefer_archive target name)
  find_library(CORDON_ARCHIVE_${name} lib${name}.a)
  # The static helpers need it in any build but a sanitized one.
  if((CORDON_SANITIZE AND NOT CORDON_FAST_START) OR NOT CORDON_ARCHIVE_${name})
    return()
  endif()
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "INTERFACE_LIBRARY")
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${CORDON_ARCHIVE_${name}}")
  else()
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${CORDON_ARCHIVE_${name}}")
  endif()
endfunction()
cordon_prefer_archive(OpenSSL::Crypto crypto)  # Only its SHA-256 is taken.
cordon_prefer_archive(PkgConfig::Seccomp seccomp)
cordon_prefer_archive(PkgConfig::Sodium sodium)

# LLVM Support is linked from its archives, because loading libLLVM.so costs about 25 ms at each
# start. LLVM's own CMake package would also require every optional dependency of LLVM.
find_program(CORDON_LLVM_CONFIG NAMES llvm-config-14 llvm-config REQUIRED)
execute_process(COMMAND "${CORDON_LLVM_CONFIG}" --includedir OUTPUT_VARIABLE llvm_include
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${CORDON_LLVM_CONFIG}" --link-static --libfiles support
                OUTPUT_VARIABLE llvm_archives
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives UNIX_COMMAND "${llvm_archives}")
find_library(CORDON_TERMINFO NAMES libtinfo.a tinfo REQUIRED)
add_library(LLVM::Support INTERFACE IMPORTED)
target_include_directories(LLVM::Support INTERFACE "${llvm_include}")
target_link_libraries(LLVM::Support INTERFACE ${llvm_archives} "${CORDON_TERMINFO}")

if(CORDON_TESTS)
  enable_testing()
  find_package(Catch2 REQUIRED)
  set(CORDON_CATCH_HEADER <catch2/catch_all.hpp>)
  if(Catch2_VERSION_MAJOR EQUAL 2)
    set(CORDON_CATCH_HEADER <catch2/catch.hpp>)
  endif()
  if(Catch2_VERSION VERSION_GREATER_EQUAL 3.7.1)  # It would replace our status for a skip by its own.
    set(CORDON_CATCH_OPTIONS SKIP_IS_FAILURE)
  endif()
  find_package(rapidcheck REQUIRED)
  pkg_check_modules(Z3 REQUIRED IMPORTED_TARGET z3)
  include(Catch)
endif()
