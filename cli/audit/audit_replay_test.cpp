#include <filesystem>

#include "audit/review/sample_incident.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;

// Each line without its last three fields, which count it and name a run.
std::string WithoutRuns(llvm::StringRef csv) {
  std::string text;
  for (csv = csv.split('\n').second; !csv.empty(); csv = csv.split('\n').second) {
    text +=
        csv.split('\n').first.rsplit(',').first.rsplit(',').first.rsplit(',').first.str() + "\n";
  }
  return text;
}

struct Replayer : AuditedStore {
  ProcessResult Replay(const std::string& network, const std::string& rest = "",
                       Words flags = {}) const {
    scratch.Write("new.cordon",
                  "policy new extends std.base {\n  network { " + network +
                      " }\n  mounts { write \"/srv/project\" at \"/workspace\" }\n  " + rest +
                      "\n}\n");
    flags.insert(flags.begin(), {"replay", "--policy", "new.cordon", "--format", "csv"});
    return Audit(flags);
  }
};

const std::string kSameNetwork =
    R"(allow "api.example.com:443" { POST "/v1/**" }; secret API_TOKEN for "api.example.com")";
const std::string kHide = R"(mounts { hide "/workspace/.env" }; )";

TEST_CASE_METHOD(Replayer, "replay lists what a new policy would decide differently") {
  RecordIncident();
  const std::string last = RecordIncident("builder");
  const ProcessResult same = Replay(kSameNetwork, kHide);
  CHECK(same.status == 0);
  CHECK_THAT(same.err, Has("0 of 160 recorded actions") &&
                           Has("not observed in 2 of 2 runs: file-all") &&
                           Has("cannot know: syscalls that were allowed"));

  const ProcessResult wider = Replay(kSameNetwork + R"(; ask "*.example.net", "192.0.2.0/24:22")",
                                     "syscalls { allow mount if arg1 == 0x1f }");
  CHECK(wider.status == 1);
  CHECK(WithoutRuns(wider.out) ==
        "deny,allow,dns,drop.example.net,,new.cordon:2\n"
        "deny,allow,file,/workspace/.env,read,new.cordon:3\n"
        "deny,allow,syscall,mount,,new.cordon:4\n"
        "deny,ask,connect,192.0.2.7:22,,new.cordon:2\n");
  CHECK_THAT(wider.out, Has("new.cordon:4,140,2," + last));
  CHECK_THAT(wider.err, Has("cannot know: 138 were folded"));

  CHECK(WithoutRuns(Replay(R"(allow "api.example.com:443" { GET "/**" })",
                           kHide + R"(mounts { hide "/usr/bin/curl"; protect "/workspace/a.out" })"
                                   "; syscalls { kill mount }")
                        .out) ==
        "allow,deny,exec,/usr/bin/curl,,new.cordon:4\n"
        "allow,deny,file,/workspace/a.out,write,new.cordon:4\n"
        "allow,deny,http,api.example.com:443,POST /v1/notes,new.cordon:2\n"
        "deny,kill,syscall,mount,,new.cordon:4\n");
  CHECK(Replay(R"(allow "api.example.com")", kHide, {"--ran-under", "builder"})
            .out.ends_with("allow,allow without API_TOKEN,http,api.example.com:443,POST "
                           "/v1/notes,new.cordon:2,1,1," +
                           last + "\n"));
  CHECK(Replay("", "", {"--ran-under", "none"}).status == 2);
  CHECK_THAT(Replay("alow").err, Has("new.cordon:2:"));
}

TEST_CASE_METHOD(Replayer, "replay cannot know the requests of a connection that was not opened") {
  RecordRun(store,
            {AccessEvent(EventKind::kConnect, EventVerdict::kAllow, "api.example.com:443", "")});
  CHECK_THAT(Replay(kSameNetwork).err, Has("cannot know: 1 were connections whose requests"));
}

TEST_CASE_METHOD(Replayer, "replay judges refs, tools, lapses and budgets") {
  using namespace std::string_literals;
  const auto post = [](const std::string& path, std::vector<Detail> details) {
    details.insert(details.end(), {{"method", "POST"s}, {"path", path}, {"bytes_out", 600}});
    return AccessEvent(EventKind::kHttp, EventVerdict::kAllow, "a.test:443", "", details);
  };
  const auto push = [&](const std::string& verb, const Words& refs) {
    return post("/app.git/git-receive-pack", {{"git", verb}, {"refs", refs}});
  };
  RecordRun(store, {push("push", {"refs/heads/a", "refs/heads/main"}),
                    push("delete", {"refs/heads/a"}), post("/mcp", {{"tool", "search"s}}),
                    AccessEvent(EventKind::kFile, EventVerdict::kAllow, "/workspace/key", "",
                                {{"access", "read"s}}),
                    post("/mcp", {{"tool", "write"s}}),
                    AccessEvent(EventKind::kTool, EventVerdict::kAllow, "stdio", "",
                                {{"tool", "shell"s}})});
  const auto replay = [&](const std::string& rule, const std::string& rest = "") {
    return WithoutRuns(Replay("allow \"a.test\" " + rule, rest).out);
  };
  const std::string denied = "allow,deny,http,a.test:443,POST ";
  CHECK(replay("").empty());
  CHECK(replay(R"({ push "/app" to "refs/heads/*"; tool "search" })", R"(mcp { ask tool "*" })") ==
        "allow,ask,tool,stdio,shell,new.cordon:4\n" + denied +
            "/app.git/git-receive-pack to refs/heads/a,new.cordon:2\n" + denied +
            "/mcp tool write,new.cordon:2\n");
  CHECK_THAT(
      replay(R"({ push "/app" to "refs/heads/a"; delete "refs/heads/a" from "/app"; tool "*" })"),
      Has(denied + "/app.git/git-receive-pack to refs/heads/a,") && !Has("/mcp"));
  for (const char* const limit : {R"(until read "/workspace/k*")", "upload 2KB", "rate 3 per 1h"}) {
    CHECK(replay(limit) == denied + "/mcp tool write,new.cordon:2\n");
  }
  CHECK_THAT(Replay(R"(allow "a.test" until read "/workspace/other")").err,
             Has("cannot know: 4 came after reads that may not have been recorded"));
}

TEST_CASE(
    "a real run replays without a difference under its own policy, and with one under another") {
  const Site site = Site::ForEachUser();
  site.Write("key.pem", "made-up");
  site.Write("Makefile", "");
  const std::string body = R"(workdir "/w"; audit { files all }; mounts { write "." at "/w" }; )";
  site.Policy(body + R"(mounts { hide "/w/*.pem"; protect "/w/Makefile" })");
  site.Shell("cat key.pem; echo > Makefile; echo > out; echo > /usr/x; ls /etc /; unshare -U true");
  const Words replay = {"audit", "replay", "--policy", "p.cordon", "--format", "csv"};
  const ProcessResult same = site.Cordon(replay);
  CHECK(WithoutRuns(same.out).empty());
  CHECK(same.status == 0);

  site.Policy(body + R"(mounts { protect "/w/Makefile", "/w/out" }; syscalls { allow unshare })");
  CHECK(WithoutRuns(site.Cordon(replay).out) ==
        "deny,allow,file,/w/key.pem,read,p.cordon:2\n"
        "deny,allow,syscall,unshare,,p.cordon:2\n"
        "allow,deny,file,/w/out,write,p.cordon:2\n");
}

TEST_CASE("a run at level process replays without a difference under its own policy") {
  const Site site = Site::ForThisUser();
  site.Write("secret", "made-up");
  const auto write = [&](const std::string& rules) {
    site.Write("p.cordon", "policy p extends std.base { isolation process; " + rules + " }");
  };
  write("audit { files all }");
  const ProcessResult run = site.Shell("cat secret; ls / /tmp; echo > $TMPDIR/a; cat /etc/hosts");
  if (run.status == 125) {
    REQUIRE_THAT(run.err, Has("Landlock"));
    CORDON_SKIP("this kernel's Landlock is too old for level process");
  }
  const Words replay = {"audit", "replay", "--policy", "p.cordon", "--format", "csv"};
  CHECK(WithoutRuns(site.Cordon(replay).out).empty());
  write(R"(mounts { read "secret" })");
  CHECK(WithoutRuns(site.Cordon(replay).out) ==
        "deny,allow,file," + site / "secret" + ",read,p.cordon:1\n");
}

TEST_CASE("a run at level language replays as that level holds it, and Python is not compared") {
  const std::string release = BuiltPath("peers/restricted-python/9.0");
  if (!std::filesystem::exists(release))
    CORDON_SKIP("RestrictedPython is absent; source tools/peers.sh");
  const Site site = Site::ForThisUser();
  site.Write("p.cordon",
             "policy p { isolation language; env { set PYTHONPATH = \"" + release + "\" } }");
  REQUIRE_THAT(site.Run({"/usr/bin/python3", "-B", "-c", "import os"}).err,
               Has("refused 1 use of Python"));
  const ProcessResult same = site.Cordon({"audit", "replay", "--policy", "p.cordon"});
  CHECK(same.status == 0);
  CHECK_THAT(same.err, Has("cannot know: 1 were refusals in Python"));
}

}  // namespace
}  // namespace cordon::audit
