// Tests how the host handles a guest that may send anything.
#include <fcntl.h>
#include <sys/socket.h>

#include <filesystem>

#include "runtime-enforcer/confined/porter/file_server.h"
#include "runtime-enforcer/os/fuse_message.h"
#include "runtime-enforcer/protocols/microvm/fuse_relay.h"
#include "runtime-enforcer/protocols/microvm/stream_set.h"
#include "runtime-enforcer/testing/messages.h"
#include "support/files.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::enforcer::vm {
namespace {

namespace fs = std::filesystem;
using audit::EventKind;
using audit::OutcomeKind;
using testing::ErrorText;
using testing::Must;

bool IsRefused(const Packet& packet) { return testing::IsGarbled<PacketChannel>(packet); }

template <typename T>
T Passed(const T& message) {
  return testing::Vetted<PacketChannel>(message);
}

TEST_CASE("a guest cannot speak for the host") {
  CHECK(Passed(Reported{{.kind = EventKind::kSyscall}}).event.basis == audit::Basis::kGuest);
  for (const EventKind kind : {EventKind::kLifecycle, EventKind::kConnect, EventKind::kHttp,
                               EventKind::kApproval, EventKind::kAlert, EventKind(99)}) {
    CHECK(IsRefused(Reported{{.kind = kind}}));
  }
  const auto with = [](std::vector<audit::Detail> details) {
    return Reported{{.kind = EventKind::kSyscall, .details = std::move(details)}};
  };
  const std::string text = "enforced";
  CHECK_FALSE(IsRefused(with({{"errno", text}})));
  CHECK(IsRefused(with({{"basis", text}})));
  CHECK(IsRefused(with({{"errno", true}})));
  CHECK(IsRefused(with({{"errno", text}, {"errno", text}})));
  CHECK(IsRefused(Reported{{.kind = EventKind::kFile, .count = UINT64_MAX}}));
  CHECK(IsRefused(Asked{1, {.kind = EventKind::kFile}}));
  for (const audit::Outcome& outcome :
       std::vector<audit::Outcome>{{OutcomeKind::kStopped},
                                   {OutcomeKind::kAlert},
                                   {OutcomeKind::kOutputLimit},
                                   {OutcomeKind::kExited, 256},
                                   {OutcomeKind::kSignaled, 1, -1}}) {
    CHECK(IsRefused(Ended{outcome}));
  }
  CHECK(Passed(Ended{.summary = "a\\n\x1b[2J\r\n"}).summary == "a\\n\\x1b[2J\\x0d\n");
  CHECK(IsRefused(Ready{{{"/bin/sh", "no digest"}}}));
  CHECK(IsRefused(Data{Stream(5)}));
  CHECK_FALSE(IsRefused(SuspectAccess{"/etc/passwd"}));
  for (const char* const path : {"", "etc", "/etc/", "//etc", "/etc/../x", "/."})
    CHECK(IsRefused(SuspectAccess{path}));
}

TEST_CASE("a guest that ignores a stream's window or direction is cut off") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_NONBLOCK) == 0);
  EventLoop loop;
  StreamSet streams(loop, [](const Packet&) { return llvm::Error::success(); });
  streams.AddSource(Stream::kInput, UniqueFd(ends[0]));
  streams.AddSink(Stream::kOutput, UniqueFd(ends[1]));
  for (const Packet& packet :
       std::vector<Packet>{Data{Stream::kInput, "x"}, Data{Stream::kScreen, "x"},
                           Room{Stream::kOutput, 1}, Room{Stream::kInput, 1}}) {
    CHECK_FALSE(ErrorText(streams.Take(packet)).empty());
  }
  int taken = 0;
  while (taken < 100 &&
         ErrorText(streams.Take(Data{Stream::kOutput, std::string(65536, 'x')})).empty())
    ++taken;
  CHECK((taken >= 4 && taken < 100));
}

// Speaks to the server as a kernel would.
class Client {
 public:
  explicit Client(FileService service = {}) {
    scratch.Write("root/folder/file", "hello");
    scratch.Write("outside/secret", "made up");
    server_ =
        MakeFileServer(UniqueFd(::open((scratch / "root").c_str(), O_PATH)), std::move(service));
  }

  // Returns the errno. The reply's body is then `body`.
  template <typename... Parts>
  int Call(uint32_t opcode, uint64_t node, const Parts&... parts) {
    const std::string request =
        FuseReply::Of(fuse_in_header{.opcode = opcode, .nodeid = node}).body +
        (Bytes(parts) + ... + "");
    body = server_->Answer(request);
    if (body.empty()) return 0;
    const int error = -As<fuse_out_header>().error;
    body.erase(0, sizeof(fuse_out_header));
    return error;
  }
  template <typename T>
  T As(size_t offset = 0) const {
    T value;
    REQUIRE(body.size() >= offset + sizeof value);
    std::memcpy(&value, &body[offset], sizeof value);
    return value;
  }
  uint64_t Find(uint64_t folder, const char* name) {
    REQUIRE(Call(FUSE_LOOKUP, folder, name) == 0);
    return As<fuse_entry_out>().nodeid;
  }
  uint64_t Open(uint64_t node, uint32_t flags) {
    REQUIRE(Call(FUSE_OPEN, node, fuse_open_in{flags}) == 0);
    return As<fuse_open_out>().fh;
  }
  int Write(uint64_t handle, uint64_t offset, const std::string& bytes) {
    return Call(FUSE_WRITE, 0, fuse_write_in{handle, offset, static_cast<uint32_t>(bytes.size())},
                bytes);
  }

  testing::Scratch scratch;
  std::string body;

 private:
  static std::string Bytes(const char* name) { return std::string(name) + '\0'; }
  static std::string Bytes(const std::string& bytes) { return bytes; }
  template <typename T>
    requires std::is_class_v<T>
  static std::string Bytes(const T& part) {
    return FuseReply::Of(part).body;
  }

  std::unique_ptr<FileServer> server_;
};

TEST_CASE("no name, link or special file leads a guest out of what is served") {
  Client client;
  for (const char* const name : {"..", ".", "", "../outside", "folder/file"})
    CHECK(client.Call(FUSE_LOOKUP, 1, name) == EINVAL);
  // The name has no terminator.
  CHECK(client.Call(FUSE_LOOKUP, 1, std::string("folder")) == EINVAL);
  CHECK(client.Call(FUSE_LOOKUP, 77, "file") == ESTALE);

  REQUIRE(client.Call(FUSE_SYMLINK, 1, "link", "../outside") == 0);
  const uint64_t link = client.As<fuse_entry_out>().nodeid;
  CHECK(client.Call(FUSE_LOOKUP, link, "secret") == ELOOP);
  CHECK(client.Call(FUSE_OPENDIR, link, fuse_open_in{}) == EACCES);
  CHECK(client.Call(FUSE_SETATTR, link, fuse_setattr_in{.valid = FATTR_MODE}) == EOPNOTSUPP);
  CHECK(client.Call(FUSE_CREATE, 1, fuse_create_in{O_WRONLY | O_TRUNC}, "link") == EEXIST);

  // A folder that the guest knows becomes a link.
  const uint64_t folder = client.Find(1, "folder");
  fs::remove_all(client.scratch / "root/folder");
  fs::create_symlink("../outside", client.scratch / "root/folder");
  CHECK(client.Call(FUSE_UNLINK, folder, "secret") == ELOOP);

  CHECK(client.Call(FUSE_MKNOD, 1, fuse_mknod_in{S_IFCHR | 0600}, "device") == EPERM);
  REQUIRE(client.Call(FUSE_MKNOD, 1, fuse_mknod_in{S_IFIFO | 0600}, "pipe") == 0);
  CHECK(client.Call(FUSE_OPEN, client.Find(1, "pipe"), fuse_open_in{}) == EACCES);
  CHECK(testing::Read(client.scratch / "outside/secret") == "made up");
}

TEST_CASE("a file is followed through renames, and while it is open through its removal") {
  Client client;
  const uint64_t folder = client.Find(1, "folder");
  const uint64_t file = client.Find(folder, "file");
  REQUIRE(client.Call(FUSE_RENAME, 1, fuse_rename_in{1}, "folder", "moved") == 0);
  const uint64_t handle = client.Open(file, O_RDWR);
  CHECK(client.Write(handle, 5, "!") == 0);
  CHECK(testing::Read(client.scratch / "root/moved/file") == "hello!");
  REQUIRE(client.Call(FUSE_UNLINK, folder, "file") == 0);
  client.scratch.Write("root/moved/file", "another");
  CHECK(client.Find(folder, "file") != file);
  REQUIRE(client.Call(FUSE_GETATTR, file) == 0);
  CHECK(client.As<fuse_attr_out>().attr.size == 6);
  CHECK(client.Call(FUSE_READ, file, fuse_read_in{handle, 1, 100}) == 0);
  CHECK(client.body == "ello!");
  CHECK(client.Call(FUSE_READ, file, fuse_read_in{handle, 0, UINT32_MAX}) == EINVAL);
  CHECK(client.Call(FUSE_WRITE, file, fuse_write_in{handle, 0, 100}, "short") == EINVAL);
  CHECK(client.Call(FUSE_RELEASE, file, fuse_release_in{handle}) == 0);
  CHECK(client.Write(handle, 0, "x") == EBADF);
  CHECK(client.Call(FUSE_GETATTR, file) == ESTALE);
}

TEST_CASE("a request of any kind that is cut short is answered, and changes nothing") {
  Client client;
  const uint64_t file = client.Find(client.Find(1, "folder"), "file");
  for (uint32_t opcode = 0; opcode < 64; ++opcode) {
    for (const uint64_t node : {uint64_t{0}, uint64_t{1}, file, UINT64_MAX})
      client.Call(opcode, node, std::string(3, '\xff'));
  }
  CHECK(testing::Read(client.scratch / "root/folder/file") == "hello");
  CHECK(std::distance(fs::recursive_directory_iterator(client.scratch / "root"), {}) == 2);
}

TEST_CASE("new space counts against the disk limit, also in a hole") {
  int hits = 0;
  Client client({.space = 64 << 10, .on_full = [&] { ++hits; }});
  const uint64_t file = client.Find(client.Find(1, "folder"), "file");
  const uint64_t handle = client.Open(file, O_WRONLY);
  for (int round = 0; round < 10; ++round)
    CHECK(client.Write(handle, 0, std::string(16 << 10, 'x')) == 0);
  REQUIRE(client.Call(FUSE_SETATTR, file, fuse_setattr_in{.valid = FATTR_SIZE, .size = 1 << 30}) ==
          0);
  uint64_t written = 0;
  while (written < 100 && client.Write(handle, (written + 1) << 20, "x") == 0) ++written;
  CHECK((written >= 1 && written <= 13));
  CHECK(client.Call(FUSE_MKDIR, 1, fuse_mkdir_in{0700}, "more") == ENOSPC);
  CHECK(hits == 2);
}

TEST_CASE("file messages are cut by their own lengths, which are bounded") {
  const auto read = [](const std::string& bytes) {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    Must(WriteAll(UniqueFd(ends[1]).get(), bytes, "a pipe"));
    std::string seen;
    const bool whole = ReadFuseMessages(UniqueFd(ends[0]).get(), [&](std::string_view message) {
      seen += std::to_string(message.size()) + " ";
      return true;
    });
    return seen + (whole ? "end" : "broken");
  };
  CHECK(read(FuseReply{0, "abc"}.Encode(1) + FuseReply().Encode(2)) == "19 16 end");
  CHECK(read(std::string(16, '\0')) == "broken");
  CHECK(read(std::string(16, '\xff')) == "broken");
}

}  // namespace
}  // namespace cordon::enforcer::vm
