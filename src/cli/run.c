#include "cli/run.h"

#include "render/json.h"
#include "source/soft/soft.h"
#include "type/print.h"

#define MECHANISM_COLUMNS 14

static const char *source_word(const struct plan *plan)
{
	if (targets_use_source(&plan->targets, SOURCE_SOFT))
		return "soft";
	if (targets_use_source(&plan->targets, SOURCE_BREAKPOINTS))
		return "breakpoints";
	return targets_use_source(&plan->targets, SOURCE_LBR) ? "lbr" : "none";
}

static void put_function(struct buffer *out, const struct probed_function *probed, enum output_format format)
{
	if (format == OUTPUT_TEXT) {
		put_format(out, "%-*s", MECHANISM_COLUMNS, "path");
		put_safe(out, probed->symbol->name);
		put_format(out, ": %zu of %zu blocks probed\n", probed_function_probe_count(probed),
			   probed_function_block_count(probed));
		return;
	}
	json_begin(out, "function");
	json_string(out, "function", probed->symbol->name);
	json_number(out, "probes", probed_function_probe_count(probed));
	json_number(out, "blocks", probed_function_block_count(probed));
	json_end(out);
}

static const char *no_path_of(const struct target *target)
{
	return target->skipped || target->attachment->source ? NULL : target->attachment->no_path;
}

static void put_target_json(struct buffer *out, const struct target *target)
{
	json_begin(out, target->skipped ? "skip" : "probe");
	json_string(out, "probe", target->match->probe.name);
	json_string(out, "module", target->match->probe.module);
	if (target->attachment->address)
		json_address(out, "address", target->attachment->address);
	json_string(out, "reason", target->skipped);
	json_string(out, "mechanism", target->skipped ? NULL : mechanism_name(target->attachment->mechanism));
	json_flag(out, "callee", match_is_callee(target->match));
	json_string(out, "no_path", no_path_of(target));
	json_end(out);
}

static void put_target_text(struct buffer *out, const struct target *target)
{
	const struct probe *probe = &target->match->probe;
	bool is_kprobe = target->attachment->mechanism == VIA_KPROBE;
	const char *remark = is_kprobe ? target->attachment->no_trampoline : target->match->doubt;
	const char *note = target->skipped ?: remark;
	cleanup_buffer struct buffer line = { 0 };

	put_format(&line, "%-*s", MECHANISM_COLUMNS,
		   target->skipped ? "skip" : mechanism_name(target->attachment->mechanism));
	if (target->match->prototype && !target->skipped)
		type_put_declaration(&line, target->match->prototype, probe->name);
	else
		put_text(&line, probe->name);
	if (probe->module)
		put_format(&line, " [%s]", probe->module);
	if (match_is_callee(target->match))
		put_text(&line, " (callee)");
	if (note)
		put_format(&line, ": %s", note);
	if (no_path_of(target))
		put_format(&line, "%s no path: %s", note ? ";" : ":", no_path_of(target));
	put_escaped(out, line.bytes, line.size);
	put_char(out, '\n');
}

/* --dry-run. */
static void put_plan(struct buffer *out, const struct plan *plan, enum output_format format)
{
	size_t traced = targets_traced_count(&plan->targets), skipped = 0;

	vec_each (target, &plan->targets)
		skipped += (*target)->skipped && !(*target)->match->is_implied;
	vec_each (target, &plan->targets)
		if (!(*target)->match->is_implied || match_is_callee((*target)->match))
			(format == OUTPUT_JSON ? put_target_json : put_target_text)(out, *target);
	for (size_t i = 0; soft_chosen(plan->sources[SOURCE_SOFT], i); i++)
		put_function(out, soft_chosen(plan->sources[SOURCE_SOFT], i), format);
	if (format == OUTPUT_TEXT) {
		put_format(out, "%zu to trace, %zu skipped; branch source: %s\n", traced, skipped, source_word(plan));
		return;
	}
	json_begin(out, "plan");
	json_number(out, "probes", traced);
	json_number(out, "skipped", skipped);
	json_string(out, "branch_source", source_word(plan));
	json_end(out);
}

struct error *run_request(struct invocation *invocation, const struct run *run)
{
	cleanup(host_close) struct host host = request_host(run->choice, &invocation->log);
	cleanup(output_close) struct output output = { 0 };
	cleanup(plan_free) struct plan plan = { 0 };
	const struct request *request = &run->choice->request;
	struct tracer tracer = { 0 };
	struct error *error = tracer_open(&tracer, &host, request) ?: plan_make(&plan, &host, request);

	error = error ?: output_open(&output, run->output.path);
	if (!error && run->choice->dry_run) {
		put_plan(&output.buffer, &plan, run->output.format);
		output_wrap(&output, run->output.format, MECHANISM_COLUMNS + 2);
	} else if (!error) {
		error = run->consume(&tracer, &plan, &output, run->context);
	}
	error = error ?: output_finish(&output);
	invocation->child = tracer_close(&tracer);
	return error;
}
