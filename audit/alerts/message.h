// What a sink is sent: one JSON object on one line, without a newline.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "audit/journal/event.h"

namespace cordon::audit {

struct MessageSource {
  std::string run;
  std::string policy;
  std::map<std::string, std::string> labels;
};

std::string AlertMessage(const MessageSource& source, const Event& alert);
std::string CheckpointMessage(const MessageSource& source, std::string_view note);

// Such as "alert keys (agent.cordon:7): deny file '/a.pem' by '/usr/bin/cat'". Safe on a terminal.
std::string DescribeAlert(const Event& alert);

}  // namespace cordon::audit
