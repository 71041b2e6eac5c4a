# Options and compiler flags for the whole tree.

option(CORDON_TESTS "Build the tests" OFF)
option(CORDON_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CORDON_FUZZ "Instrument for libFuzzer; needs Clang" OFF)
option(CORDON_STATIC "Need no shared library at all, as a release does" OFF)
option(CORDON_PRECOMPILE "Precompile the headers that most files include" ON)
option(CORDON_UNITY "Compile the files of each library together" ON)
option(CORDON_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fPIE -fstack-protector-strong -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC reports false overflows in the standard library's string concatenation.
  add_compile_options(-Wno-array-bounds -Wno-restrict -Wno-stringop-overflow
                      -Wno-stringop-overread)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    add_compile_options(-Wno-dangling-reference)  # GCC warns about each lookup by a temporary key.
  endif()
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CORDON_UNITY)
  add_compile_options(
    -Wno-subobject-linkage    # GCC treats each included source file as a header.
    -Wno-maybe-uninitialized  # GCC loses track of std::optional after heavy inlining.
    # Less frequent garbage collection saves GCC a tenth of its time.
    --param=ggc-min-heapsize=786432 -pipe)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_compile_options(-fsigned-char)  # As on x86-64, where the parsers are fuzzed.
endif()
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-pie LINKER:--as-needed LINKER:--gc-sections LINKER:-z,relro LINKER:-z,now)
if(CORDON_WERROR)
  add_compile_options(-Werror)
endif()
if(CORDON_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(CORDON_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link)
endif()

# Both only shorten the edit-build-test loop; neither is required.
find_program(CORDON_CCACHE ccache)
if(CORDON_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND}" -E env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
      "${CORDON_CCACHE}")
endif()
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold CORDON_HAVE_MOLD)
if(CORDON_HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
