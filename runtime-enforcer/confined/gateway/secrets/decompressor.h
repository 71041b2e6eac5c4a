// Undoes an HTTP content coding as its bytes arrive, a bounded amount at a time.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

class Decompressor {
 public:
  static constexpr size_t kStepBytes = 128 << 10;

  // Null unless `coding` is gzip, x-gzip, deflate or zstd, in any letter case.
  static std::unique_ptr<Decompressor> For(std::string_view coding);

  virtual ~Decompressor() = default;

  // Consumes bytes from the front of `input`, and returns at most kStepBytes, which are valid until
  // the next call. They are empty once it needs more input, and absent if the input is damaged.
  std::optional<std::string_view> Next(std::string_view& input);

  // Whether the input could end here.
  bool complete() const { return complete_; }

  // All of `input`, unless it is damaged, incomplete or holds more than `max_bytes`.
  std::optional<std::string> Whole(std::string_view input, size_t max_bytes);

 protected:
  struct Progress {
    size_t read = 0;
    size_t written = 0;
    bool at_end = false;  // Of a gzip member or a zstd frame. Another may follow.
  };
  virtual std::optional<Progress> Step(std::string_view input, std::string& output) = 0;

 private:
  std::string output_ = std::string(kStepBytes, '\0');
  bool complete_ = true;
};

}  // namespace cordon::enforcer
