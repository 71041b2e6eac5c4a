// A minimal guest init: it loads the devices' drivers, and stops the machine.
#include <fcntl.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

// The arguments are modules, in order. One that is absent is built in.
int main(int argc, char** argv) {
  if (::getpid() != 1) return 2;
  for (const char* const path : std::span(argv + 1, argv + argc)) {
    if (const int module = ::open(path, O_RDONLY); module >= 0)
      ::syscall(SYS_finit_module, module, "", 0);
  }
  constexpr char kDone[] = "bare boot done\n";
  return ::write(STDOUT_FILENO, kDone, sizeof kDone - 1) < 0 ? 1 : ::reboot(RB_AUTOBOOT);
}
