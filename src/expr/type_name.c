#include "expr/type_name.h"

#include <ctype.h>

#include "expr/lexer.h"
#include "expr/scope.h"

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
