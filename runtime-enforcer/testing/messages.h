// Passes messages through a real Channel, for tests and fuzzers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/os/channel.h"
#include "support/error.h"

namespace cordon::testing {

// A frame is a length and that many bytes, which is also how a string is packed.
template <typename T>
std::string Framed(const T& message) {
  return Pack(Pack(message));
}

template <typename End>
struct Delivery {
  std::vector<typename End::Incoming> messages;
  bool garbled = false;
};

// What `End` reads if its peer sends these bytes, at most `piece` of them at a time.
template <typename End>
Delivery<End> Deliver(std::string_view bytes, size_t max_bytes = 1 << 20, size_t piece = 4096) {
  enforcer::SocketPair pair = enforcer::MakeSocketPair();
  End end(std::move(pair.near), max_bytes);
  Delivery<End> delivery;
  while (!bytes.empty() && !end.garbled()) {
    const ssize_t sent = enforcer::SendWithDescriptors(pair.far.get(), bytes.substr(0, piece), {});
    CORDON_CHECK(sent > 0 && end.Fill(), "the socket takes a piece");
    bytes.remove_prefix(sent);
    while (auto message = end.Next()) delivery.messages.push_back(std::move(*message));
  }
  delivery.garbled = end.garbled();
  return delivery;
}

template <typename End>
bool IsGarbled(const typename End::Incoming& message) {
  return Deliver<End>(Framed(message)).garbled;
}

// The message as `End` passes it on.
template <typename End, typename T>
T Vetted(const T& message) {
  return std::get<T>(Deliver<End>(Framed(typename End::Incoming(message))).messages.at(0));
}

}  // namespace cordon::testing
