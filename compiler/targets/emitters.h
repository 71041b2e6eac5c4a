// The targets that answer for a whole policy. Each has its own source files.
#pragma once

#include <span>
#include <string_view>

#include "compiler/targets/emission.h"

namespace cordon {

llvm::Error EmitDocker(Emission& out);
llvm::Error EmitFirecracker(Emission& out);
llvm::Error EmitGvisor(Emission& out);
llvm::Error EmitKubernetes(Emission& out);
llvm::Error EmitNsjail(Emission& out);
llvm::Error EmitOci(Emission& out);
llvm::Error EmitQemu(Emission& out);
llvm::Error EmitRestrictedPython(Emission& out);
llvm::Error EmitSystemd(Emission& out);

struct Emitter {
  std::string_view name;
  llvm::Error (*emit)(Emission&);
};

std::span<const Emitter> Emitters();

}  // namespace cordon
