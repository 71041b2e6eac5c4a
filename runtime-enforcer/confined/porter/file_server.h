// Serves a folder to a guest's kernel in the FUSE protocol. libfuse trusts the kernel for every
// length and name, but a guest's kernel may be compromised, so this server checks them all.
//
// It decides nothing about access. It runs in the sandbox that level `namespace` would build, so
// the host's kernel applies the mounts, `hide` and `protect` to each call that it makes. For
// names that have no mount yet, it asks the monitor first.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/protocols/microvm/name_protocol.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::vm {

struct FileService {
  // By path, whether the guest may cache what is there and beneath. The longest path decides.
  std::map<std::string, bool> steady;
  uint64_t bytes_a_second = 0;
  std::optional<uint64_t> space;
  std::function<void()> on_full = [] {};
  std::function<NameAnswer(const NameQuestion&)> ask = [](const NameQuestion&) {
    return NameAnswer();
  };
};

class FileServer {
 public:
  virtual ~FileServer() = default;

  // `request` may be any bytes. The result is empty if the request needs no reply.
  virtual std::string Answer(std::string_view request) = 0;
};

// The process's umask should be 0.
std::unique_ptr<FileServer> MakeFileServer(UniqueFd root, FileService service);

}  // namespace cordon::enforcer::vm
