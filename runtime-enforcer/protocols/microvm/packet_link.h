// One end of a connection that carries Packets: a socket, or a guest's port.
#pragma once

#include "runtime-enforcer/protocols/link.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"

namespace cordon::enforcer::vm {

// SIGPIPE must be blocked or ignored.
class PacketLink : public Link<PacketChannel> {
 public:
  // It makes `fd` non-blocking.
  PacketLink(UniqueFd fd, size_t max_message_bytes);

  // Blocks until sent, so use it only for messages to the host. Use Post toward a guest, which may
  // have stopped reading.
  llvm::Error SendAndWait(const Packet& packet);

  llvm::Expected<Packet> AwaitPacket();
};

}  // namespace cordon::enforcer::vm
