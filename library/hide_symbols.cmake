# cmake -DNM=... -DOBJCOPY=... -DOBJECT=... -P hide_symbols.cmake
# Makes each symbol that OBJECT defines local, but for those of the public headers.

# A "unique" symbol can be made local only once it is weak.
execute_process(COMMAND "${NM}" --portability --defined-only "${OBJECT}" OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[^ ]+ u " unique "${symbols}")
string(REGEX REPLACE " u ;?" "" unique "${unique}")
file(WRITE "${OBJECT}.unique" "# Unique symbols.${unique}\n")
execute_process(COMMAND "${OBJCOPY}" "--weaken-symbols=${OBJECT}.unique" "${OBJECT}"
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${OBJCOPY}" --wildcard "--keep-global-symbol=_ZN6cordon2v1*" "${OBJECT}"
                COMMAND_ERROR_IS_FATAL ANY)
