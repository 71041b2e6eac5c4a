// Process 1 of a guest at level `microvm`. It knows nothing about any run until it has sent Booted,
// so one snapshot serves every run. It never ends by itself unless it cannot reach the host.
#include <sys/reboot.h>

#include <cstdio>

#include "runtime-enforcer/inside/microvm_init/guest_run.h"
#include "runtime-enforcer/inside/microvm_init/host_files.h"
#include "runtime-enforcer/inside/microvm_init/machine.h"
#include "runtime-enforcer/monitor/monitor.h"
#include "support/files.h"

namespace cordon::guest {
namespace {

namespace vm = enforcer::vm;

llvm::Expected<vm::Ended> Serve(vm::PacketLink& host, HostFiles& files) {
  vm::Packet packet;
  do {
    CORDON_TRY(host.SendAndWait(vm::Booted{}));
    CORDON_ASSIGN(packet, host.AwaitPacket());
  } while (vm::IsOneOf<vm::Wake>(packet));
  const auto* const orders = std::get_if<vm::Orders>(&packet);
  CORDON_CHECK(orders != nullptr, "the host's first message is its orders");
  CORDON_ASSIGN(const vm::GuestOrder order, vm::UnpackOrder(orders->packed));
  CORDON_TRY(Reseed(order.entropy));
  CORDON_TRY(files.Mount());
  return RunOrder(order, host);
}

// Tells the host that the guest can be saved. Restoring it resets the connection.
llvm::Error AwaitRestore() {
  CORDON_ASSIGN(const UniqueFd port, OpenPort(Transport::kVsock, vm::kOrderPort));
  CORDON_TRY(WriteAll(port.get(), "!", "the host's port"));
  llvm::consumeError(ReadAll(port.get(), 1, "").takeError());
  return llvm::Error::success();
}

llvm::Error Main() {
  enforcer::BlockMonitorSignals();
  CORDON_ASSIGN(const std::set<std::string> settings, MountSystem());
  const Transport transport =
      settings.contains("cordon.channel=vsock") ? Transport::kVsock : Transport::kSerial;
  CORDON_TRY(LoadModule("virtio_mmio"));
  CORDON_TRY(
      LoadModule(transport == Transport::kVsock ? "vmw_vsock_virtio_transport" : "virtio_console"));
  CORDON_TRY(LoadModule("fuse"));
  if (settings.contains("cordon.network")) CORDON_TRY(LoadModule("virtio_net"));
  if (settings.contains("cordon.overlay")) CORDON_TRY(LoadModule("overlay"));
  if (settings.contains("cordon.image")) CORDON_TRY(MountImage());
  if (settings.contains("cordon.snapshot")) CORDON_TRY(AwaitRestore());
  CORDON_ASSIGN(UniqueFd file_port, OpenPort(transport, vm::kFilePort));
  CORDON_ASSIGN(HostFiles files, HostFiles::Prepare(std::move(file_port)));
  CORDON_ASSIGN(UniqueFd message_port, OpenPort(transport, vm::kMessagePort));
  vm::PacketLink host(std::move(message_port), vm::kMaxHostMessageBytes);

  llvm::Expected<vm::Ended> ended = Serve(host, files);
  CORDON_TRY(host.SendAndWait(ended ? std::move(*ended)
                                    : vm::Ended{{audit::OutcomeKind::kError,
                                                 enforcer::kExitCannotGoOn,
                                                 {},
                                                 llvm::toString(ended.takeError())}}));
  while (true) ::pause();
}

}  // namespace
}  // namespace cordon::guest

int main() {
  if (::getpid() != 1) {
    std::fputs("guest-init is the first process of a virtual machine that cordon starts\n", stderr);
    return 2;
  }
  std::fprintf(stderr, "guest-init: %s\n", llvm::toString(cordon::guest::Main()).c_str());
  ::tcdrain(STDERR_FILENO);
  return ::reboot(RB_AUTOBOOT);
}
