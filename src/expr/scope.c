#include "expr/scope.h"

#include <bpf/btf.h>
#include <ctype.h>

#include "abi/record.h"
#include "type/errno.h"

static const struct builtin {
	const char *name;
	enum expr_op op;
	uint32_t offset, size;
	bool is_signed;
	unsigned int needs;
} builtins[] = {
	{ "pid", EXPR_RECORD, offsetof(struct call_record, pid), 4, true, 0 },
	{ "tid", EXPR_RECORD, offsetof(struct call_record, tid), 4, true, 0 },
	{ "duration", EXPR_RECORD, offsetof(struct call_record, duration_ns), 8, false, NEEDS_DURATION },
	{ "uid", EXPR_UID, 0, 4, false, 0 },
	{ "cpu", EXPR_CPU, 0, 4, true, 0 },
	{ "comm", EXPR_COMM, 0, COMM_SIZE, false, 0 },
};

static const struct expr_variable *find_variable(const struct expr_scope *scope, const char *name)
{
	for (size_t i = 0; i < scope->variable_count; i++)
		if (text_equal(scope->variables[i].name, name))
			return &scope->variables[i];
	return NULL;
}

static const struct builtin *find_builtin(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(builtins); i++)
		if (text_equal(builtins[i].name, name + (*name == '$')))
			return &builtins[i];
	return NULL;
}

bool scope_has_variable(const struct compiler *compiler, const char *name)
{
	return find_variable(compiler->scope, name) || find_builtin(name);
}

const struct type *scope_type(const struct compiler *compiler, const char *name)
{
	const struct type *found = NULL;

	for (size_t i = 0; i < COUNT_OF(compiler->scope->types) && !(found && found->size); i++)
		if (compiler->scope->types[i])
			found = type_library_find(compiler->scope->types[i], name) ?: found;
	return found;
}

/* The kernel has too many names to measure the distance to each, for every target that is skipped. */
static void offer_listed(struct nearest *nearest, const struct btf *btf, uint32_t offset)
{
	const char *name = btf__name_by_offset(btf, offset);

	if (name && tolower((unsigned char)*name) == tolower((unsigned char)*nearest->wanted))
		nearest_offer(nearest, name);
}

static void offer_constants(struct nearest *nearest, const struct btf *btf, const struct btf_type *raw)
{
	for (uint32_t i = 0; btf_is_any_enum(raw) && i < btf_vlen(raw); i++)
		offer_listed(nearest, btf, btf_is_enum(raw) ? btf_enum(raw)[i].name_off : btf_enum64(raw)[i].name_off);
}

/* Offers the types of one BTF kind, or enum constants for BTF_KIND_UNKN. */
static void offer_from_btf(const struct expr_scope *scope, unsigned int kind, struct nearest *nearest)
{
	for (size_t i = 0; i < COUNT_OF(scope->types); i++) {
		const struct btf *btf = scope->types[i] ? type_library_btf(scope->types[i]) : NULL;

		if (!btf || (i && scope->types[i] == scope->types[0]))
			continue;
		for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
			const struct btf_type *raw = btf__type_by_id(btf, id);

			if (kind == BTF_KIND_UNKN)
				offer_constants(nearest, btf, raw);
			else if (btf_kind(raw) == kind)
				offer_listed(nearest, btf, raw->name_off);
		}
	}
}

void scope_offer_types(const struct compiler *compiler, const char *keyword, struct nearest *nearest)
{
	unsigned int kind = keyword ? BTF_KIND_STRUCT : BTF_KIND_TYPEDEF;

	if (text_equal(keyword, "union"))
		kind = BTF_KIND_UNION;
	else if (text_equal(keyword, "enum"))
		kind = BTF_KIND_ENUM;
	offer_from_btf(compiler->scope, kind, nearest);
}

static void refuse_constant(struct compiler *compiler, const struct token *name, struct nearest *nearest)
{
	for (int code = 1; code <= MAX_ERRNO; code++)
		if (errno_name(code))
			nearest_offer(nearest, errno_name(code));
	offer_from_btf(compiler->scope, BTF_KIND_UNKN, nearest);
	compiler_fail(compiler, name->at,
		      "unknown name '%s' (if it is a macro, which BTF cannot know, write its value)%s", name->spelling,
		      compiler_suggestion(compiler, nearest));
}

static void refuse_name(struct compiler *compiler, const struct token *name)
{
	const struct expr_scope *scope = compiler->scope;
	struct nearest nearest = { .wanted = name->spelling };

	for (size_t i = 0; i < scope->variable_count; i++)
		if (scope->variables[i].name)
			nearest_offer(&nearest, scope->variables[i].name);
	for (size_t i = 0; i < COUNT_OF(builtins); i++)
		nearest_offer(&nearest, builtins[i].name);
	if (text_equal(name->spelling, "retval"))
		compiler_fail(compiler, name->at, "there is no 'retval': this target returns nothing");
	else if (name->at == compiler->likely_string)
		compiler_fail(compiler, name->at, "unknown name '%s'; a string needs double quotes", name->spelling);
	else if (isupper((unsigned char)name->spelling[strspn(name->spelling, "_")]))
		refuse_constant(compiler, name, &nearest);
	else
		compiler_fail(compiler, name->at, "unknown name '%s'%s", name->spelling,
			      compiler_suggestion(compiler, &nearest));
}

static struct operand in_record(struct compiler *compiler, const char *at, const struct expr_variable *variable)
{
	struct expr address = { .op = EXPR_RECORD, .type = ULONG_TYPE, .value = variable->offset };

	compiler->needs |= variable->needs;
	return operand_at(at, node_new(compiler->arena, address), variable->type);
}

static struct operand builtin_value(struct compiler *compiler, const char *at, const struct builtin *builtin)
{
	struct arena *arena = compiler->arena;
	const struct type *type;

	if (builtin->op == EXPR_COMM)
		return operand_at(at, node_new(arena, (struct expr){ .op = EXPR_COMM, .type = ULONG_TYPE }),
				  type_array_of(arena, &type_char, builtin->size));
	type = type_integer(builtin->size, builtin->is_signed);
	if (builtin->op == EXPR_RECORD)
		return in_record(compiler, at,
				 &(struct expr_variable){ builtin->name, type, builtin->offset, builtin->needs });
	return operand_of(at, node_new(arena, (struct expr){ .op = builtin->op, .type = type }));
}

static const struct expr *find_constant(struct compiler *compiler, const char *name)
{
	struct arena *arena = compiler->arena;
	int64_t value = errno_by_name(name);

	if (value)
		return node_constant(arena, INT_TYPE, value);
	if (text_equal(name, "NULL"))
		return node_constant(arena, type_pointer_to(arena, &type_void), 0);
	if (text_equal(name, "true") || text_equal(name, "false"))
		return node_constant(arena, INT_TYPE, text_equal(name, "true"));
	for (size_t i = 0; i < COUNT_OF(compiler->scope->types); i++) {
		const struct type *type = type_library_constant(compiler->scope->types[i], name, &value);

		/* An enum constant is an int wherever it fits one. */
		if (type && is_scalar(type))
			return node_constant(
				arena, value == (int32_t)value && (value >= 0 || type->is_signed) ? INT_TYPE : type,
				value);
	}
	return NULL;
}

struct operand scope_value(struct compiler *compiler, const struct token *name)
{
	const struct expr_variable *variable = find_variable(compiler->scope, name->spelling);
	const struct builtin *builtin = find_builtin(name->spelling);
	const struct expr *constant;

	if (variable)
		return in_record(compiler, name->at, variable);
	if (builtin)
		return builtin_value(compiler, name->at, builtin);
	constant = find_constant(compiler, name->spelling);
	if (constant)
		return operand_of(name->at, constant);
	refuse_name(compiler, name);
	return operand_invalid(compiler);
}
