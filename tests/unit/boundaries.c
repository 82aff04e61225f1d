/*
 * boundaries FILE: decodes the functions that standard input lists, each as "ADDRESS FILE_OFFSET SIZE" in hexadecimal.
 * Prints a line for each: the addresses of its instructions, with ">TARGET" for a direct branch, or "refused: WHY".
 */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "event/function.h"

static void print_function(const struct symbol *symbol, const uint8_t *code)
{
	cleanup(function_free) struct function function = { 0 };
	struct catalog *catalog = catalog_new();
	struct error *error;

	catalog_add_symbol(catalog, symbol);
	catalog_add_code(catalog, symbol->start, code, symbol->size);
	error = function_decode(catalog, catalog_symbol(catalog, symbol->start), &function);
	if (error) {
		printf("refused: %s", error->message);
		function.instructions.count = 0;
	}
	vec_each (instruction, &function.instructions)
		printf(instruction->target ? "%" PRIx64 ">%" PRIx64 " " : "%" PRIx64 " ", instruction->address,
		       instruction->target);
	putchar('\n');
	error_free(error);
	catalog_free(catalog);
}

int main(int count, char **arguments)
{
	cleanup_close int file = count == 2 ? open(arguments[1], O_RDONLY) : -1;

	for (char line[64], *rest; fgets(line, sizeof(line), stdin);) {
		struct symbol symbol = { .name = "function", .start = strtoull(line, &rest, 16) };
		off_t offset = strtoll(rest, &rest, 16);
		cleanup_free uint8_t *code = NULL;

		symbol.size = strtoull(rest, NULL, 16);
		code = xmalloc(symbol.size);
		if (pread(file, code, symbol.size, offset) != (ssize_t)symbol.size)
			return EXIT_FAILURE;
		print_function(&symbol, code);
	}
	return EXIT_SUCCESS;
}
