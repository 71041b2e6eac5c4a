cordon_library(file_exchanges
  SOURCES
    copy_exchanges.cpp
    exchange.cpp
    file_exchanges.cpp
    host_paths.cpp
    tar_reader.cpp
    tar_writer.cpp
    text_edit.cpp
    tree_check.cpp
  PUBLIC cordon::file_trees cordon::os
  PRIVATE cordon::journal cordon::sandbox cordon::store "${CORDON_LIBARCHIVE}" "${CORDON_ZLIB}"
          "${CORDON_ZSTD}")
cordon_library(files
  SOURCES file_call.cpp lent_pipes.cpp run_copy.cpp
  PUBLIC cordon::calls cordon::file_exchanges)

cordon_test(files
  SOURCES
    exchange_test.cpp
    text_edit_test.cpp
    ../../inside/call_server/files/builtin.cpp
    ../../inside/call_server/files/reading.cpp
    ../../inside/call_server/files/writing.cpp
  LINK cordon::file_exchanges)
cordon_test(cp END_TO_END
  SOURCES cp_run_test.cpp file_call_run_test.cpp
  LINK cordon::files cordon::site cordon::vm_testing nlohmann_json::nlohmann_json)
