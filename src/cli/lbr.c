/* lbrtrace lbr: direct control of the Last Branch Record, which outlives the command. */
#include <sched.h>

#include "base/text.h"
#include "cli/output.h"
#include "host/provider.h"
#include "render/event/path.h"
#include "render/json.h"
#include "render/place.h"
#include "source/lbr/hold.h"
#include "source/lbr/snapshot_ring.h"

#define KIND_WIDTH 10
#define PLACE_WIDTH 40
#define ACTIONS "enable|disable|flush|filter|dump|check|restore"
#define EVERY_CPU UINT64_MAX

struct lbr_show {
	struct buffer *out;
	enum output_format format;
	const struct lbr_hold *hold;
	enum lbr_kind kind;
};

static void put_recorder(const struct lbr_show *show, uint32_t depth)
{
	put_format(show->out, "%s, %u entries, ", lbr_kind_name(show->kind), depth);
	branch_selection_put(show->out, &show->hold->setting.kept);
	put_char(show->out, '\n');
}

static void put_kinds_json(struct buffer *out, const char *key, uint32_t kinds)
{
	json_open(out, key, '[');
	for (enum branch_kind kind = 0; kind < BRANCH_UNKNOWN; kind++) {
		if (!(kinds & BRANCH_BIT(kind)))
			continue;
		json_separate(out);
		put_json(out, branch_kind_name(kind));
	}
	put_char(out, ']');
}

static void put_setting_json(const struct lbr_show *show, uint32_t depth)
{
	cleanup_vec string_vec words = { 0 };

	json_string(show->out, "kind", lbr_kind_name(show->kind));
	json_nonzero(show->out, "depth", depth);
	if (!show->hold->has_setting)
		return;
	branch_exclusion_words(&show->hold->setting.asked, &words);
	json_open(show->out, "filter", '[');
	vec_each (word, &words) {
		json_separate(show->out);
		put_json(show->out, *word);
	}
	put_char(show->out, ']');
	put_kinds_json(show->out, "software", lbr_setting_surplus(&show->hold->setting));
}

/* What is captured, and which part of the filter costs ring depth. */
static void lbr_show_setting(const struct lbr_show *show, uint32_t depth)
{
	uint32_t surplus = lbr_setting_surplus(&show->hold->setting);

	if (show->format == OUTPUT_JSON) {
		json_begin(show->out, "lbr_setting");
		put_setting_json(show, depth);
		json_end(show->out);
		return;
	}
	put_text(show->out, "recording: ");
	put_recorder(show, depth);
	if (!surplus)
		return;
	put_text(show->out, "dropped in software, which costs ring depth: ");
	branch_kinds_put(show->out, surplus);
	put_char(show->out, '\n');
}

static void begin_cpu_json(const struct lbr_show *show, const char *type, const struct lbr_reading *reading)
{
	json_begin(show->out, type);
	json_number(show->out, "cpu", reading->cpu);
	json_bool(show->out, "recording", !reading->loss);
	json_string(show->out, "reason", reading->loss);
	put_setting_json(show, reading->depth);
}

static void lbr_show_state(const struct lbr_show *show, const struct lbr_reading *reading)
{
	if (show->format == OUTPUT_JSON) {
		begin_cpu_json(show, "lbr_state", reading);
		json_end(show->out);
	} else if (reading->loss) {
		put_format(show->out, "cpu %u  not recording: %s\n", reading->cpu, reading->loss);
	} else {
		put_format(show->out, "cpu %u  recording: ", reading->cpu);
		put_recorder(show, reading->depth);
	}
}

static void put_padded_symbol(struct buffer *out, struct catalog *catalog, uint64_t address, bool pads)
{
	const struct place place = *catalog_place(catalog, address);
	size_t start = out->size;

	place_put_symbol(out, &place);
	if (pads && out->size - start < PLACE_WIDTH)
		put_repeated(out, ' ', PLACE_WIDTH - (out->size - start));
}

static void put_branch_text(struct buffer *out, struct catalog *catalog, const struct branch *branch)
{
	put_format(out, "  %-*s", KIND_WIDTH - 1, branch_kind_name(branch->kind) ?: "?");
	put_char(out, ' ');
	put_padded_symbol(out, catalog, branch->from, true);
	put_text(out, " -> ");
	put_padded_symbol(out, catalog, branch->to, branch->prediction || branch->cycles);
	if (branch->prediction != PREDICTION_UNKNOWN)
		put_text(out, branch->prediction == MISPREDICTED ? "  mispredicted" : "  predicted");
	if (branch->cycles)
		put_format(out, "  %u cycles", branch->cycles);
	put_char(out, '\n');
}

static void put_ring_text(struct buffer *out, struct catalog *catalog, const struct lbr_reading *reading,
			  const struct ring_branches *ring)
{
	put_format(out, "cpu %u  %zu of %u entries, oldest first", reading->cpu, ring->path.branches.count,
		   reading->depth);
	if (ring->dropped)
		put_format(out, "; %u dropped by the filter", ring->dropped);
	if (ring->own)
		put_format(out, "; %u of lbrtrace's own removed", ring->own);
	if (!reading->by_interrupt)
		put_text(out, "; lbrtrace had to run on this CPU, so these lead to its own system call");
	put_char(out, '\n');
	vec_each (branch, &ring->path.branches)
		put_branch_text(out, catalog, branch);
}

static void lbr_show_ring(const struct lbr_show *show, const struct lbr_reading *reading)
{
	const struct lbr_setting *setting = &show->hold->setting;
	const struct ring_snapshot snapshot = {
		.entries = reading->entries,
		.count = reading->depth,
		.by_interrupt = reading->by_interrupt,
		.unbroken = setting->request.recorded.kinds == BRANCH_ALL && setting->kept.kernel && setting->kept.user,
	};
	struct catalog *catalog = host_catalog(show->hold->host);
	struct ring_branches ring;

	if (reading->loss) {
		lbr_show_state(show, reading);
		return;
	}
	ring = ring_from_snapshot(catalog, &snapshot, &setting->kept);
	if (show->format == OUTPUT_JSON) {
		begin_cpu_json(show, "lbr_ring", reading);
		json_number(show->out, "own", ring.own);
		json_number(show->out, "dropped", ring.dropped);
		json_flag(show->out, "local", !reading->by_interrupt);
		json_key(show->out, "branches");
		path_put_json(show->out, catalog, &ring.path);
		json_end(show->out);
	} else {
		put_ring_text(show->out, catalog, reading, &ring);
	}
	path_free(&ring.path);
}

enum action {
	ENABLE,
	DISABLE,
	FLUSH,
	FILTER,
	DUMP,
	CHECK,
	RESTORE
};

struct control {
	struct invocation *invocation;
	enum action action;
	bool has_words;
	struct branch_selection selection;
	uint64_t cpu;
	const char *vmlinux;
	struct output_choice output;
	struct pmu pmu;
	struct lbr_hold *hold;
	struct lbr_show show;
};

typedef vec(struct lbr_reading) reading_vec;

static const struct option_spec control_options[] = {
	{ "cpu", 0, OPTION_COUNT, offsetof(struct control, cpu), "N", "dump or check only that CPU", NULL },
	{ "vmlinux", 0, OPTION_TEXT, offsetof(struct control, vmlinux), "FILE", "the kernel's debug symbols", NULL },
	{ 0 },
};

static struct error *not_held(const struct control *control)
{
	return lbr_absence(&control->pmu)
		       ?: error_fix(error_new("the LBR is not enabled"), "run 'lbrtrace lbr %s'",
				    control->hold->has_setting ? "restore" : "enable");
}

static struct error *hold_selection(struct control *control, struct branch_selection selection)
{
	struct lbr_setting setting;
	uint32_t depth = 0;
	struct error *error =
		lbr_setting_for(&control->pmu, &selection, &setting) ?: lbr_hold_set(control->hold, &setting, &depth);

	if (!error)
		lbr_show_setting(&control->show, depth);
	return error;
}

static struct error *restore(struct control *control)
{
	if (!control->hold->has_setting)
		return lbr_absence(&control->pmu)
			       ?: error_fix(error_new("there is no filter to restore"), "run 'lbrtrace lbr enable'");
	return hold_selection(control, control->hold->setting.asked);
}

static struct error *disable(struct control *control)
{
	bool was_held = control->hold->events >= 0;
	struct error *error = lbr_hold_release(control->hold);

	if (!error)
		log_notice(&control->invocation->log, "the LBR is %s%s", was_held ? "disabled" : "not enabled",
			   control->hold->has_setting ? "; only its filter stays in " LBR_HOLD_FOLDER
							", for 'lbrtrace lbr restore'"
						      : "");
	return error;
}

static struct error *chosen_cpus(const struct control *control, cpu_vec *cpus)
{
	struct error *error = cpus_online(control->hold->host, cpus);

	if (error || control->cpu == EVERY_CPU)
		return error;
	vec_each (cpu, cpus) {
		if (*cpu != control->cpu)
			continue;
		cpus->items[0] = *cpu;
		cpus->count = 1;
		return NULL;
	}
	return error_fix(error_new("CPU %llu is offline or does not exist", (unsigned long long)control->cpu),
			 "/sys/devices/system/cpu/online lists the others");
}

/* All are read before any is shown, since naming addresses takes long. */
static struct error *read_cpus(const struct control *control, const struct lbr_reader *reader, reading_vec *readings)
{
	cleanup_vec cpu_vec cpus = { 0 };
	struct error *error = chosen_cpus(control, &cpus);

	for (size_t i = 0; i < cpus.count && !error; i++) {
		struct lbr_reading *reading =
			vec_push(readings, (struct lbr_reading){ .cpu = cpus.items[i], .loss = "it is not enabled" });

		if (control->action == DUMP && sched_getcpu() == (int)reading->cpu)
			lbr_leave_cpu(reading->cpu);
		if (reader->hold)
			error = lbr_reader_read(reader, reading->cpu, reading);
	}
	return error;
}

static struct error *show_cpus(struct control *control)
{
	cleanup(lbr_reader_close) struct lbr_reader reader = { .results = -1, .program = -1 };
	cleanup_vec reading_vec readings = { 0 };
	bool is_held = control->hold->events >= 0;
	struct error *error = is_held ? lbr_reader_open(&reader, control->hold) : NULL;
	size_t lost = 0;

	error = error ?: read_cpus(control, &reader, &readings);
	if (error)
		return error;
	vec_each (reading, &readings) {
		(control->action == DUMP ? lbr_show_ring : lbr_show_state)(&control->show, reading);
		lost += reading->loss != NULL;
	}
	if (!is_held)
		return not_held(control);
	if (lost)
		return error_fix(error_new("the LBR is lost on %zu CPU%s", lost, plural(lost)),
				 "run 'lbrtrace lbr restore'");
	return NULL;
}

static struct error *act(struct control *control)
{
	bool is_held = control->hold->events >= 0;

	switch (control->action) {
	case ENABLE:
		return is_held && !control->has_words ? restore(control) : hold_selection(control, control->selection);
	case FILTER:
		return hold_selection(control, control->selection);
	case RESTORE:
		return restore(control);
	case DISABLE:
		return disable(control);
	case FLUSH:
		return is_held ? lbr_hold_flush(control->hold) : not_held(control);
	case DUMP:
		return is_held ? show_cpus(control) : not_held(control);
	default:
		return show_cpus(control);
	}
}

static bool takes_words(int action)
{
	return action == FILTER || action == ENABLE;
}

static void offer_operands(struct completion *completion, const string_vec *before)
{
	cleanup_vec string_vec words = { 0 };

	if (!before->count) {
		offer_choices(completion, ACTIONS);
	} else if (takes_words(choice_position(ACTIONS, before->items[0]))) {
		completion_pass(completion, ',');
		branch_exclusion_vocabulary(&words);
		offer_all(completion, &words);
	}
}

static struct error *read_operands(struct control *control)
{
	const string_vec *operands = &control->invocation->operands;
	cleanup_vec string_vec words = { 0 };
	struct error *error;
	int action;

	if (!operands->count)
		return error_fix(error_usage("lbr needs an action"), "give one of " ACTIONS);
	error = parse_choice(ACTIONS, operands->items[0], &action);
	if (error)
		return error_wrap(error, "lbr");
	control->action = action;
	for (size_t i = 1; i < operands->count; i++)
		split_list(operands->items[i], &control->invocation->arena, &words);
	control->has_words = words.count;
	if (words.count && !takes_words(action))
		return error_fix(error_usage("lbr %s takes no '%s'", operands->items[0], words.items[0]),
				 "see 'lbrtrace lbr --help'");
	if (control->cpu != EVERY_CPU && action != DUMP && action != CHECK)
		return error_fix(error_usage("lbr %s acts on every CPU", operands->items[0]), "drop --cpu");
	return branch_exclusion_parse(&words, &control->selection);
}

static struct error *parse(struct control *control)
{
	const struct option_group groups[] = {
		{ "Options", control_options, control },
		{ NULL, output_options, &control->output },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "lbr",
		.usage = "lbrtrace lbr ACTION [OPTION...]\n"
			 "Keeps the Last Branch Record running on every CPU after the command has ended.\n"
			 "Actions:\n"
			 "  enable            start recording\n"
			 "  disable           stop; only the filter is remembered\n"
			 "  flush             empty the rings\n"
			 "  filter [WORD...]  record all but: kernel user jcc rel_call ind_call return\n"
			 "                    ind_jmp rel_jmp far other_branches\n"
			 "  filter call_stack [user|kernel]   record the open calls of that level\n"
			 "  dump              print each CPU's ring\n"
			 "  check             say which CPUs record; the exit status is 1 if one does not\n"
			 "  restore           record again with the last filter",
		.explained = "cpu|format",
		.mentioned = "vmlinux|output",
		.examples = "  lbrtrace lbr filter kernel jcc ind_jmp rel_jmp\n"
			    "  lbrtrace lbr dump --cpu 1\n"
			    "  lbrtrace lbr check || lbrtrace lbr restore\n",
		.max_operands = SIZE_MAX,
		.complete_operand = offer_operands,
		.groups = groups,
	};
	struct error *error = options_parse(control->invocation, &syntax);

	return error || control->invocation->answered ? error : read_operands(control);
}

struct error *lbr_main(struct invocation *invocation)
{
	cleanup(host_close) struct host host = { .root = "", .log = &invocation->log };
	cleanup(lbr_hold_close) struct lbr_hold hold = { .lock = -1, .events = -1 };
	cleanup(output_close) struct output output = { 0 };
	struct control control = { .invocation = invocation, .cpu = EVERY_CPU, .hold = &hold };
	struct error *error = parse(&control);

	if (error || invocation->answered)
		return error;
	if (control.cpu != EVERY_CPU && control.action == DUMP)
		lbr_leave_cpu(control.cpu);
	host.vmlinux = control.vmlinux;
	control.pmu = pmu_describe(&host);
	control.show = (struct lbr_show){ &output.buffer, control.output.format, &hold, control.pmu.kind };
	error = output_open(&output, control.output.path) ?: lbr_hold_open(&hold, &host) ?: act(&control);
	output_wrap(&output, control.output.format, DETAIL_COLUMN);
	return output_conclude(&output, error);
}
