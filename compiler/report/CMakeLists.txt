cordon_library(report
  SOURCES
    answer.cpp
    diff_report.cpp
    finding_report.cpp
    network_answer.cpp
    operand.cpp
    test_report.cpp
  PUBLIC cordon::analysis cordon::check
  PRIVATE cordon::targets nlohmann_json::nlohmann_json)

cordon_test(report SOURCES generated_pairs_test.cpp LINK cordon::report)
