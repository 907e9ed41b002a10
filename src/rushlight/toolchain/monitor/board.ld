/* QEMU's board ${board}. Its largest memory plays the flash that holds the weights. */
MEMORY {
    CODE (rx) : ORIGIN = ${code}, LENGTH = ${code_kilobytes}K
    RAM (rw) : ORIGIN = ${ram}, LENGTH = 4M
    FLASH (r) : ORIGIN = ${flash}, LENGTH = 16M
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
