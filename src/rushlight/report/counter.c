/* A QEMU plugin that counts the guest's instructions, but for the monitor's own. Whenever the guest's count_mark reads
   an address, it prints that address and the count so far. PLUGIN_VERSION is the one that this QEMU expects. */
#include <stddef.h>
#include <stdint.h>

/* Debian ships no header for these. */
typedef struct qemu_plugin_tb block;
typedef struct qemu_plugin_insn instruction;
size_t qemu_plugin_tb_n_insns(const block *);
instruction *qemu_plugin_tb_get_insn(const block *, size_t);
const char *qemu_plugin_insn_symbol(const instruction *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*)(uint64_t, block *));
void qemu_plugin_register_vcpu_tb_exec_cb(block *, void (*)(unsigned, void *), int flags, void *);
void qemu_plugin_register_vcpu_mem_cb(instruction *, void (*)(unsigned, uint32_t, uint64_t, void *), int flags,
                                      int accesses, void *);
int qemu_plugin_mem_size_shift(uint32_t access);
int dprintf(int, const char *, ...), strcmp(const char *, const char *);

int qemu_plugin_version = PLUGIN_VERSION;
static unsigned long long executed;

static void add_block(unsigned processor, void *length) { (void)processor, executed += (uintptr_t)length; }

static void print_mark(unsigned processor, uint32_t access, uint64_t address, void *nothing) {
    (void)processor, (void)nothing;
    if (qemu_plugin_mem_size_shift(access) == 0) dprintf(2, "mark %llu %llu\n", (unsigned long long)address, executed);
}

static void watch_block(uint64_t plugin, block *code) {
    enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };
    const char *function = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(code, 0));
    const size_t length = qemu_plugin_tb_n_insns(code);
    (void)plugin;
    if (function && !strcmp(function, "count_mark")) {
        /* Not the return, whose callback QEMU 7 would go on calling for other instructions. */
        for (size_t i = 0; i + 1 < length; i++)
            qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(code, i), print_mark, NO_REGISTERS,
                                             READS_AND_WRITES, NULL);
    } else if (!function || strcmp(function, "watched_call")) {
        qemu_plugin_register_vcpu_tb_exec_cb(code, add_block, NO_REGISTERS, (void *)length);
    }
}

int qemu_plugin_install(uint64_t plugin) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch_block);
    return 0;
}
