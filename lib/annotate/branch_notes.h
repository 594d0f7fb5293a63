/* Adds what branch records show to the instructions of an annotation. */
#pragma once

#include "annotate/annotation.h"
#include "profile/attribute_sums.h"

/* Each branch gets how often it was taken and mispredicted, and each loop its trip count. */
MUST_CHECK struct error *annotation_add_branches(struct annotation *annotation,
						 const struct catalog *catalog,
						 const struct attribute_sums *sums);
