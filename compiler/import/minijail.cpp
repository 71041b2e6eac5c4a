// minijail has two readers of one syntax, libminijail and compile_seccomp_policy.py, and they give
// "CONDITION; return ERRNO" opposite meanings. The library allows the call if the condition holds
// and returns the errno if not; the compiler returns the errno if it holds. So all files are parsed
// first, and the compiler's meaning applies if they use syntax that only the compiler accepts.
#include <algorithm>
#include <filesystem>

#include "compiler/import/minijail_line.h"
#include "compiler/import/readers.h"
#include "compiler/syntax/source_text.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::import {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kMaxIncludeDepth = 10;
constexpr unsigned kMaxIncludes = 256;

bool IsFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

class MinijailReader {
 public:
  MinijailReader(const ImportOptions& options, Warnings& warnings)
      : options_(options), warnings_(warnings) {}

  llvm::Expected<Profile> Read(const fs::path& path, const std::string& text) {
    CORDON_TRY(LoadConstants(path.parent_path() / "constants.json"));
    CORDON_TRY(ParseFile(path, text, 0));
    if (statements_.empty() && !fallback_ && !denylist_) {
      return ErrorAt(Printable(path.string()), "this file has no rules to import");
    }
    if (options_.format) compiler_ = *options_.format == ProfileFormat::kMinijailCompiler;
    const MinijailAction block{MinijailAction::Kind::kBlock};
    profile_.fallback = denylist_ ? Verdict{Action::kAllow} : VerdictOf(fallback_.value_or(block));
    for (const auto& [place, statement] : statements_) {
      std::vector<Clause> clauses;
      for (const MinijailFilter& filter : statement.filters) AddClauses(filter, place, clauses);
      const auto allows = [](const Clause& clause) {
        return clause.verdict.action == Action::kAllow;
      };
      if (denylist_ && std::ranges::all_of(clauses, allows)) {
        warnings_.Add(
            place,
            "this rule refuses nothing: under @denylist, a rule needs 'return' or another action");
      }
      for (const std::string& syscall : statement.syscalls) {
        CORDON_TRY(budget_.Spend(clauses, place));
        Append(syscall, clauses);
      }
    }
    return std::move(profile_);
  }

 private:
  // The compiler's table of the platform's constants, where a policy comes with one.
  llvm::Error LoadConstants(const fs::path& path) {
    if (!IsFile(path)) return llvm::Error::success();
    CORDON_ASSIGN(const std::string bytes, ReadFile(path, kMaxProfileBytes));
    CORDON_ASSIGN(const JsonNode root, JsonNode::Parse(path, NormalizeText(bytes), warnings_));
    if (!root["arch_nr"]) return llvm::Error::success();
    CORDON_ASSIGN(const uint64_t arch, root["arch_nr"].Number());
    if (arch != AuditArch(options_.arch)) {
      warnings_.Add(root.Place(), "not used, since it is not for " +
                                      std::string(ArchName(options_.arch)) + "; see --arch");
      return llvm::Error::success();
    }
    for (const auto& [name, value] : root["constants"].Members()) {
      CORDON_ASSIGN(constants_[name], value.Bits());
    }
    return llvm::Error::success();
  }

  std::optional<uint64_t> Constant(std::string_view name) const {
    const auto found = constants_.find(name);
    if (found != constants_.end()) return found->second;
    return ConstantValue(options_.arch, name);
  }

  llvm::Error ParseFile(const fs::path& path, llvm::StringRef text, unsigned depth) {
    std::string joined;
    for (size_t number = 1, first = 1; !text.empty(); ++number) {
      llvm::StringRef line;
      std::tie(line, text) = text.split('\n');
      line = line.split('#').first.trim();
      const bool continued = line.consume_back("\\");
      if (joined.empty()) first = number;
      joined.append(line).append(" ");
      if (continued && !text.empty()) continue;
      const std::string whole = std::exchange(joined, {});
      if (llvm::StringRef(whole).trim().empty()) continue;
      CORDON_TRY(ParseLine(path, llvm::StringRef(whole).trim(), first, depth));
    }
    return llvm::Error::success();
  }

  llvm::Error ParseLine(const fs::path& path, llvm::StringRef line, size_t number, unsigned depth) {
    const MinijailContext context{
        options_.arch, Printable(path.string()) + ":" + std::to_string(number),
        [this](std::string_view name) { return Constant(name); }, warnings_};
    if (const llvm::StringRef foreign = line.drop_while([](char c) { return (c & 0x80) == 0; });
        !StartsWith(line, "@") && !foreign.empty() && IsUtf8(foreign)) {
      return ErrorAt(context.place, "unexpected character " + DescribeCharacter(foreign));
    }
    if (!StartsWith(line, "@")) {
      CORDON_ASSIGN(MinijailStatement statement, ParseMinijailStatement(line, context));
      compiler_ |= statement.compiler_only;
      statements_.emplace_back(context.place, std::move(statement));
      return llvm::Error::success();
    }
    const llvm::StringRef directive = line.take_front(line.find_first_of(" \t"));
    const llvm::StringRef operand = line.drop_front(directive.size()).trim();
    if (directive == "@include") return Include(path, operand.str(), context.place, depth);
    if (directive == "@frequency") return llvm::Error::success();  // It changes no verdict.
    compiler_ = true;
    if (directive == "@default") {
      CORDON_ASSIGN(fallback_, ParseMinijailAction(operand, context));
    } else if (line == "@denylist") {
      denylist_ = true;
    } else {
      return ErrorAt(context.place, "unknown directive " + Quoted(line));
    }
    return llvm::Error::success();
  }

  // An include usually names where the file is installed, so it is also looked for by its last
  // part.
  llvm::Error Include(const fs::path& from, const fs::path& written, const std::string& place,
                      unsigned depth) {
    if (depth == kMaxIncludeDepth) {
      return ErrorAt(place, "includes nest more than " + std::to_string(kMaxIncludeDepth) +
                                " deep; does a file include itself?");
    }
    if (++includes_ > kMaxIncludes) {
      return ErrorAt(place, "too many includes: the limit is " + std::to_string(kMaxIncludes));
    }
    std::vector<fs::path> candidates;
    for (const fs::path folder : options_.include_dirs) {
      candidates.insert(candidates.end(),
                        {folder / written.relative_path(), folder / written.filename()});
    }
    candidates.insert(candidates.end(), {from.parent_path() / written, written,
                                         from.parent_path() / written.filename()});
    const auto found = std::ranges::find_if(candidates, IsFile);
    if (found == candidates.end()) {
      return ErrorAt(place, "cannot find the included file " + Quoted(written.string()) +
                                "; put it beside this one, or name its folder with --include-dir");
    }
    if (found == candidates.end() - 1) {
      warnings_.Add(place,
                    Quoted(written.string()) + " does not exist; using " + Quoted(found->string()));
    }
    CORDON_ASSIGN(const std::string bytes, ReadFile(*found, kMaxProfileBytes));
    included_bytes_ += bytes.size();
    if (included_bytes_ > kMaxProfileBytes) {
      return ErrorAt(place, "the included files are too large: the limit is " +
                                std::to_string(kMaxProfileBytes) + " bytes");
    }
    return ParseFile(*found, NormalizeText(bytes), depth + 1);
  }

  Verdict VerdictOf(const MinijailAction& action) const {
    if (action.kind == MinijailAction::Kind::kVerdict) return action.verdict;
    return {denylist_ ? Action::kDeny : Action::kKillThread};
  }

  void AddClauses(const MinijailFilter& filter, const std::string& place,
                  std::vector<Clause>& clauses) {
    const Verdict allow{Action::kAllow};
    const Verdict written = filter.action ? VerdictOf(*filter.action) : allow;
    for (const std::vector<ArgTest>& tests : filter.alternatives) {
      clauses.push_back({tests, compiler_ ? written : allow, place});
    }
    const bool both = filter.action && !filter.alternatives.empty();
    if (filter.alternatives.empty() || (both && !compiler_))
      clauses.push_back({{}, written, place});
    if (both && !compiler_ && !options_.format) {
      warnings_.Add(place,
                    "read as libminijail does: the call is allowed if the condition holds; "
                    "compile_seccomp_policy.py refuses it then; --from minijail or "
                    "--from minijail-compiler says which is meant");
    }
  }

  // The compiler tries a syscall's rules in order; the library takes only one.
  void Append(const std::string& syscall, const std::vector<Clause>& clauses) {
    std::vector<Clause>& all = profile_.syscalls[syscall];
    if (!all.empty() && !all.back().tests.empty() && !compiler_) {
      const bool library = options_.format == ProfileFormat::kMinijail;
      warnings_.Add(clauses.front().place,
                    Quoted(syscall) + " already has a rule at " + all.front().place +
                        (library ? "; libminijail uses only that, so this one is dropped"
                                 : "; they are joined, as compile_seccomp_policy.py joins them"));
      if (library) return;
    }
    for (const Clause& clause : clauses) {
      if (all.empty() || !all.back().tests.empty()) {
        all.push_back(clause);
      } else if (!clause.tests.empty() || !SameVerdict(clause.verdict, all.back().verdict)) {
        warnings_.Add(clause.place, "this rule for " + Quoted(syscall) + " has no effect: " +
                                        all.back().place + " decides every call");
      }
    }
  }

  const ImportOptions& options_;
  Warnings& warnings_;
  std::map<std::string, uint64_t, std::less<>> constants_;
  std::vector<std::pair<std::string, MinijailStatement>> statements_;  // Each with its place.
  std::optional<MinijailAction> fallback_;
  bool denylist_ = false;
  bool compiler_ = false;
  unsigned includes_ = 0;
  size_t included_bytes_ = 0;
  ClauseBudget budget_;
  Profile profile_;
};

}  // namespace

llvm::Expected<Profile> ReadMinijail(const std::string& path, const std::string& text,
                                     const ImportOptions& options, Warnings& warnings) {
  return MinijailReader(options, warnings).Read(path, text);
}

}  // namespace cordon::import
