// `root`, as a folder and as an OCI image, on the real kernel.
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

// A shell and two tools with their libraries, in the folder `tree`.
void MakeTree(const Site& site) {
  REQUIRE(
      site.Script(R"(set -e; mkdir -p tree/bin tree/etc tree/var tree/run; ln -s /run tree/var/run
    echo tree > tree/etc/which; ln -s /absent tree/etc/hosts
    for tool in sh cat ls; do
      cp /bin/$tool tree/bin; cp --parents -L $(ldd /bin/$tool | grep -o '/[^ ]*') tree
    done)")
          .status == 0);
}

// Writes the layout `image`, with `tree` and then `layers`: Python lists of (name, type, data).
// `more` is a Python dictionary of further members for "config", "manifest" and "index".
std::string MakeImage(const Site& site, const std::string& layers, const std::string& more = "{}") {
  site.Write("make.py", R"py(
import gzip, hashlib, io, json, os, platform, sys, tarfile
from tarfile import CHRTYPE, DIRTYPE, LNKTYPE, REGTYPE, SYMTYPE
os.makedirs("image/blobs/sha256", exist_ok=True)
def blob(data: bytes, kind: str) -> dict:
    digest = hashlib.sha256(data).hexdigest()
    open("image/blobs/sha256/" + digest, "wb").write(data)
    return {"mediaType": "application/vnd.oci.image." + kind, "digest": "sha256:" + digest, "size": len(data)}
def layer(entries: list) -> dict:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        if not entries:
            tar.add("tree", ".")
        for name, kind, data in entries:
            info = tarfile.TarInfo(name)
            info.type, info.mode = kind, 0o6755
            info.size, info.linkname = (len(data), "") if kind == REGTYPE else (0, data)
            tar.addfile(info, io.BytesIO(data.encode()))
    if not entries:
        return blob(gzip.compress(out.getvalue(), 1), "layer.v1.tar+gzip")
    if len(entries) < 9:
        return blob(out.getvalue(), "layer.v1.tar")
    # A zstd frame of one stored block, for which Python needs no compressor.
    header = b"\x28\xb5\x2f\xfd\xa0" + out.tell().to_bytes(4, "little") + (out.tell() * 8 + 1).to_bytes(3, "little")
    return blob(header + out.getvalue(), "layer.v1.tar+zstd")
more = {"config": {}, "manifest": {}, "index": {}} | )py" +
                            more + R"py(
here = {"os": "linux", "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]} | more["config"]
manifest = {"schemaVersion": 2, "config": blob(json.dumps(here).encode(), "config.v1+json"),
            "layers": [layer(entries) for entries in [[], )py" +
                            layers + R"py(]]} | more["manifest"]
other = {"digest": "sha256:" + "0" * 64, "platform": {"os": "linux", "architecture": "s390x"}}
index = {"schemaVersion": 2, "manifests": [other, blob(b"", "unknown"), blob(json.dumps(manifest).encode(), "manifest.v1+json")]} | more["index"]
top = blob(json.dumps(index).encode(), "index.v1+json")
json.dump({"schemaVersion": 2, "manifests": [top]}, open("image/index.json", "w"))
json.dump({"imageLayoutVersion": "1.0.0"}, open("image/oci-layout", "w"))
print(top["digest"], end="")
)py");
  const ProcessResult made = site.Script("python3 make.py");
  INFO(made.err);
  REQUIRE(made.status == 0);
  site.Policy(R"(root "image" digest ")" + made.out + "\"");
  return made.out;
}

void CheckRefused(const Site& site, const std::string& message) {
  const ProcessResult run = site.Shell("echo ran");
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("p.cordon:2: ") && Has(message));
}

TEST_CASE("a folder stands in for the host's system files, and is never changed") {
  const Site site = Site::ForEachUser();
  MakeTree(site);
  site.Write("w/keep", "");
  site.Write("tree/etc/key", "made up\n");
  site.Write("../home/.ssh/key", "made up\n");
  site.Policy(R"(root "tree"; user "agent"
    mounts { write "w" at "/srv/deep/w"; tmpfs "/more/w"; hide "/etc/key", "/more" })");
  const std::string before = site.Script("find tree | sort").out;
  const ProcessResult run = site.Shell(R"(cat /etc/which /etc/hosts; ls /bin /srv/deep/w
    test -e /usr/bin/git || cat /etc/key || ls /more/w || echo > /etc/which || echo held
    echo home > ~/x; cat ~/x /proc/self/comm; echo out > /srv/deep/w/keep)");
  CHECK(run.out ==
        "tree\n127.0.0.1 localhost cordon\n::1 localhost\n/bin:\ncat\nls\nsh\n\n/srv/deep/w:\n"
        "keep\nheld\nhome\ncat\n");
  CHECK(Read(site / "w/keep") == "out\n");
  CHECK(site.Script("find tree | sort").out == before);
  CHECK_THAT(site.Record("/mounts"), Has(R"("kind":"root")") && !Has(R"("target":"/usr")"));
}

TEST_CASE("a root that cannot be what it says is refused") {
  const Site site = Site::ForEachUser();
  MakeTree(site);
  const std::string digest = MakeImage(site, "");
  const std::string zeros = " digest \"sha256:" + std::string(64, '0') + "\"";
  for (const auto& [rule, message] : std::vector<std::pair<std::string, std::string>>{
           {R"(root "absent")", "No such file"},
           {R"(root "make.py")", "is not one"},
           {R"(root "../store")", "Cordon's store"},
           {R"(root "image")", "needs a `digest`; it has " + digest},
           {R"(root "image")" + zeros, "has no image"},
           {R"(root "tree")" + zeros, "only an OCI image layout"},
           {R"(root "tree"; mounts { read "/" })", "are both at '/'"},
           {R"(root "tree"; mounts { tmpfs "/var/run/x" })", "is a symbolic link to '/run'"}}) {
    CAPTURE(rule);
    site.Policy(rule);
    CheckRefused(site, message);
  }
  for (const auto& [more, message] : std::vector<std::pair<std::string, std::string>>{
           {"{'config': {'architecture': 'riscv64'}}", "is for 'linux/riscv64'"},
           {"{'config': {'rootfs': {'type': 'deltas'}}}", "unknown type 'deltas'"},
           {"{'manifest': {'config': blob(b'{}', 'chart')}}", "is not an image's"},
           {"{'manifest': {'manifests': [{}]}}", "not plainly either"},
           {"{'manifest': {'mediaType': 'application/vnd.oci.image.index.v1+json'}}",
            "not plainly either"},
           {"{'index': {'layers': [{}]}}", "not plainly either"}}) {
    CAPTURE(more);
    MakeImage(site, "", more);
    CheckRefused(site, message);
  }
}

TEST_CASE("an image's layers are stacked as the specification says, once") {
  const Site site = Site::ForEachUser();
  MakeTree(site);
  const std::string digest = MakeImage(site, R"(
    [("t/gone/x", REGTYPE, ""), ("t/opaque/old", REGTYPE, ""), ("t/opaque/sub/old", REGTYPE, ""),
     ("t/kept/old", REGTYPE, ""), ("t/to-file/x", REGTYPE, ""), ("t/device", CHRTYPE, "")],
    [("t/.wh.gone", REGTYPE, ""), ("t/opaque/sub/new", REGTYPE, ""),
     ("t/opaque/.wh..wh..opq", REGTYPE, ""), ("t/kept", DIRTYPE, ""), ("t/to-file", REGTYPE, "f\n"),
     ("t/hard", LNKTYPE, "./t/to-file"), ("t/.wh.hard", REGTYPE, ""), ("t/caf\u00e9", REGTYPE, ""),
     ("var/run/through", REGTYPE, "link\n")])");
  const std::string look =
      "cd /t; echo * */* */*/*; cat hard /run/through; test -u hard || echo plain";
  const std::string seen =
      "caf\xc3\xa9 hard kept opaque to-file kept/old opaque/sub opaque/sub/new\nf\nlink\nplain\n";
  CHECK(site.Shell(look).out == seen);
  CHECK("sha256:" + site.Record("/root_image/digest") == digest);

  REQUIRE(site.Script("find image/blobs -size +100k -delete").status == 0);
  CHECK(site.Shell(look).out == seen);
  // The cache is out of every workload's reach, and a digest alone does not name it.
  site.Policy(R"(mounts { read ".." at "/all" })");
  CHECK_THAT(site.Shell("ls /all/store/images").err, Has("Permission denied"));
  site.Write("empty/oci-layout", "{}");
  site.Policy(R"(root "empty" digest ")" + digest + "\"");
  CheckRefused(site, "has no image");
}

TEST_CASE("no layer reaches outside the image") {
  const Site site = Site::ForEachUser();
  MakeTree(site);
  const std::string victim = site.Write("outside/victim", "kept\n");
  const std::string outside = "\"" + site / "outside" + "\"";
  const auto [entries, message] = GENERATE_COPY(table<std::string, std::string>({
      {R"(("../../../../../work/outside/victim", REGTYPE, "x"))", "has '..' in it"},
      {"('l', SYMTYPE, " + outside + "), ('l/victim', REGTYPE, 'x')", "cannot unpack into '/l'"},
      {"('h', LNKTYPE, " + outside + " + '/victim')", "cannot link '/h'"},
      {"('etc/.wh...', REGTYPE, '')", "names no file"},
      {"('l', SYMTYPE, " + outside + "), ('l/.wh.victim', REGTYPE, '')", ""},
      {"('l', SYMTYPE, " + outside + " + '/victim'), ('l', REGTYPE, 'x')", ""},
      {"('l', SYMTYPE, '../../../../..'), ('l/work/outside/victim', REGTYPE, 'x')", ""},
  }));
  CAPTURE(entries);
  MakeImage(site, "[" + entries + "]");
  if (message.empty()) {
    CHECK(site.Shell("echo ran").out == "ran\n");
  } else {
    CheckRefused(site, message);
  }
  CHECK(Read(victim) == "kept\n");
  CHECK(fs::hard_link_count(victim) == 1);
}

TEST_CASE("a blob that is not what its digest says is refused, and nothing is cached") {
  const Site site = Site::ForEachUser();
  MakeTree(site);
  MakeImage(site, "");
  const std::string pick = GENERATE("head -1", "tail -1");  // The layer, or the configuration.
  site.Script("cd image/blobs/sha256; echo >> $(ls -S | xargs grep -l . | " + pick + ")");
  CheckRefused(site, "is damaged or was replaced");
  CHECK(site.Script("find ../store/images/v1 -mindepth 1 -type d").out.empty());
}

TEST_CASE("an image that umoci made runs") {
  if (!IsOnPath("umoci")) CORDON_SKIP("needs umoci");
  const Site site = Site::ForEachUser();
  MakeTree(site);
  const ProcessResult made =
      site.Script(R"(set -e; umoci init --layout image; umoci new --image image:v
    umoci unpack --rootless --image image:v b; cp -a tree/. b/rootfs; umoci repack --refresh-bundle --image image:v b
    rm b/rootfs/bin/ls; echo second > b/rootfs/etc/which; umoci repack --image image:v b
    grep -o 'sha256:[0-9a-f]*' image/index.json | tr -d '\n')");
  INFO(made.err);
  REQUIRE(made.status == 0);
  site.Policy(R"(root "image" digest ")" + made.out + "\"");
  CHECK(site.Shell("cat /etc/which; echo /bin/*").out == "second\n/bin/cat /bin/sh\n");
}

}  // namespace
}  // namespace cordon::testing
