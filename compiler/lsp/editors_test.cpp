// The server under a real editor, and the TextMate grammar under the tokenizer of a real one.
#include <set>

#include "compiler/syntax/lexer.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using testing::SourcePath;

TEST_CASE("Neovim checks, mends, explains, completes, formats and navigates a policy") {
  if (!testing::IsOnPath("nvim")) CORDON_SKIP("nvim is not on PATH");
  const testing::Scratch scratch;
  scratch.Write("dé jà/team.cordon", "# Shared.\npolicy team {}\n");
  const std::string policy = scratch.Write("agent.cordon", R"(use "dé jà/team.cordon"
param data = "/srv"
policy agent extends team, std.base {
mounts{read "/🙂é/${data}"};syscalls{allow opnat}
syscalls{allow socket if domain==AF_UNIX}
}
)");
  const testing::ProcessResult result = testing::Run(
      {"nvim", "--headless", "--clean", "-n", "-S", SourcePath("testdata/editors/neovim.lua")},
      {.cwd = scratch.path(),
       .env = {{"CORDON", testing::BuiltPath("cordon")},
               {"HOME", scratch.path()},
               {"XDG_CACHE_HOME", scratch / "cache"}}});
  INFO(result.err);
  CHECK(result.out ==
        "diagnostic opnat unknown syscall 'opnat'; did you mean 'openat'?\n"
        "hover ``` openat(dirfd:32, pathname:64, flags:32, mode:16) ``` Opens or creates a file.  "
        "Number: 257 on x86_64, 56 on aarch64. In `@file-io`.\n"
        "completion AF_\n"
        "definition agent.cordon data = \"/srv\"\n"
        "definition team.cordon team {}\n"
        "definition base.cordon std.base {\n"
        "exit 0\n");
  CHECK_THAT(testing::Read(policy),
             testing::Has("\n  mounts { read \"/🙂é/${data}\" }; syscalls { allow openat }\n"
                          "  syscalls { allow socket if domain == AF_UNIX }\n}\n"));
}

TEST_CASE("the TextMate grammar marks what the lexer finds") {
  if (!testing::IsOnPath("node") ||
      testing::Run({"node", "-e", "require('vscode-textmate'); require('vscode-oniguruma')"})
              .status != 0) {
    CORDON_SKIP("node does not find vscode-textmate and vscode-oniguruma; set NODE_PATH");
  }
  const auto marks = [](const std::string& text) {
    return testing::Run({"node", SourcePath("testdata/editors/scopes.js"),
                         SourcePath("grammar/cordon.tmLanguage.json")},
                        {.input = text})
        .out;
  };
  CHECK(marks("main policy a extends std.base { syscalls { kill kill, @aio; default deny\n"
              "read, write # \"a\n"
              "socket if arg0 == AF_UNIX; tmpfs \"#\\\"\" size 1 MiB \"open\nuse x") ==
        "kkkkkkkkkkk_e_kkkkkkk_uuuuuuuu___kkkkkkkk___kkkk_______uuuu__kkkkkkk_kkkk\n"
        "____________####\n"
        "_______kk______kk_ccccccc__kkkkk_sssss_kkkk_ccccc_sssss\nkkk__");

  const std::string text = testing::Read(SourcePath("testdata/policies/whole_language.cordon")) +
                           "use \"a\"; policy a within b { waive a \"b\"\n"
                           "syscalls { allow a if b or c } }; test \"a\" { deny write \"a\"\n"
                           "deny execute \"a\" }\n";
  const std::string marked = marks(text);
  REQUIRE(marked.size() == text.size());
  std::set<std::string_view> keywords;
  for (const Token& token : Lex(text)) {
    const std::string mark = marked.substr(token.text.data() - text.data(), token.text.size());
    CAPTURE(token.text, token.line);
    if (token.kind == Token::Kind::kComment) CHECK(mark == std::string(mark.size(), '#'));
    if (token.kind == Token::Kind::kString) CHECK(mark == std::string(mark.size(), 's'));
    if (token.kind == Token::Kind::kNumber) CHECK(mark == std::string(mark.size(), 'c'));
    if (mark == std::string(mark.size(), 'k')) keywords.insert(token.text);
  }
  for (const Literal& literal : Literals()) {
    CAPTURE(literal.text);
    if (std::isalpha(literal.text.front()) != 0) CHECK(keywords.contains(literal.text));
  }
}

}  // namespace
}  // namespace cordon
