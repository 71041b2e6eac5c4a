// Checks the comparison against the reference evaluators, on pairs of small random policies.
// Nothing that they tell apart may be missed, and each example that is given must hold.
#include <algorithm>
#include <map>
#include <random>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/compare.h"
#include "compiler/check/load.h"
#include "compiler/policy/evaluate.h"
#include "compiler/policy/lapse_evaluate.h"
#include "compiler/policy/network_budgets.h"
#include "compiler/policy/runtime_evaluate.h"
#include "compiler/policy/whole_operation.h"
#include "support/testing/catch.h"
#include "support/text.h"

namespace cordon {
namespace {

using Effect = Difference::Effect;
using Texts = std::vector<std::string>;
using llvm::StringRef;

class Dice {
 public:
  size_t Below(size_t count) { return random_() % count; }
  std::string Of(const Texts& texts) { return texts[Below(texts.size())]; }
  std::string Path(const Texts& names, size_t most) {
    std::string path;
    for (size_t left = 1 + Below(most); left > 0; --left) path += "/" + Of(names);
    return path;
  }

 private:
  std::mt19937 random_{8};
};

// A section: how to make a rule, how much a policy permits of each probe, and how much it permits
// of a difference's example.
struct Section {
  std::string name;
  std::function<std::string(Dice&)> rule;
  std::function<std::vector<int>(const Policy&)> widths;
  std::function<int(const Policy&, const Difference&)> width_of_example;
  int rounds = 0;
  int unproved_percent = 5;
};

std::optional<Policy> Load(const Section& section, const Texts& rules) {
  return LoadPolicyText("p.cordon",
                        "policy p { " + section.name + " {\n" + llvm::join(rules, "\n") + "\n} }")
      .policy;
}

void CheckExamples(const Section& section, const Policy& before, const Policy& after,
                   const Differences& differences) {
  for (const Difference& each : differences) {
    if (!each.proved || each.effect == Effect::kChanged || each.section == "audit") continue;
    const int change =
        section.width_of_example(after, each) - section.width_of_example(before, each);
    if (each.effect == Effect::kWider ? change <= 0 : change >= 0) {
      FAIL("false example: " << each.example << " " << each.note);
    }
  }
}

void CheckPairs(const Section& section) {
  Dice dice;
  std::map<std::string, int> met;
  for (int round = 0; round < section.rounds; ++round) {
    Texts old_rules;
    for (size_t left = 1 + dice.Below(5); left > 0; --left) old_rules.push_back(section.rule(dice));
    Texts new_rules(old_rules.rbegin(), old_rules.rend());
    const size_t edit = dice.Below(7);
    if (edit % 2 == 1) new_rules.pop_back();
    if (edit >= 2) new_rules.push_back(section.rule(dice));
    const std::optional<Policy> before = Load(section, old_rules);
    const std::optional<Policy> after = Load(section, new_rules);
    if (!before || !after) continue;
    INFO(llvm::join(old_rules, "\n") << "\n-- becomes --\n" << llvm::join(new_rules, "\n"));

    const Differences differences = ComparePolicies(*before, *after);
    const auto says = [&](Effect effect) {
      return std::ranges::count(differences, effect, &Difference::effect) > 0;
    };
    const std::vector<int> was = section.widths(*before);
    const std::vector<int> now = section.widths(*after);
    const bool wider = !std::ranges::equal(was, now, std::greater_equal());
    if (wider) REQUIRE(says(Effect::kWider));
    if (wider) REQUIRE_FALSE(FindExcess(*before, *after, {"/h", "/c"}).empty());
    if (!says(Effect::kWider)) REQUIRE(FindExcess(*before, *after, {"/h", "/c"}).empty());
    if (was != now) REQUIRE_FALSE(differences.empty());
    if (edit == 0) REQUIRE(differences.empty());
    CheckExamples(section, *before, *after, differences);
    ++met[wider ? "wider" : (was == now ? "same" : "narrower")];
    if (!std::ranges::all_of(differences, &Difference::proved)) ++met["unproved"];
  }
  for (const char* const outcome : {"wider", "same", "narrower"}) {
    CAPTURE(outcome);
    CHECK(met[outcome] > section.rounds / 20);
  }
  CHECK(met["unproved"] < section.rounds * section.unproved_percent / 100);
}

std::string Between(const std::string& text, char open, char close) {
  return StringRef(text).split(open).second.rsplit(close).first.str();
}

Texts Paths(const Texts& names, int depth) {
  Texts paths = {""};
  for (size_t i = 0; std::ranges::count(paths[i], '/') < depth; ++i) {
    for (const std::string& name : names) paths.push_back(paths[i] + "/" + name);
  }
  paths.front() = "/";
  return paths;
}

int CallWidth(const Policy& policy, Arch arch, uint32_t number, std::array<uint64_t, 6> args) {
  const Verdict verdict = Decide(policy.syscalls, arch, {AuditArch(arch), number, args}).verdict;
  if (verdict.action < Action::kDeny) return 10 - static_cast<int>(verdict.action);
  return verdict.quiet && number != SyscallNumber(arch, "clone3") ? 1 : 0;
}

TEST_CASE("generated syscall rules differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    const auto test = [&] {
      return dice.Of({"arg0", "arg1", "arg1 & 3", "arg0:64"}) +
             dice.Of({" == ", " != ", " < ", " >= "}) + dice.Of({"0", "1", "2", "3"});
    };
    const std::string action = dice.Of({"allow", "allow", "allow", "log", "ask", "deny", "kill"});
    if (dice.Below(10) == 0) return "default " + action;
    return action + " " + dice.Of({"socket", "kill", "socket, kill", "dup2"}) +
           dice.Of(
               {"", " if " + test(), " if " + test() + dice.Of({" and ", " or not "}) + test()}) +
           (action == "deny" ? dice.Of({"", " quiet"}) : "");
  };
  const auto widths = [](const Policy& policy) {
    std::vector<int> all;
    for (const char* const name : {"socket", "kill", "dup2", "read"}) {
      for (const uint64_t first : {0ULL, 1ULL, 2ULL, 3ULL, 4ULL, 1ULL << 32, (1ULL << 32) + 2}) {
        for (uint64_t second = 0; second < 8; ++second) {
          const uint32_t number = *SyscallNumber(Arch::kX86_64, name);
          all.push_back(CallWidth(policy, Arch::kX86_64, number, {first, second}));
        }
      }
    }
    return all;
  };
  const auto of_example = [](const Policy& policy, const Difference& difference) {
    const Arch arch = difference.note.empty() ? Arch::kX86_64 : Arch::kAarch64;
    const StringRef name = StringRef(difference.example).split(' ').second.split('(').first;
    const std::string list = Between(difference.example, '(', ')');
    std::array<uint64_t, 6> args{};
    size_t count = 0;
    for (const StringRef text : llvm::split(list, ", ")) text.getAsInteger(0, args.at(count++));
    return CallWidth(policy, arch, SyscallNumber(arch, name).value_or(9999), args);
  };
  CheckPairs({"syscalls", rule, widths, of_example, 250});
}

TEST_CASE("generated mounts and covers differ as the evaluator says") {
  constexpr std::array kAccesses = {Access::kRead, Access::kWrite, Access::kExecute};
  const auto rule = [](Dice& dice) {
    const auto path = [&] { return '"' + dice.Path({"a", "b"}, 2) + '"'; };
    if (dice.Below(3) == 0) {
      return dice.Of({"hide \"", "protect \""}) +
             dice.Path({"a", "b", "*", "**", "a*", "*b", "?", "[!a]*"}, 3) + '"';
    }
    if (dice.Below(12) == 0) return "tmpfs " + path();
    return dice.Of({"read ", "write "}) + path() + dice.Of({"", " at " + path()}) +
           dice.Of({"", "", " noexec"});
  };
  const auto widths = [&, paths = Paths({"a", "b", "ab", "cc"}, 3)](const Policy& policy) {
    const FileView view(policy, {"/h", "/c"});
    std::vector<int> all;
    for (const std::string& path : paths) {
      for (const Access access : kAccesses) {
        all.push_back(view.DecideOnHost(access, path).allowed ? 1 : 0);
      }
    }
    return all;
  };
  const auto of_example = [&](Policy policy, const Difference& difference) {
    if (difference.note.starts_with("if it is absent")) {
      std::erase_if(policy.covers,
                    [](const Cover& cover) { return cover.kind == Cover::Kind::kHide; });
    }
    const FileView view(policy, {"/h", "/c"});
    const std::string path = Between(difference.example, '"', '"');
    for (const Access access : kAccesses) {
      if (!difference.example.starts_with(AccessName(access))) continue;
      return view.DecideOnHost(access, path).allowed ? 1 : 0;
    }
    // What it may write, and run, in a tmpfs.
    if (!view.Decide(Access::kWrite, path).allowed) return 0;
    return view.Decide(Access::kExecute, path).allowed ? 2 : 1;
  };
  CheckPairs({"mounts", rule, widths, of_example, 500});
}

TEST_CASE("generated Python rules differ as the evaluator says") {
  const Texts modules = {"a", "a.b", "a.b.c", "a.bc", "b", "a.d", "c"};
  const Texts attributes = {"a", "_a", "__init__"};
  const auto rule = [&](Dice& dice) {
    return dice.Of({"allow ", "allow ", "deny "}) +
           (dice.Below(3) == 0 ? "attribute " + dice.Of(attributes) : "import " + dice.Of(modules));
  };
  const auto width = [](const Policy& policy, PythonRule::Kind kind, std::string_view name) {
    if (const PythonRule* const decider = DecidePython(policy.python, kind, name)) {
      return static_cast<int>(decider->allow ? PythonDefault::kOpen : PythonDefault::kClosed);
    }
    return static_cast<int>(DefaultInPython(kind, name));
  };
  const auto widths = [&](const Policy& policy) {
    std::vector<int> all;
    all.reserve(modules.size() + attributes.size());
    for (const auto& name : modules) all.push_back(width(policy, PythonRule::Kind::kImport, name));
    for (const auto& name : attributes) {
      all.push_back(width(policy, PythonRule::Kind::kAttribute, name));
    }
    return all;
  };
  const auto of_example = [&](const Policy& policy, const Difference& difference) {
    const auto [verb, name] = StringRef(difference.example).split(' ');
    return width(policy, *std::ranges::find(kPythonKinds, verb.str(), PythonKindName), name);
  };
  CheckPairs({"python", rule, widths, of_example, 250});
}

int Width(const NetworkDecision& decision) {
  return static_cast<int>(Action::kDeny) - static_cast<int>(decision.action);
}

int SecretWidth(const Policy& policy, const Endpoint& endpoint) {
  const auto applies = [&](const SecretRule& secret) { return SecretApplies(secret, endpoint); };
  return std::ranges::any_of(policy.network.secrets, applies) ? 1 : 0;
}

int NetworkExampleWidth(const Policy& policy, const Difference& difference) {
  const NetworkRules& rules = policy.network;
  const std::string text = Between(difference.example, '"', '"');
  const auto [verb, rest] = StringRef(difference.example).split(' ');
  if (verb == "http") {
    const auto [host, path] = StringRef(text).split("://").second.split('/');
    const Endpoint endpoint = *Endpoint::Parse(host, text.starts_with("https") ? 443 : 80);
    return Width(DecideRequest(rules, endpoint, rest.split(' ').first, "/" + path.str()));
  }
  const Endpoint endpoint = *Endpoint::Parse(text);
  if (verb == "secret") return SecretWidth(policy, endpoint);
  const StringRef note = difference.note;
  if (StartsWith(note, "for any request")) return Width(DecideRequest(rules, endpoint, "PUT", "/"));
  if (!StartsWith(note, "if the name")) return Width(DecideConnect(rules, endpoint));
  const auto address = IpAddress::Parse(note.rsplit(' ').second);
  return Width(DecideResolved(rules, endpoint, address.value_or(*IpAddress::Parse("192.168.0.1"))));
}

TEST_CASE("generated host rules differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    const std::string host =
        '"' +
        dice.Of({"a.test", "b.a.test", "*.a.test", "*.test", "*", "localhost", "10.0.0.0/7",
                 "10.1.0.0/16", "11.0.0.1", "0.0.0.0/0", "127.0.0.0/8", "[::/0]", "[::1]"}) +
        dice.Of({"", "", ":443", ":22", ":1-100", ":80-443"}) + '"';
    return dice.Of({"allow " + host, "allow " + host, "allow " + host + " private", "ask " + host,
                    "deny " + host, "deny " + host, "allow " + host + " { GET \"/a\" }",
                    "secret S for " + host});
  };
  const auto widths = [](const Policy& policy) {
    const NetworkRules& rules = policy.network;
    std::vector<int> all;
    for (const char* const host :
         {"a.test", "b.a.test", "c.a.test", "c.test", "other", "localhost", "10.0.0.1", "10.1.0.1",
          "11.0.0.1", "11.0.0.2", "12.0.0.1", "127.0.0.1", "127.0.0.2", "[::1]", "[2600::1]",
          "[64:ff9b::b00:1]"}) {
      for (const uint16_t port : {22, 23, 80, 81, 101, 443, 444}) {
        const Endpoint endpoint = *Endpoint::Parse(host, port);
        all.push_back(Width(DecideConnect(rules, endpoint)));
        all.push_back(all.back() > 0 ? SecretWidth(policy, endpoint) : 0);
        for (const char* const path : {"/a", "/b"}) {
          all.push_back(Width(DecideRequest(rules, endpoint, "GET", path)));
        }
        if (!endpoint.name.ends_with("a.test")) continue;
        for (const char* const address :
             {"10.0.0.1", "10.1.0.1", "11.0.0.1", "12.0.0.1", "2600::1"}) {
          all.push_back(Width(DecideResolved(rules, endpoint, *IpAddress::Parse(address))));
        }
      }
    }
    return all;
  };
  CheckPairs({"network", rule, widths, NetworkExampleWidth, 250});
}

TEST_CASE("generated HTTP blocks differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    return "allow \"a.test:443\" { " + dice.Of({"", "", "", "ask ", "deny "}) + "GET \"" +
           dice.Path({"a", "b", "*", "**", "a*", "*b"}, 2) + dice.Of({"", "", "", "/"}) + "\" }";
  };
  Texts paths = Paths({"a", "b", "ab", "c", "a%2fb", "a;b"}, 2);
  for (const std::string& path : Paths({"a", "b"}, 3)) {
    paths.insert(paths.end(), {path, path + "/"});
  }
  const auto widths = [&](const Policy& policy) {
    std::vector<int> all;
    all.reserve(paths.size());
    for (const std::string& path : paths) {
      all.push_back(Width(DecideRequest(policy.network, {"a.test", {}, 443}, "GET", path)));
    }
    return all;
  };
  CheckPairs({"network", rule, widths, NetworkExampleWidth, 250});
}

// The words of an example, without their quotes.
Attempt AttemptOf(const std::string& example) {
  Texts words;
  for (const StringRef word : llvm::split(example, ' ')) words.emplace_back(word.trim('"'));
  return testing::Must(ParseAttempt(words.front(), {words.begin() + 1, words.end()}));
}

// A request that is read counts for less than one that passes unread.
int AttemptWidth(const NetworkRules& rules, const Attempt& attempt) {
  const Endpoint endpoint = *Endpoint::Parse(attempt.endpoint);
  if (attempt.kind == Attempt::Kind::kConnect) return Width(DecideConnect(rules, endpoint));
  const NetworkDecision request =
      DecideRequest(rules, endpoint, attempt.method, attempt.request_path);
  if (attempt.kind == Attempt::Kind::kOperation) {
    return Width(DecideWhole(rules, endpoint, request, attempt.operation));
  }
  return Width(request);
}

std::function<std::vector<int>(const Policy&)> WidthsOf(const Texts& examples) {
  std::vector<Attempt> attempts;
  std::ranges::transform(examples, std::back_inserter(attempts), AttemptOf);
  return [attempts](const Policy& policy) {
    std::vector<int> all;
    all.reserve(attempts.size());
    for (const Attempt& attempt : attempts) all.push_back(AttemptWidth(policy.network, attempt));
    return all;
  };
}

int OperationExampleWidth(const Policy& policy, const Difference& difference) {
  return AttemptWidth(policy.network, AttemptOf(difference.example));
}

std::string InBlock(Dice& dice, const std::string& line) {
  return "allow \"a.test:443\" { " + dice.Of({"", "", "", "ask ", "deny "}) + line + " }";
}

TEST_CASE("generated git lines differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    const std::string repository = '"' + dice.Path({"a", "a", "b", "A", "*", "**", "a*"}, 2) + '"';
    const std::string ref = "\"refs" + dice.Path({"a", "b", "*", "**"}, 2) + '"';
    return InBlock(
        dice,
        dice.Of({"fetch " + repository, "fetch " + repository, "push " + repository + " to " + ref,
                 "push " + repository + " to " + ref, "delete " + ref + " from " + repository,
                 "POST \"" + dice.Of({"/**", "/a/**", "/*/git-receive-pack"}) + '"'}));
  };
  Texts examples;
  for (const char* const repository : {"/a", "/A", "/b.git", "/ab", "/a/a", "/a/b/.git", "/c/a"}) {
    const std::string url = std::string("https://a.test") + repository;
    examples.push_back("fetch " + url);
    for (const std::string ref : {"refs/a", "refs/c", "refs/a/b", "refs/b/a", "refs/a/a/a"}) {
      examples.insert(examples.end(),
                      {"push " + url + " to " + ref, "delete " + ref + " from " + url});
    }
  }
  CheckPairs({"network", rule, WidthsOf(examples), OperationExampleWidth, 250, 25});
}

TEST_CASE("generated tool lines differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    const std::string path = '"' + dice.Path({"a", "b", "A", "*", "**"}, 2) + '"';
    const std::string tool = "tool \"" + dice.Of({"a", "b", "a*", "*b", "*", "a/b"}) + '"';
    return InBlock(
        dice, dice.Of({tool, tool, tool + " at " + path, tool + " at " + path, "POST " + path}));
  };
  Texts examples;
  for (const char* const path :
       {"/a", "/A", "/b", "/c", "/a/", "/a/b", "/b/a", "/a%2fb", "/a/b/c"}) {
    for (const std::string tool : {"a", "b", "ab", "c", "a/b"}) {
      examples.push_back("tool " + tool + " at https://a.test" + path);
    }
  }
  CheckPairs({"network", rule, WidthsOf(examples), OperationExampleWidth, 250, 25});
}

TEST_CASE("generated tools of a server on standard input differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    return dice.Of({"", "", "ask ", "deny "}) + "tool \"" +
           dice.Of({"a", "b", "a*", "*b", "*", "a/b", "a%2Fb"}) + '"';
  };
  const auto widths = [](const Policy& policy) {
    std::vector<int> all;
    for (const char* const tool : {"a", "b", "ab", "ac", "cb", "c", "a/b", "a%2Fb"}) {
      all.push_back(Width(DecideTool(*policy.mcp, tool)));
    }
    return all;
  };
  const auto of_example = [](const Policy& policy, const Difference& difference) {
    return Width(DecideTool(*policy.mcp, Between(difference.example, '"', '"')));
  };
  CheckPairs({"mcp", rule, widths, of_example, 250});
}

NetworkRules AfterReading(const Policy& policy, const Texts& files) {
  NetworkRules rules = policy.network;
  const LapseRules until(policy, {"/h", "/c"});
  for (const std::string& file : files) until.Read(file, rules.lapses);
  return rules;
}

TEST_CASE("generated grants that lapse differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    const auto pattern = [&] {
      return '"' + dice.Of({"/d", "/d/a", "/d/b", "/d/a*", "/e/a"}) + '"';
    };
    return dice.Of({"allow", "allow", "allow", "ask"}) + " \"" + dice.Of({"a.test", "*.test"}) +
           ":443\"" +
           dice.Of({"", " until read " + pattern(), " until read " + pattern(),
                    " until read " + pattern() + ", " + pattern()}) +
           dice.Of({"", "", "", " { GET \"/**\" }", " { GET \"/a\"; ask GET \"/b\" }",
                    " { fetch \"/a\" }"});
  };
  const auto in_one_state = WidthsOf(
      {"connect a.test", "connect b.test", "http GET https://a.test/a", "http GET https://a.test/b",
       "http GET https://b.test/c", "fetch https://a.test/a", "fetch https://b.test/b"});
  const auto widths = [&](const Policy& policy) {
    std::vector<int> all;
    for (const Texts& files : std::vector<Texts>{
             {}, {"/d/a"}, {"/d/ab"}, {"/d/b"}, {"/d/c"}, {"/d/ab", "/d/b"}, {"/d/a", "/d/b"}}) {
      llvm::append_range(all, in_one_state({.network = AfterReading(policy, files)}));
    }
    return all;
  };
  const auto of_example = [](const Policy& policy, const Difference& difference) {
    Texts files;
    for (const StringRef word : llvm::split(difference.note, '"')) {
      if (StartsWith(word, "/")) files.emplace_back(word);
    }
    const Policy later{.network = AfterReading(policy, files)};
    const bool opens = StringRef(difference.note).contains("for any request");
    return opens ? Width(DecideRequest(later.network,
                                       *Endpoint::Parse(Between(difference.example, '"', '"')),
                                       "PUT", "/"))
                 : OperationExampleWidth(later, difference);
  };
  CheckPairs(
      {R"(mounts { read "/d"; read "/d" at "/e" } network)", rule, widths, of_example, 250, 25});
}

// How much gets through to `hosts`, if each in turn is sent all that it takes.
int Through(const NetworkRules& rules, const Texts& hosts, uint64_t window_s) {
  constexpr int kUnlimited = 100;
  NetworkBudgets budgets;
  int total = 0;
  for (uint64_t second = 0; second < std::max<uint64_t>(window_s, 1); ++second) {
    for (const std::string& host : hosts) {
      const Endpoint endpoint{host, {}, 443};
      while (total < kUnlimited &&
             !(window_s == 0 ? budgets.SpendBytes(rules, endpoint, 1)
                             : budgets.SpendRequest(rules, endpoint, second * 1000))) {
        ++total;
      }
    }
  }
  return total;
}

TEST_CASE("generated budgets differ as the evaluator says") {
  const auto rule = [](Dice& dice) {
    return "allow \"" + dice.Of({"a.test", "b.test", "*.test"}) + ":443\"" +
           dice.Of({" upload " + dice.Of({"1", "2", "4"}) + "B",
                    " rate " + dice.Of({"1", "2", "4"}) + " per " + dice.Of({"1s", "2s", "3s"})});
  };
  const auto widths = [](const Policy& policy) {
    std::vector<int> all;
    for (const Texts& hosts :
         std::vector<Texts>{{"a.test"}, {"c.test"}, {"a.test", "b.test", "c.test"}}) {
      for (const uint64_t window_s : {0, 1, 2, 3, 6})
        all.push_back(Through(policy.network, hosts, window_s));
    }
    return all;
  };
  const auto of_example = [](const Policy& policy, const Difference& difference) {
    const StringRef example = difference.example;
    const Texts hosts =
        StartsWith(example, "connect")
            ? Texts{StringRef(Between(difference.example, '"', '"')).split(':').first.str()}
            : Texts{"a.test", "b.test", "c.test"};
    const bool of_rate = example.contains("rate");
    return Through(policy.network, hosts,
                   of_rate ? example.split(" per ").second.front() - '0' : 0);
  };
  CheckPairs({R"(network { allow "*.test:443" } network)", rule, widths, of_example, 250, 25});
}

}  // namespace
}  // namespace cordon
