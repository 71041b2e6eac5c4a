cordon_library(plan_cache SOURCES cache_entry.cpp plan_cache.cpp PUBLIC cordon::check PRIVATE
                   cordon::bpf cordon::store)

    cordon_test(plan_cache END_TO_END SOURCES plan_cache_run_test.cpp LINK cordon::site)
