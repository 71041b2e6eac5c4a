# Finds ANTLR's runtime, and a generator whose code works with it. Sets antlr_generator to the
# command that runs that generator.

find_program(CORDON_ANTLR NAMES antlr4 antlr REQUIRED)
find_path(CORDON_ANTLR_INCLUDE antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
# The archive, because libcordon.a holds what it needs of it.
find_library(CORDON_ANTLR_RUNTIME libantlr4-runtime.a REQUIRED)

execute_process(COMMAND "${CORDON_ANTLR}" OUTPUT_VARIABLE banner ERROR_VARIABLE banner)
if(NOT banner MATCHES "Version ([0-9]+\\.[0-9]+)")
  message(FATAL_ERROR "${CORDON_ANTLR} does not run; it needs Java. It printed: ${banner}")
endif()
set(generator_version "${CMAKE_MATCH_1}")

find_package(Threads REQUIRED)
if(NOT CORDON_ANTLR_RUNTIME_VERSION)
  try_run(ran compiled "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_LIST_DIR}/runtime_version.cpp"
          CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${CORDON_ANTLR_INCLUDE}"
          LINK_LIBRARIES "${CORDON_ANTLR_RUNTIME}" Threads::Threads
          COMPILE_OUTPUT_VARIABLE log RUN_OUTPUT_VARIABLE printed)
  if(NOT compiled OR NOT printed MATCHES "^([0-9]+\\.[0-9]+)")
    message(FATAL_ERROR "Cannot use the ANTLR runtime ${CORDON_ANTLR_RUNTIME}:\n${log}${printed}")
  endif()
  set(CORDON_ANTLR_RUNTIME_VERSION "${CMAKE_MATCH_1}")
endif()

# Generators 4.7 to 4.9 write the form that runtime 4.9 reads. From 4.10 on the two must be equal.
if(generator_version VERSION_EQUAL CORDON_ANTLR_RUNTIME_VERSION OR
   (CORDON_ANTLR_RUNTIME_VERSION VERSION_EQUAL 4.9 AND generator_version MATCHES "^4\\.[78]$"))
  set(antlr_generator "${CORDON_ANTLR}")
  return()
endif()

string(CONCAT mismatch
  "The ANTLR generator ${CORDON_ANTLR} is version ${generator_version}, and its code does not work "
  "with the runtime, which is ${CORDON_ANTLR_RUNTIME_VERSION}. Install the generator of that "
  "version and name it with -DCORDON_ANTLR=PATH")
if(NOT CORDON_ANTLR_RUNTIME_VERSION VERSION_EQUAL 4.10)
  message(FATAL_ERROR "${mismatch}.")
endif()

# Ubuntu 24.04 has runtime 4.10 and no generator for it. Maven fetches ANTLR's own, through whatever
# mirror or proxy the user has given it.
set(release 4.10.1)
set(digest 41949d41f20d31d5b8277187735dd755108df52b38db6c865108d3382040f918)
set(jar "${CMAKE_CURRENT_BINARY_DIR}/antlr4-${release}-complete.jar")
if(NOT EXISTS "${jar}")
  find_program(CORDON_MAVEN mvn)
  if(NOT CORDON_MAVEN)
    message(FATAL_ERROR "${mismatch}, or install Maven, with which this build fetches it.")
  endif()
  execute_process(
    COMMAND "${CORDON_MAVEN}" --quiet --batch-mode
            org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy
            "-Dartifact=org.antlr:antlr4:${release}:jar:complete"
            "-DoutputDirectory=${CMAKE_CURRENT_BINARY_DIR}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(failed)
    message(FATAL_ERROR "${mismatch}. Maven could not fetch it:\n${log}")
  endif()
endif()
file(SHA256 "${jar}" found)
if(NOT found STREQUAL digest)
  file(REMOVE "${jar}")
  message(FATAL_ERROR "Maven fetched an ANTLR ${release} whose SHA-256 is ${found}, not ${digest}.")
endif()
find_program(CORDON_JAVA java REQUIRED)
set(antlr_generator "${CORDON_JAVA}" -jar "${jar}")
