#include "audit/index/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace cordon::audit {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

Progress::Progress(std::string label, uint64_t total, Place place)
    : label_(std::move(label)),
      total_(std::max<uint64_t>(total, 1)),
      on_terminal_(::isatty(STDERR_FILENO) == 1 &&
                   (place == kAlone || ::isatty(STDOUT_FILENO) != 1)),
      next_drawing_(Clock::now() + 300ms) {}

Progress::~Progress() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
}

void Progress::Advance(uint64_t amount) {
  const std::scoped_lock lock(mutex_);
  done_ = std::min(done_ + amount, total_);
  if (!on_terminal_ || Clock::now() < next_drawing_) return;
  next_drawing_ = Clock::now() + 100ms;
  drawn_ = true;
  std::fprintf(stderr, "\rcordon: %s: %d%%\x1b[K", label_.c_str(),
               static_cast<int>(done_ * 100 / total_));
}

}  // namespace cordon::audit
