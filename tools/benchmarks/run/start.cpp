// What it costs to start a run: beside bubblewrap, and in a large repository beside a small one.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/unique_fd.h"
#include "tools/benchmarks/run/contest.h"
#include "tools/benchmarks/run/parts.h"

namespace cordon::bench {

namespace {

namespace fs = std::filesystem;

Words Bubblewrap(const Words& mounts, const UniqueFd& filter) {
  Words line = {"bwrap",
                "--unshare-all",
                "--die-with-parent",
                "--new-session",
                "--clearenv",
                "--proc",
                "/proc",
                "--dev",
                "/dev",
                "--seccomp",
                std::to_string(filter.get())};
  line.insert(line.end(), mounts.begin(), mounts.end());
  for (const std::string name : {"bin", "lib", "lib64"})
    line.insert(line.end(), {"--symlink", "usr/" + name, "/" + name});
  line.emplace_back("/bin/true");
  return line;
}

// The mounts that a run has, as bubblewrap's flags. It leaves out the tripwire, and those that
// `--proc` and `--dev` make.
llvm::Expected<Words> SameMounts(const std::string& policy) {
  CORDON_TRY(TimeCommand(Confined(policy, {"cat", "/proc/self/mounts"}), "mounts").takeError());
  CORDON_ASSIGN(const std::string table, ReadFile("mounts", 1 << 20));
  Words flags;
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(table).rtrim(), '\n')) {
    const auto [place, rest] = line.split(' ').second.split(' ');
    const llvm::StringRef type = rest.split(' ').first;
    const std::string target = place.str();
    if (target == "/" || target == "/proc" || type == "overlay" ||
        (IsWithin(target, "/dev") && type != "tmpfs")) {
      continue;
    }
    if (type == "tmpfs") {
      flags.insert(flags.end(), {"--tmpfs", target});
    } else {
      flags.insert(flags.end(),
                   {"--ro-bind", IsWithin(target, "/proc") ? "/dev/null" : target, target});
    }
  }
  return flags;
}

}  // namespace

llvm::Error MeasureStart() {
  if (!fs::exists("docker.json")) return MakeError("CORDON_CORPUS has no oci/moby-default.json");
  CORDON_TRY(TimeCommand({"sh", "-c", "./cordon import docker.json 2> warnings"}, "docker.cordon")
                 .takeError());
  CORDON_TRY(TimeCommand({"./cordon", "compile", "docker.cordon", "--target", "bpf", "--backend",
                          "libseccomp", "-o", "docker"})
                 .takeError());
  CORDON_TRY(WritePolicy("base.cordon", ""));
  CORDON_TRY(MakeDirectories("repository", 0755));
  CORDON_TRY(WritePolicy("repository/base.cordon", ""));
  CORDON_TRY(RunScript("cd repository; git init -q; git add .; git commit -qm policy"));
  CORDON_TRY(RunScript("./cordon compile base.cordon --target bpf -o base 2> warnings"));
  const UniqueFd dockers(::open("docker/bpf/seccomp.bpf", O_RDONLY));
  const UniqueFd same(::open("base/bpf/seccomp.bpf", O_RDONLY));
  CORDON_ASSIGN(const Words mounts, SameMounts("base.cordon"));
  const auto rewind = [&] {
    for (const UniqueFd* const filter : {&dockers, &same}) ::lseek(filter->get(), 0, SEEK_SET);
  };

  const std::vector<Contestant> contestants = {
      {"bubblewrap, same mounts and filter", Bubblewrap(mounts, same), rewind},
      {"cordon", Confined("base.cordon", {"/bin/true"}), UseStore},
      {"cordon, policy in a git checkout", Confined("repository/base.cordon", {"/bin/true"}),
       UseStore},
      {"cordon, empty plan cache", Confined("base.cordon", {"/bin/true"}),
       [] {
         ::setenv("CORDON_HOME", fs::absolute("cold-store").c_str(), 1);
         fs::remove_all("cold-store/cache");
       }},
      {"bubblewrap, with only /usr and /tmp",
       Bubblewrap({"--ro-bind", "/usr", "/usr", "--tmpfs", "/tmp"}, dockers), rewind},
      {"bare", {"/bin/true"}}};
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, 301));
  std::puts("Starting /bin/true");
  for (size_t i = 0; i < times.size(); ++i)
    Report(contestants[i].name, times[i], times[0], i == 1 || i == 2 ? 0.75 : 0);
  return llvm::Error::success();
}

llvm::Error MeasureLargeStart() {
  CORDON_TRY(RunScript(R"(
    for name in small large; do
      git init -q $name
      echo node_modules > $name/.gitignore
      echo 'policy p extends std.coding-agent { isolation namespace; mounts { write "." } }' > $name/p.cordon
    done
    cd large
    files() { for i in $(seq $2); do mkdir -p $1/$i/lib; (cd $1/$i/lib; touch $(seq 10)); done; }
    files src 1000; git add .; git commit -qm sources; files node_modules 19000)"));
  const fs::path top = fs::current_path();
  std::vector<Contestant> contestants;
  for (const std::string name : {"small", "large"}) {
    contestants.push_back({name, Confined("p.cordon", {"/bin/true"}),
                           [&top, name] { fs::current_path(top / name); }});
  }
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, 51));
  fs::current_path(top);
  std::puts("Starting /bin/true under std.coding-agent");
  Report("an empty repository", times[0], times[0]);
  Report("200,000 files, 95% dependencies", times[1], times[0], 3);
  return llvm::Error::success();
}

}  // namespace cordon::bench
