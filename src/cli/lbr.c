/* lbrtrace lbr: direct control of the Last Branch Record, which outlives the command. */
#include <sched.h>

#include "base/text.h"
#include "cli/lbr_show.h"

#define ACTIONS "enable|disable|flush|filter|dump|check|restore"
#define EVERY_CPU UINT64_MAX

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
