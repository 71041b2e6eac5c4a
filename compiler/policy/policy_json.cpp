// Streams the JSON, because each run writes it to find the policy's digest.
// docs/reference/language.md lists the fields.
#include "compiler/policy/policy_json.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/policy/runtime_evaluate.h"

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

// Writes the condition in the policy language.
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

// Appends JSON to a string. LLVM 14's json::OStream would do, but Clang cannot compile its header
// as C++20.
class JsonStream {
 public:
  explicit JsonStream(std::string& out) : out_(out) {}

  JsonStream& Key(std::string_view key) {
    Text(key);
    out_ += ':';
    return *this;
  }

  void Text(std::string_view text) {
    const auto plain = [](char c) { return llvm::isPrint(c) && c != '"' && c != '\\'; };
    if (!std::ranges::all_of(text, plain)) return Start(nlohmann::json(text).dump());
    Start("\"");
    out_.append(text) += '"';
  }
  void Number(uint64_t number) { Start(std::to_string(number)); }
  void Bool(bool value) { Start(value ? "true" : "false"); }
  void Object(llvm::function_ref<void()> fields) {
    Start("{");
    fields();
    out_ += '}';
  }
  void Array(llvm::function_ref<void()> items) {
    Start("[");
    items();
    out_ += ']';
  }

 private:
  void Start(std::string_view value) {
    if (!out_.empty() && !llvm::StringRef("{[:").contains(out_.back())) out_ += ',';
    out_ += value;
  }

  std::string& out_;
};

class Writer {
 public:
  explicit Writer(std::string& out) : json_(out) {}

  void Write(const Policy& policy) {
    json_.Object([&] {
      Text("format", "cordon-policy");
      json_.Key("version").Number(kPolicyJsonVersion);
      Text("name", policy.name);
      List("lineage", policy.lineage);
      List("sources", policy.sources);
      List("params", policy.params);
      Imposed(policy.ceilings);
      json_.Key("rules").Object([&] { Rules(policy); });
    });
  }

 private:
  // The other ceilings are among the policy's own sources.
  void Imposed(const std::vector<Ceiling>& ceilings) {
    const auto is_imposed = [](const Ceiling& ceiling) { return ceiling.origin.file.empty(); };
    if (std::ranges::none_of(ceilings, is_imposed)) return;
    json_.Key("imposed").Array([&] {
      for (const Ceiling& ceiling : ceilings) {
        if (!is_imposed(ceiling)) continue;
        json_.Object([&] {
          Text("name", ceiling.policy->name);
          List("sources", ceiling.policy->sources);
          List("params", ceiling.policy->params);
        });
      }
    });
  }

  void Rules(const Policy& policy) {
    Single("isolation", policy.isolation,
           [&](Isolation level) { Text("value", IsolationName(level)); });
    if (policy.workdir) {
      Single("workdir", *policy.workdir, [&](const Path& path) { Text("value", path.ToString()); });
    }
    Identity(policy);
    List("capabilities", policy.capabilities);
    json_.Key("syscalls").Object([&] {
      Single("default", policy.syscalls.fallback, [&](const Verdict& verdict) { Fields(verdict); });
      List("rules", policy.syscalls.rules);
    });
    List("mounts", policy.mounts);
    List("covers", policy.covers);
    json_.Key("network").Object([&] {
      List("hosts", policy.network.hosts);
      List("secrets", policy.network.secrets);
      List("published", policy.network.published);
    });
    json_.Key("resources").Object([&] {
      const Limits& limits = policy.limits;
      Limit("memory_bytes", limits.memory);
      Limit("cpu_millicores", limits.cpu);
      Limit("pids", limits.pids);
      Limit("files", limits.files);
      Limit("swap_bytes", limits.swap);
      Limit("io_bytes_per_second", limits.io);
      Limit("file_size_bytes", limits.file_size);
      Limit("output_bytes", limits.output);
      if (limits.time) {
        Limit("time_ms", Setting<uint64_t>{static_cast<uint64_t>(limits.time->value.count()),
                                           limits.time->origin});
      }
    });
    List("env", policy.env);
    json_.Key("audit").Object([&] {
      Single("files", policy.audit.files,
             [&](FileAudit depth) { Text("value", FileAuditName(depth)); });
      List("alerts", policy.audit.alerts);
      List("checkpoints", policy.audit.checkpoint_sinks);
    });
    Runtimes(policy);
    List("waivers", policy.waivers);
    List("ceilings", policy.ceilings);
  }

  void Identity(const Policy& policy) {
    if (policy.user) {
      Single("user", *policy.user, [&](const User& user) {
        Text("value", user.name);
        json_.Key("id").Number(user.uid);
      });
    }
    if (policy.hostname) {
      Single("hostname", *policy.hostname, [&](const std::string& name) { Text("value", name); });
    }
    if (policy.root) {
      Single("root", *policy.root, [&](const Root& root) {
        Text("value", root.path.ToString());
        if (!root.digest.empty()) Text("digest", root.digest);
      });
    }
  }

  // Each is left out if it is empty, so that a policy without them keeps its digest.
  void Runtimes(const Policy& policy) {
    const VmSettings& vm = policy.vm;
    if (!VmOrigins(vm).empty()) {
      json_.Key("vm").Object([&] {
        Pinned("kernel", vm.kernel);
        Pinned("initrd", vm.initrd);
        Pinned("image", vm.image);
        Limit("cpus", vm.cpus);
        Limit("memory_bytes", vm.memory);
        Limit("disk_bytes", vm.disk);
        Limit("bandwidth_bytes_per_second", vm.bandwidth);
      });
    }
    if (!policy.python.empty()) List("python", policy.python);
    if (policy.mcp) {
      Single("mcp", Setting<const McpRules*>{&*policy.mcp, policy.mcp->origin},
             [&](const McpRules* section) { List("tools", section->tools); });
    }
    if (!policy.minimums.empty()) List("minimums", policy.minimums);
    if (policy.terminal) {
      Single("terminal", *policy.terminal,
             [&](TerminalAccess access) { Text("value", TerminalAccessName(access)); });
    }
  }

  void Pinned(std::string_view key, const std::optional<Setting<PinnedFile>>& setting) {
    if (!setting) return;
    Single(key, *setting, [&](const PinnedFile& file) {
      Text("value", file.path.ToString());
      Text("digest", file.digest);
    });
  }

  void Texts(std::string_view key, const std::vector<std::string>& texts) {
    json_.Key(key).Array([&] {
      for (const std::string& text : texts) json_.Text(text);
    });
  }

  void Text(std::string_view key, std::string_view text) { json_.Key(key).Text(text); }

  void Flag(std::string_view key, bool set) {
    if (set) json_.Key(key).Bool(true);
  }

  void At(const Origin& origin) {
    Text("rule", origin.ToString());
    if (!origin.file.empty()) json_.Key("policy").Number(origin.policy);
  }

  template <typename T>
  void List(std::string_view key, const std::vector<T>& items) {
    json_.Key(key).Array([&] {
      for (const T& item : items) {
        json_.Object([&] {
          Fields(item);
          if constexpr (requires { item.origin; }) At(item.origin);
        });
      }
    });
  }

  template <typename T, typename WriteValue>
  void Single(std::string_view key, const Setting<T>& setting, const WriteValue& write) {
    json_.Key(key).Object([&] {
      write(setting.value);
      At(setting.origin);
    });
  }

  void Limit(std::string_view key, const std::optional<Setting<uint64_t>>& limit) {
    if (!limit) return;
    Single(key, *limit, [&](uint64_t value) { json_.Key("value").Number(value); });
  }

  void Fields(const LineageEntry& entry) {
    Text("name", entry.name);
    json_.Key("ancestors").Array([&] {
      for (const uint32_t ancestor : entry.ancestors) json_.Number(ancestor);
    });
  }

  void Fields(const SourceFile& source) {
    Text("name", source.name);
    json_.Key("builtin").Bool(source.builtin);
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
    json_.Key("errno").Number(verdict.error);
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
    } else if (HasHostSource(mount.kind)) {
      Text("source", mount.source.ToString());
    }
    Text("target", mount.target.ToString());
    Flag("optional", mount.optional);
    Flag("noexec", mount.noexec);
    if (mount.size) json_.Key("size_bytes").Number(*mount.size);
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
    Flag("quiet", rule.quiet);
    if (rule.http) List("http", *rule.http);
    if (!rule.operations.empty()) List("operations", rule.operations);
    if (!rule.until_read.empty()) {
      json_.Key("until_read").Array([&] {
        for (const Path& pattern : rule.until_read) json_.Text(pattern.ToString());
      });
    }
    if (rule.upload) json_.Key("upload_bytes").Number(*rule.upload);
    if (!rule.rate) return;
    json_.Key("rate").Object([&] {
      json_.Key("count").Number(rule.rate->count);
      json_.Key("window_ms").Number(rule.rate->window_ms);
    });
  }

  void Fields(const OperationRule& rule) {
    Text("action", ActionName(rule.action));
    Text("kind", OperationName(rule.kind));
    Text("path", rule.path);
    if (!rule.name.empty()) Text("name", rule.name);
    Flag("quiet", rule.quiet);
  }

  void Fields(const HttpRule& rule) {
    Text("action", ActionName(rule.action));
    Text("method", rule.method);
    Text("path", rule.path);
    Flag("quiet", rule.quiet);
  }

  void Fields(const SecretRule& secret) {
    Text("name", secret.name);
    json_.Key("hosts").Array([&] {
      for (const HostPattern& host : secret.hosts) json_.Text(host.ToString());
    });
    if (secret.form == SecretRule::Form::kHeader) Text("header", secret.header);
    if (secret.form == SecretRule::Form::kQuery) Text("query", secret.parameter);
    if (secret.form == SecretRule::Form::kSigV4) json_.Key("sigv4").Bool(true);
  }

  void Fields(const Setting<uint16_t>& port) { json_.Key("port").Number(port.value); }

  void Fields(const EnvRule& rule) {
    Text("name", rule.name);
    if (rule.value) Text("value", *rule.value);
  }

  void Fields(const PythonRule& rule) {
    Text("action", rule.allow ? "allow" : "deny");
    Text("kind", PythonKindName(rule.kind));
    Text("name", rule.name);
  }

  void Fields(const Minimum& minimum) {
    Text("component", ComponentName(minimum.component));
    Text("version", minimum.version);
  }

  void Fields(const Waiver& waiver) {
    Text("lint", waiver.lint);
    Text("reason", waiver.reason);
  }

  void Fields(const Ceiling& ceiling) { Text("name", ceiling.policy->name); }

  void Fields(const AlertRule& alert) {
    Text("name", alert.name);
    std::vector<std::string> subjects = alert.kinds;
    for (const Anomaly anomaly : alert.anomalies) subjects.emplace_back(AnomalyName(anomaly));
    Texts("on", subjects);
    Texts("verdicts", alert.verdicts);
    Texts("matching", alert.matching);
    if (alert.rate) {
      json_.Key("rate").Object([&] {
        json_.Key("count").Number(alert.rate->count);
        json_.Key("window_ms").Number(alert.rate->window.count());
      });
    }
    Texts("to", alert.sinks);
    Flag("stop", alert.stop);
  }

  void Fields(const Setting<std::string>& sink) { Text("to", sink.value); }

  JsonStream json_;
};

}  // namespace

std::string PolicyJson(const Policy& policy) {
  std::string text;
  Writer(text).Write(policy);
  text += '\n';
  return text;
}

}  // namespace cordon
