#include "runtime-enforcer/admission/config.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxOperatorConfigBytes = 1 << 20;
constexpr int kMaxDepth = 8;

using Bindings = std::map<std::string, std::string>;

llvm::Error ReadText(const nlohmann::json& value, const std::string& key, std::string& text) {
  if (!value.is_string() || value.get_ref<const std::string&>().empty())
    return MakeError(Quoted(key) + " must be a string that is not empty");
  text = value.get<std::string>();
  return llvm::Error::success();
}

llvm::Error ReadBindings(const nlohmann::json& value, const std::string& key, Bindings& bindings) {
  if (!value.is_object()) return MakeError(Quoted(key) + " must be an object");
  for (const auto& [name, binding] : value.items()) {
    CORDON_TRY(ReadText(binding, name, bindings[name]));
  }
  return llvm::Error::success();
}

llvm::Error Parse(const std::string& text, OperatorConfig& config) {
  nlohmann::json file;
  try {
    file = nlohmann::json::parse(text, [](int depth, auto /*event*/, auto& /*value*/) {
      if (depth > kMaxDepth) throw std::runtime_error("it is nested too deeply");
      return true;
    });
  } catch (const nlohmann::json::parse_error& error) {
    // The parser's own message would quote the file.
    return MakeError("it is not JSON in UTF-8, from byte " + std::to_string(error.byte));
  } catch (const std::exception& error) {
    return MakeError(Printable(error.what()));
  }
  if (!file.is_object()) return MakeError("it must be a JSON object");
  for (const auto& [key, value] : file.items()) {
    if (key == "version") {
      if (value != 1) return MakeError("this Cordon reads version 1 of the config");
    } else if (key == "secrets") {
      CORDON_TRY(ReadBindings(value, key, config.secrets));
    } else if (key == "sinks") {
      CORDON_TRY(ReadBindings(value, key, config.sinks));
    } else if (key == "approver") {
      CORDON_TRY(ReadText(value, key, config.approver));
    } else if (key == "approval_timeout") {
      CORDON_TRY(ReadText(value, key, config.approval_timeout));
    } else {
      return MakeError("unknown key " + Quoted(key) +
                       "; the keys are version, secrets, sinks, approver and approval_timeout");
    }
  }
  return llvm::Error::success();
}

llvm::Error Bind(const std::vector<std::string>& flags, const std::string& usage,
                 Bindings& bindings) {
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    // The flag is not repeated in the message: it may hold a secret by mistake.
    if (equals == 0 || equals == std::string::npos || equals + 1 == flag.size())
      return MakeError("expected " + usage);
    bindings[flag.substr(0, equals)] = flag.substr(equals + 1);
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<OperatorConfig> LoadOperatorConfig(const ConfigFlags& flags,
                                                  const std::string& store) {
  OperatorConfig config;
  const std::string path = flags.file.empty() ? store + "/config.json" : flags.file;
  if (!flags.file.empty() || ::access(path.c_str(), F_OK) == 0) {
    CORDON_ASSIGN(config.file, RealPath(path));
    CORDON_ASSIGN(const std::string text, ReadFile(path, kMaxOperatorConfigBytes));
    if (llvm::Error error = Parse(text, config))
      return MakeError(Printable(path) + ": " + llvm::toString(std::move(error)));
  }
  CORDON_TRY(Bind(flags.secrets, "--secret NAME=SOURCE", config.secrets));
  CORDON_TRY(Bind(flags.sinks, "--sink NAME=SINK", config.sinks));
  if (!flags.approver.empty()) config.approver = flags.approver;
  if (!flags.approval_timeout.empty()) config.approval_timeout = flags.approval_timeout;
  return config;
}

}  // namespace cordon::enforcer
