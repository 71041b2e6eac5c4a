#include "audit/store/record.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/store/layout.h"
#include "support/accounts.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr std::string_view kStatementType = "https://in-toto.io/Statement/v1";
constexpr std::string_view kPredicateType = "urn:cordon:execution-record:v1";
constexpr size_t kMaxListedChangeBytes = 65536;

void WriteUserAndHost(JsonWriter& json) {
  json.BeginObject("user").Number("uid", ::getuid()).Number("gid", ::getgid());
  json.StringUnlessEmpty("name", LocalAccount(::getuid()).value_or(Account()).name).EndObject();
  utsname host;
  CORDON_CHECK(::uname(&host) == 0, "uname succeeds");
  json.BeginObject("host").String("name", host.nodename).String("kernel", host.release);
  json.String("arch", host.machine).EndObject();
  // What a relative path and `~` meant in the policy.
  std::error_code ignored;
  const char* const home = std::getenv("HOME");
  json.BeginObject("places").StringUnlessEmpty("cwd",
                                               std::filesystem::current_path(ignored).native());
  json.StringUnlessEmpty("home", home == nullptr ? "" : home).EndObject();
}

void WriteCounts(JsonWriter& json, const EventCounts& counts) {
  json.BeginObject("counts").BeginObject("verdicts");
  for (size_t i = 0; i < kVerdictNames.size(); ++i) {
    json.Number(kVerdictNames[i], counts.verdicts[i]);
  }
  json.EndObject().BeginObject("kinds");
  for (size_t i = 0; i < kKindNames.size(); ++i) {
    if (counts.kinds[i] > 0 && static_cast<EventKind>(i) != EventKind::kLifecycle) {
      json.Number(kKindNames[i], counts.kinds[i]);
    }
  }
  json.EndObject().EndObject();
}

void WritePolicy(JsonWriter& json, const std::string& name, const std::string& digest,
                 const std::optional<BundleFacts>& bundle) {
  json.BeginObject("policy").String("name", name).String("digest", digest).EndObject();
  if (!bundle) return;
  json.BeginObject("bundle").String("digest", bundle->digest);
  json.StringUnlessEmpty("signer", bundle->signer).StringUnlessEmpty("commit", bundle->commit);
  json.StringUnlessEmpty("expires", bundle->expires).EndObject();
}

void WriteResources(JsonWriter& json, const ResourceUse& use) {
  json.BeginObject("resources").Number("user_cpu_us", use.user_cpu_us);
  json.Number("system_cpu_us", use.system_cpu_us).Number("max_rss_bytes", use.max_rss_bytes);
  if (use.peak_memory_bytes) json.Number("peak_memory_bytes", *use.peak_memory_bytes);
  if (use.peak_pids) json.Number("peak_pids", *use.peak_pids);
  if (use.read_bytes) json.Number("read_bytes", *use.read_bytes);
  if (use.written_bytes) json.Number("written_bytes", *use.written_bytes);
  json.EndObject();
}

void WriteChanges(JsonWriter& json, const std::vector<ChangeFacts>& changes) {
  const std::string lines = FormatChanges(changes);
  std::string listed = lines.substr(0, kMaxListedChangeBytes);
  listed.resize(listed.empty() ? 0 : std::max<size_t>(listed.rfind('\n') + 1, 1) - 1);
  std::ranges::replace(listed, '\n', ',');
  json.BeginObject("changes").Number("count", changes.size()).String("digest", Sha256Hex(lines));
  json.Raw("first", "[" + listed + "]").EndObject();
}

}  // namespace

std::string_view Name(OutcomeKind kind) {
  switch (kind) {
    case OutcomeKind::kExited:
      return "exited";
    case OutcomeKind::kSignaled:
      return "signaled";
    case OutcomeKind::kPolicyKill:
      return "policy-kill";
    case OutcomeKind::kTimeLimit:
      return "time-limit";
    case OutcomeKind::kNotStarted:
      return "not-started";
    case OutcomeKind::kOutOfMemory:
      return "out-of-memory";
    case OutcomeKind::kOutputLimit:
      return "output-limit";
    case OutcomeKind::kFileSizeLimit:
      return "file-size-limit";
    case OutcomeKind::kStopped:
      return "stopped";
    case OutcomeKind::kAlert:
      return "alert";
    case OutcomeKind::kError:
      break;
  }
  return "error";
}

std::string FormatChanges(const std::vector<ChangeFacts>& changes) {
  std::string lines;
  for (const ChangeFacts& change : changes) {
    std::string line;
    JsonWriter json(line);
    json.BeginObject().String("mount", change.mount).String("path", change.path);
    json.String("change", change.change).StringUnlessEmpty("digest", change.digest).EndObject();
    lines.append(line) += '\n';
  }
  return lines;
}

std::string ReloadFacts(const PolicyReload& reload, const std::string& policy_digest) {
  std::string members;
  JsonWriter json(members);
  WritePolicy(json, reload.policy_name, policy_digest, reload.bundle);
  return members;
}

std::string StartFacts(const RunStart& start, const std::string& policy_digest) {
  std::string members;
  JsonWriter json(members);
  json.String("cordon", CORDON_VERSION);
  WritePolicy(json, start.policy_name, policy_digest, start.bundle);
  json.BeginObject("plan").String("digest", start.plan_digest).EndObject();
  if (!start.root_image_digest.empty()) {
    json.BeginObject("root_image").String("digest", start.root_image_digest).EndObject();
  }
  if (const std::optional<SnapshotFacts>& from = start.snapshot) {
    json.BeginObject("snapshot").String("id", from->id).StringUnlessEmpty("name", from->name);
    json.String("digest", from->digest).String("run", from->run).EndObject();
  }
  if (!start.host_config_digest.empty()) {
    json.BeginObject("host_config").String("digest", start.host_config_digest).EndObject();
  }
  json.Strings("command", start.command).String("workdir", start.workdir);
  json.String("isolation", start.isolation).Strings("accepted_missing", start.accepted_missing);
  json.Strings("observed", start.observed).StringMap("mechanisms", start.mechanisms);
  json.StringMap("labels", start.labels);
  WriteUserAndHost(json);
  json.BeginArray("mounts");
  for (const MountFacts& mount : start.mounts) {
    json.BeginObject().String("kind", mount.kind).StringUnlessEmpty("source", mount.source);
    json.String("target", mount.target).StringUnlessEmpty("rule", mount.rule);
    if (mount.noexec) json.Bool("noexec", true);
    json.EndObject();
  }
  json.EndArray();
  return members;
}

std::string CallFacts(const CallStart& call) {
  std::string members;
  JsonWriter json(members);
  json.Strings("command", call.command).StringMap("labels", call.labels);
  if (call.time_limit_ms) json.Number("time_limit_ms", *call.time_limit_ms);
  json.StringUnlessEmpty("cwd", call.folder);
  if (!call.variables.empty()) json.Strings("env", call.variables);
  if (call.command_is_cut) json.Bool("command_cut", true);
  if (call.has_terminal) json.Bool("tty", true);
  if (call.in_background) json.Bool("background", true);
  if (call.is_builtin) json.Bool("builtin", true);
  return members;
}

std::string OutcomeFacts(const Outcome& outcome) {
  std::string members;
  JsonWriter json(members);
  json.BeginObject("outcome").String("kind", Name(outcome.kind)).Number("status", outcome.status);
  if (outcome.signal) json.Number("signal", *outcome.signal);
  json.StringUnlessEmpty("message", outcome.message).EndObject();
  return members;
}

std::string EndFacts(const RunEnd& end, const EventCounts& counts) {
  std::string members;
  JsonWriter json(members);
  json.Members(OutcomeFacts(end.outcome));
  WriteResources(json, end.resources);
  if (end.executable) {
    json.BeginObject("executable").String("path", end.executable->path);
    json.StringUnlessEmpty("digest", end.executable->digest).EndObject();
  }
  if (end.git) {
    json.BeginObject("policy_git").String("commit", end.git->commit);
    json.Bool("modified", end.git->modified).EndObject();
  }
  if (end.changes) WriteChanges(json, *end.changes);
  WriteCounts(json, counts);
  return members;
}

std::string FormatStatement(const RecordParts& parts, const JournalWriter& journal) {
  std::string statement;
  JsonWriter json(statement);
  json.BeginObject().String("_type", kStatementType);
  json.BeginArray("subject").BeginObject().String("name", kJournalName);
  json.BeginObject("digest").String("sha256", Hex(journal.FileDigest())).EndObject();
  json.EndObject().EndArray();
  json.String("predicateType", kPredicateType).BeginObject("predicate").String("run", parts.run);
  json.String("started", parts.started).String("finished", parts.finished);
  json.Members(parts.start_facts).Members(parts.end_facts).BeginArray("policies");
  for (const PolicyInForce& policy : parts.policies) {
    json.BeginObject().String("name", policy.name).String("digest", policy.digest);
    json.Number("seq", policy.seq).String("since", policy.since).EndObject();
  }
  json.EndArray();
  json.BeginObject("journal").Number("events", journal.tree().size());
  json.Number("bytes", journal.bytes()).String("root", Hex(journal.tree().Root()));
  json.Number("checkpoints", parts.checkpoints).EndObject();
  json.EndObject().EndObject();
  return statement;
}

llvm::Expected<ExecutionRecord> ParseRecord(const VerifiedStatement& statement) {
  JsonParser parser;
  const JsonObject root = parser.Parse(statement.json());
  if (root.Text("_type") != kStatementType || root.Text("predicateType") != kPredicateType) {
    return MakeError("its type " + Quoted(root.Text("predicateType")) +
                     " is not supported by this version");
  }
  const JsonObject predicate = root.Object("predicate");
  const JsonObject journal = predicate.Object("journal");
  std::vector<std::string> policies;
  for (const JsonObject& policy : predicate.Objects("policies")) {
    policies.push_back(policy.Bytes("digest"));
  }
  return ExecutionRecord{
      .run = predicate.Bytes("run"),
      .finished = predicate.Bytes("finished"),
      .policy_digest = predicate.Object("policy").Bytes("digest"),
      .journal_root = journal.Bytes("root"),
      .journal_events = static_cast<uint64_t>(journal.Number("events").value_or(0)),
      .checkpoints = static_cast<uint64_t>(journal.Number("checkpoints").value_or(0)),
      .policies = std::move(policies),
      .changes_digest = predicate.Object("changes").Bytes("digest")};
}

}  // namespace cordon::audit
