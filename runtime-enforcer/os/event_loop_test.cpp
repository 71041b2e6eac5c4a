#include "runtime-enforcer/os/event_loop.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <array>
#include <list>

#include "support/child_process.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using namespace std::chrono_literals;
using testing::Must;

UniqueFd Counter(unsigned value) { return UniqueFd(::eventfd(value, EFD_CLOEXEC)); }

// A loop whose callbacks leave a trace.
struct Traced {
  EventLoop::Callback Note(const std::string& mark, const std::function<void()>& then = [] {}) {
    return [this, mark, then] {
      trace += mark;
      then();
      return llvm::Error::success();
    };
  }
  std::string Round(std::optional<std::chrono::milliseconds> limit = 0ms) {
    Must(loop.RunOnce(limit));
    return std::exchange(trace, "");
  }

  EventLoop loop;
  std::string trace;
};

TEST_CASE_METHOD(Traced, "a watch is called in each round while its descriptor is ready") {
  const UniqueFd first = Counter(0);
  const UniqueFd second = Counter(1);
  loop.Watch(second.get(), POLLIN, Note("b"));
  loop.Watch(first.get(), POLLIN, Note("a"));
  loop.Watch(-1, POLLIN, Note("never"));
  CHECK(Round() == "b");
  CHECK(Round() == "b");
  loop.Watch(first.get(), POLLOUT, Note("c"));
  CHECK(Round() == "cb");
  loop.Unwatch(second.get());
  CHECK(Round() == "c");
  CHECK(loop.reported() == POLLOUT);
}

TEST_CASE_METHOD(Traced, "a hang-up is always reported, and a file is always ready") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
  const UniqueFd reader(ends[0]);
  loop.Watch(reader.get(), 0, Note("hung up"));
  CHECK(Round().empty());
  ::close(ends[1]);
  CHECK(Round() == "hung up");
  loop.Unwatch(reader.get());

  const UniqueFd file = Must(MemoryFile());
  const UniqueFd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  loop.Watch(file.get(), POLLIN, Note("f"));
  loop.Watch(null.get(), POLLOUT, Note("n"));
  CHECK(Round(std::nullopt) == "fn");
  loop.Watch(null.get(), 0, Note("n"));
  loop.Unwatch(file.get());
  CHECK(Round().empty());
}

TEST_CASE_METHOD(Traced, "a descriptor does not get the event of a closed one with its number") {
  const UniqueFd first = Counter(1);
  UniqueFd second = Counter(1);
  const UniqueFd copy(
      ::dup(second.get()));  // It keeps the file in epoll unless Unwatch removes it.
  const int number = second.get();
  loop.Watch(number, POLLIN, Note("old"));
  loop.Watch(first.get(), POLLIN, Note("a", [&] {
               loop.Unwatch(first.get());
               loop.Unwatch(number);
               second.Reset();
               second = Counter(0);
               loop.Watch(second.get(), POLLIN, Note("new"));
             }));
  CHECK(Round() == "a");
  REQUIRE(second.get() == number);
  CHECK(Round().empty());
  REQUIRE(::eventfd_write(number, 1) == 0);
  CHECK(Round() == "new");
}

TEST_CASE_METHOD(Traced, "more ready descriptors than fit in a round all get their turn") {
  std::list<UniqueFd> counters;
  std::set<int> called;
  for (int i = 0; i < 500; ++i) {
    const int fd = counters.emplace_back(Counter(1)).get();
    loop.Watch(fd, POLLIN, Note("", [&called, fd] { called.insert(fd); }));
  }
  Round();
  Round();
  CHECK(called.size() == counters.size());
}

TEST_CASE_METHOD(Traced, "timers run in order, once or repeatedly, unless they are cancelled") {
  loop.After(1h, Note("late"));
  EventLoop::Timer cancelled;
  loop.After(1ms, Note("a", [&] { loop.Cancel(cancelled); }));
  cancelled = loop.After(1ms, Note("cancelled"));
  loop.After(2ms, Note("b"));
  std::string seen;
  while (seen.size() < 2) seen += Round(std::nullopt);
  CHECK(seen == "ab");

  loop.Every(1ms, Note("t"));
  for (int round = 0; round < 3; ++round) CHECK(Round(std::nullopt) == "t");
}

TEST_CASE_METHOD(Traced, "a timer that sets itself again does not starve the descriptors") {
  const UniqueFd ready = Counter(1);
  loop.Watch(ready.get(), POLLIN, Note("w"));
  std::function<void()> again = [&] { loop.After(0ms, Note("t", again)); };
  loop.After(-1ms, Note("t", again));
  CHECK(Round() == "wt");
}

TEST_CASE_METHOD(Traced, "a callback's error ends the round, and a watch that failed is an error") {
  const UniqueFd first = Counter(1);
  const UniqueFd second = Counter(1);
  loop.Watch(first.get(), POLLIN, [] { return MakeError("no"); });
  loop.Watch(second.get(), POLLIN, Note("b"));
  CHECK(testing::ErrorText(loop.RunOnce()) == "no");
  CHECK(trace.empty());
  loop.Watch(Counter(0).get() + 100, POLLIN, Note("closed"));
  CHECK_THAT(testing::ErrorText(loop.RunOnce()), testing::Has("Bad file descriptor"));
}

}  // namespace
}  // namespace cordon::enforcer
