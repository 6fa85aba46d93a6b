# Twins for matcher/lane.py and matcher/kinds.py.

cdef double EPSILON_SEC
cdef object Known
from evenmatch.matcher.kinds import Known
from evenmatch.matcher.timers import EPSILON_SEC


def Lane_sort_into_kinds(self, list entries, now):
    cdef Py_ssize_t index
    cdef Entry entry
    cdef Kind kind
    cdef Schedule schedule
    maker = self._maker
    if not self.rules.is_plain or "player" in maker.fields:
        return type(self)._sort_into_kinds.__wrapped__(self, entries, now)
    known = Known(self.resting.kinds)
    cdef dict resting = known.resting, new = known.new, at_first_stage = {}, batch = {}
    cdef set fields = maker.fields
    cdef double wait_sec, now_at_least = <double>now + EPSILON_SEC
    tolerance = maker.first_tolerance
    for index in range(len(entries)):
        if index % TERMS_AT_ONCE == 0:
            fetch_terms(entries[index:index + TERMS_AT_ONCE])
        entry = entry_at(entries, index)
        if entry.state is not FRESH:
            continue
        schedule = entry.terms.schedule
        wait_sec = now_at_least - <double>entry.since
        if entry.backfill is not None:
            kind = maker.own_kind(entry, schedule.stage(wait_sec), now, known)
        elif wait_sec >= <double>schedule.first_change_sec:
            kind = shared_kind(entry, schedule.stage(wait_sec), fields, tolerance, resting, new)
        else:
            kind = at_first_stage.get(entry.terms)
            if kind is None:
                kind = shared_kind(entry, 0, fields, tolerance, resting, new)
                at_first_stage[entry.terms] = kind
        if kind.is_isolated:
            self._rest(entry, kind, now)
        else:
            batch[entry] = kind
    return batch


cdef Kind shared_kind(Entry entry, Py_ssize_t stage, set fields, tolerance, dict resting, dict new):
    cdef Terms terms = entry.terms
    shape, literals = terms.bound[terms.schedule.query_rungs[stage]]
    party_size = len(entry.players)
    sizes, fill_sizes = terms.schedule.sizes[stage], terms.schedule.fill_sizes[stage]
    cdef list parts = [shape, literals, party_size, sizes, fill_sizes]
    for name, value in terms.properties.items():
        if name in fields:
            parts.append(name)
            parts.append((value,) if type(value) is bool else value)
    key = untracked(tuple(parts))
    kind = resting.get(key) if resting else None
    if kind is not None:
        return kind
    kind = Kind(key, shape, literals, terms.properties, party_size, sizes, fill_sizes, tolerance)
    return new.setdefault(key, kind)
