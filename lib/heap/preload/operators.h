/* C++'s operator new and operator delete, which jemalloc and tcmalloc define without malloc. */
#pragma once

/* Looks up the definitions that ours hide, unless that is done. */
void operators_find_next(void);
