// What a run leaves on the host, and what it says of the rest.
#include "runtime-enforcer/testing/at_level.h"

namespace cordon::testing {
namespace {

TEST_CASE("no call makes a set-id file, and a folder keeps its set-group-id bit") {
  const std::string level = GENERATE("namespace", "process", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForEachUser();
  const Words flags = AtLevel(site, level, "", "std.python");
  site.Write("w/job", R"(touch by-name; chmod 6755 by-name; mkdir shared; chmod 2775 shared
    python3 -Sc 'if 1:
      import os
      os.open("opened", os.O_CREAT | os.O_WRONLY, 0o4700)
      os.fchmod(os.open("by-fd", os.O_CREAT | os.O_WRONLY), 0o2711)
      os.mkdir("shared-by-fd"); os.fchmod(os.open("shared-by-fd", os.O_RDONLY), 0o2770)
      os.mknod("made", 0o104700)'
    stat -c %a by-name)");
  const ProcessResult run = site.Run({"sh", "job"}, flags);
  CHECK(run.out == "755\n");
  CHECK(site.Script("cd w; stat -c %a by-name opened by-fd shared shared-by-fd").out ==
        "755\n700\n711\n2775\n2770\n");
  CHECK(site.Script("find w -type f -perm /6000").out.empty());
  CHECK_THAT(run.err, Has("the bit was withheld from") && Has("w/by-name'") && Has("w/by-fd'"));
}

TEST_CASE("where the monitor cannot change a call, a set-id mode is refused") {
  Site site = Site::ForEachUser();
  const Words flags = AtLevel(site, "namespace", "syscalls { allow ptrace }");
  const ProcessResult run = site.Run({"sh", "-c", "touch f; chmod 4755 f || echo refused"}, flags);
  CHECK(run.out == "refused\n");
  CHECK(site.Script("find w -type f -perm /6000").out.empty());
}

TEST_CASE("a mode that is passed in memory is refused, and the mounts are searched afterwards") {
  Site site = Site::ForEachUser();
  const Words flags = AtLevel(site, "namespace", "", "std.python");
  site.Write("w/job.py", R"(if 1:
    import ctypes, os, struct, time
    how = struct.pack("QQQ", os.O_CREAT | os.O_WRONLY, 0o4755, 0)
    print(ctypes.CDLL(None).syscall(437, -100, b"f", how, 24))
    os.makedirs("closed/in"); open("closed/in/raced", "w")
    while not os.stat("closed/in/raced").st_mode & 0o4000: time.sleep(0.01)
    os.chmod("closed", 0))");
  // The host stands in for a thread that changes the mode after the monitor has read it.
  const ProcessResult run = site.Script(R"(touch w/old; chmod 4755 w/old; sleep 0.1
    run python3 job.py & until chmod 4755 w/closed/in/raced 2> /dev/null; do sleep 0.01; done
    wait; stat -c %a w/closed; chmod 700 w/closed; find w -type f -perm /6000)");
  CHECK(run.out == "-1\n0\nw/old\n");
}

TEST_CASE("archives of another user's files unpack, also for root") {
  const std::string level = GENERATE("namespace", "process", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForEachUser();
  const Words flags = AtLevel(site, level, "", "std.python");
  REQUIRE(site.Script(R"(mkdir -p src/fixed; echo a > src/fixed/a; ln -s fixed/a src/link
    cp /bin/true src/tool; chmod 4755 src/tool; chmod 555 src/fixed; touch -d @1000000 src/fixed/a
    tar cf w/src.tar --owner=1234 --group=1234 src; chmod 755 src/fixed; mkdir w/theirs
    echo b > w/theirs/b; [ $(id -u) != 0 ] || chown -R 1234:1234 w/theirs)")
              .status == 0);
  const ProcessResult run = site.Run({"sh", "-ec", R"(mkdir by-tar; tar xf src.tar -C by-tar
    python3 -W ignore -Sc 'import tarfile; tarfile.TarFile.extraction_filter = lambda _, file, to: file
tarfile.open("src.tar", errorlevel=2).extractall("by-python")'
    cp -a theirs by-cp; cat by-*/src/link by-cp/b
    stat -c %a by-*/src/fixed by-*/src/tool; stat -c %Y by-*/src/fixed/a; chmod -R u+w by-*)"},
                                     flags);
  CHECK(run.status == 0);
  CHECK(run.out == "a\na\nb\n555\n555\n755\n755\n1000000\n1000000\n");
  CHECK((run.err.find("are still yours") != std::string::npos) == site.is_root());
}

TEST_CASE("root's chown of a missing file still fails, and tar works where ptrace is granted") {
  Site site = Site::ForThisUser();
  if (!site.is_root()) CORDON_SKIP("it needs root");
  site.Script("mkdir -p w; echo a > a; tar cf w/a.tar --owner=1234 a");
  CHECK(site.Run({"chown", "1234", "absent"}, AtLevel(site, "namespace")).status == 1);
  CHECK(site.Run({"tar", "xf", "a.tar"}, AtLevel(site, "namespace", "syscalls { allow ptrace }"))
            .status == 0);
}

TEST_CASE("work in the private home or beside the project is named when it is lost") {
  const std::string level = GENERATE("namespace", "process", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForOrdinaryUser();
  site.options.env["HOME"] = site.Outside("");
  const Words flags = AtLevel(site, level);
  const ProcessResult run = site.Run({"sh", "-c", R"(mkdir ~/.cache ~/empty; echo x > ~/.cache/x
    echo x > ~/notes.md; mkdir ../beside && echo x > ../beside/new; echo x > kept)"},
                                     flags);
  CHECK_THAT(run.err, Has("was lost when the run ended") && Has("/notes.md'") && !Has(".cache") &&
                          !Has("empty") && !Has("kept"));
  // Without mounts there is no private folder beside the project, and the write is refused.
  CHECK_THAT(run.err, Has(level == "process" ? "Permission denied" : "work/beside'"));
  CHECK_THAT(site.Events({"change"}, "file"),
             Catch::Matchers::VectorContains(std::string("discarded")));
}

TEST_CASE("a writable mount that turns out to hold the home folder is refused") {
  Site site = Site::ForEachUser();
  const auto run = [&](const std::string& body, const std::string& place) {
    site.Write("p.cordon",
               "param place\npolicy p extends std.base { isolation namespace\n" + body + "\n}");
    return site.Run({"true"}, {"--set", "place=" + place});
  };
  const std::string mount = R"(mounts { write "${place}" at "/w" })";
  site.Script("ln -s ../home link; mkdir ../home/app");
  for (const char* const place : {"../home", "link", "..", "~", "/"}) {
    CAPTURE(place);
    const ProcessResult refused = run(mount, place);
    CHECK(refused.status == 125);
    CHECK_THAT(refused.err, Has("p.cordon:3") && Has("waive writable-home"));
  }
  CHECK(run(R"(mounts { overlay "${place}" at "/w" })", "../home").status == 125);
  CHECK(run(mount, "../home/app").status == 0);
  CHECK(run(R"(mounts { read "${place}" at "/w" })", "../home").status == 0);
  CHECK(run(R"(mounts { write "~"; read "${place}" at "/w" })", ".").status == 0);
  CHECK(run(mount + "\nwaive writable-home \"A home for this job alone.\"", "../home").status == 0);
  CHECK_THAT(site.Cordon({"check", "p.cordon"}).err, !Has("waiver"));
}

TEST_CASE("an overlay that outgrows its size ends the run, and its changes are kept") {
  Site site = Site::ForEachUser();
  site.Write("w/large", std::string(4 << 20, 'x'));
  site.Policy(R"(mounts { overlay "w" at "/w" size 2MiB })");
  CHECK(site.Shell("head -c 1000000 /w/large > /w/part").status == 0);
  const ProcessResult run = site.Shell(GENERATE(
      "cp /w/large /w/copy; exec sleep 600", "cd /w; seq 3000 | xargs touch copy; exec sleep 600"));
  CHECK(run.status == 137);
  CHECK_THAT(run.err, Has("the size limit of 2MiB (p.cordon:2)"));
  CHECK_THAT(site.Cordon({"changes", "list", "last"}).out, Has("added"));
}

}  // namespace
}  // namespace cordon::testing
