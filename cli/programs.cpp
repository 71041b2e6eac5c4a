#include "cli/programs.h"

#include <unistd.h>

#include "support/files.h"
#include "support/helpers.h"
#include "support/packing.h"
#include "support/text.h"

namespace cordon::cli {

llvm::Expected<std::vector<Program>> ReadPrograms() {
  constexpr size_t kMaxBytes = 1 << 20;
  std::vector<Program> programs = {{"audit"}, {"compiler"}};
  for (Program& program : programs) {
    CORDON_ASSIGN(const std::string path, FindHelper(program.name + ".commands"));
    CORDON_ASSIGN(const std::string bytes, ReadFile(path, kMaxBytes));
    if (!Unpack(bytes, program.commands))
      return MakeError(Quoted(path) + " is damaged, or of another version; install Cordon again");
  }
  return programs;
}

llvm::Error WriteCommands(const std::vector<CommandTree>& commands, const std::string& path) {
  return ReplaceFile(path, Pack(commands), 0644);
}

llvm::Error Execute(const Program& program, char** argv) {
  CORDON_ASSIGN(const std::string path, FindHelper(program.name));
  ::execv(path.c_str(), argv);
  return SysError("execute", path);
}

}  // namespace cordon::cli
