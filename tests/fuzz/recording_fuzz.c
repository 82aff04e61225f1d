/* Any bytes, as a file or as the records of a sound chunk, give a report or an error in every format and view. */
#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "render/report.h"
#include "store/chunks.h"
#include "store/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static int make_file(const uint8_t *bytes, size_t size)
{
	struct chunk_writer chunks = { .fd = memfd_create("recording", 0), .name = "input" };
	int file = dup(chunks.fd), failed;

	if (is_recording(bytes, size)) {
		failed = write_all(file, bytes, size);
	} else {
		put_bytes(&chunks.records, bytes, size);
		failed = chunks_begin(&chunks) || chunks_flush(&chunks);
	}
	assert(file >= 0 && !failed);
	chunks_free(&chunks);
	lseek(file, 0, SEEK_SET);
	return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	uint64_t choice = hash_bytes(bytes, size) >> 16;
	cleanup(input_close) struct input input = { .fd = make_file(bytes, size), .name = "input" };
	struct output output = { .fd = open("/dev/null", O_WRONLY) };
	struct report_options options = { .format = choice % (REPORT_BRSTACK + 1), .groups_paths = !(choice >> 8 & 3) };
	struct reporter reporter = { .options = &options };
	struct decoder decoder = { .catalog = catalog_new(), .events = reporter_sink(&reporter) };
	struct record_sink sink = decoder_sink(&decoder);

	reporter.printer = (struct printer){
		.format = options.format == REPORT_JSON ? &json_events : &text_events,
		.output = &output,
		.catalog = decoder.catalog,
		.style.view = (choice >> 12) % (VIEW_ASM + 1),
		.explains = choice >> 10 & 1,
	};
	error_free(reporter_finish(&reporter, recording_read(&input, UINT64_MAX, &sink)));
	reporter_free(&reporter);
	decoder_free(&decoder);
	close(output.fd);
	output_close(&output);
	return 0;
}
