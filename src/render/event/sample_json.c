/* Samples for programs: one object per line. */
#include "render/event/path.h"
#include "render/json.h"
#include "render/report.h"

static struct error *print_sample(void *context, const struct sample_record *sample)
{
	struct printer *printer = context;
	struct buffer *out = &printer->output->buffer;

	json_begin(out, "event");
	json_string(out, "phase", "sample");
	if (sample->flags & SAMPLE_HAS_TIME)
		json_number(out, "time_ns", sample->time_ns);
	if (sample->flags & SAMPLE_HAS_CPU)
		json_number(out, "cpu", sample->cpu);
	if (sample->flags & SAMPLE_HAS_TASK) {
		json_number(out, "pid", sample->pid);
		json_number(out, "tid", sample->tid);
	}
	if (sample->comm[0]) {
		json_key(out, "comm");
		put_json_string(out, sample->comm, strnlen(sample->comm, COMM_SIZE));
	}
	if (sample->ip)
		json_address(out, "ip", sample->ip);
	json_key(out, "branches");
	sample_branches_put_json(out, printer->catalog, sample);
	json_end(out);
	return output_spill(printer->output);
}

struct findings_sink sample_json_sink(struct printer *printer)
{
	struct findings_sink sink = printer_sink(printer);

	sink.sample = print_sample;
	return sink;
}
