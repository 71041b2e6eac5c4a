target_sources(cordon_gateway PRIVATE secrets.cpp secrets_filter.cpp)

# Other parts of the gateway read compressed bodies too.
cordon_library(decompressor SOURCES decompressor.cpp
  PUBLIC cordon::support PRIVATE "${CORDON_ZLIB}" "${CORDON_ZSTD}")
