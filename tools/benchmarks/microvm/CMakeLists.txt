cordon_bench(microvm SOURCES microvm_bench.cpp ../run/contest.cpp
  LINK cordon::microvm cordon::targets)

add_executable(bare_init EXCLUDE_FROM_ALL bare_init.cpp)
target_link_options(bare_init PRIVATE -static -s)
add_dependencies(microvm_bench bare_init)
target_compile_definitions(microvm_bench PRIVATE "BARE_INIT=\"$<TARGET_FILE:bare_init>\"")
