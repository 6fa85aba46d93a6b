"""The twins of the readers and writers that schemas/wire_compiler.py generates.

They take well-formed data and values of the exact types. Anything else goes to the Python
function that they were given, so every error is Python's.
"""

from sys import intern

from cpython.object cimport PyObject
from cython cimport final
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef extern from *:
    """
    #if PY_BIG_ENDIAN
    #error "the kernel copies doubles as little-endian bytes"
    #endif
    """

cdef enum Sort:
    NOTHING, BOOLEAN, LONG, DOUBLE, STRING, UNION, ARRAY, MAP, RECORD

cdef dict PRIMITIVES = {
    "null": NOTHING, "boolean": BOOLEAN, "int": LONG, "long": LONG, "double": DOUBLE,
    "string": STRING,
}


class Unusual(Exception):
    pass


@final
cdef class Node:
    """One part of a schema."""

    cdef Sort sort
    cdef tuple parts  # a union's branches, a record's fields, or the one sort of item
    cdef str name  # where it is a record's field
    cdef bint is_date, is_optional
    cdef dict nulls  # a record with every field None
    cdef str last_text  # the last that was read here: pools, queues and modes repeat
    cdef object owner  # the last class that this field was written from,
    cdef Py_ssize_t offset  # and the field's slot in it

    def __cinit__(self, schema, date_fields, name=None):
        self.name, self.is_date, self.last_text = name and intern(name), name in date_fields, ""
        if isinstance(schema, str):
            self.sort = PRIMITIVES[schema]
        elif isinstance(schema, list):
            self.sort, self.parts = UNION, tuple([Node(each, date_fields) for each in schema])
            self.is_optional = schema[0] == "null"
        elif schema["type"] == "array":
            self.sort, self.parts = ARRAY, (Node(schema["items"], date_fields),)
        elif schema["type"] == "map":
            self.sort, self.parts = MAP, (Node(schema["values"], date_fields),)
        else:
            fields = [Node(each["type"], date_fields, each["name"]) for each in schema["fields"]]
            self.sort, self.parts = RECORD, tuple(fields)
            self.nulls = dict.fromkeys([(<Node>field).name for field in fields])


include "avro_reader.pxi"
include "avro_writer.pxi"
