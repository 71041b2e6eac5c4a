cordon_bench(evidence
  SOURCES evidence_bench.cpp ../run/contest.cpp
  LINK cordon::store_generator cordon::verify)
