# Twins for matcher/index/columns.py and table.py.

from cpython.tuple cimport PyTuple_GetItem
from libc.stdint cimport int32_t


def numbered(list values):
    cdef Py_ssize_t index
    cdef dict numbering = {}
    cdef bytearray store = bytearray(sizeof(int32_t) * len(values))
    cdef int32_t *codes = <int32_t *><char *>store
    cdef object number = 0, unused = 0
    last = numbering
    for index in range(len(values)):
        fetch_item(values, index + FAR, 1)
        value = values[index]
        if value is not last:
            number, last = numbering.setdefault(value, unused), value
            if number is unused:
                unused = len(numbering)
        codes[index] = number
    return numbering, numpy.frombuffer(store, "i4")


def property_values(list kinds, name):
    cdef Py_ssize_t index
    cdef list values = []
    for index in range(len(kinds)):
        if index + NEAR < len(kinds):
            fetch(<void *>(<Kind?>kinds[index + NEAR]).properties, 1)
            fetch_dict((<Kind?>kinds[index + CLOSE]).properties)
        values.append((<dict?>kind_at(kinds, index).properties).get(name))
    return values


def slot_values(list literals, Py_ssize_t slot):
    cdef Py_ssize_t index
    cdef list values = []
    for index in range(len(literals)):
        fetch_item(literals, index + FAR, 1)
        if index + NEAR < len(literals):
            fetch(PyTuple_GetItem(literals[index + NEAR], slot), 1)
        values.append((<tuple?>literals[index])[slot])
    return values


def rows_and_literals(list kinds):
    cdef Py_ssize_t index
    cdef dict groups = {}
    cdef list rows = None, literals = None
    cdef Kind kind
    shape = None
    for index in range(len(kinds)):
        if index + NEAR < len(kinds):
            fetch(<void *>(<Kind?>kinds[index + NEAR]).literals, 1)
        kind = kind_at(kinds, index)
        if kind.shape is not shape:
            shape = kind.shape
            rows, literals = groups.get(shape) or groups.setdefault(shape, ([], []))
        rows.append(index)
        literals.append(kind.literals)
    return groups
