add_library(cordon_store_generator STATIC EXCLUDE_FROM_ALL generate.cpp)
add_library(cordon::store_generator ALIAS cordon_store_generator)
target_link_libraries(cordon_store_generator PUBLIC cordon::index)

cordon_bench(questions SOURCES ../run/contest.cpp questions_bench.cpp LINK cordon::store_generator)
