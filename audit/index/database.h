// A thin wrapper for SQLite. A database remembers its first failure and does nothing after it. So a
// caller runs its statements, then calls Check once before it uses a result or commits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace cordon::audit {

class Database {
 public:
  // An empty path makes a private database that is deleted on close. No file is created.
  explicit Database(const std::string& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  void Execute(const std::string& sql);

  // The first column of the first row, or 0.
  int64_t Number(const std::string& sql);

  // The first failure, if there was one.
  llvm::Error Check() const;
  bool failed() const { return !failure_.empty(); }
  // Whether that failure was caused by a corrupt file.
  bool damaged() const { return damaged_; }

  // How many rows the last statement wrote.
  int64_t changes() const;

  sqlite3* handle() const { return handle_; }

  // Keeps a result code of SQLite's if it is a failure, and returns it.
  int Note(int code);

 private:
  std::string path_;
  sqlite3* handle_ = nullptr;
  std::string failure_;
  bool damaged_ = false;
};

class Statement {
 public:
  Statement(Database& database, const std::string& sql);
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement();

  // Starts over with these parameters. Text is not copied, and must last until the last Step.
  template <typename... Values>
  Statement& With(const Values&... values) {
    Reset();
    int position = 0;
    (Bind(++position, values), ...);
    return *this;
  }

  // Whether there is another row.
  bool Step();
  void Reset();

  void Bind(int position, int64_t value);
  void Bind(int position, const std::optional<int64_t>& value);
  void Bind(int position, std::string_view bytes);

  int64_t Number(int column) const;
  std::optional<int64_t> OptionalNumber(int column) const;
  std::string_view Text(int column) const;  // Valid until the next Step.

  // These two convert nothing. An absent `value` stands for NULL.
  bool Is(int column, std::optional<int64_t> value) const;
  bool IsText(int column) const;

 private:
  Database* database_;
  sqlite3_stmt* handle_ = nullptr;
};

// SQL for a string that holds any bytes.
std::string SqliteText(std::string_view bytes);

}  // namespace cordon::audit
