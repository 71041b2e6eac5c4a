cordon_bench(snapshots SOURCES ../run/contest.cpp snapshots_bench.cpp)
