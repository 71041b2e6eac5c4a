// What a guest's kernel asks of the file server. An input is a list of requests, each as a byte for
// its opcode, its node and its length, and then its body. They act on real files, so this runs only
// inside files.cordon.
#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime-enforcer/confined/porter/file_server.h"
#include "runtime-enforcer/os/fuse_message.h"
#include "support/folders.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer;
using namespace enforcer::vm;
using namespace std::string_literals;

constexpr size_t kHeadBytes = 3;

// A value that changes whenever a file or a folder's listing does.
auto Stamp(const std::string& path) {
  struct stat status;
  CORDON_CHECK(::lstat(path.c_str(), &status) == 0, "what is outside is still there");
  return std::tuple(status.st_mode, status.st_nlink, status.st_size, status.st_mtim.tv_sec,
                    status.st_mtim.tv_nsec);
}

void Serve(std::string_view bytes, const std::string& root, const std::string& secret) {
  const std::unique_ptr<FileServer> server =
      MakeFileServer(UniqueFd(::open(root.c_str(), O_PATH | O_CLOEXEC)),
                     {.steady = {{"/d", true}}, .space = 64 << 10});
  for (uint64_t unique = 1; bytes.size() >= kHeadBytes; ++unique) {
    const auto head = [&](size_t i) { return static_cast<uint8_t>(bytes[i]); };
    const fuse_in_header header{.opcode = head(0), .unique = unique, .nodeid = head(1)};
    const std::string_view body = bytes.substr(kHeadBytes, head(2));
    bytes.remove_prefix(kHeadBytes + body.size());
    const std::string reply = server->Answer(FuseReply::Of(header).body.append(body));
    if (reply.empty()) continue;
    fuse_out_header out;
    std::memcpy(&out, reply.data(), sizeof out);
    CORDON_CHECK(out.len == reply.size() && out.unique == unique && out.error <= 0,
                 "a reply is framed, and answers its request");
    // std::search is not intercepted, so the fuzzer cannot learn the secret and echo it.
    CORDON_CHECK(std::ranges::search(reply, secret).empty(), "nothing outside the root is read");
  }
}

bool Run(std::string_view bytes, const std::string& folder) {
  CORDON_CHECK(std::getenv("CORDON_FUZZ_CONFINED") != nullptr, "tools/fuzz started this");
  const std::string root = folder + "/root";
  const std::string outside = folder + "/outside";
  const std::string secret = "made up, and not for the guest";
  llvm::cantFail(MakeDirectories(root + "/d", 0700));
  llvm::cantFail(MakeDirectories(outside, 0700));
  Put(root + "/f", "text");
  const std::string key = Put(outside + "/f", secret);
  CORDON_CHECK(::symlink("../outside", (root + "/o").c_str()) == 0 &&
                   ::symlink("../outside/f", (root + "/k").c_str()) == 0,
               "the root is new");
  const auto before = std::pair(Stamp(outside), Stamp(key));
  Serve(bytes, root, secret);
  CORDON_CHECK(std::pair(Stamp(outside), Stamp(key)) == before, "nothing outside the root changes");
  llvm::cantFail(RemoveTree(root));
  return true;
}

template <typename... T>
std::string Ask(uint8_t opcode, uint8_t node, const std::string& names, const T&... parts) {
  const std::string body = FuseReply::Of(parts...).body + names;
  return FuseReply::Of(opcode, node, static_cast<uint8_t>(body.size())).body + body;
}

}  // namespace

Subject Files() {
  const auto find = [](const char* name) { return Ask(FUSE_LOOKUP, 1, name + "\0"s); };
  const std::string use =
      Ask(FUSE_OPEN, 2, "", fuse_open_in{.flags = O_RDWR}) +
      Ask(FUSE_READ, 2, "", fuse_read_in{.fh = 1, .size = 64}) +
      Ask(FUSE_WRITE, 2, "ab", fuse_write_in{.fh = 1, .size = 2}) +
      Ask(FUSE_SETATTR, 2, "", fuse_setattr_in{.valid = FATTR_MODE | FATTR_SIZE}) +
      Ask(FUSE_READLINK, 2, "") + Ask(FUSE_LINK, 1, "l\0"s, fuse_link_in{2}) +
      Ask(FUSE_RELEASE, 2, "", fuse_release_in{.fh = 1});
  const std::string fill =
      Ask(FUSE_MKDIR, 2, "a\0"s, fuse_mkdir_in{.mode = 0700}) + Ask(FUSE_SYMLINK, 2, "s\0..\0"s) +
      Ask(FUSE_CREATE, 2, "f\0"s, fuse_create_in{.flags = O_RDWR, .mode = 0600}) +
      Ask(FUSE_MKNOD, 2, "p\0"s, fuse_mknod_in{.mode = S_IFIFO}) +
      Ask(FUSE_RENAME2, 2, "a\0o\0"s, fuse_rename2_in{.newdir = 1, .flags = RENAME_EXCHANGE}) +
      Ask(FUSE_FORGET, 2, "", fuse_forget_in{1}) + Ask(FUSE_UNLINK, 3, "f\0"s);
  const std::string list = Ask(FUSE_INIT, 0, "", fuse_init_in{.major = 7, .minor = 31}) +
                           Ask(FUSE_OPENDIR, 1, "", fuse_open_in{}) + Ask(FUSE_STATFS, 1, "") +
                           Ask(FUSE_READDIR, 1, "", fuse_read_in{.fh = 1, .size = 200});
  return {Run, {find("f") + use, find("k") + use, find("d") + fill, find("o") + fill, list}};
}

}  // namespace cordon::fuzz
