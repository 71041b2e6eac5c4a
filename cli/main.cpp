#include <sys/stat.h>

#include "cli/commands.h"

int main(int argc, char** argv) {
  // Whatever the caller's umask, Cordon must be able to open again what it writes.
  ::umask(::umask(0) & 077);
  return cordon::cli::Main(argc, argv);
}
