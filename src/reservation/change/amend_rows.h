/* The least change that turns a reservation's rows into those that its amendment wants. */
#ifndef NODEGROUP_AMEND_ROWS_H
#define NODEGROUP_AMEND_ROWS_H

#include "reservation/change/amendment.h"

#include "reservation/write/booking.h"

/* It reorders the wanted rows. */
void amend_rows_list_change(const Amendment *amendment, Allocations wanted, BookingChange *change);

#endif
