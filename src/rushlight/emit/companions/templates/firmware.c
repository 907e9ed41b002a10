/* Firmware that runs @name@ once on made-up inputs, with no C library and no heap. In this folder:

       python -m ziglang cc @compiler_options@ -Os \
           -T example.ld example.c lib@name@.a -o example.elf
       qemu-system-arm @qemu_options@ \
           -nographic -semihosting -kernel example.elf

   Each build writes this file again, so make your changes in a copy. */
#include "@name@.h"

@board@
static void print(const char *text) {
    static uintptr_t console;
    uintptr_t length = 0;
    while (((const volatile char *)text)[length]) length++;
    semihost(HOST_WRITE, console = console ? console : open_console(1), (uintptr_t)text, length);
}

/* As 1.23456e-07. */
static void print_number(float x) {
    static char text[] = "0.00000e+00";
    print(x < 0 ? " -" : " ");
    if (x - x != 0) {
        print(x == x ? "inf" : "nan");
        return;
    }
    int exponent = 0;
    for (x = x < 0 ? -x : x; x >= 10; x /= 10) exponent++;
    for (; x > 0 && x < 1; x *= 10) exponent--;
    for (int place = 6, digits = (int)(x * 100000); place >= 0; place -= 1 + (place == 2), digits /= 10) {
        text[place] = (char)('0' + digits % 10);
    }
    text[8] = exponent < 0 ? '-' : '+', exponent = exponent < 0 ? -exponent : exponent;
    text[9] = (char)('0' + exponent / 10), text[10] = (char)('0' + exponent % 10);
    print(text);
}

@weights@

static char memory[@name@_MEMORY_BYTES];
@tensors@

int main(void) {
@fills@

    @name@_context context;
    int status = @name@_init(&context, weights, @name@_WEIGHTS_BYTES, memory, sizeof memory);
    if (status == @name@_OK) status = @name@_@entry@(@arguments@);
    if (status == @name@_OK) {
@prints@
    }
    return status;
}
