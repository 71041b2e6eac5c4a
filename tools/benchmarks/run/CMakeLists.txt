cordon_bench(run SOURCES contest.cpp run_bench.cpp start.cpp work.cpp)
