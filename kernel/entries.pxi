# Twins for matcher/tickets/entry.py.

cdef object attrgetter
from operator import attrgetter


cdef inline Status status_of(Entry entry, Status blank):
    cdef Status status = <Status>copy_of(blank)
    status.ticket_id, status.players, status.owner = entry.ticket_id, entry.players, entry.owner
    status.pool, status.queue = entry.pool, entry.queue
    return status


cpdef list statuses_of(list entries, name, now, lobby_id, reason):
    cdef Py_ssize_t index
    cdef Status blank = Status(None, None, None, None, None, now, name, lobby_id)
    blank.reason = reason
    return [status_of(entry_at(entries, index), blank) for index in range(len(entries))]


def still_fresh(list entries):
    cdef Py_ssize_t index
    return [
        entries[index] for index in range(len(entries)) if entry_at(entries, index).state is FRESH
    ]


def fresh_by_wait(list entries):
    cdef Py_ssize_t index
    cdef list fresh = []
    cdef Entry entry, last = None
    cdef bint is_sorted = True
    for index in range(len(entries)):
        entry = entry_at(entries, index)
        if entry.state is FRESH:
            if last is not None and <double>entry.since < <double>last.since:
                is_sorted = False
            fresh.append(entry)
            last = entry
    if not is_sorted:
        fresh.sort(key=attrgetter("since"))
    return fresh


def fields_read(list entries):
    cdef Py_ssize_t index
    cdef set seen = set()
    last = None
    for index in range(len(entries)):
        fields = entry_and_terms_at(entries, index).terms.fields
        if fields is not last:
            seen.add(fields)
            last = fields
    return set().union(*seen)
