// What a sandbox that began from a snapshot means to the other features.
#include <csignal>

#include "runtime-enforcer/testing/network/world.h"
#include "runtime-enforcer/testing/sandboxes.h"

namespace cordon::testing {
namespace {

TEST_CASE("a fork's record lists its own changes, and a review has the snapshot's too") {
  Site site = Site::ForEachUser();
  UseOverlay(site);
  const Sandboxes boxes(site);
  boxes.Make("s",
             "echo saved >> a; rm -r d; mkdir n; echo 1 > n/kept; echo 2 > n/gone; echo 3 > same");
  const std::string fork = boxes.Start({"--from", "s"});
  boxes.In(fork, "echo fork >> a; rm n/gone; echo 4 > own; touch same");
  const std::string patch = Changes(site, "diff").out;
  CHECK_THAT(patch, Has("+saved\n+fork\n") && Has("b/w/n/kept") && Has("-two") && !Has("gone"));
  CHECK(boxes.In(fork, "ls n") == "kept\n");
  boxes.Must({"stop", fork});

  Words own;
  for (const auto& change : nlohmann::json::parse(site.Record("/changes/first")))
    own.push_back(change["change"].get<std::string>() + " " + change["path"].get<std::string>());
  CHECK(own == Words{"modified a", "deleted n/gone", "added own"});
  CHECK(Changes(site, "diff").out == patch);
  CHECK(site.Run({"ls", "-m", ".", "n"}, {"--continue", fork}).out ==
        ".:\na, n, own, same\n\nn:\nkept\n");
  CHECK(Changes(site, "apply").status == 0);
  CHECK(site.Script("cd w; find . -type f | sort | xargs cat").out ==
        "one\nsaved\nfork\n1\n4\n3\n");
}

TEST_CASE("applying a fork does not overwrite what the host changed after the snapshot") {
  Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  const Sandboxes boxes(site);
  boxes.Make("s", "echo saved > a");
  site.Write("w/a", "the user's\n");
  CHECK(boxes.From("s", "cat a") == "saved\n");
  CHECK(Changes(site, "apply").status == 1);
  CHECK(Read(site / "w/a") == "the user's\n");
}

TEST_CASE("a fork goes on with the snapshot's commits, although the host has moved on") {
  if (!IsOnPath("git")) CORDON_SKIP("it needs git");
  Site site = Site::ForOrdinaryUser();
  site.Write("w/a", "one\n");
  site.Write("p.cordon", R"(policy p extends std.base, std.git {
    isolation namespace; workdir "/w"; mounts { overlay "w" at "/w" } })");
  const auto commit = [](const std::string& name) {
    return "echo " + name + " > " + name + "; git add " + name +
           "; git -c user.name=t -c user.email=t@example.com commit -qm " + name + "; ";
  };
  REQUIRE(site.Script("cd w; git init -qb main; " + commit("a")).status == 0);
  const Sandboxes boxes(site);
  boxes.Make("s", commit("saved"));
  REQUIRE(site.Script("cd w; " + commit("host")).status == 0);
  CHECK(boxes.From("s", commit("fork") + "git log --format=%s") == "fork\nsaved\na\n");
  CHECK(Changes(site, "apply").status == 0);
  CHECK(site.Script("cd w; git log --format=%s main; git log --format=%s --glob=heads/cordon-*")
            .out == "host\na\nfork\nsaved\na\n");
}

TEST_CASE("hidden and protected names hold in a fork") {
  Site site = Site::ForOrdinaryUser();
  site.Write("w/.env", "made-up\n");
  const std::string rules = R"(hide "/w/.env"; protect "/w/d")";
  UseOverlay(site, rules);
  const Sandboxes boxes(site);
  boxes.Make("s", "echo 1 > notes; echo 2 > /tmp/key");
  CHECK(site.Script("grep -rl made-up $CORDON_HOME/snapshots").out.empty());
  CHECK(boxes.From("s", "cat .env || echo hidden; touch d/b || echo protected") ==
        "hidden\nprotected\n");

  UseOverlay(site, rules + R"(; hide "/w/a")");
  CHECK(boxes.From("s", "cat a || cat notes") == "1\n");
  UseOverlay(site, R"(hide "/w/no*")");
  CHECK_THAT(boxes.TryFrom("s").err, Has("'/w/notes', which is hidden by p.cordon:2"));
  UseOverlay(site, R"(protect "/**/key" optional)");
  CHECK_THAT(boxes.TryFrom("s").err, Has("'/tmp/key', which is protected by p.cordon:2"));
}

TEST_CASE("a policy that has no place for a snapshot's files is refused by name") {
  Site site = Site::ForOrdinaryUser();
  site.Write("other/f", "");
  site.Write("target/.keep", "");
  UseOverlay(site, R"(tmpfs "/scratch")");
  const Sandboxes boxes(site);
  boxes.Make("s", "echo 1 > new; head -c 2M /dev/urandom > /scratch/f; mkdir /tmp/d; ln -s " +
                      site / "target" + " /tmp/link");
  const auto refusal = [&](const std::string& mounts) {
    site.Policy("mounts { " + mounts + " }");
    const ProcessResult result = boxes.TryFrom("s");
    CHECK(result.status == 125);
    return result.err;
  };
  const std::string overlay = R"(overlay "w" at "/w"; )";
  const std::string both = overlay + R"(tmpfs "/scratch"; )";
  CHECK_THAT(refusal(""), Has("snapshot 's'") && Has("needs the same overlays"));
  CHECK_THAT(refusal(R"(overlay "other" at "/w")"), Has("/work/w' at '/w'"));
  CHECK_THAT(refusal(overlay), Has("files in '/scratch', where the policy has no `tmpfs`"));
  CHECK_THAT(refusal(overlay + R"(tmpfs "/scratch" size 1MiB)"), Has("more than `size 1MiB`"));
  CHECK_THAT(refusal(both + R"(read "other" at "/tmp/d")"), Has("'/tmp/d' is in the way"));
  CHECK_THAT(refusal(both + R"(read "other" at "/tmp/link/a/b")"),
             Has("'/tmp/link' is in the way"));
  CHECK(site.Script("ls target").out.empty());

  site.Policy("mounts { " + both + R"(read "other" at "/tmp/d/e" }; user "agent")");
  CHECK(boxes.From("s", "ls /tmp/d/e; cat /w/new; stat -c %U /scratch/f") == "f\n1\nagent\n");
  CHECK_THAT(site.Run({"true"}, {"--from", "s", "--continue", "last"}).err, Has("not both"));
}

TEST_CASE("a fork names as lost only the work in its home that the snapshot lacks") {
  Site site = Site::ForOrdinaryUser();
  site.Policy("");
  const Sandboxes boxes(site);
  boxes.Make("s", "cd; mkdir -p same/d edited/d; echo 1 | tee same/d/f > edited/d/f");
  REQUIRE(site.Script("sleep 0.05").status == 0);  // The files' times are coarse.
  CHECK_THAT(boxes.TryFrom("s", "cd; cat same/d/f >> edited/d/f").err,
             Has("was lost") && Has("/edited'") && !Has("/same'"));
}

TEST_CASE("an overlay's size holds for a fork, and for what is saved from it") {
  Site site = Site::ForOrdinaryUser();
  site.Write("w/a", "");
  site.Policy(R"(mounts { overlay "w" at "/w" size 1MiB })");
  const Sandboxes boxes(site);
  boxes.Make("s", "head -c 700K /dev/urandom > /w/one");
  const std::string fork = boxes.Start({"--from", "s"});
  boxes.In(fork, "cp /w/one /w/two");
  CHECK_THAT(site.Cordon({"snapshot", "save", fork}).err, Has("more than `size 1MiB`"));
  CHECK_THAT(boxes.TryFrom("s", "cat /w/one /w/one > /w/two").err, Has("grew too large"));
}

TEST_CASE("the changes of a fork that was killed keep the snapshot's files") {
  Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  const Sandboxes boxes(site);
  boxes.Make("s", "echo saved > a");
  Process fork(site.RunLine({"sh", "-c", "echo up; sleep 60"}, {"--from", "s"}), site.options);
  REQUIRE(Eventually([&] { return !fork.OutputSoFar().empty(); }));
  ::kill(fork.pid(), SIGKILL);
  fork.Wait();
  boxes.Must({"snapshot", "remove", "s"});
  CHECK(Changes(site, "apply").status == 0);
  CHECK(Read(site / "w/a") == "saved\n");
}

TEST_CASE("a roll-back keeps a published port, and does not undo a reload") {
  World world;
  Site& site = world.site;
  world.Network(R"(publish 8123; allow "api.example.com:7000")");
  const Sandboxes boxes(site);
  const std::string first = boxes.Start();
  boxes.Save(first, "s");
  const std::string run = boxes.Must({"snapshot", "rollback", first});
  const std::string wider = Read(site / "p.cordon");
  world.Network(R"(publish 8123; allow "other.example.com:7000")");
  boxes.Must({"reload", run});
  const std::string reloaded = Read(site / "p.cordon");
  site.Write("p.cordon", wider);
  CHECK_THAT(site.Cordon({"snapshot", "rollback", run}).err, Has("is no longer the policy"));
  site.Write("p.cordon", reloaded);
  boxes.In(boxes.Must({"snapshot", "rollback", run}), "true");
}

TEST_CASE("a home at the root is saved, without the mounts in it") {
  Site site = Site::ForOrdinaryUser();
  site.options.env["HOME"] = "/";
  site.Policy("");
  const Sandboxes boxes(site);
  CHECK(boxes.Make("s", "echo 1 > /f; echo 2 > /tmp/g")["files"] == 2);
  CHECK(boxes.From("s", "echo 3 >> /f; cat /f /tmp/g") == "1\n3\n2\n");
}

TEST_CASE("a grant that lapsed before a snapshot, or may have, is lapsed in its forks") {
  World world;
  Site& site = world.site;
  site.Write("data/private/key", "made-up\n");
  site.Write("w/a", "");
  site.Write("data/other/key", "made-up\n");
  const auto until = [&](const std::string& pattern) {
    world.Network(R"(allow "api.example.com:7000" until read ")" + pattern + "\"",
                  R"(mounts { read "data" at "/data"; overlay "w" at "/w" })");
  };
  const Words dial =
      World::PythonLine(R"(print(outcome(lambda: dial("api.example.com", 7000) and "open")))");
  const auto from = [&](const std::string& name) { return site.Run(dial, {"--from", name}).out; };
  until("/data/private/**");
  const Sandboxes boxes(site);
  const std::string run = boxes.Start();
  boxes.In(run, "cp /data/other/key /tmp/other");
  boxes.Save(run, "clean");
  boxes.In(run, "cp /data/private/key /tmp/private");
  boxes.Save(run, "read");
  CHECK(from("clean") == "open\n");
  CHECK(from("read") == "no name\n");
  CHECK_THAT(site.Events({"target", "path", "cause"}, "lifecycle"),
             Catch::Matchers::VectorContains<std::string>("lapse /data/private/key inherited"));
  boxes.Make("later", "true", {"--from", "read"});
  CHECK(from("later") == "no name\n");

  REQUIRE(site.Shell("cp /data/private/key /w").status == 0);
  boxes.Make("continued", "true", {"--continue", "last"});
  CHECK(from("continued") == "no name\n");

  Words call = dial;
  call.insert(call.begin(), {"exec", boxes.Must({"snapshot", "rollback", run, "clean"}), "--"});
  CHECK(site.Cordon(call).out == "no name\n");
  until("/data/other/**");
  CHECK(from("clean") == "no name\n");
}

}  // namespace
}  // namespace cordon::testing
