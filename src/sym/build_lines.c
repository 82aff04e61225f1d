#include "sym/build_lines.h"

#include "base/text.h"

/* No architecture moves its kernel in smaller steps. */
#define KASLR_STEP (64 << 10)
/* The fewest functions by which a file can be told to be of a kernel. */
#define LANDMARKS_MIN 8

/* A function of the file that has the name of a landmark. */
struct namesake {
	const struct landmark *landmark;
	uint64_t slide;
};

struct survey {
	struct table landmarks; /* by the hash of the name */
	vec(struct namesake) namesakes;
};

/* How well the file's functions lie where the build's did. */
struct fit {
	uint64_t slide; /* from the file's addresses to those in memory */
	size_t agreeing;
	const struct landmark *misplaced; /* or NULL */
};

static void note_function(void *context, const char *name, uint64_t address)
{
	struct survey *survey = context;
	const struct landmark *landmark = table_get(&survey->landmarks, hash_string(name));

	if (landmark && text_equal(landmark->name, name))
		vec_push(&survey->namesakes, { landmark, landmark->address - address });
}

static int compare_slides(const void *one, const void *other)
{
	const struct namesake *a = one, *b = other;

	return ORDER(a->slide, b->slide) ?: ORDER(a->landmark, b->landmark);
}

static struct fit commonest_slide(struct survey *survey)
{
	struct fit best = { 0 }, run = { 0 };
	const struct landmark *previous = NULL;

	vec_sort(&survey->namesakes, compare_slides);
	vec_each (namesake, &survey->namesakes) {
		if (namesake->slide != run.slide) {
			run = (struct fit){ .slide = namesake->slide };
			previous = NULL;
		}
		run.agreeing += namesake->landmark != previous;
		previous = namesake->landmark;
		if (run.agreeing > best.agreeing)
			best = run;
	}
	return best;
}

/* A function may go by an alias in the file, and assembly code may be missing there. Neither speaks against it. */
static struct fit fit_functions(struct debug_file *file, struct landmarks functions)
{
	struct survey survey = { 0 };
	struct fit fit;

	for (size_t i = 0; i < functions.count; i++)
		table_put(&survey.landmarks, hash_string(functions.items[i].name), (void *)&functions.items[i]);
	debug_file_each_function(file, note_function, &survey);
	fit = commonest_slide(&survey);
	vec_each (namesake, &survey.namesakes)
		if (namesake->slide == fit.slide && fit.slide % KASLR_STEP == 0)
			table_remove(&survey.landmarks, hash_string(namesake->landmark->name));
	vec_each (namesake, &survey.namesakes)
		fit.misplaced = fit.misplaced ?: table_get(&survey.landmarks, hash_string(namesake->landmark->name));
	table_free(&survey.landmarks);
	vec_free(&survey.namesakes);
	return fit;
}

/* KASLR moves all of vmlinux's text by one amount. */
static struct error *place_by_functions(const struct build *build, bool has_same_id, struct build_lines *lines)
{
	const char *path = debug_file_path(lines->file);
	size_t count = build->functions.count;
	struct fit fit = fit_functions(lines->file, build->functions);

	if (has_same_id) {
		if (fit.agreeing)
			vec_push(&lines->placements, { fit.slide, UINT64_MAX, 0 });
		return NULL;
	}
	if (fit.misplaced)
		return error_new("%s is from another build: with no build ID to go by, %s is not at its address", path,
				 fit.misplaced->name);
	if (fit.agreeing < count / 2)
		return error_new(
			"%s is from another build: with no build ID to go by, it has only %zu of %zu functions", path,
			fit.agreeing, count);
	if (fit.agreeing < LANDMARKS_MIN)
		return error_new("cannot tell whether %s is of the right build: there is no build ID to go by, and the "
				 "addresses of only %zu function%s, where %d are needed",
				 path, fit.agreeing, plural(fit.agreeing), LANDMARKS_MIN);
	lines->agreeing_functions = fit.agreeing;
	vec_push(&lines->placements, { fit.slide, UINT64_MAX, 0 });
	return NULL;
}

static void place_sections(const struct build *build, struct build_lines *lines)
{
	vec_each (section, debug_file_code(lines->file))
		for (size_t i = 0; i < build->sections.count; i++)
			if (text_equal(build->sections.items[i].name, section->name))
				vec_push(&lines->placements,
					 { build->sections.items[i].address, section->size, section->address });
}

static void place_user_object(uint32_t object, struct build_lines *lines)
{
	vec_push(&lines->placements, { user_location(object, 0), UINT64_C(1) << OBJECT_SHIFT, 0 });
}

static struct error *place(const struct build *build, struct build_lines *lines)
{
	const char *path = debug_file_path(lines->file);
	bool has_same_id = *build->id.hex && text_equal(build->id.hex, debug_file_build_id(lines->file)->hex);
	bool is_dwarf = debug_file_is_dwarf(lines->file);

	if (build_is_vmlinux(build) && (!is_dwarf || (!has_same_id && build->functions.count)))
		return place_by_functions(build, has_same_id, lines);
	if (!build_is_vmlinux(build) && !has_same_id)
		return error_new("cannot tell whether %s is of the right build: there is no build ID to go by", path);
	if (!build->object && !is_dwarf)
		return error_new("%s is GSYM, which cannot tell the sections of a module apart", path);
	if (build->object)
		place_user_object(build->object, lines);
	else if (has_same_id)
		place_sections(build, lines);
	return NULL;
}

struct error *build_lines_open(const char *path, const struct build *build, struct build_lines *lines)
{
	struct error *error = debug_file_open(path, *build->id.hex ? &build->id : NULL, &lines->file);

	error = error ?: place(build, lines);
	if (error)
		build_lines_close(lines);
	return error;
}

struct error *build_lines_open_own(const char *path, uint32_t object, struct build_lines *lines)
{
	struct error *error = debug_file_open(path, NULL, &lines->file);

	if (!error)
		place_user_object(object, lines);
	return error;
}

bool build_lines_at(const struct build_lines *lines, uint64_t location, const struct log *log, struct source_line *line)
{
	struct error *damage;

	vec_each (placement, &lines->placements) {
		uint64_t offset = location - placement->start;

		if (offset < placement->size && debug_file_line_at(lines->file, placement->file_address + offset, line))
			return true;
	}
	damage = lines->file ? debug_file_take_damage(lines->file) : NULL;
	if (damage)
		log_error(log, damage, "some source lines are missing");
	return false;
}

void build_locals_at(const struct build_lines *lines, uint64_t location, local_variable_vec *locals)
{
	vec_each (placement, &lines->placements)
		if (location - placement->start < placement->size)
			debug_file_locals(lines->file, placement->file_address + (location - placement->start), locals);
}

struct signature build_signature_at(const struct build_lines *lines, uint64_t location)
{
	vec_each (placement, &lines->placements)
		if (location - placement->start < placement->size)
			return debug_file_signature(lines->file,
						    placement->file_address + (location - placement->start));
	return (struct signature){ 0 };
}

void build_lines_close(struct build_lines *lines)
{
	debug_file_close(lines->file);
	vec_free(&lines->placements);
	*lines = (struct build_lines){ 0 };
}
