#include "runtime-enforcer/commands/serve/failure.h"

#include <array>
#include <cstring>

#include "audit/journal/json_writer.h"

namespace cordon::enforcer::serve {
namespace {

constexpr std::array<const char*, 13> kCodeNames = {
    "",       "bad_request",  "version",       "not_found", "forbidden",
    "limit",  "start_failed", "sandbox_ended", "file",      "cancelled",
    "failed", "policy",       "protocol"};

class CodeCategory final : public std::error_category {
 public:
  static const CodeCategory& Get() {
    static const CodeCategory kCategory;
    return kCategory;
  }

  const char* name() const noexcept override { return "serve"; }
  std::string message(int code) const override { return kCodeNames.at(code); }
};

}  // namespace

llvm::Error Refusal(Code code, const std::string& message) {
  return llvm::make_error<llvm::StringError>(
      message, std::error_code(static_cast<int>(code), CodeCategory::Get()));
}

Failure Failure::Of(llvm::Error error, Code otherwise) {
  Failure failure{otherwise};
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase& info) {
    failure.message += (failure.message.empty() ? "" : "\n") + info.message();
    const std::error_code cause = info.convertToErrorCode();
    if (cause.category() == CodeCategory::Get()) {
      failure.code = static_cast<Code>(cause.value());
    } else if (cause.default_error_condition().category() == std::generic_category()) {
      failure.error_number = cause.value();
    }
  });
  return failure;
}

std::string Failure::Json() const {
  std::string text;
  audit::JsonWriter json(text);
  json.BeginObject().String("code", kCodeNames.at(static_cast<size_t>(code)));
  json.String("message", message);
  if (error_number != 0 && (code == Code::kFile || code == Code::kLimit))
    json.String("errno", ErrnoName(error_number));
  if (!report.empty()) json.Raw("report", report);
  json.EndObject();
  return text;
}

std::string ErrnoName(int number) {
  const char* const name = ::strerrorname_np(number);
  return name != nullptr ? name : "EIO";
}

std::string FatalEvent(const Failure& failure) {
  std::string line;
  audit::JsonWriter json(line);
  json.BeginObject().String("event", "fatal").Raw("error", failure.Json()).EndObject();
  return line + "\n";
}

}  // namespace cordon::enforcer::serve
