/* Hides AVX-512, AVX-VNNI and AMX from this thread and from those that it starts, on x86-64 Linux.
   The kernel makes each CPUID instruction fault, and the handler answers in its place. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const unsigned char CPUID_OPCODE[] = {0x0f, 0xa2};
static const unsigned AVX512_IN_EBX = bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW |
                                      bit_AVX512VL;
static const unsigned AVX512_IN_ECX = bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
                                      bit_AVX512VPOPCNTDQ;
static const unsigned AVX512_AND_AMX_IN_EDX = bit_AVX512FP16 | bit_AMX_BF16 | bit_AMX_TILE | bit_AMX_INT8;

static long allow_cpuid(int is_allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed); }

static void answer_cpuid(int number, siginfo_t *fault, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (fault->si_code != SI_KERNEL || memcmp((const void *)registers[REG_RIP], CPUID_OPCODE, sizeof CPUID_OPCODE)) {
        signal(number, SIG_DFL); /* A real fault happens again, and ends the process. */
        return;
    }
    unsigned leaf = (unsigned)registers[REG_RAX], subleaf = (unsigned)registers[REG_RCX], eax, ebx, ecx, edx;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    allow_cpuid(0);
    if (leaf == 7 && subleaf == 0) ebx &= ~AVX512_IN_EBX, ecx &= ~AVX512_IN_ECX, edx &= ~AVX512_AND_AMX_IN_EDX;
    if (leaf == 7 && subleaf == 1) eax = ebx = ecx = edx = 0; /* All of these came after AVX2. */
    registers[REG_RAX] = eax, registers[REG_RBX] = ebx, registers[REG_RCX] = ecx, registers[REG_RDX] = edx;
    registers[REG_RIP] += sizeof CPUID_OPCODE;
}

/* Returns 0 if it worked. */
int hide_all_after_avx2(void) {
    struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    return sigaction(SIGSEGV, &action, NULL) || allow_cpuid(0);
}
