/* Any bytes as a program, a debug file or a module: an error, or symbols, lines, types and frames that can be used. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "host/user/objects.h"
#include "match/arguments.h"
#include "sym/debug_file.h"
#include "sym/demangle.h"
#include "type/codec.h"
#include "type/print.h"

#define FUNCTIONS_MAX 32
#define ADDRESSES_MAX 96

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void use_type(const struct type *type)
{
	cleanup_buffer struct buffer out = { 0 };

	type_encode(&out, type);
	if (type->kind == TYPE_POINTER)
		type_encode(&out, type->target);
}

static void use_prototype(const struct type *prototype)
{
	struct members parameters = prototype ? type_members(prototype) : (struct members){ 0 };
	cleanup_free struct argument_location *locations = xcalloc(parameters.count, sizeof(*locations));
	cleanup_buffer struct buffer out = { 0 };

	if (!prototype)
		return;
	arch.locate_arguments(prototype, locations);
	type_put_declaration(&out, prototype, "function");
	use_type(prototype->target);
	for (size_t i = 0; i < parameters.count; i++)
		use_type(parameters.items[i].type);
}

static void use_line(const struct source_line *line)
{
	cleanup_buffer struct buffer out = { 0 };

	assert(line->file && line->line);
	put_string(&out, line->file);
	put_string(&out, line->function);
	for (size_t i = 0; i < line->inlined_count; i++) {
		put_string(&out, line->inlined[i].file);
		put_string(&out, line->inlined[i].function);
	}
}

static void use_function(struct host *host, const struct symbol *function)
{
	const uint8_t *code = user_code(host, function->start, function->size);
	const struct compiled_function compiled = { user_signature(host, function), code, .size = function->size };
	cleanup(arena_free) struct arena arena = { 0 };
	struct source_line line;
	struct frame_rule rule;

	assert(*function->name && function->size);
	if (code)
		free(xmemdup(code, function->size));
	use_prototype(compiled.signature.prototype);
	if (compiled.signature.prototype)
		arguments_as_compiled(&compiled, &arena);
	free(demangled(function->name, true));
	for (uint64_t at = 0; at < MIN(function->size, ADDRESSES_MAX); at += 3) {
		if (user_line_at(host, function->start + at, &line))
			use_line(&line);
		user_frame_rule(host, function->start + at, &rule);
	}
}

static void read_as_program(const char *path)
{
	cleanup(host_close) struct host host = { .root = "" };
	const struct user_object *object;
	struct error *error = user_object_open(&host, path, 0, &object);
	struct symbol_list functions;

	if (error) {
		error_free(error);
		return;
	}
	functions = user_functions(&host, object);
	for (size_t i = 0; i < MIN(functions.count, FUNCTIONS_MAX); i++)
		use_function(&host, &functions.items[i]);
}

static void note_start(void *starts, const char *name, uint64_t address)
{
	if (strlen(name))
		vec_push((u64_vec *)starts, address);
}

static void read_as_debug_file(const char *path)
{
	cleanup_vec u64_vec starts = { 0 };
	struct debug_file *file = NULL;
	struct source_line line;

	error_free(debug_file_open(path, NULL, &file));
	if (!file)
		return;
	vec_each (section, debug_file_code(file)) {
		use_prototype(debug_file_signature(file, section->address).prototype);
		for (uint64_t at = 0; at < MIN(section->size, ADDRESSES_MAX); at += 3)
			if (debug_file_line_at(file, section->address + at, &line))
				use_line(&line);
	}
	debug_file_each_function(file, note_start, &starts);
	for (size_t i = 0; i < MIN(starts.count, FUNCTIONS_MAX); i++)
		for (uint64_t at = 0; at < ADDRESSES_MAX; at += 7)
			if (debug_file_line_at(file, starts.items[i] + at, &line))
				use_line(&line);
	debug_file_inlines(file, "weigh", NS_PER_SECOND);
	debug_file_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	cleanup_close int fd = memfd_create("elf", MFD_CLOEXEC);
	cleanup_free char *path = xasprintf("/proc/self/fd/%d", fd);

	if (write_all(fd, bytes, size))
		abort();
	read_as_program(path);
	read_as_debug_file(path);
	return 0;
}
