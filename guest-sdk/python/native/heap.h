// Every page that an instance writes to is put back for the next, so these keep those pages few.
#pragma once

#include "python.h"

// Call before the interpreter starts.
void use_pools(void);

// Call before the snapshot. New objects then lie together, and not among the old ones.
void close_gaps(void);

// immortalize(object): stops counting its references. Returns whether they were counted until now.
PyObject *immortalize(PyObject *module, PyObject *object);
