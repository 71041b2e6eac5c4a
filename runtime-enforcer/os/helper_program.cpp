#include "runtime-enforcer/os/helper_program.h"

#include <fcntl.h>

#include <cstdio>
#include <cstdlib>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/os/channel.h"
#include "support/helpers.h"

namespace cordon::enforcer {

llvm::Expected<HelperProgram> StartHelper(std::string_view name, ChildOptions options) {
  CORDON_ASSIGN(const std::string program, FindHelper(name));
  SocketPair pair = MakeSocketPair();
  if (!pair.near) return SysError("create a socket for", program);
  options.descriptors[pair.far.get()] = pair.far.get();
  CORDON_ASSIGN(ChildProcess process,
                ChildProcess::Spawn({program, std::to_string(pair.far.get())}, options));
  return HelperProgram{std::move(process), std::move(pair.near)};
}

UniqueFd SocketToStarter(std::span<char*> words) {
  int fd = -1;
  if (words.size() != 2 || llvm::StringRef(words[1]).getAsInteger(10, fd) ||
      ::fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("This program is a part of Cordon, and only `cordon` starts it.\n", stderr);
    std::exit(2);
  }
  return UniqueFd(fd);
}

}  // namespace cordon::enforcer
