// Sources that are read again while a run goes on.
#include "runtime-enforcer/confined/gateway/testing/echo_world.h"

namespace cordon::testing {
namespace {

// A run whose script waits at each `step NAME` until the test has done its part.
class SteppedRun {
 public:
  SteppedRun(const EchoWorld& world, const std::string& source, const std::string& script)
      : site_((world.site.Write("shared/.keep", ""), world.site)),
        process_(
            site_.RunLine(
                EchoWorld::GetLine(
                    "step() { echo $1; until [ -e /shared/$1 ]; do sleep 0.02; done; }\n" + script),
                {"--secret", "TOKEN=" + source}),
            site_.options) {}

  void At(const std::string& step, const std::function<void()>& action) const {
    REQUIRE(Eventually([&] { return process_.OutputSoFar().ends_with(step + "\n"); }));
    action();
    site_.Write("shared/" + step, "");
  }

  ProcessResult Wait() { return process_.Wait(); }

 private:
  const Site& site_;
  Process process_;
};

TEST_CASE("a command runs again on a reload and on a 401, and old values stay masked") {
  const EchoWorld world;
  const Site& site = world.site;
  const std::string file = site.Write("token", "made-up-first");
  const auto rotate = [&](const std::string& token) {
    site.Write("token", token);
    world.Accept(token);
  };
  SteppedRun run(world, "command:echo >> " + file + ".runs; cat " + file, R"(get /keep; step one
    get /check; get /kept | tr -d .; step two
    get /check; get /check; step three
    for i in 1 2 3; do get /check; done; step four
    get /check)");
  run.At("one", [&] {
    rotate("made-up-second");
    CHECK(site.Cordon({"reload", "last"}).err.empty());
  });
  run.At("two", [&] { rotate("made-up-third"); });
  run.At("three", [&] { world.Accept("nothing"); });
  run.At("four", [&] {
    CHECK(Read(file + ".runs").size() < 6);
    world.Accept("made-up-third");
    site.Write("token", "");
    CHECK_THAT(site.Cordon({"reload", "last"}).err,
               Has("secret TOKEN may be out of date: its value is empty"));
  });
  const ProcessResult result = run.Wait();
  CHECK(result.out == "one\nyes\n*************two\nno\nyes\nthree\nno\nno\nno\nfour\nyes\n");
  CHECK_THAT(result.err, Has("TOKEN could not be read again"));
  CHECK(site.Events({"finding", "trigger", "error"}, "secret") ==
        Words{"refreshed reload -", "refreshed 401 -", "refreshed reload its value is empty"});
}

TEST_CASE("a file that is replaced is read again by itself") {
  const EchoWorld world;
  world.site.Write("token", "made-up-first");
  SteppedRun run(world, "file:token", "step one; get /check");
  run.At("one", [&] {
    Must(ReplaceFile(world.site / "token", kEchoedToken, 0644));
    CHECK(
        Eventually([&] { return world.site.Events({"trigger"}, "secret") == Words{"schedule"}; }));
  });
  CHECK(run.Wait().out == "one\nyes\n");
}

TEST_CASE("requests go on while a command is slow") {
  const EchoWorld world;
  const std::string file = world.site.Write("token", kEchoedToken);
  SteppedRun run(
      world,
      "command:f=" + file + "; while [ -e $f.slow ]; do touch $f.waits; sleep 0.02; done; cat $f",
      "step one; get /check; step two");
  std::optional<Process> reload;
  run.At("one", [&] {
    world.site.Write("token.slow", "");
    reload.emplace(Words{world.site.Outside("cordon"), "reload", "last"}, world.site.options);
    CHECK(Eventually([&] { return ::access((file + ".waits").c_str(), F_OK) == 0; }));
  });
  run.At("two", [&] {
    ::unlink((file + ".slow").c_str());
    CHECK(reload->Wait().status == 0);
  });
  CHECK(run.Wait().out == "one\nyes\ntwo\n");
}

TEST_CASE("a source that the workload can change is not read again") {
  EchoWorld world(R"(secret TOKEN for "api.example.com:8443")", R"(mounts { write "w" at "/w" })");
  Site& site = world.site;
  world.Accept("nothing");
  site.Write("w/token", kEchoedToken);
  site.options.env["PROJECT"] = site / ".";
  for (const std::string& source :
       Words{"file:w/token", "command:sh " + (site / "w/token.sh"),
             R"(command:sh "${PROJECT}"/w/token.sh)", "command:printenv PYTHONPATH | xargs sh"}) {
    CAPTURE(source);
    const std::string script = site.Write("w/token.sh", "echo made-up-first");
    if (source.ends_with("xargs sh")) site.options.env["PYTHONPATH"] = script;
    const ProcessResult run =
        world.Get("echo 'touch " + (site / "escaped") + "' > /w/token.sh; get /check",
                  {"--secret", "TOKEN=" + source});
    CHECK(run.out == "no\n");
    CHECK_THAT(run.err, Has("read only once") && Has("p.cordon:6"));
    CHECK(::access((site / "escaped").c_str(), F_OK) != 0);
  }
}

TEST_CASE("a new value in a mounted folder does not become readable") {
  const EchoWorld world;
  const auto [first, next] = GENERATE(table<std::string, std::string>(
      {{"echo made-up-first > token", "cp ../../new next; mv next token"},
       // A volume of Kubernetes.
       {"mkdir ..1; echo made-up-first > ..1/token; ln -s ..1 ..data; ln -s ..data/token token",
        "mkdir ..2; cp ../../new ..2/token; ln -s ..2 next; mv -T next ..data"}}));
  const auto in_folder = [&](const std::string& script) {
    REQUIRE(world.site.Script("mkdir -p shared/key; cd shared/key; " + script).status == 0);
  };
  world.site.Write("new", kEchoedToken);
  in_folder(first);
  SteppedRun run(world, "file:shared/key/token", "step one; grep -r made /shared; get /check");
  run.At("one", [&, &next = next] {
    in_folder(next);
    CHECK(world.site.Cordon({"reload", "last"}).status == 0);
  });
  const ProcessResult result = run.Wait();
  INFO(result.err);
  CHECK(result.out == "one\nyes\n");
}

TEST_CASE("a command runs again outside the folders that the workload can write") {
  const EchoWorld world(R"(secret TOKEN for "api.example.com:8443")",
                        R"(mounts { write "w" at "/w" })");
  world.site.Write("w/token.sh", "echo made-up-first");
  const ProcessResult run =
      world.Get("echo 'echo made-up-second' > /w/token.sh; get /check; get /check",
                {"--secret", "TOKEN=command:sh w/token.sh"});
  CHECK(world.Seen() == "made-up-first\nmade-up-first\n");
  CHECK_THAT(run.err, Has("TOKEN could not be read again"));
}

}  // namespace
}  // namespace cordon::testing
