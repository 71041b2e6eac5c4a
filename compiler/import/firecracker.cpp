// Reads seccompiler's JSON. For each thread, it has one action for the calls that match a rule and
// one for the rest. rust-vmm's seccompiler has the same format, with other names for the two
// actions.
#include <algorithm>

#include "compiler/import/readers.h"
#include "support/text.h"

namespace cordon::import {
namespace {

constexpr std::pair<std::string_view, Comparison> kFirecrackerOperators[] = {
    {"eq", Comparison::kEq}, {"ne", Comparison::kNe}, {"lt", Comparison::kLt},
    {"le", Comparison::kLe}, {"gt", Comparison::kGt}, {"ge", Comparison::kGe}};

constexpr std::pair<std::string_view, Action> kFirecrackerActions[] = {
    {"allow", Action::kAllow},
    {"log", Action::kLog},
    {"trap", Action::kTrap},
    {"kill_thread", Action::kKillThread},
    {"kill_process", Action::kKill}};

llvm::Expected<Verdict> ReadFirecrackerAction(const JsonNode& action, Warnings& warnings) {
  if (action["errno"] || action["trace"]) {
    CORDON_ASSIGN(const uint64_t number,
                  action[action["errno"] ? "errno" : "trace"].Number(UINT16_MAX));
    return (action["errno"] ? ErrnoVerdict : TraceVerdict)(number, action.Place(), warnings);
  }
  CORDON_ASSIGN(const std::string name, action.String());
  for (const auto& [known, plain] : kFirecrackerActions) {
    if (name == known) return Verdict{plain};
  }
  return action.Error("unknown action " + Quoted(name));
}

llvm::Expected<ArgTest> ReadTest(const JsonNode& arg, const std::vector<SyscallArg>& signature,
                                 Warnings& warnings) {
  CORDON_TRY(arg.ExpectKeys({"index", "type", "op", "val", "comment"}, warnings));
  CORDON_ASSIGN(const unsigned index, arg["index"].Number(kArgCount - 1));
  CORDON_ASSIGN(const uint64_t value, arg["val"].Number());
  CORDON_ASSIGN(const std::string type, arg["type"].String());
  if (type != "dword" && type != "qword") {
    return arg["type"].Error("expected 'dword' or 'qword', found " + Quoted(type));
  }
  if (const JsonNode masked = arg["op"]["masked_eq"]) {
    CORDON_ASSIGN(const uint64_t mask, masked.Number());
    return MaskedEquals(index, mask, value, arg.Place(), warnings);
  }
  CORDON_ASSIGN(const std::string op, arg["op"].String());
  if (type == "dword" && op == "eq") {
    return MaskedEquals(index, UINT32_MAX, value, arg.Place(), warnings);
  }
  for (const auto& [known, comparison] : kFirecrackerOperators) {
    if (op != known) continue;
    if (type == "dword" && (index >= signature.size() || signature[index].width == ArgWidth::k64)) {
      warnings.Add(arg.Place(), "Firecracker compares all 64 bits for " + Quoted(op) +
                                    " although the type is 'dword', and so does the policy");
    }
    return ArgTest{index, comparison, value};
  }
  return arg["op"].Error("unknown operator " + Quoted(op));
}

llvm::Expected<Profile> ReadThread(const JsonNode& thread, Arch arch, ClauseBudget& budget,
                                   Warnings& warnings) {
  CORDON_TRY(thread.ExpectKeys(
      {"default_action", "filter_action", "mismatch_action", "match_action", "filter", "comment"},
      warnings));
  const bool renamed = thread["mismatch_action"] || thread["match_action"];
  Profile profile;
  CORDON_ASSIGN(
      profile.fallback,
      ReadFirecrackerAction(thread[renamed ? "mismatch_action" : "default_action"], warnings));
  CORDON_ASSIGN(
      const Verdict matched,
      ReadFirecrackerAction(thread[renamed ? "match_action" : "filter_action"], warnings));
  if (SameVerdict(matched, profile.fallback)) {
    warnings.Add(thread.Place(), "both actions are the same, so the rules have no effect");
  }
  if (!thread["filter"]) return thread["filter"].Error("missing; expected a list");
  CORDON_ASSIGN(const std::vector<JsonNode> rules, thread["filter"].Items());
  for (const JsonNode& rule : rules) {
    CORDON_TRY(rule.ExpectKeys({"syscall", "args", "comment"}, warnings));
    CORDON_ASSIGN(const std::string name, rule["syscall"].String());
    if (!IsSyscallName(name)) return rule.Error(UnknownSyscall(name));
    CORDON_ASSIGN(const std::vector<JsonNode> args, rule["args"].Items());
    Clause clause{{}, matched, rule.Place(), rule.Comment()};
    std::set<unsigned> indices;
    for (const JsonNode& arg : args) {
      CORDON_ASSIGN(clause.tests.emplace_back(), ReadTest(arg, SyscallArgs(arch, name), warnings));
      if (!indices.insert(clause.tests.back().index).second) {
        warnings.Add(rule.Place(),
                     "two conditions test one argument, which libseccomp refuses; "
                     "they are joined with 'and'");
      }
    }
    CORDON_TRY(budget.Spend({&clause, 1}, rule.Place()));
    profile.syscalls[name].push_back(std::move(clause));
  }
  return profile;
}

}  // namespace

bool LooksLikeFirecracker(const JsonNode& root) {
  return std::ranges::any_of(root.Members(), [](const auto& member) {
    const JsonNode& thread = member.second;
    return thread["default_action"] || thread["mismatch_action"] || thread["filter"];
  });
}

llvm::Expected<std::vector<Profile>> ReadFirecracker(const JsonNode& root,
                                                     const ImportOptions& options,
                                                     Warnings& warnings) {
  std::vector<Profile> profiles;
  std::string threads;
  ClauseBudget budget;
  for (const auto& [name, thread] : root.Members()) {
    threads += (threads.empty() ? "" : ", ") + Quoted(name);
    if (!options.name.empty() && options.name != name) continue;
    CORDON_ASSIGN(Profile profile, ReadThread(thread, options.arch, budget, warnings));
    profile.name = name;
    profiles.insert(name == "vmm" ? profiles.begin() : profiles.end(), std::move(profile));
  }
  if (threads.empty()) return root.Error("expected an object with a filter for each thread");
  if (profiles.empty()) {
    return root.Error("there is no thread " + Quoted(options.name) + "; the threads are " +
                      threads);
  }
  return profiles;
}

}  // namespace cordon::import
