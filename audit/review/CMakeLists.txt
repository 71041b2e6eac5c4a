cordon_library(review
  SOURCES catalog.cpp query.cpp run_summary.cpp table.cpp time_span.cpp verify.cpp
  PUBLIC cordon::store)

cordon_test(review SOURCES time_span_test.cpp verify_test.cpp LINK cordon::review)
