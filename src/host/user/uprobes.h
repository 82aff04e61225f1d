/* The uprobe.multi link, which is newer than the oldest supported headers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ATTACH_UPROBE_MULTI 48

struct uprobe_set {
	const char *path;
	const uint64_t *offsets, *cookies;
	size_t count;
	bool at_return;
	pid_t pid; /* 0 for every process */
};

/* The link, or -1 with errno set. */
int uprobe_multi_create(int program, const struct uprobe_set *set);
/* False too for its first releases, which took a pid to mean one thread. */
bool uprobe_multi_works(void);
