// The host's side against the sandbox's side in a plain child process, and against messages that no
// sound sandbox would send.
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "runtime-enforcer/commands/files/copy_exchanges.h"
#include "runtime-enforcer/inside/call_server/builtin.h"
#include "runtime-enforcer/testing/messages.h"
#include "support/child_process.h"
#include "support/sha256.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon::enforcer::files {
namespace {

namespace fs = std::filesystem;
using testing::Has;
using testing::Scratch;

Result Converse(Exchange& exchange, rlim_t max_file_bytes = RLIM_INFINITY) {
  SocketPair sockets = MakeSocketPair();
  ChildOptions options{.close_others = true};
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) options.descriptors[fd] = sockets.far.get();
  const auto serve = [&] {
    const rlimit limit{max_file_bytes, max_file_bytes};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    ::umask(022);
    return calls::RunBuiltin({"files"});
  };
  ChildProcess child = llvm::cantFail(ChildProcess::Fork(serve, options));
  sockets.far.Reset();
  std::string unsent;
  std::string bytes(1 << 16, '\0');
  while (exchange.state() == Exchange::State::kGoing) {
    if (unsent.empty()) exchange.Produce();
    unsent += std::exchange(exchange.outgoing(), {});
    pollfd wait{sockets.near.get(), static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT)};
    REQUIRE(::poll(&wait, 1, 30'000) == 1);
    unsent.erase(0, std::max<ssize_t>(SendWithDescriptors(wait.fd, unsent, {}), 0));
    if ((wait.revents & (POLLIN | POLLHUP)) == 0) continue;
    const ssize_t size = ::read(wait.fd, bytes.data(), bytes.size());
    REQUIRE(size > 0);
    exchange.Receive(std::string_view(bytes).substr(0, size));
  }
  sockets.near.Reset();
  llvm::cantFail(child.Wait());
  return exchange.result();
}

Result Do(Operation operation, rlim_t max_file_bytes = RLIM_INFINITY) {
  return Converse(*MakeFileExchange(std::move(operation)), max_file_bytes);
}

int ModeOf(const std::string& path) { return static_cast<int>(fs::status(path).permissions()); }
size_t CountIn(const std::string& folder) { return llvm::cantFail(ListFolder(folder)).size(); }

TEST_CASE("a read takes bytes or lines, and refuses what is too large") {
  const Scratch scratch;
  std::string text;
  for (int line = 0; line < 100'000; ++line) text += std::to_string(line) + "\n";
  const std::string path = scratch.Write("f", text);
  CHECK(Do(Read{path}).content == text);
  const Result part = Do(Read{path, 200'000, 300'000});
  CHECK((part.content == text.substr(200'000, 300'000) && part.has_more));
  CHECK_FALSE(Do(Read{path, 5, text.size() - 5}).has_more);
  CHECK(Do(Read{path, kUnlimited}).error == 0);
  CHECK(Do(Read{path, 77'777, 2, true}).content == "77777\n77778\n");
  CHECK_FALSE(Do(Read{path, 99'999, 1, true}).has_more);
  CHECK(Do(Read{.path = path, .max_bytes = 5}).error == EFBIG);
  CHECK(Do(Read{.path = path, .max_bytes = 5, .truncates = true}).content == "0\n1\n2");
  CHECK_THAT(Do(Read{"/proc/self/status"}).content, Has("Umask:"));
  CHECK(Do(Read{.path = "/proc/self/status", .max_bytes = 5}).error == EFBIG);

  REQUIRE(::mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  CHECK_THAT(Do(Read{scratch / "pipe"}).message, Has("not a regular file"));
  CHECK_THAT(Do(Write{scratch / "pipe"}).message, Has("not a regular file"));
  CHECK(Do(Read{scratch.path()}).error == EISDIR);
  CHECK(Do(Read{scratch / "absent"}).message ==
        "cannot read '" + scratch / "absent" + "': No such file or directory");
}

TEST_CASE("a write keeps a file's mode and its links") {
  const Scratch scratch;
  const std::string path = scratch / "a/b/f";
  const std::string bytes = std::string("\0\xff\r\n", 4) + std::string(3 * kDataBytes, '\0');
  CHECK(Do(Write{.path = path, .makes_parents = false}).error == ENOENT);
  const auto exchange = MakeFileExchange(Write{path, bytes});
  CHECK(Converse(*exchange).error == 0);
  CHECK((testing::Read(path) == bytes && ModeOf(path) == 0644));
  CHECK(Pack(exchange->TakeTransfers()) ==
        Pack(std::vector<Transfer>{{true, path, bytes.size(), Sha256Hex(bytes)}}));

  fs::permissions(path, fs::perms(0772));
  fs::create_symlink("a/b/f", scratch / "link");
  CHECK(Do(Write{scratch / "link", "through"}).place == path);
  CHECK((testing::Read(path) == "through" && ModeOf(path) == 0772));
  fs::create_hard_link(path, scratch / "other");
  CHECK(Do(Write{.path = path, .content = "one", .mode = 04750}).error == 0);
  CHECK(Do(Write{.path = path, .content = " two", .appends = true}).error == 0);
  CHECK((testing::Read(scratch / "other") == "one two" && ModeOf(path) == 0750));
  CHECK(Do(Write{"/dev/null", "x"}).error == 0);
  CHECK(Do(Write{scratch / "new/"}).error == EISDIR);
  CHECK(Do(Write{path + "/beneath"}).error == ENOTDIR);
  CHECK(CountIn(scratch / "a/b") == 1);
}

TEST_CASE("a write that fails leaves the old content, and no draft") {
  const Scratch scratch;
  const std::string path = scratch.Write("d/f", "old");
  if (GENERATE(false, true)) fs::create_hard_link(path, scratch / "in place");
  CHECK(Do(Write{path, std::string(1 << 20, 'x')}, 1000).error == EFBIG);
  CHECK(Do(Edit{path, "l", std::string(2000, 'x')}, 1000).error == EFBIG);
  CHECK(testing::Read(path) == "old");
  CHECK(Do(Write{scratch / "d/new", std::string(2000, 'x')}, 1000).error == EFBIG);
  CHECK(CountIn(scratch / "d") == 1);
}

TEST_CASE("edits of one file at the same time lose nothing") {
  const Scratch scratch;
  const std::string path = scratch.Write("f", "end");
  const auto edit = [&] {
    for (int round = 0; round < 20; ++round) Do(Edit{path, "end", "x end"});
    return 0;
  };
  std::vector<ChildProcess> editors;
  while (editors.size() < 4) editors.push_back(llvm::cantFail(ChildProcess::Fork(edit)));
  for (ChildProcess& editor : editors) llvm::cantFail(editor.Wait());
  CHECK(std::ranges::count(testing::Read(path), 'x') == 80);
}

TEST_CASE("names are listed, made, renamed and removed") {
  const Scratch scratch;
  const std::string kept = scratch.Write("kept/f", "12");
  CHECK(Do(MakeFolder{scratch / "t/b/c/"}).error == 0);
  CHECK(Do(MakeFolder{scratch / "t"}).error == 0);
  CHECK(Do(MakeFolder{kept}).error == EEXIST);
  fs::create_symlink("../kept", scratch / "t/a\n\xff");
  const std::vector<FileStatus> entries = Do(List{scratch / "t"}).entries;
  REQUIRE(entries.size() == 2);
  CHECK((entries[0].name == "a\n\xff" && entries[0].link == "../kept"));
  CHECK((entries[1].type == FileType::kFolder && entries[1].mode == 0755));
  CHECK(Do(List{kept}).error == ENOTDIR);
  CHECK(Do(Rename{scratch / "t/a\n\xff", scratch / "t/link"}).error == 0);
  CHECK(Do(Stat{scratch / "t/link"}).status.type == FileType::kLink);
  CHECK(Do(Stat{scratch / "t/link", true}).status.type == FileType::kFolder);

  CHECK(Do(Remove{scratch / "t"}).error == ENOTEMPTY);
  CHECK(Do(Remove{scratch / "t/b/..", true}).error == EINVAL);
  CHECK(Do(Remove{scratch / "t", true}).error == 0);
  CHECK(Do(Remove{scratch / "t", true}).error == ENOENT);
  CHECK(Do(Stat{kept}).status.size == 2);
}

Entry Named(const std::string& name, FileType type, const std::string& link = "") {
  return {{.name = name, .type = type, .mode = 06777, .link = link}};
}

TEST_CASE("a hostile tree reaches nothing outside its destination") {
  const Scratch scratch;
  const std::string outside = scratch.Write("outside/f", "as it was");
  scratch.Write("out/mine", "private");
  fs::create_symlink("../outside", scratch / "out/folder");
  fs::create_symlink(outside, scratch / "out/file");
  const bool is_archive = GENERATE(false, true);
  const auto receive = [&](std::vector<ToHost> messages, uint64_t max_bytes = kUnlimited) {
    const auto exchange =
        llvm::cantFail(MakeCopyExchange({.direction = Copy::Direction::kOut,
                                         .host_path = scratch / (is_archive ? "out.tar" : "out"),
                                         .path = "/t/.",
                                         .is_archive = is_archive,
                                         .max_bytes = max_bytes},
                                        {}));
    messages.insert(messages.begin(), Named("", FileType::kFolder));
    messages.insert(messages.end(), {Leave{}, Done{}});
    for (const ToHost& message : messages) exchange->Receive(testing::Framed(message));
    CHECK(exchange->state() != Exchange::State::kGoing);
    return exchange->result().error;
  };
  const Entry file = Named("f", FileType::kFile);
  for (const std::string& name :
       std::vector<std::string>{"..", ".", "", "../f", outside, {"a\0", 2}})
    CHECK(receive({Named(name, FileType::kFile)}) == EPROTO);
  CHECK(receive({Leave{}, file}) == EPROTO);
  CHECK(receive({Data{"x"}}) == EPROTO);
  CHECK(receive({Named("a", FileType::kOther)}) == EPROTO);
  CHECK(receive({Named("a", FileType::kLink, "../outside"), Named("a", FileType::kFolder), file,
                 Leave{}}) == EPROTO);
  CHECK(receive({Named("b", FileType::kHardLink, "mine")}) == EPROTO);
  CHECK(receive({Failure{.error = 0}}) == EPROTO);
  CHECK(receive(std::vector<ToHost>(kMaxDepth, Named("d", FileType::kFolder))) == EPROTO);
  Entry endless = Named("large", FileType::kFile);
  endless.status.size = uint64_t{1} << 60;
  endless.data.is_last = false;
  CHECK(receive({endless, Data{"1234", false}}, 3) == EFBIG);
  CHECK_FALSE((fs::exists(scratch / "out/large") || fs::exists(scratch / "out.tar")));
  CHECK(receive({endless, Data{}}) == (is_archive ? EINVAL : 0));

  CHECK(receive({Named("file", FileType::kFile), Named("folder", FileType::kFolder), file,
                 Leave{}}) == (is_archive ? 0 : ENOTDIR));
  CHECK((testing::Read(outside) == "as it was" && CountIn(scratch / "outside") == 1));
  CHECK(testing::Run({"find", scratch.path(), "-perm", "/6000", "-o", "-name", ".cordon*"})
            .out.empty());
  if (is_archive)
    CHECK_THAT(testing::Run({"tar", "tvf", scratch / "out.tar"}).out, Has("-rwxrwxrwx"));
}

TEST_CASE("a sandbox cannot answer with more, or less, than was asked for") {
  const auto answer = [](Operation operation, const std::vector<ToHost>& messages) {
    const auto exchange = MakeFileExchange(std::move(operation));
    for (const ToHost& message : messages) exchange->Receive(testing::Framed(message));
    return exchange->result().error;
  };
  CHECK(answer(Read{"f", 0, 2}, {Placed{}, Entry{}, Data{"12"}, Done{}}) == 0);
  CHECK(answer(Read{"f", 0, 2}, {Placed{}, Entry{}, Data{"123"}, Done{}}) == EPROTO);
  CHECK(answer(Read{"f"}, {Done{}}) == EPROTO);
  CHECK(answer(Write{"f", "unsent"}, {Placed{}, Done{}}) == EPROTO);
  CHECK(answer(Stat{"f"}, {Done{}}) == EPROTO);
  CHECK(answer(List{"f"}, {Named("../a", FileType::kFile), Done{}}) == EPROTO);
  CHECK(answer(Remove{"f"}, {Named("a", FileType::kFile), Done{}}) == EPROTO);
}

}  // namespace
}  // namespace cordon::enforcer::files
