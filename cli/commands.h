// Each command is one thin file: it declares its flags, calls a library and prints.
#pragma once

#include "cli/command.h"

namespace cordon::cli {

void DeclareCheck(Command& root);
void DeclareRun(Command& root);
void DeclareCompile(Command& root);
void DeclareImport(Command& root);
void DeclareAudit(Command& root);

}  // namespace cordon::cli
