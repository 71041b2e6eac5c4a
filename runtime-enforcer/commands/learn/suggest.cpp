#include "runtime-enforcer/commands/learn/suggest.h"

#include <algorithm>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/commands/learn/draft_text.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/policy_string.h"
#include "support/text.h"

namespace cordon::learn {
namespace {

constexpr size_t kMaxPolicyBytes = size_t{128} << 20;

std::string Unobserved(const Tries& tries) {
  const bool saw_files = std::ranges::any_of(tries.observed, [](const std::string& what) {
    return what == "file-denied" || what == "file-all";
  });
  return saw_files
             ? ""
             : "# The run did not observe all refused file accesses, so mounts may be missing.\n";
}

}  // namespace

llvm::Expected<std::string> MainFileOf(const std::string& store, const Tries& tries) {
  if (!audit::IsHex(tries.policy_digest))
    return MakeError("the journal of run " + Quoted(tries.run) + " names no policy");
  const std::string path = audit::StorePaths{store}.Policy(tries.policy_digest);
  CORDON_ASSIGN(const std::string text, audit::ReadRegularFile(path, kMaxPolicyBytes));
  audit::JsonParser parser;
  const std::vector<audit::JsonObject> sources = parser.Parse(text).Objects("sources");
  if (sources.empty()) return MakeError(Quoted(path) + " is damaged");
  return sources.front().Bytes("name");
}

llvm::Expected<std::string> SuggestPolicy(const std::string& store, const std::string& journal) {
  CORDON_ASSIGN(const Tries tries, ReadTries(journal));
  const std::string run = Printable(tries.run);
  if (tries.refused.empty())
    return "# Nothing was refused in run " + run + ".\n" + Unobserved(tries);
  CORDON_ASSIGN(const enforcer::Host host, enforcer::Host::Current());
  CORDON_ASSIGN(const std::string file, MainFileOf(store, tries));
  Draft draft;
  Drafter(host.home, [](const std::string&) { return false; }).AddRefusals(tries, draft);
  const std::string body = BodyOf(draft, {});
  const std::string name = Printable(tries.policy_name);
  return "# What run " + run + " was refused. A refusal may be the policy doing its job, so\n" +
         "# read each rule. Save this beside " + Printable(file) + ", or copy the rules there.\n" +
         Unobserved(tries) + "use " + enforcer::PolicyString(file).value_or("\"policy.cordon\"") +
         "\n\npolicy " + name + "-suggested extends " + name + " {" + (body.empty() ? "\n" : body) +
         "}\n";
}

}  // namespace cordon::learn
