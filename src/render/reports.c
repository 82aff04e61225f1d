#include "render/reports.h"

#include "render/event/sample.h"
#include "render/export/exports.h"
#include "render/profile/profile.h"

struct error *report_open(struct printer *printer, const struct report_options *options, struct event_sink *sink)
{
	const struct session *session = catalog_session(printer->catalog);

	if (options->groups_paths && options->format != REPORT_TEXT && options->format != REPORT_JSON)
		return error_usage("--paths is written as text or json only");
	if (options->groups_paths && session->is_sampled)
		return error_fix(error_usage("--paths groups calls, but this file holds samples"),
				 "leave --paths out, or record with a target");
	if (printer->findings.wants_why && session->is_sampled)
		return error_fix(error_usage("--why explains calls, but this file holds samples"),
				 "leave --why out, or record with a target");
	if (options->program && options->format != REPORT_BRSTACK)
		return error_usage("--program goes with --format brstack only");
	if (options->groups_paths)
		*sink = paths_sink(printer, options);
	else if (options->format == REPORT_FOLDED)
		*sink = folded_sink(printer);
	else if (options->format == REPORT_PERFETTO)
		*sink = perfetto_sink(printer);
	else if (options->format == REPORT_DOT)
		*sink = dot_sink(printer, options);
	else if (options->format == REPORT_BRSTACK)
		*sink = brstack_sink(printer, options);
	else if (options->format == REPORT_JSON && session->is_sampled)
		*sink = sample_json_sink(printer);
	else if (options->format == REPORT_TEXT &&
		 (session->is_sampled || (session->keeps_every_branch && !printer->findings.wants_why)))
		*sink = profile_sink(printer, options);
	else
		*sink = printer_sink(printer);
	return NULL;
}
