#include "expr/scope.h"

#include <bpf/btf.h>
#include <ctype.h>

#include "abi/record.h"
#include "expr/compiler.h"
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

/* Whether it is a variable or a name such as pid. These hide typedefs. */
static bool scope_has_variable(const struct compiler *compiler, const char *name)
{
	return find_variable(compiler->scope, name) || find_builtin(name);
}

/* "struct sock", "size_t"; NULL if there is none. */
static const struct type *scope_type(const struct compiler *compiler, const char *name)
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

/* Offers the tags that go with `keyword` (struct, union or enum), or typedefs if it is NULL. */
static void scope_offer_types(const struct compiler *compiler, const char *keyword, struct nearest *nearest)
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

	if (variable && variable->type->kind == TYPE_VOID) {
		compiler_fail(compiler, name->at,
			      "'%s' cannot be read: it was optimized out, or is in a floating-point register",
			      name->spelling);
		return operand_invalid(compiler);
	}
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

enum word {
	WORD_SIGNED,
	WORD_UNSIGNED,
	WORD_CHAR,
	WORD_SHORT,
	WORD_INT,
	WORD_LONG,
	WORD_INT128,
	WORDS
};

static const char *const integer_words[] = { "signed", "unsigned", "char", "short", "int", "long", "__int128", NULL };
static const char *const tag_words[] = { "struct", "union", "enum", NULL };
static const char *const qualifiers[] = {
	"const", "volatile", "restrict", "__user", "__rcu", "__iomem", "__force", NULL
};

static const struct type basic_types[] = {
	{ .kind = TYPE_VOID, .name = "void" },
	{ .kind = TYPE_BOOL, .name = "bool", .size = 1 },
	{ .kind = TYPE_BOOL, .name = "_Bool", .size = 1 },
	{ .kind = TYPE_FLOAT, .name = "float", .size = 4 },
	{ .kind = TYPE_FLOAT, .name = "double", .size = 8 },
};

static const struct type wide_integers[] = {
	{ .kind = TYPE_INT, .name = "unsigned __int128", .size = 16 },
	{ .kind = TYPE_INT, .name = "__int128", .size = 16, .is_signed = true },
};

/* The index of the next token among `words`, or -1. */
static int next_word(const struct compiler *compiler, const char *const *words)
{
	for (int i = 0; words[i]; i++)
		if (token_is(compiler, words[i]))
			return i;
	return -1;
}

const struct type *plain_char(const struct compiler *compiler)
{
	return scope_type(compiler, "char") ?: &type_char;
}

/* u8, __s16, uint32_t, size_t and the like, which work even where BTF lacks them. */
static const struct type *standard_integer(const char *name)
{
	static const char *const patterns[][2] = { { "u%u", "s%u" }, { "__u%u", "__s%u" }, { "uint%u_t", "int%u_t" } };
	char spelling[16];

	if (text_equal(name, "size_t") || text_equal(name, "uintptr_t"))
		return type_integer(8, false);
	if (text_equal(name, "ssize_t") || text_equal(name, "intptr_t"))
		return type_integer(8, true);
	for (uint32_t size = 1; size <= 8; size *= 2) {
		for (size_t i = 0; i < 2 * COUNT_OF(patterns); i++) {
			snprintf(spelling, sizeof(spelling), patterns[i / 2][i % 2], size * 8);
			if (text_equal(name, spelling))
				return type_integer(size, i % 2);
		}
	}
	return NULL;
}

static const struct type *find_named(const struct compiler *compiler, const char *name)
{
	const struct type *integer = standard_integer(name);

	for (size_t i = 0; i < COUNT_OF(basic_types); i++)
		if (text_equal(name, basic_types[i].name))
			return &basic_types[i];
	return integer ? type_alias(compiler->arena, integer, name) : scope_type(compiler, name);
}

/* Nothing but a type fits in "(name *)" or "(name)x", so an error can speak of one. */
static bool looks_like_cast(const char *after)
{
	if (*after == '*')
		return after[strspn(after, "* ")] == ')';
	if (*after != ')')
		return false;
	after += 1 + strspn(after + 1, " ");
	return isalnum((unsigned char)*after) || *after == '_' || *after == '(';
}

bool at_type_name(const struct compiler *compiler)
{
	const char *name = compiler->token.spelling;

	if (compiler->token.kind != TOKEN_NAME || scope_has_variable(compiler, name))
		return false;
	return next_word(compiler, integer_words) >= 0 || next_word(compiler, tag_words) >= 0 ||
	       next_word(compiler, qualifiers) >= 0 || find_named(compiler, name) ||
	       looks_like_cast(token_lookahead(compiler));
}

/* Qualifiers change nothing in an expression that only reads. */
static void skip_qualifiers(struct compiler *compiler)
{
	while (next_word(compiler, qualifiers) >= 0)
		token_take(compiler);
}

static const struct type *parse_integer(struct compiler *compiler)
{
	const char *at = compiler->token.at;
	unsigned int seen[WORDS] = { 0 }, sizes;
	bool is_signed;

	for (int word; (word = next_word(compiler, integer_words)) >= 0; skip_qualifiers(compiler)) {
		seen[word]++;
		token_take(compiler);
	}
	is_signed = !seen[WORD_UNSIGNED];
	sizes = seen[WORD_CHAR] + seen[WORD_SHORT] + seen[WORD_INT128] + (seen[WORD_LONG] + 1) / 2;
	if (sizes > 1 || seen[WORD_SIGNED] + seen[WORD_UNSIGNED] > 1 ||
	    seen[WORD_INT] + seen[WORD_CHAR] + seen[WORD_INT128] > 1)
		compiler_fail(compiler, at, "these words do not make a type");
	if (seen[WORD_INT128])
		return &wide_integers[is_signed];
	if (seen[WORD_CHAR])
		return is_signed && !seen[WORD_SIGNED] ? plain_char(compiler) : type_integer(1, is_signed);
	return type_integer(seen[WORD_SHORT] ? 2 : seen[WORD_LONG] ? 8 : 4, is_signed);
}

static const char *tagged_name(const struct compiler *compiler, const char *keyword, const char *tag)
{
	return keyword ? arena_printf(compiler->arena, "%s %s", keyword, tag) : tag;
}

static void refuse_type(struct compiler *compiler, const char *keyword, const struct token *name)
{
	struct nearest nearest = { .wanted = name->spelling };

	for (size_t i = 0; tag_words[i] && !nearest.count; i++) {
		nearest.names[0] = tagged_name(compiler, tag_words[i], name->spelling);
		nearest.count = scope_type(compiler, nearest.names[0]) != NULL;
	}
	if (!nearest.count) {
		for (size_t i = 0; !keyword && integer_words[i]; i++)
			nearest_offer(&nearest, integer_words[i]);
		scope_offer_types(compiler, keyword, &nearest);
	}
	compiler_fail(compiler, name->at, "unknown type '%s'%s", tagged_name(compiler, keyword, name->spelling),
		      compiler_suggestion(compiler, &nearest));
}

static const struct type *parse_named(struct compiler *compiler)
{
	const char *keyword = next_word(compiler, tag_words) >= 0 ? token_take(compiler).spelling : NULL;
	const struct type *type;
	struct token name;

	if (compiler->token.kind != TOKEN_NAME) {
		token_refuse(compiler, "the name of a type");
		return INT_TYPE;
	}
	name = token_take(compiler);
	type = find_named(compiler, tagged_name(compiler, keyword, name.spelling));
	if (!type)
		refuse_type(compiler, keyword, &name);
	return type ?: INT_TYPE;
}

/* Returns how many stars there were. */
static unsigned int parse_stars(struct compiler *compiler)
{
	unsigned int count = 0;

	for (skip_qualifiers(compiler); token_accept(compiler, "*"); skip_qualifiers(compiler)) {
		compiler_nest(compiler);
		count++;
	}
	return count;
}

static const struct type *add_pointers(struct compiler *compiler, const struct type *type, unsigned int count)
{
	while (count--)
		type = type_pointer_to(compiler->arena, type);
	return type;
}

static const struct type *parse_dimensions(struct compiler *compiler, const struct type *element)
{
	struct token count;

	if (!token_accept(compiler, "["))
		return element;
	compiler_nest(compiler);
	if (compiler->token.kind != TOKEN_NUMBER)
		token_refuse(compiler, "the number of elements");
	count = token_take(compiler);
	token_expect(compiler, "]");
	element = type_complete(parse_dimensions(compiler, element));
	if (!count.value || !element->size || count.value > UINT32_MAX / element->size)
		compiler_fail(compiler, count.at, "this array is empty or too large");
	return type_array_of(compiler->arena, element, count.value);
}

const struct type *parse_type_name(struct compiler *compiler)
{
	unsigned int nesting = compiler->nesting, outer_stars = 0;
	const struct type *type;

	skip_qualifiers(compiler);
	type = next_word(compiler, integer_words) >= 0 ? parse_integer(compiler) : parse_named(compiler);
	type = add_pointers(compiler, type, parse_stars(compiler));
	if (token_accept(compiler, "(")) {
		outer_stars = parse_stars(compiler);
		token_expect(compiler, ")");
	}
	type = add_pointers(compiler, parse_dimensions(compiler, type), outer_stars);
	compiler->nesting = nesting;
	return type;
}
