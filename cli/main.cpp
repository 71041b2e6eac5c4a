#include <sys/stat.h>

#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace cordon::cli;
  // Whatever the caller's umask, Cordon must be able to open again what it writes.
  ::umask(::umask(0) & 077);
  return Main(argc, argv, [](Command& root) {
    DeclareCheck(root);
    DeclareCompile(root);
    DeclareImport(root);
    DeclareRun(root);
    DeclareAudit(root);
  });
}
