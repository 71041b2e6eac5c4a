// Each file in testdata/policies carries its diagnostics as `# expect:` comments. One that has a
// .json file beside it is also compared with that. To write them all afresh:
//
//   CORDON_UPDATE_GOLDEN=1 BUILD/compiler/check/check_test '[golden]'
//
// A file is loaded as `cordon check` does, or as `cordon run` does if it starts with "# run".
// After "# host" it is loaded as on a host that permits only the waiver of `ptrace`.
#include <cstdlib>
#include <filesystem>
#include <set>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/check/load.h"
#include "compiler/policy/policy_json.h"
#include "support/files.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using namespace testing;

constexpr const char* kMark = "  # expect: ";

std::string Folder() { return SourcePath("testdata/policies") + "/"; }

std::set<std::string> GoldenFiles() {
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(Folder())) {
    if (entry.path().extension() == ".cordon") files.insert(entry.path());
  }
  return files;
}

std::vector<std::string> BareLines(const std::string& path) {
  const std::string text = Read(path);
  std::vector<std::string> lines;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    lines.emplace_back(line.split(kMark).first);
  }
  return lines;
}

LoadedPolicy Load(const std::string& path) {
  const std::vector<std::string> lines = BareLines(path);
  if (lines.front() == "# host") {
    return LoadPolicyText(path, llvm::join(lines, "\n"),
                          {.permitted_waivers = std::vector<std::string>{"ptrace"}});
  }
  const bool check = lines.front() != "# run";
  return LoadPolicyText(path, llvm::join(lines, "\n"),
                        {.keep_required_params = check, .whole_file = check});
}

std::string Annotated(const std::string& path, const LoadedPolicy& loaded) {
  std::vector<std::string> lines = BareLines(path);
  for (const Diagnostic& finding : loaded.findings) {
    REQUIRE(finding.path == path);
    llvm::SmallVector<llvm::StringRef> pieces;
    llvm::StringRef(finding.message).split(pieces, Folder());
    lines.at(finding.span.line - 1) +=
        kMark + std::string(SeverityName(finding.severity)) + ": " + llvm::join(pieces, "");
  }
  return llvm::join(lines, "\n");
}

std::string IndentedWithoutSources(const Policy& policy) {
  nlohmann::ordered_json json = nlohmann::ordered_json::parse(PolicyJson(policy));
  json.erase("sources");
  return json.dump(1) + "\n";
}

void Compare(const std::string& path, const std::string& actual) {
  if (std::getenv("CORDON_UPDATE_GOLDEN") != nullptr) Must(ReplaceFile(path, actual, 0644));
  CHECK(actual == Read(path));
}

TEST_CASE("each golden policy gives the output that it carries", "[golden]") {
  const std::set<std::string> files = GoldenFiles();
  REQUIRE_FALSE(files.empty());
  for (const std::string& path : files) {
    CAPTURE(path);
    const LoadedPolicy loaded = Load(path);
    Compare(path, Annotated(path, loaded));
    const std::string json = std::filesystem::path(path).replace_extension(".json");
    if (!std::filesystem::exists(json)) continue;
    REQUIRE(loaded.policy);
    Compare(json, IndentedWithoutSources(*loaded.policy));
  }
}

TEST_CASE("each diagnostic has a golden policy", "[golden]") {
  std::set<std::string_view> met;
  for (const std::string& path : GoldenFiles()) {
    for (const Diagnostic& finding : Load(path).findings) met.insert(finding.code);
  }
  for (const std::string_view code : DiagnosticCodes()) {
    CAPTURE(code);
    CHECK(met.contains(code));
  }
}

TEST_CASE("each lint has a section in the manual") {
  const std::string manual = Read(SourcePath("docs/reference/lints.md"));
  for (const std::string_view name : LintNames()) {
    CHECK_THAT(manual, Has("\n### " + std::string(name) + "\n"));
  }
}

TEST_CASE("each policy in the manual is accepted") {
  std::string manual;
  for (const auto& page : std::filesystem::recursive_directory_iterator(SourcePath("docs"))) {
    if (page.path().extension() == ".md") manual += Read(page.path());
  }
  size_t examples = 0;
  for (const llvm::StringRef block : llvm::drop_begin(llvm::split(manual, "```cordon\n"))) {
    const LoadedPolicy loaded =
        LoadPolicyText("example.cordon", block.split("```").first, {.keep_required_params = true});
    INFO(loaded.diagnostics);
    CHECK(loaded.diagnostics.empty());
    CHECK(loaded.policy);
    ++examples;
  }
  CHECK(examples > 0);
}

}  // namespace
}  // namespace cordon
