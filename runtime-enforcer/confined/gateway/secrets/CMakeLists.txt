# Other parts of the gateway read compressed bodies too.
cordon_library(decompressor SOURCES decompressor.cpp
  PUBLIC cordon::support PRIVATE "${CORDON_ZLIB}" "${CORDON_ZSTD}")

target_sources(cordon_gateway PRIVATE
  byte_range.cpp
  decompress_filter.cpp
  frames.cpp
  mask.cpp
  mask_filter.cpp
  range_filter.cpp
  rejection_filter.cpp
  request_target.cpp
  secret.cpp
  secrets.cpp
  signing_filter.cpp
  sigv4.cpp
  source_reader.cpp
  spellings.cpp
  stand_in.cpp
  stray_stand_in_filter.cpp
  swap_filter.cpp
  value_finder.cpp
  websocket_mask.cpp)
target_link_libraries(cordon_gateway PRIVATE cordon::decompressor nlohmann_json::nlohmann_json)

cordon_test(secrets SOURCES secrets_test.cpp ../testing/fuzz_secrets.cpp
  LINK cordon::decompressor cordon::gateway cordon::journal)
cordon_test(secrets_run END_TO_END
  SOURCES replies_run_test.cpp requests_run_test.cpp sources_run_test.cpp
  LINK cordon::world)
