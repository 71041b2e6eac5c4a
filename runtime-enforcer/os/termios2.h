// The terminal requests that take a `struct termios2`. glibc makes them since 2.42, and gVisor
// lacks them before 20260316. The C library does not declare that struct, and the kernel's header
// for it clashes with <termios.h>.
#pragma once

#include <sys/ioctl.h>

#include <array>
#include <cstdint>

namespace cordon::enforcer::gvisor {

struct Termios2 {
  // The older requests' struct has only these fields.
  uint32_t input_flags, output_flags, control_flags, local_flags;
  uint8_t discipline;
  std::array<uint8_t, 19> control_characters;

  uint32_t input_speed, output_speed;
};

struct Termios2Request {
  uint32_t request;
  uint32_t older;  // The older request, which does the same except for the speeds.
};

inline constexpr std::array<Termios2Request, 4> kTermios2Requests = {
    {{_IOR('T', 0x2a, Termios2), TCGETS},
     {_IOW('T', 0x2b, Termios2), TCSETS},
     {_IOW('T', 0x2c, Termios2), TCSETSW},
     {_IOW('T', 0x2d, Termios2), TCSETSF}}};

}  // namespace cordon::enforcer::gvisor
