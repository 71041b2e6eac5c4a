#include "runtime-enforcer/sandbox/host.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include <climits>

#include "support/accounts.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxLinks = 40;  // As in the kernel.

std::string Join(const std::string& folder, std::string_view rest) {
  if (rest.empty()) return folder;
  return folder + (folder.ends_with('/') ? "" : "/") + std::string(rest);
}

}  // namespace

llvm::Expected<Host> Host::Current() {
  Host host;
  host.cwd = ToOptional(RealPath(".")).value_or("");
  host.is_root = ::geteuid() == 0;
  host.home = HomeFolder();
  return host;
}

llvm::Expected<std::string> Host::Expand(const Path& path) const {
  if (path.base == Path::Base::kRoot) return Join("/", path.rest);
  if (path.base == Path::Base::kCurrent) {
    if (!cwd.empty()) return Join(cwd, path.rest);
    return MakeError(
        "a relative path needs a current folder, and Cordon's was removed or is out of reach");
  }
  if (path.base == Path::Base::kVariable) {
    const char* const value = std::getenv(path.rest.c_str());
    if (value != nullptr && *value == '/') return value;
    return MakeError("the variable " + path.rest + " is not set to an absolute path");
  }
  if (!home.starts_with('/'))
    return MakeError("'~' needs a home folder; set HOME to an absolute path");
  return Join(home, path.rest);
}

llvm::Expected<std::string> Host::Inside(const Path& path) const {
  const bool moved = path.base == Path::Base::kHome && !inner_home.empty();
  CORDON_ASSIGN(const std::string expanded, moved ? Join(inner_home, path.rest) : Expand(path));
  return Normalised(expanded);
}

llvm::Expected<std::optional<std::string>> ReadLink(const std::string& path) {
  std::array<char, PATH_MAX> text;
  const ssize_t length = ::readlink(path.c_str(), text.data(), text.size());
  if (length >= 0) return std::string(text.data(), length);
  if (errno == EINVAL) return std::nullopt;
  return SysError("find", path);
}

llvm::Expected<WalkedPath> Walk(const std::string& path,
                                llvm::function_ref<decltype(ReadLink)> read_link) {
  WalkedPath walked{"/", {}};
  std::string rest = path;
  while (!rest.empty()) {
    const size_t slash = std::min(rest.find('/'), rest.size());
    const std::string name = rest.substr(0, slash);
    rest.erase(0, slash + 1);
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      walked.real.resize(std::max<size_t>(walked.real.rfind('/'), 1));
      continue;
    }
    std::string next = Join(walked.real, name);
    CORDON_ASSIGN(const std::optional<std::string> target, read_link(next));
    if (!target) {
      walked.real = std::move(next);
      continue;
    }
    if (walked.links.size() == kMaxLinks) return SysError("find", path, ELOOP);
    walked.links.push_back(std::move(next));
    if (target->starts_with('/')) walked.real = "/";
    rest.insert(0, *target + "/");
  }
  return walked;
}

std::string Rebase(const std::string& path, const std::string& from, const std::string& to) {
  std::string_view rest = std::string_view(path).substr(from.size());
  if (rest.starts_with('/')) rest.remove_prefix(1);
  return Join(to, rest);
}

std::vector<std::string> FoldersBetween(const std::string& folder, const std::string& path) {
  std::vector<std::string> folders;
  for (size_t slash = path.find('/', folder.size() + 1); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    folders.push_back(path.substr(0, slash));
  }
  return folders;
}

std::vector<std::string> BuildEnvironment(const std::vector<EnvRule>& rules, const Host& host) {
  std::vector<std::string> variables;
  for (const EnvRule& rule : rules) {
    const char* value = std::getenv(rule.name.c_str());
    if (rule.name == "HOME" && !host.home.empty()) value = host.home.c_str();
    if (rule.value) value = rule.value->c_str();
    if (value != nullptr) variables.push_back(rule.name + "=" + value);
  }
  return variables;
}

}  // namespace cordon::enforcer
