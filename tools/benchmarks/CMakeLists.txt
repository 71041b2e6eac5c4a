add_executable(filter_bench EXCLUDE_FROM_ALL
  baseline.cpp
  filter_bench.cpp
  large_policies.cpp)
target_link_libraries(filter_bench PRIVATE
  cordon::analysis cordon::bpf cordon::check cordon::import PkgConfig::Seccomp)
