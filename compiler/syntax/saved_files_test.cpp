// Files as people really save them must mean the same as their clean form, or get an error that
// names the cause.
#include <llvm/Support/ConvertUTF.h>

#include "compiler/check/load.h"
#include "compiler/policy/policy_json.h"
#include "support/testing/catch.h"

namespace cordon {
namespace {

using testing::Has;

constexpr std::string_view kClean =
    "# Café.\npolicy p {\n  mounts { read \"/srv/données/日本語/🙂\" }\n"
    "  resources { memory 512MiB }\n}\n";

std::string Rules(std::string_view text) {
  LoadedPolicy loaded = LoadPolicyText("p.cordon", text);
  INFO(loaded.diagnostics);
  REQUIRE(loaded.policy);
  loaded.policy->sources.clear();
  return PolicyJson(*loaded.policy);
}

std::string Refusal(std::string_view text) {
  const LoadedPolicy loaded = LoadPolicyText("p.cordon", text);
  CHECK(loaded.has_errors);
  return loaded.diagnostics;
}

std::string In(const std::string& body) { return "policy p { " + body + " }"; }

std::string Replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

std::string Utf16(std::string_view text, bool big_endian) {
  llvm::SmallVector<llvm::UTF16> units;
  REQUIRE(llvm::convertUTF8ToUTF16String(text, units));
  std::string bytes;
  for (const llvm::UTF16 unit : units) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST_CASE("encodings, line ends and tabs do not change a policy") {
  const std::string clean = Rules(kClean);
  CHECK_THAT(clean, Has("/srv/données/日本語/🙂") && Has("536870912"));
  const std::string windows = "\ufeff" + Replaced(kClean, '\n', "\r\n");
  CHECK(Rules(windows) == clean);
  CHECK(Rules(Utf16(windows, false)) == clean);
  CHECK(Rules(Utf16(windows, true)) == clean);
  CHECK(Rules(Replaced(kClean, '\n', "\r")) == clean);
  CHECK(Rules(Replaced(kClean, ' ', "\t")) == clean);
  CHECK(Rules(kClean.substr(0, kClean.size() - 1)) == clean);
  CHECK(Rules(std::string(kClean) + "# no last newline") == clean);
}

TEST_CASE("a trailing comma or a space before a unit means what the clean form means") {
  const auto [saved, clean] = GENERATE(table<std::string, std::string>({
      {"syscalls { allow read, write, }", "syscalls { allow read, write }"},
      {"syscalls { allow read,  # why\n}", "syscalls { allow read\n}"},
      {"syscalls { allow read,; kill ptrace }", "syscalls { allow read; kill ptrace }"},
      {"syscalls { allow socket if domain in (1,\n AF_INET,\n) }",
       "syscalls { allow socket if domain in (1,\n AF_INET\n) }"},
      {"mounts { read \"/a\",\n write \"/b\", }", "mounts { read \"/a\"\n write \"/b\" }"},
      {"network { publish 80,\n allow \"example.com\", { GET \"/\", } }",
       "network { publish 80\n allow \"example.com\" { GET \"/\" } }"},
      {"resources { memory 512 MiB,\n time 10 m }", "resources { memory 512MiB\n time 10m }"},
      {"resources { memory 1.5\tGB }", "resources { memory 1500MB }"},
      {"mounts { tmpfs \"/t\" size 1 GiB noexec }", "mounts { tmpfs \"/t\" size 1GiB noexec }"},
  }));
  CAPTURE(saved);
  CHECK(Rules(In(saved)) == Rules(In(clean)));
}

TEST_CASE("what cannot be read as meant gets a message that names the cause") {
  const auto [saved, message] = GENERATE(table<std::string, std::string>({
      // `kill` may be a syscall of the list that lacks its comma.
      {In("syscalls { deny read,\n kill ptrace }"), "remove the comma"},
      {In("syscalls { allow read,, }"), "found ','"},
      {In("resources { pids 0 xa }"), "'0 xa' is not"},
      {In("resources { memory 512 megs }"), "'512megs' is not"},
      {In("resources { time 1h 30m }"), "with no space, as in 1h30m"},
      {In("resources { cpu 1,5 }"), "a number has no comma"},
      {In("\n<<<<<<< HEAD\n"), "resolve the merge conflict"},
      {In("network { allow \"a.test\"\n{ GET \"/\" } }"), "opens on the line of its host"},
      {In("workdir “/a”"), "(U+201C); strings take straight double quotes"},
      {In("workdir \"/a”"), "(U+201D); strings take straight double quotes"},
      {In("mounts { hide \"/a”, “/b\" }"), "(U+201D); strings take straight double quotes"},
      {In("workdir '/a'"), "strings take straight double quotes"},
      {In("isolation\u00a0namespace"), "(U+00A0); use a plain space"},
      {In("syscalls { kill–thread bpf }"), "(U+2013); write '-'"},
      {In("workdir \"C:\\Users\""), "write '\\\\' for a backslash"},
      {In("workdir \"/caf\xe9\""), "the byte \\xe9 is not UTF-8; save the file as UTF-8"},
      {Utf16(In(""), false), "as UTF-16 and binary files do"},
      {Utf16("\ufeff" + In(""), false) + "x", "UTF-16 that is cut short or damaged"},
      {In("") + "\n\ufeff" + In(""), "the invisible character U+FEFF"},
      {In("syscalls { allow read if " + std::string(100'000, '(') + " }"),
       "the limit is 64 levels"},
      {In("vm " + std::string(100'000, '{')), "the limit is 64 levels"},
      {In("") + std::string(1 << 20, '\n'), "the limit is 1 MiB"},
  }));
  CHECK_THAT(Refusal(saved), Has(message));
}

TEST_CASE("curly quotes in a name are that name's") {
  CHECK_THAT(Rules(In("workdir \"/“a” “b”\"")), Has("/“a” “b”"));
}

}  // namespace
}  // namespace cordon
