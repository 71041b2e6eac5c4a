// What the tests of snapshots share.
#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/overlay_site.h"

namespace cordon::testing {

// Each name in the overlay and the private folders, with its type, mode, time, link and content.
inline constexpr const char* kListFiles = R"(cd /; set -- /w /tmp ~
  find "$@" -mindepth 1 ! -type d -printf '%p %y %m %s %T@ %l\n' | sort
  find "$@" -mindepth 1 -type d -printf '%p %m\n' | sort
  find "$@" -type f -size -9M -readable | sort | xargs -rd '\n' cksum)";

// A user's detached sandboxes. It stops those that are left.
class Sandboxes {
 public:
  explicit Sandboxes(Site& site, const std::string& level = "namespace")
      : site_(site), flags_{"--isolation", level} {
    if (level != "microvm") return;
    site.options.env["CORDON_VM_DIR"] = PreparedGuest();
    site.options.env["CORDON_VMM"] = "qemu-tcg";
    flags_.insert(flags_.end(), {"--accept-missing", "kvm"});
  }
  Sandboxes(const Sandboxes&) = delete;
  Sandboxes& operator=(const Sandboxes&) = delete;
  ~Sandboxes() {
    while (site_.Cordon({"stop", "last"}).status == 0) {
    }
  }

  // The first line of what `cordon` prints.
  std::string Must(const Words& arguments) const {
    const ProcessResult result = site_.Cordon(arguments);
    INFO(result.err);
    REQUIRE(result.status == 0);
    return result.out.substr(0, result.out.find('\n'));
  }

  std::string Start(Words more = {}) const {
    more.insert(more.begin(), {"run", "-p", "p.cordon", "--detach"});
    more.insert(more.end(), flags_.begin(), flags_.end());
    return Must(more);
  }

  // The output of a script that must succeed.
  std::string In(const std::string& run, const std::string& script) const {
    return Output(site_.Cordon({"exec", run, "--", "sh", "-ec", script}));
  }

  ProcessResult TryFrom(const std::string& snapshot, const std::string& script = "true") const {
    Words flags = flags_;
    flags.insert(flags.end(), {"--from", snapshot});
    return site_.Run({"sh", "-ec", script}, flags);
  }

  // Same as In, in a run of its own that begins from a snapshot.
  std::string From(const std::string& snapshot, const std::string& script) const {
    return Output(TryFrom(snapshot, script));
  }

  nlohmann::json Save(const std::string& run, const std::string& name) const {
    return nlohmann::json::parse(Must({"snapshot", "save", run, "--name", name, "--format=json"}));
  }

  // Saves what `script` does in a new sandbox, and stops that.
  nlohmann::json Make(const std::string& name, const std::string& script, Words more = {}) const {
    const std::string run = Start(std::move(more));
    In(run, script);
    nlohmann::json saved = Save(run, name);
    Must({"stop", run});
    return saved;
  }

  int Layers() const {
    return std::stoi(site_.Script("ls $CORDON_HOME/snapshots/layers | wc -l").out);
  }

 private:
  static std::string Output(const ProcessResult& result) {
    INFO(result.out << result.err);
    REQUIRE(result.status == 0);
    return result.out;
  }

  const Site& site_;
  Words flags_;
};

}  // namespace cordon::testing
