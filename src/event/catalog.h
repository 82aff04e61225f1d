/*
 * Everything that a record stream has said about the traced machine. Analysis and rendering ask only the catalog,
 * so they work the same live and from a file. What is returned lives as long as the catalog.
 */
#pragma once

#include "event/branch.h"
#include "event/glossary.h"
#include "event/graph.h"
#include "event/probe.h"
#include "event/stream.h"
#include "sym/build.h"
#include "sym/place.h"

/* How the run was set up. */
struct session {
	bool keeps_every_branch; /* of a call, however many */
	bool asked_why, has_trees;
	bool is_sampled; /* the stream has samples, not calls */
	struct branch_filter filter;
	struct lbr_setup lbr;	    /* in use, or on offer to a run with --why; its depth is 0 without one */
	int64_t realtime_offset_ns; /* added to an event's time, it gives the time since 1970 */
	int64_t utc_offset_seconds; /* of the traced machine's time zone */
};

enum catalog_need {
	NEED_SYMBOL,
	NEED_LINE,
	NEED_CODE,
	NEED_REFUSAL,
	NEED_FACT, /* plus its enum fact_kind; the address is its key */
};

/* Asked once about each thing that the catalog lacks. It answers with records, or not at all. */
struct catalog_provider {
	void (*provide)(void *context, enum catalog_need need, uint64_t address);
	void *context;
};

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
void catalog_set_provider(struct catalog *catalog, struct catalog_provider provider);

/* A recording has the source text for every view, where a live run has it only for some. BPF code always has it. */
void catalog_omit_source_text(struct catalog *catalog);

/* From now on the provider is also asked about a line that came without its text. */
void catalog_complete_lines(struct catalog *catalog);
/* The provider has learnt something, so it is asked once more about the symbols, lines and text that are missing. */
void catalog_ask_again(struct catalog *catalog);

void catalog_add_session(struct catalog *catalog, const struct session *session);
/* What it points to lives in catalog_arena(). It holds for the symbols that follow. False for a second vmlinux. */
must_check bool catalog_add_build(struct catalog *catalog, const struct build *build);
/* These copy what they are given. */
void catalog_add_symbol(struct catalog *catalog, const struct symbol *symbol);
void catalog_add_line(struct catalog *catalog, uint64_t address, const struct source_line *line);
/* All the bytes of the symbol that starts at `start`. */
void catalog_add_code(struct catalog *catalog, uint64_t start, const void *bytes, size_t size);
/* Why the function that starts at `start` takes no path probes. */
void catalog_add_refusal(struct catalog *catalog, uint64_t start, const char *reason);
/* The probe lives in catalog_arena(). */
void catalog_add_probe(struct catalog *catalog, const struct probe *probe);
/* So does the graph. Graphs come in the order of their sites; false if this one does not. */
must_check bool catalog_add_graph(struct catalog *catalog, struct graph *graph);
/* Those whose sites are numbered from `first_site` up to but without `end_site`. */
void catalog_withdraw_graphs(struct catalog *catalog, uint32_t first_site, uint32_t end_site);
struct arena *catalog_arena(struct catalog *catalog);
struct glossary *catalog_glossary(struct catalog *catalog);

const struct session *catalog_session(const struct catalog *catalog);
const struct probe *catalog_probe(const struct catalog *catalog, uint32_t id);
/* The graph that a site of the software engine belongs to, or NULL. */
const struct graph *catalog_graph(const struct catalog *catalog, uint32_t site);
/* All of them, in the order of their sites. NULL past the last. */
const struct graph *catalog_graph_by_index(const struct catalog *catalog, size_t index);
/* The symbol that holds an address, or NULL. One symbol is always the same pointer. */
const struct symbol *catalog_symbol(struct catalog *catalog, uint64_t address);
/* All that are known, by address. NULL past the last. */
const struct symbol *catalog_symbol_by_index(const struct catalog *catalog, size_t index);
/* The build that the code at a location was, or NULL. It does not ask the provider. */
const struct build *catalog_build(const struct catalog *catalog, uint64_t location);
/* That of vmlinux, or NULL. */
const struct build *catalog_kernel_build(const struct catalog *catalog);
/* Whether a line, or one with its text, has come for any code of the vmlinux, module or user object of `symbol`. */
bool catalog_has_lines_beside(const struct catalog *catalog, const struct symbol *symbol, bool with_text);
/* Never NULL. Dearer than catalog_symbol() the first time, since it needs debug symbols. */
const struct place *catalog_place(struct catalog *catalog, uint64_t address);
/* symbol->size bytes, or NULL. Read while tracing, the entry of a traced function holds a call to its hook. */
const uint8_t *catalog_code(struct catalog *catalog, const struct symbol *symbol);
/* Why a function takes no path probes; NULL if it does, or if the stream does not say. */
const char *catalog_refusal(struct catalog *catalog, const struct symbol *function);
/* Whether the function that starts at an address has path probes at this point of the run. */
bool catalog_has_graph_of(const struct catalog *catalog, uint64_t function);

/* Keeps a copy of something dear that follows from the catalog's contents. Any later call may drop what was kept. */
void catalog_remember(struct catalog *catalog, uint64_t key, const void *bytes, size_t size);
/* NULL if it was not kept. */
const void *catalog_recall(const struct catalog *catalog, uint64_t key);
