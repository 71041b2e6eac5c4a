// For OpenSSL's direct SHA-256 functions: see support/sha256.cpp.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "audit/journal/journal_writer.h"

#include <fcntl.h>

#include <openssl/sha.h>

#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

struct DetailWriter {
  void operator()(bool value) const { json.Bool(name, value); }
  void operator()(int64_t value) const { json.Number(name, value); }
  void operator()(const std::string& value) const { json.StringUnlessEmpty(name, value); }
  void operator()(const std::vector<std::string>& values) const { json.Strings(name, values); }

  JsonWriter& json;
  std::string_view name;
};

}  // namespace

struct JournalWriter::FileHash : SHA256_CTX {};

llvm::Expected<JournalWriter> JournalWriter::Create(std::string path, std::string run_id) {
  UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600));
  if (!file) return SysError("create", path);
  // Unlike flock, this kind of lock can be tested without taking it.
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) != 0) return SysError("lock", path);
  return JournalWriter(std::move(file), std::move(path), std::move(run_id));
}

JournalWriter::JournalWriter(UniqueFd file, std::string path, std::string run_id)
    : file_(std::move(file)),
      path_(std::move(path)),
      run_id_(std::move(run_id)),
      file_hash_(std::make_unique<FileHash>()) {
  SHA256_Init(file_hash_.get());
}

JournalWriter::JournalWriter(JournalWriter&&) noexcept = default;

JournalWriter::~JournalWriter() = default;

void JournalWriter::Format(const Event& event, std::string_view time, std::string_view members) {
  line_.clear();
  JsonWriter json(line_);
  json.BeginObject()
      .Number("seq", tree_.size())
      .String("time", time)
      .String("run", run_id_)
      .String("kind", kKindNames[static_cast<size_t>(event.kind)])
      .String("basis", kBasisNames[static_cast<size_t>(event.basis)]);
  if (event.verdict) json.String("verdict", kVerdictNames[static_cast<size_t>(*event.verdict)]);
  json.StringUnlessEmpty("target", event.target);
  if (event.pid) json.Number("pid", *event.pid);
  json.StringUnlessEmpty("program", event.program).StringUnlessEmpty("rule", event.rule);
  if (event.count > 1) json.Number("count", event.count);
  for (const Detail& detail : event.details) {
    std::visit(DetailWriter{json, detail.name}, detail.value);
  }
  json.Members(members).EndObject();
}

llvm::Error JournalWriter::Append(const Event& event, Time time, std::string_view members) {
  return Append({&event, 1}, time, members);
}

llvm::Error JournalWriter::Append(std::span<const Event> events, Time time,
                                  std::string_view members) {
  const std::string time_text = FormatTime(time);
  earlier_tree_ = tree_;
  lines_.clear();
  for (const Event& event : events) {
    Format(event, time_text, members);
    if (line_.size() >= kMaxLineBytes) {
      tree_ = earlier_tree_;
      return MakeError("cannot write " + Quoted(path_) + ": an event is larger than the limit of " +
                       std::to_string(kMaxLineBytes) + " bytes");
    }
    tree_.Append(line_);
    lines_.append(line_) += '\n';
  }
  if (llvm::Error error = WriteAll(file_.get(), lines_, path_)) {
    tree_ = earlier_tree_;
    // Nothing may follow a torn line that cannot be removed.
    if (::ftruncate(file_.get(), bytes_) != 0) file_.Reset();
    return error;
  }
  bytes_ += lines_.size();
  SHA256_Update(file_hash_.get(), lines_.data(), lines_.size());
  for (const Event& event : events) {
    counts_.kinds[static_cast<size_t>(event.kind)] += event.count;
    if (event.verdict) counts_.verdicts[static_cast<size_t>(*event.verdict)] += event.count;
  }
  return llvm::Error::success();
}

Digest JournalWriter::FileDigest() const {
  FileHash copy = *file_hash_;
  Digest digest;
  SHA256_Final(digest.data(), &copy);
  return digest;
}

bool IsBeingWritten(const std::string& path) {
  const auto file = llvm::expectedToOptional(OpenRegularFile(path));
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return file && ::fcntl(file->get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace cordon::audit
