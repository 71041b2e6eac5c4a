#include "runtime-enforcer/launch/view_glob.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <span>

#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/GlobPattern.h>

#include "runtime-enforcer/launch/file_view.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;

struct Component {
  std::string literal;
  std::optional<llvm::GlobPattern> glob;  // It points into the pattern's text.
  bool any_depth = false;
};

llvm::Expected<Component> ParseComponent(llvm::StringRef text) {
  if (text == "**") return Component{.any_depth = true};
  Component component;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '*' || text[i] == '?' || text[i] == '[') {
      CORDON_ASSIGN(component.glob, llvm::GlobPattern::create(text));
      break;
    }
    if (text[i] == '\\' && i + 1 < text.size()) ++i;
    component.literal += text[i];
  }
  return component;
}

std::string Child(const std::string& folder, const std::string& name) {
  return Rebase("/" + name, "/", folder);
}

class Expansion {
 public:
  explicit Expansion(const std::vector<MountStep>& steps) : steps_(steps) {}

  // Matches `rest` from `path`, which was reached through `links`.
  llvm::Error Visit(const std::string& path, std::vector<std::string> links,
                    std::span<const Component> rest) {
    const size_t earlier_links = links.size();
    llvm::Expected<WalkedPath> walked = Walk(path, [&](const std::string& inside) {
      llvm::Expected<std::optional<std::string>> text = ReadLinkInView(inside);
      if (text && *text) links.push_back(inside);
      if (!text) missing_ = inside;
      return text;
    });
    if (!walked) {
      CORDON_TRY(UnlessAbsent(walked.takeError()));
      return rest.empty() && links.size() > earlier_links ? Found({"", std::move(links)})
                                                          : llvm::Error::success();
    }
    if (rest.empty()) return Found({walked->real, std::move(links)});
    if (!rest.front().glob && !rest.front().any_depth) {
      return Visit(Child(walked->real, rest.front().literal), std::move(links), rest.subspan(1));
    }
    return VisitEntries(walked->real, links, rest);
  }

  std::vector<WalkedPath> Take() { return std::move(found_); }
  const std::string& missing() const { return missing_; }

 private:
  using Entries = std::map<std::string, bool>;  // Each name, and whether it is a real folder.

  static llvm::Error UnlessAbsent(llvm::Error error) {
    return llvm::handleErrors(std::move(error), [](std::unique_ptr<llvm::ErrorInfoBase> info) {
      const int code = info->convertToErrorCode().value();
      return code == ENOENT || code == ENOTDIR || code == ELOOP
                 ? llvm::Error(llvm::Error::success())
                 : llvm::Error(std::move(info));
    });
  }

  llvm::Error Found(WalkedPath path) {
    if (found_.size() == kMaxCoverMatches) {
      return MakeError("the pattern matches more than " + std::to_string(kMaxCoverMatches) +
                       " paths; name their folders instead");
    }
    found_.push_back(std::move(path));
    return llvm::Error::success();
  }

  llvm::Error VisitEntries(const std::string& folder, const std::vector<std::string>& links,
                           std::span<const Component> rest) {
    const Component& first = rest.front();
    // A last `**` is all that the folder holds, which covering the folder itself does best.
    if (first.any_depth && rest.size() == 1) return Found({folder, links});
    const std::optional<Entries> entries = List(folder);
    // The workload may own a folder that we cannot list, and could open it up. So all of it
    // matches.
    if (!entries) return Found({folder, links});
    if (first.any_depth) {
      CORDON_TRY(rest[1].glob || rest[1].any_depth ? VisitEntries(folder, links, rest.subspan(1))
                                                   : Visit(folder, links, rest.subspan(1)));
    }
    for (const auto& [name, is_folder] : *entries) {
      if (first.any_depth && is_folder) CORDON_TRY(VisitEntries(Child(folder, name), links, rest));
      if (first.glob && first.glob->match(name))
        CORDON_TRY(Visit(Child(folder, name), links, rest.subspan(1)));
    }
    return llvm::Error::success();
  }

  llvm::Expected<std::optional<std::string>> ReadLinkInView(const std::string& inside) const {
    if (const std::optional<std::string> on_host = HostPathOf(steps_, inside))
      return ReadLink(*on_host);
    const MountStep& step = Providing(steps_, inside);
    if (step.kind == MountStep::Kind::kSymlink && step.target == inside) return step.source;
    const bool exists = step.kind == MountStep::Kind::kProc ||
                        std::ranges::any_of(steps_, [&](const MountStep& other) {
                          return IsWithin(other.target, inside);
                        });
    if (exists) return std::nullopt;
    return SysError("find", inside, ENOENT);
  }

  // Empty if the host refuses to list it.
  std::optional<Entries> List(const std::string& folder) const {
    Entries entries;
    if (const std::optional<std::string> on_host = HostPathOf(steps_, folder)) {
      std::error_code error;
      for (fs::directory_iterator entry(*on_host, error);
           !error && entry != fs::directory_iterator(); entry.increment(error)) {
        std::error_code gone;
        entries[entry->path().filename()] = !entry->is_symlink(gone) && entry->is_directory(gone);
      }
      if (error && error != std::errc::not_a_directory &&
          error != std::errc::no_such_file_or_directory)
        return std::nullopt;
    }
    for (const MountStep& step : steps_) {
      // What Cordon adds by itself, such as /proc, holds none of the user's files.
      if (step.origin.file.empty() || step.target == folder || !IsWithin(step.target, folder))
        continue;
      const std::string rest = Rebase(step.target, folder, "/").substr(1);
      const size_t slash = rest.find('/');
      entries[rest.substr(0, slash)] =
          slash != std::string::npos || (step.is_folder && step.kind != MountStep::Kind::kSymlink);
    }
    return entries;
  }

  const std::vector<MountStep>& steps_;
  std::vector<WalkedPath> found_;
  std::string missing_;  // The last path that was looked for and not found.
};

}  // namespace

std::optional<std::string> HostPathOf(const std::vector<MountStep>& steps,
                                      const std::string& inside) {
  const MountStep& step = Providing(steps, inside);
  if (!step.ShowsHostFiles()) return std::nullopt;
  return Rebase(inside, step.target, step.source);
}

llvm::Expected<Matches> ExpandInView(const Path& pattern, const Host& host,
                                     const std::vector<MountStep>& steps) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(pattern.rest).split(parts, '/', -1, /*KeepEmpty=*/false);
  std::vector<Component> components;
  bool literal = true;
  for (const llvm::StringRef part : parts) {
    CORDON_ASSIGN(Component component, ParseComponent(part));
    if (component.any_depth && !components.empty() && components.back().any_depth) continue;
    literal = literal && !component.glob && !component.any_depth;
    components.push_back(std::move(component));
  }
  CORDON_ASSIGN(const std::string base, host.Inside({pattern.base, ""}));
  Expansion expansion(steps);
  CORDON_TRY(expansion.Visit(base, {}, components));
  Matches matches{expansion.Take()};
  if (literal && std::ranges::all_of(matches.found,
                                     [](const WalkedPath& path) { return path.real.empty(); })) {
    matches.absent = expansion.missing();
  }
  return matches;
}

}  // namespace cordon::enforcer
