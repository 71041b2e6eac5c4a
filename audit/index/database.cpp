#include "audit/index/database.h"

#include <llvm/ADT/StringExtras.h>
#include <sqlite3.h>

#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr int kBusyMilliseconds = 60'000;

}  // namespace

Database::Database(const std::string& path) : path_(path) {
  // Counting memory takes a lock for each allocation.
  static const int kConfigured = ::sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  static_cast<void>(kConfigured);
  // A relative path could be taken for a URI.
  const std::string name = path.empty() || path.starts_with('/') ? path : "./" + path;
  if (Note(::sqlite3_open_v2(name.c_str(), &handle_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                             nullptr)) == SQLITE_OK) {
    ::sqlite3_busy_timeout(handle_, kBusyMilliseconds);
    ::sqlite3_db_config(handle_, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  }
}

Database::~Database() { ::sqlite3_close_v2(handle_); }

int Database::Note(int code) {
  if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE && !failed()) {
    failure_ = ::sqlite3_errmsg(handle_);
    damaged_ = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_CONSTRAINT;
  }
  return code;
}

void Database::Execute(const std::string& sql) {
  if (!failed()) Note(::sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

int64_t Database::Number(const std::string& sql) {
  Statement statement(*this, sql);
  return statement.Step() ? statement.Number(0) : 0;
}

int64_t Database::changes() const { return failed() ? 0 : ::sqlite3_changes(handle_); }

llvm::Error Database::Check() const {
  if (!failed()) return llvm::Error::success();
  return MakeError("cannot use " + (path_.empty() ? "a temporary index" : Quoted(path_)) + ": " +
                   Printable(failure_));
}

Statement::Statement(Database& database, const std::string& sql) : database_(&database) {
  if (database.failed()) return;
  database.Note(::sqlite3_prepare_v2(database.handle(), sql.c_str(), -1, &handle_, nullptr));
}

Statement::~Statement() { ::sqlite3_finalize(handle_); }

bool Statement::Step() {
  return !database_->failed() && database_->Note(::sqlite3_step(handle_)) == SQLITE_ROW;
}

void Statement::Reset() { ::sqlite3_reset(handle_); }

void Statement::Bind(int position, int64_t value) {
  if (handle_ != nullptr) ::sqlite3_bind_int64(handle_, position, value);
}

void Statement::Bind(int position, const std::optional<int64_t>& value) {
  if (value) {
    Bind(position, *value);
  } else if (handle_ != nullptr) {
    ::sqlite3_bind_null(handle_, position);
  }
}

void Statement::Bind(int position, std::string_view bytes) {
  if (handle_ == nullptr) return;
  ::sqlite3_bind_text(handle_, position, bytes.empty() ? "" : bytes.data(),
                      static_cast<int>(bytes.size()), SQLITE_STATIC);
}

int64_t Statement::Number(int column) const { return ::sqlite3_column_int64(handle_, column); }

std::optional<int64_t> Statement::OptionalNumber(int column) const {
  if (::sqlite3_column_type(handle_, column) == SQLITE_NULL) return std::nullopt;
  return Number(column);
}

std::string_view Statement::Text(int column) const {
  const auto* const text = reinterpret_cast<const char*>(::sqlite3_column_text(handle_, column));
  if (text == nullptr) return "";
  return {text, static_cast<size_t>(::sqlite3_column_bytes(handle_, column))};
}

bool Statement::Is(int column, std::optional<int64_t> value) const {
  const int type = ::sqlite3_column_type(handle_, column);
  return value ? type == SQLITE_INTEGER && Number(column) == *value : type == SQLITE_NULL;
}

bool Statement::IsText(int column) const {
  return ::sqlite3_column_type(handle_, column) == SQLITE_TEXT;
}

std::string SqliteText(std::string_view bytes) {
  return "CAST(x'" + llvm::toHex(bytes) + "' AS TEXT)";
}

}  // namespace cordon::audit
