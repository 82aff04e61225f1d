sources += files(
  'chunks.c',
  'input.c',
  'perf/data.c',
  'perf/events.c',
  'perf/objects.c',
  'perf/queue.c',
  'perf/samples.c',
  'perf/tasks.c',
  'reader.c',
  'writer.c',
)
