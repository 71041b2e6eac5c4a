// Writes a plan as numbers and length-prefixed strings, so that no two plans give the same bytes.
// Each struct is taken apart by a structured binding: a new field does not compile until it is
// hashed too.
#include <type_traits>

#include "compiler/targets/lower.h"
#include "support/sha256.h"

namespace cordon {
namespace {

class Encoder {
 public:
  const std::string& bytes() const { return bytes_; }

  void Add(const Plan& plan) {
    const auto& [isolation, spec, filter, skipped, capabilities, mounts, covers, workdir, network,
                 limits, env, user, hostname, root, audit, vm, python, terminal, mcp] = plan;
    AddAll(isolation, spec, filter, skipped, capabilities, mounts, covers, workdir, network, limits,
           env, user, hostname, root, audit, vm, python);
    if (terminal) Add(terminal);  // A plan without the rule keeps its digest.
    if (mcp) AddAll(kExtended, mcp->tools, mcp->origin);
  }

 private:
  // Precedes the longer form of a rule, which only a rule that needs it has. No shorter form starts
  // with it: it is no action, and no length of a name.
  static constexpr uint64_t kExtended = UINT64_MAX;

  void AddAll(const auto&... values) { (Add(values), ...); }

  // LEB128.
  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void Add(T value) {
    auto rest = static_cast<uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes_.push_back(static_cast<char>(rest | 0x80));
    bytes_.push_back(static_cast<char>(rest));
  }

  void Add(std::chrono::milliseconds time) { Add(time.count()); }

  void Add(const std::string& text) {
    Add(text.size());
    bytes_ += text;
  }

  template <typename T>
  void Add(const std::vector<T>& values) {
    Add(values.size());
    for (const T& value : values) Add(value);
  }

  template <typename T>
  void Add(const std::optional<T>& value) {
    Add(value.has_value());
    if (value) Add(*value);
  }

  template <typename T>
  void Add(const Setting<T>& setting) {
    AddAll(setting.value, setting.origin);
  }

  void Add(const std::shared_ptr<const Condition>& condition) {
    Add(condition != nullptr);
    if (condition) Add(*condition);
  }

  void Add(const Origin& origin) {
    const auto& [file, line, column, policy] = origin;
    AddAll(file, line, column, policy);
  }

  void Add(const Verdict& verdict) {
    const auto& [action, error, quiet] = verdict;
    AddAll(action, error, quiet);
  }

  void Add(const Value& value) {
    const auto& [number, names] = value;
    AddAll(number, names);
  }

  void Add(const Operand& operand) {
    const auto& [name, index, width, mask] = operand;
    AddAll(name, index, width, mask);
  }

  void Add(const Condition& condition) {
    const auto& [kind, operand, comparison, values, children] = condition;
    AddAll(kind, operand, comparison, values, children);
  }

  void Add(const SyscallRule& rule) {
    const auto& [syscall, verdict, condition, origin] = rule;
    AddAll(syscall, verdict, condition, origin);
  }

  void Add(const SyscallRules& all) {
    const auto& [fallback, rules] = all;
    AddAll(fallback, rules);
  }

  void Add(const FilterSpec& spec) {
    const auto& [arch, mode, rules, guards] = spec;
    AddAll(arch, mode, rules, guards);
  }

  void Add(const BpfInstruction& instruction) {
    const auto& [code, jt, jf, k] = instruction;
    AddAll(code, jt, jf, k);
  }

  void Add(const Path& path) {
    const auto& [base, rest] = path;
    AddAll(base, rest);
  }

  void Add(const Mount& mount) {
    const auto& [kind, source, target, optional, noexec, size, content, origin] = mount;
    AddAll(kind, source, target, optional, noexec, size, content, origin);
  }

  void Add(const Cover& cover) {
    const auto& [kind, pattern, optional, origin] = cover;
    AddAll(kind, pattern, optional, origin);
  }

  void Add(const Limits& limits) {
    const auto& [memory, cpu, pids, files, time, swap, io, file_size, output] = limits;
    AddAll(memory, cpu, pids, files, time, swap, io, file_size, output);
  }

  void Add(const EnvRule& rule) {
    const auto& [name, value, origin] = rule;
    AddAll(name, value, origin);
  }

  void Add(const PortRange& ports) {
    const auto& [first, last] = ports;
    AddAll(first, last);
  }

  void Add(const HostPattern& pattern) {
    const auto& [kind, host, prefix_length, ports] = pattern;
    AddAll(kind, host, prefix_length, ports);
  }

  void Add(const HttpRule& rule) {
    const auto& [action, method, path, origin, quiet] = rule;
    AddAll(action, method, path, origin, quiet);
  }

  void Add(const OperationRule& rule) {
    const auto& [action, kind, path, name, origin, quiet] = rule;
    AddAll(action, kind, path, name, origin, quiet);
  }

  void Add(const RequestRate& rate) {
    const auto& [count, window_ms] = rate;
    AddAll(count, window_ms);
  }

  void Add(const HostRule& rule) {
    const auto& [action, pattern, allow_private, http, origin, quiet, operations, until_read,
                 upload, rate] = rule;
    if (!operations.empty() || !until_read.empty() || upload || rate) {
      AddAll(kExtended, operations, until_read, upload, rate);
    }
    AddAll(action, pattern, allow_private, http, origin, quiet);
  }

  void Add(const SecretRule& rule) {
    const auto& [name, hosts, header, origin, form, parameter] = rule;
    if (form != SecretRule::Form::kHeader) AddAll(kExtended, form, parameter);
    AddAll(name, hosts, header, origin);
  }

  void Add(const NetworkRules& network) {
    const auto& [hosts, secrets, published, lapses] = network;  // A plan has no lapses.
    AddAll(hosts, secrets, published);
  }

  void Add(const User& user) {
    const auto& [name, uid] = user;
    AddAll(name, uid);
  }

  void Add(const Root& root) {
    const auto& [path, digest] = root;
    AddAll(path, digest);
  }

  void Add(const PinnedFile& file) {
    const auto& [path, digest] = file;
    AddAll(path, digest);
  }

  void Add(const VmSettings& vm) {
    const auto& [kernel, initrd, image, cpus, memory, disk, bandwidth] = vm;
    AddAll(kernel, initrd, image, cpus, memory, disk, bandwidth);
  }

  void Add(const PythonRule& rule) {
    const auto& [kind, name, allow, origin] = rule;
    AddAll(kind, name, allow, origin);
  }

  void Add(const AlertRate& rate) {
    const auto& [count, window] = rate;
    AddAll(count, window);
  }

  void Add(const AlertRule& alert) {
    const auto& [name, kinds, anomalies, verdicts, matching, rate, sinks, stop, origin] = alert;
    AddAll(name, kinds, anomalies, verdicts, matching, rate, sinks, stop, origin);
  }

  void Add(const AuditRules& audit) {
    const auto& [files, alerts, checkpoint_sinks] = audit;
    AddAll(files, alerts, checkpoint_sinks);
  }

  std::string bytes_;
};

}  // namespace

std::string PlanDigest(const Plan& plan) {
  Encoder encoder;
  encoder.Add(plan);
  return Hex(Sha256({"cordon plan 1\n", encoder.bytes()}));
}

}  // namespace cordon
