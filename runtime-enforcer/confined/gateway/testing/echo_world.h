// A World that also has echo_host.py, at port 8443 of each host.
#pragma once

#include "runtime-enforcer/testing/network/world.h"
#include "support/files.h"

namespace cordon::testing {

// It has the bytes that encodings escape.
inline constexpr const char* kEchoedToken = "made/up+token=0123456789~~~";

class EchoWorld : public World {
 public:
  // `secrets` are on line 3 of the policy.
  explicit EchoWorld(const std::string& secrets = R"(secret TOKEN for "api.example.com:8443")",
                     const std::string& rest = "") {
    Prepare("cp server.pem " + (echo_folder_ / ""));
    Accept(kEchoedToken);
    host_ = std::make_unique<Process>(Words{
        "/usr/bin/python3", "-I",
        SourcePath("runtime-enforcer/confined/gateway/testing/echo_host.py"), echo_folder_ / ""});
    Network("allow \"*.example.com:8443\", \"*.example.com:80\"\n" + secrets, rest);
    site.options.env["TOKEN"] = kEchoedToken;
    REQUIRE(Eventually([&] { return host_->OutputSoFar() == "ready\n"; }));
  }

  void Accept(const std::string& token) const {
    Must(ReplaceFile(echo_folder_ / "accepted", token, 0644));
  }
  std::string Seen() const { return Read(echo_folder_ / "seen"); }

  // Runs a script in which `get PATH [FLAG...]` sends the token to the secret's host.
  ProcessResult Get(const std::string& script, const Words& flags = {}) const {
    return site.Run(GetLine(script), flags);
  }
  static Words GetLine(const std::string& script) {
    return {"sh", "-c", R"(u=https://api.example.com:8443
      get() { path=$1; shift; curl -s --oauth2-bearer "$TOKEN" "$@" "$u$path"; }
      )" + script};
  }

 private:
  Scratch echo_folder_;
  std::unique_ptr<Process> host_;
};

}  // namespace cordon::testing
