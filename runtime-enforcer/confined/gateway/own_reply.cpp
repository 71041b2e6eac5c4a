#include "runtime-enforcer/confined/gateway/own_reply.h"

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

// gRPC clients refuse metadata of more than 8 KiB, and escapes can triple a message.
constexpr size_t kMaxGrpcMessageBytes = 2048;

struct OwnStatus {
  int http;
  const char* reason;
  const char* grpc;
};

OwnStatus StatusOf(const Report& report) {
  if (!report.refusal) return {502, "Bad Gateway", "14"};                       // UNAVAILABLE
  if (report.refusal == Refusal::kMalformed) return {400, "Bad Request", "3"};  // INVALID_ARGUMENT
  if (report.refusal == Refusal::kRate)
    return {429, "Too Many Requests", "8"};  // RESOURCE_EXHAUSTED
  return {403, "Forbidden", "7"};            // PERMISSION_DENIED
}

std::string Explanation(const Report& report) {
  if (!report.refusal)
    return "cordon: no usable reply from " + Printable(report.target + ": " + report.error);
  return report.Denial();
}

}  // namespace

bool IsGrpcCall(const HttpHead& request) {
  const std::vector<std::string_view> types = request.Values("content-type");
  if (request.version != 20 || types.empty()) return false;
  const llvm::StringRef type = types[0].substr(0, types[0].find_first_of("+;"));
  return type.equals_insensitive("application/grpc");
}

HttpFields GrpcStatus(const Report& report) {
  std::string message;
  for (const char c : Explanation(report).substr(0, kMaxGrpcMessageBytes))
    message += llvm::isPrint(c) && c != '%' ? std::string(1, c) : "%" + llvm::toHex({&c, 1});
  return {{"grpc-status", StatusOf(report).grpc},
          {"grpc-message", llvm::StringRef(message).rtrim().str()}};
}

OwnReply Explain(const HttpHead& request, const Report& report) {
  if (IsGrpcCall(request)) {
    HttpHead head{.status = 200, .fields = GrpcStatus(report)};
    head.Set("content-type", "application/grpc");
    return {std::move(head)};
  }
  const OwnStatus status = StatusOf(report);
  return {{.status = status.http,
           .reason = status.reason,
           .fields = {{"Content-Type", "text/plain; charset=utf-8"},
                      {"X-Content-Type-Options", "nosniff"}}},
          Explanation(report) + "\n"};
}

}  // namespace cordon::enforcer
