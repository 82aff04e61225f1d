#include "host/user/imports.h"

#include "arch/arch.h"
#include "base/text.h"
#include "sym/elf_dynamic.h"

#define ORIGIN "$ORIGIN"
#define LIBRARIES_MAX 64

static const struct symbol *own_function(struct host *host, const struct user_object *object, const char *name,
					 unsigned int unwanted)
{
	struct symbol_list functions = user_functions(host, object);

	for (const struct symbol *symbol = functions.items; symbol < functions.items + functions.count; symbol++)
		if (text_equal(symbol->name, name) && !(user_function_traits(host, symbol) & unwanted))
			return symbol;
	return NULL;
}

static const struct user_object *try_library(struct host *host, const struct user_object *user, const char *name)
{
	const struct user_object *library = NULL;

	error_free(user_object_open(host, name, user->viewpoint, &library));
	return library;
}

static const struct user_object *open_library(struct host *host, const struct user_object *user, const char *name)
{
	cleanup_free char *origin = xstrndup(user->path, basename(user->path) - user->path);
	const struct user_object *library = NULL;
	cleanup_vec string_vec lists = { 0 };

	elf_dynamic_texts(user_object_image(host, user), DT_RPATH, &lists);
	vec_push(&lists, user->viewpoint ? "" : getenv("LD_LIBRARY_PATH") ?: "");
	elf_dynamic_texts(user_object_image(host, user), DT_RUNPATH, &lists);
	vec_each (list, &lists) {
		cleanup_free char *copy = xstrdup(*list);

		for (char *rest = copy, *folder; !library && (folder = strsep(&rest, ":"));) {
			bool is_relative = starts_with(folder, ORIGIN);
			cleanup_free char *path = xasprintf("%s%s/%s", is_relative ? origin : "",
							    folder + (is_relative ? strlen(ORIGIN) : 0), name);

			library = *folder ? try_library(host, user, path) : NULL;
		}
	}
	return library ?: try_library(host, user, name);
}

const struct symbol *user_import(struct host *host, const struct user_object *object, const char *name)
{
	const struct symbol *function = own_function(host, object, name, TRAIT_IFUNC | TRAIT_OLD_VERSION);
	cleanup_vec string_vec needed = { 0 };

	elf_dynamic_texts(user_object_image(host, object), DT_NEEDED, &needed);
	for (size_t i = 0; !function && i < MIN(needed.count, LIBRARIES_MAX); i++) {
		const struct user_object *library = open_library(host, object, needed.items[i]);

		if (library && elf_exports(user_object_image(host, library), name))
			return own_function(host, library, name, TRAIT_IFUNC | TRAIT_OLD_VERSION | TRAIT_LOCAL);
	}
	return function;
}

const struct symbol *user_stub_target(struct host *host, const struct symbol *stub)
{
	cleanup_free char *name = xstrndup(stub->name, strcspn(stub->name, "@"));
	const struct symbol *function =
		ends_with(stub->name, "@plt") ? user_import(host, user_object_at(host, stub->start), name) : NULL;

	return function && !glob_match("libc[.-]*", basename(function->module)) ? function : NULL;
}

bool user_errno_way(struct host *host, const struct user_object *object, struct errno_way *way)
{
	/* One of these is bound at once in every program and library. */
	static const char *const landmarks[] = { "__libc_start_main", "__cxa_finalize" };
	const struct symbol *finder = user_import(host, object, "__errno_location");
	const uint8_t *code = finder ? user_code(host, finder->start, finder->size) : NULL;

	*way = (struct errno_way){ 0 };
	if (!code || !arch.elf.thread_variable(code, finder->size, location_address(finder->start), &way->offset_slot,
					       &way->offset))
		return false;
	if (location_object(finder->start) == object->number)
		return true;
	for (size_t i = 0; i < COUNT_OF(landmarks) && way->offset_slot; i++) {
		const struct symbol *landmark =
			own_function(host, user_object_at(host, finder->start), landmarks[i], TRAIT_LOCAL);

		way->libc_slot = landmark ? elf_data_slot(user_object_image(host, object), landmarks[i]) : 0;
		if (way->libc_slot) {
			way->offset_slot -= location_address(landmark->start);
			return true;
		}
	}
	return false;
}
