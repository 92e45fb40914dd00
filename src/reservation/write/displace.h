/*
 * The steps of booking_run that end victims. They write with the rights of the tables' owner. What
 * entitles the caller is that each victim's row is still the version that was found preemptible.
 */
#ifndef NODEGROUP_DISPLACE_H
#define NODEGROUP_DISPLACE_H

#include "reservation/write/node_locks.h"

#include "placement/victim_choice.h"

/* A job has this reason from when it is displaced until a cycle has reported that. */
#define PREEMPTED_REASON "preempted"

/*
 * Locks and ends the victims without waiting, and names their events. If it is contested, `busy` is
 * the victim to wait for. Unless the locks are taken, the caller must undo what was written.
 */
LockOutcome displace_try(const Victims *victims, int64 *busy);

/* Returns once no other transaction has that reservation. It leaves it locked. */
void displace_await(int64 reservation);

#endif
