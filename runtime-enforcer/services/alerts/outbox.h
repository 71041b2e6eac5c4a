// The senders of one run, by the names of their sinks.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/alerts/sender.h"

namespace cordon::enforcer {

class Outbox {
 public:
  Outbox() = default;
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  // The ledger's last checkpoint comes after the run's end, so this waits for it, and then says on
  // standard error what any sink did not get.
  ~Outbox();

  // Starts the sink's sender, unless it has one.
  llvm::Error Open(const std::string& name, const Job& job);

  llvm::Error Begin(LiveRun& run);
  Sender& operator[](const std::string& name) { return *sinks_.at(name).sender; }

  // Journals what has been lost since the last call.
  llvm::Error JournalLosses(LiveRun& run);

  // Waits a few seconds at most for what is not yet delivered.
  llvm::Error Finish(LiveRun& run);

 private:
  struct Entry {
    std::unique_ptr<Sender> sender;
    uint64_t journalled = 0;  // How many of its losses have been journalled.
  };

  void Drain();

  std::map<std::string, Entry> sinks_;
};

}  // namespace cordon::enforcer
