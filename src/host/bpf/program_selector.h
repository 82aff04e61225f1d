/* The syntax of -p, SEL[:FUNC], and the loaded programs that it selects. programs_select() does both steps. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "host/host.h"

enum selector_kind {
	SELECT_ID,
	SELECT_PINNED,
	SELECT_TAG,
	SELECT_NAME, /* `*` is a name too */
	SELECT_PID,
};

struct program_selector {
	enum selector_kind kind;
	const char *value;    /* what follows the kind, as written */
	uint32_t number;      /* of an id or a pid */
	const char *function; /* a glob, or NULL */
};

/* The strings live in `arena`. Every error is a usage error. */
must_check struct error *program_selector_parse(const char *text, struct arena *arena,
						struct program_selector *selector);

/* Appends the ids of the programs that a process holds, directly or through a link: in order, and each once. */
must_check struct error *programs_held_by(struct host *host, uint32_t pid, u64_vec *ids);
