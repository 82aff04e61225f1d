/* Prints the tree of a call's callees. */
#pragma once

#include "analyze/tree/tree.h"
#include "render/style.h"

/* Repeats are folded. The root is left out, since the event's own line shows it. */
void tree_put_text(struct buffer *out, struct catalog *catalog, const struct style *style, const tree_vec *tree);
/* The member "tree", which is never folded. */
void tree_put_json(struct buffer *out, struct catalog *catalog, const tree_vec *tree);
