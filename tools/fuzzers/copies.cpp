// What a sandbox answers to a file operation, and the archives that go into one. A copy acts on
// real files, so with libFuzzer this runs inside files.cordon.
#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "runtime-enforcer/commands/files/copy_exchanges.h"
#include "support/files.h"
#include "support/folders.h"
#include "tools/fuzzers/messages.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer::files;
namespace fs = std::filesystem;

constexpr uint64_t kMaxBytes = 1 << 20;

void CheckResult(Exchange& exchange) {
  exchange.Stop(ECANCELED, "ended");
  const Result& result = exchange.result();
  CORDON_CHECK((result.error == 0) == result.message.empty(), "a failure has a message");
  CheckShown(result.message);
  for (const auto* const lines : {&result.other_failures, &result.notes}) {
    for (const std::string& line : *lines) CheckShown(line);
  }
  for (const enforcer::Transfer& transfer : exchange.TakeTransfers())
    CORDON_CHECK(transfer.digest.size() == 64, "each file that crossed has a digest");
}

bool Answer(Exchange& exchange, std::string_view input) {
  for (const llvm::StringRef body : llvm::split(input, kBreak)) {
    while (exchange.state() == Exchange::State::kGoing && exchange.Produce())
      exchange.outgoing().clear();
    exchange.Receive(Pack(body.str()));
  }
  const bool is_done = exchange.state() == Exchange::State::kDone;
  CheckResult(exchange);
  return is_done;
}

void CheckOutside(const std::string& folder, const struct stat& before) {
  struct stat after;
  CORDON_CHECK(::stat((folder + "/outside/f").c_str(), &after) == 0 && after.st_nlink == 1 &&
                   after.st_ino == before.st_ino && after.st_mode == before.st_mode &&
                   after.st_mtim.tv_sec == before.st_mtim.tv_sec &&
                   after.st_size == before.st_size &&
                   llvm::cantFail(ListFolder(folder + "/outside")).size() == 1 &&
                   llvm::cantFail(ListFolder(folder)).size() == 2,
               "nothing outside the destination changes");
  std::error_code unreadable;
  for (fs::recursive_directory_iterator each(folder, unreadable), end; each != end;
       each.increment(unreadable)) {
    const fs::perms mode = each->symlink_status(unreadable).permissions();
    CORDON_CHECK(
        unreadable || (mode & (fs::perms::set_uid | fs::perms::set_gid)) == fs::perms::none,
        "no set-id bit is set");
  }
}

bool Run(std::string_view input, const std::string& scratch) {
  const std::string folder = scratch + "/copies";
  const std::string out = folder + "/out";
  for (const std::string& each : {out, folder + "/outside"})
    llvm::cantFail(MakeDirectories(each, 0700));
  struct stat before;
  CORDON_CHECK(::stat(Put(folder + "/outside/f", "as it was").c_str(), &before) == 0 &&
                   ::symlink("../outside", (out + "/o").c_str()) == 0 &&
                   ::symlink("../outside/f", (out + "/k").c_str()) == 0,
               "the destination is new");
  bool is_accepted = false;
  const auto copy = [&](Copy::Direction direction, const std::string& path, bool is_archive) {
    const Copy asked{direction, path, "/t/.", is_archive, false, false, kMaxBytes};
    if (const auto exchange = ToOptional(MakeCopyExchange(asked, {})))
      is_accepted |= Answer(**exchange, input);
  };
  copy(Copy::Direction::kIn, folder + "/outside", false);
  copy(Copy::Direction::kIn, Put(out + "/in.tar", input), true);
  copy(Copy::Direction::kOut, out + "/out.tar", true);
  copy(Copy::Direction::kOut, out, false);
  for (const auto& operation : std::initializer_list<enforcer::files::Operation>{
           Read{"f", 0, 8}, Write{"f", "text"}, Edit{"f", "a\n", "b\n"}, List{"f"}, Stat{"f"}}) {
    is_accepted |= Answer(*MakeFileExchange(operation), input);
  }
  CheckOutside(folder, before);
  llvm::cantFail(RemoveTree(folder));
  return is_accepted;
}

Entry Named(const char* name, FileType type, const char* link = "") {
  const std::string content = type == FileType::kFile ? "a\r\n" : "";
  return {{name, type, 06755, content.size(), 1, 2, link}, !content.empty(), {content}};
}

// The archive that a copy of `tree` makes.
std::string ArchiveOf(const std::string& tree) {
  const TemporaryFolder folder = llvm::cantFail(TemporaryFolder::Make(TemporaryRoot(), "seed"));
  const std::string path = folder.path() + "/tar";
  Answer(*llvm::cantFail(MakeCopyExchange({Copy::Direction::kOut, path, "/t", true}, {})), tree);
  return llvm::cantFail(ReadFile(path, kMaxBytes)).substr(0, 4096);
}

}  // namespace

Subject Copies() {
  using enum FileType;
  const auto say = Conversation<ToHost>;
  const Entry root = Named("", kFolder);
  const Entry file = Named("f", kFile);
  Entry large = Named("k", kFile);
  large.status.size += 4;
  large.data.is_last = false;
  const std::string tree =
      say({Placed{"/t"}, root, Named("d", kFolder), file, Leave{}, Named("h", kHardLink, "d/f"),
           large, Data{"more"}, Named("l", kLink, "../outside"), Leave{}, Done{}});
  return {
      Run,
      {tree, ArchiveOf(tree),
       say({root, Named("o", kFolder), file, Leave{}, Failure{Failure::Step::kSpecial, 0, "p"},
            Leave{}, Done{}}),
       say({Placed{"/t", true}, Failure{Failure::Step::kWrite, EROFS, "f"}, Stored{EROFS}, Done{}}),
       say({Placed{"/f"}, Entry{}, Data{"a\r\n"}, Done{}, Placed{"/f"}, Done{}}),
       say({file, Named("g", kOther), Done{}})}};
}

}  // namespace cordon::fuzz
