#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace cordon::cli;
  return Main(argc, argv, [](Command& root) {
    DeclareCheck(root);
    DeclareCompile(root);
    DeclareImport(root);
    DeclareRun(root);
    DeclareAudit(root);
  });
}
