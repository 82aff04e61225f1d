#include "render/place.h"

#include "render/json.h"
#include "sym/demangle.h"

void put_name(struct buffer *out, const char *symbol)
{
	cleanup_free char *readable = name_is_mangled(symbol) ? demangled(symbol, false) : NULL;

	put_safe(out, readable ?: symbol);
}

void json_demangled(struct buffer *out, const char *symbol)
{
	cleanup_free char *readable = name_is_mangled(symbol) ? demangled(symbol, true) : NULL;

	json_string(out, "demangled", readable);
}

struct own_line place_own_line(const struct place *place)
{
	const struct source_line *source = &place->source;
	const struct inline_frame *outermost =
		source->inlined_count ? &source->inlined[source->inlined_count - 1] : NULL;

	if (outermost && outermost->file)
		return (struct own_line){ outermost->file, outermost->line, source->function };
	return (struct own_line){ source->file, source->line, NULL };
}

struct place place_of_frame(struct catalog *catalog, uint64_t address)
{
	const struct symbol *symbol = catalog_symbol(catalog, address);
	struct place place = *catalog_place(catalog, symbol && symbol->start == address ? address : address - 1);

	place.address = address;
	return place;
}

static uint64_t shown_address(const struct place *place)
{
	return place->process_address ?: location_address(place->address);
}

void symbol_put_offset(struct buffer *out, const struct symbol *symbol, uint64_t address, const struct symbol *here)
{
	if (symbol != here || address == symbol->start)
		put_name(out, symbol->name);
	if (address != symbol->start) {
		put_char(out, '+');
		put_hex(out, address - symbol->start);
	}
}

void place_put_symbol(struct buffer *out, const struct place *place)
{
	const struct symbol *symbol = place->symbol;

	if (!symbol) {
		if (shown_address(place))
			put_hex(out, shown_address(place));
		else
			put_char(out, '?');
		return;
	}
	symbol_put_offset(out, symbol, place->address, NULL);
	if (symbol->module) {
		put_text(out, " [");
		put_safe(out, symbol->kind == SYMBOL_USER ? basename(symbol->module) : symbol->module);
		put_char(out, ']');
	}
}

void place_put_target(struct buffer *out, const struct place *place, const struct symbol *here)
{
	if (here && place->symbol == here && place->address != here->start)
		symbol_put_offset(out, here, place->address, here);
	else
		place_put_symbol(out, place);
}

void symbol_put_name(struct buffer *out, const struct symbol *symbol)
{
	place_put_symbol(out, &(struct place){ .address = symbol->start, .symbol = symbol });
}

void place_put_line(struct buffer *out, const struct own_line *line, bool with_directory)
{
	const char *slash;

	if (!line->file)
		return;
	/* An absolute path is long, and names the machine that built the code. */
	slash = with_directory && *line->file != '/' ? NULL : strrchr(line->file, '/');
	put_safe(out, slash ? slash + 1 : line->file);
	if (line->line) {
		put_char(out, ':');
		put_unsigned(out, line->line);
	}
}

void place_put_text(struct buffer *out, const struct place *place)
{
	struct own_line line = place_own_line(place);

	place_put_symbol(out, place);
	if (line.file)
		put_text(out, "  ");
	place_put_line(out, &line, true);
}

static void put_frame_members(struct buffer *out, const struct inline_frame *frame)
{
	json_string(out, "function", frame->function);
	json_string(out, "file", frame->file);
	json_nonzero(out, "line", frame->line);
}

void place_put_json(struct buffer *out, const struct place *place)
{
	const struct source_line *source = &place->source;

	put_text(out, "{\"addr\":\"");
	put_hex(out, shown_address(place));
	put_char(out, '"');
	if (place->symbol) {
		json_string(out, "symbol", place->symbol->name);
		json_demangled(out, place->symbol->name);
		json_number(out, "offset", place->address - place->symbol->start);
		json_string(out, "module", place->symbol->module);
	}
	put_frame_members(out, &(struct inline_frame){ source->function, source->file, source->line, source->text });
	json_string(out, "source", source->text);
	for (size_t i = 0; i < source->inlined_count; i++) {
		put_text(out, i ? ",{" : ",\"inlined\":[{");
		put_frame_members(out, &source->inlined[i]);
		put_char(out, '}');
	}
	put_text(out, source->inlined_count ? "]}" : "}");
}

void json_place(struct buffer *out, const char *key, const struct place *place)
{
	json_key(out, key);
	place_put_json(out, place);
}
