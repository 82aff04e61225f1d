#include "render/causes.h"

#include <inttypes.h>
#include <linux/rtnetlink.h>

#include "base/escape.h"
#include "base/text.h"
#include "render/event/condition.h"
#include "render/event/path.h"
#include "render/event/tree.h"
#include "render/event/why.h"
#include "render/json.h"
#include "render/place.h"
#include "type/errno.h"

#define INDENT "           "
#define CANDIDATES_SHOWN 4
#define FUNCTIONS_SHOWN 6

static const struct condition_labels labels = { "  test     ", INDENT, "  about    " };

struct causes {
	struct casebook casebook; /* first, since its sink gets this context */
	struct printer *printer;
};

static void put_netlink_request(struct buffer *out, const struct failure *failure)
{
	/* Routing requests are numbered in fours. */
	static const char *const verbs[] = { "NEW", "DEL", "GET", "SET" };
	static const char *const objects[] = { "LINK",	"ADDR",	  "ROUTE",   "NEIGH", "RULE",
					       "QDISC", "TCLASS", "TFILTER", "ACTION" };
	const struct field *protocol = probe_value(failure->probe, NETLINK_PROTOCOL);
	uint64_t type = field_number(probe_value(failure->probe, NETLINK_TYPE), failure->payload);
	uint64_t number = field_number(protocol, failure->payload), object = (type - RTM_BASE) / COUNT_OF(verbs);

	if (number == NETLINK_ROUTE && object < COUNT_OF(objects))
		put_format(out, "netlink request RTM_%s%s", verbs[type % COUNT_OF(verbs)], objects[object]);
	else
		put_format(out, "netlink request %#" PRIx64 " of protocol %" PRIu64, type, number);
}

static void put_heading(struct printer *printer, const struct cause *cause)
{
	struct buffer *out = &printer->output->buffer;
	const struct failure *failure = &cause->failure;
	const struct event event = failure_event(failure);

	put_escaped(out, failure->call.comm, strnlen(failure->call.comm, COMM_SIZE));
	put_text(out, ": ");
	if (failure->role == ROLE_FAILED_CALL) {
		event_put_call(printer, &event);
	} else {
		if (failure->role == ROLE_NETLINK_ACK)
			put_netlink_request(out, failure);
		else
			put_text(out, "io_uring request");
		put_text(out, " = -");
		if (errno_name(failure->code))
			put_inked(out, &printer->style, INK_BAD, errno_name(failure->code));
		else
			put_unsigned(out, failure->code);
	}
	if (cause->count > 1)
		put_format(out, "  (%" PRIu64 " times)", cause->count);
	put_char(out, '\n');
}

static void put_line(struct printer *printer, const char *label, const char *text)
{
	struct buffer *out = &printer->output->buffer;

	if (!text)
		return;
	put_text(out, label);
	put_name(out, text);
	put_char(out, '\n');
}

void answer_put_chain(struct buffer *out, const why_step_vec *steps)
{
	size_t first = steps->count > FUNCTIONS_SHOWN ? steps->count - FUNCTIONS_SHOWN : 0;

	if (steps->count < 2)
		return;
	put_text(out, first ? "  through  ... > " : "  through  ");
	for (size_t i = first; i < steps->count; i++) {
		put_name(out, steps->items[i].place.symbol ? steps->items[i].place.symbol->name : "?");
		put_text(out, i + 1 < steps->count ? " > " : "\n");
	}
}

static void put_candidates(struct printer *printer, const why_step_vec *candidates)
{
	struct buffer *out = &printer->output->buffer;

	for (size_t i = 0; candidates->count > 1 && i < MIN(candidates->count, CANDIDATES_SHOWN); i++)
		why_put_step(out, &printer->style, i ? INDENT : "  one of   ", &candidates->items[i]);
	if (candidates->count > CANDIDATES_SHOWN)
		put_format(out, INDENT "or %zu more, which --format json lists\n",
			   candidates->count - CANDIDATES_SHOWN);
}

static void put_reason(struct printer *printer, const struct why *why)
{
	struct buffer *out = &printer->output->buffer;
	const struct why_step *answer = vec_last(&why->steps);
	const char *meaning = why_meaning_text(why, &printer->scratch);

	if (answer->place.symbol && answer->place.address == answer->place.symbol->start)
		put_line(printer, "  inside   ", answer->place.symbol->name);
	else
		why_put_step(out, &printer->style, why->certain ? "  because  " : "  perhaps  ", answer);
	condition_put_test(out, &labels, &why->condition);
	if (answer->call && !meaning && !strstr(answer->place.source.text ?: "", answer->call->name) &&
	    !strstr(why->condition.test, answer->call->name))
		put_line(printer, answer->is_condition ? INDENT "tests the result of " : INDENT "gets it from ",
			 answer->call->name);
	vec_each (step, &why->also)
		why_put_step(out, &printer->style, "  and      ", step);
	put_line(printer, INDENT, meaning);
	vec_each (step, &why->within)
		why_put_step(out, &printer->style, "  within   ", step);
	put_candidates(printer, &why->candidates);
	if (!why->certain)
		put_line(printer, "  unsure   ", why_note_text(why));
}

void answer_put_text(struct printer *printer, const struct why *why)
{
	if (why->steps.count)
		put_reason(printer, why);
	else
		put_line(printer, "  unknown  ", why_note_text(why));
	condition_put_objects(&printer->output->buffer, &labels, &why->condition);
}

void answer_learn_lines(struct catalog *catalog, const struct findings *findings)
{
	vec_each (executed, &findings->instructions)
		catalog_place(catalog, executed->instruction.address);
}

static bool is_guess(const struct casebook *casebook, const struct cause *cause)
{
	return (casebook->question & ~QUESTION_HAS_BREAKPOINTS) == QUESTION_HAS_COMMAND && !cause->blame.is_told;
}

static void put_cause_text(struct printer *printer, const struct casebook *casebook, const struct cause *cause)
{
	struct buffer *out = &printer->output->buffer;
	const struct findings *findings = &cause->findings;
	size_t start = out->size;

	put_heading(printer, cause);
	answer_put_text(printer, &findings->why);
	put_line(printer, "  message  ", cause->failure.message);
	answer_put_chain(out, &findings->why.steps);
	if (cause->assumed)
		put_format(out,
			   "  partial  breakpoints were elsewhere during %" PRIu64
			   " of these calls, which may have other reasons\n",
			   cause->assumed);
	if (is_guess(casebook, cause))
		put_line(printer, "  guess    ", "the command did not speak of this call, so it may not be the reason");
	wrap_to_terminal(out, &printer->style, start, sizeof(INDENT) + 1);
	if (cause->tree.calls.count) {
		put_line(printer, "  calls of ", cause->tree.calls.items[0].probe->name);
		tree_put_text(out, printer->catalog, &printer->style, &cause->tree.calls);
	} else if (catalog_session(printer->catalog)->has_trees) {
		put_line(printer, "  no tree  ", "the failure was not seen with hooks on its callees");
	}
	if (findings->has_path && printer->shows_paths)
		view_put_text(out, printer->catalog, &printer->style, &findings->path, &findings->instructions);
}

static void put_cause_json(struct printer *printer, const struct casebook *casebook, const struct cause *cause)
{
	struct buffer *out = &printer->output->buffer;
	const struct event event = failure_event(&cause->failure);
	struct findings findings = cause->findings;

	findings.has_path &= printer->shows_paths;
	findings.tree = cause->tree.calls;
	findings.has_tree = findings.tree.count;
	json_begin(out, "cause");
	event_put_members(printer, &event, &findings);
	if (cause->failure.role != ROLE_FAILED_CALL) {
		json_key(out, "retval");
		put_format(out, "%d", -cause->failure.code);
		json_string(out, "errno", errno_name(cause->failure.code));
	}
	json_number(out, "count", cause->count);
	json_nonzero(out, "assumed", cause->assumed);
	json_string(out, "message", cause->failure.message);
	json_flag(out, "guess", is_guess(casebook, cause));
	json_end(out);
}

static void put_rest_text(struct buffer *out, const struct casebook *casebook, uint64_t explained)
{
	uint64_t rest = casebook->failures - MIN(explained, casebook->failures);
	bool has_failed = casebook->question & QUESTION_HAS_COMMAND && casebook->status % STATUS_STILL_RUNNING;

	if (!explained && casebook->question & QUESTION_NAMES_TARGETS)
		put_text(out, "no such call failed\n");
	else if (!explained && has_failed)
		put_format(out, "no kernel call explains the exit status %u\n", casebook->status);
	else if (!explained && casebook->question & QUESTION_HAS_COMMAND && !casebook->status)
		put_text(out, "the command did not fail\n");
	else if (!explained && !rest)
		put_text(out, "no call failed\n");
	if (rest && casebook->question & (QUESTION_WANTS_ALL | QUESTION_NAMES_TARGETS))
		put_format(out, "%" PRIu64 " more failed, past the limit of %d distinct failures\n", rest, CAUSES_MAX);
	else if (rest)
		put_format(out, "%" PRIu64 " %scall%s failed and look%s harmless; --all explains %s\n", rest,
			   explained ? "other " : "", plural(rest), rest == 1 ? "s" : "", rest == 1 ? "it" : "them");
}

void answers_end(struct printer *printer, const struct summary *summary, uint64_t events, unsigned int runs,
		 struct buffer *rest)
{
	struct summary own = *summary;

	own.events = events;
	own.is_of_inquiry = true;
	own.runs = runs;
	wrap_to_terminal(rest, &printer->style, 0, 2);
	if (printer->format->summary)
		printer->format->summary(printer, &own);
	else
		put_bytes(&printer->output->buffer, rest->bytes, rest->size);
}

static struct error *print_causes(void *context, const struct summary *summary)
{
	struct causes *causes = context;
	struct casebook *casebook = &causes->casebook;
	struct printer *printer = causes->printer;
	cleanup_buffer struct buffer rest = { 0 };
	uint64_t explained = 0;

	casebook_conclude(casebook);
	vec_each (cause, &casebook->causes) {
		if (!casebook_shows(casebook, *cause))
			continue;
		answer_learn_lines(printer->catalog, &(*cause)->findings);
		(printer->format == &json_events ? put_cause_json : put_cause_text)(printer, casebook, *cause);
		explained += (*cause)->count;
	}
	put_rest_text(&rest, casebook, explained);
	answers_end(printer, summary, casebook->failures,
		    casebook->question & QUESTION_HAS_COMMAND ? casebook->runs : 0, &rest);
	if (summary->lost)
		log_notice(printer->log, "%" PRIu64 " events were lost, and a failure may be; raise --buffer-size",
			   summary->lost);
	return output_flush(printer->output);
}

static void close_causes(void *context)
{
	casebook_free(context);
	free(context);
}

struct findings_sink causes_sink(struct printer *printer, struct casebook **casebook)
{
	struct causes *causes = xmemdup(&(struct causes){ { .catalog = printer->catalog }, printer }, sizeof(*causes));
	struct findings_sink sink = casebook_sink(&causes->casebook);

	sink.summary = print_causes;
	sink.close = close_causes;
	if (casebook)
		*casebook = &causes->casebook;
	return sink;
}
