// A system call of the host's 32-bit architecture, whose numbers no filter of ours describes.
#pragma once

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace cordon::testing {

// Ends the process with status 0, by the 32-bit `exit`. On a machine that runs no such calls it
// returns, or the process gets SIGSEGV.
inline void ExitAs32Bit() {
#if defined(__x86_64__)
  long number = 1;
  asm volatile("int $0x80" : "+a"(number) : "b"(0) : "r8", "r9", "r10", "r11", "memory");
#else
  // On aarch64 only a 32-bit program can make one, so this process becomes a minimal one.
  constexpr uint32_t kBase = 0x10000;
  struct Program {
    Elf32_Ehdr header;
    Elf32_Phdr segment;
    std::array<uint32_t, 3> code;
  };
  const Program program = {
      {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
       .e_type = ET_EXEC,
       .e_machine = EM_ARM,
       .e_version = EV_CURRENT,
       .e_entry = kBase + offsetof(Program, code),
       .e_phoff = offsetof(Program, segment),
       .e_flags = EF_ARM_EABI_VER5,
       .e_ehsize = sizeof(Elf32_Ehdr),
       .e_phentsize = sizeof(Elf32_Phdr),
       .e_phnum = 1},
      {.p_type = PT_LOAD,
       .p_vaddr = kBase,
       .p_filesz = sizeof(Program),
       .p_memsz = sizeof(Program),
       .p_flags = PF_R | PF_X},
      {0xe3a00000, 0xe3a07001, 0xef000000}};  // mov r0, #0; mov r7, #1; svc #0
  const int file = ::memfd_create("arm", MFD_CLOEXEC);
  const std::array<char*, 2> arguments = {const_cast<char*>("arm"), nullptr};
  if (::write(file, &program, sizeof program) > 0) ::fexecve(file, arguments.data(), environ);
#endif
}

}  // namespace cordon::testing
