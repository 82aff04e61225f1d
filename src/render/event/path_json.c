/* A path or a sample as JSON. */
#include "analyze/path/entry.h"
#include "render/event/path.h"
#include "render/json.h"
#include "render/place.h"
#include "render/report.h"

/* `process_address` may be 0. */
static void put_end(struct buffer *out, struct catalog *catalog, const char *key, uint64_t location,
		    uint64_t process_address)
{
	struct place place;

	if (!location)
		return;
	place = *catalog_place(catalog, location);
	place.process_address = process_address;
	json_place(out, key, &place);
}

static void put_measures(struct buffer *out, uint32_t cycles, enum prediction prediction)
{
	json_nonzero(out, "cycles", cycles);
	if (prediction != PREDICTION_UNKNOWN)
		json_bool(out, "mispredicted", prediction == MISPREDICTED);
}

static void put_entry(struct buffer *out, struct catalog *catalog, const struct branch *branch)
{
	put_char(out, '{');
	put_end(out, catalog, "from", branch->from, 0);
	put_end(out, catalog, "to", branch->to, 0);
	json_string(out, "kind", branch_kind_name(branch->kind));
	json_key(out, "depth");
	put_signed(out, branch->depth);
	put_measures(out, branch->cycles, branch->prediction);
	json_flag(out, "gap", branch->after_gap);
	json_flag(out, "rebuilt", branch->rebuilt);
	json_flag(out, "opaque", branch->opaque);
	put_char(out, '}');
}

void path_put_json(struct buffer *out, struct catalog *catalog, const struct path *path)
{
	put_char(out, '{');
	json_string(out, "source", branch_source_word(source_logs_hits(path->source) ? path->source : SOURCE_LBR));
	json_bool(out, "complete", path->complete);
	json_string(out, "flaw", path->flaw);
	json_flag(out, "ends_in_gap", path->ends_in_gap);
	put_text(out, ",\"entries\":[");
	vec_each (branch, &path->branches) {
		json_separate(out);
		put_entry(out, catalog, branch);
	}
	put_text(out, "]}");
}

static void put_sampled_entry(struct buffer *out, struct catalog *catalog, const struct sample_record *sample,
			      const struct perf_branch_entry *entry)
{
	uint64_t from = sample_locate(sample, entry->from), to = sample_locate(sample, entry->to);
	enum branch_kind kind = branch_kind_of_type(entry->type);

	json_open(out, NULL, '{');
	put_end(out, catalog, "from", from, entry->from);
	put_end(out, catalog, "to", to, entry->to);
	json_string(out, "kind",
		    branch_kind_name(kind == BRANCH_UNKNOWN ? branch_kind_in_code(catalog, from, to) : kind));
	put_measures(out, entry->cycles, entry_prediction(entry));
	json_flag(out, "wrong_path", entry->spec == PERF_BR_SPEC_WRONG_PATH);
	put_char(out, '}');
}

static void sample_branches_put_json(struct buffer *out, struct catalog *catalog, const struct sample_record *sample)
{
	put_text(out, "{\"source\":\"lbr\",\"complete\":false");
	json_flag(out, "joins", sample->flags & SAMPLE_JOINS);
	put_text(out, ",\"entries\":[");
	for (size_t i = sample->entry_count; i--;)
		put_sampled_entry(out, catalog, sample, &sample_entries(sample)[i]);
	put_text(out, "]}");
}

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
