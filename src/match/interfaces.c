/* --xdp and --tc: the programs at an interface's hook, or a pass-through where there is none. */
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/features.h"
#include "host/kernel/types.h"
#include "match/matchers.h"

/* An index means an interface only within one namespace, and a program may sit in several. */
static struct error *limit_to_hook(struct matches *matches, struct match *match, const struct interface *interface,
				   enum packet_hook hook)
{
	static const char *const directions[] = {
		[HOOK_XDP] = "",
		[HOOK_INGRESS] = " && arg0->tc_at_ingress",
		[HOOK_EGRESS] = " && !arg0->tc_at_ingress",
	};
	const char *device = hook == HOOK_XDP ? "arg0->rxq->dev" : "arg0->dev";
	struct stat space;

	if (stat("/proc/self/ns/net", &space))
		return error_os(errno, "cannot identify the network namespace");
	match->implied_filter =
		arena_printf(&matches->arena, "%s%s(%s->ifindex == %d && %s->nd_net.net->ns.inum == %ju%s)",
			     match->implied_filter ?: "", match->implied_filter ? " || " : "", device, interface->index,
			     device, (uintmax_t)space.st_ino, directions[hook]);
	return NULL;
}

/* The hook decides what a program is given, even if it declares a void pointer. */
static struct error *declare_context(struct matches *matches, enum packet_hook hook, struct program_function *function)
{
	struct members declared = type_members(function->prototype);
	const struct type *context =
		kernel_type(matches->host, hook == HOOK_XDP ? "struct xdp_buff" : "struct sk_buff");
	struct member *parameter;

	if (!declared.count)
		return NULL;
	if (!context)
		return error_new("the kernel's BTF does not describe what %s programs are given", hook_name(hook));
	parameter = arena_memdup(&matches->arena, declared.items, sizeof(*parameter));
	parameter->type = type_pointer_to(&matches->arena, context);
	function->prototype =
		type_function(&matches->arena, function->prototype->target, (struct members){ parameter, 1 }, false);
	return NULL;
}

static struct error *add_program(struct matches *matches, const struct program *program,
				 const struct interface *interface, enum packet_hook hook)
{
	struct program_function function = program->functions[0];
	struct match *match = NULL;
	struct error *error;

	if (glob_match_any(&matches->request.words->excluded, function.symbol.name))
		return NULL;
	vec_each (known, &matches->all)
		if ((*known)->program == program && (*known)->btf_id == function.btf_id)
			match = *known;
	if (match && !match->at_interface) {
		/* -p has asked for its runs on every interface. */
		match->at_interface = match->is_everywhere = true;
	} else if (!match) {
		error = function.prototype ? declare_context(matches, hook, &function) : NULL;
		if (error)
			return error;
		match = match_add_program_function(matches, &function, true);
		match->at_interface = true;
		match->is_pathless = is_pass_through(program->name);
		if (!function.prototype || !type_members(function.prototype).count)
			match_refuse(matches, match, "it declares no parameter, so its packet is out of reach");
	}
	return match->is_everywhere ? NULL : limit_to_hook(matches, match, interface, hook);
}

static struct error *add_pass_through(struct matches *matches, const struct interface *interface, enum packet_hook hook)
{
	struct pass_through pass = { .interface = *interface, .hook = hook };
	const struct program *program;
	struct error *error = explain_denial(matches->host, pass_through_load(&pass));

	if (error)
		return error;
	vec_push(&matches->pass_throughs, pass);
	return program_by_id(matches->host, pass.id, &program) ?: add_program(matches, program, interface, hook);
}

static struct error *match_hook(struct matches *matches, const struct interface *interface, enum packet_hook hook,
				struct table *seen)
{
	uint64_t key = (uint64_t)interface->index << 2 | hook;
	cleanup_vec u64_vec ids = { 0 };
	struct error *error;
	bool is_taken = false;

	if (table_get(seen, key))
		return NULL;
	table_put(seen, key, matches);
	error = explain_denial(matches->host, interface_programs(interface, hook, &ids));
	vec_each (id, &ids) {
		const struct program *program;

		error = error ?: program_by_id(matches->host, *id, &program);
		if (error)
			break;
		/* Another run's pass-through may go at any time, but XDP has no room for a second one. */
		if (is_pass_through(program->name) && hook != HOOK_XDP)
			continue;
		if (is_pass_through(program->name))
			log_notice(matches->host->log,
				   "another lbrtrace holds the XDP hook of %s; its packets show only until that ends",
				   interface->name);
		is_taken = true;
		error = add_program(matches, program, interface, hook);
	}
	return error || is_taken ? error : add_pass_through(matches, interface, hook);
}

static struct error *match_hooks(struct matches *matches, const char *pattern, enum packet_hook first,
				 enum packet_hook last, struct table *seen)
{
	cleanup_vec interface_vec interfaces = { 0 };
	struct error *error = interfaces_select(pattern, &interfaces);

	vec_each (interface, &interfaces)
		for (enum packet_hook hook = first; !error && hook <= last; hook++)
			error = match_hook(matches, interface, hook, seen);
	return error;
}

struct error *match_xdp(struct matches *matches, const char *word, struct table *seen)
{
	return match_hooks(matches, word, HOOK_XDP, HOOK_XDP, seen);
}

struct error *match_tc(struct matches *matches, const char *word, struct table *seen)
{
	const char *direction = word + strcspn(word, ":");
	const char *pattern = arena_strndup(&matches->arena, word, direction - word);
	bool ingress = text_equal(direction, ":ingress"), egress = text_equal(direction, ":egress");

	if (*direction && !ingress && !egress)
		return error_fix(error_usage("--tc: '%s' is not a direction", direction + 1),
				 "use %s:ingress, %s:egress, or %s for both", pattern, pattern, pattern);
	return match_hooks(matches, pattern, egress ? HOOK_EGRESS : HOOK_INGRESS, ingress ? HOOK_INGRESS : HOOK_EGRESS,
			   seen);
}
