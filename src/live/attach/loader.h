/* Makes programs out of templates, settings and generated code. */
#pragma once

#include "codegen/generate.h"
#include "live/attach/kprobe_events.h"
#include "live/attach/maps.h"
#include "live/attach/templates.h"

/* All that a program is made from, besides what the whole run shares. */
struct recipe {
	enum template_id template;
	uint64_t settings[SETTING_COUNT];
	struct assembler examine;
	const struct maps *own_maps; /* inside the loader's; NULL if those will do */

	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	uint32_t attach_btf_id;
	int attach_btf_fd, attach_program_fd; /* 0 for none */
};

/* What all programs of a run share. */
struct commons {
	struct host *host;
	const struct task_filter *tasks;
	uint64_t event_limit;
	struct templates templates;
	struct maps maps;
};

/* For one set of hooks. */
struct loader {
	struct host *host;
	const struct commons *commons;
	const struct plan *plan;
	target_vec targets; /* copies of the plan's, with ids, and attached as the kernel allows */
	struct maps maps;
	uint64_t settings[SETTING_COUNT];
	struct assembler pid_filter, comm_filter;
	struct buffer constants;
	vec(struct loaded_program) programs;
	fd_vec program_tables; /* the kernel empties one when its descriptor is closed */
	struct kprobe_events kprobe_events;
	bool returns_are_scarce; /* some return probe has only the kernel's default room */
	struct arena arena;
};

/* Without a plan it loads only what looks after the run. Close a zeroed loader, or one that failed to open, too. */
must_check struct error *loader_open(struct loader *loader, struct commons *commons, const struct plan *plan,
				     uint32_t first_id);
/* Starts a recipe with the settings of the run. Free its `examine` when done. */
struct recipe loader_recipe(const struct loader *loader, enum template_id template, enum bpf_prog_type type);
/* The loader keeps the descriptor. Equal recipes give the same one. */
must_check struct error *loader_load(struct loader *loader, struct recipe *recipe, int *fd);
/* The same for finished code, which needs no template. */
must_check struct error *loader_load_code(struct loader *loader, const struct recipe *recipe,
					  const instruction_vec *code, int *fd);
/* Hits that the kernel did not give to a program because one was running already. BPF_PROG_TYPE_UNSPEC means all. */
uint64_t loader_count_missed(const struct loader *loader, enum bpf_prog_type type);
void loader_close(struct loader *loader);
