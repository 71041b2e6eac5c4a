#include "runtime-enforcer/monitor/screen/output_filter.h"

#include <random>

#include "support/testing/catch.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// The same must come out whether the bytes arrive together or one by one.
std::string Shown(const std::string& bytes, TerminalAccess access = TerminalAccess::kFiltered,
                  bool workload_reads = true) {
  const std::string whole = OutputFilter(access).Filter(bytes, workload_reads);
  OutputFilter filter(access);
  std::string pieces;
  for (const char byte : bytes) pieces += filter.Filter({&byte, 1}, workload_reads);
  CHECK(Printable(pieces) == Printable(whole));
  return whole;
}

std::string Undone(const std::string& bytes) {
  OutputFilter filter(TerminalAccess::kFiltered);
  filter.Filter(bytes, true);
  return filter.Undo();
}

TEST_CASE("text and drawing pass unchanged") {
  const std::string bytes = GENERATE(
      "plain\r\n\ttext\a\b", "\u00dcber \u65e5\u672c \U0001f41b \u201d",
      "\033[1;38;2;1;2;3m\033[4:3m", "\033[2J\033[H\033[5;20r\033M\0337\0338\033(0q\033(B",
      "\033[?1049;2004;2026h\033[6 q", "\033]8;;https://example.com/?a\033\\link\033]8;;\a",
      "\033[>1u\033[<u\033[>4;2m", "\033Pq#0;2;0;0;0~~-\033\\", "\033]9;done\a");
  CHECK(Shown(bytes, TerminalAccess::kFiltered, false) == bytes);
}

TEST_CASE("a program may ask about the terminal only if it is the one who reads the answer") {
  const std::string bytes =
      GENERATE("\033[6n", "\033[c", "\033[>c", "\033[>0q", "\033[?u", "\033[?2026$p", "\033[18t",
               "\033]11;?\033\\", "\033]4;1;?\a", "\033P$qm\033\\", "\033[?1000h", "\033[?1004h");
  CHECK(Shown(bytes) == bytes);
  CHECK(Shown(bytes, TerminalAccess::kFiltered, false).empty());
}

TEST_CASE("what sets the clipboard or makes the terminal type is dropped") {
  const std::string bytes =
      GENERATE("\033]52;c;aGk=\a", "\033]052;c;aGk=\033\\", "\033]5\n2;c;aGk=\a", "\033]52;c;?\a",
               "\033]5522;type=write\033\\", "\033]1337;Copy=:aGk=\a", "\033[21t", "\033[020t",
               "\033[4294967317t",
               "\033[2\x7f"
               "1t",
               "\033P$q;id\n\033\\", "\033P+q6964\033\\", "\x05", "\033Z", "\033]50;?\a",
               "\033]4;id;?\a", "\033]11;?id\a", "\033_Gt=t;L2E=\033\\", "\033kname\033\\",
               "\033[1;1;1;1;1;1*y", "\033[5i", "\033%@", "\033 G", "\033[?2l", "\033[?1000r",
               "\033]9;7;calc\a", "\033[<u", "\033Ptmux;\033\033]52;c;aGk=\a\033\\");
  CAPTURE(Printable(bytes));
  CHECK(Shown("a" + bytes + "b") == "ab");
  CHECK(Shown(bytes, TerminalAccess::kUnfiltered) == bytes);
}

TEST_CASE("a control of eight bits starts nothing") {
  CHECK(Shown("\xc2\x9d"
              "52;c;aGk=\xc2\x9c") == "52;c;aGk=");
  CHECK(Shown("\x9b"
              "21t") == "\ufffd21t");
  CHECK(Shown("\xe0\x82\x9b"
              "21t") == "\ufffd21t");
  CHECK(Shown("\033]8;;\xc2\x9c\xc2\x9b"
              "21t\a") == "\033]8;;21t\a");
}

TEST_CASE("`terminal clipboard` lets output set the clipboard, and not read it") {
  CHECK(Shown("\033]52;c;aGk=\a\033]52;c;?\a\033[21t", TerminalAccess::kClipboard) ==
        "\033]52;c;aGk=\a");
}

TEST_CASE("only what was left changed is undone") {
  CHECK(Undone("\033[?1049h\033[?25l\033[31m\033[>1u\033[<u\033[0m\033[?25h\033[?1049l").empty());
  CHECK(Undone("\033[?1002;1006;2004h\033[?25l") == "\033[?1002l\033[?1006l\033[?2004l\033[?25h");
  CHECK(Undone("\033[>1u\033[?1049h\033[>1u\033[>3u") == "\033[<2u\033[?1049l\033[<1u");
  CHECK(Undone("\033]11;#102030\a\033]2;title\a") == "\033]111\a\033[23;0t");
}

TEST_CASE("dropping a sequence never joins its neighbours into one that would be dropped") {
  const std::vector<std::string> parts = {"\033", "[",    "]",  "52;", "c;",   "21",   "t",
                                          "\a",   "\\",   "P",  "$q",  "\x05", "\x18", "\xc2",
                                          "?",    "\x9b", "\n", "8;",  "\033Z"};
  std::mt19937 random(15);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int round = 0; round < 20000; ++round) {
    std::string bytes;
    for (int i = 0; i < 12; ++i) bytes += parts[random() % parts.size()];
    const std::string once = OutputFilter(TerminalAccess::kFiltered).Filter(bytes, true);
    if (OutputFilter(TerminalAccess::kFiltered).Filter(once, true) != once) FAIL(Printable(bytes));
  }
  SUCCEED();
}

}  // namespace
}  // namespace cordon::enforcer
