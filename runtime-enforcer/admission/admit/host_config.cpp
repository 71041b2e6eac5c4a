// A mistyped or empty key would silently turn a requirement off, so each is an error.
#include "runtime-enforcer/admission/admit/host_config.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "compiler/check/load.h"
#include "compiler/import/json_node.h"
#include "compiler/policy/feature.h"
#include "compiler/syntax/diagnostics.h"
#include "compiler/syntax/source_text.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;
using import::JsonNode;

constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr int kMaxLinks = 40;

// Follows `path` from `folder` as the kernel would, and checks each step. Returns the real path.
llvm::Expected<fs::path> Walk(fs::path folder, const fs::path& path, int& links) {
  for (const fs::path& part : path) {
    const fs::path next = Normalised((folder / part).native());
    struct stat status;
    if (::lstat(next.c_str(), &status) != 0) return SysError("read", next.string());
    if (S_ISLNK(status.st_mode)) {
      std::error_code error;
      const fs::path target = fs::read_symlink(next, error);
      if (error || ++links > kMaxLinks) {
        return SysError("follow", next.string(), error ? error.value() : ELOOP);
      }
      CORDON_ASSIGN(folder, Walk(folder, target, links));
      continue;
    }
    // Whoever owns "/" is the administrator, under whatever number a user namespace shows.
    if (next != "/" && (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)) {
      return MakeError(Quoted(next.string()) +
                       " must belong to root and be writable by nobody else, because the host's "
                       "config rests on it");
    }
    folder = next;
  }
  return folder;
}

llvm::Error ExpectOnly(const JsonNode& object, std::initializer_list<std::string_view> keys) {
  if (!object.IsObject()) return object.Error("expected an object");
  for (const auto& [key, value] : object.Members()) {
    if (std::ranges::find(keys, key) == keys.end()) {
      return value.Error("unknown key; expected " + QuotedChoices(keys));
    }
    if (!value) return value.Error("null is not a value here; leave the key out");
  }
  return llvm::Error::success();
}

llvm::Expected<std::string> PathIn(const JsonNode& node) {
  CORDON_ASSIGN(const std::string text, node.String());
  if (text.empty() || text.find('\0') != std::string::npos) return node.Error("expected a path");
  const std::string path = fs::path(kHostConfigPath).parent_path() / text;
  if (llvm::Error error = RequireRootOwned(path)) return node.Error(toString(std::move(error)));
  return path;
}

llvm::Expected<PermittedWaivers> ReadWaivers(const JsonNode& node) {
  CORDON_TRY(ExpectOnly(node, {"accept_missing", "lints"}));
  PermittedWaivers waivers;
  CORDON_ASSIGN(waivers.accept_missing, node["accept_missing"].Strings());
  if (llvm::Error error = AcceptMissing::Parse(waivers.accept_missing).takeError()) {
    return node.Error(toString(std::move(error)));
  }
  CORDON_ASSIGN(waivers.lints, node["lints"].Strings());
  const std::span<const std::string_view> lints = LintNames();
  for (const std::string& name : waivers.lints) {
    if (std::ranges::find(lints, name) == lints.end()) {
      return node["lints"].Error("unknown lint " + Quoted(name) + "; expected " +
                                 QuotedChoices(lints));
    }
  }
  return waivers;
}

llvm::Expected<HostConfig> ReadConfig(const std::string& bytes) {
  import::Warnings repeated;
  CORDON_ASSIGN(const JsonNode root,
                JsonNode::Parse(kHostConfigPath, NormalizeText(bytes), repeated));
  if (!repeated.Take().empty()) return root.Error("an object has the same key twice");
  CORDON_TRY(ExpectOnly(root, {"version", "ceiling", "trusted_keys", "permitted_waivers"}));
  CORDON_ASSIGN(const uint64_t version, root["version"].NumberOr(1));
  if (version != 1) return root["version"].Error("this version of Cordon reads only version 1");

  HostConfig config{.digest = Sha256Hex(bytes)};
  if (root["ceiling"]) {
    CORDON_ASSIGN(config.ceiling, PathIn(root["ceiling"]));
  }
  if (const JsonNode list = root["trusted_keys"]) {
    CORDON_ASSIGN(const std::vector<JsonNode> keys, list.Items());
    if (keys.empty()) return list.Error("no key is trusted, so nothing may run");
    for (const JsonNode& key : keys) {
      CORDON_ASSIGN(config.trusted_keys.emplace_back(), PathIn(key));
    }
  }
  if (root["permitted_waivers"]) {
    CORDON_ASSIGN(config.permitted_waivers, ReadWaivers(root["permitted_waivers"]));
  }
  return config;
}

}  // namespace

llvm::Error RequireRootOwned(const std::string& path) {
  int links = 0;
  return Walk("/", path, links).takeError();
}

llvm::Expected<std::optional<HostConfig>> LoadHostConfig() {
  if (!HostHasConfig()) return std::nullopt;
  CORDON_TRY(RequireRootOwned(kHostConfigPath));
  CORDON_ASSIGN(const std::string bytes, ReadFile(kHostConfigPath, kMaxConfigBytes));
  return ReadConfig(bytes);
}

}  // namespace cordon::enforcer
