#include "plan/stat_presets.h"

#include "base/text.h"

static struct error *apply_syscalls(struct request *request, struct stat_spec *spec)
{
	if (!request->targets.syscalls.count)
		vec_push(&request->targets.syscalls, "*");
	spec->counts_errors = true;
	return NULL;
}

static struct error *add_wait(struct request *request, const struct stat_spec *spec, const char *name)
{
	if (target_words_name_any(&request->targets))
		return error_usage("stat %s takes no other target", name);
	if (spec->keeps_exemplars || glob_match_any(&request->capture.keys, "stack"))
		return error_usage("stat %s times waits, which have no stack or path for --exemplars or --by stack",
				   name);
	vec_push(&request->targets.waits, name);
	return NULL;
}

static struct error *apply_block(struct request *request, struct stat_spec *spec)
{
	static const struct measure_spec further[] = {
		{ .expression = "queued", .name = "queued_ns", .unit = UNIT_NANOSECONDS, .has_histogram = true },
		{ .expression = "bytes", .name = "size_bytes", .unit = UNIT_BYTES, .has_histogram = true },
		{ .expression = "depth", .name = "depth", .has_histogram = true },
	};

	if (spec->measure_count + COUNT_OF(further) > MEASURES_MAX)
		return error_usage("stat block has no room for --sum beside its own sums");
	for (size_t i = 0; i < COUNT_OF(further); i++)
		spec->measures[spec->measure_count++] = further[i];
	if (!glob_match_any(&request->capture.keys, "device")) {
		vec_push(&request->capture.keys, NULL);
		memmove(request->capture.keys.items + 1, request->capture.keys.items,
			(request->capture.keys.count - 1) * sizeof(char *));
		request->capture.keys.items[0] = "device";
	}
	/* Kernel threads issue much of what a command reads and writes, so it only says how long to measure. */
	request->tasks.all_tasks = true;
	return add_wait(request, spec, "block");
}

static struct error *apply_runq(struct request *request, struct stat_spec *spec)
{
	return add_wait(request, spec, "runq");
}

const struct stat_preset stat_presets[] = {
	{ "syscalls", "calls, errors and latency of each system call", apply_syscalls, true },
	{ "block", "time at each disk and in its queue", apply_block, false },
	{ "runq", "how long tasks wait for a CPU", apply_runq, false },
	{ 0 },
};

bool stat_preset_exists(const char *name)
{
	for (const struct stat_preset *preset = stat_presets; preset->name; preset++)
		if (text_equal(preset->name, name))
			return true;
	return false;
}

struct error *stat_preset_find(const char *name, const struct stat_preset **preset)
{
	struct nearest nearest = { .wanted = name };

	for (*preset = stat_presets; (*preset)->name; ++*preset) {
		if (text_equal((*preset)->name, name))
			return NULL;
		nearest_offer(&nearest, (*preset)->name);
	}
	return error_suggest(error_usage("stat knows syscalls, block and runq, but not '%s'", name), &nearest,
			     "put a flag such as -k before a target, and -- before a command");
}
