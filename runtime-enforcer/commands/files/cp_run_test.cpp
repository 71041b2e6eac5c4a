// `cordon cp`, in real sandboxes.
#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/site.h"
#include "support/sha256.h"

namespace cordon::testing {
namespace {

// `describe` prints all that a copy should keep of the tree in the current folder.
constexpr const char* kFunctions = R"(
set -e
cordon=$0
trap '"$cordon" stop last > /dev/null 2>&1 || :' EXIT
ccp() { "$cordon" cp "$@"; }
try() { "$cordon" cp "$@" 2>&1 || echo "status $?"; }
inside() { "$cordon" exec last -- sh -ec "$1" < /dev/null; }
describe='find . ! -type d -printf "%p %y %m %s %n %Ts %l\n" -o -printf "%p %m %Ts\n" | sort
          find . -type f -exec cksum {} + | sort'
same() { a=$(cd "$1"; eval "$describe"); [ "$a" = "$2" ] || printf 'differs:\n%s\n%s\n' "$a" "$2"; }
umask 022
)";

// Runs `script` on the host, beside a detached sandbox under p.cordon. Returns its output.
std::string Beside(const Site& site, const std::string& script, const Words& flags = {}) {
  const ProcessResult result =
      site.Script(kFunctions + ("$cordon run -p p.cordon --detach " + llvm::join(flags, " ")) +
                  " > /dev/null\n" + script);
  INFO(result.out << result.err);
  CHECK(result.status == 0);
  return result.out;
}

// The files that crossed, as "direction target size error".
Words Crossed(const Site& site) {
  Words lines = site.Events({"direction", "target", "size", "error"}, "file");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("- "); });
  return lines;
}

constexpr const char* kMakeTree = R"sh(
mkdir -p t/empty t/locked/deep
echo text > "t/-a b:c"; : > "t/$(printf 'new\nline\377')"; echo x > "t/$(printf %0255d 0)"
head -c 1000000 /dev/urandom > t/locked/deep/large; echo run > t/tool; truncate -s 2M t/hole
ln t/tool t/locked/twin; ln -s ../absent t/dangling; ln -s /usr t/usr
chmod 750 t/tool; chmod 400 t/hole; chmod 555 t/locked
find t -exec touch -h -d 2001-02-03 {} +
)sh";

TEST_CASE("a tree goes in and comes out as it was, with the workload's rights, at each level") {
  const std::string level = GENERATE("namespace", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = level == "namespace" ? Site::ForEachUser() : Site::ForThisUser();
  site.Write("w/.env", "made-up secret");
  site.Write("w/fixed", "as it was");
  site.Write("single", "old");
  site.Write("note", "new\n");
  const Words flags = AtLevel(site, level, R"(
      mounts { hide "w/.env", "w/*.pem"; protect "w/fixed"; write "single" at "/etc/single" }
      mounts { tmpfs "/small" size 1MiB }
      resources { file-size 4MiB })");
  CHECK(Beside(site, std::string(kMakeTree) + R"sh(
      ccp t last:/tmp; same t "$(inside "cd /tmp/t; $describe")"
      ccp last:/tmp/t back; same t "$(cd back; eval "$describe")"
      ccp note last:/etc/single; cat single
      refused() { try "$@" | tr '\n' ' ' | sed "s|$PWD/||g; s/.*: \([^:]*\) cordon: the policy.* tried to \(.*\) and was refused: \([^(]*\) .*/\2: \3/"; echo; }
      refused note last:/usr/note
      refused last:.env stolen
      refused note last:.env
      refused note last:new.pem
      refused note last:fixed
      echo old | ccp /dev/stdin last:/small/f
      head -c 5M /dev/urandom > large
      try large last:/small/f | head -n 1
      try large last:large | grep -o 'File too large\|`file-size` limit'
      inside 'cat /small/f; ls -A /small .'
      ls stolen 2>&1 | grep -c 'No such')sh",
               flags) == R"(new
write /usr/note: the path is read-only
read w/.env: the path is hidden
write w/.env: the path is hidden
write w/new.pem: the path is hidden
write w/fixed: the path is protected from changes
cordon: cannot write '/small/f': No space left on device
File too large
`file-size` limit
old
.:
.env
.keep
fixed

/small:
f
1
)");
  CHECK(Read(site / "w/.env") == "made-up secret");
  CHECK(Read(site / "w/fixed") == "as it was");
  const Words lines = site.Events({"direction", "target", "size", "digest", "error"}, "file");
  for (const char* const direction : {"in", "out"}) {
    CHECK(std::ranges::count(lines, direction +
                                        (" /tmp/t/locked/deep/large 1000000 " +
                                         Sha256Hex(Read(site / "t/locked/deep/large"))) +
                                        " -") == 1);
  }
  CHECK(std::ranges::count(lines, "in /usr/note 4 " + Sha256Hex("new\n") + " EROFS") == 1);
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("a tree goes in without the files that the policy hides, and `~` is the home") {
  Site site = Site::ForThisUser();
  for (const char* const name : {"w/a", "w/keys/k", "w/deep/.env", "other/b", "other/.env"})
    site.Write(name, "made-up");
  site.Policy(R"(mounts { write "w" at "/w"; hide "/**/.env", "/w/keys" }; workdir "/w")");
  CHECK(Beside(site, R"sh(
      try w last:/tmp; try other 'last:~'; try other/.env last:/tmp/named
      inside 'cd /tmp; find ./named ./w -type f; ls -A ~/other; ls /w')sh") ==
        R"(cordon: left out 'w/deep/.env', which the policy hides
cordon: left out 'w/keys', which the policy hides
cordon: left out 'other/.env', which the policy hides
./named
./w/a
b
a
deep
keys
)");
}

TEST_CASE("a copy goes where cp would put it") {
  Site site = Site::ForThisUser();
  site.Policy(R"(workdir "/tmp")");
  // The same cases in both directions: `there` is the sandbox's /tmp/d, or the host's d.
  const bool is_inward = GENERATE(false, true);
  const std::string sides =
      is_inward ? R"(from=; to=last:; here() { sh -ec "$1"; }; there() { inside "$1"; })"
                : R"(from=last:; to=; here() { inside "$1"; }; there() { sh -ec "$1"; })";
  CHECK(Beside(site, sides + R"(
      here 'mkdir s; echo 1 > s/f; ln -s s/f l'; there 'mkdir -m 700 d; echo 0 > d/old; ln -s . d/own'
      ccp ${from}s/f ${to}d; ccp ${from}s/f ${to}d/new; ccp ${from}s/f ${to}d/old
      ccp ${from}s ${to}d/made; ccp ${from}s ${to}d/made; ccp ${from}s/. ${to}d/also/
      ccp ${from}s/. ${to}d/own; ccp ${from}l ${to}d; ccp -L ${from}l ${to}d/followed
      ccp -T ${from}s ${to}d/x/y; ccp -T ${from}s ${to}d/x/y
      try ${from}s/f ${to}d/absent/; try ${from}s/f ${to}d/absent/f | sed 's/cannot .* .d/d/'
      try ${from}s ${to}d/old; try -T ${from}s/f ${to}d/x; try ${from}none ${to}d
      there 'find d ! -type d -printf "%p %y\n" | sort; cat d/old; stat -c %a d')") ==
        R"(cordon: cannot write 'd/absent/': Not a directory
status 1
cordon: d/absent/f': No such file or directory
status 1
cordon: cannot make the folder 'd/old': Not a directory
status 1
cordon: cannot write 'd/x': Is a directory
status 1
cordon: cannot read 'none': No such file or directory
status 1
d/also/f f
d/f f
d/followed f
d/l l
d/made/f f
d/made/s/f f
d/new f
d/old f
d/own l
d/x/y/f f
1
700
)");
}

TEST_CASE("wrong usage of cp is told from a copy that failed") {
  Site site = Site::ForThisUser();
  CHECK(site.Cordon({"cp", "a", "./b:c"}).status == 2);
  CHECK_THAT(site.Cordon({"cp", "a:b", "last:c"}).err, Has("write ./ before"));
  CHECK_THAT(site.Cordon({"cp", "--max-size", "big", "a", "last:c"}).err, Has("such as 100MiB"));
  const ProcessResult absent = site.Cordon({"cp", "a", "last:c"});
  CHECK(absent.status == 125);
  CHECK_THAT(absent.err, Has("no detached sandbox"));
}

TEST_CASE("archives and streams go in and out") {
  Site site = Site::ForEachUser();
  site.Policy("");
  CHECK(Beside(site, std::string(kMakeTree) + R"sh(
      for how in gnu "pax --sparse -z"; do
        inside 'chmod -R u+w /tmp; rm -rf /tmp/t'
        tar c --format=$how t | ccp - last:/tmp; same t "$(inside "cd /tmp/t; $describe")"
      done
      find t -depth -print0 | tar c --null --no-recursion -T - | ccp - last:/tmp/late
      same t "$(inside "cd /tmp/late/t; $describe")"
      mkdir back; ccp last:/tmp/t - | tar xp -C back; same t "$(cd back/t; eval "$describe")"
      ccp /dev/stdin last:/tmp/s < t/locked/deep/large; ccp last:/tmp/s /dev/stdout | cmp - t/locked/deep/large
      ccp last:/tmp/s /dev/null; test -c /dev/null
      yes | try - last:/tmp; tar cP t/../t/tool | try - last:/tmp
      tar c t/locked/deep | head -c 500000 | try - last:/tmp/cut | sed 's/archive: .*/archive/'
      inside 'find /tmp/cut -type f')sh") ==
        R"(cordon: cannot read standard input as a tar archive: Unrecognized archive format
status 1
cordon: standard input has a path with '..' in it: 't/../t/tool'
status 1
cordon: cannot read standard input as a tar archive
status 1
)");
}

TEST_CASE("what a workload plants does not lead a copy astray") {
  Site site = Site::ForEachUser();
  site.Write("mine/key", "made-up secret");
  AtLevel(site, "namespace");
  CHECK(Beside(site, R"(
      inside "mkdir /tmp/t; ln -s $PWD/mine /tmp/t/sub; ln -s $PWD/mine/key /tmp/t/f; mkfifo /tmp/t/pipe
              cp -a /tmp/t/sub /tmp/t/f .; echo planted > /tmp/key"
      ccp last:/tmp/t out 2>&1
      short() { try "$@" | sed "s|$PWD/||g"; }
      short last:/tmp/key out/sub/; short last:/tmp/key w/f; short w/sub/key last:/tmp
      inside 'cd /tmp/t; rm sub f pipe; mkdir sub; cp ../key sub; cp ../key f'
      short last:/tmp/t/. out; cat out/f mine/key; echo
      inside 'cd /tmp; mkdir -p $(yes d | head -n 300 | tr "\n" /); truncate -s 1T hole'
      try last:/tmp/d deep | sed 's|\(/d\)*. is|: is|'
      try --max-size 10MiB last:/tmp/hole .; ls -A | grep -c 'hole\|cordon-' || :
      mkdir -p w/a/copy; ccp last:. w/a/copy 2>&1; ccp w last:a/copy 2>&1)") ==
        R"(cordon: left out '/tmp/t/pipe', which is a device, a pipe or a socket
cordon: 'out/sub' is a symbolic link that came out of a sandbox; if you mean what it leads to, 'mine', name that
status 1
cordon: 'w/f' is a symbolic link that the sandbox can change; if you mean what it leads to, 'mine/key', name that
status 1
cordon: 'w/sub' is a symbolic link that the sandbox can change; if you mean what it leads to, 'mine', name that
status 1
cordon: cannot make the folder 'out/sub': Not a directory
status 1
planted
made-up secret
cordon: '/tmp: is more than 256 folders or 4095 bytes deep
status 1
cordon: the copy was ended at its limit of 10MiB
status 1
0
cordon: left out './a/copy', which is the destination
cordon: left out 'w/a/copy', which is the destination
)");
}

TEST_CASE("an interrupted copy leaves the old file, no draft, and a line in the journal") {
  const std::string level = GENERATE("namespace", "gvisor");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForThisUser();
  site.Write("w/f", "old\n");
  AtLevel(site, level);
  // gVisor has no files without a name.
  site.options.env["DRAFT"] = level == "gvisor" ? ".cordon-*" : "/proc/[0-9]*/fd/4";
  CHECK(Beside(site, R"(
      mkfifo pipe
      for signal in TERM KILL; do
        $cordon cp /dev/stdin last:f < pipe & exec 3> pipe; echo new >&3
        inside "until grep -qs new $DRAFT; do sleep 0.01; done"
        kill -$signal $!; wait $! || echo $?; exec 3>&-
        for try in $(seq 500); do ls w/.cordon-* > /dev/null 2>&1 || break; sleep 0.01; done
        cat w/f; ls -A w
      done)") == "143\nold\n.keep\nf\n137\nold\n.keep\nf\n");
  CHECK(Crossed(site) == Words{"in " + site / "w/f" + " 4 ECANCELED"});
}

TEST_CASE("a copy needs no program, and obeys syscall rules and overlays") {
  Site site = Site::ForEachUser();
  site.Write("w/f", "old\n");
  site.Write("note", "new\n");
  site.Policy(
      R"(mounts { overlay "w" at "/w"; hide "/usr/bin" }; syscalls { deny mkdir, mkdirat })");
  CHECK_THAT(Beside(site, R"(
      ccp note last:/w/f; ccp last:/w/f /dev/stdout; cat w/f
      try --report r.json w last:/w/sub; grep -o '"status":1\|"target":"mkdirat"' r.json
      $cordon stop last > /dev/null; $cordon changes apply last > /dev/null; ls -A w; cat w/f)"),
             Has("new\nold\ncordon: cannot make the folder '/w/sub'") &&
                 Has("tried to make the system call mkdirat") &&
                 Has("status 1\n\"status\":1\n\"target\":\"mkdirat\"\nf\nnew\n"));
  CHECK(Crossed(site) == Words{"in /w/f 4 -", "out /w/f 4 -", "in /w/sub/f 4 EPERM"});
}

TEST_CASE("a copy of a private file makes a grant lapse") {
  Site site = Site::ForEachUser();
  site.Write("data/customers", "made up");
  site.Policy(R"(mounts { read "data" at "/data" }
                 network { allow "packages.example.com" until read "/data/**" })");
  Beside(site, "ccp last:/data/customers .");
  CHECK(std::ranges::count(site.Events({"target", "path"}, "lifecycle"), "lapse /data/customers") ==
        1);
}

}  // namespace
}  // namespace cordon::testing
