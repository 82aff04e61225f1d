#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/file.h"
#include "scratch.h"
#include "store/chunks.h"
#include "store/format.h"

#define EARLIER "what the file held before standard output was appended to it\n"

static void a_failed_write_takes_back_only_its_own_bytes(void **state)
{
	cleanup(chunks_free) struct chunk_writer writer = { .fd = -1, .name = "file" };
	const size_t whole = strlen(EARLIER) + sizeof(struct file_header);
	cleanup_buffer struct buffer contents = { 0 };
	struct rlimit usual;
	struct error *error;

	write_text("file", EARLIER);
	writer.fd = open("file", O_WRONLY | O_APPEND | O_CLOEXEC);
	assert_ok(chunks_begin(&writer));

	assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ whole + 4, usual.rlim_max }), 0);
	error = chunks_add(&writer, &(struct record){ RECORD_LOSS, "\1", 1 });
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

	assert_error(error, "File too large");
	assert_ok(file_read("file", &contents));
	assert_int_equal(contents.size, whole);
	assert_memory_equal(contents.bytes, EARLIER, strlen(EARLIER));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_write_takes_back_only_its_own_bytes),
	};

	return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
