#include "runtime-enforcer/protocols/microvm/name_protocol.h"

#include "support/paths.h"

namespace cordon::enforcer::vm {

bool VetNames(NameQuestion& question) {
  const auto is_plain = [](const std::string& path) {
    return path.starts_with('/') && path.find('\0') == std::string::npos &&
           Normalised(path) == path;
  };
  return is_plain(question.path) && (question.call >= NameCall::kLink ? is_plain(question.new_path)
                                                                      : question.new_path.empty());
}

}  // namespace cordon::enforcer::vm
