cordon_library(image
  SOURCES blob.cpp layer.cpp layout.cpp root_service.cpp
  PUBLIC cordon::monitor
  PRIVATE "${CORDON_LIBARCHIVE}" "${CORDON_ZLIB}" "${CORDON_ZSTD}")

cordon_test(root END_TO_END SOURCES root_run_test.cpp LINK cordon::site)
