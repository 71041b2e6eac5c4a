// The real apt, dpkg and mke2fs work on a small distribution of the test's own, in a folder.
#include <filesystem>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "runtime-enforcer/levels/microvm/vm_image/host_kernel.h"
#include "runtime-enforcer/levels/microvm/vm_image/image_parts.h"
#include "runtime-enforcer/levels/microvm/vm_image/kernel_file.h"
#include "runtime-enforcer/levels/microvm/vm_image/vm_image.h"
#include "runtime-enforcer/monitor/minimum.h"
#include "runtime-enforcer/testing/site.h"
#include "support/files.h"
#include "support/sha256.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using nlohmann::json;

std::string Vmlinux(const std::string& version) {
  return "\177ELF\0Linux version 6.1.0-9-test (gcc (Debian 12.2.0-14) 12.2.0) #1 SMP Debian "s +
         version + "-1 (2026-01-01)\n";
}

std::string BzImage(const std::string& vmlinux, const std::string& packer) {
  std::string payload = Run({packer, "-c"}, {.input = vmlinux}).out;
  if (packer != "gzip") payload += "size";
  std::string image(1024, '\0');
  image[0x1f1] = 1;
  image.replace(0x202, 4, "HdrS");
  image[0x24c] = static_cast<char>(payload.size());
  image[0x24d] = static_cast<char>(payload.size() >> 8);
  return image + payload;
}

// A modules.builtin that lists every module except fuse and `without`.
std::string BuiltIn(const std::string& without = "") {
  std::string list;
  for (const std::string& module : enforcer::GuestModules()) {
    if (module != "fuse" && module != without) list += "kernel/" + module + ".ko\n";
  }
  return list;
}

class Distribution {
 public:
  explicit Distribution(Site& site) : site_(site) {
    const std::string etc = site / "apt";
    site.Write("apt/sources.list", "deb [trusted=yes] copy:" + site / "pool" + " ./\n");
    site.Write("apt/lists/partial/.keep", "");
    site.options.env["APT_CONFIG"] =
        site.Write("apt/config", "Dir::Etc \"" + etc + "\";\nDir::State::lists \"" + etc +
                                     "/lists\";\nDir::Cache \"" + etc + "\";\n");
    for (const char* const folder : {"apt.conf.d", "preferences.d", "sources.list.d"})
      fs::create_directory(etc + "/" + folder);
    site.Write("pool/Packages", "");
  }

  void Add(const std::string& name, const std::string& version, const std::string& fields,
           const std::map<std::string, std::string>& files = {}) {
    const std::string tree = name + "-" + version;
    const std::string control = "Package: " + name + "\nVersion: " + version +
                                "\nArchitecture: all\nMaintainer: none\nDescription: test\n" +
                                fields;
    site_.Write(tree + "/DEBIAN/control", control);
    for (const auto& [path, content] : files) site_.Write(tree + path, content);
    const std::string file = site_ / ("pool/" + tree + ".deb");
    REQUIRE(Run({"dpkg-deb", "-Znone", "--nocheck", "-b", site_ / tree, file}).status == 0);
    const std::string bytes = Read(file);
    index_ += control + "Filename: " + tree + ".deb\nSize: " + std::to_string(bytes.size()) +
              "\nSHA256: " + Sha256Hex(bytes) + "\n\n";
    site_.Write("pool/Packages", index_);
  }

  void AddKernel(const std::string& version, const std::string& without = "") {
    Add("linux-image-" + version, version, "",
        {{"/boot/vmlinuz-test", BzImage(Vmlinux(version), "gzip")},
         {"/lib/modules/test/modules.builtin", BuiltIn(without)},
         {"/lib/modules/test/fuse.ko.gz", Run({"gzip"}, {.input = "\0depends=a-b\0"s}).out},
         {"/lib/modules/test/a_b.ko", "needed"},
         {"/lib/modules/test/other.ko", "unwanted"}});
    Add("linux-image-cloud-amd64", version, "Depends: linux-image-" + version + "\n");
  }

 private:
  const Site& site_;
  std::string index_;
};

json Shown(const Site& site) {
  const ProcessResult result = site.Cordon({"vm", "show", "--format", "json"});
  REQUIRE(result.status == 0);
  return json::parse(result.out);
}

#define NEEDS_APT \
  if (!IsOnPath("apt-get")) CORDON_SKIP("apt is not installed")

TEST_CASE("a kernel is prepared once, and again when it is stale or damaged") {
  NEEDS_APT;
  Site site = Site::ForEachUser();
  Distribution distribution(site);
  distribution.AddKernel("6.1.9");
  const auto prepare = [&](Words flags = {}) {
    flags.insert(flags.begin(), {"vm", "prepare", "--kernel-only"});
    return site.Cordon(flags);
  };
  CHECK_THAT(site.Cordon({"vm", "show"}).err, Has("run `cordon vm prepare`"));
  const ProcessResult first = prepare();
  CHECK_THAT(first.err, Has("Fetching the package lists") && Has("Downloading linux-image"));
  CHECK_THAT(first.out, Has("Linux 6.1.9 (6.1.0-9-test)"));
  const json image = Shown(site);
  CHECK(Read(image["kernel"]["path"]) == Vmlinux("6.1.9"));
  CHECK(image["kernel"]["sha256"] == Sha256Hex(Vmlinux("6.1.9")));
  CHECK_THAT(Read(image["initrd"]["path"]),
             Has("modules/fuse.ko") && Has("depends=a-b") && Has("needed") && !Has("unwanted"));
  CHECK(prepare().err == "The image is up to date\n");

  distribution.AddKernel("6.1.10");
  CHECK_THAT(prepare({"--update"}).err, Has("linux-image-cloud-amd64 6.1.9, and 6.1.10 is out"));
  const json next = Shown(site);
  CHECK(next["kernel_version"] == "6.1.10");
  CHECK(fs::exists(image["kernel"]["path"].get<std::string>()));  // A run may just have found it.

  distribution.AddKernel("6.1.11", "overlay");
  const ProcessResult unfit = prepare({"--update"});
  CHECK(unfit.status == 2);
  CHECK_THAT(unfit.err, Has("this kernel has no 'overlay'"));
  CHECK(Shown(site) == next);

  fs::resize_file(next["initrd"]["path"].get<std::string>(), 1);
  CHECK_THAT(site.Cordon({"vm", "show"}).err, Has("initrd.cpio' is damaged"));
  distribution.AddKernel("6.1.12");
  CHECK(prepare().status == 0);
  CHECK(Shown(site)["kernel_version"] == "6.1.12");
}

TEST_CASE("a kernel may be split over several packages, as in Debian sid") {
  NEEDS_APT;
  Site site = Site::ForThisUser();
  Distribution distribution(site);
  const std::string folder = "/usr/lib/modules/test/";
  distribution.Add("linux-base", "1", "");
  distribution.Add("linux-base-7", "1", "", {{folder + "modules.builtin", BuiltIn("erofs")}});
  distribution.Add("linux-binary-7", "1", "",
                   {{folder + "vmlinuz", BzImage(Vmlinux("7.2"), "zstd")}});
  distribution.Add("linux-modules-7", "1", "",
                   {{folder + "fuse.ko.xz", Run({"xz"}, {.input = "unpacked"}).out}});
  distribution.Add("linux-image-cloud-amd64", "1",
                   "Depends: linux-base, linux-base-7, linux-binary-7, linux-modules-7\n");
  CHECK_THAT(site.Cordon({"vm", "prepare", "--kernel-only"}).out, Has("Linux 7.2 "));
  CHECK_THAT(Read(Shown(site)["initrd"]["path"]), Has("unpacked"));
  CHECK_FALSE(Shown(site)["packages"].contains("linux-base"));
}

constexpr const char* kHideApt =
    "[ ! -e /usr/bin/apt-get ] || mount --bind /dev/null /usr/bin/apt-get\n";

TEST_CASE("without apt, a kernel comes from a file") {
  Site site = Site::ForEachUser();
  site.Write("vmlinuz", BzImage(Vmlinux("6.1.9"), "zstd"));
  site.Write("modules/modules.builtin", BuiltIn());
  site.Write("modules/kernel/fuse.ko.zst",
             Run({"zstd"}, {.input = "\0vermagic=6.1.0-9-test SMP\0"s}).out);
  const auto prepare = [&](const Words& flags = {}) {
    return site
        .Script(std::string("exec unshare -rm sh -ec '") + kHideApt + R"("$0" vm prepare )" +
                llvm::join(flags, " ") + R"(' "$0")")
        .err;
  };
  CHECK_THAT(prepare({"--kernel", "./absent"}), Has("is not a regular file"));
  CHECK_THAT(prepare({"--kernel", "vmlinuz"}), Has("no apt") && Has("give --kernel a file"));
  CHECK_THAT(prepare({"--modules", "modules"}), Has("--modules goes with"));
  CHECK_THAT(prepare({"--kernel", "./vmlinuz"}), Has("no modules for the kernel '6.1.0-9-test'"));
  CHECK_THAT(prepare({"--kernel", "./vmlinuz", "--modules", "modules"}), Has("no root image"));
  CHECK(Read(Shown(site)["kernel"]["path"]) == Vmlinux("6.1.9"));
  CHECK_THAT(Read(Shown(site)["initrd"]["path"]), Has("modules/fuse.ko") && Has("vermagic"));
  CHECK_THAT(prepare({"--package", "python3"}), Has("needed to fetch the packages of a root"));

  CHECK_THAT(prepare({"--update"}), Has("up to date"));
  site.Write("vmlinuz", Vmlinux("6.1.10"));
  CHECK_THAT(prepare(), Has("the kernel that it was made from has changed"));
  CHECK(Shown(site)["kernel_version"] == "6.1.10");
  fs::rename(site / "vmlinuz", site / "moved");
  CHECK_THAT(prepare(), Has("up to date"));

  site.Write("modules/kernel/fuse.ko.zst", "\0vermagic=5.4 SMP\0"s);
  CHECK_THAT(prepare({"--kernel", "./moved", "--modules", "modules"}), Has("for the kernel '5.4'"));
  prepare({"--kernel", "./moved", "--modules", "none"});
  CHECK_THAT(Read(Shown(site)["initrd"]["path"]), !Has(".ko"));
}

TEST_CASE("a host's own kernel is found where each distribution keeps it") {
  const Scratch root;
  const auto found = [&](const std::string& running) {
    return Must(enforcer::FindHostKernel(root.path(), running));
  };
  CHECK_THAT(ErrorText(enforcer::FindHostKernel(root.path(), "6.8.0")), Has("--kernel ./FILE"));
  const std::string fedora = root.Write("usr/lib/modules/6.9.4-200.fc40.x86_64/vmlinuz", "");
  const std::string arch = root.Write("usr/lib/modules/6.12.1-arch1-1/vmlinuz", "");
  const std::string ubuntu = root.Write("boot/vmlinuz-6.8.0-31-generic", "");
  root.Write("lib/modules/6.8.0-31-generic/modules.builtin", "");
  root.Write("lib/modules/7.0.0-removed/modules.dep", "");
  CHECK(found("6.9.4-200.fc40.x86_64") == fedora);
  CHECK(found("6.8.0-31-generic") == ubuntu);
  CHECK(found("6.11.0-arch1-1") == arch);
  CHECK(Must(enforcer::FindHostModules(root.path(), "6.8.0-31-generic")) ==
        root / "lib/modules/6.8.0-31-generic");
}

TEST_CASE("without apt the host's kernel is taken, or a user is told how to get at it") {
  Site site = Site::ForEachUser();
  site.Write("lib/modules/6.1.0-9-test/modules.builtin", BuiltIn() + "kernel/fuse.ko\n");
  const std::string kernel = site.Write("boot/vmlinuz-6.1.0-9-test", Vmlinux("6.1.9"));
  fs::permissions(kernel, fs::perms::none);
  // The inner namespace drops the capabilities that would let it read the file.
  const auto prepare = [&] {
    return site.Script(std::string("exec unshare -rm sh -ec '") + kHideApt + R"sh(
      mount --bind boot /boot
      mount -t overlay -o lowerdir=lib:/usr/lib lib /usr/lib
      unshare --map-user 1 "$0" vm prepare' "$0")sh");
  };
  if (fs::exists("/usr/lib/modules/" + enforcer::RunningRelease() + "/vmlinuz"))
    CORDON_SKIP("this host's own kernel would be taken");
  CHECK_THAT(prepare().err, Has("sudo install -m 644 /boot/vmlinuz-6.1.0-9-test vmlinuz"));
  fs::permissions(kernel, fs::perms::owner_read);
  CHECK_THAT(prepare().err, Has("Taking this host's own kernel; --kernel ./FILE names another"));
  CHECK(Shown(site)["kernel_file"] == "host");
  CHECK(Shown(site)["kernel_version"] == "6.1.9");
}

TEST_CASE("a run refuses a prepared file that has changed and kept its size") {
  NEEDS_APT;
  Site site = Site::ForThisUser();
  Distribution distribution(site);
  distribution.AddKernel("6.1.9");
  REQUIRE(site.Cordon({"vm", "prepare", "--kernel-only"}).status == 0);
  site.Policy("");
  site.options.env["CORDON_VMM"] = "qemu-tcg";  // Not accepted, so nothing boots.
  const auto refusal = [&] { return site.Run({"true"}, {"--isolation", "microvm"}).err; };
  CHECK_THAT(refusal(), Has("--accept-missing kvm") && !Has("damaged"));
  const json image = Shown(site);
  for (const char* const part : {"initrd", "kernel"}) {
    const std::string path = image[part]["path"];
    Must(ReplaceFile(path, "!" + Read(path).substr(1), 0644));
    CHECK_THAT(refusal(), Has(path + "' is damaged"));
  }
  // One refusal names all that is missing.
  site.options.env["CORDON_VM_DIR"] = site / "none";
  CHECK_THAT(refusal(), Has("--accept-missing kvm") && Has("run `cordon vm prepare` once"));
}

TEST_CASE("lists that are old or out of reach do not pass for new ones") {
  NEEDS_APT;
  Site site = Site::ForThisUser();
  Distribution distribution(site);
  distribution.AddKernel("6.1.9");
  REQUIRE(Run({"apt-get", "update"}, site.options).status == 0);
  distribution.AddKernel("6.1.10");
  REQUIRE(site.Cordon({"vm", "prepare", "--kernel-only", "--update"}).status == 0);
  // The size is unchanged, so only the digest shows the damage. The image is then made again.
  const std::string kernel = Shown(site)["kernel"]["path"];
  Must(ReplaceFile(kernel, Vmlinux("6.1.99"), 0644));
  REQUIRE(site.Cordon({"vm", "prepare", "--kernel-only"}).status == 0);
  CHECK(Shown(site)["kernel_version"] == "6.1.10");

  site.Write("apt/sources.list", "deb [trusted=yes] http://127.0.0.1:1/ ./\n");
  site.Write("apt/apt.conf.d/direct", "Acquire::Retries 0; Acquire::http::Proxy DIRECT;\n");
  const ProcessResult offline = site.Cordon({"vm", "prepare", "--kernel-only", "--update"});
  CHECK(offline.status == 2);
  CHECK_THAT(offline.err, Has("Failed to fetch") && !Has("up to date"));
}

TEST_CASE("doctor flags an image that is absent, superseded, old or damaged") {
  NEEDS_APT;
  Site site = Site::ForThisUser();
  site.options.env["PATH"] = site / "bin";  // Without the runtimes, which would take a while.
  const auto verdict = [&] {
    const std::string text = site.Cordon({"doctor"}).out;
    CHECK_THAT(text, Has("\nqemu             missing  'qemu-system-x86_64' is not on PATH"));
    return llvm::StringRef(text).split("\nvm-image").second.split('\n').first.trim().str();
  };
  Distribution distribution(site);
  distribution.AddKernel("6.1.9");
  CHECK_THAT(verdict(), Has("missing  ") && Has("none is prepared"));
  REQUIRE(site.Cordon({"vm", "prepare", "--kernel-only"}).status == 0);
  CHECK_THAT(verdict(), Has("ok       Linux 6.1.9"));

  distribution.AddKernel("6.1.10");
  REQUIRE(
      Run({"/usr/bin/apt-get", "-o", "APT::Sandbox::User=root", "update"}, site.options).status ==
      0);
  CHECK_THAT(verdict(), Has("partial  ") && Has("and 6.1.10 is out"));

  const std::string folder = site.Outside("store/vm/v1/current/");
  json manifest = json::parse(Read(folder + "image.json"));
  manifest["time"] = "2020-01-01T00:00:00Z";
  Must(ReplaceFile(folder + "image.json", manifest.dump(), 0644));
  CHECK_THAT(verdict(), Has("more than 90 days old"));
  Must(ReplaceFile(folder + "vmlinux", Vmlinux("6.1.8"), 0644));
  CHECK_THAT(verdict(), Has("missing  ") && Has("is damaged"));
}

TEST_CASE("the root image holds the packages that were asked for, and what they need") {
  NEEDS_APT;
  Site site = Site::ForOrdinaryUser();
  Distribution distribution(site);
  distribution.AddKernel("6.1.9");
  for (const char* const name : enforcer::kBasePackages) distribution.Add(name, "1", "");
  distribution.Add("tool", "1:2", "Depends: library\n", {{"/bin/tool", "a tool\n"}});
  distribution.Add("library", "1", "", {{"/usr/lib/library", "a library\n"}});
  CHECK_THAT(site.Cordon({"vm", "prepare", "--package", "too"}).err, Has("no package 'too'"));
  CHECK_THAT(site.Cordon({"vm", "prepare", "--package", "a b"}).err, Has("not a package's name"));
  REQUIRE(site.Cordon({"vm", "prepare", "--package", "tool"}).status == 0);
  const json image = Shown(site);
  CHECK(image["packages"]["tool"] == "1:2");
  const auto content = [&](const std::string& path) {
    return Run({"/sbin/debugfs", "-R", "cat " + path, image["root"]["path"]}).out;
  };
  CHECK(content("/usr/bin/tool") == "a tool\n");
  CHECK(content("/usr/lib/library") == "a library\n");
}

TEST_CASE("a pinned file boots only with its digest, from a copy") {
  const Scratch scratch;
  const std::string packer = GENERATE("gzip", "xz", "zstd");
  const std::string bytes = BzImage(Vmlinux("6.1.9"), packer);
  VmSettings vm;
  vm.kernel = {
      {{Path::Base::kRoot, scratch.Write("kernel", bytes).substr(1)}, "sha256:" + Sha256Hex(bytes)},
      {"p.cordon", 3}};
  const enforcer::VmImage image = Must(enforcer::FindVmImage(vm, scratch / "store"));
  CHECK(image.kernel_version == "6.1.9");
  CHECK(image.initrd.path.empty());

  scratch.Write("kernel", bytes + "more");
  CHECK(Read(image.kernel.path) == Vmlinux("6.1.9"));
  CHECK_THAT(ErrorText(enforcer::FindVmImage(vm, scratch / "store")),
             Has("p.cordon:3") && Has(Sha256Hex(bytes + "more")));

  for (const std::string& bad : {"text"s, bytes.substr(0, bytes.size() - 9)}) {
    scratch.Write("kernel", bad);
    vm.kernel->value.digest = "sha256:" + Sha256Hex(bad);
    CHECK_THAT(ErrorText(enforcer::FindVmImage(vm, scratch / "store")), Has("neither a vmlinux"));
  }
  vm.kernel->value.path.rest = scratch.Write("store/keys/signing.key", "made up").substr(1);
  CHECK_THAT(ErrorText(enforcer::FindVmImage(vm, scratch / "store")), Has("in Cordon's store"));
}

TEST_CASE("versions are read as each tool prints them") {
  using enforcer::VersionIn;
  CHECK(VersionIn("QEMU emulator version 7.2.22 (Debian 1:7.2+dfsg-7)\nCopyright") == "7.2.22");
  CHECK(VersionIn("Firecracker v1.16.1\n") == "1.16.1");
  CHECK(VersionIn("runsc version release-20240101.0\nspec: 1.1.0") == "20240101.0");
  CHECK(VersionIn("runsc version 0.0~20221219.0\nspec: 1.0.2") == "20221219.0");
  CHECK(VersionIn("runsc version 12345678\nspec: 1.1.0").empty());
  CHECK(enforcer::NameOfKernel("Linux version 6.8.0-31-generic (gcc (Ubuntu 13.2.0-23) 13.2.0) "
                               "#31-Ubuntu SMP (Ubuntu 6.8.0-31.31-generic 6.8.1)")
            .version == "6.8.1");
}

TEST_CASE("a minimum refuses what is older or unknown") {
  Policy policy;
  policy.minimums = {{Minimum::Component::kQemu, "7.10", {"p.cordon", 2}}};
  AcceptMissing accept;
  const auto check = [&](const char* found) {
    return ErrorText(enforcer::CheckMinimum(policy, Minimum::Component::kQemu, found, accept));
  };
  CHECK(check("7.10.0").empty());
  CHECK_THAT(check("7.9"), Has("p.cordon:2") && Has("is 7.9") && Has("--accept-missing minimum"));
  CHECK_THAT(check("unknown"), Has("does not say its version"));
  CHECK(ErrorText(enforcer::CheckMinimum(policy, Minimum::Component::kKernel, "", accept)).empty());
  accept = {Feature::kMinimum};
  CHECK(check("7.9").empty());
  CHECK(accept.MissingNames() == Words{"minimum"});
}

}  // namespace
}  // namespace cordon::testing
