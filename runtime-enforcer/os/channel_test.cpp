#include "runtime-enforcer/os/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <thread>

#include "support/files.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using Note = std::variant<int, std::string>;

bool IsNotNegative(Note& note) { return note.index() == 1 || std::get<int>(note) >= 0; }

using NoteChannel = Channel<Note, Note, IsNotNegative>;

constexpr std::chrono::seconds kPatience{60};

struct Ends {
  explicit Ends(size_t max_bytes, Carrier carrier = Carrier::kSocket,
                SocketPair pair = MakeSocketPair())
      : near(std::move(pair.near), max_bytes, carrier),
        far(std::move(pair.far), max_bytes, carrier) {}

  NoteChannel near;
  NoteChannel far;
};

TEST_CASE("a channel carries a message that is larger than the socket's buffer, in order") {
  Ends ends(8 << 20, GENERATE(Carrier::kSocket, Carrier::kStream));
  const Note large = std::string(3 << 20, 'x');
  const std::jthread sender([&] {
    ends.near.Queue(large);
    ends.near.Send(7, kPatience);
  });
  CHECK((ends.far.Await(kPatience) == large));
  CHECK((ends.far.Await(kPatience) == Note(7)));
}

TEST_CASE("a channel gives a message only once its last byte has come") {
  Ends ends(64);
  for (const char byte : Pack(Pack(Note("abc")))) {
    CHECK_FALSE(ends.far.Next());
    testing::Must(WriteAll(ends.near.fd(), {&byte, 1}, "the socket"));
    CHECK(ends.far.Fill());
  }
  CHECK((ends.far.Next() == Note("abc")));
  CHECK((!ends.far.Fill() && !ends.far.broken()));
}

TEST_CASE("a channel carries descriptors, which close when a program is executed") {
  Ends ends(64);
  const SocketPair passed = MakeSocketPair();
  REQUIRE(ends.near.SendWith(1, std::array{passed.far.get()}));
  CHECK((ends.far.Await(kPatience) == Note(1)));
  const std::vector<UniqueFd> descriptors = ends.far.TakeDescriptors();
  REQUIRE(descriptors.size() == 1);
  CHECK(::fcntl(descriptors[0].get(), F_GETFD) == FD_CLOEXEC);
  testing::Must(WriteAll(descriptors[0].get(), "!", "the socket"));
  char byte = 0;
  CHECK((::read(passed.near.get(), &byte, 1) == 1 && byte == '!'));
}

TEST_CASE("nothing is read after a message that is too long, unknown, padded or out of range") {
  const std::string bad = GENERATE(Pack(65), Pack(Pack(uint8_t{2})), Pack(Pack(Note(1), true)),
                                   Pack(Pack(Note(-1))), Pack(0));
  const std::string good = Pack(Pack(Note(1)));
  Ends ends(64);
  testing::Must(WriteAll(ends.near.fd(), good + bad + good, "the socket"));
  CHECK((ends.far.Await(kPatience) == Note(1)));
  CHECK_FALSE(ends.far.Await(kPatience));
  CHECK_FALSE(ends.far.Next());
  CHECK((ends.far.garbled() && !ends.far.closed()));
}

TEST_CASE("a peer's last message can be read after sending to it has failed") {
  Ends ends(64);
  ends.far.Send("bye");
  ::shutdown(ends.far.fd(), SHUT_RDWR);
  CHECK_FALSE(ends.near.Send(1));
  CHECK(ends.near.queued() == 0);
  CHECK((ends.near.Await(kPatience) == Note("bye")));
  CHECK_FALSE(ends.near.Await(kPatience));
  CHECK((ends.near.closed() && !ends.near.garbled()));
}

}  // namespace
}  // namespace cordon::enforcer
