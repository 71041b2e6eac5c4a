// Judges one request of git's smart HTTP or of LFS. Only the commands of a push are held back. Its
// pack, and all of a fetch, are streamed.
#pragma once

#include <memory>

#include "runtime-enforcer/confined/gateway/inspect/judging_filter.h"
#include "runtime-enforcer/confined/gateway/secrets/decompressor.h"
#include "runtime-enforcer/confined/inspect/git_push.h"
#include "runtime-enforcer/confined/inspect/git_route.h"

namespace cordon::enforcer {

class GitFilter final : public JudgingFilter {
 public:
  using JudgingFilter::JudgingFilter;

 private:
  void OnHead() override;
  void OnBody(std::string_view piece) override;
  void OnEnd() override;
  NetworkDecision Decide(const Operation& operation) const override;
  void OnApproved() override;
  void SendRefusal() override;

  void JudgeAs(Operation::Kind kind);
  void ReadCommands(std::string_view piece);
  std::string ApprovalKey(Operation::Kind kind, const std::string& object) const;

  GitRoute route_;
  PushReader push_;
  std::unique_ptr<Decompressor> gzip_;
  size_t push_bytes_ = 0;             // After decompression.
  std::vector<std::string> objects_;  // Of an LFS batch.
};

}  // namespace cordon::enforcer
