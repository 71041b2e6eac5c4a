#include "runtime-enforcer/protocols/microvm/packet_link.h"

#include <fcntl.h>

namespace cordon::enforcer::vm {

PacketLink::PacketLink(UniqueFd fd, size_t max_message_bytes)
    : Link(PacketChannel(std::move(fd), max_message_bytes, Carrier::kStream), kMaxHostMessageBytes,
           kViolation) {
  ::fcntl(this->fd(), F_SETFL, O_NONBLOCK);
}

// A peer that has gone is noticed by reading, after its last messages.
llvm::Error PacketLink::SendAndWait(const Packet& packet) {
  Send(packet, kForever);
  return llvm::Error::success();
}

llvm::Expected<Packet> PacketLink::AwaitPacket() {
  if (std::optional<Packet> packet = Await(kForever)) return std::move(*packet);
  return MakeError(garbled() ? kViolation
                             : "the channel between the guest and the host has closed");
}

}  // namespace cordon::enforcer::vm
