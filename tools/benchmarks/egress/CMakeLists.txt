cordon_bench(egress
  SOURCES egress_bench.cpp "${PROJECT_SOURCE_DIR}/runtime-enforcer/testing/network/private_network.cpp"
  LINK cordon::egress)
