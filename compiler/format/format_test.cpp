#include "compiler/format/format.h"

#include <random>

#include "compiler/check/load.h"
#include "compiler/policy/policy_json.h"
#include "compiler/syntax/lexer.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

std::string Format(std::string_view text) {
  const Formatted formatted = FormatPolicy("p.cordon", text);
  INFO(formatted.diagnostics);
  REQUIRE(formatted.text);
  CHECK(FormatPolicy("p.cordon", *formatted.text).text == formatted.text);
  return *formatted.text;
}

std::vector<std::string> Comments(std::string_view text) {
  std::vector<std::string> comments;
  for (const Token& token : Lex(text)) {
    if (token.kind == Token::Kind::kComment) {
      comments.push_back(llvm::StringRef(token.text).rtrim().str());
    }
  }
  return comments;
}

// The rules, without their line numbers.
std::string Meaning(std::string_view text) {
  LoadedPolicy loaded = LoadPolicyText("p.cordon", text, {.keep_required_params = true});
  INFO(loaded.diagnostics);
  REQUIRE(loaded.policy);
  loaded.policy->sources.clear();
  std::string json = PolicyJson(*loaded.policy);
  for (size_t at = 0; (at = json.find("p.cordon:", at)) != std::string::npos;) {
    json.erase(at, json.find('"', at) - at);
  }
  return json;
}

TEST_CASE("spaces, indentation, blank lines and comments") {
  CHECK(Format(R"(

#Top.   
param   a="x";;
policy p
extends std.base ,
{ isolation namespace ;


	syscalls
	{

allow read , # one
 # own line
write # two
allow socket if domain in( 1 ,2, )and(type&0xf)!=3 or
not arg0 : 32==-1
deny ioctl if arg1 in (
1,
2,
)

}
mounts{read "/é" # a
read "/longer"      # b

tmpfs "/t" size 1 MiB } env {
} resources{pids 1;time 1m;}
}
test "t"{deny syscall socket ( 1 )})") == R"(#Top.
param a = "x"
policy p
    extends std.base {
  isolation namespace

  syscalls {
    allow read,  # one
        # own line
        write  # two
    allow socket if domain in (1, 2) and (type & 0xf) != 3 or
        not arg0:32 == -1
    deny ioctl if arg1 in (
        1,
        2
    )
  }
  mounts {
    read "/é"       # a
    read "/longer"  # b

    tmpfs "/t" size 1MiB
  }
  env {} resources { pids 1; time 1m }
}
test "t" { deny syscall socket(1) }
)");
}

TEST_CASE("how a file was saved") {
  CHECK(Format("").empty());
  CHECK(Format("\ufeffpolicy p{\r\nenv{}\n}") == "policy p {\r\n  env {}\r\n}\r\n");
  CHECK(Format(std::string("\xff\xfe#\0\xe9\0\r\0\n\0", 10)) == "#é\r\n");
}

TEST_CASE("a syntax error stops formatting, and a checker's error does not") {
  const Formatted broken = FormatPolicy("p.cordon", "policy p { env { pass } }");
  CHECK_FALSE(broken.text);
  CHECK_THAT(broken.diagnostics, testing::Has("p.cordon:1:23: error: expected a name"));
  CHECK(Format("policy p{syscalls{allow opnat}}") == "policy p { syscalls { allow opnat } }\n");
}

TEST_CASE("however a policy is laid out, formatting keeps its comments and its meaning") {
  const std::string original =
      testing::Read(testing::SourcePath("testdata/policies/whole_language.cordon"));
  const std::string meaning = Meaning(original);
  std::mt19937 random(Catch::rngSeed());
  const auto any = [&](std::vector<std::string> choices) {
    return choices[random() % choices.size()];
  };
  for (int round = 0; round < 40; ++round) {
    std::string text;
    for (const Token& token : Lex(original)) {
      const std::string broken = any({"", "", "\n", "\n\n\n", " # c \n", "\n#d\n\n# e\n"});
      if (token.text == "}") text += broken + any({"", ";"});
      text += std::string(token.text) + any({" ", "\t", "   "});
      if (token.kind == Token::Kind::kNewline || token.text == "," || token.text == "{" ||
          token.text == "(" || token.text == "and" || token.text == ";") {
        text += broken;
      }
    }
    CAPTURE(text);
    const std::string formatted = Format(text);
    CHECK(Comments(formatted) == Comments(text));
    CHECK(Meaning(formatted) == meaning);
  }
}

}  // namespace
}  // namespace cordon
