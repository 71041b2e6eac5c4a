cordon_bench(review SOURCES review_bench.cpp)
