#include "runtime-enforcer/protocols/microvm/protocol.h"

#include <algorithm>
#include <array>

#include <climits>
#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::enforcer::vm {
namespace {

using audit::EventKind;
using audit::OutcomeKind;

constexpr size_t kMaxNameBytes = 4 * PATH_MAX;
constexpr size_t kMaxShownBytes = 256 << 10;

// In the order of Detail::value's alternatives.
enum class Type : size_t { kFlag, kNumber, kText, kList };
struct KnownDetail {
  EventKind kind;
  std::string_view name;
  Type type;
};

// Only these details are accepted. Another name could imitate one of the journal's own fields, such
// as `basis`.
constexpr auto kDetails = std::to_array<KnownDetail>({
    {EventKind::kExec, "argv", Type::kList},
    {EventKind::kExec, "argv_cut", Type::kFlag},
    {EventKind::kExec, "cwd", Type::kText},
    {EventKind::kExec, "parent", Type::kNumber},
    {EventKind::kSyscall, "action", Type::kText},
    {EventKind::kSyscall, "args", Type::kList},
    {EventKind::kSyscall, "audit_arch", Type::kText},
    {EventKind::kSyscall, "errno", Type::kText},
    {EventKind::kSyscall, "fix", Type::kText},
    {EventKind::kSyscall, "reason", Type::kText},
    {EventKind::kFile, "access", Type::kText},
    {EventKind::kFile, "change", Type::kText},
    {EventKind::kFile, "needed_by", Type::kText},
    {EventKind::kFile, "reason", Type::kText},
    {EventKind::kFile, "syscall", Type::kText},
    {EventKind::kFile, "unseen", Type::kFlag},
    {EventKind::kResource, "cpu_us", Type::kNumber},
    {EventKind::kResource, "limit", Type::kNumber},
    {EventKind::kResource, "memory_bytes", Type::kNumber},
    {EventKind::kResource, "peak_memory_bytes", Type::kNumber},
    {EventKind::kResource, "peak_pids", Type::kNumber},
    {EventKind::kResource, "pids", Type::kNumber},
    {EventKind::kResource, "read_bytes", Type::kNumber},
    {EventKind::kResource, "resident_bytes", Type::kNumber},
    {EventKind::kResource, "swap_bytes", Type::kNumber},
    {EventKind::kResource, "throttled_us", Type::kNumber},
    {EventKind::kResource, "written_bytes", Type::kNumber},
});

bool IsKnown(EventKind kind, const audit::Detail& detail) {
  // Fold's mark, which is never journalled.
  if (const auto* const text = std::get_if<std::string>(&detail.value); detail.name == "foretold")
    return text != nullptr && text->empty();
  return std::ranges::any_of(kDetails, [&](const KnownDetail& known) {
    return known.kind == kind && known.name == detail.name &&
           static_cast<size_t>(known.type) == detail.value.index();
  });
}

bool AreNames(std::initializer_list<std::string_view> names) {
  return std::ranges::all_of(names, [](auto name) { return name.size() <= kMaxNameBytes; });
}

bool Admit(audit::Event& event) {
  constexpr uint64_t kMaxCount = uint64_t{1} << 32;  // So that no sum of counts overflows.
  event.basis = audit::Basis::kGuest;
  const auto& details = event.details;
  return std::ranges::count(kDetails, event.kind, &KnownDetail::kind) > 0 &&
         event.count <= kMaxCount && AreNames({event.target, event.program, event.rule}) &&
         details.size() <= kDetails.size() &&
         std::ranges::all_of(details, [&](const audit::Detail& detail) {
           return IsKnown(event.kind, detail) &&
                  std::ranges::count(details, detail.name, &audit::Detail::name) == 1;
         });
}

// An uncompromised guest has already escaped its text, so backslashes are left alone.
bool AdmitShown(std::string& text) {
  std::string shown;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of("\\\n", at), text.size());
    shown += Printable(std::string_view(text).substr(at, end - at));
    if (end < text.size()) shown += text[end];
    at = end + 1;
  }
  text = std::move(shown);
  return text.size() <= kMaxShownBytes;
}

bool IsNormalPath(llvm::StringRef path) {
  if (path == "/") return true;
  if (!path.consume_front("/") || path.contains('\0') || EndsWith(path, "/")) return false;
  return llvm::none_of(llvm::split(path, '/'), [](llvm::StringRef name) {
    return name.empty() || name == "." || name == "..";
  });
}

bool Admit(Ready& ready) {
  if (!ready.executable) return true;
  const auto& [path, digest] = *ready.executable;
  const bool is_digest =
      digest.size() == 64 && digest.find_first_not_of("0123456789abcdef") == std::string::npos;
  return AreNames({path}) && (digest.empty() || is_digest);
}

bool Admit(Reported& reported) { return Admit(reported.event); }

bool Admit(Asked& asked) { return asked.call.kind == EventKind::kSyscall && Admit(asked.call); }

bool Admit(SuspectAccess& suspect) {
  return IsNormalPath(suspect.path) &&
         AreNames({suspect.path, suspect.written, suspect.syscall, suspect.program,
                   suspect.needed_by, suspect.endpoint});
}

// Only the host can say that an operator, an alert or the output limit ended the run.
bool Admit(Ended& ended) {
  audit::Outcome& outcome = ended.outcome;
  const int signal = outcome.signal.value_or(1);
  const audit::ResourceUse& use = ended.resources;
  const uint64_t figures = use.user_cpu_us | use.system_cpu_us | use.max_rss_bytes |
                           use.peak_memory_bytes.value_or(0) | use.peak_pids.value_or(0) |
                           use.read_bytes.value_or(0) | use.written_bytes.value_or(0);
  return outcome.kind <= OutcomeKind::kFileSizeLimit && outcome.kind != OutcomeKind::kOutputLimit &&
         outcome.status >= 0 && outcome.status <= UINT8_MAX && signal >= 1 && signal <= 64 &&
         figures < (uint64_t{1} << 53) && AdmitShown(outcome.message) && AdmitShown(ended.summary);
}

bool Admit(SocketAnswer& answer) { return AreNames({answer.program}); }

bool Admit(FilesSent& sent) { return AdmitShown(sent.failure); }

bool Admit(Failed& failed) { return AdmitShown(failed.message); }

template <typename T>
bool Admit(T& /*message*/) {
  return true;
}

}  // namespace

bool Vet(Packet& packet) {
  return std::visit([](auto& message) { return Admit(message); }, packet);
}

}  // namespace cordon::enforcer::vm
