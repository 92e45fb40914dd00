/* The steps of reserve that a scheduling cycle takes too. */
#ifndef NODEGROUP_RESERVE_H
#define NODEGROUP_RESERVE_H

#include "reservation/write/booking.h"

#include "placement/place.h"

/*
 * Whether an answer that avoids some nodes is as good as the ideal one, which could use all. Other
 * nodes will do, but not a later start, a fallback or another size. If that is not `known`, this
 * finds it where it needs to.
 */
bool reserve_is_as_good(const Question *question, const Answer *answer, const Answer *known);

/* Appends the rows of an answer that fits, and sets the reservation's choice and times. */
void reserve_take_answer(const Question *question, const Answer *answer, Reservation *reservation,
                         Allocations *rows);

/* Raises if the request has the key `owner`, and that names another. */
void reserve_check_owner_key(const Question *question, const char *owner);

#endif
