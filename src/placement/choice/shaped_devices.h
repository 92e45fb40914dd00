/* Answers the solver's questions about devices. */
#ifndef NODEGROUP_SHAPED_DEVICES_H
#define NODEGROUP_SHAPED_DEVICES_H

#include "placement/choice/shaped_nodes.h"

/* Its functions take the ShapedNodes as their state. NULL if devices matter to no leaf. */
const ShapeDevices *shaped_devices(const ShapedNodes *nodes);

#endif
