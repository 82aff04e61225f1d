/* Ways through kernel code that its instructions do not show. */
#pragma once

#include "host/host.h"
#include "sym/place.h"

struct hidden_edge {
	uint64_t from, to;
	bool on_fault; /* an exception's fixup; else a jump label, which can be switched at any time */
};

typedef vec(struct hidden_edge) hidden_edge_vec;

struct edge_span {
	const struct hidden_edge *begin, *end;
};

/* Those of vmlinux (`module` NULL) or of a module, by address. */
must_check struct error *kernel_hidden_edges(struct host *host, const char *module, hidden_edge_vec *hidden_edges);
/* Those that start in a symbol. */
struct edge_span hidden_edges_from(const hidden_edge_vec *hidden_edges, const struct symbol *symbol);
