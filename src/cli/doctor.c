/* lbrtrace doctor: what works on this machine, and how to fix the rest. */
#include "base/escape.h"
#include "cli/doctor_self_test.h"
#include "cli/output.h"
#include "doctor/checkup.h"
#include "render/json.h"

#define RESULT_WIDTH 4
#define NAME_WIDTH 15
#define INDENT (RESULT_WIDTH + NAME_WIDTH)
#define FIX_LABEL "fix: "

static const struct option_spec doctor_options[] = {
	{ "vmlinux", 0, OPTION_TEXT, offsetof(struct host, vmlinux), "FILE", "the kernel's debug symbols", NULL },
	{ 0 },
};

static const struct option_spec self_test_options[] = {
	{ "self-test", 0, OPTION_FLAG, 0, NULL, "check the LBR against known branches instead", NULL },
	{ 0 },
};

/* Ends the line that began at `start` with `text`. */
static void end_line(struct buffer *out, const struct style *style, size_t start, size_t indent, const char *text)
{
	put_safe(out, text);
	put_char(out, '\n');
	wrap_to_terminal(out, style, start, indent);
}

static void put_check_text(struct buffer *out, const struct style *style, const struct check *check)
{
	static const struct {
		const char *word;
		enum ink ink;
	} results[] = {
		[CHECK_OK] = { "ok", INK_GOOD },
		[CHECK_LACKING] = { "no", INK_BAD },
		[CHECK_UNTRIED] = { "?", INK_FAINT },
	};
	size_t start = out->size;

	put_ink(out, style, results[check->result].ink);
	put_format(out, "%-*s", RESULT_WIDTH, results[check->result].word);
	put_ink(out, style, INK_PLAIN);
	put_format(out, "%-*s", NAME_WIDTH, check->name);
	end_line(out, style, start, INDENT, check->detail);
	if (!check->fix)
		return;
	start = out->size;
	put_repeated(out, ' ', INDENT);
	put_inked(out, style, INK_NOTE, FIX_LABEL);
	end_line(out, style, start, INDENT + strlen(FIX_LABEL), check->fix);
}

static void put_check_json(struct buffer *out, const struct check *check)
{
	json_begin(out, "check");
	json_string(out, "name", check->name);
	json_bool(out, "ok", check->result == CHECK_OK);
	if (check->result == CHECK_UNTRIED)
		json_bool(out, "tried", false);
	json_string(out, "detail", check->detail);
	json_string(out, "fix", check->fix);
	if (check->lbr) {
		json_string(out, "kind", lbr_kind_name(check->lbr->kind));
		json_number(out, "depth", check->lbr->depth);
		if (check->usable_depth >= 0)
			json_number(out, "usable_depth", check->usable_depth);
		if (check->usable_raw_depth >= 0)
			json_number(out, "usable_raw_depth", check->usable_raw_depth);
	}
	json_end(out);
}

static void put_checkup(struct output *output, enum output_format format, const struct checkup *checkup)
{
	struct style style = output_style(output);

	vec_each (check, &checkup->checks) {
		if (format == OUTPUT_JSON)
			put_check_json(&output->buffer, check);
		else
			put_check_text(&output->buffer, &style, check);
	}
	if (format == OUTPUT_TEXT) {
		put_char(&output->buffer, '\n');
		end_line(&output->buffer, &style, output->buffer.size, 0, checkup->verdict);
	}
}

/* These two give whether all is well. */
static bool run_checkup(struct host *host, struct output *output, enum output_format format)
{
	cleanup(checkup_free) struct checkup checkup = { 0 };

	checkup_run(host, &checkup);
	put_checkup(output, format, &checkup);
	return checkup.can_trace;
}

static bool run_self_test(struct host *host, struct output *output, enum output_format format)
{
	cleanup(self_test_free) struct self_test test = { 0 };

	self_test_run(&test, host);
	put_self_test(output, format, &test);
	return test.verdict == VERDICT_PASSED;
}

struct error *doctor_main(struct invocation *invocation)
{
	cleanup(host_close) struct host host = { .root = "", .log = &invocation->log };
	cleanup(output_close) struct output output = { 0 };
	struct output_choice choice = { 0 };
	bool self_test = false;
	const struct option_group groups[] = {
		{ "Options", doctor_options, &host },
		{ NULL, self_test_options, &self_test },
		{ NULL, output_options, &choice },
		{ 0 },
	};
	const struct syntax syntax = {
		.verb = "doctor",
		.usage = "lbrtrace doctor [OPTION...]\n\n"
			 "Tries each thing that tracing needs, and says how to fix what is lacking.\n"
			 "Exits with 0 if anything can be traced, or if the self-test passes; else 1.\n",
		.examples = "  sudo lbrtrace doctor\n"
			    "  sudo lbrtrace doctor --self-test\n"
			    "  sudo lbrtrace doctor --vmlinux ~/linux/vmlinux --format json\n",
		.groups = groups,
	};
	struct error *error = options_parse(invocation, &syntax);

	if (error || invocation->answered)
		return error;
	error = output_open(&output, choice.path);
	if (error)
		return error;
	invocation->status = !(self_test ? run_self_test : run_checkup)(&host, &output, choice.format);
	return output_finish(&output);
}
