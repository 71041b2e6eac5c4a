// What the gateway itself tells a client whose request it has refused or cannot deliver.
#pragma once

#include <string>

#include "runtime-enforcer/confined/gateway/http_message.h"
#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

struct OwnReply {
  HttpHead head;
  std::string body;
};

bool IsGrpcCall(const HttpHead& request);

// Both explain the report's refusal or, if it has none, its error. A gRPC client shows only the
// status fields, which can be the whole reply or the trailers of one that has begun.
OwnReply Explain(const HttpHead& request, const Report& report);
HttpFields GrpcStatus(const Report& report);

}  // namespace cordon::enforcer
