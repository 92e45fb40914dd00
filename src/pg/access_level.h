/* The refusal of a role whose access level is too low. */
#ifndef NODEGROUP_ACCESS_LEVEL_H
#define NODEGROUP_ACCESS_LEVEL_H

/* Raises 42501 as the server would for the table, with a hint that names the level it takes. */
__attribute__((noreturn)) void access_level_refuse(const char *table, const char *level);

#endif
