/* What differs between the ways to attach. Each has one of these, and attach.c does the rest. */
#pragma once

#include "live/attach/loader.h"

/* A further program, on a raw tracepoint. */
struct companion {
	enum template_id template;
	const char *tracepoint; /* NULL ends a list */
};

struct attacher {
	/* Sets the program's type and what it is loaded against. */
	struct error *(*aim)(struct loader *loader, const struct target *target, enum stage stage,
			     struct recipe *recipe);
	/* Makes the links for one of its programs. There are several targets only if they share it. */
	struct error *(*link)(struct loader *loader, struct target *const *targets, size_t count,
			      struct linking linking);
	/* Targets whose programs are equal share a link. */
	bool takes_many;
	/* All its targets share one pair of programs, which tell them apart. */
	bool dispatches;
	const struct companion *companions;
};

extern const struct attacher trampoline_attacher, kprobe_attacher, kprobe_multi_attacher, syscall_attacher;
extern const struct attacher fentry_multi_attacher, uprobe_attacher, uprobe_multi_attacher;
extern const struct attacher tracepoint_attacher, raw_tracepoint_attacher;
extern const struct attacher block_attacher, runq_attacher, tick_attacher;
