# Archives, because each shared library adds to the start of every run.
find_library(CORDON_LZ4 liblz4.a REQUIRED)
find_library(CORDON_LZMA liblzma.a REQUIRED)

cordon_library(vm_image
  SOURCES apt.cpp host_kernel.cpp image_parts.cpp kernel_file.cpp prepare.cpp prepared.cpp vm_image.cpp
  PUBLIC cordon::policy
  PRIVATE
    cordon::limits
    cordon::plan_cache
    "${CORDON_LIBARCHIVE}" "${CORDON_LZ4}" "${CORDON_LZMA}" "${CORDON_ZLIB}" "${CORDON_ZSTD}")

cordon_add_folders()
