/* The monitor as firmware. */
#include "board.h"

extern char free_ram[], ram_end[], free_flash[], flash_end[];

static uintptr_t streams[2];
static char *unused[2];
/* As RAM: a build that shows its inner tensors to the self-check may need more than any chip has. */
static int is_flash_lent;

/* The host answers with how many bytes it left. */
static intptr_t move_bytes(int stream, void *buffer, uintptr_t bytes) {
    return (intptr_t)(bytes -
                      semihost(stream == INPUT ? HOST_READ : HOST_WRITE, streams[stream], (uintptr_t)buffer, bytes));
}

static uintptr_t reserve(uintptr_t bytes, int in_flash) {
    if (!in_flash && bytes > (uintptr_t)(ram_end - unused[0])) in_flash = is_flash_lent = 1;
    char *start = unused[in_flash];
    if (in_flash && bytes > (uintptr_t)(flash_end - start)) return 0;
    unused[in_flash] += (bytes + 63) / 64 * 64;
    return (uintptr_t)start;
}

/* The emulated flash would take writes, so the memory protection unit forbids them. The Armv6 board has none. */
static void protect_flash(int is_protected) {
    enum { CONTROL, REGION, BASE, EXTENT, MEMORY_KINDS = 11 };
    enum { ON = 1, DEFAULT_ELSEWHERE = 4 };
    volatile uint32_t *unit = (volatile uint32_t *)0xe000ed94;
    const uintptr_t start = (uintptr_t)flash_end - (1 << 24);
    if (__ARM_ARCH == 6) return;
    unit[REGION] = 0;
    if (__ARM_ARCH == 7) {
        enum { SIXTEEN_MEGABYTES = 23 << 1, NORMAL = 1 << 17, READ_ONLY = 6 << 24 };
        unit[BASE] = start, unit[EXTENT] = ON | SIXTEEN_MEGABYTES | NORMAL | READ_ONLY;
    } else {
        enum { NORMAL = 0x44, READ_ONLY = 3 << 1 };
        unit[MEMORY_KINDS] = NORMAL, unit[BASE] = start | READ_ONLY, unit[EXTENT] = ((uintptr_t)flash_end - 32) | ON;
    }
    unit[CONTROL] = is_protected ? ON | DEFAULT_ELSEWHERE : 0;
    __asm__ volatile("dsb; isb" ::: "memory");
}

/* The stack is painted first, and what has lost its paint was used. */
__attribute__((noinline)) int watched_call(uintptr_t function, const uintptr_t *arguments, uintptr_t *stack_used) {
    const uint32_t paint = 0x5ca1ab1e;
    volatile uint32_t *top, *at;
    protect_flash(!is_flash_lent);
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (at = (uint32_t *)stack_bottom; at < top; at++) *at = paint;
    count_mark(stack_used);
    int status = call(function, arguments);
    count_mark(stack_used);
    for (at = (uint32_t *)stack_bottom; at < top && *at == paint;) at++;
    *stack_used = (uintptr_t)top - (uintptr_t)at;
    protect_flash(0);
    return status;
}

int main(void) {
    streams[INPUT] = open_console(0), streams[OUTPUT] = open_console(1);
    unused[0] = free_ram, unused[1] = free_flash;
    serve();
}
