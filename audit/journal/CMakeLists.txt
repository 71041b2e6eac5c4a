cordon_library(journal
  SOURCES base64.cpp journal_writer.cpp json_reader.cpp json_writer.cpp line_reader.cpp
          merkle.cpp merkle_proof.cpp time_span.cpp timestamp.cpp
  PUBLIC cordon::support
  PRIVATE OpenSSL::Crypto PkgConfig::Sodium ${CORDON_SIMDJSON})

cordon_test(journal
  SOURCES journal_test.cpp merkle_proof_test.cpp time_span_test.cpp
  LINK cordon::journal nlohmann_json::nlohmann_json)
