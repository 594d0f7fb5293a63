#include "report/diff_matches.h"

#define ANY_OBJECT UINT32_MAX

void diff_matches_release(struct diff_matches *matches)
{
	TABLE_RELEASE(matches);
	names_release(&matches->names);
}

static struct error *intern_match(struct diff_matches *matches, const char *name,
				  const char *object, struct diff_match **out)
{
	struct diff_match_key key = { .object = ANY_OBJECT };

	TRY(names_intern(&matches->names, name, &key.name));
	if (object)
		TRY(names_intern(&matches->names, object, &key.object));
	return TABLE_INTERN(matches, key, out, NULL);
}

struct error *diff_matches_of_name(struct diff_matches *matches, const char *name,
				   struct diff_match **out)
{
	return intern_match(matches, name, NULL, out);
}

struct error *diff_matches_count(struct diff_matches *matches, enum diff_side_index side,
				 const struct label *label)
{
	struct diff_match *match;

	TRY(diff_matches_of_name(matches, label->name, &match));
	match->uses[side]++;
	return NULL;
}

struct error *diff_matches_find(struct diff_matches *matches, const struct label *label,
				struct diff_match **out)
{
	TRY(diff_matches_of_name(matches, label->name, out));
	if ((*out)->uses[DIFF_BEFORE] > 1 || (*out)->uses[DIFF_AFTER] > 1)
		TRY(intern_match(matches, label->name, label->object, out));
	if (!(*out)->path)
		(*out)->path = label->path;
	return NULL;
}
