#include "runtime-enforcer/services/control/broker.h"

#include <sys/random.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdio>

#include <llvm/ADT/StringExtras.h>

#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTick{50};
constexpr size_t kMaxAnswerBytes = 256;

llvm::Expected<milliseconds> ParseTimeout(const std::string& text) {
  const std::optional<milliseconds> timeout = ParseDuration(text);
  if (timeout && timeout->count() > 0 && *timeout <= std::chrono::hours(24)) return *timeout;
  return MakeError("the approval timeout is a time of at most 24h, such as 90s or 5m, not " +
                   Quoted(text));
}

llvm::Expected<std::string> NewId() {
  std::array<uint8_t, 4> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) return SysError("read", "random bytes");
  return llvm::toHex(bytes, /*LowerCase=*/true);
}

bool Allows(Answer answer) { return answer == Answer::kOnce || answer == Answer::kRun; }

}  // namespace

llvm::Error Broker::Configure(const OperatorConfig& config) {
  approver_ = config.approver;
  if (config.approval_timeout.empty()) return llvm::Error::success();
  CORDON_ASSIGN(timeout_, ParseTimeout(config.approval_timeout));
  return llvm::Error::success();
}

Broker::Key Broker::KeyOf(const ApprovalRequest& request) {
  // A fetch or a push takes several requests, so its key is the repository and not the path.
  if (!request.repository.empty()) {
    return {request.subject, request.target, request.repository, llvm::join(request.refs, " "),
            request.rule};
  }
  if (request.subject == "tool")
    return {request.subject, request.target, request.tool, "", request.rule};
  return {request.subject, request.target, request.method, request.path, request.rule};
}

ApprovalRequest Broker::Shown(const Held& held) {
  ApprovalRequest request = held.request;
  const auto left = std::chrono::ceil<std::chrono::seconds>(held.deadline - Clock::now());
  request.seconds_left = std::max<int64_t>(left.count(), 0);
  return request;
}

llvm::Error Broker::Ask(ApprovalRequest request, uint64_t ticket, Reply reply) {
  if (finished_) return reply(false);
  if (granted_.contains(KeyOf(request))) return reply(true);
  CORDON_ASSIGN(request.id, NewId());
  request.run = run_->recorder().run_id();
  if (waiting_.size() >= kMaxWaiting) {
    // Each denial has an event of its own kind, so a flood need not be journalled twice.
    if (std::has_single_bit(++too_many_)) CORDON_TRY(Journal(request, {Answer::kTooMany}));
    return reply(false);
  }
  if (approver_.empty() && ::isatty(STDERR_FILENO) == 1) {
    std::fprintf(stderr, "cordon: waiting for `cordon approve %s`: %s\r\n", request.id.c_str(),
                 request.Describe().c_str());
  }
  waiting_.push_back({std::move(request), ticket, std::move(reply), Clock::now() + timeout_});
  if (listener_) CORDON_TRY(listener_(Shown(waiting_.back())));
  if (!std::exchange(ticking_, true)) {
    run_->Every(kTick, [this] {
      const Clock::time_point now = Clock::now();
      return Settle([&](const Held& held) { return held.deadline <= now; }, {Answer::kTimeout});
    });
  }
  return AskTheCommand();
}

llvm::Error Broker::Withdraw(uint64_t ticket) {
  return Settle([&](const Held& held) { return ticket != 0 && held.ticket == ticket; },
                {Answer::kWithdrawn});
}

std::vector<ApprovalRequest> Broker::Waiting() const {
  std::vector<ApprovalRequest> requests;
  requests.reserve(waiting_.size());
  for (const Held& held : waiting_) requests.push_back(Shown(held));
  return requests;
}

llvm::Expected<bool> Broker::Resolve(const std::string& id, Answer answer,
                                     const std::string& approver) {
  const auto found =
      std::ranges::find_if(waiting_, [&](const Held& held) { return held.request.id == id; });
  if (found == waiting_.end() || found->deadline <= Clock::now()) return false;
  CORDON_TRY(Rule(*found, {answer, approver}));
  return true;
}

void Broker::ForgetNetworkAnswers() {
  std::erase_if(granted_, [](const Key& key) { return std::get<0>(key) != "syscall"; });
}

llvm::Error Broker::OnChildEnded(pid_t child, int status) {
  if (!command_ || child != command_->pid()) return llvm::Error::success();
  std::string output(kMaxAnswerBytes, '\0');
  output.resize(std::max<ssize_t>(::pread(answer_.get(), output.data(), output.size(), 0), 0));
  command_.reset();
  const auto [word, name] = llvm::StringRef(output).split('\n').first.trim().split(' ');
  const std::optional<Answer> answer = ParseAnswer(word);
  Ruling ruling{Answer::kNo, "command"};
  if (status != 0) {
    ruling.error = "the approver " + ChildExit{status}.Describe();
  } else if (!answer) {
    ruling.error = "the approver printed none of once, run and no";
  } else {
    ruling.answer = *answer;
    if (!name.empty()) ruling.approver += ":" + name.trim().str();
  }
  if (!ruling.error.empty()) std::fprintf(stderr, "cordon: %s\n", ruling.error.c_str());
  // The command is always asked the oldest question, and is killed when that question is settled.
  if (waiting_.front().deadline <= Clock::now()) ruling = {Answer::kTimeout};
  return Rule(waiting_.front(), ruling);
}

llvm::Error Broker::Finish() {
  finished_ = true;
  return Settle([](const Held& /*held*/) { return true; }, {Answer::kWithdrawn});
}

llvm::Error Broker::Journal(const ApprovalRequest& request, const Ruling& ruling) {
  audit::Event event{
      .kind = audit::EventKind::kApproval,
      .verdict = Allows(ruling.answer) ? audit::EventVerdict::kAllow : audit::EventVerdict::kDeny,
      .target = request.target,
      .program = request.program,
      .rule = request.rule,
      .call = request.call};
  if (request.pid != 0) event.pid = request.pid;
  const std::string answer(kAnswerNames.at(static_cast<size_t>(ruling.answer)));
  for (const auto& [name, value] : {std::pair{"question", &request.id},
                                    {"subject", &request.subject},
                                    {"method", &request.method},
                                    {"path", &request.path},
                                    {"repository", &request.repository},
                                    {"tool", &request.tool},
                                    {"answer", &answer},
                                    {"approver", &ruling.approver},
                                    {"error", &ruling.error}}) {
    if (!value->empty()) event.details.push_back({name, *value});
  }
  if (!request.refs.empty()) event.details.push_back({"refs", request.refs});
  return run_->Journal(event);
}

llvm::Error Broker::Rule(const Held& held, const Ruling& ruling) {
  const Key key = KeyOf(held.request);
  const std::string id = held.request.id;
  const bool for_run = ruling.answer == Answer::kRun;
  if (for_run) granted_.insert(key);
  return Settle(
      [&](const Held& other) {
        return for_run ? KeyOf(other.request) == key : other.request.id == id;
      },
      ruling);
}

llvm::Error Broker::Settle(const std::function<bool(const Held&)>& chosen, const Ruling& ruling) {
  // Remove them from the queue first, because a reply may ask a new question.
  std::list<Held> settled;
  for (auto at = waiting_.begin(); at != waiting_.end();) {
    const auto held = at++;
    if (!chosen(*held)) continue;
    if (held == waiting_.begin()) command_.reset();
    settled.splice(settled.end(), waiting_, held);
  }
  for (const Held& held : settled) {
    CORDON_TRY(Journal(held.request, ruling));
    CORDON_TRY(held.reply(Allows(ruling.answer)));
  }
  return AskTheCommand();
}

llvm::Error Broker::AskTheCommand() {
  if (approver_.empty() || command_ || waiting_.empty()) return llvm::Error::success();
  const ApprovalRequest request = Shown(waiting_.front());
  CORDON_ASSIGN(const UniqueFd input, MemoryFile(request.Json() + "\n"));
  CORDON_ASSIGN(answer_, MemoryFile());
  CORDON_ASSIGN(command_,
                ChildProcess::Spawn(
                    {"/bin/sh", "-c", approver_},
                    {.name = "sh",
                     .variables = {{"CORDON_QUESTION", request.Describe()}},
                     .descriptors = {{STDIN_FILENO, input.get()}, {STDOUT_FILENO, answer_.get()}},
                     .group = ChildOptions::Group::kOwn}));
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
