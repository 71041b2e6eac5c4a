#include "runtime-enforcer/confined/gateway/secrets/source_reader.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include <llvm/ADT/STLExtras.h>
#include <nlohmann/json.hpp>

#include "runtime-enforcer/os/confine.h"
#include "support/child_process.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxSecretBytes = 16 << 10;
constexpr size_t kMaxReadingBytes = 8 * kMaxSecretBytes;
constexpr std::chrono::seconds kCommandLimit{60};

enum class Turn { kFirst, kLater };

llvm::Expected<std::string> RunSecretCommand(const std::string& command, Turn turn) {
  ChildOptions options{.name = "sh", .descriptors = {{STDERR_FILENO, STDERR_FILENO}}};
  CaptureOptions capture{.max_bytes = kMaxSecretBytes + 1};
  if (turn == Turn::kLater) {
    options.group = ChildOptions::Group::kOwn;
    options.death_signal = SIGKILL;
    capture.time_limit = kCommandLimit;
  }
  CORDON_ASSIGN(Captured ran, Capture({"/bin/sh", "-c", command}, options, capture));
  if (ran.ok() || ran.exceeded == Captured::Limit::kSize) return std::move(ran.out);
  if (ran.exceeded == Captured::Limit::kTime) return MakeError("its command took over a minute");
  return MakeError("its command " + ran.exit.Describe());
}

llvm::Expected<std::string> ReadSource(const SecretBinding& secret, size_t part, Turn turn) {
  const SecretSource& source = secret.sources[part];
  const auto [kind, where] =
      llvm::StringRef(turn == Turn::kFirst ? source.first : source.again).split(':');
  if (kind == "file") return ReadFile(where.str(), kMaxSecretBytes);
  if (kind == "command") return RunSecretCommand(where.str(), turn);
  if (const char* const value = std::getenv(where.str().c_str())) return value;
  if (part == SecretBinding::kAwsSessionToken) return "";
  const std::string name =
      part == SecretBinding::kValue ? secret.name : std::string(kAwsKeyIdVariable);
  return MakeError("the variable " + Printable(where) +
                   " is not set; set it, or name a source by --secret " + name + "=file:PATH");
}

llvm::StringRef Trimmed(llvm::StringRef text) {
  text.consume_front("\xef\xbb\xbf");  // A byte order mark, as some editors save it.
  return text.rtrim("\r\n");
}

// What AWS's `credential_process` prints.
llvm::Expected<std::vector<std::string>> ReadAwsJson(llvm::StringRef text) {
  const nlohmann::json object = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  std::vector<std::string> parts;
  for (const char* const key : {"SecretAccessKey", "AccessKeyId", "SessionToken"}) {
    const auto found = object.find(key);
    parts.push_back(found != object.end() && found->is_string() ? found->get<std::string>() : "");
  }
  if (parts[SecretBinding::kValue].empty() || parts[SecretBinding::kAwsKeyId].empty())
    return MakeError("its value is not JSON with an AccessKeyId and a SecretAccessKey");
  return parts;
}

llvm::Error CheckParts(const std::vector<std::string>& parts) {
  for (size_t part = 0; part < parts.size(); ++part) {
    const std::string what = std::array{"its value", "its key id", "its session token"}.at(part);
    if (parts[part].empty() && part != SecretBinding::kAwsSessionToken)
      return MakeError(what + " is empty");
    if (llvm::any_of(parts[part], [](uint8_t c) { return c < ' ' || c == 0x7f; }))
      return MakeError(what + " has a line break or control character, which no header can hold");
  }
  return llvm::Error::success();
}

// `texts` has what each source gave before, for those that are read only once.
llvm::Expected<std::vector<std::string>> ReadParts(const SecretBinding& secret, Turn turn,
                                                   std::vector<std::string>& texts) {
  std::vector<std::string> parts;
  for (size_t part = 0; part < texts.size(); ++part) {
    if (turn == Turn::kFirst || !secret.sources[part].again.empty()) {
      CORDON_ASSIGN(texts[part], ReadSource(secret, part, turn));
    }
    if (texts[part].size() > kMaxSecretBytes) return MakeError("its value is longer than 16 KiB");
    parts.push_back(Trimmed(texts[part]).str());
    if (secret.signs() && parts.front().starts_with('{')) {
      CORDON_ASSIGN(parts, ReadAwsJson(parts.front()));
      break;
    }
  }
  CORDON_TRY(CheckParts(parts));
  return parts;
}

SourceReading ToReading(llvm::Expected<std::vector<std::string>> parts) {
  if (parts) return {std::move(*parts)};
  return {.error = llvm::toString(parts.takeError())};
}

}  // namespace

SourceReader::SourceReader(Callback on_reading)
    : on_reading_(std::move(on_reading)), readable_([this] { OnReadable(); }) {}

SourceReading SourceReader::Start(const SecretBinding& binding) {
  std::vector<std::string> texts(binding.sources.size());
  SourceReading first = ToReading(ReadParts(binding, Turn::kFirst, texts));
  if (first.parts.empty() || binding.period.count() == 0) return first;
  SocketPair pair = MakeSocketPair();
  if (!pair.near) return ToReading(SysError("create", "a socket"));
  llvm::Expected<ChildProcess> child =
      ChildProcess::Fork([&] { return Serve(std::move(pair.far), binding, texts); },
                         {.group = ChildOptions::Group::kOwnSession, .death_signal = SIGKILL});
  if (!child) return ToReading(child.takeError());
  child_ = child->Release();
  channel_.emplace(std::move(pair.near), kMaxReadingBytes);
  return first;
}

int SourceReader::Serve(UniqueFd socket, const SecretBinding& binding,
                        std::vector<std::string> texts) {
  ::prctl(PR_SET_NAME, "cordon-secret");
  KeepOnlyDescriptors({socket.get()});
  Channel<Again, SourceReading> channel(std::move(socket), 0);
  while (channel.Await(RawChannel::kForever))
    channel.Send(ToReading(ReadParts(binding, Turn::kLater, texts)), RawChannel::kForever);
  return 0;
}

void SourceReader::ReadAgain() {
  channel_->Send({});
  readable_.Watch(channel_->fd(), true, false);
}

void SourceReader::Stop() {
  if (!channel_ || readable_.armed()) return;
  ::shutdown(channel_->fd(), SHUT_RDWR);
  ::waitpid(child_, nullptr, 0);
}

void SourceReader::OnReadable() {
  channel_->Fill();
  std::optional<SourceReading> reading = channel_->Next();
  if (!reading && !channel_->broken()) return;
  readable_.Stop();
  on_reading_(reading.value_or(SourceReading{.error = "the process that reads it has ended"}));
}

}  // namespace cordon::enforcer
