cordon_bench(review SOURCES ../run/contest.cpp review_bench.cpp)
