/* What perf adds to the kernel's records to make a perf.data. */
#pragma once

#include <linux/perf_event.h>
#include <string.h>

#include "base/cursor.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"
#define PERF_MAGIC_FIRST "PERFFILE"
#define PERF_MAGIC_SIZE 8
#define PERF_PIPE_HEADER_SIZE 16
#define PERF_BUILD_ID_SIZE 20
/* In the misc field of a build ID record: the byte after the ID is its size. */
#define PERF_BUILD_ID_HAS_SIZE (1 << 15)

struct perf_section {
	uint64_t offset, size;
};

struct perf_file_header {
	char magic[PERF_MAGIC_SIZE];
	uint64_t size;
	uint64_t attr_size; /* with the section of IDs that follows each */
	struct perf_section attrs, data, event_types;
	uint64_t features[4]; /* a section for each set bit is listed after the data */
};

enum perf_feature {
	PERF_FEATURE_BUILD_ID = 2,
	PERF_FEATURE_DIRECTORY = 24,
};

enum perf_tool_record {
	PERF_TOOL_ATTR = 64,
	PERF_TOOL_TRACING_DATA = 66,
	PERF_TOOL_BUILD_ID = 67,
	PERF_TOOL_FINISHED_ROUND = 68,
	PERF_TOOL_AUXTRACE = 71,
	PERF_TOOL_COMPRESSED = 81,
	PERF_TOOL_COMPRESSED_PADDED = 83,
};

/* Records may lie at any alignment. */
static inline struct perf_event_header perf_header_at(const void *record)
{
	struct perf_event_header header;

	memcpy(&header, record, sizeof(header));
	return header;
}

static inline struct cursor perf_record_body(const void *record)
{
	return cursor_over((const char *)record + sizeof(struct perf_event_header),
			   perf_header_at(record).size - sizeof(struct perf_event_header));
}
