#include "cli/doctor_self_test.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/text.h"
#include "base/wrap.h"
#include "event/branch_filter.h"
#include "render/json.h"

/* On any terminal, since the report is read elsewhere. */
#define COLUMNS 80
#define LABEL_WIDTH 12
#define NAME_WIDTH 19
#define RESULT_WIDTH 15
#define BRANCH_WIDTH 41
#define ROWS_BEFORE 2
#define ROWS 6

static const struct {
	const char *text, *json;
	enum ink ink;
} results[] = {
	[SELF_OK] = { "ok", "ok", INK_GOOD },
	[SELF_FAILED] = { "FAILED", "failed", INK_BAD },
	[SELF_UNSUPPORTED] = { "not supported", "not_supported", INK_FAINT },
	[SELF_NOT_RUN] = { "not run", "not_run", INK_NOTE },
};

static const struct {
	const char *text, *json;
} verdicts[] = {
	[VERDICT_PASSED] = { "Passed: the LBR recorded the known branches in every way that it supports.", "passed" },
	[VERDICT_FAILED] = { "FAILED: please paste this report into a bug. Until it is explained, trace with\n"
			     "--branch-source soft, which needs no LBR.",
			     "failed" },
	[VERDICT_INCOMPLETE] = { "Incomplete: nothing failed, but too little could be checked for a pass.",
				 "incomplete" },
	[VERDICT_NO_LBR] = { "No LBR: nothing was checked.", "no_lbr" },
};

/* Ends the line that began at `start`. */
static void end_line(struct buffer *out, size_t start, size_t indent)
{
	put_char(out, '\n');
	wrap_lines(out, start, COLUMNS, indent);
}

static printf_like(3, 4) void put_fact(struct buffer *out, const char *label, const char *format, ...)
{
	const size_t start = out->size;
	cleanup_free char *text = xformatted(format);

	put_format(out, "%-*s", LABEL_WIDTH, label);
	put_safe(out, text);
	end_line(out, start, LABEL_WIDTH);
}

static void put_machine_text(struct buffer *out, const struct test_machine *machine)
{
	static const char *const hardening[] = { "off", "for unprivileged users", "on" };

	put_fact(out, "lbrtrace", LBRTRACE_VERSION);
	put_fact(out, "kernel", "%s", machine->kernel);
	put_fact(out, "cpu", "%s family %ld model %ld stepping %ld, microcode %s", machine->vendor, machine->family,
		 machine->model, machine->stepping, machine->microcode);
	put_fact(out, "hypervisor", "%s", machine->hypervisor ?: "none");
	put_fact(out, "mitigations", "indirect thunks %s, JIT hardening %s", machine->indirect_thunks ? "on" : "off",
		 (uint64_t)machine->jit_hardening < COUNT_OF(hardening) ? hardening[machine->jit_hardening]
									: "unknown");
	put_fact(out, "recorder", "%s%s", machine->pmu.depth ? lbr_kind_name(machine->pmu.kind) : "none",
		 machine->pmu.hybrid ? ", hybrid cores" : "");
	vec_each (core, &machine->cores)
		put_fact(out, "pmu", "%s (%s), %u entries, %zu CPU%s", core->pmu, core->name ?: "unnamed", core->depth,
			 core->cpus.count, plural(core->cpus.count));
	if (!machine->cores.count)
		put_fact(out, "pmu", "none");
}

static void put_branch_text(struct buffer *out, const struct shown_branch *branch)
{
	put_format(out, "%-8s %s > %s", branch->kind, branch->from, branch->to);
}

static void put_difference(struct buffer *out, const struct self_check *check)
{
	const size_t first = check->agreed - MIN(check->agreed, ROWS_BEFORE);
	const size_t end = MIN(first + ROWS, MAX(MAX(check->expected.count, check->seen.count), check->agreed + 1));

	put_format(out, "%-*sseen\n", BRANCH_WIDTH, "  expected, newest first");
	for (size_t row = first; row < end; row++) {
		const size_t start = out->size;

		put_text(out, row == check->agreed ? "! " : "  ");
		if (row < check->expected.count)
			put_branch_text(out, &check->expected.items[row]);
		else
			put_char(out, '-');
		put_repeated(out, ' ', BRANCH_WIDTH - MIN(out->size - start, BRANCH_WIDTH - 1));
		if (row < check->seen.count)
			put_branch_text(out, &check->seen.items[row]);
		else
			put_char(out, '-');
		put_char(out, '\n');
	}
}

static void put_check_text(struct buffer *out, const struct style *style, const struct self_check *check)
{
	const size_t start = out->size;

	put_format(out, "%-*s", NAME_WIDTH, check->name);
	put_ink(out, style, results[check->result].ink);
	put_format(out, "%-*s", RESULT_WIDTH, results[check->result].text);
	put_ink(out, style, INK_PLAIN);
	put_safe(out, check->detail);
	end_line(out, start, NAME_WIDTH + RESULT_WIDTH);
	if (check->expected.count || check->seen.count)
		put_difference(out, check);
}

static void put_report_text(struct buffer *out, const struct style *style, const struct self_test *test)
{
	size_t start;

	put_machine_text(out, &test->machine);
	vec_each (check, &test->checks) {
		if (check == test->checks.items || check->core != check[-1].core) {
			put_char(out, '\n');
			if (check->core && test->machine.pmu.hybrid)
				put_format(out, "On %s:\n", check->core->pmu);
		}
		put_check_text(out, style, check);
	}
	put_char(out, '\n');
	start = out->size;
	if (test->verdict != VERDICT_NO_LBR) {
		put_text(out, "Not in the known function, so not checked: ");
		branch_kinds_put(out, SELF_TEST_UNCOVERED);
		put_text(out, ", user space.\n");
	}
	put_text(out, verdicts[test->verdict].text);
	end_line(out, start, 0);
}

static void put_machine_json(struct buffer *out, const struct test_machine *machine)
{
	json_begin(out, "self_test_machine");
	json_string(out, "version", LBRTRACE_VERSION);
	json_string(out, "kernel", machine->kernel);
	json_string(out, "vendor", machine->vendor);
	put_format(out, ",\"family\":%ld,\"model\":%ld,\"stepping\":%ld", machine->family, machine->model,
		   machine->stepping);
	json_string(out, "microcode", machine->microcode);
	json_string(out, "hypervisor", machine->hypervisor);
	json_bool(out, "indirect_thunks", machine->indirect_thunks);
	if (machine->jit_hardening >= 0)
		put_format(out, ",\"jit_hardening\":%" PRId64, machine->jit_hardening);
	json_string(out, "kind", machine->pmu.depth ? lbr_kind_name(machine->pmu.kind) : NULL);
	put_text(out, ",\"pmus\":[");
	vec_each (core, &machine->cores) {
		put_format(out, "%s{\"pmu\":\"%s\"", core == machine->cores.items ? "" : ",", core->pmu);
		json_string(out, "name", core->name);
		put_format(out, ",\"depth\":%u,\"cpus\":%zu}", core->depth, core->cpus.count);
	}
	put_text(out, "]}\n");
}

static void put_branches_json(struct buffer *out, const char *key, const struct shown_branch *branches, size_t count)
{
	put_format(out, ",\"%s\":[", key);
	for (size_t i = 0; i < count; i++)
		put_format(out, "%s{\"kind\":\"%s\",\"from\":\"%s\",\"to\":\"%s\"}", i ? "," : "", branches[i].kind,
			   branches[i].from, branches[i].to);
	put_char(out, ']');
}

static void put_check_json(struct buffer *out, const struct self_check *check)
{
	json_begin(out, "self_test_check");
	json_string(out, "name", check->name);
	json_string(out, "pmu", check->core ? check->core->pmu : NULL);
	json_string(out, "result", results[check->result].json);
	json_string(out, "detail", check->detail);
	if (check->expected.count || check->seen.count) {
		put_format(out, ",\"agreed\":%zu", check->agreed);
		put_branches_json(out, "expected", check->expected.items, check->expected.count);
		put_branches_json(out, "seen", check->seen.items, check->seen.count);
	}
	json_end(out);
}

static void put_report_json(struct buffer *out, const struct self_test *test)
{
	put_machine_json(out, &test->machine);
	vec_each (check, &test->checks)
		put_check_json(out, check);
	put_format(out, "{\"type\":\"self_test\",\"verdict\":\"%s\",\"not_checked\":[", verdicts[test->verdict].json);
	for (enum branch_kind kind = 0; kind < BRANCH_UNKNOWN; kind++)
		if (SELF_TEST_UNCOVERED & BRANCH_BIT(kind))
			put_format(out, "\"%s\",", branch_kind_name(kind));
	put_text(out, "\"user\"]}\n");
}

void put_self_test(struct output *output, enum output_format format, const struct self_test *test)
{
	struct style style = output_style(output);

	if (format == OUTPUT_JSON)
		put_report_json(&output->buffer, test);
	else
		put_report_text(&output->buffer, &style, test);
}
