// Normalises the path of an HTTP request, and matches it against a rule's glob.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon {

// The path that is matched and then forwarded. `path` has no query. Escaped letters, digits and
// "-._~" are decoded, "." and ".." are resolved and repeated slashes are merged. Empty if servers
// could disagree on where it leads: it has a backslash, a control character, a broken escape, or a
// ".." that only shows after more decoding, as in "/a/..%2fb".
std::optional<std::string> NormalizeRequestPath(std::string_view path);

// `*` matches within one segment; a segment `**` matches any number of segments, also none.
// Escapes are compared by the byte they stand for, and "%2f" does not end a segment.
bool RequestPathMatches(std::string_view glob, std::string_view normal_path);

// Replaces each escape with its byte.
std::string DecodePath(std::string_view path);

// A normal path as the most lenient server reads it: "%2f" and "%5c" are slashes, and a segment's
// ";parameters" and a final slash are ignored. `deny` and `ask` lines match this too.
std::string LenientRequestPath(std::string_view normal_path);

}  // namespace cordon
