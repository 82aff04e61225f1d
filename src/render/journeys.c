#include "render/journeys.h"

#include <inttypes.h>
#include <linux/netfilter.h>

#include "base/clock.h"
#include "base/text.h"
#include "render/causes.h"
#include "render/event/field.h"
#include "render/event/packet.h"
#include "render/event/path.h"
#include "render/event/why.h"
#include "render/json.h"
#include "render/place.h"

#define LABEL_COLUMNS 11
#define INTERFACES_SHOWN 24
/* A wait this long, as in a queue, begins a new line. */
#define NOTABLE_WAIT_NS (5 * NS_PER_MS)

struct journeys {
	struct journal journal; /* first, since its sink gets this context */
	struct printer *printer;
};

static const char *const fate_words[] = { "unknown", "delivered", "sent", "dropped", "consumed" };

static const char *family_word(uint32_t family)
{
	static const char *const words[] = {
		[NFPROTO_INET] = "inet",     [NFPROTO_IPV4] = "ip",	  [NFPROTO_ARP] = "arp",
		[NFPROTO_NETDEV] = "netdev", [NFPROTO_BRIDGE] = "bridge", [NFPROTO_IPV6] = "ip6"
	};

	return family < COUNT_OF(words) && words[family] ? words[family] : "unknown";
}

static const char *hook_word(const struct step *step)
{
	static const char *const words[] = { "prerouting", "input", "forward", "output", "postrouting", "ingress" };

	if (step->family == NFPROTO_NETDEV)
		return step->hook == NF_NETDEV_INGRESS ? "ingress" : "egress";
	if (step->family == NFPROTO_ARP)
		return step->hook ? "output" : "input";
	return step->hook < COUNT_OF(words) ? words[step->hook] : "hook";
}

static void put_program(struct buffer *out, struct catalog *catalog, const struct step *step)
{
	const struct field *declared = probe_result(step->probe);
	struct field result = { .type = type_integer(sizeof(step->verdict), true) };

	result.format = declared && field_is_verdict(declared) ? declared->format : FORMAT_BY_TYPE;
	put_safe(out, step->probe->name);
	put_text(out, " = ");
	field_put_text(out, catalog, &result, (const uint8_t *)&step->verdict);
}

static void put_stage(struct buffer *out, struct catalog *catalog, const struct step *step)
{
	static const char *const words[] = {
		[AT_OUTPUT] = "send",	[AT_RECEIVE] = "in ",	   [AT_TRANSMIT] = "out ",
		[AT_BRIDGE] = "bridge", [AT_FORWARD] = "route on", [AT_LOCAL_INPUT] = "route local",
		[AT_NETFILTER] = "nf ", [AT_QDISC] = "qdisc ",	   [AT_PROTOCOL] = "",
		[AT_SOCKET] = "socket", [AT_MERGE] = "merge",	   [AT_PROGRAM] = "bpf ",
	};

	put_text(out, words[step->stage]);
	if (step->stage == AT_RECEIVE || step->stage == AT_TRANSMIT)
		put_safe(out, step->has_packet && *step->packet.interface ? step->packet.interface : "?");
	else if (step->stage == AT_NETFILTER)
		put_format(out, "%s%s", step->family == NFPROTO_BRIDGE ? "bridge " : "", hook_word(step));
	else if (step->stage == AT_QDISC)
		put_safe(out, step->qdisc);
	else if (step->stage == AT_PROTOCOL)
		put_escaped(out, step->probe->name, strcspn(step->probe->name, "_"));
	else if (step->stage == AT_PROGRAM)
		put_program(out, catalog, step);
}

static void put_label(struct printer *printer, uint32_t netns)
{
	struct buffer *out = &printer->output->buffer;
	size_t start = out->size;

	put_text(out, "  ");
	if (netns)
		namespace_put_text(out, printer->catalog, netns);
	put_repeated(out, ' ', LABEL_COLUMNS - MIN(out->size - start, LABEL_COLUMNS - 1));
}

/* Starts the line of a step, after a line for its headers if they are new. */
static void begin_line(struct printer *printer, const struct step *step, const struct step *before,
		       const struct step *line_before)
{
	struct buffer *out = &printer->output->buffer;

	if (before && step->is_changed) {
		put_text(out, "  now      ");
		packet_put_headers(out, &step->packet);
		put_char(out, '\n');
	}
	put_label(printer, !before || before->netns != step->netns ? step->netns : 0);
	if (!line_before)
		return;
	put_char(out, '+');
	put_duration(out, step->time_ns - MIN(line_before->time_ns, step->time_ns));
	put_text(out, "  ");
}

static void put_stages(struct printer *printer, const struct trail *trail)
{
	struct buffer *out = &printer->output->buffer;
	const struct step *before = NULL, *line = NULL;

	vec_each (step, &trail->steps) {
		if (!step_is_stage(step) || (before && before->stage == AT_SOCKET && step->stage == AT_SOCKET))
			continue;
		if (!before || step->netns != before->netns || step->is_changed ||
		    step->time_ns - before->time_ns >= NOTABLE_WAIT_NS) {
			put_text(out, before ? "\n" : "");
			begin_line(printer, step, before, line);
			line = step;
		} else {
			put_text(out, " > ");
		}
		put_stage(out, printer->catalog, step);
		before = step;
	}
	put_text(out, before ? "\n" : "");
}

static void put_functions(struct printer *printer, const struct trail *trail)
{
	struct buffer *out = &printer->output->buffer;
	const struct step *before = NULL;

	vec_each (step, &trail->steps) {
		begin_line(printer, step, before, before);
		put_safe(out, step->probe->name);
		if (step_is_stage(step)) {
			put_text(out, ": ");
			put_stage(out, printer->catalog, step);
		}
		if (before && before->cpu != step->cpu)
			put_format(out, ", on CPU %u", step->cpu);
		put_char(out, '\n');
		before = step;
	}
}

static const struct fact_entry *rule_of(struct catalog *catalog, const struct nft_decision *decision)
{
	return glossary_entry(catalog_glossary(catalog), FACT_RULE, nft_rule_key(decision));
}

/* What qualifies the fate, or NULL. */
static const char *note_of(struct catalog *catalog, const struct journey *journey)
{
	const struct trail *trail = &journey->trail;
	const struct step *last = trail_last_stage(trail);

	if (trail->has_gap)
		return "events were lost, so stages may be missing; raise --buffer-size, or narrow the filter";
	if (trail->decision.expression && !rule_of(catalog, &trail->decision))
		return "a rule in or below this chain dropped it, but the ruleset changed before the rule was read";
	if (journey->twin && journey->count > journey->seen)
		return "packets that came before the probes are counted here, and may have had another of the reasons";
	if (trail->fate != FATE_UNKNOWN)
		return NULL;
	if (last && last->stage == AT_MERGE)
		return "the trail ends: GRO or reassembly made it part of another packet";
	if (last && last->stage == AT_PROGRAM)
		return "the trail ends: an XDP frame is not followed beyond its program";
	return "it was still under way when the run ended";
}

static void put_rule_text(struct printer *printer, const struct nft_decision *decision)
{
	struct buffer *out = &printer->output->buffer;
	const struct fact_entry *rule = decision->expression ? rule_of(printer->catalog, decision) : NULL;

	put_format(out, "  rule     %stable %s ", decision->expression ? "" : "the policy of ",
		   family_word(decision->family));
	put_safe(out, decision->table_name);
	put_text(out, ", chain ");
	put_safe(out, rule ? rule->name : decision->chain_name);
	if (rule)
		put_format(out, ", handle %" PRId64, rule->offset);
	put_char(out, '\n');
}

static void put_heading(struct printer *printer, const struct journey *journey)
{
	struct buffer *out = &printer->output->buffer;
	const struct trail *trail = &journey->trail;
	const struct step *first = trail->steps.items;

	while (first < vec_last(&trail->steps) && !first->has_packet)
		first++;
	if (first->has_packet)
		packet_put_headers(out, &first->packet);
	put_text(out, first->has_packet ? ": " : "a packet: ");
	put_inked(out, &printer->style, trail->fate == FATE_DROPPED ? INK_BAD : INK_NAME, fate_words[trail->fate]);
	if (trail->reason) {
		put_text(out, ", ");
		put_safe(out, trail->reason);
	}
	if (journey->count > 1)
		put_format(out, "  (%" PRIu64 " packets)", journey->count);
	put_char(out, '\n');
}

static void put_journey_text(struct printer *printer, const struct journal *journal, const struct journey *journey)
{
	struct buffer *out = &printer->output->buffer;
	const struct findings *findings = journey->cause ? &journey->cause->findings : NULL;
	const char *note = note_of(printer->catalog, journey);
	size_t start = out->size;

	put_heading(printer, journey);
	(journal->question & QUESTION_WANTS_ALL ? put_functions : put_stages)(printer, &journey->trail);
	if (journey->trail.decision.drops) {
		put_rule_text(printer, &journey->trail.decision);
	} else if (findings) {
		answer_put_text(printer, &findings->why);
		answer_put_chain(out, &findings->why.steps);
	} else if (journey->trail.location) {
		put_text(out, "  at       ");
		place_put_symbol(out, catalog_place(printer->catalog, journey->trail.location - 1));
		put_char(out, '\n');
	}
	if (note)
		put_format(out, "  note     %s\n", note);
	wrap_to_terminal(out, &printer->style, start, LABEL_COLUMNS + 2);
	if (findings && findings->has_path && printer->shows_paths)
		view_put_text(out, printer->catalog, &printer->style, &findings->path, &findings->instructions);
}

static void put_step_json(struct printer *printer, const struct step *step)
{
	struct buffer *out = &printer->output->buffer;

	json_open(out, NULL, '{');
	json_string(out, "function", step->probe->name);
	printer->scratch.size = 0;
	if (step_is_stage(step)) {
		put_stage(&printer->scratch, printer->catalog, step);
		json_string(out, "stage", buffer_text(&printer->scratch));
	}
	json_number(out, "time_ns", step->time_ns);
	json_number(out, "cpu", step->cpu);
	namespace_put_json(out, printer->catalog, step->netns);
	json_string(out, "interface", step->has_packet && *step->packet.interface ? step->packet.interface : NULL);
	if (step->stage == AT_PROGRAM) {
		json_key(out, "retval");
		put_signed(out, step->verdict);
	}
	if (step->is_changed) {
		json_open(out, "packet", '{');
		packet_put_members(out, &step->packet);
		put_char(out, '}');
	}
	put_char(out, '}');
}

static void put_rule_json(struct printer *printer, const struct nft_decision *decision)
{
	struct buffer *out = &printer->output->buffer;
	const struct fact_entry *rule = decision->expression ? rule_of(printer->catalog, decision) : NULL;

	json_open(out, "rule", '{');
	json_string(out, "family", family_word(decision->family));
	json_string(out, "table", decision->table_name);
	json_string(out, "chain", rule ? rule->name : decision->chain_name);
	json_nonzero(out, "handle", rule ? rule->offset : 0);
	json_flag(out, "policy", !decision->expression);
	put_char(out, '}');
}

static void put_journey_json(struct printer *printer, const struct journal *journal, const struct journey *journey)
{
	struct buffer *out = &printer->output->buffer;
	const struct trail *trail = &journey->trail;
	const struct findings *findings = journey->cause ? &journey->cause->findings : NULL;

	(void)journal;
	json_begin(out, "journey");
	json_number(out, "count", journey->count);
	json_string(out, "fate", fate_words[trail->fate]);
	json_string(out, "reason", trail->reason);
	json_string(out, "note", note_of(printer->catalog, journey));
	json_string(out, "program",
		    trail->judge && trail->judge->kind == PROBE_BPF_FUNCTION ? trail->judge->name : NULL);
	if (trail->decision.drops)
		put_rule_json(printer, &trail->decision);
	if (findings)
		why_put_json(out, &findings->why);
	json_open(out, "steps", '[');
	vec_each (step, &trail->steps)
		put_step_json(printer, step);
	put_char(out, ']');
	if (findings && findings->has_path && printer->shows_paths) {
		json_key(out, "branches");
		view_put_json(out, printer->catalog, &printer->style, &findings->path, &findings->instructions);
	}
	json_end(out);
}

static void put_no_match(struct buffer *out, struct catalog *catalog)
{
	const struct fact *interfaces = glossary_fact(catalog_glossary(catalog), FACT_INTERFACES, 0);

	put_text(out, "no packet matched the filter; looked at what was sent, received or dropped on");
	for (size_t i = 0; i < MIN(interfaces->count, INTERFACES_SHOWN); i++) {
		put_text(out, i ? ", " : " ");
		put_safe(out, interfaces->entries[i].name);
	}
	if (interfaces->count > INTERFACES_SHOWN)
		put_format(out, " and %zu more", interfaces->count - INTERFACES_SHOWN);
	put_text(out, interfaces->count ? "" : " every interface");
}

static struct error *print_journeys(void *context, const struct summary *summary)
{
	struct journal *journal = context;
	struct printer *printer = ((struct journeys *)context)->printer;
	struct buffer *out = &printer->output->buffer;
	cleanup_buffer struct buffer rest = { 0 };
	bool is_json = printer->format == &json_events;
	struct summary own = *summary;

	journal_conclude(journal);
	vec_each (journey, &journal->journeys) {
		if ((*journey)->cause)
			answer_learn_lines(printer->catalog, &(*journey)->cause->findings);
		(is_json ? put_journey_json : put_journey_text)(printer, journal, *journey);
	}
	if (!journal->journeys.count)
		put_no_match(&rest, printer->catalog);
	if (journal->unsorted)
		put_format(&rest, "%" PRIu64 " more packets went other ways, past the limit of %d journeys",
			   journal->unsorted, JOURNEYS_MAX);
	own.events = journal->families.count;
	own.filter_errors = 0;
	if (is_json)
		printer->format->summary(printer, &own);
	if (rest.size && is_json) {
		log_notice(printer->log, "%s", buffer_text(&rest));
	} else if (rest.size) {
		wrap_to_terminal(&rest, &printer->style, 0, 2);
		put_format(out, "%s\n", buffer_text(&rest));
	}
	if (own.lost || own.missed)
		log_notice(printer->log, "%" PRIu64 " events were lost and %" PRIu64 " hits skipped by the kernel, %s",
			   own.lost, own.missed, "so a journey may lack stages");
	return output_flush(printer->output);
}

static void close_journeys(void *context)
{
	journal_free(context);
	free(context);
}

struct findings_sink journeys_sink(struct printer *printer, struct journal **journal)
{
	struct journeys *journeys = xcalloc(1, sizeof(*journeys));
	struct findings_sink sink = journal_sink(&journeys->journal);

	journeys->journal.catalog = printer->catalog;
	journeys->printer = printer;
	sink.summary = print_journeys;
	sink.close = close_journeys;
	if (journal)
		*journal = &journeys->journal;
	return sink;
}
