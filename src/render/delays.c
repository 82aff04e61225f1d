#include "render/delays.h"

#include <inttypes.h>

#include "base/text.h"
#include "render/causes.h"
#include "render/event/path.h"
#include "render/json.h"
#include "render/place.h"

#define INDENT "           "
#define PARTS_SHOWN 4
#define FUNCTIONS_SHOWN 8
/* A part with less than this share of the call is not shown as text. */
#define SMALL_SHARE 20
#define TRACER_NAME "[lbrtrace]"

struct delays {
	struct ledger ledger; /* first, since its sink gets this context */
	struct printer *printer;
};

static const char *const activity_words[] = { "running", "asleep", "waiting for a CPU" };

static const char *function_name(const struct account *account, const struct symbol *function)
{
	return function ? function->name : account->call.probe->name;
}

static bool has_waited_for_lock(struct catalog *catalog, const struct account *account)
{
	for (size_t i = 0; account->activity == ASLEEP && i < account->chain.count; i++)
		if (waits_for_lock(catalog_symbol(catalog, account->chain.items[i])))
			return true;
	return false;
}

/* Why no branch is named. */
static const char *verdict_text(struct catalog *catalog, const struct ledger *ledger, const struct delay *delay)
{
	const struct account *account = delay->examples;

	if (account->activity == RUNNABLE)
		return "no branch is to blame: the task only waited for a CPU";
	if (delay->inquest != INQUEST_OPEN && has_waited_for_lock(catalog, account))
		return "no branch is to blame: the task waited for a lock";
	if (!account->function && account->activity == RUNNING)
		return account->ns[RUNNING] < TICKS_TO_PLACE * ledger->timelines.tick_ns
			       ? "it ran too briefly for the samples to show where"
			       : "few samples saw it run, so interrupts were off or a hypervisor had the CPU";
	if (delay->inquest == INQUEST_OTHER_CALLEE)
		return "no branch is to blame: a call through a pointer takes only the slow calls this way";
	if (delay->inquest == INQUEST_NEEDLESS)
		return "none of these functions takes probes, so their branches were not seen";
	if (delay->inquest == INQUEST_NO_BRANCH)
		return "no branch is to blame: up to there, slow and fast calls go the same ways";
	if (delay->inquest == INQUEST_UNSEEN)
		return "none that was seen parts slow from fast calls, but some paths are missing or cut short";
	if (delay->census.calls)
		return "too few fast calls came to compare its branches with";
	if (ledger->question & QUESTION_HAS_COMMAND)
		return "no more such calls came once the probes were in place; a higher --runs repeats the command";
	return "no more such calls came once the probes were in place";
}

static void put_share(struct buffer *out, const struct account *account, const struct symbol *function,
		      enum activity activity, uint64_t ns)
{
	put_duration(out, ns);
	put_format(out, " %s", activity_words[activity]);
	if (activity == RUNNABLE || (!function && activity == RUNNING))
		return;
	put_text(out, " in ");
	put_name(out, function_name(account, function));
}

static void put_time(struct buffer *out, const struct account *account)
{
	uint64_t duration = account->call.call.duration_ns;
	size_t shown = 0;

	put_text(out, "  time     ");
	put_duration(out, duration);
	put_text(out, ", of which ");
	put_share(out, account, account->function, account->activity, account->share_ns);
	vec_each (part, &account->parts) {
		for (enum activity activity = RUNNING; activity < RUNNABLE; activity++) {
			if ((part->function == account->function && activity == account->activity) ||
			    (!part->function && activity == RUNNING) || part->ns[activity] < duration / SMALL_SHARE ||
			    shown++ >= PARTS_SHOWN)
				continue;
			put_text(out, "\n" INDENT);
			put_share(out, account, part->function, activity, part->ns[activity]);
		}
	}
	put_text(out, "\n" INDENT "in all ");
	for (enum activity activity = RUNNING; activity < ACTIVITY_COUNT; activity++) {
		put_duration(out, account->ns[activity]);
		put_format(out, " %s%s", activity_words[activity], activity + 1 < ACTIVITY_COUNT ? ", " : "");
	}
	if (account->tracers_ns) {
		put_text(out, ", and ");
		put_duration(out, account->tracers_ns);
		put_text(out, " for lbrtrace");
	}
	put_char(out, '\n');
}

/* A function under a hook is in a stack twice. */
static void list_chain(struct catalog *catalog, const struct account *account, string_vec *names)
{
	for (size_t i = 0; account->activity != RUNNABLE && i < account->chain.count; i++) {
		const struct symbol *function = catalog_symbol(catalog, account->chain.items[i]);

		if (function && (!names->count || *vec_last(names) != function->name))
			vec_push(names, function->name);
	}
}

static void put_chain(struct buffer *out, struct catalog *catalog, const struct account *account)
{
	cleanup_vec string_vec names = { 0 };
	size_t first;

	list_chain(catalog, account, &names);
	first = names.count > FUNCTIONS_SHOWN ? names.count - FUNCTIONS_SHOWN : 0;
	for (size_t i = first; names.count > 1 && i < names.count; i++) {
		put_text(out, i > first ? " > " : first ? "  through  ... > " : "  through  ");
		put_name(out, names.items[i]);
	}
	put_text(out, names.count > 1 ? "\n" : "");
}

static void put_rouser(struct buffer *out, const struct account *account)
{
	const struct rouser *rouser = &account->rouser;

	if (account->activity == RUNNING || !*rouser->comm)
		return;
	put_text(out, account->activity == ASLEEP ? "  woken by " : "  behind   ");
	if (*account->first.comm) {
		put_safe(out, account->first.comm);
		put_format(out, " (pid %" PRIu32 ") at first, and last ", account->first.pid);
	}
	if (rouser->interrupt) {
		put_text(out, "an interrupt, in ");
		put_safe(out, rouser->interrupt->name);
	} else {
		put_safe(out, rouser->comm);
		put_format(out, " (pid %" PRIu32 ")", rouser->pid);
	}
	put_char(out, '\n');
}

static void put_delay_text(struct printer *printer, const struct ledger *ledger, const struct delay *delay)
{
	struct buffer *out = &printer->output->buffer;
	const struct account *account = delay->examples;
	const struct event event = failure_event(&account->call);
	const struct fork_count *fork = &delay->fork;
	size_t start = out->size;

	put_escaped(out, event.call->comm, strnlen(event.call->comm, COMM_SIZE));
	put_text(out, ": ");
	event_put_call(printer, &event);
	put_format(out, "  (%" PRIu64 " slow call%s)\n", delay->count, plural(delay->count));
	put_time(out, account);
	put_chain(out, printer->catalog, account);
	put_rouser(out, account);
	if (delay->inquest == INQUEST_FOUND) {
		answer_put_text(printer, &delay->findings.why);
		put_format(out, "  holds in %" PRIu64 " of %" PRIu64 " slow calls, %" PRIu64 " of %" PRIu64 " fast\n",
			   fork->slow, fork->of_slow, fork->fast, fork->of_fast);
	} else {
		put_format(out, "  branch   %s", verdict_text(printer->catalog, ledger, delay));
		if (delay->inquest == INQUEST_OTHER_CALLEE) {
			put_text(out, ", from ");
			put_name(out, delay->chooser->name);
			put_text(out, " to ");
			put_name(out, delay->chosen->name);
		}
		put_char(out, '\n');
	}
	wrap_to_terminal(out, &printer->style, start, sizeof(INDENT) + 1);
	if (delay->inquest == INQUEST_FOUND && printer->shows_paths)
		view_put_text(out, printer->catalog, &printer->style, &delay->findings.path,
			      &delay->findings.instructions);
}

static void put_part_json(struct buffer *out, const char *function, const uint64_t ns[ACTIVITY_COUNT])
{
	json_open(out, NULL, '{');
	json_string(out, "function", function);
	json_number(out, "ns", part_total(ns));
	json_number(out, "asleep_ns", ns[ASLEEP]);
	json_number(out, "runnable_ns", ns[RUNNABLE]);
	put_char(out, '}');
}

static void put_time_json(struct buffer *out, const struct account *account)
{
	const uint64_t tracers[ACTIVITY_COUNT] = { account->tracers_ns };
	bool lacks_tracers = account->tracers_ns;

	json_open(out, "time", '[');
	vec_each (part, &account->parts) {
		if (lacks_tracers && account->tracers_ns > part_total(part->ns)) {
			put_part_json(out, TRACER_NAME, tracers);
			lacks_tracers = false;
		}
		put_part_json(out, function_name(account, part->function), part->ns);
	}
	if (lacks_tracers)
		put_part_json(out, TRACER_NAME, tracers);
	put_char(out, ']');
}

static void put_rouser_json(struct buffer *out, const struct account *account)
{
	const struct rouser *rouser = &account->rouser;

	if (account->activity == RUNNING || !*rouser->comm)
		return;
	json_open(out, account->activity == ASLEEP ? "woken_by" : "behind", '{');
	json_string(out, "interrupt", rouser->interrupt ? rouser->interrupt->name : NULL);
	json_string(out, "comm", rouser->interrupt ? NULL : rouser->comm);
	json_nonzero(out, "pid", rouser->pid);
	json_string(out, "first_comm", *account->first.comm ? account->first.comm : NULL);
	json_nonzero(out, "first_pid", account->first.pid);
	put_char(out, '}');
}

static void put_delay_json(struct printer *printer, const struct ledger *ledger, const struct delay *delay)
{
	struct buffer *out = &printer->output->buffer;
	const struct account *account = delay->examples;
	const struct event event = failure_event(&account->call);
	struct findings findings = delay->inquest == INQUEST_FOUND ? delay->findings : (struct findings){ 0 };
	cleanup_vec string_vec names = { 0 };

	findings.has_path &= printer->shows_paths;
	json_begin(out, "cause");
	event_put_members(printer, &event, &findings);
	json_number(out, "count", delay->count);
	json_number(out, "limit_ns", ledger->limit_ns);
	put_time_json(out, account);
	list_chain(printer->catalog, account, &names);
	json_open(out, "through", '[');
	vec_each (name, &names) {
		json_separate(out);
		put_json(out, *name);
	}
	put_char(out, ']');
	put_rouser_json(out, account);
	if (findings.has_why) {
		json_open(out, "holds_in", '{');
		json_number(out, "slow", delay->fork.slow);
		json_number(out, "of_slow", delay->fork.of_slow);
		json_number(out, "fast", delay->fork.fast);
		json_number(out, "of_fast", delay->fork.of_fast);
		put_char(out, '}');
	} else {
		json_string(out, "why_unknown", verdict_text(printer->catalog, ledger, delay));
		json_string(out, "only_slow_calls_reach",
			    delay->inquest == INQUEST_OTHER_CALLEE ? delay->chosen->name : NULL);
	}
	json_end(out);
}

static void put_rest_text(struct buffer *out, const struct ledger *ledger, uint64_t explained)
{
	if (!ledger->calls) {
		put_text(out, "no such call was made\n");
		return;
	}
	put_format(out, "%" PRIu64 " of the %" PRIu64 " calls seen took over ", ledger->slow_calls, ledger->calls);
	put_duration(out, ledger->limit_ns);
	if (!ledger->slow_calls) {
		put_text(out, "; the longest took ");
		put_duration(out, ledger->longest_ns);
	}
	if (ledger->slow_calls > explained)
		put_format(out, ", %" PRIu64 " of them past the limit of %d causes", ledger->slow_calls - explained,
			   DELAYS_MAX);
	if (ledger->slowed_calls)
		put_format(out, "; %" PRIu64 " more did only through lbrtrace's own cost", ledger->slowed_calls);
	put_char(out, '\n');
}

static struct error *print_delays(void *context, const struct summary *summary)
{
	struct ledger *ledger = context;
	struct printer *printer = ((struct delays *)context)->printer;
	cleanup_buffer struct buffer rest = { 0 };
	uint64_t explained = 0;

	ledger_conclude(ledger);
	vec_each (delay, &ledger->delays) {
		answer_learn_lines(printer->catalog, &(*delay)->findings);
		(printer->format == &json_events ? put_delay_json : put_delay_text)(printer, ledger, *delay);
		explained += (*delay)->count;
	}
	put_rest_text(&rest, ledger, explained);
	answers_end(printer, summary, ledger->slow_calls, ledger->question & QUESTION_HAS_COMMAND ? ledger->runs : 0,
		    &rest);
	if (summary->lost)
		log_notice(printer->log,
			   "%" PRIu64 " events were lost, so a sleep may show as running; raise --buffer-size",
			   summary->lost);
	return output_flush(printer->output);
}

static void close_delays(void *context)
{
	ledger_free(context);
	free(context);
}

struct findings_sink delays_sink(struct printer *printer, struct ledger **ledger)
{
	struct delays *delays = xcalloc(1, sizeof(*delays));
	struct findings_sink sink;

	delays->ledger.catalog = printer->catalog;
	delays->printer = printer;
	sink = ledger_sink(&delays->ledger);
	sink.summary = print_delays;
	sink.close = close_delays;
	if (ledger)
		*ledger = &delays->ledger;
	return sink;
}
