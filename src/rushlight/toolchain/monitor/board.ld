/* Arm's MPS2 board with a Cortex-M4 (AN386). Its largest memory plays the flash that holds the weights. */
MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
    FLASH (r) : ORIGIN = 0x21000000, LENGTH = 16M
}

ENTRY(_start)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) } > CODE
    .rodata : { *(.rodata*) free_flash = ALIGN(64); } > FLASH
    /* The stack comes first, so that an overflow faults. */
    .stack (NOLOAD) : { stack_bottom = .; . += 64K; stack_top = .; } > RAM
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > CODE
    .bss (NOLOAD) : { zeroed_start = .; *(.bss*) zeroed_end = .; free_ram = ALIGN(64); } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}

data_in_code = LOADADDR(.data);
ram_end = ORIGIN(RAM) + LENGTH(RAM);
flash_end = ORIGIN(FLASH) + LENGTH(FLASH);
