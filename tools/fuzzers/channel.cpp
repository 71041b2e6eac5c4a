// What a guest sends to the host. Each input is read as it is, and again as the body of a message.
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer::vm;

constexpr size_t kLengthBytes = sizeof(uint32_t);

void CheckShown(const std::string& text) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; };
  CORDON_CHECK(IsUtf8(text) && std::ranges::none_of(text, is_control), "it is safe to show");
}

void CheckEvent(const audit::Event& event) {
  CORDON_CHECK(event.basis == audit::Basis::kGuest, "a guest's word is marked as such");
  CORDON_CHECK(
      event.kind != audit::EventKind::kLifecycle && event.kind != audit::EventKind::kConnect,
      "a guest cannot speak for the monitor or the gateway");
}

void CheckPromises(const Packet& packet) {
  if (const auto* const reported = std::get_if<Reported>(&packet)) CheckEvent(reported->event);
  if (const auto* const asked = std::get_if<Asked>(&packet)) CheckEvent(asked->call);
  if (const auto* const failed = std::get_if<Failed>(&packet)) CheckShown(failed->message);
  if (const auto* const ended = std::get_if<Ended>(&packet)) {
    CheckShown(ended->summary);
    CheckShown(ended->outcome.message);
  }
  if (const auto* const suspect = std::get_if<enforcer::SuspectAccess>(&packet)) {
    CORDON_CHECK(
        suspect->path.starts_with('/') && !llvm::StringRef(suspect->path + "/").contains("/../"),
        "a path is absolute and does not climb");
  }
}

bool Read(std::string_view bytes) {
  const Decoded decoded = Decode(bytes);
  if (!decoded.packet) return false;
  CORDON_CHECK(!decoded.broken && decoded.size <= bytes.size(), "a message lies within its bytes");
  const Decoded early = Decode(bytes.substr(0, decoded.size - 1));
  CORDON_CHECK(!early.packet && !early.broken, "part of a message asks for more");
  CheckPromises(*decoded.packet);
  const std::string written = Encode(*decoded.packet);
  const Decoded again = Decode(written);
  CORDON_CHECK(again.packet && again.size == written.size() && Encode(*again.packet) == written,
               "the monitor reads what the porter passes on");
  return true;
}

bool Run(std::string_view bytes, const std::string& /*folder*/) {
  const auto size = static_cast<uint32_t>(bytes.size());
  const std::string framed =
      std::string(reinterpret_cast<const char*>(&size), kLengthBytes).append(bytes);
  const bool as_it_is = Read(bytes);
  return Read(framed) || as_it_is;
}

}  // namespace

Subject Channel() {
  const audit::Event call{
      .kind = audit::EventKind::kSyscall,
      .verdict = audit::EventVerdict::kDeny,
      .target = "mount",
      .details = {{"errno", std::string("EPERM")}, {"args", std::vector<std::string>{"0", "1"}}}};
  const audit::Event use{.kind = audit::EventKind::kResource, .details = {{"pids", int64_t{2}}}};
  std::vector<std::string> seeds;
  for (const Packet& packet : std::vector<Packet>{
           Booted{}, Ready{{{"/bin/sh", std::string(64, 'a')}}}, Reported{call}, Reported{use},
           Asked{7, call}, enforcer::SuspectAccess{.path = "/a/b"}, Ended{.summary = "a\\n\n\x1b"},
           Data{Stream::kOutput, "text"}, Room{Stream::kInput, 9}, Failed{"why"}}) {
    seeds.push_back(Encode(packet).substr(kLengthBytes));
  }
  return {Run, seeds};
}

}  // namespace cordon::fuzz
