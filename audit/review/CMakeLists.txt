# The report's style and script are built into the binary.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report.css report.js)
file(READ report.css style)
file(READ report.js script)
file(CONFIGURE OUTPUT report_assets.inc @ONLY CONTENT [[
constexpr std::string_view kStyle = R"asset(@style@)asset";
constexpr std::string_view kScript = R"asset(@script@)asset";
]])

cordon_library(review
  SOURCES calls.cpp
          coverage.cpp describe.cpp exposure.cpp follow.cpp html.cpp network_replay.cpp replay.cpp report.cpp
          report_chart.cpp report_run.cpp rows_out.cpp source.cpp sql.cpp store_source.cpp story.cpp
          story_out.cpp table.cpp
  PUBLIC cordon::index cordon::policy cordon::verify
  PRIVATE SQLite::Static)
target_include_directories(cordon_review PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

cordon_test(review SOURCES answers_test.cpp output_test.cpp story_test.cpp LINK cordon::review)
