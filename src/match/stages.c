/* The hooks that follow packets: those on the stages of event/stage.h, and on every other function that takes one. */
#include "base/text.h"
#include "event/stage.h"
#include "host/kernel/symbols.h"
#include "match/matchers.h"

/* Each takes two programs and a trampoline. */
#define PROGRAMS_MAX 64
#define PAYLOAD_WORDS 12

static enum packet_duty duty_at(enum packet_stage stage)
{
	if (stage == AT_COPY)
		return DUTY_COPY;
	if (stage == AT_FREE)
		return DUTY_END;
	if (stage == AT_DROP)
		return DUTY_MATCH_AND_END;
	return stage_tries_filter(stage) ? DUTY_MATCH : DUTY_FOLLOW;
}

static bool is_wanted(enum packet_hooks hooks, const struct stage_site *site)
{
	if (!site || hooks == PACKET_OTHER_FUNCTIONS)
		return !site && hooks == PACKET_OTHER_FUNCTIONS;
	if (hooks == PACKET_KEEPERS)
		return duty_at(site->stage) != DUTY_FOLLOW;
	return stage_is_at_exit(site->stage) == (hooks == PACKET_VERDICTS);
}

static bool is_skb(const struct field *field)
{
	return field->role == FIELD_ARGUMENT && field->type->kind == TYPE_POINTER &&
	       text_equal(field->type->target->tag, "sk_buff");
}

/* Functions that take their packet in the same place then share one program. Of two, `skb` is the one at work. */
static void keep_only_packet(struct match *match)
{
	struct probe *probe = &match->probe;
	size_t kept = SIZE_MAX;

	for (size_t i = 0; i < match->parameter_count; i++)
		if (is_skb(&probe->fields[i]) && (kept == SIZE_MAX || text_equal(probe->fields[i].name, "skb")))
			kept = i;
	if (kept == SIZE_MAX || probe->fields[kept].offset >= ARGUMENTS_OFFSET + PAYLOAD_WORDS * sizeof(uint64_t))
		return;
	probe->fields += kept;
	match->locations += kept;
	probe->field_count = match->parameter_count = 1;
	probe->payload_size = ARGUMENTS_OFFSET + PAYLOAD_WORDS * sizeof(uint64_t);
}

static void assign_duty(struct match *match, enum packet_hooks hooks)
{
	const struct stage_site *site = stage_site_named(match->probe.name, match->is_hit);
	enum packet_stage stage = stage_of(&match->probe);

	match->packet_duty = duty_at(stage);
	match->is_silent = hooks == PACKET_KEEPERS;
	match->omits_packet = match->is_silent || stage == AT_OTHER_FUNCTION ||
			      (stage >= AT_NFT_CHAIN && stage != AT_DROP && stage != AT_PROGRAM);
	match->implied_filter = site ? site->filter : NULL;
	match->implied_values = site ? site->values : NULL;
	if (match->probe.kind == PROBE_KERNEL_FUNCTION && !match->implied_values && stage != AT_COPY)
		keep_only_packet(match);
}

static struct error *add_functions(struct matches *matches, enum packet_hooks hooks)
{
	cleanup(table_free) struct table seen = { 0 };
	cleanup_vec symbol_ref_vec named = { 0 };
	struct symbol_list functions = { 0 };
	struct error *error = kernel_function_names(matches->host, &functions);

	for (size_t i = 0; i < functions.count; i++)
		if (is_wanted(hooks, stage_site_named(functions.items[i].name, false)))
			vec_push(&named, &functions.items[i]);
	if (hooks == PACKET_OTHER_FUNCTIONS)
		keep_functions_taking(matches, "struct sk_buff *", &named);
	return error ?: match_add_kernel_functions(matches, &named, &seen);
}

static struct error *add_tracepoints(struct matches *matches, enum packet_hooks hooks)
{
	cleanup(table_free) struct table seen = { 0 };
	struct error *error = NULL;

	for (const struct stage_site *site = stage_sites; site->pattern && !error; site++)
		if (site->is_tracepoint && is_wanted(hooks, site))
			error = match_raw_tracepoints(matches, site->pattern, &seen);
	return error;
}

static bool judges_packets(const struct program *program)
{
	return program->type == BPF_PROG_TYPE_XDP || program->type == BPF_PROG_TYPE_SCHED_CLS ||
	       program->type == BPF_PROG_TYPE_SCHED_ACT;
}

/* A tail call jumps past the hook of its target. */
static void add_programs(struct matches *matches)
{
	cleanup_vec program_vec programs = { 0 };
	struct error *error = programs_list(matches->host, &programs);
	size_t count = 0;

	if (error)
		log_error(matches->host->log, error, "BPF programs are not shown as stages");
	vec_each (program, &programs)
		if (judges_packets(*program) && !program_is_tail_called(matches->host, *program) &&
		    count++ < PROGRAMS_MAX)
			match_add_program_function(matches, (*program)->functions, true);
	if (count > PROGRAMS_MAX)
		log_notice(matches->host->log, "only %d of the %zu XDP and tc programs are shown as stages",
			   PROGRAMS_MAX, count);
}

struct error *match_packet_hooks(struct matches *matches)
{
	enum packet_hooks hooks = matches->request.words->packet_hooks;
	struct error *error = add_tracepoints(matches, hooks) ?: add_functions(matches, hooks);

	if (hooks == PACKET_VERDICTS)
		add_programs(matches);
	vec_each (match, &matches->all)
		assign_duty(*match, hooks);
	return error;
}
