# Runs on CPack's staged files, to put them as Debian has them.
set(share "${CPACK_TEMPORARY_DIRECTORY}/runtime/usr/share")
file(GLOB pages "${share}/man/man1/*.1")
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")

if(EXISTS "${CPACK_TEMPORARY_DIRECTORY}/development")
  file(COPY "${share}/doc/cordon/copyright"
       DESTINATION "${CPACK_TEMPORARY_DIRECTORY}/development/usr/share/doc/libcordon-dev")
endif()
