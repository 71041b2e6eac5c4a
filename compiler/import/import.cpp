// A reader turns the source into clauses on whole registers. The clauses are then narrowed to the
// widths that the kernel reads, and printed.
#include "compiler/import/import.h"

#include <algorithm>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/load.h"
#include "compiler/import/narrow.h"
#include "compiler/import/policy_text.h"
#include "compiler/import/readers.h"
#include "compiler/syntax/source_text.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace import {
namespace {

constexpr size_t kMaxNameSize = 60;

// A minijail policy may open with a brace too, but no quote or closing brace follows it.
bool LooksLikeJson(llvm::StringRef text) {
  text = text.ltrim();
  if (!text.consume_front("{")) return StartsWith(text, "[") || StartsWith(text, "/");
  text = text.ltrim();
  return text.empty() || !(llvm::isAlpha(text.front()) || text.front() == '_');
}

llvm::Error RefuseForeignOptions(ProfileFormat format, const ImportOptions& options) {
  if (format != ProfileFormat::kOci && (!options.cap_add.empty() || !options.cap_drop.empty() ||
                                        !options.kernel.empty() || options.runc_enosys)) {
    return MakeError(
        "--cap-add, --cap-drop, --kernel and --runc-enosys apply only to Docker and OCI profiles");
  }
  if (format < ProfileFormat::kMinijail && !options.include_dirs.empty()) {
    return MakeError("--include-dir applies only to minijail policies");
  }
  return llvm::Error::success();
}

struct Source {
  std::string kind;
  std::vector<Profile> profiles;
};

llvm::Expected<Source> Read(const std::string& path, const std::string& text,
                            const ImportOptions& options, Warnings& warnings) {
  if (text.find('\0') != std::string::npos) {
    return ErrorAt(Printable(path),
                   "this is not text in UTF-8, or in UTF-16 with a byte order mark");
  }
  if (options.format ? *options.format >= ProfileFormat::kMinijail : !LooksLikeJson(text)) {
    CORDON_TRY(RefuseForeignOptions(ProfileFormat::kMinijail, options));
    CORDON_ASSIGN(Profile profile, ReadMinijail(path, text, options, warnings));
    return Source{"the minijail policy", {std::move(profile)}};
  }
  CORDON_ASSIGN(const JsonNode root, JsonNode::Parse(path, text, warnings));
  if (!options.format && !LooksLikeOci(root) && !LooksLikeFirecracker(root)) {
    return root.Error(
        "this JSON is not a seccomp profile: it has neither the 'defaultAction' of "
        "Docker and OCI nor the 'default_action' of a Firecracker thread");
  }
  if (options.format ? *options.format == ProfileFormat::kOci : LooksLikeOci(root)) {
    CORDON_TRY(RefuseForeignOptions(ProfileFormat::kOci, options));
    CORDON_ASSIGN(Profile profile, ReadOci(root, options, warnings));
    return Source{"the OCI profile", {std::move(profile)}};
  }
  CORDON_TRY(RefuseForeignOptions(ProfileFormat::kFirecracker, options));
  CORDON_ASSIGN(std::vector<Profile> profiles, ReadFirecracker(root, options, warnings));
  return Source{"the Firecracker filters", std::move(profiles)};
}

std::string PolicyName(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c) && c != '_'; }, '-');
  if (name.empty() || !llvm::isAlpha(name.front())) name.insert(0, "imported-");
  return llvm::StringRef(name).take_front(kMaxNameSize).rtrim('-').str();
}

// A policy's `default deny` answers clone3 with ENOSYS, which the source profile might not do.
void SettleClone3(Profile& profile, const std::string& place, Warnings& warnings) {
  if (profile.fallback.action != Action::kDeny || profile.fallback.error == ENOSYS) return;
  std::vector<Clause>& clauses = profile.syscalls["clone3"];
  if (!clauses.empty() && clauses.back().tests.empty()) return;
  if (profile.clone3_is_newer) {
    profile.notes.emplace_back("clone3 gets ENOSYS, as it does under runc.");
    return;
  }
  clauses.push_back({{}, profile.fallback, place, "As in the source; C libraries need ENOSYS."});
  warnings.Add(place,
               "'clone3' gets the default errno, as in the source; C libraries cannot start "
               "threads unless it fails with ENOSYS");
}

}  // namespace
}  // namespace import

std::optional<ProfileFormat> ParseProfileFormat(std::string_view name) {
  const size_t index = std::ranges::find(kProfileFormatNames, name) - kProfileFormatNames.begin();
  if (index == kProfileFormatNames.size()) return std::nullopt;
  return static_cast<ProfileFormat>(index);
}

llvm::Expected<ImportedPolicy> ImportText(const std::string& path, std::string_view bytes,
                                          const ImportOptions& options) {
  const std::string place = Printable(path);
  const std::filesystem::path file(path);
  import::Warnings warnings;
  CORDON_ASSIGN(import::Source source, import::Read(path, NormalizeText(bytes), options, warnings));

  std::set<std::string> names;
  for (import::Profile& profile : source.profiles) {
    if (profile.name.empty() && !options.name.empty()) {
      profile.name = options.name;
      if (import::PolicyName(profile.name) != profile.name) {
        return MakeError("--name: " + Quoted(profile.name) + " cannot name a policy; try " +
                         Quoted(import::PolicyName(profile.name)));
      }
    }
    profile.name = import::PolicyName(profile.name.empty() ? file.stem().string() : profile.name);
    if (!names.insert(profile.name).second) {
      return import::ErrorAt(place, "two threads would be called " + Quoted(profile.name) +
                                        "; import them one by one with --name");
    }
    import::NarrowVerdicts(profile);
    import::NarrowToKernelWidths(profile, options.arch, warnings);
    import::SettleClone3(profile, place, warnings);
  }
  CORDON_ASSIGN(std::string text,
                import::PolicyText(source.profiles, options.arch,
                                   source.kind + " " + Quoted(file.filename().string())));

  // The checker has limits of its own, and a policy that it would refuse is of no use.
  if (const LoadedPolicy loaded = LoadPolicyText("imported.cordon", text, {}); !loaded.policy) {
    return import::ErrorAt(
        place, "the imported policy would not pass 'cordon check':\n" + loaded.diagnostics);
  }
  return ImportedPolicy{std::move(text), warnings.Take()};
}

llvm::Expected<ImportedPolicy> ImportFile(const std::string& path, const ImportOptions& options) {
  CORDON_ASSIGN(const std::string bytes, ReadFile(path, kMaxProfileBytes));
  return ImportText(path, bytes, options);
}

}  // namespace cordon
