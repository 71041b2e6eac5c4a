# Only its header: libcurl is loaded when a request is made, so it does not slow `cordon run`.
find_path(CORDON_CURL_INCLUDE curl/curl.h REQUIRED)
cordon_library(http_client SOURCES http_client.cpp PUBLIC cordon::support PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(cordon_http_client SYSTEM PRIVATE "${CORDON_CURL_INCLUDE}")
if(CORDON_STATIC)
  find_library(CORDON_CURL libcurl.a REQUIRED)
  target_compile_definitions(cordon_http_client PRIVATE CORDON_STATIC)
  target_link_libraries(cordon_http_client PRIVATE "${CORDON_CURL}" OpenSSL::SSL "${CORDON_CARES}")
endif()

cordon_library(export
  SOURCES clickhouse.cpp clickhouse_source.cpp ocsf.cpp ship.cpp
  PUBLIC cordon::review
  PRIVATE cordon::http_client)

cordon_test(export SOURCES clickhouse_test.cpp ocsf_test.cpp LINK cordon::export)
