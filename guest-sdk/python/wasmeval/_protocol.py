"""What a Python evaluator and a Python candidate say to each other, in rich messages.

A request is `(action, handle, name, arguments, keywords, released handles)`. It does the action to
the object with that handle or, if there is a name, to that attribute of it. A reply is a status and
a payload. `native/calls.h` has a shorter request for most calls.
"""

# The function that takes requests. The second tells the candidate that it may reply with arrays.
FUNCTION = "$"
FUNCTION_WITH_NUMPY = "$numpy"

# The handle of the candidate's module.
MODULE = 0

# Tests may import that module by these names, whatever its file is called.
ALIASES = ("solution", "candidate")

VALUE = 0
CALLABLE = 1
RAISED = 2
EXCEPTION_CLASS = 3
EXHAUSTED = 4
