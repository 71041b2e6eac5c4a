cordon_bench(gvisor SOURCES ../run/contest.cpp gvisor_bench.cpp LINK cordon::targets)
