// Checks the manual against the product: runs the tutorials, and looks up each link, command and
// flag.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include "runtime-enforcer/testing/site.h"
#include "support/text.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

Words Pages() {
  Words pages = {SourcePath("README.md")};
  for (const auto& entry : fs::recursive_directory_iterator(SourcePath("docs"))) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  return pages;
}

// The first group of each match.
Words FindAll(const std::string& pattern, StringRef text) {
  const llvm::Regex regex(pattern, llvm::Regex::Newline);
  Words found;
  for (llvm::SmallVector<StringRef> groups; regex.match(text, &groups);) {
    found.push_back(groups[1].str());
    text = text.substr(groups[0].end() - text.begin());
  }
  return found;
}

// Whether `text` is `shown`, with any text in place of each ellipsis.
bool Fits(StringRef text, StringRef shown) {
  llvm::SmallVector<StringRef> parts;
  shown.split(parts, "…");
  if (!text.consume_front(parts.front())) return false;
  if (parts.size() == 1) return text.empty();
  if (!text.consume_back(parts.back())) return false;
  return std::all_of(parts.begin() + 1, parts.end() - 1, [&](StringRef part) {
    const size_t at = text.find(part);
    text = text.substr(at + part.size());
    return at != StringRef::npos;
  });
}

// The width of a column varies with what an ellipsis stands for.
std::string Squeezed(std::string text) {
  const auto both_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  text.erase(std::unique(text.begin(), text.end(), both_spaces), text.end());
  return text;
}

void RunTranscript(const Site& site, StringRef transcript) {
  std::string script = "exec 2>&1; binary=$0; cordon() { \"$binary\" \"$@\"; }\n";
  std::string shown;
  for (StringRef line : llvm::split(transcript.drop_back(), '\n')) {
    std::string& into = line.consume_front("$ ") ? script : shown;
    into += line.str() + "\n";
  }
  const std::string output = site.Script(script).out;
  INFO(transcript.str() << "printed:\n" << output);
  CHECK(Fits(Squeezed(output), Squeezed(shown)));
}

TEST_CASE("each tutorial prints what it shows") {
  const std::string name = GENERATE("author", "ci", "incident");
  Site site = Site::ForEachUser();
  for (const std::string role : {"AUTHOR", "COMMITTER"}) {
    site.options.env["GIT_" + role + "_NAME"] = "test";
    site.options.env["GIT_" + role + "_EMAIL"] = "test@example.com";
  }
  const std::string page = Read(SourcePath("docs/tutorials/" + name + ".md"));
  size_t transcripts = 0;
  StringRef before;
  for (StringRef part : llvm::split(page, "```")) {
    if (part.consume_front("cordon\n")) {
      site.Write(before.rsplit("Save this as `").second.split('`').first.str(), part.str());
    } else if (part.consume_front("console\n")) {
      RunTranscript(site, part);
      ++transcripts;
    }
    before = part;
  }
  CHECK(transcripts >= 4);
}

// As GitHub makes them from headings.
std::set<std::string> AnchorsOf(const std::string& page) {
  std::set<std::string> anchors;
  for (const std::string& heading : FindAll("^#+ (.*)$", Read(page))) {
    std::string anchor;
    for (const char c : heading) {
      if (llvm::isAlnum(c) || c == '-' || c == '_') anchor += llvm::toLower(c);
      if (c == ' ') anchor += '-';
    }
    anchors.insert(anchor);
  }
  return anchors;
}

TEST_CASE("the manual's index lists each page") {
  const fs::path docs = SourcePath("docs");
  const std::string index = Read(docs / "README.md");
  for (const std::string& name : Pages()) {
    const fs::path page = name;
    if (page.filename() == "README.md") continue;
    CAPTURE(page);
    CHECK(index.find("(" + page.lexically_relative(docs).string() + ")") != std::string::npos);
  }
}

TEST_CASE("each link of the manual and of the project's other pages leads somewhere") {
  Words pages = Pages();
  for (const char* name : {"CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"}) {
    pages.push_back(SourcePath(name));
  }
  for (const std::string& name : pages) {
    const fs::path page = name;
    CAPTURE(page);
    for (const std::string& link : FindAll("]\\(([^:) ]+)\\)", Read(page))) {
      CAPTURE(link);
      const auto [file, anchor] = StringRef(link).split('#');
      const fs::path target = file.empty() ? page : page.parent_path() / file.str();
      CHECK((fs::exists(target) && (anchor.empty() || AnchorsOf(target).contains(anchor.str()))));
    }
  }
}

// The help of each command, by its words after `cordon`.
void CollectHelp(Words words, std::map<std::string, std::string>& helps) {
  const std::string name = llvm::join(words, " ");
  words.emplace_back("--help");
  const std::string& help = helps[name] = RunCordon(words).out;
  for (const std::string& inner :
       FindAll("^  ([a-z][a-z-]*)", StringRef(help).split("\nOptions:\n").first)) {
    words.back() = inner;
    CollectHelp(words, helps);
  }
}

TEST_CASE("the help lists each command under a task, and gives each an example that parses") {
  std::map<std::string, std::string> helps;
  CollectHelp({}, helps);
  CHECK_THAT(helps[""], Has("\nRun under a policy:\n  run "));
  const Words commands = FindAll("^([a-z]+)\t", RunCordon({"complete", "--", ""}).out);
  REQUIRE(commands.size() > 20);
  for (const std::string& command : commands) {
    CAPTURE(command);
    CHECK(helps.contains(command));
  }
  const Scratch scratch;
  for (const auto& [name, help] : helps) {
    const std::string example = StringRef(help).split("\nExample:\n  ").second.trim().str();
    CAPTURE(name, example);
    REQUIRE(example.starts_with("cordon " + name));
    // An unknown extra word is detected last, so every other mistake is reported before it. It also
    // keeps the example from being carried out.
    const std::string flags = StringRef(example).split(" -- ").first.drop_front(6).str();
    const ProcessResult result =
        Run({"sh", "-c", "\"$0\"" + flags + " --not-a-flag", BuiltPath("cordon")},
            {.cwd = scratch.path()});
    CHECK_THAT(result.err, Has("argument was not expected: --not-a-flag"));
  }
}

TEST_CASE("the manual lists each command, and shows no flag that a command lacks") {
  std::map<std::string, std::string> helps;
  CollectHelp({}, helps);
  REQUIRE(helps.contains("audit query"));
  CHECK_THAT(helps["explain"], Has("--format text|json "));
  const std::string list = Read(SourcePath("docs/reference/commands.md"));
  for (const auto& [name, help] : helps) {
    CAPTURE(name);
    CHECK(list.find("`cordon " + name) != std::string::npos);
  }
  for (const std::string& page : Pages()) {
    for (const std::string& line : FindAll("[` ]cordon ([a-z][^`|#;]*)", Read(page))) {
      const StringRef own = StringRef(line).split(" -- ").first;
      std::string command;
      for (const auto& [name, help] : helps) {
        if (StartsWith(own, name + " ")) command = name;
      }
      if (command.empty()) continue;
      for (const std::string& flag : FindAll("[[ ](--[a-z-]+)", own)) {
        CAPTURE(page, line, flag);
        CHECK(helps[command].find(flag) != std::string::npos);
      }
    }
  }
}

}  // namespace
}  // namespace cordon::testing
