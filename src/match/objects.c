/* --load: the user's own BPF objects. */
#include <bpf/libbpf.h>
#include <errno.h>

#include "host/bpf/object_file.h"
#include "host/features.h"
#include "match/matchers.h"

static struct error *check_programs(const char *path, const struct bpf_object *object)
{
	struct bpf_program *program;

	if (!bpf_object__next_program(object, NULL))
		return error_fix(error_new("%s holds no BPF program", path),
				 "give each a section, such as SEC(\"xdp\")");
	bpf_object__for_each_program (program, object)
		if (bpf_program__type(program) == BPF_PROG_TYPE_UNSPEC && bpf_program__autoload(program))
			return error_fix(error_new("%s: the section '%s' of %s names no program type", path,
						   bpf_program__section_name(program), bpf_program__name(program)),
					 "use one that libbpf knows, such as xdp, tc or kprobe/FUNCTION");
	return NULL;
}

static struct error *load_unpinned(struct matches *matches, const char *path, struct bpf_object *object)
{
	struct bpf_map *map;
	char reason[128];
	int status;

	bpf_object__for_each_map (map, object)
		bpf_map__set_pin_path(map, NULL);
	status = bpf_object__load(object);
	if (!status)
		return NULL;
	if (status == -EPERM)
		return explain_denial(matches->host, error_os(EPERM, "cannot load %s", path));
	libbpf_strerror(status, reason, sizeof(reason));
	if (status == -EACCES)
		return error_fix(error_new("cannot load %s: the verifier refused it", path), "-v shows its log");
	return error_fix(error_new("cannot load %s: %s", path, reason), "-v shows the log of libbpf and the verifier");
}

static struct error *check_and_load(void *matches, const char *path, struct bpf_object *object)
{
	return check_programs(path, object) ?: load_unpinned(matches, path, object);
}

struct error *load_object(struct matches *matches, const char *word, struct table *seen)
{
	struct bpf_object *object = NULL;
	struct error *error = bpf_file_open(word, (struct bpf_file_use){ check_and_load, matches }, &object);

	(void)seen;
	if (!error)
		vec_push(&matches->objects, object);
	return error;
}

struct error *match_loaded_objects(struct matches *matches)
{
	cleanup(table_free) struct table seen = { 0 };
	struct bpf_program *program;
	struct error *error = NULL;

	vec_each (object, &matches->objects) {
		bpf_object__for_each_program (program, *object) {
			int fd = bpf_program__fd(program);

			if (!error && fd >= 0)
				error = match_programs(
					matches, arena_printf(&matches->arena, "id:%u", program_id_of(fd)), &seen);
		}
	}
	return error;
}
