/* lbrtrace list: what can be traced. */
#include <bpf/libbpf.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/request_options.h"
#include "host/features.h"
#include "plan/plan.h"
#include "render/json.h"
#include "render/place.h"
#include "sym/demangle.h"
#include "type/print.h"

struct listing {
	struct host *host;
	struct buffer *out;
	bool is_json;
};

static const char *kind_word(const struct target *target)
{
	static const char *const words[PROBE_KIND_COUNT] = {
		[PROBE_KERNEL_FUNCTION] = "kfunc", [PROBE_BPF_FUNCTION] = "prog",    [PROBE_SYSCALL] = "syscall",
		[PROBE_TRACEPOINT] = "tracepoint", [PROBE_USER_FUNCTION] = "uprobe",
	};

	if (target->match->is_hit && target->match->probe.kind == PROBE_USER_FUNCTION)
		return "usdt";
	return target->attachment->mechanism == VIA_RAW_TRACEPOINT ? "raw-tracepoint"
								   : words[target->match->probe.kind];
}

static void put_declaration(struct buffer *out, const struct target *target)
{
	const struct probe *probe = &target->match->probe;
	cleanup_free char *readable = demangled(probe->name, !target->match->prototype);

	if (target->match->prototype && target->attachment->mechanism != VIA_TRACEPOINT)
		type_put_declaration(out, target->match->prototype, readable ?: probe->name);
	else
		put_text(out, readable ?: probe->name);
}

static void put_target_json(struct buffer *out, const struct target *target)
{
	cleanup_buffer struct buffer declaration = { 0 };

	json_begin(out, target->skipped ? "skip" : "target");
	json_string(out, "kind", kind_word(target));
	json_string(out, "probe", target->match->probe.name);
	json_demangled(out, target->match->probe.name);
	json_string(out, "module", target->match->probe.module);
	if (target->match->probe.has_namesake)
		json_address(out, "address", target->attachment->address);
	if (target->match->program)
		json_number(out, "id", target->match->program->id);
	json_string(out, "reason", target->skipped);
	put_declaration(&declaration, target);
	json_string(out, "prototype", target->match->prototype ? buffer_text(&declaration) : NULL);
	json_open(out, "fields", '[');
	for (const struct field *field = target->match->probe.fields;
	     field < target->match->probe.fields + target->match->parameter_count; field++) {
		json_open(out, NULL, '{');
		json_string(out, "name", field->name);
		json_string(out, "type", field->type->name);
		json_number(out, "size", field->type->size);
		put_char(out, '}');
	}
	put_char(out, ']');
	json_end(out);
}

static void put_target_text(struct buffer *out, const struct target *target)
{
	const struct probe *probe = &target->match->probe;
	cleanup_buffer struct buffer line = { 0 };

	put_declaration(&line, target);
	if (probe->module)
		put_format(&line, "  [%s]", probe->module);
	if (target->match->program)
		put_format(&line, "  [program %u]", target->match->program->id);
	else if (probe->has_namesake)
		put_format(&line, "  [at %#llx]", (unsigned long long)probe->address);
	if (target->skipped)
		put_format(&line, "  cannot be traced: %s", target->skipped);
	else if (target->match->doubt)
		put_text(&line, "  (raw registers)");
	put_escaped(out, line.bytes, line.size);
	put_char(out, '\n');
	for (size_t i = 0;
	     target->attachment->mechanism == VIA_TRACEPOINT && !target->skipped && i < target->match->parameter_count;
	     i++) {
		line.size = 0;
		type_put_declaration(&line, probe->fields[i].type, probe->fields[i].name);
		put_text(out, "    ");
		put_escaped(out, line.bytes, line.size);
		put_text(out, ";\n");
	}
}

static struct error *list_targets(const struct listing *listing, const struct request *request)
{
	const struct log *log = listing->host->log;
	struct plan plan;
	struct error *error = plan_list(&plan, listing->host, request);
	size_t hidden = 0;

	/* If nothing is left, the reasons are still worth showing beside the error. */
	vec_each (each, &plan.targets) {
		const struct target *target = *each;

		if (target->match->is_implied || (error && !target->skipped))
			continue;
		if (target->skipped && !log->verbose)
			hidden++;
		else
			(listing->is_json ? put_target_json : put_target_text)(listing->out, target);
	}
	if (hidden && !error)
		log_notice(log, "%zu more cannot be traced; -v says why", hidden);
	plan_free(&plan);
	return error;
}

static void list_kind(const struct listing *listing, const char *word, const char *flag, const struct request *request)
{
	cleanup(arena_free) struct arena arena = { 0 };
	struct plan plan;
	struct error *error = plan_list(&plan, listing->host, request);
	size_t count = error ? 0 : targets_traced_count(&plan.targets);
	const char *lack = error ? error_to_text(error, &arena) : NULL;

	plan_free(&plan);
	if (listing->is_json) {
		json_begin(listing->out, "kind");
		json_string(listing->out, "kind", word);
		json_number(listing->out, "count", count);
		json_string(listing->out, "reason", lack);
		json_end(listing->out);
		return;
	}
	put_format(listing->out, "%7zu  %-16s%s%s", count, word, flag, lack ? ": " : "");
	put_safe(listing->out, lack ?: "");
	put_char(listing->out, '\n');
}

static void list_kinds(const struct listing *listing)
{
	static const char *everything = "*";
	const string_vec all = { &everything, 1, 1 };

	list_kind(listing, "kfunc", "-k FUNC",
		  &(struct request){ .targets = { .kernel_functions = all, .all_modules = true } });
	list_kind(listing, "syscall", "-s SYSCALL", &(struct request){ .targets.syscalls = all });
	list_kind(listing, "tracepoint", "-t [GROUP:]EVENT", &(struct request){ .targets.tracepoints = all });
	list_kind(listing, "raw-tracepoint", "--raw-tracepoint EVENT",
		  &(struct request){ .targets.raw_tracepoints = all });
	list_kind(listing, "lsm", "--lsm HOOK", &(struct request){ .targets.lsm_hooks = all });
	if (!listing->is_json)
		put_text(listing->out, "Also -u PATH:FUNC, --xdp IFACE, --tc IFACE and --load OBJECT.\n");
}

static struct error *list_programs(const struct listing *listing)
{
	cleanup_vec program_vec programs = { 0 };
	struct error *error = programs_list(listing->host, &programs);
	struct buffer *out = listing->out;

	if (!error && !listing->is_json)
		put_format(out, "\n%zu loaded BPF program%s, for -p%s\n", programs.count, plural(programs.count),
			   programs.count ? ":" : "");
	vec_each (each, &programs) {
		const struct program *program = *each;
		const char *type = libbpf_bpf_prog_type_str(program->type) ?: "unknown";

		if (listing->is_json) {
			json_begin(out, "program");
			json_number(out, "id", program->id);
			json_string(out, "name", program->name);
			json_string(out, "program_type", type);
			json_string(out, "tag", program->tag);
			json_end(out);
		} else {
			put_format(out, "%7u  %-16s%s  ", program->id, type, program->tag);
			put_safe(out, program->name);
			put_char(out, '\n');
		}
	}
	return error;
}

static struct error *parse(struct invocation *invocation, struct request_choice *choice, struct output_choice *output)
{
	const struct option_group groups[] = {
		TARGET_GROUPS(choice),
		{ "Output", output_options, output },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "list",
		.usage = "lbrtrace list [TARGET...] [OPTION...]\n"
			 "Prints what can be traced; -v adds what cannot, and why. Without a target it\n"
			 "counts each kind and lists the loaded BPF programs.",
		.explained = "kfunc|kfunc-all-kmods|syscall|tracepoint|prog|uprobe|usdt|raw-tracepoint|lsm|exclude|"
			     "output|format",
		.mentioned = "xdp|tc|load",
		.examples = "  lbrtrace list -k 'tcp_v4_*'\n"
			    "  lbrtrace list -t 'sched:sched_w*'\n"
			    "  lbrtrace list -u 'libc:str*cmp' -v\n",
		.groups = groups,
	};

	return options_parse(invocation, &syntax);
}

struct error *list_main(struct invocation *invocation)
{
	cleanup(request_choice_free) struct request_choice choice = request_defaults();
	cleanup(host_close) struct host host = { 0 };
	cleanup(output_close) struct output output = { 0 };
	struct output_choice output_choice = { 0 };
	struct listing listing = { &host, &output.buffer, false };
	struct error *error = parse(invocation, &choice, &output_choice);

	if (error || invocation->answered)
		return error;
	host = request_host(&choice, &invocation->log);
	listing.is_json = output_choice.format == OUTPUT_JSON;
	error = output_open(&output, output_choice.path);
	if (error)
		return error;
	if (target_words_name_any(&choice.request.targets)) {
		error = list_targets(&listing, &choice.request);
	} else if (!(error = feature_require(&host, FEATURE_BPF))) {
		list_kinds(&listing);
		error = list_programs(&listing);
	}
	output_wrap(&output, output_choice.format, DETAIL_COLUMN);
	return output_conclude(&output, error);
}
