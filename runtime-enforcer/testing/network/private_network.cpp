#include "runtime-enforcer/testing/network/private_network.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "runtime-enforcer/os/netlink.h"
#include "runtime-enforcer/sandbox/network/capture.h"
#include "runtime-enforcer/services/egress/host_authorities.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::testing {
namespace {

llvm::Error Put(const std::string& path, const std::string& text) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file ? WriteAll(file.get(), text, path) : SysError("open", path);
}

// A root that debootstrap made has no /etc/hosts. An overlay on the folder lets us add the file.
llvm::Error AddEmptyFile(const std::filesystem::path& path) {
  CORDON_ASSIGN(const TemporaryFolder made, TemporaryFolder::Make("/tmp", "cordon-network-"));
  const std::string& layer = made.path();
  const std::string folder = path.parent_path();
  const std::string layers = "lowerdir=" + layer + ":" + folder;
  const bool added = ::mount("layer", layer.c_str(), "tmpfs", 0, "mode=0755") == 0 &&
                     ::mknod((layer / path.filename()).c_str(), S_IFREG | 0644, 0) == 0 &&
                     ::mount("layers", folder.c_str(), "overlay", MS_RDONLY, layers.c_str()) == 0;
  const int error = errno;
  ::umount2(layer.c_str(), MNT_DETACH);
  return added ? llvm::Error::success() : SysError("make a place for", path.string(), error);
}

llvm::Error Cover(const char* target, const std::string& text) {
  std::string source = "/tmp/cordon-network-XXXXXX";
  const UniqueFd file(::mkstemp(source.data()));
  CORDON_TRY(WriteAll(file.get(), text, source));
  const bool mounted = ::fchmod(file.get(), 0644) == 0 &&
                       ::mount(source.c_str(), target, nullptr, MS_BIND, nullptr) == 0;
  const int error = errno;
  ::unlink(source.c_str());
  return mounted ? llvm::Error::success() : SysError("mount", target, error);
}

}  // namespace

llvm::Error EnterPrivateNetwork(const std::string& hosts) {
  static bool entered = false;
  if (entered) return llvm::Error::success();
  const std::string user = std::to_string(::geteuid());
  const std::string group = std::to_string(::getegid());
  if (::unshare(CLONE_NEWNET | CLONE_NEWNS | (user == "0" ? 0 : CLONE_NEWUSER)) != 0) {
    return SysError("create", "a network namespace");
  }
  if (user != "0") {
    CORDON_TRY(Put("/proc/self/setgroups", "deny"));
    CORDON_TRY(Put("/proc/self/uid_map", user + " " + user + " 1"));
    CORDON_TRY(Put("/proc/self/gid_map", group + " " + group + " 1"));
  }
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return SysError("mount", "/");
  for (const char* const file : {"/etc/hosts", "/etc/resolv.conf"}) {
    if (::access(file, F_OK) != 0) CORDON_TRY(AddEmptyFile(file));
  }
  CORDON_TRY(Cover("/etc/hosts", "127.0.0.1 localhost\n" + hosts));
  CORDON_TRY(Cover("/etc/resolv.conf", "nameserver 127.0.0.1\n"));
  CORDON_TRY(Put("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"));

  const UniqueFd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  enforcer::NetlinkBatch batch;
  batch.Begin(
      RTM_SETLINK, 0,
      enforcer::BytesOf(ifinfomsg{.ifi_index = 1, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}));
  if (const int error = batch.Send(socket.get()); error != 0)
    return SysError("raise", "the loopback", error);
  CORDON_TRY(enforcer::RouteAllToLoopback(socket.get()));
  for (const char* const variable : {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy",
                                     "NO_PROXY", "no_proxy", "SSL_CERT_DIR"}) {
    ::unsetenv(variable);
  }
  for (const char* const variable : enforcer::kTrustVariables) ::unsetenv(variable);
  entered = true;
  return llvm::Error::success();
}

}  // namespace cordon::testing
