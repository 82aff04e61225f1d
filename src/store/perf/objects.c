#include "store/perf/objects.h"

#include "base/text.h"
#include "store/perf/format.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define BYTES_MAX (24 << 20)

struct named_build {
	const char *path;
	struct perf_build_id id;
};

static bool has_room(struct perf_objects *objects, size_t size)
{
	objects->bytes += size;
	return objects->bytes <= BYTES_MAX;
}

static void describe_kernel(struct perf_object *object, const struct perf_mapping *mapping)
{
	uint64_t end = mapping->start + mapping->size;

	object->anchor = object->path + strlen(KERNEL_NAME);
	object->path = KERNEL_NAME;
	/* The offset is the address of the anchor. Old versions of perf start the mapping far below it. */
	object->start = mapping->offset ?: mapping->start;
	object->size = end > object->start ? end - object->start : 0;
}

const struct perf_object *perf_objects_add(struct perf_objects *objects, const struct perf_mapping *mapping)
{
	uint64_t key = hash_string(mapping->path) * 31 + hash_string(mapping->build_id.hex) +
		       (mapping->in_kernel ? mapping->start : 0);
	struct perf_object *object = table_get(&objects->by_identity, key);

	if (object && text_equal(object->path, mapping->path) &&
	    text_equal(object->mapped_id.hex, mapping->build_id.hex))
		return object;
	if (objects->all.count == OBJECTS_MAX || !has_room(objects, sizeof(*object) + strlen(mapping->path)))
		return NULL;
	object = arena_new(&objects->arena, struct perf_object);
	*object = (struct perf_object){
		.number = (uint32_t)objects->all.count + 1,
		.path = arena_strdup(&objects->arena, mapping->path),
		.mapped_id = mapping->build_id,
		.in_kernel = mapping->in_kernel,
		.start = mapping->start,
		.size = mapping->size,
	};
	if (mapping->in_kernel && starts_with(mapping->path, KERNEL_NAME))
		describe_kernel(object, mapping);
	vec_push(&objects->all, object);
	table_put(&objects->by_identity, key, object);
	return object;
}

void perf_build_id_set(struct perf_build_id *id, const uint8_t *bytes, size_t size)
{
	*id = (struct perf_build_id){ 0 };
	hex_encode(id->hex, bytes, MIN(size, PERF_BUILD_ID_SIZE));
	if (!id->hex[strspn(id->hex, "0")])
		id->hex[0] = '\0';
}

bool perf_objects_add_build_id(struct perf_objects *objects, const void *record)
{
	unsigned int misc = perf_header_at(record).misc, mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct cursor body = perf_record_body(record);
	struct named_build *build;
	const uint8_t *id;
	const char *path;

	cursor_bytes(&body, sizeof(uint32_t));
	id = cursor_bytes(&body, ROUND_UP(PERF_BUILD_ID_SIZE, 8));
	path = cursor_text(&body);
	if (!id || !path)
		return false;
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return true;
	/* perf lists the kernel under the path of its vmlinux if it has found one. */
	if (mode == PERF_RECORD_MISC_KERNEL && starts_with(basename(path), "vmlinux"))
		path = KERNEL_NAME;
	build = table_get(&objects->build_ids, hash_string(path));
	if (!build && has_room(objects, sizeof(*build) + strlen(path))) {
		build = arena_new(&objects->arena, struct named_build);
		build->path = arena_strdup(&objects->arena, path);
		table_put(&objects->build_ids, hash_string(path), build);
	}
	if (build && text_equal(build->path, path))
		perf_build_id_set(&build->id, id,
				  misc & PERF_BUILD_ID_HAS_SIZE ? id[PERF_BUILD_ID_SIZE] : PERF_BUILD_ID_SIZE);
	return true;
}

const struct perf_object *perf_object_at(const struct perf_objects *objects, uint64_t location)
{
	uint32_t number = location_object(location);
	const struct perf_object *found = NULL;

	if (number)
		return number <= objects->all.count && !objects->all.items[number - 1]->in_kernel
			       ? objects->all.items[number - 1]
			       : NULL;
	vec_each (object, &objects->all)
		if ((*object)->in_kernel && location - (*object)->start < (*object)->size &&
		    (!found || (*object)->start >= found->start))
			found = *object;
	return found;
}

const char *perf_object_build_id(const struct perf_objects *objects, const struct perf_object *object)
{
	const struct named_build *build = table_get(&objects->build_ids, hash_string(object->path));

	return !*object->mapped_id.hex && build && text_equal(build->path, object->path) ? build->id.hex
											 : object->mapped_id.hex;
}

void perf_objects_free(struct perf_objects *objects)
{
	vec_free(&objects->all);
	table_free(&objects->by_identity);
	table_free(&objects->build_ids);
	arena_free(&objects->arena);
}
