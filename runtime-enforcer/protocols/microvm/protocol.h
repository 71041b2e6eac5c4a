// All that a guest, the porter and the monitor say to each other. On the wire a message is its
// 32-bit length, a byte for its place in the list below, and its fields in order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "audit/journal/event.h"
#include "audit/store/run_facts.h"
#include "runtime-enforcer/monitor/observe/suspect.h"

namespace cordon::enforcer::vm {

// The guest's ports. The VMM takes its orders on a third.
inline constexpr int kMessagePort = 1;
inline constexpr int kFilePort = 2;
inline constexpr int kOrderPort = 3;

inline constexpr size_t kMaxGuestMessageBytes = 1 << 20;
inline constexpr size_t kMaxHostMessageBytes = 64 << 20;
inline constexpr size_t kMaxFileTransferBytes = 128 << 10;  // Of one read or write.
inline constexpr size_t kMaxFileMessageBytes = kMaxFileTransferBytes + (8 << 10);

enum class Stream : uint8_t { kInput, kOutput, kError, kKeys, kScreen };
inline constexpr size_t kStreamCount = 5;

// From the guest.
struct Booted {};  // It holds nothing of any run yet, so it may be saved.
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

// Between the guest and the porter, either way.
struct Data {
  Stream stream = Stream::kInput;
  std::string bytes;
};
struct NoMoreData {
  Stream stream = Stream::kInput;
};
struct Room {  // So many bytes were delivered, and as many more may be sent.
  Stream stream = Stream::kInput;
  uint32_t bytes = 0;
};
struct NoMoreRoom {
  Stream stream = Stream::kInput;
};

// To the guest.
struct Orders {
  std::string packed;  // A GuestOrder.
};
struct Go {
  int64_t time_ns = 0;  // Since 1970.
};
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

// From the porter itself.
struct DiskFull {};
struct Failed {
  std::string message;
};

using Packet =
    std::variant<Booted, Ready, Reported, Asked, SuspectAccess, Stopped, Ended, Data, NoMoreData,
                 Room, NoMoreRoom, Orders, Go, Answer, Signal, Resize, DiskFull, Failed>;

std::string Encode(const Packet& packet);

struct Decoded {
  std::optional<Packet> packet;  // Empty if more bytes are needed, or if `broken`.
  size_t size = 0;               // How many bytes it took.
  bool broken = false;           // The bytes are no message.
};

// The first message of `bytes`, which may be anything. It is a pure function. In what it returns,
// - each enumerator and exit status is in range, and a suspect's path is absolute and normalised;
// - an event has the basis `guest`, a kind that a guest can know of, and only that kind's details;
// - text that is meant for the user's terminal has no control character but the newline.
Decoded Decode(std::string_view bytes, size_t max_bytes = kMaxGuestMessageBytes);

}  // namespace cordon::enforcer::vm
