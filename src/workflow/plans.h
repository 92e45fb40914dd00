/* The reservations that the last cycle made for later. */
#ifndef NODEGROUP_PLANS_H
#define NODEGROUP_PLANS_H

/*
 * Makes all planned jobs wait again, with the caller's rights. Their reservations are released, and
 * deleted unless they have history or a site's table refers to them. The caller must have pinned
 * the search_path.
 */
void plans_give_back(void);

#endif
