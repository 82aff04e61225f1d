sources += files(
  'chunks.c',
  'input.c',
  'perf_data.c',
  'perf_events.c',
  'perf_header.c',
  'perf_objects.c',
  'perf_queue.c',
  'perf_samples.c',
  'perf_tasks.c',
  'reader.c',
  'trim.c',
  'writer.c',
)
