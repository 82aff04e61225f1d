#include "event/branch_filter.h"

#include "base/buffer.h"
#include "base/text.h"

#define CALLS (BRANCH_BIT(BRANCH_REL_CALL) | BRANCH_BIT(BRANCH_IND_CALL))

static const struct filter_word {
	const char *name;
	struct branch_filter filter;
} known_words[] = {
	{ "any", { .kinds = BRANCH_ALL } },
	{ "cond", { .kinds = BRANCH_BIT(BRANCH_JCC) } },
	{ "call", { .kinds = BRANCH_BIT(BRANCH_REL_CALL) } },
	{ "any_call", { .kinds = CALLS } },
	{ "any_return", { .kinds = BRANCH_BIT(BRANCH_RETURN) } },
	{ "ind_call", { .kinds = BRANCH_BIT(BRANCH_IND_CALL) } },
	{ "ind_jump", { .kinds = BRANCH_BIT(BRANCH_IND_JMP) } },
	{ "call_stack", { .kinds = CALLS, .call_stack = true } },
};

/* The perf tool spells three of the kernel's names differently. */
static const char *const perf_spellings[][2] = {
	{ "any_ret", "any_return" },
	{ "ind_jmp", "ind_jump" },
	{ "stack", "call_stack" },
};

static const struct filter_word *find_word(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(perf_spellings); i++)
		if (text_equal(name, perf_spellings[i][0]))
			name = perf_spellings[i][1];
	for (size_t i = 0; i < COUNT_OF(known_words); i++)
		if (text_equal(name, known_words[i].name))
			return &known_words[i];
	return NULL;
}

static struct error *unknown_word(const char *name)
{
	struct nearest nearest = { .wanted = name };
	cleanup_buffer struct buffer choices = { 0 };
	cleanup_free char *question = NULL;

	put_text(&choices, "choose from");
	for (size_t i = 0; i < COUNT_OF(known_words); i++) {
		nearest_offer(&nearest, known_words[i].name);
		put_format(&choices, "%s %s", i ? "," : "", known_words[i].name);
	}
	question = nearest_question(&nearest);
	return error_fix(error_usage("--branch-filter has no word '%s'", name), "%s",
			 question ?: buffer_text(&choices));
}

struct error *branch_filter_parse(const string_vec *words, struct branch_filter *filter)
{
	struct branch_filter parsed = { .kinds = words->count ? 0 : BRANCH_ALL };
	const char *kind_word = NULL;

	vec_each (name, words) {
		const struct filter_word *word = find_word(*name);

		if (!word)
			return unknown_word(*name);
		parsed.kinds |= word->filter.kinds;
		if (word->filter.call_stack)
			parsed.call_stack = true;
		else
			kind_word = *name;
	}
	if (parsed.call_stack && kind_word)
		return error_fix(error_usage("--branch-filter call_stack cannot be combined with '%s'", kind_word),
				 "call_stack is a mode of the recorder: give it alone");
	*filter = parsed;
	return NULL;
}
