/* Branch stacks as perf script prints them, newest entry first. */
#include <inttypes.h>

#include "analyze/path/entry.h"
#include "base/text.h"
#include "render/report.h"

struct brstack {
	struct printer *printer;
	const char *program;
	uint32_t object; /* whose addresses are given as in its file; 0 until it is met */
	bool has_moved_code;
};

static const char *type_name(const struct perf_branch_entry *entry)
{
	static const char *const names[16] = { "",	   "COND", "UNCOND",  "IND",	"CALL",
					       "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
					       "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX" };
	static const char *const extended[16] = { "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
						  "ARCH_2",	"ARCH_3",     "ARCH_4",	    "ARCH_5" };

	return (entry->type == PERF_BR_EXTEND_ABI ? extended[entry->new_type] : names[entry->type]) ?: "";
}

static void put_ip(struct buffer *out, uint64_t ip)
{
	put_format(out, " %16" PRIx64, ip);
}

static void put_entry(struct buffer *out, const struct perf_branch_entry *entry)
{
	static const char predictions[] = { [PREDICTION_UNKNOWN] = '-', [PREDICTED] = 'P', [MISPREDICTED] = 'M' };
	const char flags[] = { '/', predictions[entry->predicted ? PREDICTED : entry_prediction(entry)],
			       '/', entry->in_tx ? 'X' : '-',
			       '/', entry->abort ? 'A' : '-',
			       '/' };

	put_char(out, ' ');
	put_hex(out, entry->from);
	put_char(out, '/');
	put_hex(out, entry->to);
	put_bytes(out, flags, sizeof(flags));
	put_unsigned(out, entry->cycles);
	put_char(out, '/');
	put_text(out, type_name(entry));
	put_char(out, ' ');
}

static bool is_in_program(struct brstack *brstack, uint64_t location)
{
	const struct symbol *symbol;

	if (!location_object(location) || brstack->object)
		return brstack->object && location_object(location) == brstack->object;
	symbol = brstack->program ? catalog_symbol(brstack->printer->catalog, location) : NULL;
	if (symbol && symbol->module && text_equal(basename(symbol->module), basename(brstack->program)))
		brstack->object = location_object(location);
	return brstack->object;
}

static uint64_t sampled_address(struct brstack *brstack, const struct sample_record *sample, uint64_t address)
{
	uint64_t location = sample_locate(sample, address);

	brstack->has_moved_code |= location_object(location) && location_address(location) != address;
	return is_in_program(brstack, location) ? location_address(location) : address;
}

static struct error *print_sample(void *context, const struct sample_record *sample)
{
	struct brstack *brstack = context;
	struct buffer *out = &brstack->printer->output->buffer;

	put_ip(out, sampled_address(brstack, sample, sample->ip));
	for (size_t i = 0; i < sample->entry_count; i++) {
		struct perf_branch_entry entry = sample_entries(sample)[i];

		entry.from = sampled_address(brstack, sample, entry.from);
		entry.to = sampled_address(brstack, sample, entry.to);
		put_entry(out, &entry);
	}
	put_char(out, '\n');
	return output_spill(brstack->printer->output);
}

/* A path has no real addresses. Those of other objects keep their numbers, or they would pass for the program's. */
static uint64_t path_address(struct brstack *brstack, uint64_t location)
{
	return is_in_program(brstack, location) ? location_address(location) : location;
}

static void put_branch(struct brstack *brstack, const struct branch *branch)
{
	static const uint8_t types[BRANCH_UNKNOWN + 1] = {
		[BRANCH_JCC] = PERF_BR_COND,   [BRANCH_REL_CALL] = PERF_BR_CALL, [BRANCH_IND_CALL] = PERF_BR_IND_CALL,
		[BRANCH_RETURN] = PERF_BR_RET, [BRANCH_IND_JMP] = PERF_BR_IND,	 [BRANCH_REL_JMP] = PERF_BR_UNCOND,
	};
	const struct perf_branch_entry entry = {
		.from = path_address(brstack, branch->from),
		.to = path_address(brstack, branch->to),
		.mispred = branch->prediction == MISPREDICTED,
		.predicted = branch->prediction == PREDICTED,
		.cycles = branch->cycles,
		.type = types[branch->kind],
	};

	put_entry(&brstack->printer->output->buffer, &entry);
}

/*
 * Readers take the code between two neighbours to have run straight. So a call whose inside was not observed gets a
 * line of its own, and the line of the others runs through it.
 */
static void put_stretch(struct brstack *brstack, const struct branch *branches, size_t count)
{
	struct buffer *out = &brstack->printer->output->buffer;
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		if (!branches[i].opaque)
			continue;
		put_ip(out, path_address(brstack, branches[i].to));
		put_branch(brstack, &branches[i]);
		put_char(out, '\n');
	}
	for (size_t i = count; i--;) {
		if (branches[i].opaque)
			continue;
		if (!any)
			put_ip(out, path_address(brstack, branches[i].to));
		any = true;
		put_branch(brstack, &branches[i]);
	}
	if (any)
		put_char(out, '\n');
}

/* What a tail jump hides ends with a return to the caller, which no straight code stands for. */
static bool runs_through(const struct branch *branch, const struct branch *next)
{
	return !next->after_gap && (!branch->opaque || branch_kind_is_call(branch->kind));
}

static struct error *print_event(void *context, const struct event *event, const struct findings *findings)
{
	struct brstack *brstack = context;
	struct printer *printer = brstack->printer;
	const struct path *path = &findings->path;

	if (!findings->has_path)
		return NULL;
	if (!brstack->program && !brstack->object)
		brstack->object = location_object(event->probe->address);
	for (size_t first = 0, end = 1; end <= path->branches.count; end++) {
		if (end < path->branches.count &&
		    runs_through(&path->branches.items[end - 1], &path->branches.items[end]))
			continue;
		put_stretch(brstack, &path->branches.items[first], end - first);
		first = end;
	}
	return output_spill(printer->output);
}

static struct error *finish(void *context, const struct summary *summary)
{
	const struct brstack *brstack = context;
	const struct printer *printer = brstack->printer;
	struct error *error = output_flush(printer->output);

	if (error)
		return error;
	if (brstack->program && !brstack->object)
		return error_fix(error_new("no branch is known to be in a program named %s", brstack->program),
				 "see the names that the text report shows; a perf.data may need --binary");
	if (!brstack->program && brstack->has_moved_code)
		log_notice(printer->log, "these are addresses in memory; for a PIE program or a library, llvm-profgen "
					 "needs --program NAME here");
	announce_summary(printer->log, catalog_session(printer->catalog), summary);
	return NULL;
}

struct findings_sink brstack_sink(struct printer *printer, const struct report_options *options)
{
	const struct brstack brstack = { .printer = printer, .program = options->program };

	return (struct findings_sink){ .wants = WANT_PATH,
				       .event = print_event,
				       .sample = print_sample,
				       .summary = finish,
				       .close = free,
				       .context = xmemdup(&brstack, sizeof(brstack)) };
}
