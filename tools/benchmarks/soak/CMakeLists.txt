cordon_bench(soak SOURCES soak_bench.cpp LINK cordon::limits)
