// For OpenSSL's direct SHA-256 functions: see support/sha256.cpp.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "audit/journal/journal_writer.h"

#include <fcntl.h>

#include <llvm/ADT/StringExtras.h>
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

std::string LinkTo(const Digest& leaf_hash) {
  std::string link(8, '0');
  for (size_t i = 0; i < link.size(); ++i) {
    link[i] = llvm::hexdigit((leaf_hash[i / 2] >> (i % 2 == 0 ? 4 : 0)) & 0xf, /*LowerCase=*/true);
  }
  return link;
}

llvm::Error AppendWhole(UniqueFd& file, uint64_t& size, std::string_view bytes,
                        const std::string& path) {
  if (llvm::Error error = WriteAll(file.get(), bytes, path)) {
    if (::ftruncate(file.get(), size) != 0) file.Reset();
    return error;
  }
  size += bytes.size();
  return llvm::Error::success();
}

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

void JournalWriter::Format(const Event& event, std::string_view time, const Digest& previous,
                           std::string_view members) {
  // These fields never need escaping, and are half of a line.
  line_.assign(R"({"seq":)").append(std::to_string(tree_.size()));
  line_.append(R"(,"time":")").append(time).append(R"(","run":")").append(run_id_);
  if (tree_.size() > 0) line_.append(R"(","prev":")").append(LinkTo(previous));
  line_.append(R"(","kind":")").append(kKindNames[static_cast<size_t>(event.kind)]);
  line_.append(R"(","basis":")").append(kBasisNames[static_cast<size_t>(event.basis)]);
  if (event.verdict) {
    line_.append(R"(","verdict":")").append(kVerdictNames[static_cast<size_t>(*event.verdict)]);
  }
  line_ += '"';
  JsonWriter json(line_);
  json.StringUnlessEmpty("target", event.target);
  if (event.pid) json.Number("pid", *event.pid);
  json.StringUnlessEmpty("program", event.program).StringUnlessEmpty("rule", event.rule);
  if (event.count > 1) json.Number("count", event.count);
  for (const Detail& detail : event.details) {
    std::visit(DetailWriter{json, detail.name}, detail.value);
  }
  if (event.call != 0) json.Number("call", event.call);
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
  Digest leaf = last_leaf_;
  for (const Event& event : events) {
    Format(event, time_text, leaf, members);
    if (line_.size() >= kMaxLineBytes) {
      tree_ = earlier_tree_;
      return MakeError("cannot write " + Quoted(path_) + ": an event is larger than the limit of " +
                       std::to_string(kMaxLineBytes) + " bytes");
    }
    leaf = LeafHash(line_);
    tree_.AppendHash(leaf);
    lines_.append(line_) += '\n';
  }
  if (llvm::Error error = AppendWhole(file_, bytes_, lines_, path_)) {
    tree_ = earlier_tree_;
    return error;
  }
  last_leaf_ = leaf;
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
  const auto file = ToOptional(OpenRegularFile(path));
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return file && ::fcntl(file->get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace cordon::audit
