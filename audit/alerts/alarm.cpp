#include "audit/alerts/alarm.h"

#include <algorithm>
#include <utility>

#include "support/quantity.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxTargets = 10000;
// The longest target or program in an alert. The event that caused the alert has the full text.
constexpr size_t kMaxTextBytes = 1024;

template <typename T>
T DetailOf(const Event& event, std::string_view name) {
  const auto detail = std::ranges::find(event.details, name, &Detail::name);
  const T* const value = detail == event.details.end() ? nullptr : std::get_if<T>(&detail->value);
  return value == nullptr ? T{} : *value;
}

std::string Shortened(const std::string& text) {
  return text.size() <= kMaxTextBytes ? text : text.substr(0, kMaxTextBytes) + "...";
}

std::string KindOf(const Event& event) {
  return std::string(kKindNames[static_cast<size_t>(event.kind)]);
}

std::string VerdictOf(const Event& event) {
  return event.verdict ? std::string(kVerdictNames[static_cast<size_t>(*event.verdict)]) : "";
}

// Such as "deny syscall 'mount' by '/usr/bin/make'".
std::string Describe(const Event& event) {
  std::string text = event.verdict ? VerdictOf(event) + " " + KindOf(event) : KindOf(event);
  if (!event.target.empty()) text += " " + Quoted(Shortened(event.target));
  if (!event.program.empty()) text += " by " + Quoted(Shortened(event.program));
  return text;
}

}  // namespace

std::string DetailText(const Event& event, std::string_view name) {
  return DetailOf<std::string>(event, name);
}

Alarm::Alarm(AlarmSpec spec, Baseline baseline)
    : spec_(std::move(spec)), baseline_(std::move(baseline)) {
  for (const std::string& text : spec_.globs) {
    auto glob = ToOptional(Glob::Parse(text));
    CORDON_CHECK(glob.has_value(), "an alert's globs were checked");
    globs_.push_back(std::move(*glob));
    // Lower-casing can reverse a range in the glob.
    glob = ToOptional(Glob::Parse(llvm::StringRef(text).lower()));
    host_globs_.push_back(glob ? std::move(*glob) : globs_.back());
  }
  if (!spec_.on_new_host) baseline_.hosts.reset();
  if (!spec_.on_new_program) baseline_.programs.reset();
  if (!spec_.on_more_bytes_out) baseline_.most_bytes_out.reset();
}

// A network event also matches by its bare host, so that "*.example.com" needs no port.
bool Alarm::Passes(const Event& event) const {
  if (!spec_.verdicts.empty() && !(event.verdict && spec_.verdicts.contains(*event.verdict))) {
    return false;
  }
  if (spec_.globs.empty()) return true;
  const std::string host = HostOf(event.kind, event.target);
  const auto matches = [](const std::vector<Glob>& globs, const std::string& text) {
    return std::ranges::any_of(globs, [&text](const Glob& glob) { return glob.Matches(text); });
  };
  return matches(globs_, event.target) ||
         (!host.empty() && (matches(host_globs_, host) || matches(host_globs_, event.target)));
}

// A refused program never runs, so the journal has it as a file event.
bool Alarm::IsOfKind(const Event& event) const {
  return spec_.kinds.contains(event.kind) ||
         (spec_.kinds.contains(EventKind::kExec) && event.kind == EventKind::kFile &&
          event.verdict == EventVerdict::kDeny && DetailText(event, "access") == "execute");
}

// A long-lived connection has interim lines with its bytes so far, then a line with its total.
void Alarm::CountBytes(const Event& event) {
  const auto connection = DetailOf<int64_t>(event, "connection");
  const bool open = DetailOf<bool>(event, "open");
  const auto bytes = DetailOf<int64_t>(event, open ? "bytes_out_so_far" : "bytes_out");
  bytes_out_ += std::max<int64_t>(0, bytes - std::exchange(open_bytes_[connection], bytes));
  if (!open) open_bytes_.erase(connection);
}

std::optional<Alarm::Cause> Alarm::FindAnomaly(const Event& event) {
  const bool allowed = event.verdict.value_or(EventVerdict::kAllow) == EventVerdict::kAllow;
  if (baseline_.programs && event.kind == EventKind::kExec &&
      baseline_.programs->Add(event.target, allowed)) {
    return Cause{"new-program", "a program that is new to this policy: " + Describe(event)};
  }
  const std::string host = DetailOf<bool>(event, "inbound") ? "" : HostOf(event.kind, event.target);
  const bool new_host = baseline_.hosts && !host.empty() && baseline_.hosts->Add(host, allowed);
  std::optional<uint64_t>& most = baseline_.most_bytes_out;
  if (most && event.kind == EventKind::kConnect) {
    CountBytes(event);
    if (bytes_out_ >= kLeastBytes && bytes_out_ / kBytesFactor >= *most) {
      const std::string earlier = std::to_string(std::exchange(most, std::nullopt).value_or(0));
      return Cause{"more-bytes-out", std::to_string(bytes_out_) +
                                         " bytes out, where no earlier run sent more than " +
                                         earlier + "; the last: " + Describe(event)};
    }
  }
  if (new_host) return Cause{"new-host", "a host that is new to this policy: " + Describe(event)};
  return std::nullopt;
}

// A line with a count does not say when each event happened. Assume that they were spread evenly
// since the target's last line, so that slow, merged events do not look like a burst.
uint64_t Alarm::WeightOf(const Event& event, Moment now) {
  if (last_seen_.size() >= kMaxTargets) last_seen_.clear();
  const auto [seen, is_new] = last_seen_.try_emplace(Shortened(event.target), now);
  const std::chrono::duration<double> elapsed = now - std::exchange(seen->second, now);
  if (is_new || elapsed <= spec_.rate_window) return std::max<uint64_t>(1, event.count);
  const double share = spec_.rate_window / elapsed;
  return std::max<uint64_t>(1, static_cast<uint64_t>(static_cast<double>(event.count) * share));
}

bool Alarm::ReachesRate(uint64_t count, Moment now) {
  for (; !window_.empty() && now - window_.front().when > spec_.rate_window; window_.pop_front()) {
    in_window_ -= window_.front().count;
  }
  window_.push_back({now, count});
  in_window_ += count;
  if (in_window_ < spec_.rate_count) return false;
  window_.clear();
  in_window_ = 0;
  return true;
}

std::optional<Event> Alarm::Observe(const Event& event, Moment now) {
  if (event.count > 0 &&
      std::ranges::count(event.details, std::string_view("foretold"), &Detail::name) > 0) {
    return std::nullopt;
  }
  if (!Passes(event)) return std::nullopt;
  std::optional<Cause> cause = FindAnomaly(event);
  const bool is_anomaly = cause.has_value();
  if (!cause) {
    if (!IsOfKind(event)) return std::nullopt;
    cause = {"match", Describe(event)};
  }
  if (spec_.rate_count > 0) {
    // An open connection or request is counted only at its last line.
    if (!is_anomaly && DetailOf<bool>(event, "open")) return std::nullopt;
    if (!ReachesRate(is_anomaly ? 1 : WeightOf(event, now), now)) return std::nullopt;
    cause = {"rate", std::to_string(spec_.rate_count) + " events within " +
                         DurationText(spec_.rate_window) + "; the last: " + Describe(event)};
  }
  Event alert{.kind = EventKind::kAlert,
              .basis = event.basis,
              .target = spec_.name,
              .pid = event.pid,
              .program = Shortened(event.program),
              .rule = spec_.rule,
              .count = cause->trigger == "match" ? std::max<uint64_t>(1, event.count) : 1,
              .details = {{"trigger", cause->trigger},
                          {"message", cause->message},
                          {"action", std::string(spec_.stop ? "stop" : "")},
                          {"cause_kind", KindOf(event)},
                          {"cause_verdict", VerdictOf(event)},
                          {"cause_target", Shortened(event.target)}}};
  if (burst_.size() < kMaxBurst && burst_.insert(cause->trigger + event.target).second)
    return alert;
  if (held_back_) alert.count += held_back_->count;
  held_back_ = std::move(alert);
  return std::nullopt;
}

std::optional<Event> Alarm::Flush() {
  burst_.clear();
  return std::exchange(held_back_, std::nullopt);
}

}  // namespace cordon::audit
