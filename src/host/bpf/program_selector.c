#include "host/bpf/program_selector.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/magic.h>
#include <strings.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "host/bpf/program_cache.h"
#include "host/features.h"
#include "host/user/processes.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_."

static const struct {
	const char *prefix;
	enum selector_kind kind;
} prefixes[] = {
	{ "i:", SELECT_ID },	      { "id:", SELECT_ID },	{ "p:", SELECT_PINNED },
	{ "pinned:", SELECT_PINNED }, { "t:", SELECT_TAG },	{ "tag:", SELECT_TAG },
	{ "n:", SELECT_NAME },	      { "name:", SELECT_NAME }, { "pid:", SELECT_PID },
};

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static bool is_name_or_glob(const char *text)
{
	return has_wildcard(text) ? !strchr(text, ':') : consists_of(text, NAME_CHARACTERS);
}

/* Returns what follows the kind. Without one, the text itself tells. */
static const char *parse_kind(const char *text, enum selector_kind *kind)
{
	size_t digits = strspn(text, DIGITS);

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (starts_with(text, prefixes[i].prefix)) {
			*kind = prefixes[i].kind;
			return text + strlen(prefixes[i].prefix);
		}
	}
	if (digits && digits == strcspn(text, ":"))
		*kind = SELECT_ID;
	else
		*kind = *text == '/' ? SELECT_PINNED : SELECT_NAME;
	return text;
}

/* The colon before FUNC, or NULL. A path may have colons of its own. */
static const char *find_separator(enum selector_kind kind, const char *text)
{
	const char *colon;

	if (kind != SELECT_PINNED)
		return strchr(text, ':');
	colon = strrchr(text, ':');
	return colon && !strchr(colon, '/') && access(text, F_OK) ? colon : NULL;
}

static bool parse_number(const char *text, uint32_t *number)
{
	unsigned long long value = consists_of(text, DIGITS) ? strtoull(text, NULL, 10) : 0;

	*number = value;
	return value && value <= INT32_MAX;
}

/* Fills in the number. Returns what is wrong with the value, or NULL. */
static const char *check_value(struct program_selector *selector)
{
	const char *value = selector->value;

	switch (selector->kind) {
	case SELECT_ID:
		return parse_number(value, &selector->number) ? NULL : "an id is a number from 1 to 2147483647";
	case SELECT_PID:
		return parse_number(value, &selector->number) ? NULL : "a pid is a number from 1 to 2147483647";
	case SELECT_PINNED:
		return *value ? NULL : "the path is missing";
	case SELECT_TAG:
		if (strlen(value) == 2 * (size_t)BPF_TAG_SIZE && consists_of(value, DIGITS "abcdefABCDEF"))
			return NULL;
		return "a tag is 16 hexadecimal digits";
	case SELECT_NAME:
		if (!*value)
			return "the name is missing";
		return is_name_or_glob(value) ? NULL : "a name has only letters, digits, '_', '.' and wildcards";
	}
	return NULL;
}

static const char *check_function(const char *function)
{
	if (!function || (is_name_or_glob(function) && !strspn(function, DIGITS)))
		return NULL;
	return *function ? "the kind is unknown, or what follows the program is not a function name"
			 : "the function name is missing";
}

struct error *program_selector_parse(const char *text, struct arena *arena, struct program_selector *selector)
{
	enum selector_kind kind;
	const char *value = parse_kind(text, &kind), *separator = find_separator(kind, value), *fault;

	*selector = (struct program_selector){
		.kind = kind,
		.value = arena_strndup(arena, value, separator ? (size_t)(separator - value) : strlen(value)),
		.function = separator ? arena_strdup(arena, separator + 1) : NULL,
	};
	fault = check_value(selector);
	if (!fault)
		fault = check_function(selector->function);
	if (!fault)
		return NULL;
	return error_fix(error_usage("bad program selector '%s': %s", text, fault),
			 "use ID, id:ID, name:NAME, tag:TAG, pinned:PATH, pid:PID or '*', each with an optional :FUNC");
}

/* The fdinfo of both programs and links has this line. 0 for any other descriptor, or one closed meanwhile. */
static uint32_t fdinfo_program_id(const char *path)
{
	static const char key[] = "\nprog_id:";
	cleanup_buffer struct buffer text = { 0 };
	const char *line;

	error_free(file_read(path, &text));
	line = strstr(buffer_text(&text), key);
	return line ? strtoul(line + strlen(key), NULL, 10) : 0;
}

struct error *programs_held_by(struct host *host, uint32_t pid, u64_vec *ids)
{
	cleanup_free char *path_in_proc = process_file(host, (pid_t)pid, "fdinfo");
	cleanup_free char *folder = path_in_proc ? host_path(host, "%s", path_in_proc) : NULL;
	cleanup_vec u64_vec found = { 0 };
	DIR *listing = folder ? opendir(folder) : NULL;

	if (!folder || (!listing && errno == ENOENT))
		return error_new("no process has pid %" PRIu32, pid);
	if (!listing)
		return explain_denial(host, error_os(errno, "cannot read %s", folder));
	for (const struct dirent *file; (file = readdir(listing));) {
		cleanup_free char *path = xasprintf("%s/%s", folder, file->d_name);
		uint32_t id = file->d_name[0] == '.' ? 0 : fdinfo_program_id(path);

		if (id)
			vec_push(&found, id);
	}
	closedir(listing);
	vec_sort(&found, compare_u64);
	vec_each (id, &found)
		if (id == found.items || *id != id[-1])
			vec_push(ids, *id);
	return NULL;
}

static struct error *program_pinned_at(struct host *host, const char *path, uint32_t *id)
{
	static const char fix[] = "'bpftool prog show --bpffs' lists the pinned programs";
	cleanup_free char *fdinfo = NULL;
	cleanup_close int fd = -1;
	struct statfs mount;

	if (statfs(path, &mount))
		return error_fix(error_os(errno, "cannot open the pin %s", path), fix);
	/* The kernel would refuse an ordinary file with a misleading EACCES. */
	if (mount.f_type != BPF_FS_MAGIC)
		return error_fix(error_new("%s is not in a BPF file system", path), fix);
	fd = bpf_obj_get(path);
	if (fd == -EACCES && !access(path, R_OK | W_OK))
		return error_fix(error_new("%s is not a pinned BPF program or link", path), fix);
	if (fd < 0)
		return explain_denial(host, error_os(-fd, "cannot open the pin %s", path));
	fdinfo = xasprintf("/proc/self/fdinfo/%d", fd);
	*id = fdinfo_program_id(fdinfo);
	return *id ? NULL : error_fix(error_new("what is pinned at %s holds no BPF program", path), fix);
}

/* Finds the programs and functions that a selector names, and says what is near when there are none. */

#define FUNCTIONS_SHOWN_MAX 8

static const char how_to_list[] = "'lbrtrace list -p \"*\"' shows the loaded programs";

/* A program that was unloaded meanwhile is no error. */
static struct error *add_by_id(struct host *host, uint32_t id, program_vec *programs)
{
	struct program_entry *entry;
	struct error *error = program_entry_by_id(host, id, &entry);

	if (!error)
		vec_push(programs, program_describe(host, entry));
	else if (error->code == ENOENT)
		error_free(take(error));
	return error;
}

static struct error *add_by_pin(struct host *host, const char *path, program_vec *programs)
{
	uint32_t id = 0;
	struct error *error = program_pinned_at(host, path, &id);

	return error ? error : add_by_id(host, id, programs);
}

static struct error *add_by_pid(struct host *host, uint32_t pid, program_vec *programs)
{
	cleanup_vec u64_vec ids = { 0 };
	struct error *error = programs_held_by(host, pid, &ids);

	for (size_t i = 0; !error && i < ids.count; i++)
		error = add_by_id(host, ids.items[i], programs);
	return error;
}

/* Reads a program's BTF only if the kernel's short name leaves the answer open. */
static bool name_matches(struct host *host, struct program_entry *entry, const char *pattern)
{
	const size_t literal = strcspn(pattern, "*?[\\"), kept = BPF_OBJ_NAME_LEN - 1;
	const struct program *program = &entry->program;

	if (has_wildcard(pattern) && program_is_own(program))
		return false;
	if (entry->is_unnamed || (entry->name_may_be_cut && !strncmp(pattern, program->name, MIN(literal, kept))))
		program_describe(host, entry);
	if (glob_match(pattern, program->name))
		return true;
	/* Other tools show the short name, and without BTF it is all there is to compare a long one with. */
	return literal >= kept && !strncmp(pattern, program->name, kept) && (!pattern[kept] || entry->name_may_be_cut);
}

static struct error *add_by_search(struct host *host, const struct program_selector *selector, program_vec *programs)
{
	cleanup_vec program_entry_vec entries = { 0 };
	struct error *error = program_entries(host, &entries);

	if (error)
		return error;
	vec_each (entry, &entries)
		if (selector->kind == SELECT_TAG ? !strcasecmp((*entry)->program.tag, selector->value)
						 : name_matches(host, *entry, selector->value))
			vec_push(programs, program_describe(host, *entry));
	return NULL;
}

static struct error *find_programs(struct host *host, const struct program_selector *selector, program_vec *programs)
{
	switch (selector->kind) {
	case SELECT_ID:
		return add_by_id(host, selector->number, programs);
	case SELECT_PINNED:
		return add_by_pin(host, selector->value, programs);
	case SELECT_PID:
		return add_by_pid(host, selector->number, programs);
	case SELECT_TAG:
	case SELECT_NAME:
		break;
	}
	return add_by_search(host, selector, programs);
}

static void add_functions(const program_vec *programs, const char *pattern, program_function_vec *functions)
{
	vec_each (program, programs)
		for (size_t i = 0; i < (pattern ? (*program)->function_count : 1); i++)
			if (!pattern || glob_match(pattern, (*program)->functions[i].symbol.name))
				vec_push(functions, &(*program)->functions[i]);
}

static struct error *no_such_name(struct host *host, const char *name)
{
	cleanup_vec program_function_vec functions = { 0 };
	cleanup_vec program_vec programs = { 0 };
	struct error *error = programs_list(host, &programs);
	struct nearest nearest = { .wanted = name };

	if (error)
		return error;
	if (text_equal(name, "*"))
		return error_new("no BPF program is loaded");
	error = error_new("no loaded BPF program %s '%s'", has_wildcard(name) ? "matches" : "is named", name);
	add_functions(&programs, name, &functions);
	if (functions.count)
		return error_fix(error, "that is a function, so did you mean %s:%s?", functions.items[0]->program->name,
				 name);
	vec_each (program, &programs)
		nearest_offer(&nearest, (*program)->name);
	return error_suggest(error, &nearest, how_to_list);
}

static struct error *no_such_program(struct host *host, const struct program_selector *selector)
{
	switch (selector->kind) {
	case SELECT_ID:
		return error_fix(error_new("no loaded BPF program has id %" PRIu32, selector->number), how_to_list);
	case SELECT_TAG:
		return error_fix(error_new("no loaded BPF program has tag %s", selector->value), how_to_list);
	case SELECT_PINNED:
		return error_new("the program that was pinned at %s has been unloaded", selector->value);
	case SELECT_PID:
		return error_fix(error_new("process %" PRIu32 " holds no BPF program or link", selector->number),
				 "a loader may close them once they are attached; %s", how_to_list);
	case SELECT_NAME:
		break;
	}
	return no_such_name(host, selector->value);
}

static struct error *no_such_function(const program_vec *programs, const char *pattern)
{
	const struct program *first = programs->items[0];
	cleanup_vec program_function_vec functions = { 0 };
	cleanup_buffer struct buffer names = { 0 };
	struct nearest nearest = { .wanted = pattern };
	struct error *error;

	if (programs->count > 1)
		error = error_new("none of the %zu BPF programs has a function '%s'", programs->count, pattern);
	else
		error = error_new("BPF program %s has no function '%s'", first->name, pattern);
	if (programs->count == 1 && !first->functions[0].btf_id)
		return error_fix(error, "it has no BTF to name its functions: build it with -g");
	add_functions(programs, "*", &functions);
	vec_each (function, &functions)
		nearest_offer(&nearest, (*function)->symbol.name);
	if (nearest.count || programs->count > 1)
		return error_suggest(error, &nearest, "it may have been inlined");
	for (size_t i = 0; i < MIN(functions.count, FUNCTIONS_SHOWN_MAX); i++)
		put_format(&names, "%s%s", i ? ", " : "", functions.items[i]->symbol.name);
	if (functions.count > FUNCTIONS_SHOWN_MAX)
		put_format(&names, " and %zu more", functions.count - FUNCTIONS_SHOWN_MAX);
	return error_fix(error, "it may have been inlined; choose from %s", buffer_text(&names));
}

struct error *programs_select(struct host *host, const char *selector, program_function_vec *functions)
{
	cleanup(arena_free) struct arena arena = { 0 };
	cleanup_vec program_vec programs = { 0 };
	const size_t count_before = functions->count;
	struct program_selector parsed;
	struct error *error = program_selector_parse(selector, &arena, &parsed);

	if (!error)
		error = find_programs(host, &parsed, &programs);
	if (error)
		return error;
	if (!programs.count)
		return no_such_program(host, &parsed);
	add_functions(&programs, parsed.function, functions);
	return functions->count > count_before ? NULL : no_such_function(&programs, parsed.function);
}
