#include "runtime-enforcer/commands/files/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <poll.h>

#include <deque>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

using Names = std::vector<std::string>;

// Nothing if the path has `..` in it. As with tar, a leading slash means nothing.
std::optional<Names> NamesOf(const char* path) {
  Names names;
  for (const llvm::StringRef name : llvm::split(path != nullptr ? path : "", '/')) {
    if (name == "..") return std::nullopt;
    if (!name.empty() && name != ".") names.push_back(name.str());
  }
  return names;
}

// For a folder that the archive does not list before its content.
FileStatus ImpliedFolder(const std::string& name) {
  return {
      .name = name, .type = FileType::kFolder, .mode = 0755, .modified_nanoseconds = UTIME_OMIT};
}

class ArchiveSource final : public TarReader {
 public:
  ArchiveSource(UniqueFd file, std::string name) : file_(std::move(file)), name_(std::move(name)) {
    archive* const reader = reader_.get();
    ::archive_read_support_filter_gzip(reader);
    ::archive_read_support_filter_zstd(reader);
    ::archive_read_support_format_tar(reader);
    ready_.emplace_back(Entry{ImpliedFolder("")});
    if (::archive_read_open(reader, this, nullptr, ReadBlock, nullptr) == ARCHIVE_OK) {
      ReadHeader();
    } else {
      NoteDamage();
    }
  }

  const std::string& damage() const override { return damage_; }

  std::optional<TreeMessage> Next() override {
    while (ready_.empty() && !has_ended_) {
      if (!damage_.empty()) {
        ready_.emplace_back(Failure{Failure::Step::kRead, EINVAL});
        EndTree();
      } else if (unread_ > 0) {
        ready_.emplace_back(ReadData());
      } else {
        ReadHeader();
      }
    }
    if (ready_.empty()) return std::nullopt;
    TreeMessage message = std::move(ready_.front());
    ready_.pop_front();
    return message;
  }

 private:
  // Unlike libarchive's own, it gives up at a signal, so that a user can interrupt it.
  static la_ssize_t ReadBlock(archive* reader, void* self, const void** block) {
    auto& source = *static_cast<ArchiveSource*>(self);
    *block = source.block_.data();
    pollfd wait{source.file_.get(), POLLIN};
    const ssize_t size =
        ::poll(&wait, 1, -1) < 0 ? -1 : ::read(wait.fd, source.block_.data(), source.block_.size());
    if (size < 0) ::archive_set_error(reader, errno, "%s", std::strerror(errno));
    return size;
  }

  void NoteDamage() {
    const char* const text = ::archive_error_string(reader_.get());
    damage_ = "cannot read " + name_ +
              " as a tar archive: " + Printable(text != nullptr ? text : "it is cut short");
  }

  void ReadHeader() {
    archive_entry* header = nullptr;
    const int status = ::archive_read_next_header(reader_.get(), &header);
    if (status == ARCHIVE_EOF) {
      EndTree();
    } else if (status == ARCHIVE_OK || status == ARCHIVE_WARN) {  // A name's encoding warns.
      AddEntry(header);
    } else {
      NoteDamage();
    }
  }

  void EndTree() {
    MoveTo({});
    ready_.emplace_back(Leave{});
    has_ended_ = true;
  }

  void AddEntry(archive_entry* header) {
    const char* const earlier = ::archive_entry_hardlink(header);
    std::optional<Names> names = NamesOf(::archive_entry_pathname(header));
    const std::optional<Names> earlier_names = NamesOf(earlier);
    if (!names || !earlier_names) {
      damage_ = name_ + " has a path with '..' in it: " +
                Quoted(names ? earlier : ::archive_entry_pathname(header));
      return;
    }
    if (names->empty()) return;
    const std::string path = llvm::join(*names, "/");
    const char* const text = ::archive_entry_symlink(header);
    Entry entry{StatusOf(*::archive_entry_stat(header))};
    FileStatus& status = entry.status;
    status.link = earlier != nullptr ? llvm::join(*earlier_names, "/")
                  : text != nullptr  ? text
                                     : "";
    if (earlier != nullptr) status.type = FileType::kHardLink;
    if (std::max(path.size(), status.link.size()) > kMaxPathBytes || names->size() >= kMaxDepth) {
      ready_.emplace_back(
          Failure{Failure::Step::kTooDeep, ENAMETOOLONG, path.substr(0, kMaxPathBytes)});
      return;
    }
    if (status.type == FileType::kOther) {
      ready_.emplace_back(Failure{Failure::Step::kSpecial, 0, path});
      return;
    }
    status.name = std::move(names->back());
    names->pop_back();
    MoveTo(*names);
    if (status.type == FileType::kFolder) {
      open_.push_back(status.name);
      listed_[path] = status;
    } else if (status.type == FileType::kFile) {
      entry.may_be_linked = true;
      unread_ = status.size;
      entry.data = ReadData();
    }
    ready_.emplace_back(std::move(entry));
  }

  // Leaves and enters folders, since an archive may list its paths in any order.
  void MoveTo(const Names& folder) {
    const size_t shared = std::ranges::mismatch(open_, folder).in1 - open_.begin();
    for (; open_.size() > shared; open_.pop_back()) ready_.emplace_back(Leave{});
    while (open_.size() < folder.size()) {
      open_.push_back(folder[open_.size()]);
      const auto known = listed_.find(llvm::join(open_, "/"));
      ready_.emplace_back(
          Entry{known != listed_.end() ? known->second : ImpliedFolder(open_.back())});
    }
  }

  Data ReadData() {
    std::string bytes(std::min<uint64_t>(unread_, kDataBytes), '\0');
    for (size_t done = 0; done < bytes.size() && damage_.empty();) {
      const la_ssize_t size = ::archive_read_data(reader_.get(), &bytes[done], bytes.size() - done);
      if (size < 0) NoteDamage();
      if (size <= 0) break;  // The rest is a hole.
      done += size;
    }
    if (!damage_.empty()) return {"", false};
    unread_ -= bytes.size();
    return {std::move(bytes), unread_ == 0};
  }

  UniqueFd file_;
  std::string name_;
  std::string block_ = std::string(kDataBytes, '\0');
  std::unique_ptr<archive, int (*)(archive*)> reader_{::archive_read_new(), ::archive_read_free};
  std::deque<TreeMessage> ready_;
  Names open_;
  std::map<std::string, FileStatus> listed_;  // The folders.
  uint64_t unread_ = 0;
  bool has_ended_ = false;
  std::string damage_;
};

}  // namespace

llvm::Expected<std::unique_ptr<TarReader>> TarReader::Open(UniqueFd archive,
                                                           const std::string& name) {
  auto source = std::make_unique<ArchiveSource>(std::move(archive), name);
  if (!source->damage().empty()) return MakeError(source->damage());
  return source;
}

}  // namespace cordon::enforcer::files
