// Reads the files of a store, which may have been damaged or replaced by anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::audit {

// The longest line of a journal or ledger.
inline constexpr size_t kMaxLineBytes = size_t{64} << 20;

// Opens for reading. Refuses a pipe or a device, which could keep the reader waiting for ever.
llvm::Expected<UniqueFd> OpenRegularFile(const std::string& path);

llvm::Expected<std::string> ReadRegularFile(const std::string& path, size_t max_bytes);

// Gives `visit` each whole line, without its newline, until it returns false. Returns the number of
// bytes after the file's last newline, or 0 if it was stopped.
llvm::Expected<uint64_t> ForEachLine(const std::string& path,
                                     llvm::function_ref<bool(std::string_view)> visit);

// The last whole line, without reading the rest. Empty if there is none.
llvm::Expected<std::string> ReadLastLine(const std::string& path);

}  // namespace cordon::audit
