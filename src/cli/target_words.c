#include "cli/target_words.h"

#include "base/text.h"
#include "cli/options.h"

enum family {
	KERNEL = 1,
	USER = 2,
	TRACEPOINT = 4,
	RAW_TRACEPOINT = 8,
	LSM = 16,
};

static const struct provider {
	enum family family;
	const char *flag, *prefixes;
} providers[] = {
	{ KERNEL, "-k", "kprobe|kretprobe|kfunc|kretfunc|fentry|fexit|k|kr|f|fr" },
	{ USER, "-u", "uprobe|uretprobe|u|ur" },
	{ TRACEPOINT, "-t", "tracepoint|tp|t" },
	{ RAW_TRACEPOINT, "--raw-tracepoint", "rawtracepoint|raw_tracepoint|raw_tp|tp_btf|rt" },
	{ LSM, "--lsm", "lsm" },
};

static const struct provider *provider_named(const char *word, size_t length)
{
	cleanup_free char *prefix = xstrndup(word, length);

	for (size_t i = 0; i < COUNT_OF(providers); i++)
		if (choice_position(providers[i].prefixes, prefix) >= 0)
			return &providers[i];
	return NULL;
}

/* If what follows a prefix is only a function, the prefix is the name of a program. */
static bool has_path(const char *word)
{
	const char *colon = strchr(word, ':');

	return colon && colon[1] != ':';
}

static struct error *drop_prefix(const char **word, unsigned int families)
{
	size_t length = strcspn(*word, families == USER ? ":" : ":/");
	const char *rest = *word + length + !!(*word)[length];
	const struct provider *provider = *rest && *rest != ':' ? provider_named(*word, length) : NULL;

	if (!provider || (families == USER && !has_path(rest)))
		return NULL;
	if (provider->family & families)
		*word = rest;
	/* A module or a group may have a name as short as bpftrace's abbreviations. */
	else if (length > 2)
		return error_fix(error_usage("'%s' is another kind of target", *word), "use %s '%s'", provider->flag,
				 rest);
	return NULL;
}

static struct error *add_words(string_vec *words, const char *list, struct arena *arena, unsigned int families)
{
	size_t first = words->count;
	struct error *error = parse_list(list, arena, words);

	for (size_t i = first; i < words->count && !error; i++)
		error = drop_prefix(&words->items[i], families);
	return error;
}

struct error *apply_kernel_functions(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, KERNEL);
}

struct error *apply_user_functions(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, USER);
}

struct error *apply_syscall_names(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, KERNEL | TRACEPOINT);
}

struct error *apply_tracepoints(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, TRACEPOINT);
}

struct error *apply_raw_tracepoints(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, TRACEPOINT | RAW_TRACEPOINT);
}

struct error *apply_lsm_hooks(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, LSM);
}

struct error *apply_target_names(void *field, const char *list, struct arena *arena)
{
	return add_words(field, list, arena, ~0U);
}
