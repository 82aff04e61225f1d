/* Linked in place of arch/x86/syscall_table.c, this makes an lbrtrace to which nearly every system call is new. */
#include "arch/x86/x86.h"

const struct syscall syscall_table[] = { { 0, 3, 0, "read", NULL, "unsigned int fd, char *buf, size_t count" } };
const size_t syscall_table_count = COUNT_OF(syscall_table);
