# The matcher's structs as they lie in memory, so that reading a field is one load.
# Python keeps slots in alphabetical order. Every field must be listed, in that order.

from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.ref cimport Py_XINCREF

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void *)
    object PyType_GenericAlloc(PyTypeObject *, Py_ssize_t)

cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        Py_ssize_t offset
    ctypedef struct PyMemberDescrObject:
        PyMemberDef *d_member

cdef extern class evenmatch.matcher.tickets.terms.Schedule [object ScheduleSlots, check_size error]:
    cdef object fill_sizes, first_change_sec, patience_sec, query_rungs, ranges, sizes, times

cdef extern class evenmatch.matcher.tickets.terms.Terms [object TermsSlots, check_size error]:
    cdef tuple bound
    cdef frozenset fields
    cdef dict properties
    cdef tuple queries
    cdef Schedule schedule
    cdef object size_bytes

cdef extern class evenmatch.matcher.tickets.terms.Packed [object PackedSlots, check_size error]:
    cdef object multiple_of, party_size, patience_sec, properties, queries, queue, ranges

cdef extern class evenmatch.schemas.records.QueryRung [object QueryRungSlots, check_size error]:
    cdef object at_sec, query

cdef extern class evenmatch.matcher.tickets.entry.Entry [object EntrySlots, check_size error]:
    cdef object at, backfill, due, leavers, multiple_of, order, owner, party_id, patience_sec, pings
    cdef tuple players
    cdef object pool, properties, queries, queue, ranges, ratings, roles, shares_player, since
    cdef object state
    cdef Terms terms
    cdef object ticket_id, waited_sec

cdef extern class evenmatch.matcher.kinds.Kind [object KindSlots, check_size error]:
    cdef object fill_sizes, is_backfill, is_isolated, key, literals, party_size, properties, rating
    cdef object regions, shape, shift, sizes, tolerance, unit

cdef extern class evenmatch.matcher.search.plans.Match [object MatchSlots, check_size error]:
    cdef list entries
    cdef object kinds, picks, roster, split

cdef extern class evenmatch.schemas.records.Status [object StatusSlots, check_size error]:
    cdef object at, connection, deadline, estimated_wait_sec, lobby_id, owner, players, pool, queue
    cdef object reason, status, ticket_id, waited_sec

cdef extern class evenmatch.schemas.records.TicketDetails [object DetailsSlots, check_size error]:
    cdef object party_id, players, properties, ticket_id

cdef extern class evenmatch.matcher.tickets.memory.LobbyNote [object NoteSlots, check_size error]:
    cdef object connection, lobby_id, revision
    cdef list seats


cdef check_layouts(structs):
    cdef Py_ssize_t offset
    for struct in structs:
        offset = sizeof(PyObject)
        for name in sorted(struct.__struct_fields__):
            slot = getattr(struct, name)
            if (<PyMemberDescrObject *>slot).d_member.offset != offset:
                raise ImportError(f"{struct.__name__} is not laid out as the kernel expects")
            offset += sizeof(void *)

check_layouts((
    Schedule, Terms, Packed, QueryRung, Entry, Kind, Match, Status, TicketDetails, LobbyNote
))

cdef object FRESH, RESTING, ENDED, Lobby
from evenmatch.schemas.records import Lobby
from evenmatch.matcher.tickets.entry import ENDED, FRESH, RESTING


cdef inline object untracked(container):
    """Spares the cycle collector a new list or tuple that holds only records and text."""
    PyObject_GC_UnTrack(<void *>container)
    return container


cdef inline object copy_of(struct):
    """Copying a struct and setting a few fields is twice as fast as calling its class."""
    copy = PyType_GenericAlloc(Py_TYPE(struct), 0)
    cdef PyObject **source = <PyObject **>(<PyObject *>struct + 1)
    cdef PyObject **target = <PyObject **>(<PyObject *>copy + 1)
    cdef size_t slot
    for slot in range((Py_TYPE(struct).tp_basicsize - sizeof(PyObject)) // sizeof(void *)):
        Py_XINCREF(source[slot])
        target[slot] = source[slot]
    return copy
