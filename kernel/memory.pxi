# A big pool outgrows the processor's cache, and a loop over it mostly waits for memory. So the
# loops ask for what they will need a few turns ahead: first an object, later what it points to.

from cpython.dict cimport PyDict_Next
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GetItem

cdef extern from "Python.h":
    void prefetch "__builtin_prefetch" (const void *)
    PyObject *PyList_GET_ITEM(list, Py_ssize_t)
    ctypedef struct PyDictObject:
        void *ma_keys

cdef enum:
    FAR = 12
    NEAR = 6
    CLOSE = 3
    TERMS_AT_ONCE = 12
    CACHE_LINE = 64


cdef inline void fetch(const void *start, int lines) noexcept:
    cdef int line
    for line in range(lines):
        prefetch(<const char *>start + CACHE_LINE * line)


cdef inline void fetch_item(list items, Py_ssize_t index, int lines) noexcept:
    if index < len(items):
        fetch(PyList_GET_ITEM(items, index), lines)


cdef inline void fetch_dict(mapping) noexcept:
    if type(mapping) is dict:
        fetch((<PyDictObject *><void *>mapping).ma_keys, 3)


cdef inline Entry entry_at(list entries, Py_ssize_t index):
    """For a loop that reads the entries, and little that they point to."""
    fetch_item(entries, index + FAR, 4)
    return entries[index]


cdef inline Entry entry_and_terms_at(list entries, Py_ssize_t index):
    if index + NEAR < len(entries):
        fetch(<void *>(<Entry?>entries[index + NEAR]).terms, 2)
    return entry_at(entries, index)


cdef inline Kind kind_at(list kinds, Py_ssize_t index):
    fetch_item(kinds, index + FAR, 3)
    return kinds[index]


cdef inline ticket_at(list tickets, Py_ssize_t index):
    cdef Py_ssize_t place = 0
    cdef PyObject *value
    fetch_item(tickets, index + FAR, 1)
    if index + NEAR < len(tickets):
        fetch_dict(tickets[index + NEAR])
        if type(tickets[index + CLOSE]) is dict:
            while PyDict_Next(tickets[index + CLOSE], &place, NULL, &value):
                fetch(value, 1)
    return tickets[index]


cdef fetch_terms(list entries):
    cdef Entry entry
    for entry in entries:
        fetch(<void *>entry.terms, 2)
    for entry in entries:
        fetch(<void *>entry.terms.bound, 1)
        fetch(<void *>entry.terms.properties, 1)
    for entry in entries:
        fetch(PyTuple_GET_ITEM(entry.terms.bound, 0), 1)
        fetch_dict(entry.terms.properties)
    for entry in entries:
        fetch(PyTuple_GetItem(entry.terms.bound[0], 1), 2)


cdef fetch_first_queries(list entries):
    cdef Entry entry
    for entry in entries:
        fetch(<void *>entry.terms.queries, 1)
    for entry in entries:
        if entry.terms.queries:
            fetch(PyTuple_GET_ITEM(entry.terms.queries, 0), 1)
    for entry in entries:
        if entry.terms.queries:
            fetch(<void *>(<QueryRung?>entry.terms.queries[0]).query, 1)


cdef fetch_for_seating(list entries):
    """A level at a time, so that the waits for one level overlap."""
    cdef Entry entry
    cdef Py_ssize_t index
    for index in range(len(entries)):
        fetch_item(entries, index, 4)
    for entry in entries:
        fetch(<void *>entry.ticket_id, 1)
        fetch(<void *>entry.players, 1)
        fetch(<void *>entry.owner, 1)
        fetch(<void *>entry.terms, 1)
    for entry in entries:
        fetch(<void *>entry.terms.properties, 1)
    for entry in entries:
        fetch_dict(entry.terms.properties)
