// Saving, rolling back and removing, in real sandboxes.
#include <sys/personality.h>

#include "runtime-enforcer/testing/sandboxes.h"

namespace cordon::testing {
namespace {

constexpr const char* kWork = R"(for top in /w /tmp ~; do cd $top
    mkdir -p new/deep empty shut; echo 1 > new/deep/file; echo 2 > 'new/a b'; echo 3 > shut/in
    ln -s /etc/passwd link; ln -s nowhere new/dangling; echo 4 > one; ln one new/same
    printf '#!/bin/sh\necho ran' > tool; chmod 750 tool; touch -d 2001-02-03 tool; chmod 500 shut
    truncate -s 1T sparse; echo end >> sparse
  done
  cd /w; rm a; mv d moved; rm -r old; mkdir old; echo 5 > old/fresh)";

void CheckForks(Site site, const std::string& level) {
  UseOverlay(site);
  site.Write("w/old/stale", "stale\n");
  const std::string host = Tree(site);
  const Sandboxes boxes(site, level);
  const std::string run = boxes.Start();
  boxes.In(run, kWork);
  const std::string first = boxes.In(run, kListFiles);
  const nlohmann::json saved = boxes.Save(run, "first");
  CHECK(saved["bytes"] < 100'000);

  boxes.In(run, "rm -r /tmp/new /w/moved; echo more >> ~/one; rm /w/link; mkdir /w/link");
  const std::string second = boxes.In(run, kListFiles);
  CHECK(boxes.Save(run, "second")["new_files"] <= 8);
  CHECK(boxes.From("second", kListFiles) == second);

  const std::string fork = boxes.Start({"--from", "first"});
  CHECK(boxes.In(fork, kListFiles) == first);
  CHECK(boxes.In(fork, R"(for top in /w /tmp ~; do cd $top
      ./tool; tail -c 4 sparse; stat -c %h one
      rm -r empty; mkdir empty; echo own > one; mv new renamed; rm renamed/deep/file
    done)") == "ran\nend\n2\nran\nend\n2\nran\nend\n2\n");
  const std::string third = boxes.In(fork, kListFiles);
  CHECK(boxes.Save(fork, "third")["parent"] == saved["id"]);
  CHECK(boxes.From("third", kListFiles) == third);
  CHECK(boxes.From("first", kListFiles) == first);
  CHECK(boxes.In(run, kListFiles) == second);
  CHECK(Tree(site) == host);
  for (const char* const name : {"second", "third"}) boxes.Must({"snapshot", "verify", name});
  CHECK(boxes.Must({"snapshot", "verify", "first"}) == saved["digest"].get<std::string>());
}

// Each round writes one number to three files in turn, so they never differ by more than one round.
void CheckOneMoment(Site site, const std::string& level, const std::string& more = "") {
  site.Write("w/a", "");
  site.Policy(R"(mounts { overlay "w" at "/w" }; )" + more);
  const Sandboxes boxes(site, level);
  const std::string run = boxes.Start();
  boxes.In(run, R"(seq 300 | (cd /w; xargs touch); touch /w/log ~/log /tmp/log
    (while /bin/true; do echo >> /tmp/log; echo >> /w/log; echo >> ~/log; done) > /dev/null 2>&1 &
    until test -s ~/log; do sleep 0.01; done)");
  for (const char* const name : {"a", "b", "c"}) {
    boxes.Save(run, name);
    CHECK_THAT(boxes.From(name, R"sh(set -- $(stat -c %s /tmp/log /w/log ~/log)
                               echo $(($1 - $2)) $(($2 - $3)))sh"),
               Has("0 0\n") || Has("1 0\n") || Has("0 1\n"));
  }
  boxes.In(run, R"sh(was=$(stat -c %s ~/log)
    timeout 30 sh -c "while test \$(stat -c %s ~/log) = $was; do sleep 0.01; done")sh");
}

TEST_CASE("a fork has the files that were saved, and changes no other sandbox") {
  CheckForks(Site::ForEachUser(), "namespace");
}

TEST_CASE("snapshots work at level gvisor") {
  CORDON_NEEDS_RUNSC;
  Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  const Sandboxes boxes(site, "gvisor");
  boxes.Make("s", "rm a; mkdir ~/d; echo 1 | tee new /tmp/f > ~/d/f; touch -d @7 ~/d/f");
  CHECK(boxes.From("s", "mv ~/d ~/e; ls -m; cat /tmp/f ~/e/f; stat -c %Y ~/e/f") ==
        "d, new\n1\n1\n7\n");
}

TEST_CASE("at level gvisor a snapshot is whole, and of one moment", "[.][slow]") {
  CORDON_NEEDS_RUNSC;
  CheckForks(Site::ForOrdinaryUser(), "gvisor");
  CheckOneMoment(Site::ForOrdinaryUser(), "gvisor");
}

TEST_CASE("snapshots work at level microvm", "[.][slow]") {
  const std::string level = "microvm";
  CORDON_NEEDS_LEVEL(level);
  CheckForks(Site::ForOrdinaryUser(), level);
  CheckOneMoment(Site::ForOrdinaryUser(), level);

  Site site = Site::ForThisUser();
  UseOverlay(site);
  const Sandboxes guests(site, level);
  const Sandboxes boxes(site);
  const std::string run = boxes.Start();
  boxes.In(run, "echo host > /tmp/f; echo host > /w/f");
  boxes.Save(run, "host");
  const std::string guest = guests.Start({"--from", "host"});
  guests.In(
      guest,
      "echo guest >> /tmp/f; echo guest >> /w/f; mkdir -p /tmp/1/2/3/$(seq -f %0200g -s/ 20)");
  CHECK_THAT(site.Cordon({"snapshot", "save", guest}).err, Has("cannot save '/tmp/1/2/3"));
  guests.In(guest, "rm -r /tmp/1");
  guests.Save(guest, "guest");
  CHECK(guests.Save(guest, "again")["new_files"] == 0);
  CHECK(boxes.From("guest", "cat /tmp/f /w/f") == "host\nguest\nhost\nguest\n");
}

TEST_CASE("on a kernel before 6.6, private folders are copied into a fork") {
  Site site = Site::ForOrdinaryUser();
  site.options.before_exec = [] { ::personality(UNAME26); };
  CheckForks(std::move(site), "namespace");
}

TEST_CASE("a snapshot is of one moment, and the workload goes on") {
  CheckOneMoment(Site::ForOrdinaryUser(), "namespace", GENERATE("", "syscalls { allow ptrace }"));
}

TEST_CASE("a later snapshot has what was written through a mapping") {
  if (!IsOnPath("python3")) CORDON_SKIP("it needs python3");
  Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  const Sandboxes boxes(site);
  boxes.Make("base", "echo base > /tmp/base");
  const std::string run = GENERATE(false, true) ? boxes.Start({"--from", "base"}) : boxes.Start();
  boxes.In(run, R"(cd /tmp; mkfifo go done; echo a | tee held later /w/held > ~/later; python3 -c '
import mmap, os
def mapped(path):
    with open(path, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)
held = [mapped("held"), mapped("/w/held")]
for each in held: each[0] = ord("b")
open("done", "w").close(); open("go").read()
for each in held + [mapped("later"), mapped(os.path.expanduser("~/later"))]: each[0] += 1
open("done", "w").close()' > /dev/null 2>&1 &
    cat done; sleep 0.05)");
  boxes.Save(run, "before");
  boxes.In(run, ": > /tmp/go; cat /tmp/done");
  boxes.Save(run, "after");
  constexpr const char* kShow = "test -p /tmp/go; cat /tmp/held /w/held /tmp/later ~/later";
  CHECK(boxes.From("before", kShow) == "b\nb\na\na\n");
  CHECK(boxes.From("after", kShow) == "c\nc\nb\nb\n");
}

TEST_CASE("a long chain of snapshots never copies its large first one again") {
  Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  const Sandboxes boxes(site);
  std::string run = boxes.Start();
  boxes.In(run, "head -c 4M /dev/urandom | tee /w/large > /tmp/large; mkdir /w/n /tmp/n");
  const nlohmann::json first = boxes.Save(run, "0");
  const nlohmann::json same = boxes.Save(run, "same");
  CHECK(same["new_files"] == 0);
  CHECK(same["digest"] == first["digest"]);
  for (int i = 1; i <= 24; ++i) {
    const std::string name = std::to_string(i);
    boxes.In(run, "for top in /w /tmp; do rm -f $top/n/*; echo " + name + " > $top/n/" + name +
                      "; done");
    CHECK(boxes.Save(run, name)["new_bytes"] < 100);
    if (i % 8 == 0) run = boxes.Must({"snapshot", "rollback", run});
  }
  CHECK(boxes.In(run, "cmp /w/large /tmp/large; ls /w/n /tmp/n") == "/tmp/n:\n24\n\n/w/n:\n24\n");
  for (const char* const name : {"9", "10", "11"})
    CHECK(boxes.From(name, "cat /w/n/* /tmp/n/*") == name + ("\n" + (name + std::string("\n"))));
  boxes.Must({"snapshot", "verify", "24"});
}

TEST_CASE("saving is journalled, says what it leaves out, and a fork's record names it") {
  Site site = Site::ForOrdinaryUser();
  site.Write("shared/f", "");
  UseOverlay(site, R"(write "shared" at "/shared"; keep "~/.cache/tool")");
  const Sandboxes boxes(site);
  const std::string run = boxes.Start();
  boxes.In(run, "echo 1 | tee /w/new /shared/f ~/.cache/tool/f > /dev/shm/f");
  CHECK_THAT(site.Cordon({"snapshot", "save", run}).err, Has("'/shared'") && Has(".cache/tool'"));
  const nlohmann::json saved = boxes.Save(run, "s");
  CHECK(saved["files"] == 1);
  CHECK(saved["not_saved"] == Words{"/dev/shm", "/shared", site.Outside("home/.cache/tool")});
  boxes.In(run, "echo 2 | tee /shared/f > ~/.cache/tool/f");
  boxes.Must({"stop", run});
  const std::string id = saved["id"];
  const std::string digest = saved["digest"];
  CHECK_THAT(site.Events({"target", "id", "name", "digest"}, "lifecycle"),
             Catch::Matchers::VectorContains("snapshot " + id + " s " + digest));

  CHECK(boxes.From(id.substr(0, 8), "cat /w/new /shared/f ~/.cache/tool/f; ls /dev/shm") ==
        "1\n2\n2\n");
  CHECK(nlohmann::json::parse(site.Record("/snapshot")) ==
        nlohmann::json{{"id", id}, {"name", "s"}, {"digest", digest}, {"run", run}});
  CHECK_THAT(site.Cordon({"audit", "show", "last"}).out, Has("snapshot " + id + " of run " + run));
  boxes.Must({"audit", "verify"});

  site.Script("echo 3 > $(find $CORDON_HOME/snapshots -name new)");
  const ProcessResult verified = site.Cordon({"snapshot", "verify", "s"});
  CHECK(verified.status == 1);
  CHECK_THAT(verified.err, Has("'/w/new' is not what was saved"));
}

TEST_CASE("a roll-back starts a like sandbox from the snapshot, and ends the old one") {
  Site site = Site::ForOrdinaryUser();
  site.Write("w/a", "");
  site.Policy(R"(mounts { overlay "w" at "/w" }; env { pass COLOUR })");
  const Sandboxes boxes(site);
  site.options.env["COLOUR"] = "green";
  const std::string run = boxes.Start({"--label", "team=a"});
  site.options.env.erase("COLOUR");
  CHECK_THAT(site.Cordon({"snapshot", "rollback", run}).err, Has("has saved no snapshot"));
  boxes.In(run, "echo good | tee /w/a > /tmp/f");
  boxes.Save(run, "good");
  boxes.In(run, "echo bad | tee /w/a /tmp/f > ~/junk");
  CHECK_THAT(site.Cordon({"snapshot", "rollback", run, "other"}).err, Has("no snapshot has"));

  const ProcessResult rolled = site.Script("cd /; \"$0\" snapshot rollback " + run);
  INFO(rolled.err);
  REQUIRE(rolled.status == 0);
  const std::string next = rolled.out.substr(0, rolled.out.size() - 1);
  CHECK(boxes.In(next, "cat /w/a /tmp/f; ls ~; echo $COLOUR") == "good\ngood\ngreen\n");
  CHECK(site.Cordon({"exec", run, "--", "true"}).status == 125);

  site.Policy(R"(mounts { overlay "w" at "/w"; read "/opt" })");
  CHECK_THAT(site.Cordon({"snapshot", "rollback", next}).err, Has("is no longer the policy"));
  boxes.Must({"stop", next});
  CHECK(nlohmann::json::parse(site.Record("/labels")) ==
        nlohmann::json{{"team", "a"}, {"cordon.replaces", run}});
}

TEST_CASE("removing a snapshot harms nothing that began from it, and frees its space later") {
  Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  const Sandboxes boxes(site);
  boxes.Make("parent", "echo 1 | tee /tmp/f > /w/f; mkdir -m 0 /tmp/shut");
  boxes.Make("child", "echo 2 | tee /tmp/g > /w/g", {"--from", "parent"});
  boxes.Must({"snapshot", "remove", "parent"});
  CHECK_THAT(boxes.TryFrom("parent").err, Has("no snapshot has the name or id 'parent'"));
  const std::string fork = boxes.Start({"--from", "child"});
  CHECK(boxes.Must({"snapshot", "prune", "--before", "1h"}).empty());
  CHECK_THAT(boxes.Must({"snapshot", "prune", "--before", "now"}), Has("removed"));
  CHECK(boxes.Must({"snapshot", "list"}).empty());
  CHECK(boxes.In(fork, "cat /tmp/f /tmp/g /w/f /w/g") == "1\n2\n1\n2\n");
  CHECK(boxes.Layers() == 4);
  boxes.Must({"stop", fork});
  CHECK(boxes.Layers() == 2);  // The fork's changes need the overlay's.
  CHECK(Changes(site, "apply").status == 0);
  CHECK(Read(site / "w/f") + Read(site / "w/g") == "1\n2\n");
  site.Script("for run in $($0 changes list); do $0 changes discard $run; done");
  boxes.Must({"snapshot", "prune"});
  CHECK(boxes.Layers() == 0);
}

TEST_CASE("what cannot be saved is refused by name, and the sandbox goes on") {
  Site site = Site::ForOrdinaryUser();
  site.Policy(R"(mounts { tmpfs "/small" size 1MiB })");
  const Sandboxes boxes(site);
  boxes.Make("taken",
             "head -c 700K /dev/urandom > /small/a; echo 1 > /tmp/shut; chmod 0 /tmp/shut");
  const std::string run = boxes.Start({"--from", "taken"});
  const auto refusal = [&](const std::string& name = "new") {
    const ProcessResult result = site.Cordon({"snapshot", "save", run, "--name", name});
    CHECK(result.status == 2);
    return result.err;
  };
  CHECK_THAT(refusal("taken"), Has("already called 'taken'"));
  CHECK_THAT(refusal("../up"), Has("cannot name a snapshot"));
  boxes.In(run, "cp /small/a /small/b; ! cp /small/a /small/c; rm /small/c");
  CHECK_THAT(refusal(), Has("'/small' take 1433600 bytes") && Has("size 1MiB"));
  boxes.In(run, "rm /small/a; mkdir -p /tmp/1/2/3/$(seq -f %0200g -s/ 20)");
  CHECK_THAT(refusal(), Has("cannot save '/tmp/1/2/3") && Has("over 4000 bytes"));
  boxes.In(run, "rm -r /tmp/1");
  boxes.Save(run, "new");
  CHECK(boxes.From("new", "ls /small; chmod 400 /tmp/shut; cat /tmp/shut") == "b\n1\n");
  CHECK(KeepsNothing(site));

  Process plain(site.RunLine({"sh", "-c", "echo up; sleep 60"}), site.options);
  REQUIRE(Eventually([&] { return !plain.OutputSoFar().empty(); }));
  CHECK_THAT(site.Cordon({"snapshot", "save", "last"}).err, Has("started with --detach"));
}

}  // namespace
}  // namespace cordon::testing
