// Target `restricted-python`: one module, which enforces only the `python` section. What the other
// sections deny stays out of the code's reach only if no grant gives access to the host.
#include "compiler/targets/emitters.h"
#include "compiler/targets/python_guard.h"

namespace cordon {
namespace {

class Answers {
 public:
  explicit Answers(Emission& out)
      : out_(out), way_out_(FirstGrantReachingHost(out.policy().python)) {}

  // For a grant, or for what is refused because nothing grants it.
  void OutOfReach(const RuleRef& rule, Feature feature) {
    if (way_out_ == nullptr) {
      out_.Withheld(rule, "the code is granted nothing that reaches the host");
    } else {
      out_.Cannot(rule, feature,
                  "nothing bounds what the code does through " + DescribeGrant(*way_out_));
    }
  }

  // An explicit denial implies that the author wants a security boundary.
  void Denial(const RuleRef& rule, Feature feature) {
    out_.Cannot(rule, feature,
                "a subset of Python is no security boundary; the rule would have no effect");
  }

 private:
  Emission& out_;
  const PythonRule* way_out_;
};

void AnswerForHost(const Policy& policy, Answers& answers) {
  answers.OutOfReach(Unlisted::kCapabilities, Feature::kCapabilities);
  for (const CapabilityRule& rule : policy.capabilities) {
    rule.allow ? answers.OutOfReach(rule, Feature::kCapabilities)
               : answers.Denial(rule, Feature::kCapabilities);
  }
  answers.OutOfReach(policy.syscalls.fallback, Feature::kSyscalls);
  for (const SyscallRule& rule : policy.syscalls.rules) {
    rule.verdict.action == Action::kAllow || IsBuiltIn(rule.origin)
        ? answers.OutOfReach(rule, Feature::kSyscalls)
        : answers.Denial(rule, Feature::kSyscalls);
  }
  answers.OutOfReach(Unlisted::kFiles, Feature::kMounts);
  for (const Mount& mount : policy.mounts) answers.OutOfReach(mount, Feature::kMounts);
  for (const Cover& cover : policy.covers) {
    answers.Denial(cover, cover.kind == Cover::Kind::kHide ? Feature::kHide : Feature::kProtect);
  }
  answers.OutOfReach(Unlisted::kNetwork, Feature::kNetwork);
  answers.OutOfReach(Unlisted::kEnv, Feature::kEnv);
  for (const EnvRule& rule : policy.env) answers.OutOfReach(rule, Feature::kEnv);
}

}  // namespace

llvm::Error EmitRestrictedPython(Emission& out) {
  const Policy& policy = out.policy();
  CORDON_ASSIGN(std::string module, PythonGuardModule(policy.python));
  out.AddFile("cordon_guard.py", std::move(module));
  out.SetCommand("python3 restricted-python/cordon_guard.py SCRIPT");
  out.Provides(Isolation::kLanguage);
  out.Adds("the exception classes, and attributes that do not start with '_'",
           "they need no rule, and `deny` withholds one");
  for (const PythonRule& rule : policy.python) out.Enforced(rule);
  Answers answers(out);
  AnswerForHost(policy, answers);
  return llvm::Error::success();
}

}  // namespace cordon
