// Streams the JSON, because each run writes it to find the policy's digest. docs/language.md lists
// the fields.
#include "compiler/policy/policy_json.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

namespace cordon {
namespace {

// A string, because many JSON readers round numbers above 2^53.
std::string ValueText(const Value& value) {
  std::vector<std::string> parts = value.names;
  if (value.number != 0 || parts.empty()) {
    // With a sign, because only a negative number may be wider than its argument.
    const bool negative = static_cast<int64_t>(value.number) < 0;
    parts.push_back((negative ? "-0x" : "0x") +
                    llvm::utohexstr(negative ? -value.number : value.number, /*LowerCase=*/true));
  }
  return llvm::join(parts, " | ");
}

std::string Grouped(const Value& value) {
  const std::string text = ValueText(value);
  return text.find('|') == std::string::npos ? text : '(' + text + ')';
}

// In the policy language.
std::string ConditionText(const Condition& condition) {
  std::vector<std::string> parts;
  if (condition.kind != Condition::Kind::kTest) {
    for (const Condition& child : condition.children) {
      parts.push_back('(' + ConditionText(child) + ')');
    }
    if (condition.kind == Condition::Kind::kNot) return "not " + parts.front();
    return llvm::join(parts, condition.kind == Condition::Kind::kAnd ? " and " : " or ");
  }
  const Operand& operand = condition.operand;
  std::string text = operand.name.empty() ? "arg" + std::to_string(operand.index) : operand.name;
  if (operand.width) text += ":" + std::to_string(static_cast<int>(*operand.width));
  if (operand.mask) text += " & " + Grouped(*operand.mask);
  for (const Value& value : condition.values) parts.push_back(Grouped(value));
  if (condition.comparison == Comparison::kIn)
    return text + " in (" + llvm::join(parts, ", ") + ")";
  constexpr std::array kSigns = {" == ", " != ", " < ", " <= ", " > ", " >= "};
  return text + kSigns[static_cast<size_t>(condition.comparison)] + parts.front();
}

class Writer {
 public:
  explicit Writer(llvm::raw_ostream& out) : json_(out) {}

  void Write(const Policy& policy) {
    json_.object([&] {
      Text("format", "cordon-policy");
      json_.attribute("version", kPolicyJsonVersion);
      Text("name", policy.name);
      List("lineage", policy.lineage);
      List("sources", policy.sources);
      List("params", policy.params);
      json_.attributeObject("rules", [&] { Rules(policy); });
    });
  }

 private:
  void Rules(const Policy& policy) {
    Single("isolation", policy.isolation,
           [&](Isolation level) { Text("value", IsolationName(level)); });
    if (policy.workdir) {
      Single("workdir", *policy.workdir, [&](const Path& path) { Text("value", path.ToString()); });
    }
    List("capabilities", policy.capabilities);
    json_.attributeObject("syscalls", [&] {
      Single("default", policy.syscalls.fallback, [&](const Verdict& verdict) { Fields(verdict); });
      List("rules", policy.syscalls.rules);
    });
    List("mounts", policy.mounts);
    List("covers", policy.covers);
    json_.attributeObject("network", [&] {
      List("hosts", policy.network.hosts);
      List("secrets", policy.network.secrets);
      List("published", policy.network.published);
    });
    json_.attributeObject("resources", [&] {
      const Limits& limits = policy.limits;
      Limit("memory_bytes", limits.memory);
      Limit("cpu_millicores", limits.cpu);
      Limit("pids", limits.pids);
      Limit("files", limits.files);
      if (limits.time) {
        Limit("time_ms", Setting<uint64_t>{static_cast<uint64_t>(limits.time->value.count()),
                                           limits.time->origin});
      }
    });
    List("env", policy.env);
  }

  void Text(llvm::StringRef key, std::string_view text) {
    json_.attribute(key, llvm::StringRef(text));
  }

  void Flag(llvm::StringRef key, bool set) {
    if (set) json_.attribute(key, true);
  }

  void At(const Origin& origin) {
    Text("rule", origin.ToString());
    if (!origin.file.empty()) json_.attribute("policy", origin.policy);
  }

  template <typename T>
  void List(llvm::StringRef key, const std::vector<T>& items) {
    json_.attributeArray(key, [&] {
      for (const T& item : items) {
        json_.object([&] {
          Fields(item);
          if constexpr (requires { item.origin; }) At(item.origin);
        });
      }
    });
  }

  template <typename T, typename WriteValue>
  void Single(llvm::StringRef key, const Setting<T>& setting, const WriteValue& write) {
    json_.attributeObject(key, [&] {
      write(setting.value);
      At(setting.origin);
    });
  }

  void Limit(llvm::StringRef key, const std::optional<Setting<uint64_t>>& limit) {
    if (!limit) return;
    Single(key, *limit,
           [&](uint64_t value) { json_.attribute("value", static_cast<int64_t>(value)); });
  }

  void Fields(const LineageEntry& entry) {
    Text("name", entry.name);
    json_.attribute("ancestors", llvm::json::Array(entry.ancestors));
  }

  void Fields(const SourceFile& source) {
    Text("name", source.name);
    json_.attribute("builtin", source.builtin);
    Text("text", source.text);
  }

  void Fields(const Param& param) {
    Text("name", param.name);
    Text("file", param.origin.file);
    if (param.value) Text("value", *param.value);
    if (param.under) Text("under", param.under->ToString());
  }

  void Fields(const CapabilityRule& rule) {
    Text("name", rule.name);
    Text("action", rule.allow ? "allow" : "deny");
  }

  void Fields(const Verdict& verdict) {
    Text("action", ActionName(verdict.action));
    if (verdict.action != Action::kDeny) return;
    json_.attribute("errno", verdict.error);
    Flag("quiet", verdict.quiet);
  }

  void Fields(const SyscallRule& rule) {
    Text("syscall", rule.syscall);
    Fields(rule.verdict);
    if (rule.condition) Text("if", ConditionText(*rule.condition));
  }

  void Fields(const Mount& mount) {
    Text("kind", MountKindName(mount.kind));
    if (mount.kind == MountKind::kFile) {
      Text("content", mount.content);
    } else if (mount.kind != MountKind::kTmpfs) {
      Text("source", mount.source.ToString());
    }
    Text("target", mount.target.ToString());
    Flag("optional", mount.optional);
    Flag("noexec", mount.noexec);
    if (mount.size) json_.attribute("size_bytes", static_cast<int64_t>(*mount.size));
  }

  void Fields(const Cover& cover) {
    Text("kind", cover.kind == Cover::Kind::kHide ? "hide" : "protect");
    Text("pattern", cover.pattern.ToString());
    Flag("optional", cover.optional);
  }

  void Fields(const HostRule& rule) {
    Text("action", ActionName(rule.action));
    Text("host", rule.pattern.ToString());
    Flag("private", rule.allow_private);
    if (rule.http) List("http", *rule.http);
  }

  void Fields(const HttpRule& rule) {
    Text("action", ActionName(rule.action));
    Text("method", rule.method);
    Text("path", rule.path);
  }

  void Fields(const SecretRule& secret) {
    Text("name", secret.name);
    json_.attributeArray("hosts", [&] {
      for (const HostPattern& host : secret.hosts) json_.value(host.ToString());
    });
    Text("header", secret.header);
  }

  void Fields(const Setting<uint16_t>& port) { json_.attribute("port", port.value); }

  void Fields(const EnvRule& rule) {
    Text("name", rule.name);
    if (rule.value) Text("value", *rule.value);
  }

  llvm::json::OStream json_;
};

}  // namespace

std::string PolicyJson(const Policy& policy) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out.SetBuffered();
  Writer(out).Write(policy);
  out << '\n';
  out.flush();
  return text;
}

}  // namespace cordon
