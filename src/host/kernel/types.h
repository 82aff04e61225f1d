/* The BTF of the running kernel and of its modules. The host owns the libraries. */
#pragma once

#include "host/host.h"
#include "type/library.h"

/* `module` is NULL for vmlinux. */
must_check struct error *kernel_types(struct host *host, const char *module, struct type_library **library);
/* Those of vmlinux, or NULL, without a search for them, which would need the kernel's symbols. */
struct type_library *kernel_types_in_sysfs(struct host *host);
/* A type of vmlinux, such as "struct kprobe". NULL if it has none, or if its BTF cannot be read. */
const struct type *kernel_type(struct host *host, const char *name);
/* A descriptor of a module's BTF in the kernel, which a trampoline in that module is loaded against. Not to be closed.
 */
must_check struct error *kernel_types_fd(struct host *host, const char *module, int *fd);
/* Where vmlinux's types were read from, for people; NULL until they have been. */
const char *kernel_types_origin(const struct host *host);
/* A file of those types for libbpf, if sysfs lacks them; else NULL. */
const char *kernel_types_substitute(const struct host *host);
void kernel_types_close(struct kernel_types *types);
