cordon_bench(cp SOURCES ../run/contest.cpp cp_bench.cpp)
