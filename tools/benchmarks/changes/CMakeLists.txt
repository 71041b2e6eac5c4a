cordon_bench(changes SOURCES changes_bench.cpp)
