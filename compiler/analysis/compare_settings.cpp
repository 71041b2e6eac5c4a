// The sections that are compared value by value.
#include <algorithm>
#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/compare_sections.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::compare {
namespace {

using Side = Difference::Side;

// A value, and how much it permits.
struct Ranked {
  Side side;
  uint64_t width = 0;
};

template <typename T, typename Describe>
Ranked Rank(const std::optional<Setting<T>>& setting, const Ranked& absent, Describe describe) {
  if (!setting) return absent;
  const auto [text, width] = describe(setting->value);
  return {{text, setting->origin}, static_cast<uint64_t>(width)};
}

std::string CoresText(uint64_t millicores) {
  const std::string text =
      std::to_string(millicores / 1000) + "." + std::to_string(1000 + millicores % 1000).substr(1);
  return llvm::StringRef(text).rtrim('0').rtrim('.').str();
}

std::string CountText(uint64_t count) { return std::to_string(count); }

std::vector<std::string> SubjectsOf(const AlertRule& alert) {
  std::vector<std::string> subjects = alert.kinds;
  for (const Anomaly anomaly : alert.anomalies) subjects.emplace_back(AnomalyName(anomaly));
  return subjects;
}

// Whether `other` fires at least as soon as `alert` does, on events of one subject.
bool FiresToo(const AlertRule& alert, const std::string& subject, const AlertRule& other) {
  const auto includes = [](const auto& all, const auto& some) {
    const auto is_in = [&](const auto& item) { return llvm::is_contained(all, item); };
    return all.empty() || (!some.empty() && std::ranges::all_of(some, is_in));
  };
  const auto watches = [&](const std::string& what) {
    return llvm::is_contained(SubjectsOf(other), what) ||
           (llvm::is_contained(other.kinds, "any") && llvm::is_contained(alert.kinds, what) &&
            what != "alert");
  };
  if (!includes(other.verdicts, alert.verdicts) || !includes(other.matching, alert.matching)) {
    return false;
  }
  if (!other.rate) return watches(subject);
  // A rate counts the events of all its subjects together.
  return alert.rate && other.rate->count <= alert.rate->count &&
         other.rate->window >= alert.rate->window &&
         std::ranges::all_of(SubjectsOf(alert), watches);
}

// Something that `alert` does and none of `others` does. Empty if there is nothing.
std::string Unmatched(const AlertRule& alert, const std::vector<AlertRule>& others) {
  for (const std::string& subject : SubjectsOf(alert)) {
    bool fires = false;
    bool stops = false;
    std::set<std::string> sinks;
    for (const AlertRule& other : others) {
      if (!FiresToo(alert, subject, other)) continue;
      fires = true;
      stops = stops || other.stop;
      sinks.insert(other.sinks.begin(), other.sinks.end());
    }
    std::string text = "alert " + alert.name + " on " + subject;
    if (!fires) return text;
    if (alert.stop && !stops) return text + " stop";
    for (const std::string& sink : alert.sinks) {
      if (!sinks.contains(sink)) return llvm::join_items("", text, " to ", sink);
    }
  }
  return "";
}

class Settings {
 public:
  Settings(const Policy& before, const Policy& after, Differences& into)
      : before_(before), after_(after), into_(into) {}

  void Run() {
    Single("isolation", "isolation", [](const Policy& policy) {
      const auto& [level, origin] = policy.isolation;
      return Ranked{{std::string(IsolationName(level)), origin},
                    UINT8_MAX - static_cast<uint64_t>(level)};
    });
    Single("isolation", "terminal", [](const Policy& policy) {
      const auto describe = [](TerminalAccess access) {
        return std::pair(std::string(TerminalAccessName(access)), access);
      };
      return Rank(policy.terminal, {{describe(TerminalAccess::kFiltered).first}}, describe);
    });
    CompareIdentity();
    CompareCapabilities();
    CompareLimits();
    Named("env", "not set", [](const Policy& policy, auto& add) {
      for (const auto& [name, value, origin] : policy.env) {
        add("variable " + name,
            {{value ? "set to " + StringText(*value) : "passed", origin}, value ? 0U : 1U});
      }
    });
    CompareAudit();
    Named("review", "absent", [](const Policy& policy, auto& add) {
      for (const Waiver& waiver : policy.waivers) {
        add("waive " + waiver.lint, {{"waived", waiver.origin}});
      }
      for (const Ceiling& ceiling : policy.ceilings) {
        add("within " + ceiling.policy->name, {{"a ceiling", ceiling.origin}});
      }
    });
  }

 private:
  void Report(std::string_view section, const std::string& what, const Ranked& was,
              const Ranked& now) {
    if (was.side.verdict == now.side.verdict) return;
    const Effect unless_alike = now.width > was.width ? Effect::kWider : Effect::kNarrower;
    into_.push_back({now.width == was.width ? Effect::kChanged : unless_alike, section, what,
                     was.side, now.side});
  }

  void Single(std::string_view section, const std::string& what, const auto& rank) {
    Report(section, what, rank(before_), rank(after_));
  }

  // `list` calls `add` with each name that a policy has.
  void Named(std::string_view section, const std::string& absent, const auto& list,
             uint64_t absent_width = 0) {
    const Ranked nothing{{absent}, absent_width};
    std::map<std::string, std::array<Ranked, 2>> all;
    for (const size_t side : {0, 1}) {
      const auto add = [&](const std::string& name, const Ranked& ranked) {
        all.try_emplace(name, std::array{nothing, nothing}).first->second[side] = ranked;
      };
      list(side == 0 ? before_ : after_, add);
    }
    for (const auto& [name, sides] : all) Report(section, name, sides[0], sides[1]);
  }

  void CompareIdentity() {
    Single("identity", "user", [](const Policy& policy) {
      return Rank(policy.user, {{"the caller"}}, [](const User& user) {
        return std::pair(StringText(user.name) + " id " + CountText(user.uid), user.uid == 0);
      });
    });
    Single("identity", "hostname", [](const Policy& policy) {
      return Rank(policy.hostname, {{StringText("cordon")}},
                  [](const std::string& name) { return std::pair(StringText(name), 0); });
    });
    Single("identity", "workdir", [](const Policy& policy) {
      return Rank(policy.workdir, {{"not set"}},
                  [](const Path& path) { return std::pair(StringText(path.ToString()), 0); });
    });
    const auto root = [](const Policy& policy) {
      return Rank(policy.root, {{"the host's"}}, [](const Root& image) {
        const std::string pin = image.digest.empty() ? "" : " digest " + StringText(image.digest);
        return std::pair(StringText(image.path.ToString()) + pin, 0);
      });
    };
    // Any other root shows other files. Only pinning the same one grants nothing.
    const bool pins = before_.root && after_.root && before_.root->value.digest.empty() &&
                      before_.root->value.path == after_.root->value.path;
    Report("files", "root", {root(before_).side, 1}, {root(after_).side, pins ? 0U : 2U});
  }

  void CompareCapabilities() {
    Named("capabilities", "deny", [](const Policy& policy, auto& add) {
      for (const bool allow : {true, false}) {
        for (const CapabilityRule& rule : policy.capabilities) {
          if (rule.allow != allow) continue;
          add("capability " + rule.name, {{allow ? "allow" : "deny", rule.origin}, allow});
        }
      }
    });
  }

  void CompareLimits() {
    const Ranked unbounded{{"unbounded"}, UINT64_MAX};
    const auto limit = [&](const char* name, std::optional<Setting<uint64_t>> Limits::* field,
                           std::string (*text)(uint64_t)) {
      Single("limits", name, [&](const Policy& policy) {
        const Limits& limits = policy.limits;
        const bool no_swap = field == &Limits::swap && limits.memory;
        return Rank(limits.*field,
                    no_swap ? Ranked{{SizeText(0), limits.memory->origin}} : unbounded,
                    [&](uint64_t value) { return std::pair(text(value), value); });
      });
    };
    limit("memory", &Limits::memory, SizeText);
    if (before_.limits.swap || after_.limits.swap) limit("swap", &Limits::swap, SizeText);
    limit("cpu", &Limits::cpu, CoresText);
    limit("pids", &Limits::pids, CountText);
    limit("files", &Limits::files, CountText);
    limit("io", &Limits::io, SizeText);
    limit("file-size", &Limits::file_size, SizeText);
    limit("output", &Limits::output, SizeText);
    Single("limits", "time", [&](const Policy& policy) {
      return Rank(policy.limits.time, unbounded, [](std::chrono::milliseconds time) {
        return std::pair(DurationText(time), time.count());
      });
    });
  }

  void CompareAudit() {
    Single("audit", "auditing of files", [](const Policy& policy) {
      const auto& [depth, origin] = policy.audit.files;
      return Ranked{{std::string(FileAuditName(depth)), origin},
                    UINT8_MAX - static_cast<uint64_t>(depth)};
    });
    for (const AlertRule& alert : before_.audit.alerts) {
      const std::string lost = Unmatched(alert, after_.audit.alerts);
      if (!lost.empty()) Report("audit", lost, {{"raised", alert.origin}}, {{"not raised"}, 1});
    }
    for (const AlertRule& alert : after_.audit.alerts) {
      const std::string added = Unmatched(alert, before_.audit.alerts);
      if (!added.empty()) Report("audit", added, {{"not raised"}, 1}, {{"raised", alert.origin}});
    }
    const auto sinks = [](const Policy& policy, auto& add) {
      for (const auto& [sink, origin] : policy.audit.checkpoint_sinks) {
        add("checkpoints to " + sink, {{"sent", origin}});
      }
    };
    Named("audit", "not sent", sinks, /*absent_width=*/1);
  }

  const Policy& before_;
  const Policy& after_;
  Differences& into_;
};

}  // namespace

void CompareSettings(const Policy& before, const Policy& after, Differences& into) {
  Settings(before, after, into).Run();
}

}  // namespace cordon::compare
