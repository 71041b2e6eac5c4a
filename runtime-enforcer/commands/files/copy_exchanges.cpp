#include "runtime-enforcer/commands/files/copy_exchanges.h"

#include <fcntl.h>

#include <deque>

#include "runtime-enforcer/commands/files/tar_reader.h"
#include "runtime-enforcer/commands/files/tar_writer.h"
#include "runtime-enforcer/commands/files/tree_check.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/protocols/files/tree_writer.h"
#include "support/folders.h"
#include "support/quantity.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

// One round's work, so that a large copy does not hold up the loop.
constexpr size_t kMaxMessagesInRound = 128;

// What a copy of `path` is called in a folder. Empty for `a/.`, whose entries go there instead.
std::string NameOfCopy(const std::string& path) {
  const std::string name = llvm::StringRef(path).rtrim('/').str();
  const std::string last = name.substr(name.rfind('/') + 1);
  return last == "." || last == ".." ? "" : last;
}

// Checks a tree's messages, and journals each file once it has crossed and its fate is known.
class CopyExchange : public Exchange {
 protected:
  CopyExchange(const Copy& copy, TreeCheck::Sender sender) : copy_(copy), check_(sender) {}

  // Returns false if the message does not belong in the tree. It may stop the exchange.
  template <typename Message>
  bool Admit(const Message& message) {
    if (!check_.Accept(message)) return false;
    Count(message);
    if (total_ > copy_.max_bytes) {
      Stop(EFBIG, "the copy was ended at its limit of " + SizeText(copy_.max_bytes));
    } else if (check_.entries() > kMaxTreeEntries) {
      Stop(EFBIG,
           "the copy was ended at its limit of " + std::to_string(kMaxTreeEntries) + " files");
    }
    return true;
  }

  // For each regular file in order. It may come before the file's end. False if none is left.
  bool Settle(int error) {
    if (settled_ == unjournalled_.size()) return false;
    Transfer& transfer = unjournalled_[settled_++];
    if (transfer.error == 0) transfer.error = error;
    JournalSettled();
    return true;
  }

  void Close() override {
    const int error = result().error != 0 ? result().error : EPROTO;
    if (is_in_file_) EndFile(error);
    while (Settle(error)) {
    }
  }

  bool has_unsettled() const { return !unjournalled_.empty(); }

  Copy copy_;
  TreeCheck check_;
  std::optional<std::string> place_;  // Of the tree in the sandbox, once that has said so.

 private:
  void Count(const Entry& entry) {
    if (entry.status.type != FileType::kFile) return;
    unjournalled_.push_back({copy_.direction == Copy::Direction::kIn, check_.path()});
    is_in_file_ = true;
    Count(entry.data);
  }
  void Count(const Data& data) {
    digest_.Add(data.bytes);
    total_ += data.bytes.size();
    unjournalled_.back().size += data.bytes.size();
    if (data.is_last) EndFile(0);
  }
  void Count(Leave /*leave*/) {}
  void Count(const Failure& failure) {
    if (is_in_file_) EndFile(failure.error);
  }

  void EndFile(int error) {
    is_in_file_ = false;
    Transfer& transfer = unjournalled_.back();
    transfer.digest = Hex(std::exchange(digest_, {}).Finish());
    if (transfer.error == 0) transfer.error = error;
    JournalSettled();
  }

  void JournalSettled() {
    for (; settled_ > 0 && !unjournalled_.front().digest.empty(); --settled_) {
      Transfer transfer = std::move(unjournalled_.front());
      unjournalled_.pop_front();
      transfer.path = Beneath(place_ && !place_->empty() ? *place_ : copy_.path, transfer.path);
      Journal(std::move(transfer));
    }
  }

  std::deque<Transfer> unjournalled_;
  size_t settled_ = 0;  // How many of those, from the first.
  bool is_in_file_ = false;
  Sha256Stream digest_;
  uint64_t total_ = 0;
};

class CopyIn final : public CopyExchange {
 public:
  explicit CopyIn(const Copy& copy) : CopyExchange(copy, TreeCheck::Sender::kHost) {}

  llvm::Error Begin(const SandboxView& view) {
    CORDON_TRY(copy_.is_archive ? OpenArchive(view) : OpenTree(view));
    const TreeMessage root = source_->Next().value_or(Failure{.error = EIO});
    if (const auto* const failure = std::get_if<Failure>(&root)) {
      Fail(*failure, copy_.host_path);
      return llvm::make_error<llvm::StringError>(
          result().message, std::error_code(result().error, std::generic_category()));
    }
    Send(ReceiveTree{copy_.path, name_, copy_.is_exact});
    Pass(root);
    return llvm::Error::success();
  }

  bool Produce() override {
    for (size_t count = 0; count < kMaxMessagesInRound && outgoing().size() < kDataBytes; ++count) {
      if (state() != State::kGoing) return false;
      std::optional<TreeMessage> message = source_->Next();
      if (!message) return false;
      Pass(std::move(*message));
    }
    return true;
  }

 private:
  llvm::Error OpenTree(const SandboxView& view) {
    name_ = NameOfCopy(copy_.host_path);
    CORDON_ASSIGN(HostPlace place,
                  FindOnHost(copy_.host_path, view,
                             copy_.follows_link ? LastLink::kFollow : LastLink::kKeep));
    folder_ = std::move(place.folder);
    if (const bool is_folder = copy_.host_path.ends_with('/') || name_.empty();
        is_folder && !OpenFolder(folder_.get(), place.name, O_PATH)) {
      return SysError("read", copy_.host_path);
    }
    // Only the sandbox knows whether the tree becomes the destination, or goes into it.
    const auto is_hidden = [view, from = place.real, to = view.Absolute(copy_.path),
                            name = name_](const std::string& path) {
      return view.HidesHostFile(Beneath(from, path)) || view.Hides(Beneath(to, path)) ||
             view.Hides(Beneath(Beneath(to, name), path));
    };
    source_ = std::make_unique<TreeReader>(
        folder_.get(),
        SendTree{.path = place.name, .leave_out = view.WithinHostTree(copy_.path, place.real)},
        is_hidden);
    return llvm::Error::success();
  }

  llvm::Error OpenArchive(const SandboxView& view) {
    const bool is_stream = copy_.host_path == "-";
    UniqueFd file;
    if (is_stream) {
      file.Reset(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    } else {
      CORDON_ASSIGN(const HostPlace place, FindOnHost(copy_.host_path, view, LastLink::kFollow));
      file = OpenStrictly(place.folder.get(), place.name.c_str(), O_RDONLY | O_NONBLOCK);
      struct stat found;
      if (file && ::fstat(file.get(), &found) == 0 && !S_ISREG(found.st_mode))
        return MakeError(Quoted(copy_.host_path) + " is not a regular file");
    }
    if (!file) return SysError("read", copy_.host_path);
    CORDON_ASSIGN(
        std::unique_ptr<TarReader> reader,
        TarReader::Open(std::move(file), is_stream ? "standard input" : Quoted(copy_.host_path)));
    archive_ = reader.get();
    source_ = std::move(reader);
    return llvm::Error::success();
  }

  void FailOnHost(const Failure& failure) {
    if (archive_ == nullptr) return Fail(failure, copy_.host_path);
    archive_->damage().empty() ? Fail(failure, "") : Fail(failure.error, archive_->damage());
  }

  void Pass(TreeMessage message) {
    std::visit(
        [&]<typename Message>(Message& each) {
          const bool is_admitted = Admit(each);
          CORDON_CHECK(is_admitted, "the host's own readers make a sound tree");
          if constexpr (std::is_same_v<Message, Failure>) FailOnHost(each);
          if (state() == State::kGoing) Send(std::move(each));
        },
        message);
  }

  bool On(ToHost& message) override {
    if (auto* const placed = std::get_if<Placed>(&message)) {
      if (placed->is_in_folder) copy_.path = Beneath(copy_.path, name_);
      return !std::exchange(place_, std::move(placed->path));
    }
    if (const auto* const stored = std::get_if<Stored>(&message))
      return place_ && (stored->error == 0 || result().error != 0) && Settle(stored->error);
    if (const auto* const failure = std::get_if<Failure>(&message)) {
      Fail(*failure, copy_.path);
      return !failure->is_note();
    }
    const bool is_whole = check_.is_whole() && !has_unsettled();
    if (!std::holds_alternative<Done>(message) || (result().error == 0 && !is_whole)) return false;
    End();
    return true;
  }

  std::string name_;
  UniqueFd folder_;
  std::unique_ptr<TreeSource> source_;
  const TarReader* archive_ = nullptr;
};

class CopyOut final : public CopyExchange {
 public:
  explicit CopyOut(const Copy& copy) : CopyExchange(copy, TreeCheck::Sender::kSandbox) {}

  llvm::Error Begin(const SandboxView& view) {
    // The sandbox has no say in what the tree is called.
    const std::string name = NameOfCopy(copy_.path);
    std::string real;
    if (copy_.is_archive && copy_.host_path == "-") {
      OpenArchive(name, [](std::string_view bytes) {
        return ErrnoOf(WriteToCaller(STDOUT_FILENO, bytes, ""));
      });
    } else {
      CORDON_ASSIGN(HostPlace place, FindOnHost(copy_.host_path, view,
                                                LastLink::kFollowUnlessCopied, copy_.is_exact));
      real = place.real;
      if (copy_.is_archive) {
        CORDON_TRY(OpenArchiveFile(name, std::move(place)));
      } else {
        real = Beneath(real, OpenTree(name, std::move(place)));
      }
    }
    Send(SendTree{copy_.path, copy_.follows_link,
                  real.empty() ? "" : view.WithinSandboxTree(real, copy_.path)});
    return llvm::Error::success();
  }

 private:
  // Returns the name that the tree gets in the destination, if it goes into it.
  std::string OpenTree(const std::string& name, HostPlace place) {
    std::string inner;
    if (UniqueFd folder = OpenFolder(place.folder.get(), place.name, O_PATH)) {
      inner = copy_.is_exact ? "" : name;
      place = {std::move(folder), inner.empty() ? "." : inner};
      copy_.host_path = Beneath(copy_.host_path, inner);
    } else {
      needs_folder_ = copy_.host_path.ends_with('/') || NameOfCopy(copy_.host_path).empty();
    }
    const auto failed = [this](const Failure& failure) {
      Fail(failure, copy_.host_path);
      root_has_failed_ |= failure.path.empty();
    };
    tree_.emplace(std::move(place.folder), place.name, TreeWriter::Side::kHost,
                  TreeWriter::Listener{[this](int error) { Settle(error); }, failed});
    return inner;
  }

  void OpenArchive(const std::string& name, TarWriter::Output output) {
    archive_.emplace(name.empty() ? "." : name, std::move(output));
  }

  llvm::Error OpenArchiveFile(const std::string& name, HostPlace place) {
    folder_ = std::move(place.folder);
    const std::optional<FileStatus> old =
        Examine(folder_.get(), place.name, /*follows_link=*/false);
    if (old && (old->type == FileType::kFolder || old->type == FileType::kOther))
      return MakeError(Quoted(copy_.host_path) + " is not a regular file");
    draft_.emplace(folder_.get(), place.name, FileDraft::InPlace::kNever);
    if (const int error = draft_->Open(DEFFILEMODE))
      return SysError("write", copy_.host_path, error);
    OpenArchive(name, [this](std::string_view bytes) { return draft_->Write(bytes); });
    return llvm::Error::success();
  }

  bool On(ToHost& message) override {
    return std::visit([this](auto& each) { return this->Take(each); }, message);
  }

  bool Take(Placed& placed) {
    return check_.entries() == 0 && !std::exchange(place_, std::move(placed.path));
  }
  static bool Take(Stored& /*stored*/) { return false; }

  bool Take(Done& /*done*/) {
    if (!check_.is_whole()) return false;
    if (archive_ && has_root_) {
      StopAt(archive_->Finish());
      if (const int error = draft_ ? draft_->Commit() : 0)
        StopAt(SysError("write", copy_.host_path, error));
    }
    End();
    return true;
  }

  template <typename Message>
  bool Take(Message& message) {
    if (!Admit(message)) return false;
    if (state() != State::kGoing) return true;
    if constexpr (std::is_same_v<Message, Failure>) Fail(message, copy_.path);
    if constexpr (std::is_same_v<Message, Entry>) {
      if (!std::exchange(has_root_, true) && needs_folder_ &&
          message.status.type != FileType::kFolder) {
        StopAt(SysError("write", copy_.host_path, ENOTDIR));
        return true;
      }
    }
    if (!tree_) {
      StopAt(Archive(message));
      return true;
    }
    tree_->Add(message);
    if (root_has_failed_) Abandon();
    return true;
  }

  llvm::Error Archive(const Entry& entry) {
    CORDON_TRY(archive_->Add(entry, check_.path()));
    if (entry.status.type == FileType::kFile && entry.data.is_last) Settle(0);
    return llvm::Error::success();
  }
  llvm::Error Archive(const Data& data) {
    CORDON_TRY(archive_->Add(data));
    if (data.is_last) Settle(0);
    return llvm::Error::success();
  }
  static llvm::Error Archive(Leave /*leave*/) { return llvm::Error::success(); }
  llvm::Error Archive(const Failure& /*failure*/) { return archive_->CheckBetweenFiles(); }

  void StopAt(llvm::Error error) {
    llvm::handleAllErrors(std::move(error), [this](const llvm::ErrorInfoBase& info) {
      Stop(info.convertToErrorCode().value(), info.message());
    });
  }

  void Close() override {
    tree_.reset();
    archive_.reset();
    draft_.reset();
    CopyExchange::Close();
  }

  bool needs_folder_ = false;
  bool has_root_ = false;
  bool root_has_failed_ = false;
  std::optional<TreeWriter> tree_;
  UniqueFd folder_;
  std::optional<FileDraft> draft_;
  std::optional<TarWriter> archive_;
};

template <typename Direction>
llvm::Expected<std::unique_ptr<Exchange>> BeginCopy(const Copy& copy, const SandboxView& view) {
  auto exchange = std::make_unique<Direction>(copy);
  CORDON_TRY(exchange->Begin(view));
  return exchange;
}

}  // namespace

llvm::Expected<std::unique_ptr<Exchange>> MakeCopyExchange(const Copy& copy,
                                                           const SandboxView& view) {
  return copy.direction == Copy::Direction::kIn ? BeginCopy<CopyIn>(copy, view)
                                                : BeginCopy<CopyOut>(copy, view);
}

}  // namespace cordon::enforcer::files
