cordon_library(review
  SOURCES query.cpp run_summary.cpp table.cpp time_span.cpp
  PUBLIC cordon::verify)

cordon_test(review SOURCES time_span_test.cpp LINK cordon::review)
