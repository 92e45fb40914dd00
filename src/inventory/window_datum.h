#include "types/window_datum.h"
