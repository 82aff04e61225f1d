#include "event/branch_filter.h"

#include "base/buffer.h"
#include "base/text.h"

static const struct filter_word {
	const char *name;
	struct branch_filter filter;
} known_words[] = {
	{ "any", { .kinds = BRANCH_ALL } },
	{ "cond", { .kinds = BRANCH_BIT(BRANCH_JCC) } },
	{ "call", { .kinds = BRANCH_BIT(BRANCH_REL_CALL) } },
	{ "any_call", { .kinds = BRANCH_CALLS } },
	{ "any_return", { .kinds = BRANCH_BIT(BRANCH_RETURN) } },
	{ "ind_call", { .kinds = BRANCH_BIT(BRANCH_IND_CALL) } },
	{ "ind_jump", { .kinds = BRANCH_BIT(BRANCH_IND_JMP) } },
	{ "call_stack", { .kinds = BRANCH_CALLS, .call_stack = true } },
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

void branch_filter_vocabulary(string_vec *words)
{
	for (size_t i = 0; i < COUNT_OF(known_words); i++)
		vec_push(words, known_words[i].name);
}

void branch_exclusion_vocabulary(string_vec *words)
{
	vec_push(words, "kernel");
	vec_push(words, "user");
	vec_push(words, "call_stack");
	for (enum branch_kind kind = 0; kind < BRANCH_UNKNOWN; kind++)
		vec_push(words, branch_kind_name(kind));
}

static struct error *suggest_word(struct error *error, const char *name, void (*vocabulary)(string_vec *words))
{
	struct nearest nearest = { .wanted = name };
	cleanup_buffer struct buffer choices = { 0 };
	cleanup_vec string_vec words = { 0 };

	vocabulary(&words);
	vec_each (word, &words) {
		nearest_offer(&nearest, *word);
		put_format(&choices, "%s %s", choices.size ? "," : "choose from", *word);
	}
	return error_suggest(error, &nearest, buffer_text(&choices));
}

struct error *branch_filter_parse(const string_vec *words, struct branch_filter *filter)
{
	struct branch_filter parsed = { .kinds = words->count ? 0 : BRANCH_ALL };
	const char *kind_word = NULL;

	vec_each (name, words) {
		const struct filter_word *word = find_word(*name);

		if (!word)
			return suggest_word(error_usage("--branch-filter has no word '%s'", *name), *name,
					    branch_filter_vocabulary);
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

static enum branch_kind find_kind(const char *name)
{
	enum branch_kind kind = 0;

	while (kind < BRANCH_UNKNOWN && !text_equal(name, branch_kind_name(kind)))
		kind++;
	return kind;
}

static struct error *select_call_stack(bool kernel, bool user, const char *kind_word,
				       struct branch_selection *selection)
{
	if (kind_word)
		return error_fix(error_usage("call_stack cannot be combined with '%s'", kind_word),
				 "it is a mode that keeps only open calls: give it with 'user' or 'kernel' alone");
	if (kernel && user)
		return error_fix(error_usage("call_stack cannot be combined with both 'kernel' and 'user'"),
				 "name the one level to keep");
	*selection = (struct branch_selection){ { BRANCH_CALLS, true }, .kernel = !user, .user = !kernel };
	return NULL;
}

struct error *branch_exclusion_parse(const string_vec *words, struct branch_selection *selection)
{
	bool kernel = false, user = false, call_stack = false;
	uint32_t kinds = BRANCH_ALL;
	const char *kind_word = NULL;

	vec_each (word, words) {
		if (text_equal(*word, "kernel")) {
			kernel = true;
		} else if (text_equal(*word, "user")) {
			user = true;
		} else if (text_equal(*word, "call_stack")) {
			call_stack = true;
		} else if (find_kind(*word) != BRANCH_UNKNOWN) {
			kind_word = *word;
			kinds &= ~BRANCH_BIT(find_kind(*word));
		} else {
			return suggest_word(error_usage("'%s' names no branches to leave out", *word), *word,
					    branch_exclusion_vocabulary);
		}
	}
	if (call_stack)
		return select_call_stack(kernel, user, kind_word, selection);
	if ((kernel && user) || !kinds)
		return error_fix(error_usage("leaving out %s leaves nothing to capture",
					     kinds ? "both 'kernel' and 'user'" : "every kind"),
				 "the words name what is not captured; drop one");
	*selection = (struct branch_selection){ { kinds, false }, .kernel = !kernel, .user = !user };
	return NULL;
}

void branch_exclusion_words(const struct branch_selection *selection, string_vec *words)
{
	bool call_stack = selection->filter.call_stack;

	if (call_stack)
		vec_push(words, "call_stack");
	if (selection->kernel != selection->user)
		vec_push(words, selection->kernel == call_stack ? "kernel" : "user");
	for (enum branch_kind kind = 0; kind < BRANCH_UNKNOWN && !call_stack; kind++)
		if (!(selection->filter.kinds & BRANCH_BIT(kind)))
			vec_push(words, branch_kind_name(kind));
}

struct error *branch_filter_narrow(struct branch_filter *filter, struct branch_filter left)
{
	const struct branch_filter *beside = filter->call_stack ? &left : filter;

	if (filter->call_stack != left.call_stack && beside->kinds != BRANCH_ALL)
		return error_fix(error_usage("call_stack cannot be combined with a choice of kinds"),
				 "drop --branch-filter or --branch-exclude");
	if (!(filter->kinds & left.kinds))
		return error_fix(error_usage("--branch-exclude drops every kind that --branch-filter keeps"),
				 "drop one of them");
	filter->kinds &= left.kinds;
	filter->call_stack |= left.call_stack;
	return NULL;
}

void branch_kinds_put(struct buffer *out, uint32_t kinds)
{
	for (enum branch_kind kind = 0; kind < BRANCH_UNKNOWN; kind++)
		if (kinds & BRANCH_BIT(kind))
			put_format(out, "%s%s", kinds & (BRANCH_BIT(kind) - 1) ? ", " : "", branch_kind_name(kind));
}

void branch_selection_put(struct buffer *out, const struct branch_selection *selection)
{
	if (selection->user && selection->kernel)
		put_text(out, "kernel and ");
	put_text(out, selection->user ? "user" : "kernel");
	if (selection->filter.call_stack) {
		put_text(out, " call stacks");
	} else if (selection->filter.kinds == BRANCH_ALL) {
		put_text(out, " branches of every kind");
	} else {
		put_text(out, " branches: ");
		branch_kinds_put(out, selection->filter.kinds);
	}
}
