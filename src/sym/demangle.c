#include "sym/demangle.h"

#include <setjmp.h>
#include <stddef.h>

/* Its header would bring in the rest of libiberty, whose allocators have the names of ours. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

#include "base/memory.h"
#include "base/text.h"

/* A short symbol can stand for an endless name. */
#define NAME_MAX_BYTES 4096

struct spelling {
	char text[NAME_MAX_BYTES];
	size_t size;
	jmp_buf overflow;
};

static void take_text(const char *text, size_t size, void *context)
{
	struct spelling *spelling = context;

	if (size >= sizeof(spelling->text) - spelling->size)
		longjmp(spelling->overflow, 1);
	*(char *)mempcpy(spelling->text + spelling->size, text, size) = '\0';
	spelling->size += size;
}

static bool spell(const char *symbol, int options, struct spelling *spelling)
{
	if (setjmp(spelling->overflow))
		return false;
	/* Rust's older symbols are valid C++ too, with a hash as their last name. */
	if (rust_demangle_callback(symbol, options, take_text, spelling))
		return spelling->size;
	spelling->size = 0;
	return cplus_demangle_v3_callback(symbol, options, take_text, spelling) && spelling->size;
}

static void drop_abi_tags(char *name)
{
	for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

/* Rust's older symbols have dots inside, but only in pairs or within a name that gives its length. */
static size_t length_without_suffix(const char *symbol)
{
	const char *hash = strstr(symbol, "17h");
	const char *from = hash && strspn(hash + 3, "0123456789abcdef") == 16 ? hash : symbol;

	return from - symbol + strcspn(from, ".@");
}

char *demangled(const char *symbol, bool with_parameters)
{
	cleanup_free char *bare = name_is_mangled(symbol) ? xstrndup(symbol, length_without_suffix(symbol)) : NULL;
	struct spelling spelling;

	spelling.size = 0;
	if (!bare || !spell(bare, DMGL_ANSI | (with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0), &spelling))
		return NULL;
	drop_abi_tags(spelling.text);
	return xasprintf("%s%s", spelling.text, symbol + strlen(bare));
}

static void drop_template_arguments(char *name)
{
	char *kept = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		/* Rust writes f::<T>, and <T as Trait>::f has no name before the bracket. */
		if (!depth && starts_with(at, "::<"))
			at += 2;
		if (*at == '<' && at > name)
			depth++;
		if (!depth)
			*kept++ = *at;
		depth -= depth && *at == '>';
	}
	*kept = '\0';
}

char *source_name(const char *symbol)
{
	cleanup_free char *bare = xstrndup(symbol, length_without_suffix(symbol));
	char *name = demangled(bare, false);

	if (name && !strstr(name, "operator"))
		drop_template_arguments(name);
	return name ?: take(bare);
}

bool demangled_matches(const char *pattern, const char *symbol)
{
	cleanup_free char *bare = name_is_mangled(symbol) ? xstrndup(symbol, length_without_suffix(symbol)) : NULL;
	cleanup_free char *name = bare ? demangled(bare, strchr(pattern, '(')) : NULL;

	if (!name)
		return false;
	if (text_equal(pattern, name) || glob_match(pattern, name))
		return true;
	if (strstr(name, "operator"))
		return false;
	drop_template_arguments(name);
	return glob_match(pattern, name);
}

size_t mangled_parameter_count(const char *symbol)
{
	cleanup_free char *name = demangled(symbol, true);
	const char *end = name ? strrchr(name, ')') : NULL, *at = end;
	size_t commas = 0;

	for (int depth = 1; at && at > name && depth;) {
		at--;
		depth += (*at == ')' || *at == '>') - (*at == '(' || *at == '<');
		commas += depth == 1 && *at == ',';
	}
	return end && end - at > 1 ? commas + !(end - at > 3 && starts_with(end - strlen("..."), "...")) : 0;
}
