/* Any bytes, as a file or as the records of a sound chunk, give a report or an error in every format and view. */
#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "render/reports.h"
#include "store/chunks.h"
#include "store/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct run {
	struct printer printer;
	struct report_options options;
	struct decoder decoder;
};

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

/* The report is chosen once the session is known, as the verb does it. */
static struct error *pass_on(void *context, const struct record *record)
{
	struct run *run = context;
	struct record_sink sink = decoder_sink(&run->decoder);
	struct error *error = sink.write(sink.context, record);

	if (!error && record->type == RECORD_SESSION && !run->decoder.events.context)
		error = report_open(&run->printer, &run->options, &run->decoder.events);
	return error || record->type != RECORD_SUMMARY ? error : error_new("the end");
}

static struct error *carry_on(void *context)
{
	(void)context;
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	uint64_t choice = hash_bytes(bytes, size) >> 16;
	cleanup(input_close) struct input input = { .fd = make_file(bytes, size), .name = "input" };
	struct output output = { .fd = open("/dev/null", O_WRONLY) };
	struct run run = { .decoder.catalog = catalog_new() };

	run.options =
		(struct report_options){ .format = choice % (REPORT_BRSTACK + 1), .groups_paths = !(choice >> 8 & 3) };
	run.printer = (struct printer){
		.format = run.options.format == REPORT_JSON ? &json_events : &text_events,
		.output = &output,
		.catalog = run.decoder.catalog,
		.style.view = (choice >> 12) % (VIEW_ASM + 1),
		.findings = { .wants_instructions = true, .wants_why = choice >> 10 & 1 },
	};
	error_free(recording_read(&input, UINT64_MAX, &(struct record_sink){ pass_on, carry_on, &run }));
	if (run.decoder.events.close)
		run.decoder.events.close(run.decoder.events.context);
	printer_free(&run.printer);
	decoder_free(&run.decoder);
	close(output.fd);
	output_close(&output);
	return 0;
}
