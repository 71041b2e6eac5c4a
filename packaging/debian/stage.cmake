# Runs on CPack's staged files, to put them as Debian has them.
set(share "${CPACK_TEMPORARY_DIRECTORY}/runtime/usr/share")
file(GLOB pages "${share}/man/man1/*.1")
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")

foreach(folder "${share}/doc/cordon"
               "${CPACK_TEMPORARY_DIRECTORY}/development/usr/share/doc/libcordon-dev")
  file(COPY "${CMAKE_CURRENT_LIST_DIR}/copyright" DESTINATION "${folder}"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
endforeach()
file(MAKE_DIRECTORY "${share}/doc/cordon/licenses")
foreach(package libantlr4-runtime-dev libarchive-dev libboost-dev libc-ares-dev libc6-dev
                libcli11-dev libevent-dev liblz4-dev liblzma-dev libncurses-dev libseccomp-dev
                libsodium-dev
                libsqlite3-dev libssl-dev libstdc++6 libzstd-dev llvm-14-dev nlohmann-json3-dev
                zlib1g-dev)
  if(EXISTS "/usr/share/doc/${package}/copyright")
    file(COPY_FILE "/usr/share/doc/${package}/copyright" "${share}/doc/cordon/licenses/${package}")
  else()
    message(WARNING "The package lacks the copyright file of ${package}, as this host does.")
  endif()
endforeach()
