/*
 * Source lines from the DWARF of a program, library or relocatable object, or from GSYM. Addresses are the file's own:
 * the caller removes the load address. What is returned lives as long as the file.
 */
#pragma once

#include "sym/elf_image.h"
#include "sym/locals.h"
#include "sym/place.h"
#include "sym/signature.h"
#include "sym/source_files.h"
#include "type/type.h"

struct debug_file;

typedef void function_visitor(void *context, const char *name, uint64_t address);

/*
 * Fails if the file has no lines, or is not of the build `wanted`, which may be NULL. It may be compressed. GSYM that
 * names no build passes, and is for build_lines_open() to check.
 */
must_check struct error *debug_file_open(const char *path, const struct build_id *wanted, struct debug_file **file);
/* The build ID of any ELF or GSYM file; empty if it has none. */
must_check struct error *file_build_id(const char *path, struct build_id *id);
const char *debug_file_path(const struct debug_file *file);
const struct build_id *debug_file_build_id(const struct debug_file *file);
/* Else it is GSYM, which has no sections, columns or prototypes. */
bool debug_file_is_dwarf(const struct debug_file *file);
void debug_file_each_function(const struct debug_file *file, function_visitor *visit, void *context);
/* Of a linked file. Sets the name, the start and the size. */
bool debug_file_function_at(struct debug_file *file, uint64_t address, struct symbol *function);
const code_section_vec *debug_file_code(const struct debug_file *file);
/* Without the source text. The function is NULL where DWARF names none, as in some assembly code. */
bool debug_file_line_at(struct debug_file *file, uint64_t address, struct source_line *line);
/* Why a line was missing, if the file is to blame. Given only once. */
must_check struct error *debug_file_take_damage(struct debug_file *file);
/* Of the function that starts there. */
struct signature debug_file_signature(struct debug_file *file, uint64_t address);
/* Appends them. GSYM has none. */
void debug_file_locals(struct debug_file *file, uint64_t address, local_variable_vec *locals);
/* Where to look for the text of a `file` pointer in a line or inline frame; NULL if it is not from here. */
const struct source_file *debug_file_source(const struct debug_file *file, const char *name);
/* Whether a function of this name is inlined somewhere. Gives up, with false, after `patience_ns`. */
bool debug_file_inlines(struct debug_file *file, const char *name, uint64_t patience_ns);
void debug_file_close(struct debug_file *file);
