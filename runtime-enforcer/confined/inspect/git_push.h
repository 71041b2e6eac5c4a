// Reads the commands at the start of a request to git-receive-pack, as they arrive, and writes the
// report that makes git print why they were refused.
//
// The request is passed on as it was sent. So the reader takes only what git itself sends, and
// refuses whatever a server could read as other commands.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace cordon::enforcer {

inline constexpr size_t kMaxPushCommandBytes = 8 << 20;
inline constexpr size_t kMaxRefBytes = 1024;

struct RefUpdate {
  std::string ref;
  bool deletes = false;
};

class PushReader {
 public:
  // Ignores what follows the commands: push options and the pack.
  void Feed(std::string_view bytes);

  bool done() const { return part_ == Part::kDone; }
  const std::string& fault() const { return fault_; }
  // Empty in the request with which git tests its credentials before a large push.
  const std::vector<RefUpdate>& updates() const { return updates_; }

  // The body of a reply that rejects every ref. Empty if the client has asked for no report.
  std::optional<std::string> Rejection(llvm::function_ref<std::string(size_t update)> why) const;

 private:
  enum class Part { kStart, kCommands, kCertificate, kSignedCommands, kSignature, kSigned, kDone };

  bool TakeFlush();
  bool TakeLine(std::string_view line);
  bool TakeSignedLine(std::string_view line);
  bool TakeCommand(std::string_view line);
  bool Offers(std::string_view capability) const;

  Part part_ = Part::kStart;
  std::string pending_;
  size_t taken_ = 0;
  std::string capabilities_;
  std::vector<RefUpdate> updates_;
  std::string fault_;
};

// Whether `git check-ref-format` would accept it, and it is UTF-8 and below "refs/".
bool IsRefName(std::string_view name);

std::string PacketLine(std::string_view payload);

}  // namespace cordon::enforcer
