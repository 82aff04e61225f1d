/* The control-flow graph of a function, for Graphviz, with what ran drawn on it. */
#include <inttypes.h>

#include "analyze/profile/path_groups.h"
#include "analyze/profile/profile.h"
#include "base/escape.h"
#include "base/text.h"
#include "event/function.h"
#include "render/place.h"
#include "render/report.h"

#define BLOCK_LINES_MAX 6
#define SOURCE_BYTES_MAX 64
#define LINE_BYTES_MAX 256
#define HOT_COLOUR "#b2182b"
#define COLD_COLOUR "#999999"

struct drawer {
	struct printer *printer;
	const struct report_options *options;
	struct profile profile;
	uint64_t incomplete;
};

/* The drawing of one function. A block is named by the address of its first instruction. */
struct drawing {
	struct buffer *out, *label;
	struct catalog *catalog;
	const struct profile *profile;
	struct function function;
	bool *starts_block; /* for each instruction */
	uint64_t most_runs;
};

/* Takes the label, which is already safe to print and whose only newlines end its lines. */
static void put_label(struct buffer *out, struct buffer *label)
{
	put_text(out, "label=\"");
	for (size_t i = 0, column = 0; i < label->size; i++, column++) {
		char character = label->bytes[i];

		/* Graphviz fails on a line of many kilobytes, as a C++ name can be. */
		if (column >= LINE_BYTES_MAX && !utf8_continues(character)) {
			put_text(out, "\\l");
			column = 0;
		}
		column = character == '\n' ? 0 : column;
		if (character == '\n')
			put_text(out, "\\l");
		else if (character == '&')
			put_text(out, "&amp;");
		else if (character == '"' || character == '\\')
			put_format(out, "\\%c", character);
		else
			put_char(out, character);
	}
	put_char(out, '"');
	label->size = 0;
}

static bool ends_block(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JCC || instruction->flow == FLOW_REL_JMP ||
	       instruction->flow == FLOW_IND_JMP || instruction->flow == FLOW_RETURN;
}

static void start_block_at(struct drawing *drawing, uint64_t address)
{
	size_t position = function_find(&drawing->function, address);

	if (position != SIZE_MAX)
		drawing->starts_block[position] = true;
}

static void find_blocks(struct drawing *drawing)
{
	const struct function *function = &drawing->function;

	drawing->starts_block = xcalloc(function->instructions.count + 1, sizeof(bool));
	drawing->starts_block[function->instructions.count] = true;
	for (size_t i = 0; i < function->part_count; i++)
		drawing->starts_block[function->parts[i].first] = true;
	vec_each (instruction, &function->instructions) {
		size_t count;
		const struct profile_branch *taken =
			profile_branches_from(drawing->profile, instruction->address, &count);

		drawing->most_runs =
			MAX(drawing->most_runs, profile_level_at(drawing->profile, instruction->address).runs);
		if (!ends_block(instruction))
			continue;
		drawing->starts_block[instruction - function->instructions.items + 1] = true;
		start_block_at(drawing, instruction->target);
		for (size_t i = 0; i < count && instruction->flow == FLOW_IND_JMP; i++)
			start_block_at(drawing, taken[i].to);
	}
}

static double heat(const struct drawing *drawing, uint64_t count)
{
	return count < drawing->most_runs ? (double)count / (double)drawing->most_runs : 1;
}

static void put_source_lines(struct drawing *drawing, const struct instruction *first, const struct instruction *end)
{
	const struct source_line *shown[BLOCK_LINES_MAX];
	size_t count = 0;

	for (; first < end; first++) {
		const struct source_line *line = &catalog_place(drawing->catalog, first->address)->source;
		bool is_new = line->file && line->line;

		for (size_t i = 0; i < count && is_new; i++)
			is_new = shown[i]->line != line->line || !text_equal(shown[i]->file, line->file);
		if (!is_new)
			continue;
		if (count == BLOCK_LINES_MAX) {
			put_text(drawing->label, "...\n");
			return;
		}
		shown[count++] = line;
		place_put_line(drawing->label, &(struct own_line){ line->file, line->line, NULL }, false);
		if (line->text) {
			put_text(drawing->label, "  ");
			put_escaped(drawing->label, line->text, strnlen(line->text, SOURCE_BYTES_MAX));
			put_text(drawing->label, strlen(line->text) > SOURCE_BYTES_MAX ? "..." : "");
		}
		put_char(drawing->label, '\n');
	}
}

static void put_node(struct drawing *drawing, const struct instruction *first, const struct instruction *end)
{
	const struct symbol *symbol = function_part_at(&drawing->function, first->address)->symbol;
	uint64_t runs = 0;

	for (const struct instruction *instruction = first; instruction < end; instruction++)
		runs = MAX(runs, profile_level_at(drawing->profile, instruction->address).runs);
	put_text(drawing->label, symbol == drawing->function.parts[0].symbol ? "+" : ".cold+");
	put_hex(drawing->label, first->address - symbol->start);
	if (runs)
		put_format(drawing->label, "  ran %" PRIu64 " time%s", runs, plural(runs));
	put_char(drawing->label, '\n');
	put_source_lines(drawing, first, end);
	put_format(drawing->out, "    b%" PRIx64 " [", first->address);
	put_label(drawing->out, drawing->label);
	if (runs)
		put_format(drawing->out, " fillcolor=\"0.06 %.2f 1\"];\n", 0.12 + 0.5 * heat(drawing, runs));
	else
		put_text(drawing->out, " color=\"" COLD_COLOUR "\" fontcolor=\"" COLD_COLOUR "\"];\n");
}

/* What lies outside the function gets a node of its own for each jump there. */
static void put_edge(struct drawing *drawing, uint64_t block, uint64_t to, uint64_t count, bool jumps)
{
	bool is_inside = function_find(&drawing->function, to) != SIZE_MAX;
	char target[sizeof("x_") + 32];

	if (is_inside) {
		snprintf(target, sizeof(target), "b%" PRIx64, to);
	} else {
		snprintf(target, sizeof(target), "x%" PRIx64 "_%" PRIx64, block, to);
		place_put_symbol(drawing->label, catalog_place(drawing->catalog, to));
		put_format(drawing->out, "    %s [shape=plaintext ", target);
		put_label(drawing->out, drawing->label);
		put_text(drawing->out, "];\n");
	}
	put_format(drawing->out, "    b%" PRIx64 " -> %s [style=%s", block, target, jumps ? "solid" : "dashed");
	if (count)
		put_format(drawing->out, " color=\"" HOT_COLOUR "\" penwidth=%.1f label=\" %" PRIu64 "\"",
			   1 + 2 * heat(drawing, count), count);
	put_text(drawing->out, "];\n");
}

static void put_edges(struct drawing *drawing, uint64_t block, const struct instruction *last)
{
	struct profile_level level = profile_level_at(drawing->profile, last->address);
	uint64_t next = instruction_end(last), jumps = 0;
	size_t count;
	const struct profile_branch *taken = profile_branches_from(drawing->profile, last->address, &count);

	for (size_t i = 0; i < count; i++) {
		jumps += taken[i].counts.taken;
		if (last->flow == FLOW_IND_JMP)
			put_edge(drawing, block, taken[i].to, taken[i].counts.taken, true);
	}
	if (ends_block(last) && last->target)
		put_edge(drawing, block, last->target, jumps, true);
	if ((ends_block(last) && last->flow != FLOW_JCC) || function_find(&drawing->function, next) == SIZE_MAX)
		return;
	if (last->flow == FLOW_JCC)
		level.runs -= level.exits;
	put_edge(drawing, block, next, MIN(level.runs, profile_level_at(drawing->profile, next).runs), false);
}

static bool is_padding(const struct drawing *drawing, const struct instruction *first, const struct instruction *end)
{
	if (first == drawing->function.instructions.items || !ends_block(first - 1) || first[-1].flow == FLOW_JCC)
		return false;
	for (; first < end; first++)
		if (!arch.is_filler(function_bytes(&drawing->function, first), first) ||
		    profile_level_at(drawing->profile, first->address).runs)
			return false;
	return true;
}

static struct error *put_function(struct drawer *drawer, const struct symbol *symbol)
{
	struct printer *printer = drawer->printer;
	struct drawing drawing = { &printer->output->buffer, &printer->scratch, printer->catalog,
				   .profile = &drawer->profile };
	struct error *error = function_decode(printer->catalog, symbol, &drawing.function);
	const struct instruction *code = drawing.function.instructions.items;

	if (!error) {
		find_blocks(&drawing);
		put_format(drawing.out, "  subgraph cluster_%" PRIx64 " {\n    ", symbol->start);
		drawing.label->size = 0;
		put_safe(drawing.label, symbol->name);
		put_label(drawing.out, drawing.label);
		put_text(drawing.out, ";\n");
		for (size_t first = 0, end = 1; end <= drawing.function.instructions.count; end++) {
			if (!drawing.starts_block[end])
				continue;
			if (!is_padding(&drawing, code + first, code + end)) {
				put_node(&drawing, code + first, code + end);
				put_edges(&drawing, code[first].address, code + end - 1);
			}
			first = end;
		}
		put_text(drawing.out, "  }\n");
	}
	free(drawing.starts_block);
	function_free(&drawing.function);
	return error;
}

static struct error *put_graph(struct drawer *drawer)
{
	const string_vec *patterns = &drawer->options->functions;
	struct buffer *out = &drawer->printer->output->buffer;
	size_t drawn = 0;

	put_text(out, "digraph lbrtrace {\n"
		      "  graph [fontname=monospace pencolor=\"" COLD_COLOUR "\" ranksep=0.3];\n"
		      "  node [shape=box style=filled fillcolor=white fontname=monospace fontsize=10];\n"
		      "  edge [color=\"" COLD_COLOUR "\" fontname=monospace fontsize=10];\n");
	vec_each (function, &drawer->profile.functions) {
		const struct symbol *symbol = function->symbol;
		struct error *error;

		/* A cold part is drawn with its function. */
		if (!symbol || strstr(symbol->name, ".cold") ||
		    (patterns->count ? !glob_match_any(patterns, symbol->name) : drawn))
			continue;
		error = put_function(drawer, symbol);
		if (error)
			log_error(drawer->printer->log, error, "a function is not drawn");
		drawn += !error;
	}
	put_text(out, "}\n");
	if (drawn)
		return NULL;
	if (patterns->count)
		return error_fix(error_usage("no function that matches -k has both branches and code in this file"),
				 "leave -k out to draw the hottest");
	return error_usage("no function has both branches and code in this file, so there is nothing to draw");
}

static struct error *add_event(void *context, const struct event *event, const struct findings *findings)
{
	struct drawer *drawer = context;

	(void)event;
	if (findings->has_path && findings->path.branches.count) {
		struct path own = path_without_caller(&findings->path);

		profile_add_path(&drawer->profile, &own);
		drawer->incomplete += !own.complete;
	}
	return NULL;
}

static struct error *add_sample(void *context, const struct sample_record *sample)
{
	struct drawer *drawer = context;

	profile_add_sample(&drawer->profile, sample);
	return NULL;
}

static struct error *finish(void *context, const struct summary *summary)
{
	struct drawer *drawer = context;
	struct printer *printer = drawer->printer;

	profile_finish(&drawer->profile, printer->catalog);
	if (drawer->incomplete || drawer->profile.is_filtered)
		log_notice(printer->log, "some branches were not recorded, so grey blocks may have run too");
	return put_graph(drawer) ?: printer_finish(printer, summary);
}

static void close_drawer(void *context)
{
	struct drawer *drawer = context;

	profile_free(&drawer->profile);
	free(drawer);
}

struct findings_sink dot_sink(struct printer *printer, const struct report_options *options)
{
	struct drawer drawer = { .printer = printer, .options = options };

	return (struct findings_sink){ .wants = WANT_PATH,
				       .event = add_event,
				       .sample = add_sample,
				       .summary = finish,
				       .close = close_drawer,
				       .context = xmemdup(&drawer, sizeof(drawer)) };
}
