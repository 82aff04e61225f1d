#include "render/listing.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "base/text.h"
#include "render/json.h"
#include "render/number.h"
#include "render/place.h"

/* A narrower terminal has no room for an instruction beside its bytes. */
#define COLUMNS_FOR_BYTES 120

/* An instruction, or one byte that starts none. */
struct row {
	struct instruction instruction;
	const uint8_t *bytes;
	bool is_known, is_marked;
};

typedef vec(struct row) row_vec;

struct columns {
	int address, offset, bytes; /* the last is 0 if they are left out */
};

/* Fillers and zeros are padding only after an instruction that does not run on into them. */
static void drop_padding(row_vec *rows)
{
	size_t count = rows->count;

	while (count && !rows->items[count - 1].is_marked) {
		const struct row *row = &rows->items[count - 1];
		bool is_zero = !row->bytes[0] && !row->bytes[row->instruction.size - 1];

		if (!is_zero && !(row->is_known && arch.is_filler(row->bytes, &row->instruction)))
			break;
		count--;
	}
	if (count && (rows->items[count - 1].instruction.flow != FLOW_PLAIN || rows->items[count - 1].is_marked))
		rows->count = count;
}

/* Always decodes from the start of the symbol, the only boundary that is sure. Returns the unknown bytes. */
static size_t decode_rows(const struct listing *listing, row_vec *rows)
{
	uint64_t start = listing->symbol->start,
		 from = listing->wanted && listing->marked ? listing->marked - start : 0;
	size_t end = listing->wanted ? MIN(from + listing->wanted, listing->code_size) : listing->code_size,
	       unknown = 0;

	for (size_t offset = 0; offset < end;) {
		struct row row = { .bytes = listing->code + offset };

		row.is_known =
			instruction_decode(row.bytes, listing->code_size - offset, start + offset, &row.instruction);
		if (!row.is_known)
			row.instruction = (struct instruction){ .address = start + offset, .size = 1 };
		row.is_marked = listing->marked - row.instruction.address < row.instruction.size;
		offset += row.instruction.size;
		if (offset > from)
			vec_push(rows, row);
	}
	if (!listing->wanted)
		drop_padding(rows);
	vec_each (row, rows)
		unknown += !row->is_known;
	return unknown;
}

/* Without its line, which would cost the debug symbols of every callee. The listed function keeps its chosen name. */
static struct place named_place(const struct listing *listing, struct catalog *catalog, uint64_t address)
{
	const struct symbol *own = listing->symbol;

	return (struct place){ .address = address,
			       .symbol = address - own->start < own->size ? own : catalog_symbol(catalog, address) };
}

static void put_instruction(struct buffer *out, const struct row *row, const struct style *style)
{
	if (!row->is_known) {
		put_text(out, "(bad)");
		return;
	}
	arch.put_text(out, row->bytes, &row->instruction, style->intel_syntax);
	if (row->instruction.target)
		put_hex(out, location_address(row->instruction.target));
}

static void put_heading(struct buffer *out, const struct symbol *symbol, const struct style *style)
{
	put_ink(out, style, INK_NAME);
	symbol_put_name(out, symbol);
	put_char(out, ':');
	put_ink(out, style, INK_PLAIN);
	put_char(out, '\n');
}

static bool on_same_line(const struct place *a, const struct place *b)
{
	return a->source.line == b->source.line && text_equal(a->source.file, b->source.file) &&
	       place_own_line(a).line == place_own_line(b).line;
}

static void put_source(struct buffer *out, const struct place *place, const struct style *style)
{
	const struct source_line *source = &place->source;
	struct own_line own = place_own_line(place);

	put_ink(out, style, INK_SOURCE);
	put_text(out, "; ");
	place_put_line(out, &(struct own_line){ .file = source->file, .line = source->line }, true);
	if (source->text && *source->text) {
		put_text(out, "  ");
		put_safe(out, source->text);
	}
	if (own.inlined) {
		put_ink(out, style, INK_FAINT);
		put_text(out, "  (");
		put_safe(out, own.inlined);
		put_text(out, ", inlined at ");
		place_put_line(out, &own, false);
		put_char(out, ')');
	}
	put_ink(out, style, INK_PLAIN);
	put_char(out, '\n');
}

static void put_target(struct buffer *out, struct place target, const struct symbol *from, const struct style *style)
{
	struct symbol symbol;

	if (!target.symbol)
		return;
	symbol = *target.symbol;
	symbol.module = text_equal(symbol.module, from->module) ? NULL : symbol.module;
	target.symbol = &symbol;
	put_text(out, " <");
	put_ink(out, style, INK_NAME);
	place_put_symbol(out, &target);
	put_ink(out, style, INK_PLAIN);
	put_char(out, '>');
}

static void put_row_start(struct buffer *out, const struct row *row, const struct symbol *symbol,
			  const struct columns *columns, const struct style *style)
{
	size_t start;

	put_text(out, row->is_marked ? "=> " : "   ");
	put_ink(out, style, INK_FAINT);
	start = out->size;
	put_hex(out, location_address(row->instruction.address));
	put_text(out, " <+");
	put_hex(out, row->instruction.address - symbol->start);
	put_text(out, ">:");
	put_repeated(out, ' ', (size_t)(columns->address + columns->offset) + strlen(" <+>:  ") - (out->size - start));
	if (columns->bytes) {
		put_hex_bytes(out, row->bytes, row->instruction.size, " ");
		put_repeated(out, ' ', 3 * (size_t)(columns->bytes - row->instruction.size) + 2);
	}
	put_ink(out, style, INK_PLAIN);
}

static struct columns measure_columns(const row_vec *rows, const struct symbol *symbol, const struct style *style)
{
	uint64_t last = rows->count ? vec_last(rows)->instruction.address : 0;
	struct columns columns = { snprintf(NULL, 0, "0x%" PRIx64, location_address(last)),
				   snprintf(NULL, 0, "0x%" PRIx64, last - symbol->start), 0 };

	vec_each (row, rows)
		columns.bytes = MAX(columns.bytes, row->instruction.size);
	if (style->columns && style->columns < COLUMNS_FOR_BYTES)
		columns.bytes = 0;
	return columns;
}

size_t listing_put_text(struct buffer *out, const struct listing *listing, struct catalog *catalog,
			const struct style *style)
{
	cleanup_vec row_vec rows = { 0 };
	size_t unknown = decode_rows(listing, &rows);
	struct columns columns = measure_columns(&rows, listing->symbol, style);
	const struct symbol *symbol = listing->symbol;
	const struct place *shown = NULL;
	size_t start = out->size;

	put_heading(out, symbol, style);
	vec_each (row, &rows) {
		const struct instruction *instruction = &row->instruction;
		const struct symbol *holder = named_place(listing, catalog, instruction->address).symbol;
		const struct place *place = catalog_place(catalog, instruction->address);

		if (holder && holder != symbol)
			put_heading(out, symbol = holder, style);
		if (place->source.file && !(shown && on_same_line(shown, place)))
			put_source(out, shown = place, style);
		put_row_start(out, row, symbol, &columns, style);
		if (!row->is_known || instruction->flow != FLOW_PLAIN)
			put_ink(out, style, row->is_known ? INK_NOTE : INK_BAD);
		put_instruction(out, row, style);
		put_ink(out, style, INK_PLAIN);
		if (instruction->target)
			put_target(out, named_place(listing, catalog, instruction->target), symbol, style);
		put_char(out, '\n');
	}
	wrap_to_terminal(out, style, start, DETAIL_COLUMN);
	return unknown;
}

size_t listing_put_json(struct buffer *out, const struct listing *listing, struct catalog *catalog,
			const struct style *style)
{
	cleanup_buffer struct buffer text = { 0 };
	cleanup_vec row_vec rows = { 0 };
	size_t unknown = decode_rows(listing, &rows);

	vec_each (row, &rows) {
		struct place place = named_place(listing, catalog, row->instruction.address);

		place.source = catalog_place(catalog, place.address)->source;
		json_begin(out, "instruction");
		json_place(out, "place", &place);
		json_key(out, "bytes");
		put_char(out, '"');
		put_hex_bytes(out, row->bytes, row->instruction.size, "");
		put_char(out, '"');
		text.size = 0;
		put_instruction(&text, row, style);
		json_string(out, "text", row->is_known ? buffer_text(&text) : NULL);
		if (row->instruction.target) {
			place = named_place(listing, catalog, row->instruction.target);
			json_place(out, "target", &place);
		}
		json_end(out);
	}
	return unknown;
}
