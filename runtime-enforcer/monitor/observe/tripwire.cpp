#include "runtime-enforcer/monitor/observe/tripwire.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/monitor/observe/tripwire_files.h"
#include "runtime-enforcer/os/busy_wait.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/tripwire_mounts.h"
#include "support/files.h"

namespace cordon::enforcer {

namespace {

// Init waits for each answer, and waking this thread would take longer than answering.
void AwaitBusily(int device, BusyWait& busy) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  pollfd wanted{device, POLLIN};
  while (::poll(&wanted, 1, 0) == 0 && std::chrono::steady_clock::now() < end && busy.Pause()) {
  }
}

}  // namespace

struct Tripwire::Shared {
  static constexpr size_t kMostWaiting = 1000;

  void Serve();
  void Report(pid_t thread, std::string path);

  const TripwireFiles files;
  const std::vector<SyscallRule> stopped;
  // Both threads' tables have these under the same numbers. Each closes its own.
  int socket = -1;
  int bell = -1;
  std::atomic<bool> armed = false;
  std::atomic<bool> has_trips = false;
  std::mutex mutex;
  std::deque<Trip> trips;
  std::map<std::string, size_t> places;  // Of each of `trips`, by its key.
};

void Tripwire::Shared::Serve() {
  const auto [low, high] = std::minmax(socket, bell);
  if (::close_range(high + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0) {
    ::close_range(STDIN_FILENO, STDOUT_FILENO, 0);
    ::close_range(STDERR_FILENO + 1, low - 1, 0);
    ::close_range(low + 1, high - 1, 0);
  }
  const std::optional<Received> device = Receive(socket);
  const std::optional<Received> pids = Receive(socket);
  if (!device || !pids) return;

  std::array<char, 2 * FUSE_MIN_READ_BUFFER> buffer;
  BusyWait busy;
  while (true) {
    if (!armed) AwaitBusily(device->fd.get(), busy);
    const ssize_t size = ::read(device->fd.get(), buffer.data(), buffer.size());
    if (size < 0 && errno != EINTR && errno != ENOENT) return;
    if (size < 0) continue;
    FuseRequest request({buffer.data(), static_cast<size_t>(size)});
    const std::optional<FuseReply> reply = files.Answer(request, [&](std::string path) {
      // Init is process 1, and a process outside the sandbox has no id there.
      const auto thread = static_cast<pid_t>(request.header().pid);
      if (armed && thread > 1) Report(HostIdOf(pids->fd.get(), thread), std::move(path));
    });
    // It fails only if the request has been withdrawn.
    if (reply)
      llvm::consumeError(WriteAll(device->fd.get(), reply->Encode(request.header().unique), ""));
  }
}

void Tripwire::Shared::Report(pid_t thread, std::string path) {
  std::optional<Trip> trip = Trip::Capture(thread, std::move(path), stopped);
  if (!trip) return;
  const std::scoped_lock lock(mutex);
  if (trips.size() >= kMostWaiting && !places.contains(trip->Key())) trip->Shorten();
  if (const auto [place, is_new] = places.try_emplace(trip->Key(), trips.size()); is_new) {
    trips.push_back(std::move(*trip));
  } else {
    trips[place->second].Repeat();
  }
  if (!has_trips.exchange(true)) ::eventfd_write(bell, 1);
}

bool Tripwire::Fits(const std::vector<MountStep>& steps) {
  if (steps.front().kind != MountStep::Kind::kSkeleton || ::access(kFuseDevice, R_OK | W_OK) != 0)
    return false;
  // The trial takes a millisecond, and its result holds until the next boot or in this container.
  const CacheEntry entry("tripwire",
                         ToOptional(ReadFile("/proc/sys/kernel/random/boot_id", 64)).value_or("") +
                             FileIdentity("/") + FileIdentity(kFuseDevice));
  if (const std::optional<std::string> known = entry.Read()) return *known == "yes";
  const bool works = !llvm::errorToBool(TryTripwire());
  entry.Write(works ? "yes" : "no");
  return works;
}

llvm::Expected<std::unique_ptr<Tripwire>> Tripwire::Plan(LaunchSpec& launch,
                                                         const std::string& home,
                                                         std::vector<SyscallRule> stopped) {
  auto tripwire = std::make_unique<Tripwire>();
  tripwire->sockets_ = MakeSocketPair();
  tripwire->bell_.Reset(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!tripwire->sockets_.near || !tripwire->bell_) return SysError("create", "the tripwire");
  launch.tripwire.socket = tripwire->sockets_.far.get();
  tripwire->shared_.reset(new Shared{TripwireFiles(launch, home), std::move(stopped),
                                     tripwire->sockets_.near.get(), tripwire->bell_.get()});
  CORDON_TRY(tripwire->Start());
  return tripwire;
}

llvm::Error Tripwire::Start() {
  const auto serve = [](void* argument) -> void* {
    const std::unique_ptr<std::shared_ptr<Shared>> shared(
        static_cast<std::shared_ptr<Shared>*>(argument));
    (*shared)->Serve();
    return nullptr;
  };
  auto argument = std::make_unique<std::shared_ptr<Shared>>(shared_);
  pthread_t thread{};
  if (const int error = ::pthread_create(&thread, nullptr, serve, argument.get()))
    return SysError("start", "the tripwire's thread", error);
  std::ignore = argument.release();
  ::pthread_detach(thread);
  return llvm::Error::success();
}

void Tripwire::Arm() { shared_->armed = true; }

bool Tripwire::has_trips() const { return shared_->has_trips; }

std::deque<Trip> Tripwire::Take() {
  const std::scoped_lock lock(shared_->mutex);
  eventfd_t rings = 0;
  ::eventfd_read(bell_.get(), &rings);
  shared_->has_trips = false;
  shared_->places.clear();
  return std::exchange(shared_->trips, {});
}

}  // namespace cordon::enforcer
