// Events in the Open Cybersecurity Schema Framework, version 1.3.0. Each keeps its journal line as
// `raw_data`, and a run's last event also keeps the signed record, so an export of whole runs can
// still be verified.
#pragma once

#include <string>
#include <string_view>

#include "audit/journal/json_reader.h"
#include "audit/review/source.h"

namespace cordon::audit {

class OcsfMapper {
 public:
  // `record` is the run's record.json, or empty.
  void BeginRun(const RunEntry& run, std::string record);

  // One line of JSON, for an event of that run.
  std::string Map(std::string_view line);

 private:
  JsonParser start_parser_;
  JsonObject start_;
  std::string record_;
  JsonParser parser_;
};

}  // namespace cordon::audit
