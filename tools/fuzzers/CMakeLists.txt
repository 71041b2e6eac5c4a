# With CORDON_FUZZ, a program NAME_fuzzer for each subject, which tools/fuzz builds and runs.
if(NOT CORDON_FUZZ AND NOT CORDON_TESTS)
  return()
endif()

add_library(fuzz_subjects OBJECT EXCLUDE_FROM_ALL subjects.cpp)
target_link_libraries(fuzz_subjects PUBLIC cordon::support)
target_compile_definitions(fuzz_subjects PRIVATE "CORDON_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

# cordon_fuzzers(FILE SUBJECTS name... [SOURCES file...] LINK library...)
function(cordon_fuzzers file)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SUBJECTS;SOURCES;LINK")
  add_library(fuzz_${file} STATIC EXCLUDE_FROM_ALL ${file}.cpp ${arg_SOURCES})
  target_link_libraries(fuzz_${file} PUBLIC ${arg_LINK})
  cordon_precompile(fuzz_${file} source)
  if(NOT CORDON_FUZZ)
    return()
  endif()
  foreach(subject IN LISTS arg_SUBJECTS)
    string(TOLOWER ${subject} name)
    add_executable(${name}_fuzzer EXCLUDE_FROM_ALL main.cpp)
    target_compile_definitions(${name}_fuzzer PRIVATE CORDON_SUBJECT=${subject})
    target_link_libraries(${name}_fuzzer PRIVATE fuzz_subjects fuzz_${file})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  endforeach()
endfunction()

cordon_fuzzers(policy SUBJECTS Policy Bundle SOURCES emit.cpp
               LINK cordon::analysis cordon::check cordon::format cordon::targets
                    nlohmann_json::nlohmann_json)
cordon_fuzzers(import SUBJECTS Oci Firecracker Minijail LINK cordon::import)
cordon_fuzzers(evidence SUBJECTS Evidence LINK cordon::index cordon::verify)
cordon_fuzzers(archive SUBJECTS Archive LINK cordon::saved_files)
cordon_fuzzers(channel SUBJECTS Channel LINK cordon::vm_channel)
cordon_fuzzers(gvisor SUBJECTS Gvisor LINK cordon::gvisor cordon::leftovers)
cordon_fuzzers(requests SUBJECTS Reports Calls Control LINK cordon::egress)
cordon_fuzzers(serve SUBJECTS Serve Interpreter LINK cordon::serve_readers)
cordon_fuzzers(inspect SUBJECTS Git Mcp LINK cordon::inspect nlohmann_json::nlohmann_json)
cordon_fuzzers(copies SUBJECTS Copies LINK cordon::file_exchanges)
cordon_test(fuzz_subjects SOURCES generated_policies_test.cpp subjects_test.cpp
            LINK fuzz_channel fuzz_evidence fuzz_gvisor fuzz_http2 fuzz_import fuzz_inspect
                 fuzz_archive fuzz_copies fuzz_policy fuzz_requests fuzz_serve fuzz_subjects)

# The parsers alone, since their library needs most of the enforcer. egress_test mutates its seeds.
find_package(Boost 1.74 REQUIRED CONFIG)
set(gateway_parsers dns/dns_message.cpp http_message.cpp opening.cpp request_check.cpp
                    testing/fuzz_parsers.cpp)
list(TRANSFORM gateway_parsers PREPEND "${PROJECT_SOURCE_DIR}/runtime-enforcer/confined/gateway/")
cordon_fuzzers(gateway SUBJECTS Gateway SOURCES ${gateway_parsers}
               LINK cordon::policy Boost::headers)

set(http2_parsers http2_fields.cpp http2_peer.cpp http_message.cpp request_check.cpp
                  testing/fuzz_http2.cpp)
list(TRANSFORM http2_parsers PREPEND "${PROJECT_SOURCE_DIR}/runtime-enforcer/confined/gateway/")
cordon_fuzzers(http2 SUBJECTS Http2 SOURCES ${http2_parsers}
               LINK cordon::policy Boost::headers "${CORDON_NGHTTP2}")

set(secret_parsers byte_range.cpp frames.cpp mask.cpp request_target.cpp sigv4.cpp spellings.cpp
                   value_finder.cpp websocket_mask.cpp ../http_message.cpp ../testing/fuzz_secrets.cpp)
list(TRANSFORM secret_parsers PREPEND "${PROJECT_SOURCE_DIR}/runtime-enforcer/confined/gateway/secrets/")
cordon_fuzzers(secrets SUBJECTS Secrets SOURCES ${secret_parsers}
               LINK cordon::decompressor Boost::headers CordonCrypto)

set(file_server file_server.cpp node_table.cpp open_files.cpp served_tree.cpp)
list(TRANSFORM file_server PREPEND "${PROJECT_SOURCE_DIR}/runtime-enforcer/confined/porter/")
cordon_fuzzers(files SUBJECTS Files SOURCES ${file_server} LINK cordon::os)

if(NOT CORDON_FUZZ)  # Only so that the linter knows how it is compiled.
  add_library(fuzz_main OBJECT EXCLUDE_FROM_ALL main.cpp)
  target_link_libraries(fuzz_main PRIVATE cordon::support)
  target_compile_definitions(fuzz_main PRIVATE CORDON_SUBJECT=Policy)
endif()
