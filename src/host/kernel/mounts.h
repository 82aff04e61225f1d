/* File systems of the kernel that nobody has mounted. */
#pragma once

/* The root of a new mount that is attached nowhere and goes with the descriptor, or -1. Needs CAP_SYS_ADMIN. */
int mount_privately(const char *type);
