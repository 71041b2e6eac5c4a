// What a virtual machine's guest sends to the porter, and the porter relays to the monitor.
#include <fcntl.h>

#include "runtime-enforcer/protocols/microvm/stream_set.h"
#include "tools/fuzzers/messages.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer::vm;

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

bool Run(std::string_view bytes, const std::string& /*folder*/) {
  enforcer::EventLoop loop;
  StreamSet streams(loop, [](const Packet& /*packet*/) { return llvm::Error::success(); });
  streams.AddSource(Stream::kInput, UniqueFd(::open("/dev/null", O_RDONLY | O_CLOEXEC)));
  streams.AddSink(Stream::kOutput, UniqueFd(::open("/dev/null", O_WRONLY | O_CLOEXEC)));
  Relay relay = Relay::kOpen;
  Stage stage = Stage::kBooting;
  int starts = 0;
  const auto monitor = [&]<typename T>(const T& /*message*/) {
    starts += std::is_same_v<T, Ready> ? 1 : 0;
    CORDON_CHECK(starts <= 1, "the command starts once");
    return llvm::Error::success();
  };
  const std::vector<Packet> packets = ReadMessages<PacketChannel>(bytes);
  for (const Packet& packet : packets) {
    CheckPromises(packet);
    const auto porter = [&](const auto& /*message*/) -> llvm::Error {
      CORDON_ASSIGN(const bool taken, streams.Take(packet));
      if (taken || IsOneOf<Stopped>(packet)) return llvm::Error::success();
      CORDON_CHECK((!IsOneOf<Failed, DiskFull>(packet)), "a guest cannot speak for the porter");
      return kFromPorter.Dispatch(stage, packet, monitor);
    };
    if (llvm::errorToBool(kFromGuest.Dispatch(relay, packet, porter))) return false;
  }
  return !packets.empty();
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
           Ready{{{"/bin/sh", std::string(64, 'a')}}}, Reported{call}, Reported{use},
           Asked{7, call}, enforcer::SuspectAccess{.path = "/a/b"}, Ended{.summary = "a\\n\n\x1b"},
           Data{Stream::kOutput, "text"}, Room{Stream::kInput, 9}, Failed{"why"}}) {
    seeds.push_back(Conversation<Packet>({Booted{}, packet}));
  }
  return {Run, seeds};
}

}  // namespace cordon::fuzz
