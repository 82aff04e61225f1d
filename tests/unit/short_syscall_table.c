/* Linked in place of match/syscall_table.c, this makes an lbrtrace to which nearly every system call is new. */
#include "match/syscalls.h"

const struct syscall syscall_table[] = { { 0, 3, 0, "read", NULL, "unsigned int fd, char *buf, size_t count" } };
const size_t syscall_table_count = COUNT_OF(syscall_table);
