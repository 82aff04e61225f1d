/*
 * User programs and libraries. Their code is known by user_location(), which is the same in every process.
 * What is returned lives as long as the host.
 */
#pragma once

#include <sys/types.h>

#include "host/kernel/symbols.h"
#include "sym/build.h"
#include "sym/elf_symbols.h"
#include "sym/frame_rule.h"
#include "sym/locals.h"
#include "sym/signature.h"

struct user_object {
	uint32_t number;
	const char *path;	 /* to show: as its processes see it, without symbolic links */
	const char *access_path; /* by which this process can open it */
	struct build build;
	pid_t viewpoint; /* that it was first opened from */
};

/*
 * Opens a program or library of this architecture. `name` is a path, a command on PATH or a library: libc, libssl,
 * libc.so.6. Unless `pid` is 0, what that process has mapped and what it sees as / come first. One file is always one
 * object.
 */
must_check struct error *user_object_open(struct host *host, const char *name, pid_t pid,
					  const struct user_object **object);
/* NULL if the location is in none. */
const struct user_object *user_object_at(struct host *host, uint64_t location);

const struct elf_image *user_object_image(struct host *host, const struct user_object *object);
/* A path to the very file that was read, even if an upgrade has given its name to another. The caller frees it. */
char *user_object_held_path(struct host *host, uint64_t location);

/* By address, with aliases, .cold parts and PLT stubs. The first call looks for the separate debug file. */
struct symbol_list user_functions(struct host *host, const struct user_object *object);
/* The symbol_trait bits of one of those. */
unsigned int user_function_traits(struct host *host, const struct symbol *function);
/* Whether it has no symbol table here or in a debug file, so that only the functions it exports have names. */
bool user_object_is_stripped(struct host *host, const struct user_object *object);
bool user_object_has_section(struct host *host, const struct user_object *object, const char *name);
/* The locations that its code lies between. */
void user_code_bounds(struct host *host, const struct user_object *object, uint64_t *start, uint64_t *end);
/* The function that holds a location, or NULL. Of aliases, the one people know. */
const struct symbol *user_symbol_at(struct host *host, uint64_t location);
/* False if the line is unknown; for lack of debug symbols it says why, once per object, through the log. */
bool user_line_at(struct host *host, uint64_t location, struct source_line *line);
/* Without debug symbols, it has no prototype. */
struct signature user_signature(struct host *host, const struct symbol *function);
/* Appends those that its DWARF knows, if it has any. */
void user_locals_at(struct host *host, uint64_t location, local_variable_vec *locals);
/* From .eh_frame, which stripped files have too. False if the caller of that code cannot be found. */
bool user_frame_rule(struct host *host, uint64_t location, struct frame_rule *rule);

/* Where code is in its file, as uprobes and /proc/PID/maps count. False if it is not code. */
must_check bool user_file_offset(struct host *host, uint64_t location, uint64_t *offset);
/* The reverse; 0 if that is not code. */
uint64_t user_location_of_offset(struct host *host, const struct user_object *object, uint64_t offset);
/* `size` bytes of code as they are in the file, or NULL. */
const uint8_t *user_code(struct host *host, uint64_t location, size_t size);

void user_objects_close(struct user_objects *objects);
