#include "compiler/targets/launch_script.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon {

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return llvm::isAlnum(c) || std::string_view("_-./:,=+@%").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::string ShellWords(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words)
    line.append(line.empty() ? "" : " ").append(ShellWord(word));
  return line;
}

std::string OctalQuoted(std::string_view bytes) {
  std::string text = "\"";
  for (const unsigned char c : bytes) {
    if (llvm::isPrint(static_cast<char>(c)) && c != '"' && c != '\\') {
      text += static_cast<char>(c);
    } else {
      text += '\\';
      for (const int shift : {6, 3, 0}) text += static_cast<char>('0' + ((c >> shift) & 7));
    }
  }
  return text + "\"";
}

std::string ScriptStart(std::string_view purpose, std::span<const EnvRule> passed) {
  std::string script = "#!/bin/sh\n# " + Printable(purpose) + "\n";
  for (const EnvRule& rule : passed) script += "KEPT_" + rule.name + "=${" + rule.name + "-}\n";
  return script + R"sh(set -eu
here=$(CDPATH='' cd -P -- "$(dirname -- "$0")" && pwd)
die() { printf '%s: %s\n' "$0" "$1" >&2; exit 125; }
)sh";
}

std::string PassedValue(const EnvRule& rule) { return "\"$KEPT_" + rule.name + "\""; }

std::string RestorePassed(std::span<const EnvRule> passed) {
  std::string script;
  for (const EnvRule& rule : passed) {
    if (llvm::StringRef(rule.name).upper() == rule.name) continue;
    script += rule.name + "=" + PassedValue(rule) + "\n";
  }
  return script;
}

std::string WorkFolder(std::string_view cleanup) {
  return R"sh(work=$(mktemp -d -p "$safe_folder")
running=
finish() {
  set +e
  PATH=$safe_path
  [ -z "$running" ] || { kill "$running"; wait "$running"; } 2> /dev/null
  )sh" + std::string(cleanup) +
         R"sh(
  rm -rf "$work"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 131' QUIT
trap 'exit 138' USR1
trap 'exit 140' USR2
trap 'exit 142' ALRM
trap 'exit 143' TERM
)sh";
}

std::string RunWithin(const Limits& limits, std::string_view command) {
  const auto millis = limits.time ? limits.time->value.count() : 0;  // 0 is no limit.
  const std::string seconds =
      std::to_string(millis / 1000) + "." + std::to_string(1000 + millis % 1000).substr(1);
  return R"sh(# In the background, so that a signal is handled at once. The inner shell takes the time limit's
# signal, which a runtime would only pass on. The runtime dies with it, even if it is still starting.
exec 3<&0
unset NOTIFY_SOCKET  # Or a runtime would give the workload a way to it.
timeout --foreground )sh" +
         seconds + R"sh( sh -c 'setpriv --pdeathsig KILL "$@"; exit' sh \
  )sh" + std::string(command) +
         R"sh( <&3 3<&- &
running=$! status=0
wait "$running" || status=$?
running=
exit "$status"
)sh";
}

}  // namespace cordon
