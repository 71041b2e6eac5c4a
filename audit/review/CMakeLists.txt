cordon_library(review
  SOURCES coverage.cpp describe.cpp exposure.cpp follow.cpp glob.cpp rows_out.cpp
          source.cpp sql.cpp store_source.cpp story.cpp story_out.cpp table.cpp time_span.cpp
  PUBLIC cordon::index cordon::verify
  PRIVATE SQLite::Static)

cordon_test(review SOURCES glob_test.cpp time_span_test.cpp LINK cordon::review)
