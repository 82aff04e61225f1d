/* Any bytes as a perf.data: the reader must end, and give only samples that hold what they claim. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "event/decoder.h"
#include "store/perf/data.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct error *check_sample(void *context, const struct sample_record *sample)
{
	for (size_t i = 0; i < sample->entry_count; i++)
		assert(sample_entries(sample)[i].from || sample_entries(sample)[i].to);
	for (size_t i = 0; i < sample->range_count; i++) {
		const struct sample_range *range = &sample_ranges(sample)[i];
		const struct perf_object *object = perf_object_at(context, range->location);

		assert(object && object == perf_object_at(context, range->location + range->size - 1));
		assert(strlen(perf_object_build_id(context, object)) <= PERF_BUILD_ID_DIGITS);
	}
	return NULL;
}

static void read_as(int fd, uint64_t known_size)
{
	cleanup(perf_objects_free) struct perf_objects objects = { 0 };
	cleanup(decoder_free) struct decoder decoder = { .catalog = catalog_new(),
							 .events = { .sample = check_sample, .context = &objects } };
	cleanup(input_close) struct input input = { .fd = dup(fd), .name = "input", .size = known_size };
	struct record_sink sink = decoder_sink(&decoder);

	lseek(fd, 0, SEEK_SET);
	error_free(perf_data_read(&input, &objects, &sink));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	cleanup_close int fd = memfd_create("perf.data", MFD_CLOEXEC);

	if (write_all(fd, bytes, size))
		abort();
	read_as(fd, size);
	read_as(fd, 0); /* as a pipe */
	return 0;
}
