/* Folded stacks, for flame graphs: "outer;inner COUNT". */
#include "analyze/path/stack.h"
#include "base/escape.h"
#include "base/table.h"
#include "base/text.h"
#include "render/report.h"
#include "sym/demangle.h"

struct folder {
	struct printer *printer;
	struct tally stacks, entry_stacks;
	bool has_exits;
	struct buffer line;
	u64_vec chain;
};

static void put_frame(struct buffer *line, const char *name, size_t length)
{
	size_t start;

	if (line->size)
		put_char(line, ';');
	start = line->size;
	put_escaped(line, name, length);
	if (!length)
		put_text(line, "[unknown]");
	/* The format has no way to quote its separator, and readers trim lines and skip comments. */
	for (size_t i = start; i < line->size; i++)
		if (line->bytes[i] == ';' || (!i && (line->bytes[i] == '#' || line->bytes[i] == ' ')))
			line->bytes[i] = '_';
}

static void put_symbol_frame(struct buffer *line, const char *symbol)
{
	cleanup_free char *readable = demangled(symbol, false);

	put_frame(line, readable ?: symbol, strlen(readable ?: symbol));
}

/* Readers would take a number at the end of the last frame for a second count. */
static void count_line(struct tally *stacks, struct buffer *line)
{
	const char *text = buffer_text(line), *space = strrchr(text, ' ');

	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		line->bytes[space - text] = '_';
	tally_add(stacks, line->bytes, line->size);
}

static void put_function(struct folder *folder, uint64_t location)
{
	const struct symbol *symbol = location ? catalog_symbol(folder->printer->catalog, location) : NULL;

	put_symbol_frame(&folder->line, symbol ? symbol->name : "");
}

/* A return address can lie past the end of the function that made the call. */
static void put_caller(struct folder *folder, uint64_t location)
{
	put_function(folder, location ? location - 1 : 0);
}

static bool is_probed_function(struct catalog *catalog, const struct probe *probe, uint64_t location)
{
	const struct symbol *symbol = location ? catalog_symbol(catalog, location) : NULL;

	return symbol && probe->kind != PROBE_SYSCALL &&
	       (symbol->start == probe->address || text_equal(symbol->name, probe->name));
}

static struct error *add_event(void *context, const struct event *event, const struct findings *findings)
{
	struct folder *folder = context;
	struct catalog *catalog = folder->printer->catalog;
	size_t depth = findings->has_stack && event->probe->kind != PROBE_USER_FUNCTION ? findings->stack.count : 0;
	bool has_returned = event->probe->kind == PROBE_USER_FUNCTION && event->call->phase == PHASE_EXIT;
	uint64_t innermost = 0;

	folder->line.size = 0;
	put_frame(&folder->line, event->call->comm, strnlen(event->call->comm, COMM_SIZE));
	for (size_t i = event->user_stack_count; i--;)
		(i || has_returned ? put_caller : put_function)(folder, innermost = event->user_stack[i].location);
	for (size_t i = depth; i--;)
		(i ? put_caller : put_function)(folder, innermost = findings->stack.items[i]);
	if (has_returned || !is_probed_function(catalog, event->probe, innermost))
		put_symbol_frame(&folder->line, event->probe->name);
	folder->has_exits |= event->call->phase == PHASE_EXIT;
	count_line(event->call->phase == PHASE_ENTRY ? &folder->entry_stacks : &folder->stacks, &folder->line);
	return NULL;
}

static struct error *add_sample(void *context, const struct sample_record *sample)
{
	struct folder *folder = context;

	folder->line.size = 0;
	if (*sample->comm)
		put_frame(&folder->line, sample->comm, strnlen(sample->comm, COMM_SIZE));
	sample_call_chain(folder->printer->catalog, sample, &folder->chain);
	for (size_t i = folder->chain.count; i--;)
		put_function(folder, folder->chain.items[i]);
	count_line(&folder->stacks, &folder->line);
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	return strcmp((*(struct tally_row *const *)left)->key, (*(struct tally_row *const *)right)->key);
}

static void put_stacks(struct buffer *out, struct tally *stacks)
{
	vec_sort(&stacks->rows, compare_rows);
	vec_each (row, &stacks->rows) {
		put_text(out, (*row)->key);
		put_char(out, ' ');
		put_unsigned(out, (*row)->count);
		put_char(out, '\n');
	}
}

static struct error *finish(void *context, const struct summary *summary)
{
	struct folder *folder = context;

	put_stacks(&folder->printer->output->buffer, &folder->stacks);
	/* With both of its ends recorded, a call still counts once. */
	if (!folder->has_exits)
		put_stacks(&folder->printer->output->buffer, &folder->entry_stacks);
	return printer_finish(folder->printer, summary);
}

static void close_folder(void *context)
{
	struct folder *folder = context;

	tally_free(&folder->stacks);
	tally_free(&folder->entry_stacks);
	buffer_free(&folder->line);
	vec_free(&folder->chain);
	free(folder);
}

struct findings_sink folded_sink(struct printer *printer)
{
	struct folder folder = { .printer = printer };

	return (struct findings_sink){ .wants = WANT_STACK,
				       .event = add_event,
				       .sample = add_sample,
				       .summary = finish,
				       .close = close_folder,
				       .context = xmemdup(&folder, sizeof(folder)) };
}
