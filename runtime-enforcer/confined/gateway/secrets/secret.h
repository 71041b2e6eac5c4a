// One secret in the gateway: its current value, its stand-ins, and when it is read again. No
// request waits for a source. Each goes out with the value that is known at the time.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/confined/gateway/secrets/source_reader.h"
#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

class Secret {
 public:
  enum class Cause { kSchedule, kRejection, kReload };
  using Done = std::function<void()>;

  // How long a reload, or a reply that rejects the value, waits for a source.
  static constexpr std::chrono::seconds kPatience{5};

  // `on_value` is called for each value before it is used, and `tell` with what is to be
  // journalled.
  Secret(SecretBinding binding, std::function<void(const Secret&)> on_value,
         std::function<void(Report)> tell);

  // See SourceReader::Start.
  llvm::Error Read(std::string_view seed);
  // Call it once the gateway's loop exists.
  void StartSchedule();
  void Stop() { reader_.Stop(); }

  // Returns false if there is nothing to wait for. Otherwise it calls `done` later, unless that has
  // expired.
  bool Refresh(Cause cause, const std::shared_ptr<Done>& done = nullptr);

  // Why the value may be out of date, or "".
  std::string Problem() const;

  const std::string& name() const { return binding_.name; }
  bool signs() const { return binding_.signs(); }
  const std::vector<std::string>& parts() const { return parts_; }
  const std::string& value() const { return parts_.front(); }
  uint64_t version() const { return version_; }  // It counts the values.
  // The first is for the value, and a second is for an AWS key id.
  const std::vector<StandIn>& stand_ins() const { return stand_ins_; }
  int descriptor() const { return reader_.descriptor(); }

 private:
  struct Round {
    Cause cause = Cause::kSchedule;
    std::vector<std::weak_ptr<Done>> waiting;
  };

  void OnReading(SourceReading reading);
  void Tell(Cause cause, const std::string& error) const;
  void Adopt(std::vector<std::string> parts);

  SecretBinding binding_;
  std::function<void(const Secret&)> on_value_;
  std::function<void(Report)> tell_;
  SourceReader reader_;
  Trigger timer_;
  std::vector<std::string> parts_;
  std::vector<StandIn> stand_ins_;
  uint64_t version_ = 0;
  std::optional<Round> running_;
  std::optional<Round> next_;  // A reading that has begun may be too early for a later cause.
  SteadyClock::time_point next_rejection_;
  std::string error_;
  unsigned failures_ = 0;  // In a row.
};

}  // namespace cordon::enforcer
