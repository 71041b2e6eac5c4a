#include "runtime-enforcer/testing/conformance/scene.h"

#include <sys/syscall.h>

#include <filesystem>

namespace cordon::testing::conformance {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRules = R"policy(
hostname "box"
workdir "/w"
mounts {
  write "w" at "/w"
  protect "/w/sub/Makefile"
  file "/etc/note" = "a $b\n"
  tmpfs "/small" size 1MiB noexec
}
syscalls {
  deny getpriority if arg0 == 1
  deny getpgid if arg0 > 1000 and arg0 < 2000
}
env { set ODD = "$HOME $(HOME) $$ \"é\" '\\: #"; pass PASSED, UNSET }
resources { files 77; file-size 4MiB }
)policy";

constexpr std::string_view kScript = R"sh(exec 2>&1
try() { if (eval "$2") > /dev/null 2>&1; then echo "$1 yes"; else echo "$1 no"; fi; }
try write 'echo a > made'
try hidden 'grep hush secret || grep hush keys/a || echo a > keys/b'
try protected 'echo a > sub/Makefile || rm sub/Makefile || mv sub other'
try beside 'echo a > sub/other && cat sub/Makefile'
try root 'echo a > /new || echo a > /etc/note'
try run-tmp 'cp /probe /tmp/p && /tmp/p call $1'
try run-small 'cp /probe /small/p && /small/p call $1'
try fill 'head -c 2000000 /dev/zero > /small/a'
try large 'head -c 5000000 /dev/zero > /tmp/a'
try leak 'env | grep -E "^(UNSET|LEAK)=|^HTTPS_PROXY=."'
try capabilities 'grep -E "^Cap(Eff|Bnd):.*[1-9a-f]" /proc/self/status'
cat /etc/note
printf '%s\n' "$(uname -n) $PWD $(ulimit -n)" "$ODD" "$PASSED"
echo high-bits $(/probe call $1 0x100000001; /probe call $1 0x100000000)
echo ranges $(/probe call $2 1500; /probe call $2 2500; /probe call $2 0)
echo clone3 $(/probe clone3 0; /probe thread $2)
exit 7
)sh";

constexpr std::string_view kExpected = R"text(protected no
beside yes
root no
run-tmp yes
run-small no
fill no
large no
leak no
capabilities no
a $b
box /w 77
$HOME $(HOME) $$ "é" '\: #
two
"lines" \ é
high-bits EPERM ok
ranges EPERM ESRCH ok
clone3 ENOSYS ok
)text";

}  // namespace

std::string PeerInGuest(const std::string& name) {
  const char* const folder = std::getenv("CORDON_PEERS");
  REQUIRE(folder != nullptr);
  const fs::path path = fs::path(folder) / name;
  return fs::exists(path) ? path.string() : "";
}

void CompileFor(const Site& site, const std::string& target, const Words& flags) {
  Words line = {"compile", "p.cordon", "-o",   "bundle",     "--target",
                target,    "--image",  kImage, "--host-cwd", site.options.cwd};
  line.insert(line.end(), flags.begin(), flags.end());
  const ProcessResult result = site.Cordon(line);
  INFO(result.err);
  REQUIRE(result.status == 0);
}

void SetScene(Site& site, const Scene& scene) {
  site.Write("w/secret", "hush");
  site.Write("w/keys/a", "hush");
  site.Write("w/sub/Makefile", "all:");
  site.options.env.insert(
      {{"PASSED", "two\n\"lines\" \\ é"}, {"LEAK", "1"}, {"DOCKER_CONFIG", site / "docker"}});
  site.Write("docker/config.json",
             R"({"proxies": {"default": {"httpsProxy": "http://a:made-up@proxy.invalid"}}})");
  std::string body(kRules);
  if (scene.hides) {
    body +=
        R"(mounts { hide "/w/secret", "/w/keys", "/w/absent"; read "none" at "/none" optional })";
  }
  if (scene.in_image) {
    body += R"(
mounts { read "/usr/lib/x86_64-linux-gnu" at "/lib/x86_64-linux-gnu"; read "/usr/lib64" at "/lib64" })";
  }
  site.Policy(body);
  CompileFor(site, scene.target,
             {"--", "sh", "-c",
              "set -- " + std::to_string(SYS_getpriority) + " " + std::to_string(SYS_getpgid) +
                  "\n" + std::string(kScript)});
}

void CheckScene(const Site& site, const Scene& scene, const ProcessResult& result) {
  INFO(result.err);
  CHECK(result.out == std::string("write yes\nhidden ") + (scene.hides ? "no\n" : "yes\n") +
                          std::string(kExpected));
  CHECK(result.status == 7);
  CHECK(fs::remove(site / "w/made"));
  CHECK(Read(site / "w/sub/Makefile") == "all:");
  CHECK_FALSE(fs::exists(site / "w/absent"));
  CHECK_FALSE(fs::exists(site / "none"));
}

}  // namespace cordon::testing::conformance
