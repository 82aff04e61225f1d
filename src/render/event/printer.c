#include "render/event/printer.h"

#include <inttypes.h>

#include "base/text.h"
#include "render/json.h"
#include "render/place.h"

static struct error *print_event(void *context, const struct event *event, const struct findings *findings)
{
	struct printer *printer = context;

	printer->format->event(printer, event, findings);
	return output_spill(printer->output);
}

static struct error *print_loss(void *context, uint64_t count)
{
	struct printer *printer = context;

	printer->format->loss(printer, count);
	return output_spill(printer->output);
}

static struct error *flush(void *context)
{
	struct printer *printer = context;

	return output_flush(printer->output) ?: output_check_reader(printer->output);
}

static void put_coverage(struct buffer *line, const struct summary *summary)
{
	uint64_t taken = summary->branches_taken, captured = summary->branches_captured;

	put_format(line, ", throttled %" PRIu64 " time%s; %" PRIu64 " branches captured", summary->throttled,
		   plural(summary->throttled), captured);
	if (taken && captured > taken)
		put_format(line, " of %" PRIu64 " counted, so samples overlap", taken);
	else if (taken)
		put_format(line, ", %" PRIu64 "%% of the %" PRIu64 " counted", captured * 100 / taken, taken);
}

void announce_summary(const struct log *log, const struct session *session, const struct summary *summary)
{
	cleanup_buffer struct buffer line = { 0 };

	put_format(&line, "%" PRIu64 " %s%s, %" PRIu64 " lost", summary->events,
		   session->is_sampled ? "sample" : "event", plural(summary->events), summary->lost);
	if (summary->lost)
		put_text(&line, " (filter more, or raise --buffer-size)");
	if (summary->dropped)
		put_format(&line, ", %" PRIu64 " older ones dropped by --max-size", summary->dropped);
	if (summary->missed)
		put_format(&line, ", %" PRIu64 " missed (the kernel skipped the hook)", summary->missed);
	if (summary->unmatched)
		put_format(&line, ", %" PRIu64 " unmatched (only the entry or the exit was seen)", summary->unmatched);
	if (summary->filter_errors)
		put_format(&line, ", %" PRIu64 " dropped by a filter that could not read or divided by zero",
			   summary->filter_errors);
	if (summary->overhead_ns && summary->overhead_span_ns)
		put_format(&line, "; probes cost other tasks %.1f%% of a CPU",
			   100.0 * (double)summary->overhead_ns / (double)summary->overhead_span_ns);
	if (summary->withdrawals)
		put_format(&line, ", and were withdrawn %" PRIu64 " time%s", summary->withdrawals,
			   plural(summary->withdrawals));
	if (session->is_sampled)
		put_coverage(&line, summary);
	log_notice(log, "%s", buffer_text(&line));
}

struct error *printer_finish(struct printer *printer, const struct summary *summary)
{
	struct error *error;

	if (printer->format->summary)
		printer->format->summary(printer, summary);
	error = flush(printer);
	if (!error)
		announce_summary(printer->log, catalog_session(printer->catalog), summary);
	return error;
}

static struct error *print_summary(void *printer, const struct summary *summary)
{
	return printer_finish(printer, summary);
}

struct findings_sink printer_sink(struct printer *printer)
{
	unsigned int wants = WANT_PATH | WANT_STACK | WANT_TREE;

	if (printer->style.view != VIEW_BRANCHES)
		wants |= WANT_INSTRUCTIONS;
	if (printer->explains)
		wants |= WANT_WHY;
	return (struct findings_sink){ .wants = wants,
				       .event = print_event,
				       .loss = print_loss,
				       .summary = print_summary,
				       .flush = flush,
				       .context = printer };
}

void printer_free(struct printer *printer)
{
	buffer_free(&printer->scratch);
	buffer_free(&printer->memo.clock);
	buffer_free(&printer->memo.task);
	for (size_t i = 0; i < SHOWN_PATHS; i++) {
		path_free(&printer->memo.paths[i].path);
		buffer_free(&printer->memo.paths[i].text);
	}
	table_each (slot, &printer->memo.labels)
		free(slot->value);
	table_free(&printer->memo.labels);
}

void probe_put_text(struct buffer *out, const struct style *style, const struct probe *probe)
{
	put_ink(out, style, INK_NAME);
	if (probe->module) {
		put_safe(out, probe->module);
		put_char(out, ':');
	}
	put_name(out, probe->name);
	put_ink(out, style, INK_PLAIN);
	if (probe->has_namesake) {
		put_char(out, '@');
		put_hex(out, probe->address);
	}
}

void probe_put_json(struct buffer *out, const struct probe *probe)
{
	json_string(out, "probe", probe->name);
	json_demangled(out, probe->name);
	json_string(out, "module", probe->module);
	if (probe->has_namesake)
		json_address(out, "address", probe->address);
}
