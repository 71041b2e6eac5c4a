cordon_library(run_report
  SOURCES callers_stream.cpp denial_list.cpp report_file.cpp reported_run.cpp run_report.cpp
  PUBLIC cordon::control cordon::tiers
  PRIVATE cordon::journal)

cordon_test(run_report END_TO_END
  SOURCES report_run_test.cpp LINK cordon::world nlohmann_json::nlohmann_json)
