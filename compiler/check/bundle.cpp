// Only the sources and params of policy.json are read. The rules are derived again from those, so
// nothing reaches the enforcer that the checker has not seen.
#include "compiler/check/bundle.h"

#include <unistd.h>

#include <simdjson.h>

#include "compiler/policy/policy_json.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::check {
namespace {

using simdjson::dom::element;

constexpr size_t kMaxJsonBytes = 64 << 20;

llvm::Error Damaged(const std::string& path, const std::string& why) {
  return MakeError("cannot use " + Quoted(path) + ": " + why + "; compile the policy again");
}

llvm::Error CheckDigest(const std::string& path, const std::string& content,
                        std::string_view digest) {
  if (Sha256Hex(content) == digest) return llvm::Error::success();
  return Damaged(path, "its digest is not the one in manifest.json");
}

// Like every function that reads an `element`, it throws simdjson_error if the field is absent or
// mistyped.
std::string Text(const element& object, std::string_view key) {
  return std::string(object[key].get_string().value());
}

llvm::Error ReadSources(const element& root, const std::string& path, Bundle& bundle) {
  bundle.name = Text(root, "name");
  for (const element source : root["sources"].get_array()) {
    bundle.sources.push_back(
        {Text(source, "name"), Text(source, "text"), source["builtin"].get_bool()});
  }
  if (bundle.sources.empty()) return Damaged(path, "it has no sources");
  for (const element param : root["params"].get_array()) {
    if (param["value"].error() == simdjson::NO_SUCH_FIELD) continue;
    bundle.bound.push_back({.name = Text(param, "name"),
                            .value = Text(param, "value"),
                            .origin = {Text(param, "file")}});
  }
  return llvm::Error::success();
}

llvm::Error ReadPolicy(const element& root, const std::string& path, Bundle& bundle) {
  if (Text(root, "format") != "cordon-policy") return Damaged(path, "it is not a compiled policy");
  const int64_t version = root["version"].get_int64();
  if (version != kPolicyJsonVersion) {
    return Damaged(path, "format " + std::to_string(version) + " is not supported by this version");
  }
  if (root["imposed"].error() != simdjson::NO_SUCH_FIELD) {
    for (const element ceiling : root["imposed"].get_array()) {
      CORDON_TRY(ReadSources(ceiling, path, bundle.imposed.emplace_back()));
    }
  }
  return ReadSources(root, path, bundle);
}

}  // namespace

llvm::Expected<Bundle> ReadBundle(const std::string& folder, const std::string& manifest_sha256) {
  const std::string prefix = folder.ends_with('/') ? folder : folder + "/";
  const std::string policy_path = prefix + "policy.json";
  const std::string manifest_path = prefix + "manifest.json";
  if (::access(manifest_path.c_str(), F_OK) != 0 && errno == ENOENT) {
    return MakeError(Quoted(folder) +
                     " is a folder with no manifest.json; name a policy file, or a bundle that "
                     "'cordon compile' wrote");
  }
  CORDON_ASSIGN(const std::string manifest, ReadFile(manifest_path, kMaxJsonBytes));
  CORDON_ASSIGN(const std::string policy, ReadFile(policy_path, kMaxJsonBytes));
  Bundle bundle{.host_files = {policy_path, manifest_path}, .manifest_sha256 = Sha256Hex(manifest)};
  if (!manifest_sha256.empty() && manifest_sha256 != bundle.manifest_sha256) {
    return MakeError("cannot use " + Quoted(manifest_path) + ": it changed after it was verified");
  }
  const std::string* reading = &manifest_path;
  try {
    simdjson::dom::parser parser;
    const element files = parser.parse(manifest)["files"];
    CORDON_TRY(CheckDigest(policy_path, policy, Text(files, "policy.json")));
    for (const auto& [name, digest] : files.get_object()) {
      if (name == "policy.json") continue;
      if (name.find("..") != std::string_view::npos)
        return Damaged(manifest_path, "it lists a file outside the bundle");
      const std::string& path = bundle.host_files.emplace_back(prefix + std::string(name));
      CORDON_ASSIGN(const std::string content, ReadFile(path, kMaxJsonBytes));
      CORDON_TRY(CheckDigest(path, content, digest.get_string()));
    }
    reading = &policy_path;
    CORDON_TRY(ReadPolicy(parser.parse(policy), policy_path, bundle));
  } catch (const simdjson::simdjson_error& error) {
    const bool field =
        error.error() == simdjson::NO_SUCH_FIELD || error.error() == simdjson::INCORRECT_TYPE;
    return Damaged(*reading, field ? "a field is missing or has the wrong type" : "it is not JSON");
  }
  return bundle;
}

}  // namespace cordon::check
