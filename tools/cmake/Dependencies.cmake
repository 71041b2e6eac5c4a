# Finds the distribution's libraries. tools/packages.sh names the packages that hold them.

find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(simdjson REQUIRED)
# Distributions have no static simdjson. A static program is linked without it, and fails to link if
# it calls it.
set(CORDON_SIMDJSON "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:CORDON_IS_STATIC>>>:simdjson::simdjson>")
pkg_check_modules(Seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(Sodium REQUIRED IMPORTED_TARGET libsodium)

# Defines `target`, which links the library's archive. A sanitized build links the shared library,
# and so does a program for which the generator expression `is_shared` holds.
function(cordon_archive target name shared is_shared)
  find_library(CORDON_ARCHIVE_${name} lib${name}.a REQUIRED)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE
    "$<TARGET_PROPERTY:${shared},INTERFACE_INCLUDE_DIRECTORIES>")
  target_link_libraries(${target} INTERFACE
    "$<IF:$<OR:$<BOOL:${CORDON_SANITIZE}>,${is_shared}>,${shared},${CORDON_ARCHIVE_${name}}>" ${ARGN})
endfunction()
set(speaks_tls "$<BOOL:$<TARGET_PROPERTY:CORDON_SHARED_OPENSSL>>")
cordon_archive(CordonCrypto crypto OpenSSL::Crypto "${speaks_tls}")
cordon_archive(CordonSsl ssl OpenSSL::SSL "${speaks_tls}" CordonCrypto)
cordon_archive(CordonSeccomp seccomp PkgConfig::Seccomp 0)
cordon_archive(CordonSodium sodium PkgConfig::Sodium 0)

# Static archives, because each shared library slows the start of every run.
find_library(CORDON_LIBARCHIVE libarchive.a REQUIRED)
find_library(CORDON_LZ4 liblz4.a REQUIRED)
find_library(CORDON_LZMA liblzma.a REQUIRED)
find_library(CORDON_ZLIB libz.a REQUIRED)
find_library(CORDON_ZSTD libzstd.a REQUIRED)
find_library(CORDON_CARES NAMES libcares.a libcares_static.a REQUIRED)
find_library(CORDON_NGHTTP2 NAMES libnghttp2.a libnghttp2_static.a REQUIRED)
# Some distributions build OpenSSL with compression.
target_link_libraries(CordonCrypto INTERFACE "${CORDON_ZLIB}" "${CORDON_ZSTD}")

# LLVM Support is linked from its archives, because loading libLLVM.so costs about 25 ms at each
# start. LLVM's own CMake package would also require every optional dependency of LLVM.
find_program(CORDON_LLVM_CONFIG llvm-config)
if(CORDON_LLVM_CONFIG)
  execute_process(COMMAND "${CORDON_LLVM_CONFIG}" --includedir --libdir OUTPUT_VARIABLE llvm_folders
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" llvm_folders "${llvm_folders}")
endif()
find_path(CORDON_LLVM_INCLUDE llvm/Support/Error.h HINTS ${llvm_folders} REQUIRED)
find_library(CORDON_LLVM_SUPPORT libLLVMSupport.a HINTS ${llvm_folders} REQUIRED)
find_library(CORDON_LLVM_DEMANGLE libLLVMDemangle.a HINTS ${llvm_folders} REQUIRED)
set(llvm_archives "${CORDON_LLVM_SUPPORT}" "${CORDON_LLVM_DEMANGLE}")
find_library(CORDON_TERMINFO NAMES libtinfo.a tinfo REQUIRED)  # Needed until LLVM 19.
add_library(LLVM::Support INTERFACE IMPORTED)
target_include_directories(LLVM::Support INTERFACE "${CORDON_LLVM_INCLUDE}")
target_link_libraries(LLVM::Support INTERFACE ${llvm_archives} "${CORDON_TERMINFO}")

# Use GNU binutils, whichever tools the compiler prefers. LLVM's versions lack what the build uses.
find_program(CORDON_GNU_LD NAMES ${CMAKE_LIBRARY_ARCHITECTURE}-ld.bfd ld.bfd REQUIRED)
find_program(CORDON_GNU_NM NAMES ${CMAKE_LIBRARY_ARCHITECTURE}-nm nm REQUIRED)
find_program(CORDON_GNU_OBJCOPY NAMES ${CMAKE_LIBRARY_ARCHITECTURE}-objcopy objcopy REQUIRED)

if(CORDON_TESTS)
  enable_testing()
  find_package(Catch2 REQUIRED)
  set(CORDON_CATCH_HEADER <catch2/catch_all.hpp>)
  if(Catch2_VERSION_MAJOR EQUAL 2)
    set(CORDON_CATCH_HEADER <catch2/catch.hpp>)
  endif()
  # Newer Catch2 would replace our exit status for a skip with its own.
  if(Catch2_VERSION VERSION_GREATER_EQUAL 3.7.1)
    set(CORDON_CATCH_OPTIONS SKIP_IS_FAILURE)
  endif()
  pkg_check_modules(Z3 REQUIRED IMPORTED_TARGET z3)
  include(Catch)
endif()
