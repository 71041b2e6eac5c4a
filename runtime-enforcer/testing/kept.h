// A detached sandbox under a site's p.cordon. It is stopped when the test ends.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {

class Kept {
 public:
  explicit Kept(const Site& site, Words flags = {}, const Words& command = {}) : site_(site) {
    flags.emplace_back("--detach");
    const ProcessResult started = site.Run(command, flags);
    REQUIRE(started.status == 0);
    id = started.out.substr(0, started.out.find('\n'));
  }
  Kept(const Kept&) = delete;
  Kept& operator=(const Kept&) = delete;
  ~Kept() { site_.Cordon({"stop", id}); }

  Words Line(const std::string& script, const Words& flags = {}) const {
    Words line = {site_.Outside("cordon"), "exec", id};
    line.insert(line.end(), flags.begin(), flags.end());
    line.insert(line.end(), {"--", "sh", "-c", script});
    return line;
  }

  ProcessResult Shell(const std::string& script, const Words& flags = {}) const {
    ProcessResult result = Run(Line(script, flags), site_.options);
    UNSCOPED_INFO(script << ": status " << result.status << ", standard error: " << result.err);
    return result;
  }

  nlohmann::json Report(const std::string& script, Words flags = {}) const {
    flags.insert(flags.end(), {"--report", "r.json"});
    Shell(script, flags);
    return nlohmann::json::parse(Read(site_ / "r.json"));
  }

  bool Runs(const std::string& word) const {
    return Shell("cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -qx '\\(" + word + "\\)'")
               .status == 0;
  }

  // Starts a call in the background, and returns its number.
  std::string Background(const std::string& script, Words flags = {}) const {
    flags.emplace_back("--background");
    const ProcessResult result = Shell(script, flags);
    REQUIRE(result.status == 0);
    return result.out.substr(0, result.out.find('\n'));
  }

  bool HasEnded() const {
    return Has("\"finished\"")
        .match(site_.Cordon({"audit", "runs", "--run", id, "--format", "json"}).out);
  }

  std::string id;

 private:
  const Site& site_;
};

}  // namespace cordon::testing
