#include "host/recorded_lines.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "host/debug_search.h"
#include "host/source_text.h"

#define NO_BUILD_IDS "the recording is from an older lbrtrace, and has no build IDs"

/* vmlinux, a module or a user object. */
struct owner {
	const struct build *build; /* NULL in an old recording */
	struct build_lines lines;
	bool is_settled;
	bool wants_text; /* for the lines that the recording has */
};

static bool is_in_vmlinux(const struct symbol *symbol)
{
	return symbol->kind == SYMBOL_KERNEL && !symbol->module;
}

static const struct build *vmlinux_of(const struct recorded_lines *recorded)
{
	return catalog_kernel_build(recorded->catalog) ?: &recorded->old_vmlinux;
}

/* `module` is that of a symbol, and tells owners apart that have no build. */
static struct owner *owner_of(struct recorded_lines *recorded, const struct build *build, const char *module)
{
	uintptr_t key = build ? (uintptr_t)build : (uintptr_t)module;
	struct owner *owner = table_get(&recorded->owners, key);

	if (!owner) {
		owner = arena_new(&recorded->arena, struct owner);
		owner->build = build;
		table_put(&recorded->owners, key, owner);
	}
	return owner;
}

static struct error *search(struct recorded_lines *recorded, const struct build *build, bool stays_local,
			    struct owner *owner)
{
	const struct debug_query query = { build, build->object ? NULL : vmlinux_of(recorded), recorded->binaries,
					   stays_local };
	struct error *error = debug_search(&recorded->host, &query, &owner->lines);

	if (error || owner->lines.placements.count)
		return error;
	return error_fix(error_new("the recording does not say where its code was loaded"), "record with sudo");
}

static struct error *lack_of_build(const struct symbol *symbol)
{
	if (is_in_vmlinux(symbol))
		return error_fix(error_new(NO_BUILD_IDS),
				 "give --vmlinux FILE, which is then checked by the addresses of functions");
	return error_fix(error_new(NO_BUILD_IDS ", so no file can be checked against it"), "record it again");
}

/* A kernel without debug symbols seldom has them for modules, and one package holds both. */
static void tell_of_lack(struct recorded_lines *recorded, const struct symbol *symbol, struct error *lack)
{
	cleanup_free char *consequence =
		xasprintf("no source lines for %s", symbol->module ? basename(symbol->module) : "the kernel");
	bool is_told = symbol->kind == SYMBOL_KERNEL && recorded->told_of_kernel && !recorded->binaries->count;

	log_error(is_told ? NULL : recorded->host.log, lack, consequence);
	recorded->told_of_kernel |= is_in_vmlinux(symbol);
}

/* A recording that has all it needs reads the same everywhere, unless the user names files. */
static void settle(struct recorded_lines *recorded, const struct symbol *symbol, struct owner *owner)
{
	struct host *host = &recorded->host;
	bool lacks_lines = !catalog_has_lines_beside(recorded->catalog, symbol, false), lacks_text, is_lacking;
	struct error *lack;

	host->wants_source_text |= catalog_session(recorded->catalog)->asked_why;
	lacks_text = host->wants_source_text && !catalog_has_lines_beside(recorded->catalog, symbol, true);
	is_lacking = lacks_lines || lacks_text;
	owner->is_settled = true;
	owner->wants_text = lacks_text || host->source_folders->count;
	if (owner->lines.file || !(is_lacking || host->vmlinux || recorded->binaries->count))
		return;
	lack = owner->build ? search(recorded, owner->build, !is_lacking, owner) : lack_of_build(symbol);
	if (lack && lacks_lines)
		tell_of_lack(recorded, symbol, lack);
	else
		error_free(lack);
}

static const struct owner *settled_owner(struct recorded_lines *recorded, const struct symbol *symbol)
{
	struct owner *owner = owner_of(recorded, catalog_build(recorded->catalog, symbol->start), symbol->module);

	if (!owner->is_settled)
		settle(recorded, symbol, owner);
	return owner;
}

static void provide_line(struct recorded_lines *recorded, uint64_t location)
{
	const struct place *place = catalog_place(recorded->catalog, location);
	const struct symbol *symbol = place->symbol;
	const struct build *kernel = symbol->kind == SYMBOL_KERNEL ? vmlinux_of(recorded) : NULL;
	const struct owner *owner;
	struct source_line line;

	if (symbol->kind != SYMBOL_KERNEL && symbol->kind != SYMBOL_USER)
		return;
	owner = settled_owner(recorded, symbol);
	if (build_lines_at(&owner->lines, location, recorded->host.log, &line)) {
		line.function = line.function ?: symbol->name;
		source_text_fill(&recorded->host, owner->lines.file, kernel, &line);
	} else if (place->source.file && owner->wants_text) {
		line = place->source;
		line.if_count = 0;
		source_text_fill(&recorded->host, NULL, kernel, &line);
	} else {
		return;
	}
	catalog_add_line(recorded->catalog, location, &line);
}

/* On the traced machine, a stripped program had names only for the functions that it exports. */
static void provide_user_symbol(struct recorded_lines *recorded, uint64_t location)
{
	const struct build *build = catalog_build(recorded->catalog, location);
	struct symbol symbol = { .module = build ? build->name : NULL, .start = location, .kind = SYMBOL_USER }, found;
	struct debug_file *file = build ? settled_owner(recorded, &symbol)->lines.file : NULL;

	if (!file || !debug_file_function_at(file, location_address(location), &found))
		return;
	symbol.name = found.name;
	symbol.start = user_location(build->object, found.start);
	symbol.size = found.size;
	catalog_add_symbol(recorded->catalog, &symbol);
}

static void provide(void *context, enum catalog_need need, uint64_t location)
{
	if (need == NEED_LINE)
		provide_line(context, location);
	else if (need == NEED_SYMBOL && location_object(location))
		provide_user_symbol(context, location);
}

struct error *recorded_lines_serve(struct recorded_lines *recorded)
{
	const char *vmlinux = recorded->host.vmlinux;
	struct error *error = vmlinux && access(vmlinux, R_OK) ? error_os(errno, "cannot open %s", vmlinux) : NULL;

	vec_each (binary, recorded->binaries)
		error = error ?: file_build_id(*binary, vec_push(&recorded->binary_ids, { 0 }));
	recorded->old_vmlinux = (struct build){ .release = "", .version = "", .distribution = "" };
	catalog_complete_lines(recorded->catalog);
	catalog_set_provider(recorded->catalog, (struct catalog_provider){ provide, recorded });
	return error;
}

/* The first event of an old recording comes with the functions on its path, and with all that those call. */
static struct error *check_by_symbols(struct recorded_lines *recorded)
{
	cleanup_vec vec(struct landmark) functions = { 0 };
	const struct symbol *symbol, *any = NULL;

	for (size_t i = 0; (symbol = catalog_symbol_by_index(recorded->catalog, i)); i++) {
		any = is_in_vmlinux(symbol) ? symbol : any;
		if (is_in_vmlinux(symbol) && !strchr(symbol->name, '.'))
			vec_push(&functions, { symbol->name, symbol->start });
	}
	if (!functions.count)
		return NULL;
	recorded->has_checked_vmlinux = true;
	if (catalog_has_lines_beside(recorded->catalog, any, false)) {
		log_notice(recorded->host.log, "--vmlinux is not used: the recording has the kernel's lines already");
		return NULL;
	}
	recorded->old_vmlinux.functions = (struct landmarks){ vec_keep(&recorded->arena, &functions), functions.count };
	return search(recorded, &recorded->old_vmlinux, true, owner_of(recorded, NULL, NULL));
}

static struct error *check_vmlinux(struct recorded_lines *recorded, uint32_t next_type)
{
	const struct build *build = catalog_kernel_build(recorded->catalog);

	if (!build)
		return next_type == RECORD_CALL || next_type == RECORD_CALLEE || next_type == RECORD_SAMPLE
			       ? check_by_symbols(recorded)
			       : NULL;
	recorded->has_checked_vmlinux = true;
	return search(recorded, build, true, owner_of(recorded, build, NULL));
}

static struct error *pass_record(void *context, const struct record *record)
{
	struct recorded_lines *recorded = context;
	struct error *error = NULL;

	if (recorded->host.vmlinux && !recorded->has_checked_vmlinux)
		error = check_vmlinux(recorded, record->type);
	if (!error)
		return recorded->decoder.write(recorded->decoder.context, record);
	/* The reader takes an error without a code for damage to the recording. */
	error->code = error->code ?: ENOEXEC;
	return error;
}

static struct error *pass_flush(void *context)
{
	const struct recorded_lines *recorded = context;

	return recorded->decoder.flush(recorded->decoder.context);
}

struct record_sink recorded_lines_sink(struct recorded_lines *recorded)
{
	return (struct record_sink){ pass_record, pass_flush, recorded };
}

static bool was_wanted(const struct recorded_lines *recorded, const struct build_id *id)
{
	table_each (slot, &recorded->owners) {
		const struct build *build = ((const struct owner *)slot->value)->build;

		if (build && !build_is_vmlinux(build) && *id->hex && text_equal(build->id.hex, id->hex))
			return true;
	}
	return false;
}

void recorded_lines_finish(const struct recorded_lines *recorded)
{
	const struct log *log = recorded->host.log;

	if (recorded->host.vmlinux && !recorded->has_checked_vmlinux)
		log_notice(log, "--vmlinux is not used: the recording names no code of the kernel");
	for (size_t i = 0; i < recorded->binary_ids.count; i++) {
		const struct build_id *id = &recorded->binary_ids.items[i];

		if (!was_wanted(recorded, id))
			log_notice(log,
				   "%s is not used: no module or program that lacks lines here has its build ID, %s",
				   recorded->binaries->items[i], *id->hex ? id->hex : "which is missing");
	}
}

void recorded_lines_close(struct recorded_lines *recorded)
{
	host_close(&recorded->host);
	table_each (slot, &recorded->owners)
		build_lines_close(&((struct owner *)slot->value)->lines);
	table_free(&recorded->owners);
	vec_free(&recorded->binary_ids);
	arena_free(&recorded->arena);
}
