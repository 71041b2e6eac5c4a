// The run's secrets, and all the values that must not come back in a reply.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "compiler/policy/network_evaluate.h"
#include "runtime-enforcer/confined/gateway/secrets/secret.h"
#include "runtime-enforcer/confined/gateway/secrets/value_finder.h"

namespace cordon::enforcer {

class Secrets {
 public:
  // `tell` gets what is to be journalled.
  Secrets(std::vector<SecretRule> rules, std::function<void(Report)> tell)
      : rules_(std::move(rules)), tell_(std::move(tell)) {}
  Secrets(const Secrets&) = delete;
  Secrets& operator=(const Secrets&) = delete;

  // Call it in the gateway, before it is confined. Stand-ins depend on `seed`.
  llvm::Error Read(const std::vector<SecretBinding>& bindings, std::string_view seed);
  std::vector<int> Descriptors() const;  // Those that it needs from then on.
  std::vector<StandIn> StandIns() const;
  void StartSchedule();
  void Stop();  // Call it last, so that no process is left for others to reap.

  // Reads the sources again. `done` gets a line for each secret that may be out of date.
  using Reloaded = std::function<void(std::vector<std::string>)>;
  void Reload(Reloaded done);

  bool empty() const { return secrets_.empty(); }
  bool AnyFor(const Endpoint& endpoint) const;
  std::vector<const SecretRule*> RulesFor(const Endpoint& endpoint) const;
  const std::vector<SecretRule>& rules() const { return rules_; }
  Secret& Named(std::string_view name);

  const ValueFinder& values() const { return values_; }
  // Masks a value that is not one of the secrets. False if it is too short.
  bool AlsoMask(std::string_view value);
  // The secret is about to be sent inside `credentials`, which are base64.
  void NoteBasicUse(const Secret& secret, const std::string& credentials);

  // A match's tag is for SecretOfTag.
  const ValueFinder& stand_ins() const { return stand_ins_; }
  const Secret& SecretOfTag(size_t tag) const { return secrets_.at(tag); }

 private:
  struct PendingReload;

  void MaskValue(const Secret& secret);
  void EndReload(PendingReload& reload);

  std::vector<SecretRule> rules_;
  std::function<void(Report)> tell_;
  std::deque<Secret> secrets_;
  ValueFinder values_;
  ValueFinder stand_ins_;
  struct Masked {
    size_t tag = 0;
    std::vector<std::string> parts;
    bool in_basic = false;
  };
  std::map<std::string, std::deque<Masked>> masked_;  // By name, with the current value last.
  size_t tags_ = 0;
  std::list<std::shared_ptr<PendingReload>> reloads_;
};

}  // namespace cordon::enforcer
