// The target kubernetes, given to a real API server on the loopback of a network namespace.
#include <filesystem>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/conformance/scene.h"

namespace cordon::testing::conformance {
namespace {

using nlohmann::json;

// Runs $1 beside the servers, which end with the pid namespace. An API server has no controller to
// make a Job's pod, so `pod` asks whether it would accept that pod.
constexpr const char* kCluster = R"sh(set -eu
ip link set lo up
openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 | openssl ec -out key 2> /dev/null
echo 'made-up,admin,admin,system:masters' > tokens
etcd --data-dir etcd > etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --cert-dir certs \
  --advertise-address 127.0.0.1 --endpoint-reconciler-type none --token-auth-file tokens \
  --service-account-issuer https://cluster.invalid --service-account-key-file key \
  --service-account-signing-key-file key --service-cluster-ip-range 192.0.2.0/24 > api.log 2>&1 &
export KUBECONFIG=$PWD/config
cat > config << END
{"apiVersion": "v1", "kind": "Config", "current-context": "a",
 "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
 "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority": "certs/apiserver.crt"}}],
 "users": [{"name": "a", "user": {"token": "made-up"}}]}
END
until kubectl create serviceaccount default > /dev/null 2>&1; do
  kill -0 $! || { cat api.log >&2; exit 1; }
  sleep 1
done
pod() {
  kubectl get jobs -l "app.kubernetes.io/name=$1" -o 'jsonpath={.items[0].spec.template.spec}' |
    sed 's/^/{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": /; s/$/}/' |
    kubectl create --dry-run=server -f -
}
eval "$1"
)sh";

TEST_CASE("an API server takes the target kubernetes, and reads it as it was meant") {
  for (const std::string program : {"kube-apiserver", "etcd", "kubectl"}) {
    if (!IsOnPath(program)) CORDON_SKIP(program + " is not on PATH");
  }
  Site site = Site::ForThisUser();
  site.options.env.erase("PATH");
  site.Write("plain.cordon", "policy plain extends std.base { isolation namespace }");
  site.Write("Full.cordon", R"policy(policy Full_one extends std.base {
    isolation gvisor; user "a" id 4242; hostname "box"
    capabilities { allow net_bind_service }
    mounts { read "/srv/in"; write "/srv/out"; socket "/run/a.sock"; tmpfs "/t" size 5MiB
             file "/etc/note" = "no: [\"é\n" }
    network { allow "0.0.0.0/0", "[2001:db8::/32]:70-90"; deny "192.0.2.0/24:443" }
    resources { memory 512MiB; cpu 1.5; time 10m }
    env { set ODD = "$(HOME) \"é😀\" #\n- a"; set ON = "true" } })policy");
  std::string script;
  for (const std::string name : {"plain", "Full"}) {
    const ProcessResult compiled = site.Cordon(
        {"compile", name + ".cordon", "--target", "kubernetes", "-o", name, "--image", kImage,
         "--runtime-class", "sandboxed", "--accept-missing", "syscalls", "--", "echo", "$(ODD)"});
    INFO(compiled.err);
    REQUIRE(compiled.status == 0);
    script += compiled.out;
  }
  script = R"sh({
    echo '{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandboxed"}, "handler": "runsc"}' |
      kubectl create -f -
    )sh" + script +
           R"sh(
    pod full-one
    kubectl label namespace default pod-security.kubernetes.io/enforce=restricted
    pod plain
    if pod full-one; then exit 1; fi  # That standard allows no path of the host.
  } >&2
  kubectl get jobs,networkpolicies,configmaps -o json)sh";
  const ProcessResult result =
      Run({"timeout", "-s", "KILL", "280", "unshare", "--map-root-user", "--net", "--pid",
           "--kill-child", "sh", "-c", kCluster, "sh", script},
          site.options);
  INFO(result.err);
  REQUIRE(result.status == 0);

  std::map<std::string, json> full;  // By kind.
  const json stored = json::parse(result.out);
  for (const json& item : stored.at("items")) {
    if (item["metadata"]["name"].get<std::string>().starts_with("full-one-"))
      full[item["kind"]] = item;
  }
  json& pod = full["Job"]["spec"]["template"];
  json& container = pod["spec"]["containers"][0];
  CHECK(pod["spec"]["activeDeadlineSeconds"] == 600);
  CHECK(pod["spec"]["securityContext"]["runAsUser"] == 4242);
  CHECK(container["resources"]["limits"] == json{{"cpu", "1500m"}, {"memory", "512Mi"}});
  CHECK(container["command"] == json::array({"echo", "$$(ODD)"}));
  CHECK_THAT(container["env"].dump(), Has(R"("$$(HOME) \"é😀\" #\n- a")") && Has(R"("true")"));
  CHECK_THAT(full["ConfigMap"]["data"].dump(), Has(R"("no: [\"é\n")"));
  const std::string profile = container["securityContext"]["seccompProfile"]["localhostProfile"];
  CHECK(std::filesystem::exists(site / ("Full/kubernetes/seccomp/" + profile)));
  json& network = full["NetworkPolicy"]["spec"];
  CHECK(network["podSelector"]["matchLabels"] ==
        json{{"cordon-network", pod["metadata"]["labels"]["cordon-network"]}});
  CHECK(network["egress"][1] == json::parse(R"({"ports": [{"protocol": "TCP", "port": 443}],
      "to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["192.0.2.0/24"]}}]})"));
}

}  // namespace
}  // namespace cordon::testing::conformance
