#include "runtime-enforcer/services/limits/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr llvm::StringLiteral kPrefix = "cordon-";
constexpr size_t kRandomBytes = 8;

bool IsOurName(llvm::StringRef name) {
  return name.consume_front(kPrefix) && name.size() == 2 * kRandomBytes &&
         std::ranges::all_of(name, llvm::isHexDigit);
}

UniqueFd Lock(const std::string& path) {
  UniqueFd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder && ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) folder.Reset();
  return folder;
}

// A group that cannot be emptied in `milliseconds` is left for a later sweep.
void Remove(const std::string& path, int milliseconds) {
  while (::rmdir(path.c_str()) != 0 && errno == EBUSY && milliseconds-- > 0) {
    for (const std::string& word : ReadWords(path, "cgroup.procs")) {
      pid_t process = 0;  // A process in another pid namespace is listed as 0.
      if (!llvm::to_integer(word, process, 10) || process <= 0) continue;
      if (process == ::getpid()) return;
      ::kill(process, SIGKILL);
    }
    ::usleep(1000);
  }
}

}  // namespace

std::string NewCgroupName() {
  std::array<uint8_t, kRandomBytes> bytes{};
  CORDON_CHECK(::getentropy(bytes.data(), bytes.size()) == 0, "the kernel has random bytes");
  return kPrefix.str() + llvm::toHex(bytes, /*LowerCase=*/true);
}

llvm::Expected<std::unique_ptr<Cgroup>> Cgroup::Make(const std::string& parent) {
  // Another run's sweep can remove the group after we create it and before we lock it.
  for (int attempt = 0; attempt < 100; ++attempt) {
    std::string path = parent + "/" + NewCgroupName();
    if (::mkdir(path.c_str(), 0755) != 0) return SysError("make a cgroup in", parent);
    UniqueFd lock = Lock(path);
    if (lock && ::access(path.c_str(), F_OK) == 0)
      return std::unique_ptr<Cgroup>(new Cgroup(std::move(path), std::move(lock)));
    const int error = errno;
    ::rmdir(path.c_str());
    errno = error;
  }
  return SysError("lock a new cgroup in", parent);
}

void Cgroup::Sweep(const std::string& parent) {
  DIR* const folder = ::opendir(parent.c_str());
  if (folder == nullptr) return;
  while (const dirent* const entry = ::readdir(folder)) {
    if (!IsOurName(entry->d_name)) continue;
    const std::string path = parent + "/" + entry->d_name;
    struct stat status;
    if (::stat(path.c_str(), &status) != 0 || status.st_uid != ::geteuid()) continue;
    if (const UniqueFd lock = Lock(path)) Remove(path, 100);
  }
  ::closedir(folder);
}

Cgroup::~Cgroup() { Remove(path_, 2000); }

llvm::Error WriteControl(const std::string& group, const std::string& file,
                         std::string_view value) {
  const std::string path = group + "/" + file;
  const UniqueFd control(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!control) return SysError("open", path);
  return WriteAll(control.get(), value, path);
}

std::vector<std::string> ReadWords(const std::string& group, const std::string& file) {
  const auto text = ToOptional(ReadFile(group + "/" + file, 64 << 20));
  llvm::SmallVector<llvm::StringRef> words;
  if (text) llvm::SplitString(*text, words);
  return {words.begin(), words.end()};
}

std::optional<uint64_t> ReadNumber(const std::string& group, const std::string& file,
                                   std::string_view key) {
  const std::vector<std::string> words = ReadWords(group, file);
  const size_t index = key.empty() ? 0 : std::ranges::find(words, key) - words.begin() + 1;
  uint64_t number = 0;
  if (index >= words.size() || !llvm::to_integer(words[index], number, 10)) return std::nullopt;
  return number;
}

}  // namespace cordon::enforcer
