#include "runtime-enforcer/commands/files/tar_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/text.h"

namespace cordon::enforcer::files {

TarWriter::TarWriter(std::string root, Output output)
    : root_(std::move(root)), output_(std::move(output)), writer_(::archive_write_new()) {
  const auto write = [](archive* /*writer*/, void* self, const void* bytes,
                        size_t size) -> la_ssize_t {
    auto& tar = *static_cast<TarWriter*>(self);
    if (!tar.output_ || tar.error_ != 0) return -1;
    tar.error_ = tar.output_({static_cast<const char*>(bytes), size});
    return tar.error_ == 0 ? static_cast<la_ssize_t>(size) : -1;
  };
  ::archive_write_set_format_gnutar(writer_);
  ::archive_write_set_bytes_per_block(writer_, 60 << 10);
  ::archive_write_set_bytes_in_last_block(writer_, 10 << 10);
  ::archive_write_open(writer_, this, nullptr, write, nullptr);
}

TarWriter::~TarWriter() {
  // libarchive would pad the last file, and end the archive as if it were whole.
  output_ = nullptr;
  ::archive_write_free(writer_);
}

llvm::Error TarWriter::Add(const Entry& entry, const std::string& path) {
  const FileStatus& status = entry.status;
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> owned(::archive_entry_new(),
                                                                       ::archive_entry_free);
  archive_entry* const header = owned.get();
  name_ = Beneath(root_, path);
  is_in_file_ = status.type == FileType::kFile;
  unwritten_ = is_in_file_ ? status.size : 0;
  ::archive_entry_copy_pathname(header, name_.c_str());
  ::archive_entry_set_mode(header, (status.type == FileType::kFolder ? S_IFDIR
                                    : status.type == FileType::kLink ? S_IFLNK
                                                                     : S_IFREG) |
                                       (status.mode & ACCESSPERMS));
  ::archive_entry_set_uid(header, ::geteuid());
  ::archive_entry_set_gid(header, ::getegid());
  ::archive_entry_set_mtime(header, status.modified_seconds, 0);
  ::archive_entry_set_size(header, static_cast<la_int64_t>(unwritten_));
  if (status.type == FileType::kLink) ::archive_entry_copy_symlink(header, status.link.c_str());
  if (status.type == FileType::kHardLink)
    ::archive_entry_copy_hardlink(header, Beneath(root_, status.link).c_str());
  if (::archive_write_header(writer_, header) < ARCHIVE_WARN) return Failed();
  return is_in_file_ ? Add(entry.data) : llvm::Error::success();
}

llvm::Error TarWriter::Add(const Data& data) {
  const std::string& bytes = data.bytes;
  if (bytes.size() > unwritten_ || (data.is_last && bytes.size() < unwritten_)) return Changed();
  unwritten_ -= bytes.size();
  is_in_file_ = !data.is_last;
  if (::archive_write_data(writer_, bytes.data(), bytes.size()) != std::ssize(bytes))
    return Failed();
  return llvm::Error::success();
}

llvm::Error TarWriter::CheckBetweenFiles() const {
  return is_in_file_ ? Changed() : llvm::Error::success();
}

llvm::Error TarWriter::Finish() {
  if (::archive_write_close(writer_) != ARCHIVE_OK || error_ != 0) return Failed();
  return llvm::Error::success();
}

llvm::Error TarWriter::Failed() const {
  return SysError("write the archive at", name_, error_ != 0 ? error_ : EINVAL);
}

llvm::Error TarWriter::Changed() const {
  return MakeError("cannot finish the archive: " + Quoted(name_) + " changed while it was read");
}

}  // namespace cordon::enforcer::files
