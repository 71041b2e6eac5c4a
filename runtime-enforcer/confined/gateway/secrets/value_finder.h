// Finds known values in text, however an ordinary server would have written them: as they are, in
// base64 or in hex, with any of their characters escaped, and in UTF-16.
//
// It finds only whole values. If it found parts, a workload that can make a server repeat its
// guesses would learn a value one byte at a time.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::enforcer {

// Each includes those before it.
enum class Alphabet {
  kToken,     // That of bearer tokens and of base64.
  kPassword,  // Also the punctuation that does not end a JSON value or a tag.
  kText,
  kBytes,
};

Alphabet AlphabetOf(char c);  // The smallest that has it.

class ValueFinder {
 public:
  // A shorter value would turn up by chance.
  static constexpr size_t kMinBytes = 8;

  // One way to write a value, before any escapes.
  struct Form {
    enum class Kind { kPlain, kBase64, kHex };

    Kind kind = Kind::kPlain;
    std::string text;
    std::string_view filler;  // Asterisks in the same form, to be repeated.
    size_t tag = 0;
  };

  struct Match {
    size_t begin = 0;
    size_t end = 0;
    const Form* form = nullptr;  // Valid until the next Add or Remove.

    // Overwrites the match in a copy of the text, and keeps its line breaks and zero bytes.
    void Overwrite(std::span<char> text) const;
  };

  // False if the value is too short. `tag` comes back in its matches.
  bool Add(std::string_view value, size_t tag = 0);
  // Also finds the value's base64 when that is encoded again, as an echo of Basic credentials is.
  void AddBase64Of(std::string_view value, size_t tag = 0);
  void Remove(size_t tag);

  // The longest of the first matches that begin at or after `from`.
  std::optional<Match> Find(std::string_view text, size_t from = 0) const;

  // No match is longer. It is rounded up, so that it says little about a value's length.
  size_t reach() const { return reach_; }
  Alphabet alphabet() const { return alphabet_; }  // The smallest that has all values.
  // The longest end of `text` in which a match could begin and not yet be complete.
  std::string_view OpenEnd(std::string_view text) const;

 private:
  void AddForm(Form form);
  void MarkPairs(const Form& form);
  std::optional<Match> MatchAt(std::string_view text, size_t begin) const;

  std::vector<Form> forms_;
  // For each pair of bytes, whether a match can have it near its start, and at its start.
  std::vector<uint8_t> pairs_;
  std::bitset<256> bytes_;  // Those that a match can have anywhere.
  size_t window_ = 32;      // No match is shorter.
  size_t reach_ = 256;
  Alphabet alphabet_ = Alphabet::kToken;
};

}  // namespace cordon::enforcer
