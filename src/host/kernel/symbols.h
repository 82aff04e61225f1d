/* Names for kernel addresses: vmlinux, modules and BPF programs. What is returned lives as long as the host. */
#pragma once

#include "host/host.h"
#include "sym/place.h"

struct symbol_list {
	const struct symbol *items;
	size_t count;
};

/*
 * Every symbol of code in vmlinux and the modules, by address, aliases and .cold parts included, without padding
 * symbols (__pfx_, __cfi_), section markers and freed init code, as at the first call. Fails if addresses are hidden.
 */
must_check struct error *kernel_functions(struct host *host, struct symbol_list *functions);
/* The same, but where addresses are hidden, `start` is just a number that tells the symbols apart. */
must_check struct error *kernel_function_names(struct host *host, struct symbol_list *functions);
/* Fails, with the cause and the fix, if addresses are hidden. */
must_check struct error *kernel_addresses_require(struct host *host);
/* Whether vmlinux has a symbol, even if its address is hidden. */
bool kernel_has_symbol(struct host *host, const char *name);
/* The address of any symbol, data too, of vmlinux (`module` NULL) or a module; 0 if there is none. */
uint64_t kernel_symbol_address(struct host *host, const char *module, const char *name);
/* The symbol that holds an address, or NULL: never just the nearest lower one. Of aliases, the one people know. */
const struct symbol *kernel_symbol_at(struct host *host, uint64_t address);
/* The name of the nearest symbol at or below an address, data too, and the distance from it; or NULL. */
const char *kernel_variable_at(struct host *host, uint64_t address, uint64_t *offset);
/* Where the code of vmlinux starts; 0 if that is hidden. */
uint64_t kernel_text_start(struct host *host);
/* How often modules have been seen to come or go. */
unsigned int kernel_module_changes(const struct host *host);
void kernel_symbols_close(struct kernel_symbols *symbols);

/* Single names, asked of the kernel. That costs a thousandth of reading /proc/kallsyms. */

/* Fills one address per name, 0 where the kernel has no such symbol. False if it cannot be asked. */
bool kernel_look_up(const char *const *names, size_t count, uint64_t *addresses);
/* True only if the kernel says that a function with an ftrace site is the only symbol of its name. */
bool kernel_name_is_unique(const struct host *host, const char *name);
