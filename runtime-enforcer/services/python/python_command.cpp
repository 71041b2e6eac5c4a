#include "runtime-enforcer/services/python/python_command.h"

#include <llvm/ADT/StringRef.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr llvm::StringLiteral kPlainOptions = "bBdEIOPqRsSuv";

bool IsInterpreter(llvm::StringRef path) {
  llvm::StringRef name = path.substr(path.rfind('/') + 1);
  return name.consume_front("python") && name.ltrim("0123456789.").rtrim('t').empty();
}

}  // namespace

llvm::Expected<PythonCommand> ParsePythonCommand(std::span<const std::string> command) {
  if (!IsInterpreter(command.front())) {
    return MakeError(
        "the command must be a Python interpreter with a script, as in `-- python3 "
        "job.py`, and " +
        Quoted(command.front()) + " is not");
  }
  PythonCommand parsed{.interpreter = {command.front()}};
  std::span<const std::string> rest = command.subspan(1);
  while (parsed.script.empty() && !rest.empty() && rest[0].starts_with('-') && rest[0] != "-") {
    const std::string& word = rest[0];
    rest = rest.subspan(1);
    if (word == "--") break;
    // Options may share a word, and the last may take a value: -uBc CODE, -Wignore.
    const llvm::StringRef last = llvm::StringRef(word).drop_front().ltrim(kPlainOptions);
    if (last.size() + 1 < word.size()) {
      parsed.interpreter.push_back(word.substr(0, word.size() - last.size()));
    }
    if (last.empty()) continue;
    if (!llvm::StringRef("cWX").contains(last[0])) {
      return MakeError("Python's option " + Quoted(word) +
                       " cannot be guarded; give a script, `-c CODE`, or `-` for standard input");
    }
    std::string value = last.drop_front().str();
    if (value.empty()) {
      if (rest.empty()) return MakeError("Python's option " + Quoted(word) + " needs a value");
      value = rest[0];
      rest = rest.subspan(1);
    }
    std::vector<std::string>& words = last[0] == 'c' ? parsed.script : parsed.interpreter;
    words.insert(words.end(), {std::string{'-', last[0]}, std::move(value)});
  }
  if (parsed.script.empty() && !rest.empty() && rest[0] == "-c") {  // After `--`, a file's name.
    parsed.script = {"./-c"};
    rest = rest.subspan(1);
  }
  parsed.script.insert(parsed.script.end(), rest.begin(), rest.end());
  if (parsed.script.empty()) parsed.script = {"-"};
  return parsed;
}

}  // namespace cordon::enforcer
