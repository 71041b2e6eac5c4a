// Each command is one thin file: it declares its flags, calls a library and prints.
#pragma once

#include <string_view>

#include "cli/command.h"

namespace cordon::cli {

// Makes a command known, as a constant in its own file and namespace:
//   const Registration kRegistration("audit runs", Declare);
// `declare` adds the command to its parent, and is called only if the command line may need it.
struct Registration {
  Registration(std::string_view words, void (*declare)(Command& parent));

  std::string_view path;
  void (*declarer)(Command&);
  const Registration* next;
};

// Parses the command line against the registered commands, and runs the chosen action.
int Main(int argc, char** argv);

}  // namespace cordon::cli
