#include "runtime-enforcer/confined/gateway/secrets/secrets.h"

#include <algorithm>

namespace cordon::enforcer {
namespace {

// For each secret. At one value for each run of a command, that is a day's worth.
constexpr size_t kMaxMaskedValues = 300;

}  // namespace

struct Secrets::PendingReload {
  explicit PendingReload(Secrets& secrets)
      : timer([this, &secrets] { secrets.EndReload(*this); }) {}

  Reloaded done;  // Null once it has been called.
  size_t awaited = 0;
  std::shared_ptr<Secret::Done> on_read;
  Trigger timer;
};

llvm::Error Secrets::Read(const std::vector<SecretBinding>& bindings, std::string_view seed) {
  for (const SecretBinding& binding : bindings) {
    Secret& secret =
        secrets_.emplace_back(binding, [this](const Secret& read) { MaskValue(read); }, tell_);
    CORDON_TRY(secret.Read(seed));
    for (const StandIn& stand_in : secret.stand_ins())
      stand_ins_.Add(stand_in.value, secrets_.size() - 1);
  }
  return llvm::Error::success();
}

std::vector<int> Secrets::Descriptors() const {
  std::vector<int> descriptors;
  for (const Secret& secret : secrets_) {
    if (secret.descriptor() >= 0) descriptors.push_back(secret.descriptor());
  }
  return descriptors;
}

std::vector<StandIn> Secrets::StandIns() const {
  std::vector<StandIn> all;
  for (const Secret& secret : secrets_)
    all.insert(all.end(), secret.stand_ins().begin(), secret.stand_ins().end());
  return all;
}

void Secrets::StartSchedule() {
  for (Secret& secret : secrets_) secret.StartSchedule();
}

void Secrets::Stop() {
  for (Secret& secret : secrets_) secret.Stop();
}

void Secrets::Reload(Reloaded done) {
  reloads_.remove_if([](const auto& reload) { return !reload->done; });
  PendingReload& reload = *reloads_.emplace_back(std::make_shared<PendingReload>(*this));
  reload.done = std::move(done);
  reload.on_read = std::make_shared<Secret::Done>([this, &reload] {
    if (--reload.awaited == 0) EndReload(reload);
  });
  for (Secret& secret : secrets_)
    reload.awaited += secret.Refresh(Secret::Cause::kReload, reload.on_read) ? 1 : 0;
  reload.awaited == 0 ? EndReload(reload) : reload.timer.After(Secret::kPatience);
}

void Secrets::EndReload(PendingReload& reload) {
  if (!reload.done) return;
  reload.timer.Stop();
  std::vector<std::string> problems;
  for (const Secret& secret : secrets_) {
    if (const std::string problem = secret.Problem(); !problem.empty())
      problems.push_back("secret " + secret.name() + " may be out of date: " + problem);
  }
  std::exchange(reload.done, nullptr)(std::move(problems));
}

bool Secrets::AnyFor(const Endpoint& endpoint) const {
  return std::ranges::any_of(rules_,
                             [&](const auto& rule) { return SecretApplies(rule, endpoint); });
}

std::vector<const SecretRule*> Secrets::RulesFor(const Endpoint& endpoint) const {
  std::vector<const SecretRule*> rules;
  for (const SecretRule& rule : rules_) {
    if (SecretApplies(rule, endpoint)) rules.push_back(&rule);
  }
  return rules;
}

Secret& Secrets::Named(std::string_view name) {
  const auto found = std::ranges::find(secrets_, name, &Secret::name);
  CORDON_CHECK(found != secrets_.end(), "the monitor binds each secret");
  return *found;
}

bool Secrets::AlsoMask(std::string_view value) { return values_.Add(value, ++tags_); }

void Secrets::NoteBasicUse(const Secret& secret, const std::string& credentials) {
  Masked& current = masked_.at(secret.name()).back();
  if (std::exchange(current.in_basic, true)) return;
  values_.AddBase64Of(secret.value(), current.tag);
  // The credentials as a whole may be long enough to mask.
  if (secret.value().size() < ValueFinder::kMinBytes) values_.Add(credentials, current.tag);
}

void Secrets::MaskValue(const Secret& secret) {
  std::deque<Masked>& history = masked_[secret.name()];
  const auto known = std::ranges::find(history, secret.parts(), &Masked::parts);
  if (known != history.end()) return void(std::rotate(known, known + 1, history.end()));
  history.push_back({++tags_, secret.parts()});
  for (const std::string& part : secret.parts()) values_.Add(part, tags_);
  if (history.size() <= kMaxMaskedValues) return;
  values_.Remove(history.front().tag);
  history.pop_front();
}

}  // namespace cordon::enforcer
