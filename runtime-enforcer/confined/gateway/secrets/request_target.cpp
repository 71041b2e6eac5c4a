#include "runtime-enforcer/confined/gateway/secrets/request_target.h"

#include <algorithm>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/confined/gateway/secrets/spellings.h"

namespace cordon::enforcer {

RequestTarget::RequestTarget(std::string_view target) : path(target.substr(0, target.find('?'))) {
  if (path.size() == target.size()) return;
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(target).substr(path.size() + 1).split(parts, '&');
  for (const llvm::StringRef part : parts) {
    const auto [name, value] = part.split('=');
    query.push_back({name.str(), part.contains('=') ? std::optional(value.str()) : std::nullopt});
  }
}

std::string RequestTarget::ToString() const {
  std::string text = path;
  for (const Parameter& parameter : query) {
    (text += &parameter == query.data() ? '?' : '&') += parameter.name;
    if (parameter.value) (text += '=') += *parameter.value;
  }
  return text;
}

std::string RequestTarget::Value(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &Parameter::name);
  return found == query.end() ? "" : DecodeQueryPart(found->value.value_or(""));
}

void RequestTarget::Remove(std::string_view name) {
  std::erase_if(query, [&](const Parameter& parameter) { return parameter.name == name; });
}

void RequestTarget::Set(std::string_view name, std::string_view value) {
  Remove(name);
  query.push_back({std::string(name), PercentEncode(value)});
}

}  // namespace cordon::enforcer
