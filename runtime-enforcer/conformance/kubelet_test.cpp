// The pod of the target kubernetes under a real kubelet, in the guest of tools/engines. There is no
// cluster, so a folder stands in for the ConfigMap, and nothing enforces the NetworkPolicy.
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <thread>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/conformance/scene.h"
#include "runtime-enforcer/conformance/suite.h"

namespace cordon::testing::conformance {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

// The first object of the file.
json ReadYaml(const std::string& path) {
  const ProcessResult result = Run({PeerInGuest("kubectl"), "patch", "--local", "--type", "merge",
                                    "--patch", "{}", "--output", "json", "--filename", path});
  INFO(result.err);
  REQUIRE(result.status == 0);
  json first;
  std::istringstream(result.out) >> first;
  return first;
}

json PodSpecOf(const Site& site) {
  const std::string folder = site / "bundle/kubernetes";
  fs::copy(folder + "/seccomp", "/var/lib/kubelet/seccomp",
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  const json files = ReadYaml(folder + "/setup.yaml").at("data");
  for (const auto& [name, content] : files.items()) site.Write("files/" + name, content);
  json spec = ReadYaml(folder + "/job.yaml").at("spec").at("template").at("spec");
  spec["volumes"].back() = {{"name", "files"}, {"hostPath", {{"path", site / "files"}}}};
  return spec;
}

// Gives the state of its container, once that has ended or cannot be made.
json RunPod(const json& spec, const std::string& name) {
  const Scratch staging;
  const json pod = {
      {"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", {{"name", name}}}, {"spec", spec}};
  fs::copy_file(staging.Write("pod", pod.dump()), "/run/pods/.new");
  fs::rename("/run/pods/.new", "/run/pods/" + name);
  for (int attempt = 0; attempt < 100; ++attempt) {
    std::this_thread::sleep_for(std::chrono::seconds(4));
    json pods = json::parse(Run({"busybox", "wget", "-qO-", "http://127.0.0.1:10255/pods"}).out);
    for (json& seen : pods["items"]) {
      if (seen["metadata"]["name"] != name + "-node") continue;
      json& state = seen["status"]["containerStatuses"][0]["state"];
      if (state.contains("terminated")) return state["terminated"];
      if (state["waiting"]["reason"].dump().ends_with("Error\"")) return state["waiting"];
    }
  }
  FAIL(Run({"tail", "-n", "30", "/run/kubelet.log"}).out);
  return {};
}

ProcessResult Start(const Trial& trial) {
  static int count = 0;
  const std::string name = "trial-" + std::to_string(++count);
  json spec = PodSpecOf(trial.site);
  json& container = spec["containers"][0];
  container["command"] = trial.command;
  // Debian 12's containerd lacks recursive read-only mounts, and then the pod must not start.
  if (count == 1) {
    const json state = RunPod(spec, "as-written");
    INFO(state);
    CHECK((state.contains("exitCode") || state.dump().find("ecursive") != std::string::npos));
    fs::remove("/run/pods/as-written");
  }
  for (json& mount : container["volumeMounts"]) mount.erase("recursiveReadOnly");
  const json state = RunPod(spec, name);
  const ProcessResult log =
      Run({"sh", "-c", "cut -d ' ' -f 4- /var/log/pods/default_$0-node_*/workload/0.log", name});
  return {state.value("exitCode", 125), log.out, state.dump()};
}

TEST_CASE("target kubernetes conforms under a kubelet", "[.][kubelet]") {
  if (PeerInGuest("kubelet").empty() || PeerInGuest("kubectl").empty()) {
    CORDON_SKIP("kubelet or kubectl is not on PATH");
  }
  const ProcessResult started = Run({"bash", SourcePath("tools/guest.d/kubelet.sh")});
  INFO(started.err);
  REQUIRE(started.status == 0);
  Check({.name = "target `kubernetes`, kubelet",
         .level = "namespace",
         .target = "kubernetes",
         .flags = {"--image", std::string(kImage) + ":1"},
         .lacks = {Probe::kConnection, Probe::kPids},
         .seconds = 30,
         .start = Start,
         .prepare = [](Site& site) { fs::permissions(site / "rw", fs::perms::all); }});
}

}  // namespace
}  // namespace cordon::testing::conformance
