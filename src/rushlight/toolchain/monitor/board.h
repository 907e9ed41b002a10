/* Starts a Cortex-M, and talks to a debugger or an emulator by semihosting. The linker script names the memory. */
extern char stack_bottom[], stack_top[], data_start[], data_end[], data_in_code[], zeroed_start[], zeroed_end[];

int main(void);

static uintptr_t semihost(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third) {
    const uintptr_t block[] = {first, second, third};
    register uintptr_t result __asm__("r0") = operation;
    register const uintptr_t *arguments __asm__("r1") = block;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(arguments) : "memory");
    return result;
}

enum { HOST_OPEN = 1, HOST_WRITE = 5, HOST_READ = 6, HOST_EXIT = 0x20 };

static uintptr_t open_console(int to_write) { return semihost(HOST_OPEN, (uintptr_t)":tt", to_write ? 4 : 0, 3); }

static void leave(int status) {
    enum { APPLICATION_EXIT = 0x20026 };
    for (;;) semihost(HOST_EXIT, APPLICATION_EXIT, (uintptr_t)status, 0);
}

void _start(void) {
#if defined(__ARM_FP)
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; /* The floating-point unit starts switched off. */
    __asm__ volatile("dsb; isb");
#endif
    for (volatile char *at = data_start, *from = data_in_code; at < data_end; at++) *at = *from++;
    for (volatile char *at = zeroed_start; at < zeroed_end; at++) *at = 0;
    leave(main());
}

static void fault(void) { leave(100); }

__attribute__((used, section(".vectors"))) static const struct {
    void *stack;
    void (*reset)(void), (*interrupt)(void), (*fault)(void);
} vectors = {stack_top, _start, fault, fault};
