#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace cordon::cli;
  return Main(argc, argv, []([[maybe_unused]] Command& root) {});
}
