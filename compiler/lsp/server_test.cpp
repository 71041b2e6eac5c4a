#include <nlohmann/json.hpp>

#include "compiler/lsp/completion.h"
#include "compiler/lsp/definition.h"
#include "compiler/lsp/glossary.h"
#include "compiler/lsp/hover.h"
#include "compiler/syntax/parse.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon::lsp {
namespace {

using nlohmann::json;
using testing::Has;

llvm::Expected<std::string> ReadUsed(const std::string& /*path*/) {
  return "use \"again.cordon\"\n# For ```all```.\npolicy team {}";
}

// '^' marks the cursor.
std::pair<Document, size_t> Marked(std::string text) {
  const size_t offset = text.find('^');
  return {Document("/p.cordon", text.erase(offset, 1)), offset};
}

std::string Offered(const std::string& text) {
  const auto [document, offset] = Marked(text);
  std::string labels = " ";
  for (const Completion& item : Complete(document, offset, ReadUsed).items) {
    labels += item.label + " ";
  }
  return labels;
}

std::string Hovered(const std::string& text) {
  const auto [document, offset] = Marked(text);
  return HoverAt(document, offset, ReadUsed).value_or(Hover()).markdown;
}

TEST_CASE("completion offers what fits the place") {
  const std::string in = "policy p {\n  broken line here\n  ";
  CHECK(Offered("^") == " cordon main param policy test use ");
  CHECK(Offered("policy p ^") == " extends within ");
  CHECK_THAT(Offered("use \"t.cordon\"\npolicy p extends std.base,\n ^"),
             Has(" team ") && Has(" std.base ") && !Has(" p "));
  CHECK(Offered(in + "env\n{ pa^") == " pass set ");
  CHECK(Offered(in + "isolation ^") == " microvm gvisor namespace process language ");
  CHECK(Offered(in + "mounts { read \"/a\" ^") == " at noexec optional size ");
  CHECK_THAT(Offered(in + "mounts { read \"/a\",\n wr^"), Has(" write "));
  CHECK_THAT(Offered(in + "syscalls { allow read, # why\n op^"),
             Has(" openat ") && Has(" @file-io ") && !Has(" deny ") && !Has(" socketcall "));
  CHECK_THAT(Offered(in + "syscalls { allow @^"), Has(" @file-io "));
  CHECK(Offered(in + "syscalls { deny read ^") == " if quiet with ");
  CHECK_THAT(Offered(in + "syscalls { deny read with ^"), Has(" EACCES ") && !Has(" read "));
  CHECK(Offered(in + "syscalls { allow socket if ^") == " domain type protocol not ");
  CHECK(Offered(in + "syscalls { allow socket if type == ^").starts_with(" SOCK_"));
  CHECK(Offered(in + "syscalls { allow socket if domain in (^").starts_with(" AF_"));
  CHECK_THAT(Offered(in + "capabilities { allow ^"), Has(" net_raw "));
  CHECK_THAT(Offered(in + "network { allow \"a\" { ^"), Has(" GET ") && Has(" ask "));
  CHECK_THAT(Offered(in + "network { allow \"a\" { ask ^"), Has(" fetch ") && Has(" tool "));
  CHECK(Offered(in + "network { allow \"a\" { push \"/a\" ^") == " quiet to ");
  CHECK(Offered(in + "network { allow \"a\" ^") == " private quiet rate until upload ");
  CHECK(Offered(in + "mcp { ^") == " allow ask deny tool ");
  CHECK(Offered(in + "python { allow ^") == " attribute builtin import ");
  CHECK(Offered(in + "minimum ^") == " firecracker qemu kernel runsc ");
  CHECK_THAT(Offered(in + "audit { alert a on file, ^"), Has(" new-host "));
  CHECK_THAT(Offered("test \"t\" { deny syscall ^"), Has(" ptrace ") && !Has("@"));
  CHECK(Offered("param a\nparam b\n" + in + "workdir \"/x/${^") == " a b ");
  CHECK(Offered(in + "workdir \"/x^\"") == " ");
  CHECK(Offered(in + "# ^") == " ");
}

TEST_CASE("hover says what a word is where it stands") {
  const std::string in = "policy p { syscalls { ";
  CHECK(Hovered(in + "ki^ll kill") == "Ends the process that made the call.");
  CHECK_THAT(Hovered(in + "kill ki^ll"), Has("kill(pid:32, sig:32)") && Has("`@signals`"));
  CHECK_THAT(Hovered(in + "allow op^en"), Has("2 on x86_64, absent on aarch64"));
  CHECK_THAT(Hovered(in + "allow @sw^ap"), Has("`swapoff`, `swapon`"));
  CHECK_THAT(Hovered(in + "allow ioctl if ar^g1 == 1"), Has("`request` is `arg1` of `ioctl`"));
  CHECK_THAT(Hovered(in + "allow openat if flags == O_DIR^ECTORY"),
             Has("65536 (0x10000) on x86_64 and 16384 (0x4000) on aarch64"));
  CHECK_THAT(Hovered("use \"t.cordon\"; policy p extends te^am"),
             Has("``````\nFor ```all```.\n``````"));
  CHECK_THAT(Hovered("policy p extends std.ba^se"), Has("a shell"));
  CHECK(Hovered(in + "allow opn^at").empty());
}

TEST_CASE("the glossary has every syscall, group and keyword") {
  for (const std::string_view name : SyscallNames()) {
    CAPTURE(name);
    CHECK(Gloss("syscall", name).empty() !=
          (SyscallNumber(Arch::kX86_64, name) || SyscallNumber(Arch::kAarch64, name)));
  }
  for (const std::string_view name : SyscallGroupNames()) CHECK(!Gloss("group", name).empty());

  const std::string text =
      testing::Read(testing::SourcePath("testdata/policies/whole_language.cordon"));
  for (const Token& token : Lex(text)) {
    const Cursor cursor(text, token.text.data() - text.data());
    for (const std::string_view keyword : WhatMayFollow(cursor.Start()).keywords) {
      CAPTURE(keyword, cursor.Start());
      CHECK(!KeywordGloss(cursor, keyword).empty());
    }
  }
}

TEST_CASE("every place in a half-written file can be asked about") {
  const std::string text =
      "} { policy\nparam\nuse \"\\\n main policy é extends , { syscalls { allow if ( , @ } } }"
      " \"${ \"$ test { deny syscall ( { { ; , policy p";
  for (size_t end = 0; end <= text.size(); ++end) {
    const Document document("/p.cordon", text.substr(0, end));
    for (size_t offset = end - std::min<size_t>(end, 3); offset <= end; ++offset) {
      CHECK(document.OffsetOf(Complete(document, offset, ReadUsed).replaced.end) <= end);
      HoverAt(document, offset, ReadUsed);
    }
  }
}

std::vector<json> Converse(const std::vector<std::string>& bodies) {
  std::string input;
  for (const std::string& body : bodies) {
    input += "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
  }
  std::string out = testing::RunCordon({"lsp"}, {.input = input}).out;
  std::vector<json> replies;
  for (size_t length = 0; !out.empty(); out.erase(0, length)) {
    length = std::stoul(out.substr(out.find(' ')));
    out.erase(0, out.find('{'));
    replies.push_back(json::parse(out.substr(0, length)));
  }
  return replies;
}

std::string Open(const std::string& uri, const std::string& text) {
  return json{{"method", "textDocument/didOpen"},
              {"params", {{"textDocument", {{"uri", uri}, {"text", text}}}}}}
      .dump();
}

const std::string kInitialize = R"({"id": 1, "method": "initialize"})";

TEST_CASE("an unsaved file counts for the files that use it") {
  const std::vector<json> replies =
      Converse({kInitialize, Open("file:///n%20o/a.cordon", "use \"b.cordon\"\r\npolicy a {}"),
                Open("file:///n%20o/b.cordon", "\npolicy b { isolation x }")});
  REQUIRE(replies.size() == 4);
  CHECK(replies[1]["params"]["diagnostics"][0]["code"] == "bad-use");
  CHECK_THAT(replies[2]["params"]["diagnostics"][0]["message"],
             Has("/n o/b.cordon:2: unknown isolation level"));
  CHECK(replies[3]["params"]["diagnostics"][0]["range"]["start"] ==
        json{{"line", 1}, {"character", 21}});
}

TEST_CASE("a bad message gets an error, and the server goes on") {
  std::vector<json> codes;
  for (const json& reply : Converse(
           {R"({"id": 0, "method": "shutdown"})", kInitialize, "{", "[]",
            R"({"id": 2, "method": "no/such"})", R"({"id": 3, "method": "textDocument/hover"})",
            R"({"method": "shutdown", "id": )" + std::string(100'000, '[') +
                std::string(100'000, ']') + "}"})) {
    codes.push_back(reply.value("/error/code"_json_pointer, 0));
  }
  CHECK(json(codes) == json{-32002, 0, -32700, -32600, -32601, -32602, 0});
  const testing::ProcessResult huge =
      testing::RunCordon({"lsp"}, {.input = "Content-Length: 99999999999\r\n\r\n"});
  CHECK(huge.status == 2);
  CHECK_THAT(huge.err, Has("limit of 32 MiB"));
}

}  // namespace
}  // namespace cordon::lsp
