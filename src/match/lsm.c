/*
 * --lsm: security hooks. The security_* function that asks every module is traced, because it returns the final
 * verdict, and a hook on it cannot change that.
 */
#include "base/text.h"
#include "host/kernel/symbols.h"
#include "host/kernel/types.h"
#include "match/matchers.h"

#define FUNCTION_PREFIX "security_"
#define HOOK_SUFFIX "_security"

struct hook {
	const char *name;
	const struct symbol *function; /* NULL if it has none of its own */
};

typedef vec(struct hook) hook_vec;

static const struct symbol *function_named(const struct table *functions, const char *stem, size_t length)
{
	cleanup_free char *name = xasprintf(FUNCTION_PREFIX "%.*s", (int)length, stem);

	return table_get(functions, hash_string(name));
}

static const struct symbol *function_of(const struct table *functions, const char *hook)
{
	static const char *const renamed[][2] = {
		{ "cred_prepare", "prepare_creds" },	 { "cred_transfer", "transfer_creds" },
		{ "sb_free_mnt_opts", "free_mnt_opts" }, { "settime", "settime64" },
		{ "sk_getsecid", "sk_classify_flow" },	 { "socket_sock_rcv_skb", "sock_rcv_skb" },
		{ "userns_create", "create_user_ns" },	 { "vm_enough_memory", "vm_enough_memory_mm" },
	};
	size_t length = strlen(hook) - (ends_with(hook, HOOK_SUFFIX) ? strlen(HOOK_SUFFIX) : 0);

	for (size_t i = 0; i < COUNT_OF(renamed); i++)
		if (!strcmp(hook, renamed[i][0]))
			return function_named(functions, renamed[i][1], strlen(renamed[i][1]));
	return function_named(functions, hook, strlen(hook)) ?: function_named(functions, hook, length);
}

static struct error *list_hooks(struct host *host, hook_vec *hooks)
{
	cleanup(table_free) struct table by_name = { 0 };
	struct symbol_list functions = { 0 };
	struct type_library *library = NULL;
	struct error *error = kernel_types(host, NULL, &library) ?: kernel_function_names(host, &functions);
	const struct type *all = error ? NULL : type_library_find(library, "union security_list_options");
	struct members members;

	if (!all)
		return error ?: error_new("this kernel has no security hooks: it was built without CONFIG_SECURITY");
	for (const struct symbol *symbol = functions.items; symbol < functions.items + functions.count; symbol++)
		if (!symbol->module && starts_with(symbol->name, FUNCTION_PREFIX))
			table_put(&by_name, hash_string(symbol->name), (void *)symbol);
	members = type_members(all);
	for (const struct member *member = members.items; member < members.items + members.count; member++)
		if (member->type->kind == TYPE_POINTER && member->type->target->kind == TYPE_FUNCTION)
			vec_push(hooks, { member->name, function_of(&by_name, member->name) });
	return NULL;
}

void lsm_hook_names(struct host *host, string_vec *names)
{
	cleanup_vec hook_vec hooks = { 0 };

	error_free(list_hooks(host, &hooks));
	vec_each (hook, &hooks)
		if (hook->function)
			vec_push(names, hook->name);
}

static bool hook_matches(const char *word, const struct hook *hook)
{
	if (!starts_with(word, FUNCTION_PREFIX))
		return glob_match(word, hook->name);
	return glob_match(word + strlen(FUNCTION_PREFIX), hook->name) ||
	       (hook->function && glob_match(word, hook->function->name));
}

static struct error *add_hooks(struct matches *matches, const hook_vec *hooks, struct table *seen)
{
	cleanup_vec symbol_ref_vec functions = { 0 };
	struct error *error;

	vec_each (hook, hooks)
		if (hook->function)
			vec_push(&functions, hook->function);
	error = match_add_kernel_functions(matches, &functions, seen);
	if (error)
		return error;
	vec_each (hook, hooks) {
		if (hook->function)
			((struct match *)table_get(seen, hook->function->start))->probe.name = hook->name;
		else
			match_refuse(matches, match_add(matches, PROBE_KERNEL_FUNCTION, hook->name, 0),
				     "it has no security_* function of its own");
	}
	return NULL;
}

struct error *match_lsm_hooks(struct matches *matches, const char *word, struct table *seen)
{
	cleanup_vec hook_vec hooks = { 0 };
	cleanup_vec hook_vec wanted = { 0 };
	struct nearest nearest = { .wanted = word };
	struct error *error = list_hooks(matches->host, &hooks);
	size_t count = 0;

	vec_each (hook, &hooks) {
		nearest_offer(&nearest, hook->name);
		if (!hook_matches(word, hook))
			continue;
		count++;
		if (!glob_match_any(&matches->request.words->excluded, hook->name))
			vec_push(&wanted, *hook);
	}
	if (error || count)
		return error ?: add_hooks(matches, &wanted, seen);
	return error_suggest(error_new("no security hook matches '%s'", word), &nearest, "see lbrtrace list --lsm '*'");
}
