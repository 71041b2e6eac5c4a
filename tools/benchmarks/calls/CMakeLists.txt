cordon_bench(calls SOURCES ../run/contest.cpp calls_bench.cpp LINK cordon::calls)
