// What a guest, the porter and the monitor say to each other. The porter relays between the other
// two, so all three use one list of messages. The monitor trusts neither the guest nor the porter.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "audit/journal/event.h"
#include "audit/store/run_facts.h"
#include "runtime-enforcer/monitor/observe/suspect.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/os/socket_holder.h"
#include "runtime-enforcer/protocols/request_table.h"

namespace cordon::enforcer::vm {

// The guest's ports. The VMM takes its orders on a third.
inline constexpr int kMessagePort = 1;
inline constexpr int kFilePort = 2;
inline constexpr int kOrderPort = 3;

inline constexpr size_t kMaxGuestMessageBytes = 1 << 20;
inline constexpr size_t kMaxHostMessageBytes = 64 << 20;
inline constexpr size_t kMaxFileTransferBytes = 128 << 10;  // The limit for one read or write.
inline constexpr size_t kMaxFileMessageBytes = kMaxFileTransferBytes + (8 << 10);

enum class Stream : uint8_t { kInput, kOutput, kError, kKeys, kScreen };
inline constexpr size_t kStreamCount = 5;

// From the guest.
struct Booted {};  // It knows nothing about any run yet, so it may be saved.
struct Ready {     // The command starts at Go.
  std::optional<audit::ExecutableFacts> executable;
};
struct Reported {
  audit::Event event;
};
struct Asked {
  uint64_t id = 0;
  audit::Event call;
};
struct Stopped {};
struct Ended {
  audit::Outcome outcome;
  audit::ResourceUse resources;
  std::string summary;
  uint64_t input_read = 0;  // How many bytes of standard input the workload took.
};

struct FilesPart {  // Of the archive that answers SendFiles.
  std::string bytes;
};
struct FilesSent {
  std::string failure;  // Empty if the archive is whole.
};

// Between the guest and the porter, either way.
struct Data {
  Stream stream = Stream::kInput;
  std::string bytes;
};
struct NoMoreData {
  Stream stream = Stream::kInput;
};
struct Room {  // This many bytes were delivered, so this many more may be sent.
  Stream stream = Stream::kInput;
  uint32_t bytes = 0;
};
struct NoMoreRoom {
  Stream stream = Stream::kInput;
};

// To the guest.
struct Wake {};  // A guest that was restored from a snapshot answers with Booted.
struct Orders {
  std::string packed;  // A GuestOrder.
};
struct Go {
  int64_t time_ns = 0;        // Since 1970.
  bool defers_clock = false;  // The time limit counts from StartClock.
};
struct StartClock {};
struct Answer {
  uint64_t id = 0;
  bool allow = false;
};
struct Signal {
  int32_t number = 0;
};
struct Resize {
  uint16_t rows = 0;
  uint16_t columns = 0;
};

struct SendFiles {  // The workload stays paused until Resume. See snapshot::GuestFolders.
  bool only_news = false;
};
struct Resume {};

// From the porter itself.
struct DiskFull {};
struct Failed {
  std::string message;
};

using Packet =
    std::variant<Booted, Ready, Reported, Asked, SuspectAccess, Stopped, Ended, Data, NoMoreData,
                 Room, NoMoreRoom, Wake, Orders, Go, Answer, Signal, Resize, DiskFull, Failed,
                 SocketQuestion, SocketAnswer, SendFiles, FilesPart, FilesSent, Resume, StartClock>;

template <typename... T>
bool IsOneOf(const Packet& packet) {
  return (std::holds_alternative<T>(packet) || ...);
}

inline constexpr const char* kViolation =
    "the guest sent what its init never would, so it was ended";

// What the porter accepts from the guest. It handles Stopped and the streams, and relays the rest.
enum class Relay { kOpen, kEnded };

inline constexpr RequestTable kFromGuest{kViolation,
                                         Accept<Booted>({Relay::kOpen}),
                                         Accept<Ready>({Relay::kOpen}),
                                         Accept<Reported>({Relay::kOpen}),
                                         Accept<Asked>({Relay::kOpen}),
                                         Accept<SuspectAccess>({Relay::kOpen}),
                                         Accept<SocketAnswer>({Relay::kOpen}),
                                         Accept<FilesPart>({Relay::kOpen}),
                                         Accept<FilesSent>({Relay::kOpen}),
                                         Accept<Stopped>({Relay::kOpen}),
                                         Accept<Data>({Relay::kOpen}),
                                         Accept<NoMoreData>({Relay::kOpen}),
                                         Accept<Room>({Relay::kOpen}),
                                         Accept<NoMoreRoom>({Relay::kOpen}),
                                         Accept<Ended>({Relay::kOpen}, Relay::kEnded)};

// What the monitor accepts from the porter.
enum class Stage { kBooting, kOrdered, kRunning, kEnded };

inline constexpr RequestTable kFromPorter{
    kViolation,
    Accept<Booted>({Stage::kBooting}, Stage::kOrdered),
    Accept<Ready>({Stage::kOrdered}, Stage::kRunning),
    Accept<Reported>({Stage::kOrdered, Stage::kRunning}),
    Accept<Asked>({Stage::kOrdered, Stage::kRunning}),
    Accept<SuspectAccess>({Stage::kOrdered, Stage::kRunning}),
    Accept<SocketAnswer>({Stage::kOrdered, Stage::kRunning}),
    Accept<FilesPart>({Stage::kRunning}),
    Accept<FilesSent>({Stage::kRunning}),
    Accept<Ended>({Stage::kBooting, Stage::kOrdered, Stage::kRunning}, Stage::kEnded),
    Accept<DiskFull>({Stage::kBooting, Stage::kOrdered, Stage::kRunning, Stage::kEnded}),
    Accept<Failed>({Stage::kBooting, Stage::kOrdered, Stage::kRunning, Stage::kEnded})};

// In a packet that passes this,
// - an exit status is in range, and a suspect's path is absolute and normalised;
// - an event has the basis `guest`, a kind that a guest can know of, and only that kind's details;
// - text that is meant for the user's terminal has no control character but the newline.
bool Vet(Packet& packet);

using PacketChannel = Channel<Packet, Packet, Vet>;

}  // namespace cordon::enforcer::vm
