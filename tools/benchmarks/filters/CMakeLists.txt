cordon_bench(filters
  SOURCES baseline.cpp filter_bench.cpp large_policies.cpp
  LINK cordon::analysis cordon::bpf cordon::check cordon::import CordonSeccomp)
