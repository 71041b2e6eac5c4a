#include "runtime-enforcer/os/socket_holder.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

namespace cordon::enforcer {
namespace {

// 0 if the table does not list the socket.
uint64_t InodeInTable(const std::string& table, const SocketQuestion& question) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(table.c_str(), "re"), std::fclose);
  for (std::array<char, 512> line{};
       file && std::fgets(line.data(), line.size(), file.get()) != nullptr;) {
    unsigned own_port = 0;
    unsigned peer_port = 0;
    uint64_t inode = 0;
    constexpr const char* kRow = "%*s %*[^:]:%x %*[^:]:%x %*s %*s %*s %*s %*s %*s %" SCNu64;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote them.
    const int found = std::sscanf(line.data(), kRow, &own_port, &peer_port, &inode);
    // A UDP socket need not be connected.
    if (found == 3 && inode != 0 && own_port == question.own_port &&
        (question.udp || peer_port == question.peer_port)) {
      return inode;
    }
  }
  return 0;
}

}  // namespace

bool ProcSearch::AnyEntry(const std::string& folder,
                          const std::function<bool(int, const char*)>& test) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  while (listing && Step()) {
    const dirent* const entry = ::readdir(listing.get());
    if (entry == nullptr) break;
    if (entry->d_name[0] != '.' && test(::dirfd(listing.get()), entry->d_name)) return true;
  }
  return false;
}

bool ProcSearch::Holds(pid_t process, uint64_t socket_inode) {
  const std::string link = "socket:[" + std::to_string(socket_inode) + "]";
  return AnyEntry("/proc/" + std::to_string(process) + "/fd", [&](int folder, const char* name) {
    std::array<char, 32> text;
    const ssize_t size = ::readlinkat(folder, name, text.data(), text.size());
    return size > 0 && link == std::string_view(text.data(), size);
  });
}

pid_t FindSocketHolder(const SocketQuestion& question) {
  const std::string table = question.udp ? "/proc/self/net/udp" : "/proc/self/net/tcp";
  uint64_t inode = InodeInTable(table, question);
  if (inode == 0) inode = InodeInTable(table + "6", question);
  if (inode == 0) return 0;
  ProcSearch search;
  std::vector<pid_t> processes;
  search.AnyEntry("/proc", [&](int /*folder*/, const char* name) {
    if (const auto id = static_cast<pid_t>(std::strtol(name, nullptr, 10)); id > 1)
      processes.push_back(id);
    return false;
  });
  // A child is likelier than the shell that started it.
  std::ranges::sort(processes, std::greater());
  const auto holder =
      std::ranges::find_if(processes, [&](pid_t each) { return search.Holds(each, inode); });
  return holder == processes.end() ? 0 : *holder;
}

}  // namespace cordon::enforcer
