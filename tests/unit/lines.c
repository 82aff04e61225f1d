/* Reads addresses in hexadecimal, and prints each with the frames that a debug file gives it, as `addr2line -afi`. */
#include <inttypes.h>

#include "sym/debug_file.h"

static int fail(struct error *error)
{
	fprintf(stderr, "%s\n", error->message);
	error_free(error);
	return 1;
}

int main(int argc, char **argv)
{
	struct debug_file *file = NULL;
	struct error *error = argc == 2 ? debug_file_open(argv[1], NULL, &file) : error_new("usage: lines FILE");
	char word[32];

	if (error)
		return fail(error);
	while (fgets(word, sizeof(word), stdin)) {
		uint64_t address = strtoull(word, NULL, 16);
		struct source_line line;

		printf("%#" PRIx64 "\n", address);
		if (!debug_file_line_at(file, address, &line))
			continue;
		printf("%s\n%s:%u\n", line.function ?: "??", line.file, line.line);
		for (const struct inline_frame *frame = line.inlined; line.inlined_count--; frame++)
			printf("%s\n%s:%u\n", frame->function ?: "??", frame->file ?: "??", frame->line);
	}
	error = debug_file_take_damage(file);
	debug_file_close(file);
	return error ? fail(error) : 0;
}
