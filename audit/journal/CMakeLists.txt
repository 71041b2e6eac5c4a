cordon_library(journal
  SOURCES base64.cpp journal_writer.cpp json_reader_nlohmann.cpp json_reader_simdjson.cpp
          json_writer.cpp line_reader.cpp merkle.cpp merkle_proof.cpp time_span.cpp timestamp.cpp
  PUBLIC cordon::support
  PRIVATE CordonCrypto CordonSodium ${CORDON_SIMDJSON} nlohmann_json::nlohmann_json)
# So that a program holds only the one that it uses.
set_source_files_properties(json_reader_nlohmann.cpp json_reader_simdjson.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)

cordon_test(journal
  SOURCES journal_test.cpp merkle_proof_test.cpp time_span_test.cpp
  LINK cordon::journal nlohmann_json::nlohmann_json)
