#include "cli/complete.h"

#include "base/text.h"

static bool was_given(const struct invocation *invocation, const char *word)
{
	for (char **argument = invocation->arguments; *argument; argument++)
		if (text_equal(*argument, word))
			return true;
	return false;
}

/* The option whose value has begun in the word itself, as in --errors=E or -akvfs. Moves on to that value. */
static const struct option_spec *attached_option(struct completion *completion, const struct syntax *syntax)
{
	const char *word = completion->word, *equals = strchr(word, '=');

	if (starts_with(word, "--")) {
		if (!equals)
			return NULL;
		completion->rest = equals + 1;
		return option_find(syntax, arena_strndup(&completion->arena, word + 2, equals - word - 2), 0).spec;
	}
	for (const char *letter = word + 1; *letter && letter[1]; letter++) {
		const struct option_spec *spec = option_find(syntax, NULL, *letter).spec;

		if (spec && spec->value) {
			completion->rest = letter + 1 + (letter[1] == '=');
			return spec;
		}
	}
	return NULL;
}

static void offer_options(struct completion *completion, const struct syntax *syntax)
{
	for (const struct option_group *group = syntax->groups; group->specs; group++) {
		for (const struct option_spec *spec = group->specs; spec->name; spec++) {
			const char letter[] = { '-', spec->letter, '\0' };

			offer(completion, arena_printf(&completion->arena, "--%s", spec->name), spec->help);
			if (spec->letter && text_equal(completion->word, letter))
				offer(completion, letter, spec->help);
		}
	}
}

void complete_word(const struct invocation *invocation, const struct syntax *syntax, const struct option_spec *pending)
{
	struct completion *completion = invocation->completion;
	bool is_option = *completion->word == '-' && !(pending && option_needs_value(pending));
	const struct option_spec *spec = is_option ? NULL : pending;

	if (invocation->command) {
		completion->kind = COMPLETE_COMMAND;
		return;
	}
	if (is_option)
		spec = attached_option(completion, syntax);
	if (spec && spec->value) {
		if (spec->kind == OPTION_LIST)
			completion_pass(completion, ',');
		complete_value(completion, spec->value, was_given(invocation, "--kfunc-all-kmods"));
	} else if (!is_option && syntax->complete_operand && invocation->operands.count < syntax->max_operands) {
		syntax->complete_operand(completion, &invocation->operands);
	} else if (completion->rest == completion->word) {
		offer_options(completion, syntax);
	}
}
