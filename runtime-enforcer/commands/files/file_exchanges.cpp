// The exchanges that are about one path.
#include <cerrno>

#include "runtime-enforcer/commands/files/exchange.h"
#include "runtime-enforcer/commands/files/text_edit.h"
#include "support/quantity.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

// An operation that moves no content.
class NameExchange final : public Exchange {
 public:
  template <typename Request>
  explicit NameExchange(const Request& request)
      : path_(request.path),
        lists_(std::is_same_v<Request, List>),
        awaits_status_(std::is_same_v<Request, Stat>) {
    Send(request);
  }

 private:
  bool On(ToHost& message) override {
    if (auto* const entry = std::get_if<Entry>(&message)) return Add(std::move(entry->status));
    if (const auto* const failure = std::get_if<Failure>(&message)) {
      Fail(*failure, path_);
      return !failure->is_note();
    }
    if (!std::holds_alternative<Done>(message) || (awaits_status_ && result().error == 0))
      return false;
    End();
    return true;
  }

  bool Add(FileStatus status) {
    if (status.type == FileType::kHardLink) return false;
    if (std::exchange(awaits_status_, false)) {
      result().status = std::move(status);
      return result().status.name.empty();
    }
    std::vector<FileStatus>& entries = result().entries;
    if (!lists_ || status.name <= (entries.empty() ? "" : entries.back().name)) return false;
    held_ += sizeof status + status.name.size() + status.link.size();
    entries.push_back(std::move(status));
    if (held_ > kMaxHeldBytes) {
      entries.clear();
      Stop(EFBIG, "the listing of " + Quoted(path_) + " is larger than " + SizeText(kMaxHeldBytes));
    }
    return true;
  }

  std::string path_;
  bool lists_;
  bool awaits_status_;
  uint64_t held_ = 0;
};

// Reads a file, writes one, or for an edit does one after the other.
class ContentExchange final : public Exchange {
 public:
  explicit ContentExchange(const Read& request)
      : path_(request.path),
        room_(std::min(request.max_bytes, request.counts_lines ? kUnlimited : request.limit)) {
    Send(request);
  }
  explicit ContentExchange(Write request) : path_(request.path) { BeginWrite(std::move(request)); }
  explicit ContentExchange(Edit request) : path_(request.path), edit_(std::move(request)) {
    Send(Hold{path_});
  }

  bool Produce() override {
    if (!is_writing_ || has_sent_all_ || (unsent() == 0 && awaits_content_)) return false;
    Data data{waiting_.substr(taken_, kDataBytes)};
    taken_ += data.bytes.size();
    if (taken_ >= unsent()) waiting_.erase(0, std::exchange(taken_, 0));
    has_sent_all_ = data.is_last = unsent() == 0 && !awaits_content_;
    Count(data.bytes);
    Send(std::move(data));
    return unsent() > 0;
  }

  void Append(std::string_view bytes) override {
    if (awaits_content_) waiting_ += bytes;
  }
  void EndContent() override { awaits_content_ = false; }
  size_t unsent() const override { return waiting_.size() - taken_; }

 private:
  void BeginWrite(Write request) {
    is_writing_ = true;
    awaits_content_ = request.has_more;
    waiting_ = std::exchange(request.content, {});
    Send(request);
  }

  void Count(std::string_view bytes) {
    digest_.Add(bytes);
    size_ += bytes.size();
  }

  bool On(ToHost& message) override {
    if (const auto* const failure = std::get_if<Failure>(&message)) {
      if (failure->is_note() || !failure->path.empty() || result().error != 0) return false;
      Fail(*failure, path_);
      return true;
    }
    if (const auto* const done = std::get_if<Done>(&message)) return OnDone(*done);
    if (auto* const placed = std::get_if<Placed>(&message))
      return !std::exchange(place_, std::move(placed->path));
    if (is_writing_ || !place_) return false;
    if (auto* const entry = std::get_if<Entry>(&message)) {
      result().status = std::move(entry->status);
      return !std::exchange(has_status_, true) && result().status.type == FileType::kFile;
    }
    const auto* const data = std::get_if<Data>(&message);
    if (data == nullptr || !has_status_ || data->bytes.empty() ||
        data->bytes.size() > room_ - size_)
      return false;
    Count(data->bytes);
    (edit_ ? original_ : result().content) += data->bytes;
    return true;
  }

  bool OnDone(Done done) {
    if (result().error == 0 && !(is_writing_ ? has_sent_all_ : has_status_)) return false;
    if (!is_writing_) result().has_more = done.has_more;
    if (edit_ && !is_writing_ && result().error == 0) {
      if (done.has_more) return false;
      JournalContent();
      Edited edited = ApplyEdit(std::exchange(original_, {}), *edit_);
      result().matches = edited.matches;
      if (edited.error == 0) {
        BeginWrite({.path = path_, .content = std::move(edited.content), .makes_parents = false});
        return true;
      }
      Fail(edited.error, "cannot edit " + Quoted(path_) + ": " + edited.reason);
      Send(Failure{});
    }
    End();
    return true;
  }

  void JournalContent() {
    const std::string& place = result().place = std::exchange(place_, {}).value_or("");
    if (!std::exchange(has_status_, false) && !is_writing_) return;
    Journal({is_writing_, place.empty() ? path_ : place, std::exchange(size_, 0),
             Hex(std::exchange(digest_, {}).Finish()), result().error});
  }

  void Close() override {
    JournalContent();
    awaits_content_ = false;
    waiting_.clear();
    taken_ = 0;
    if (result().error != 0) result().content.clear();
  }

  std::string path_;
  std::optional<Edit> edit_;
  std::string original_;
  std::optional<std::string> place_;
  Sha256Stream digest_;
  uint64_t size_ = 0;

  uint64_t room_ = kMaxHeldBytes;
  bool has_status_ = false;

  bool is_writing_ = false;
  bool awaits_content_ = false;
  bool has_sent_all_ = false;
  std::string waiting_;
  size_t taken_ = 0;
};

}  // namespace

std::unique_ptr<Exchange> MakeFileExchange(Operation operation) {
  return std::visit(
      []<typename Request>(Request& request) -> std::unique_ptr<Exchange> {
        if constexpr (std::is_same_v<Request, Copy>) {
          CheckFailed(__FILE_NAME__, __LINE__, "a copy has an exchange of its own");
        } else if constexpr (std::is_constructible_v<ContentExchange, Request>) {
          return std::make_unique<ContentExchange>(std::move(request));
        } else {
          return std::make_unique<NameExchange>(request);
        }
      },
      operation);
}

}  // namespace cordon::enforcer::files
