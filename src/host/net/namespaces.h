/* The network namespaces of this machine, which are known by their inode numbers. */
#pragma once

#include "host/host.h"

/* For a name of `ip netns`, a file such as /proc/1/ns/net, "host", or the number itself. */
must_check struct error *namespace_find(const char *word, uint32_t *inode);
/* Its name of `ip netns`, or "host" for that of process 1; else NULL. The caller frees it. */
char *namespace_name(uint32_t inode);
/* Appends "NAMESPACE/INTERFACE" for each that is up, in the namespaces that have a name or a process. */
void namespaces_list_interfaces(struct arena *arena, string_vec *interfaces);
