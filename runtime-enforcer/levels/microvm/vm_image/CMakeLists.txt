cordon_library(vm_image
  SOURCES apt.cpp host_kernel.cpp image_parts.cpp kernel_file.cpp prepare.cpp prepared.cpp vm_image.cpp
  PUBLIC cordon::policy
  PRIVATE
    cordon::admission cordon::monitor
    "${CORDON_LIBARCHIVE}" "${CORDON_LZ4}" "${CORDON_LZMA}" "${CORDON_ZLIB}" "${CORDON_ZSTD}")
