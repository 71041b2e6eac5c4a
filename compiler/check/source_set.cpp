// A file's name is made from the text of `use` lines alone, so it is the same on every machine and
// inside a bundle.
#include "compiler/check/source_set.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "compiler/syntax/diag.h"
#include "compiler/syntax/parse.h"
#include "compiler/syntax/source_text.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr size_t kMaxFiles = 256;
constexpr size_t kMaxPolicies = 256;

constexpr std::array kStd = {
#include "std_library.inc"
};

bool IsStd(std::string_view policy) { return policy.starts_with("std."); }

std::string Beside(const std::string& file, const std::string& path) {
  return path.starts_with('/') ? path : file.substr(0, file.find_last_of('/') + 1) + path;
}

std::string SourceName(const std::string& path) {
  const std::string name = Normalised(IsUtf8(path) ? path : Printable(path));
  // The prefix "std/" is reserved for the standard library.
  return (name.starts_with("std/") ? "./" : "") + name;
}

llvm::Expected<std::string> ReadUsedFile(const std::string& path) {
  struct stat status;
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return MakeError("cannot read " + Quoted(path) + ": it is not a regular file");
  }
  return ReadFile(path, kMaxSourceBytes);
}

}  // namespace

bool SourceSet::Load(const std::string& path, std::string_view bytes) {
  Add({SourceName(path.substr(path.find_last_of('/') + 1)), NormalizeText(bytes)}, path);
  // Each step may add files.
  for (size_t file = 0; file < files_.size(); ++file) Declare(file);
  if (complete_) RefuseUseCycles();
  if (!complete_) return false;
  LinkParents();
  LinkCeilings();
  return true;
}

void SourceSet::Add(SourceFile content, const std::string& path) {
  Source& source = files_.emplace_back(Source{std::move(content), path});
  const uint32_t file = diags_.AddFile(path, source.content.text);
  if (!source.content.builtin) bytes_ += source.content.text.size();
  std::optional<ast::File> syntax;
  if (bytes_ > kMaxSourceBytes) {
    diags_.Report({file}, Diag::kLimit, {"the policy's files are too large", "1 MiB in all"});
  } else {
    syntax = Parse(source.content.text, file, diags_);
  }
  complete_ = complete_ && syntax;
  if (syntax) source.syntax = std::move(*syntax);
}

void SourceSet::Declare(size_t file) {
  const Source& source = files_[file];
  const auto same_text = [&](const Source& other) {
    return other.content.text == source.content.text;
  };
  // One file can be reached under two names. Its policies count once.
  const size_t original = std::ranges::find_if(files_, same_text) - files_.begin();
  if (original != file)
    files_[file].uses.try_emplace(original, ast::Span{static_cast<uint32_t>(file)});
  // The standard library's own source files can be checked in place.
  const bool may_be_std =
      source.content.builtin || std::ranges::count(kStd, source.content.text, &StdPolicy::text) > 0;
  const ast::Statement* main = nullptr;
  const auto redeclared = [&](const ast::Word& word, const std::string& what,
                              const ast::Word& first) {
    diags_.Report(word.span, Diag::kRedeclared,
                  {what, diags_.Where(first.span.file, first.span.line)});
  };
  for (const ast::Statement& statement : source.syntax.statements) {
    const std::string& verb = statement.verb.text;
    if (verb == "cordon" && &statement != &source.syntax.statements.front()) {
      diags_.Report(statement.verb.span, Diag::kLateEdition);
    }
    if (verb == "use") Use(file, statement.strings.front());
    if (verb != "policy" || original != file) continue;

    const ast::Word& name = statement.words.front();
    if (policies_.size() == kMaxPolicies) {
      diags_.Report(name.span, Diag::kLimit, {"too many policies", std::to_string(kMaxPolicies)});
      complete_ = false;
      return;
    }
    if (IsStd(name.text) && !may_be_std) diags_.Report(name.span, Diag::kReservedName);
    for (const DeclaredPolicy& other : policies_) {
      if (other.name().text == name.text && !IsStd(name.text)) {
        redeclared(name, "the policy " + Quoted(name.text), other.name());
      }
    }
    if (const ast::Statement* const mark = statement.Option("main")) {
      if (main != nullptr) redeclared(mark->verb, "a main policy", main->verb);
      main = mark;
    }
    policies_.push_back({&statement, file});
    for (const ast::Statement& others : statement.options) {
      for (const ast::Word& other : others.words) AddStd(other.text);
    }
  }
}

void SourceSet::Use(size_t file, const ast::String& target) {
  const auto refuse = [&](const ast::Span& span, Diag kind, const std::string& why) {
    diags_.Report(span, kind, {why, std::to_string(kMaxFiles)});
    complete_ = false;
  };
  std::string written;
  for (const ast::String::Part& part : target.parts) {
    if (part.kind == ast::String::Part::Kind::kParam) {
      return refuse(part.span, Diag::kParamNotAllowed, "'use'");
    }
    written += part.text;
  }
  // Diagnostics show the lines of a used file, so a policy must not be able to name just any file.
  if (!written.ends_with(".cordon")) {
    return refuse(target.span, Diag::kBadUse,
                  IsStd(written) ? "the standard library needs no 'use'; just extend it"
                                 : "'use' takes a file whose name ends in '.cordon'");
  }
  const std::string name = SourceName(Beside(files_[file].content.name, written));
  if (!FileNamed(name)) {
    if (files_.size() >= kMaxFiles) return refuse(target.span, Diag::kLimit, "too many files");
    if (bytes_ > kMaxSourceBytes) return;
    if (embedded_ != nullptr) {
      const auto found = std::ranges::find(*embedded_, name, &SourceFile::name);
      if (found == embedded_->end()) {
        return refuse(target.span, Diag::kBadUse, "the bundle lacks " + Quoted(name));
      }
      Add({name, found->text}, name);
    } else {
      const std::string path = Beside(files_[file].path, written);
      llvm::Expected<std::string> bytes =
          options_.read_file ? options_.read_file(path) : ReadUsedFile(path);
      if (!bytes) return refuse(target.span, Diag::kBadUse, llvm::toString(bytes.takeError()));
      Add({name, NormalizeText(*bytes)}, path);
    }
  }
  files_[file].uses.try_emplace(*FileNamed(name), target.span);
}

void SourceSet::AddStd(const std::string& name) {
  if (!IsStd(name)) return;
  const std::string file = "std/" + name.substr(name.find('.') + 1) + ".cordon";
  if (FileNamed(file)) return;
  if (embedded_ != nullptr) {
    const auto found = std::ranges::find(*embedded_, file, &SourceFile::name);
    if (found != embedded_->end()) Add({file, found->text, true}, file);
  } else {
    const auto* const found = std::ranges::find(kStd, name, &StdPolicy::name);
    if (found != kStd.end()) Add({file, std::string(found->text), true}, file);
  }
}

std::optional<size_t> SourceSet::FileNamed(std::string_view name) const {
  for (size_t file = 0; file < files_.size(); ++file) {
    if (files_[file].content.name == name) return file;
  }
  return std::nullopt;
}

std::optional<size_t> SourceSet::Find(const ast::Word& name, size_t file) const {
  std::set<size_t> visible;
  for (std::vector<size_t> todo = {file}; !todo.empty();) {
    const size_t next = todo.back();
    todo.pop_back();
    if (!visible.insert(next).second) continue;
    for (const auto& [used, span] : files_[next].uses) todo.push_back(used);
  }
  std::vector<std::string_view> names;
  for (size_t i = 0; i < policies_.size(); ++i) {
    const std::string& declared = policies_[i].name().text;
    if (!visible.contains(policies_[i].file) && !IsStd(declared)) continue;
    if (declared == name.text) return i;
    names.emplace_back(declared);
  }
  std::vector<std::string_view> std_names(kStd.size());
  std::ranges::transform(kStd, std_names.begin(), &StdPolicy::name);
  names.insert(names.end(), std_names.begin(), std_names.end());
  diags_.Report(name.span, Diag::kUnknownPolicy, {Quoted(name.text)})
      .Suggest(name.text, names,
               IsStd(name.text) ? "in the standard library, expected " + QuotedChoices(std_names)
                                : "a policy in another file needs a 'use' line");
  return std::nullopt;
}

void SourceSet::RefuseUseCycles() {
  std::vector<bool> visited(files_.size());
  std::vector<size_t> chain;
  const std::function<void(size_t)> visit = [&](size_t file) {
    if (visited[file]) return;
    visited[file] = true;
    chain.push_back(file);
    for (const auto& [used, span] : files_[file].uses) {
      std::string cycle;
      for (auto member = std::ranges::find(chain, used); member != chain.end(); ++member) {
        cycle += Quoted(files_[*member].content.name) + " uses ";
      }
      if (!cycle.empty()) {
        diags_.Report(span, Diag::kUseCycle, {cycle + Quoted(files_[used].content.name)});
      }
      visit(used);
    }
    chain.pop_back();
  };
  visit(0);
}

void SourceSet::LinkCeilings() {
  for (size_t index = 0; index < policies_.size(); ++index) {
    DeclaredPolicy& policy = policies_[index];
    const ast::Statement* const ceilings = policy.statement->Option("within");
    if (ceilings == nullptr) continue;
    std::set<std::string_view> named;
    for (const ast::Word& name : ceilings->words) {
      if (!named.insert(name.text).second) continue;
      const std::optional<size_t> ceiling = Find(name, policy.file);
      if (ceiling == index) diags_.Report(name.span, Diag::kOwnCeiling);
      if (ceiling) policy.ceilings.emplace_back(*ceiling, name.span);
    }
  }
}

void SourceSet::LinkParents() {
  std::vector<bool> visited(policies_.size());
  std::vector<size_t> chain;
  const std::function<void(size_t)> link = [&](size_t index) {
    DeclaredPolicy& policy = policies_[index];
    const ast::Statement* const parents = policy.statement->Option("extends");
    if (visited[index] || parents == nullptr) return;
    visited[index] = true;
    chain.push_back(index);
    std::set<std::string_view> named;
    for (const ast::Word& name : parents->words) {
      if (!named.insert(name.text).second) continue;
      const std::optional<size_t> parent = Find(name, policy.file);
      if (!parent) continue;
      auto member = std::ranges::find(chain, *parent);
      if (member == chain.end()) {
        policy.parents.push_back(*parent);
        link(*parent);
        continue;
      }
      std::string cycle;
      for (; member != chain.end(); ++member) cycle += policies_[*member].name().text + " extends ";
      diags_.Report(name.span, Diag::kExtendsCycle, {cycle + name.text});
    }
    chain.pop_back();
  };
  for (size_t index = 0; index < policies_.size(); ++index) link(index);
}

ast::Span SourceSet::SpanOf(const Origin& origin) const {
  return {static_cast<uint32_t>(FileNamed(origin.file).value_or(0)), origin.line, origin.column};
}

ast::Span SourceSet::OwnSpanOf(const Origin& origin, const Policy& policy) const {
  const ast::Span span = SpanOf(origin);
  if (!origin.file.empty() && !files_[span.file].content.builtin) return span;
  const auto is_it = [&](const DeclaredPolicy& each) { return each.name().text == policy.name; };
  return std::ranges::find_if(policies_, is_it)->name().span;
}

std::string SourceSet::Where(const Origin& origin) const {
  return diags_.Where(SpanOf(origin).file, origin.line);
}

}  // namespace cordon::check

std::span<const cordon::StdPolicy> cordon::StandardLibrary() { return check::kStd; }
