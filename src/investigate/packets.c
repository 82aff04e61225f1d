#include "investigate/packets.h"

#include <inttypes.h>

#include "base/clock.h"
#include "host/net/nft_rules.h"
#include "investigate/deepening.h"

/* Without a command, how long nothing new has to happen before the run ends: */
#define PATIENCE_NS (2 * NS_PER_SECOND)		     /* once every drop is explained */
#define PATIENCE_WITHOUT_DROP_NS (5 * NS_PER_SECOND) /* if packets came, and none was dropped */
#define PATIENCE_FOR_MORE_NS (15 * NS_PER_SECOND)    /* while the answer needs another packet */
/* Some values cannot be read, so they get only this many packets. */
#define PACKETS_FOR_VALUES 2

struct pursuit {
	struct investigation *investigation;
	const struct journal *journal;
	size_t journeys_named;	   /* those whose rules have been looked up */
	uint64_t seen_when_probed; /* packets with a path, when the last probes went in */
};

static struct error *name_rules(struct pursuit *pursuit)
{
	struct investigation *investigation = pursuit->investigation;
	struct error *error = NULL;

	for (; pursuit->journeys_named < pursuit->journal->journeys.count && !error; pursuit->journeys_named++) {
		const struct nft_decision *decision =
			&pursuit->journal->journeys.items[pursuit->journeys_named]->trail.decision;
		const struct nft_place place = { decision->table, decision->expression, decision->handles_given };
		struct fact_entry entry = { .holder = CPU_NO_REGISTER };
		struct nft_rule_name rule;

		if (!decision->expression || !nft_find_rule(investigation->host, place, &rule))
			continue;
		entry.name = rule.chain;
		entry.offset = (int64_t)rule.handle;
		error = encode_fact(investigation->tracer.provider.sink,
				    &(struct fact){ FACT_RULE, nft_rule_key(decision), &entry, 1 },
				    &(struct type_numbering){ 0 });
	}
	return error;
}

static uint64_t count_seen(const struct journal *journal)
{
	uint64_t seen = 0;

	vec_each (journey, &journal->journeys)
		seen += (*journey)->seen;
	return seen;
}

static bool needs_packets(const struct pursuit *pursuit)
{
	bool may_get_values = count_seen(pursuit->journal) < pursuit->seen_when_probed + PACKETS_FOR_VALUES;

	vec_each (cause, &pursuit->journal->causes)
		if (cause_is_open(*cause) || (may_get_values && (*cause)->findings.why.condition.lacks_values))
			return true;
	return false;
}

static bool hooks_program(const struct lookout *lookout, uint64_t address)
{
	vec_each (target, &lookout->plan.targets)
		if ((*target)->attachment->address == address)
			return true;
	return false;
}

/* Breakpoints are few, so they go to one program at a time. */
static void hook_program(const struct pursuit *pursuit)
{
	struct investigation *investigation = pursuit->investigation;
	struct lookout *lookout = &investigation->lookouts[ROLE_FAILED_CALL];

	vec_each (each, &pursuit->journal->journeys) {
		const struct journey *journey = *each;
		const struct program_function *function =
			journey->cause && journey->cause->hunt.function && cause_is_open(journey->cause)
				? program_function_at(investigation->host, journey->trail.judge->address)
				: NULL;

		if (!function)
			continue;
		if (hooks_program(lookout, function->symbol.start) || investigation->lacks_breakpoints)
			return;
		error_free(lookout_end(lookout, &investigation->tracer));
		lookout_prepare_for_program(lookout, investigation->request,
					    arena_printf(&investigation->arena, "%" PRIu32, function->program->id));
		error_free(investigation_try(investigation, ROLE_FAILED_CALL, "cannot look inside the program"));
		investigation->lacks_breakpoints = !lookout->set;
		return;
	}
}

static struct error *look_deeper(struct pursuit *pursuit)
{
	struct investigation *investigation = pursuit->investigation;
	struct error *error = name_rules(pursuit);

	hook_program(pursuit);
	if (error || !deepen(investigation))
		return error;
	pursuit->seen_when_probed = count_seen(pursuit->journal);
	return investigation_mark_time(investigation, MILESTONE_PROBED, monotonic_ns());
}

static uint64_t patience_ns(const struct pursuit *pursuit)
{
	const struct request *request = pursuit->investigation->request;
	bool has_drop = false;

	vec_each (journey, &pursuit->journal->journeys)
		has_drop |= (*journey)->trail.fate == FATE_DROPPED;
	if (request->tasks.command || !pursuit->journal->families.count)
		return UINT64_MAX;
	if (needs_packets(pursuit))
		return request->duration_ns ? UINT64_MAX : PATIENCE_FOR_MORE_NS;
	if (has_drop)
		return PATIENCE_NS;
	return request->duration_ns ? UINT64_MAX : PATIENCE_WITHOUT_DROP_NS;
}

static struct error *watch_packets(struct pursuit *pursuit)
{
	struct investigation *investigation = pursuit->investigation;
	const struct journal *journal = pursuit->journal;
	uint64_t limit = investigation->request->event_limit, progress = 0, last_news_ns = 0;
	struct error *error = NULL;

	while (!error && tracer_is_running(&investigation->tracer) && (!limit || journal->families.count < limit)) {
		error = tracer_poll(&investigation->tracer);
		if (!error && (progress != journal->progress || (!last_news_ns && journal->families.count))) {
			progress = journal->progress;
			error = look_deeper(pursuit);
			last_news_ns = monotonic_ns();
		}
		/* Every packet that passes the probes pays for them. */
		if (!error && !needs_packets(pursuit))
			error = deepening_end(investigation);
		if (monotonic_ns() - last_news_ns > patience_ns(pursuit))
			break;
	}
	return error ?: tracer_pause(&investigation->tracer) ?: name_rules(pursuit);
}

static struct error *hook_stages(struct investigation *investigation)
{
	struct lookout *stages = &investigation->lookouts[ROLE_STAGE];
	struct error *error;

	lookout_prepare(stages, investigation->request, ROLE_STAGE);
	error = lookout_begin(stages, &investigation->tracer, ROLE_STAGE)
			?: investigation_mark(investigation, MILESTONE_QUESTION,
					      investigation->wants_all ? QUESTION_WANTS_ALL : 0)
			?: investigation_begin(investigation, ROLE_VERDICT, "rules and BPF programs are not seen");
	if (error || !investigation->wants_all)
		return error;
	return investigation_begin(investigation, ROLE_PACKET_FUNCTION, "only the stages are listed");
}

struct error *investigate_packets(struct investigation *investigation, const struct record_sink *sink,
				  const struct journal *journal)
{
	struct pursuit pursuit = { investigation, .journal = journal };
	struct tracer *tracer = &investigation->tracer;
	struct error *error;

	investigation->causes = &journal->causes;
	investigation->is_quiet = true;
	tracer_connect(tracer, sink, journal->catalog);
	error = hook_stages(investigation) ?: tracer_start(tracer);
	if (error)
		return error;
	if (!tracer->command.path)
		log_notice(investigation->log, "tracing until the packets are explained; Ctrl-C stops");
	error = watch_packets(&pursuit);
	if (tracer->command.path && command_has_ended(&tracer->command))
		investigation->status = command_wait(&tracer->command, investigation->log);
	return tracer_finish(tracer, error);
}
