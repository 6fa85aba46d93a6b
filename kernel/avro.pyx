"""The fast path beside fastavro, for evenmatch's own schemas. bench/codec.py measures both.

It takes well-formed data and values of the exact types. Anything else is left to fastavro and
msgspec, so every error is theirs.
"""

from sys import intern

from cython cimport final
from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef extern from *:
    """
    #if PY_BIG_ENDIAN
    #error "the kernel copies doubles as little-endian bytes"
    #endif
    """

cdef enum:
    MAX_FIELDS = 64  # of a record that is read into its type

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
    cdef bint is_date, is_optional, is_32_bits
    cdef dict nulls  # a record with every field None
    cdef str last_text  # the last that was read here: pools, queues and modes repeat

    # From a `Check` of schemas/wire_checks.py. Without one, any value passes and stays plain.
    cdef bint always_fails, has_bounds, has_key_bounds
    cdef double least, most, least_key, most_key
    cdef frozenset choices
    cdef object make

    # Where this field lies in the last type of record that was written, or 0 if not in a slot.
    cdef type holder
    cdef Py_ssize_t slot

    def __cinit__(self, schema, date_fields, name=None):
        self.name, self.is_date, self.last_text = name and intern(name), name in date_fields, ""
        if isinstance(schema, str):
            self.sort, self.is_32_bits = PRIMITIVES[schema], schema == "int"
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

    cdef require(self, check):
        self.always_fails, self.choices, self.make = check.always_fails, check.choices, check.make
        if check.bounds:
            self.has_bounds, (self.least, self.most) = True, check.bounds
        if check.key_bounds:
            self.has_key_bounds, (self.least_key, self.most_key) = True, check.key_bounds
        self.always_fails |= len(check.parts) > MAX_FIELDS
        for part, its_check in zip(self.parts or (), check.parts):
            (<Node>part).require(its_check)


include "avro_reader.pxi"
include "avro_writer.pxi"
